"""HDF-EOS structural metadata: which grids and swaths a file has, and which fields belong to them.

The metadata is text in the Object Description Language: nested GROUP and OBJECT blocks of KEY=VALUE statements.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from chunkbook.formats.hdf4.records import ScientificDataSet
from chunkbook.model.attrs import Attrs, text

_STATEMENT = re.compile(r"^[ \t]*(\w+)[ \t]*=[ \t]*(\([^()]*\)|.*)", re.MULTILINE)
_STRUCTURE_DEPTH = 2
"""A grid's or swath's own statements lie inside two groups, such as GridStructure and GRID_1."""


@dataclass(eq=False)
class EosStructure:
    """A grid or a swath."""

    name: str
    is_grid: bool
    settings: dict[str, str] = field(default_factory=dict)
    """Its own statements, such as XDim and Projection."""
    dims_by_field: dict[str, list[str]] = field(default_factory=dict)
    has_all_settings: bool = False
    """False if the metadata is cut short among the settings, where defaults would pass for the lost ones."""


def find_structures(file_attrs: Attrs) -> tuple[EosStructure, ...]:
    """Return the grids and swaths that a file's global attributes describe."""
    # Long metadata is cut into numbered attributes, at any character.
    pieces: list[str] = []
    while piece := text(file_attrs, f"StructMetadata.{len(pieces)}"):
        pieces.append(piece)
    return _parse_metadata("".join(pieces))


def list_items(value: str) -> list[str]:
    """Return the items of a list such as ("YDim","XDim")."""
    return [item.strip().strip('"') for item in value.strip("()").split(",")]


@lru_cache(1024)
def _parse_metadata(metadata: str) -> tuple[EosStructure, ...]:
    structures = []
    structure: EosStructure | None = None
    field_name = ""
    depth = 0
    for key, quoted in _STATEMENT.findall(metadata):
        value = quoted.strip().strip('"')
        if structure and key in ("GROUP", "END_GROUP"):
            structure.has_all_settings = True  # they come before its inner groups
        if key in ("GROUP", "OBJECT"):
            depth += 1
        elif key in ("END_GROUP", "END_OBJECT"):
            depth -= 1
            field_name = ""
            structure = structure if depth >= _STRUCTURE_DEPTH else None
        elif key in ("GridName", "SwathName"):
            structure = EosStructure(value, is_grid=key == "GridName")
            structures.append(structure)
        elif key in ("DataFieldName", "GeoFieldName"):
            field_name = value
        elif structure and field_name and key == "DimList":
            structure.dims_by_field[field_name] = list_items(value)
        elif structure and depth == _STRUCTURE_DEPTH:
            structure.settings[key] = value
    return tuple(structures)


def structure_of(
    data_set: ScientificDataSet, structures: Sequence[EosStructure]
) -> tuple[EosStructure | None, Sequence[str]]:
    """Return the grid or swath that a data set belongs to, if any, and what that calls its dimensions."""
    # HDF-EOS stores the dimension XDim of the grid G under the name 'XDim:G'.
    for structure in structures:
        suffix = f":{structure.name}"
        if any(dim.endswith(suffix) for dim in data_set.dims):
            return structure, [dim.removesuffix(suffix) for dim in data_set.dims]

    # Other writers do not, so the data set is looked for in the structures' lists of fields.
    matches = []
    for structure in structures:
        dims = structure.dims_by_field.get(data_set.name)
        if dims is not None and len(dims) == len(data_set.dims):
            matches.append((structure, dims))
    return matches[0] if len(matches) == 1 else (None, data_set.dims)


def swath_coordinates(dims_by_field: Mapping[str, tuple[str, ...]], name: str) -> str:
    """Return the `coordinates` attribute of a swath's field: the geolocation fields that place it cell for cell."""
    coordinates = []
    for candidate in ("Longitude", "Latitude"):
        if candidate in dims_by_field and set(dims_by_field[candidate]) <= set(dims_by_field[name]):
            coordinates.append(candidate)
    return "" if name in coordinates else " ".join(coordinates)
