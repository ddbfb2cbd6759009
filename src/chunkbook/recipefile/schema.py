"""The form that a recipe's JSON must have. Other programs write recipes too, and later stages trust them."""

from typing import Any, NamedTuple

from chunkbook.errors import FormatError


class Maybe(NamedTuple):
    """May be null or absent."""

    form: Any


# A form is a type, a range of integers, a test, [the form of all items], (the form of each item),
# {str: the form of all values} or {key: its form}.
COUNT, INTEGER = range(1 << 62), range(-(1 << 63), 1 << 64)


def is_path(value: Any) -> bool:
    return type(value) is str and value.startswith("/")


def _is_attribute(value: Any) -> bool:
    return type(value) in (str, dict) or (type(value) is list and all([type(item) is str for item in value]))


def _is_indexer(value: Any) -> bool:
    if type(value) is list:
        return all(map(_is_indexer, value))
    if type(value) is dict:
        forms = {"slice": (_is_indexer,) * 3, "nanoseconds": INTEGER, "datetime": str, "float": str}
        check(value, {key: forms[key] for key in value}, "indexers")
    return type(value) is not dict or len(value) == 1


ATTRIBUTES = {str: _is_attribute}
LAYOUT = {
    "chunks": Maybe([range(1, 1 << 62)]), "order": Maybe([COUNT]), "axes": Maybe([Maybe(COUNT)]),
    "codecs": Maybe([{"name": str, "params": [INTEGER]}]),
    "packing": Maybe(ATTRIBUTES), "time_units": Maybe(str), "array": Maybe(str),
}  # fmt: skip
_NAMES = Maybe([str])
_OPTIONS = {
    "dim": _NAMES, "coord": _NAMES, "variables": _NAMES, "drop": _NAMES, "rename": _NAMES, "exclude": _NAMES,
    "range": _NAMES, "group": Maybe(is_path), "overlap": Maybe(str), "on_error": Maybe(str), "overview": Maybe(COUNT),
}  # fmt: skip
DOCUMENT = {
    "groups": {str: {"attributes": ATTRIBUTES}},
    "dimensions": {str: {"size": COUNT, "unlimited": bool}},
    "variables": {str: {"dimensions": [is_path], "attributes": ATTRIBUTES, "enum": Maybe({str: INTEGER})}},
    "sources": COUNT,
    "chunks": {"rows": COUNT, "part_rows": range(1, 1 << 24)},
    "report": Maybe({
        "joins": Maybe([{"dim": str, "how": str, "inferred": bool, "label": Maybe(str)}]),
        "notes": _NAMES, "unsupported": Maybe({str: str}), "varying": Maybe({str: [str]}), "skipped": Maybe({str: str}),
    }),
    "lazy": Maybe({"anchors": COUNT, "name": str, "step": (COUNT, COUNT), "options": _OPTIONS}),
    "build": Maybe({"options": _OPTIONS, "edits": [{"method": str, "arguments": dict}]}),
}  # fmt: skip
REFERRING_VARIABLE = {
    "pieces": {"first": COUNT, "count": COUNT, "rank": range(65)},
    "unpack": bool, "gaps": bool, "blocks": [[(COUNT, COUNT)]], "time": Maybe({"units": str, "calendar": str}),
}  # fmt: skip
EDITS = {
    "isel": {"indexers": {str: _is_indexer}},
    "sel": {"indexers": {str: _is_indexer}, "method": Maybe(str), "tolerance": _is_indexer},
    "drop_vars": {"names": [str]},
    "rename": {"names": {str: str}},
    "assign_attrs": ATTRIBUTES,
}


def require(holds: Any, what: str) -> None:
    if not holds:
        raise FormatError(f"it is malformed: {what}")


def check(value: Any, form: Any, where: str) -> None:
    kind = type(form)
    if kind is Maybe:
        if value is not None:
            check(value, form.form, where)
    elif kind is dict and type(value) is dict:
        for key in value if str in form else form:
            check(value.get(key), form[str if str in form else key], key)
    elif kind is list and type(value) is list:
        for item in value:
            check(item, form[0], where)
    elif kind is tuple and type(value) is list and len(value) == len(form):
        for item, own in zip(value, form, strict=True):
            check(item, own, where)
    elif not _is_simple(value, form):
        raise FormatError(f"it is malformed: {where!r:.80} cannot hold {value!r:.80}")


def _is_simple(value: Any, form: Any) -> bool:
    if type(form) is type:
        return type(value) is form
    return type(value) is int and value in form if type(form) is range else callable(form) and form(value)
