"""One input of a combination: an indexed file, or a whole recipe."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from chunkbook.model.attrs import Array, Attrs
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.model.index import FileIndex, Header, Storage
from chunkbook.model.labels import Cell, Label
from chunkbook.model.layout import Layout, Packing
from chunkbook.model.source import Source

NOTHING: Mapping[str, Any] = {}
"""The one empty mapping that all parts share."""
SIDECARS = "sidecars"
"""Ends the context of a part whose sidecars were looked for. Their checksum follows it."""


@dataclass(slots=True, eq=False)
class Part:
    """One input of `combine`. Files and recipes look alike here, so both are combined by the same rules.

    Its groups, headers, values and unsupported items are as in a `FileIndex`.
    """

    location: str
    """Its path or URL, or for a recipe in memory the name that messages call it by."""
    origin: Source | Dataset
    """The file that its addresses point into, or the recipe's dataset."""
    groups: Mapping[str, Attrs]
    headers: Mapping[str, Header]
    storage: Mapping[str, Storage | Variable]
    """Where each variable's data lies. For a recipe, that is the recipe's own variable with its pieces."""
    values: dict[str, Array]
    unsupported: Mapping[str, str]
    digests: Mapping[str, str] = field(default_factory=lambda: NOTHING)
    """Hashes of data that was read to compare files, kept so that an update need not read it again."""
    labels: Mapping[str, Label] = field(default_factory=lambda: NOTHING)
    """If its name came from a template, the date or number that was filled into each field."""
    row: Mapping[str, Cell] = field(default_factory=lambda: NOTHING)
    """If a table named it, its labels by column."""
    context: str = ""
    """What its index was made from besides its own bytes and the options: its description as an asset, and sidecars."""


def sidecar_checksum(part: Part) -> int | None:
    """Return the checksum of the sidecars that a file was read with: 0 without any, or None if it was not recorded."""
    _, mark, digits = part.context.rpartition(SIDECARS)
    is_sidecar = isinstance(part.origin, Source) and part.origin.location != part.location
    if (mark and not digits) or (is_sidecar and not mark):
        return None
    return int(digits) if mark and digits.isdecimal() else 0


def file_part(source: Source, index: FileIndex) -> Part:
    """Return an indexed file as an input of `combine`."""
    return Part(
        location=source.location,
        origin=source,
        groups=index.groups,
        headers=index.headers,
        storage=index.storage,
        values=index.values,
        unsupported=index.unsupported,
    )


def recipe_part(location: str, dataset: Dataset) -> Part:
    """Return a recipe as an input of `combine`. It looks like one file that stores the values the recipe returns."""
    headers = {}
    storage: dict[str, Variable | None] = {}
    values = {}
    for path, variable in dataset.variables.items():
        headers[path] = Header(
            dims=variable.dims,
            shape=variable.shape,
            layout=Layout(variable.encoding.dtype, packing=Packing(variable.attrs)),
            attrs=variable.attrs,
            enum=variable.enum,
            unlimited=tuple(dim for dim in variable.dims if dim in dataset.unlimited),
        )
        if variable.values is None:
            storage[path] = variable
        else:
            storage[path] = None
            values[path] = variable.values
    return Part(
        location=location,
        origin=dataset,
        groups=dataset.groups,
        headers=headers,
        storage=storage,
        values=values,
        unsupported=dataset.report.unsupported,
    )
