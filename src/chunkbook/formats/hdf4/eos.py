"""HDF-EOS structural metadata: which grids and swaths a file has, and which fields belong to them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count, takewhile

from chunkbook.formats.hdf4.records import DataSet
from chunkbook.model.attrs import Attrs, text

_STATEMENT = re.compile(r"^[ \t]*(\w+)[ \t]*=[ \t]*(\([^()]*\)|.*)", re.MULTILINE)


@dataclass(eq=False)
class Structure:
    """A grid or a swath."""

    name: str
    is_grid: bool
    settings: dict[str, str] = field(default_factory=dict)
    fields: dict[str, list[str]] = field(default_factory=dict)
    """The dimensions of each."""


def find_structures(attrs: Attrs) -> tuple[Structure, ...]:
    """Long metadata is cut into numbered attributes, at any character."""
    return _parse("".join(takewhile(bool, (text(attrs, f"StructMetadata.{n}") for n in count()))))


def items(value: str) -> list[str]:
    return [item.strip().strip('"') for item in value.strip("()").split(",")]


@lru_cache(1024)
def _parse(metadata: str) -> tuple[Structure, ...]:
    structures, depth, field_name = list[Structure](), 0, ""
    current: Structure | None = None
    for key, value in _STATEMENT.findall(metadata):
        value = value.strip().strip('"')
        if key in ("GROUP", "OBJECT"):
            depth += 1
        elif key in ("END_GROUP", "END_OBJECT"):
            depth, field_name = depth - 1, ""
            current = current if depth >= 2 else None
        elif key in ("GridName", "SwathName"):
            structures.append(current := Structure(value, key == "GridName"))
        elif key in ("DataFieldName", "GeoFieldName"):
            field_name = value
        elif current and key == "DimList" and field_name:
            current.fields[field_name] = items(value)
        elif current and depth == 2:
            current.settings[key] = value
    return tuple(structures)


def owner(data_set: DataSet, structures: Sequence[Structure]) -> tuple[Structure | None, Sequence[str]]:
    """The structure of a data set, and what it calls the dimensions. HDF-EOS stores them as 'XDim:grid'."""
    for structure in structures:
        if any(dim.endswith(f":{structure.name}") for dim in data_set.dims):
            return structure, [dim.removesuffix(f":{structure.name}") for dim in data_set.dims]
    listing = [
        s for s in structures if data_set.name in s.fields and len(s.fields[data_set.name]) == len(data_set.dims)
    ]
    return (listing[0], listing[0].fields[data_set.name]) if len(listing) == 1 else (None, data_set.dims)


def swath_coordinates(dims: Mapping[str, tuple[str, ...]], name: str) -> str:
    """The geolocation fields, among those of a swath, that place the field `name` cell for cell."""
    placing = [other for other in ("Longitude", "Latitude") if other in dims and set(dims[other]) <= set(dims[name])]
    return "" if name in placing else " ".join(placing)
