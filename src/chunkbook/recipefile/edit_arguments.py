"""What the arguments of each stored edit must look like for an update to repeat it."""

from typing import Any

from msgspec import Struct

from chunkbook.recipefile.refusals import require
from chunkbook.recipefile.schema import from_json_values
from chunkbook.recipefile.values import load_attrs


class _IselArguments(Struct):
    indexers: dict[str, Any]


class _SelArguments(Struct):
    indexers: dict[str, Any]
    method: str | None
    tolerance: Any


class _DropVarsArguments(Struct):
    names: list[str]


class _RenameArguments(Struct):
    names: dict[str, str]


class _TaggedIndexer(Struct, forbid_unknown_fields=True):
    """An indexer that JSON has no type for. It has just one of these keys."""

    slice: tuple[Any, Any, Any] = (None, None, None)
    nanoseconds: int = 0
    datetime: str = ""
    float: str = ""


def check_arguments(method: str, arguments: dict[str, Any]) -> None:
    """Raise a FormatError unless these are arguments of the method.

    An unknown method passes. The recipe can still be read, and only an update will refuse it.
    """
    match method:
        case "isel":
            isel = from_json_values(arguments, _IselArguments)
            _check_indexer(list(isel.indexers.values()))
        case "sel":
            sel = from_json_values(arguments, _SelArguments)
            _check_indexer([*sel.indexers.values(), sel.tolerance])
        case "drop_vars":
            from_json_values(arguments, _DropVarsArguments)
        case "rename":
            from_json_values(arguments, _RenameArguments)
        case "assign_attrs":
            load_attrs(arguments)


def _check_indexer(indexer: Any) -> None:
    """Indexers nest in lists and slices. Any number, text or null is one."""
    if isinstance(indexer, list):
        for item in indexer:
            _check_indexer(item)
    elif isinstance(indexer, dict):
        tagged = from_json_values(indexer, _TaggedIndexer)
        require(len(indexer) == 1, "an indexer is of no kind, or of several")
        require(abs(tagged.nanoseconds) <= 2**63, "an indexer's duration has more than 64 bits")
        _check_indexer(list(tagged.slice))
