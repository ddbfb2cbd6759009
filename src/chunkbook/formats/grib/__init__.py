"""GRIB 1 and 2: a group for each level type, with variables over (number, time, step, level) and the grid.

Every file has this full form. `combine.fields` drops the groups and dimensions that a dataset does not need.
"""

import threading
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf.forecasts import descends, label_attrs
from chunkbook.codecs.grib import FIELD
from chunkbook.errors import FormatError
from chunkbook.formats.georeference import spatial_ref
from chunkbook.formats.grib.grids import LATITUDE_ATTRS, LONGITUDE_ATTRS, GribGrid, read_grid
from chunkbook.formats.grib.messages import RawField, read_fields, recognise
from chunkbook.formats.grib.naming import IDENTITY, MIXED, Cell, Claim, Traits, group_names, variable_names
from chunkbook.formats.grib.products import Items, Product, describe
from chunkbook.model.attrs import Array, Attrs
from chunkbook.model.index import FileIndex, Header, Storage
from chunkbook.model.layout import Codec, Layout
from chunkbook.storage.bytesource import ByteSource

__all__ = ["parse", "recognise"]

_MAX_CELLS = 1 << 24
_FLOAT, _NAN = np.dtype("<f8"), np.array(np.nan, "<f8").tobytes()
_DESCRIBING = threading.Lock()
"""So that the files of a series, fetched together, do not each ask ecCodes the same."""


class _Described(NamedTuple):
    field: RawField
    product: Product
    traits: Traits
    cell: Cell


class _Variable(NamedTuple):
    header: Header
    storage: Storage = None
    values: Array | None = None


def parse(source: ByteSource) -> FileIndex:
    fields = list(read_fields(source))
    if not fields:
        raise FormatError("it starts like GRIB, but holds no message of edition 1 or 2")
    by_kind: dict[tuple[str, GribGrid], list[_Described]] = {}
    with _DESCRIBING:
        for field in fields:
            grid, described = read_grid(field), _Described(field, *describe(field))
            by_kind.setdefault((described.product.level_type, grid), []).append(described)
    names = group_names([[(level_type, grid.name) for level_type, grid in by_kind]])
    groups = {"/": _shared(frozenset(one.product.origin for some in by_kind.values() for one in some))}
    variables: dict[str, _Variable] = {}
    for (level_type, grid), some in by_kind.items():
        group = names[level_type, grid.name]
        groups[group] = _shared(frozenset(one.product.origin for one in some))
        variables |= {f"{group}/{name}": found for name, found in _group(group, level_type, grid, some).items()}
    return FileIndex(
        groups,
        {path: variable.header for path, variable in variables.items()},
        {path: variable.storage for path, variable in variables.items()},
        {path: variable.values for path, variable in variables.items() if variable.values is not None},
    )


def _group(group: str, level_type: str, grid: GribGrid, fields: list[_Described]) -> dict[str, _Variable]:
    numbered = [one for one in fields if one.traits.members]
    labels = {
        name: _labels(name, frozenset(one.cell[axis] for one in (fields if axis else numbered)))
        for axis, name in enumerate(("number", "time", "step", level_type))
        if name and (axis or numbered)
    }
    by_name: dict[str, list[_Described]] = {}
    fields = _numbered_copies(fields)
    claims = [Claim(one.product.name, one.traits, [one.cell].__iter__) for one in fields]
    for name, one in zip(variable_names(claims, any(one.cell[0] for one in numbered)), fields, strict=True):
        by_name.setdefault(name, []).append(one)
    if len(by_name) * prod(map(len, labels.values())) > max(_MAX_CELLS, 4 * len(fields)):
        raise FormatError(f"its {len(fields):,} fields lie too far apart in time, step, level and member to be stacked")

    coordinates = {name: _Variable(_label_header(group, name, (name,), v.shape), None, v) for name, v in labels.items()}
    valid = np.add.outer(labels["time"], labels["step"])
    coordinates["valid_time"] = _Variable(
        _label_header(group, "valid_time", ("time", "step"), valid.shape), None, valid
    )
    positions = np.array([[fields[0].field.start, fields[0].field.header_length, 0]])
    for name, (header, values) in _grid_headers(group, grid).items():
        coordinates[name] = _Variable(header, positions if values is None else None, values)

    places = {name: {label: n for n, label in enumerate(values.tolist())} for name, values in labels.items()}
    variables = {}
    for name, some in by_name.items():
        name += "_" * (name in coordinates)
        traits = _shared_traits(some)
        dims = [dim for dim in labels if dim != "number" or traits.members]
        axes = [(places[dim], ("number", "time", "step", level_type).index(dim)) for dim in dims]
        table = np.zeros((*[len(place) for place, _ in axes], 3), np.int64)
        for one in some:
            table[tuple([place[one.cell[axis]] for place, axis in axes])] = one.field.start, one.field.length, 0
        identity = level_type, grid.name, name, some[0].product.name, *traits
        attrs = frozenset(one.product.attrs for one in some)
        header = _field_header(group, tuple(dims), table.shape[:-1], grid, attrs, identity)
        variables[name] = _Variable(header, table.reshape(-1, 3))
    return variables | coordinates


def _shared_traits(fields: list[_Described]) -> Traits:
    columns = zip(*{one.traits for one in fields}, strict=True)
    return Traits(*[column[0] if len(set(column)) == 1 else MIXED for column in columns])


def _numbered_copies(fields: list[_Described]) -> list[_Described]:
    """Fields that nothing else tells apart go by their order in the file."""
    seen, numbered = Counter[object](), []
    for one in fields:
        seen[key := (one.product.name, one.traits, one.cell)] += 1
        numbered.append(one._replace(traits=one.traits._replace(copy=f"copy{seen[key]}")) if seen[key] > 1 else one)
    return numbered


@lru_cache(1024)
def _shared(all_attrs: frozenset[Items]) -> Attrs:
    first, *others = sorted(all_attrs, key=repr)
    return dict(item for item in first if all(item in other for other in others))


@lru_cache(1024)
def _labels(name: str, labels: frozenset[float]) -> Array:
    values = np.array(sorted(labels, reverse=descends(label_attrs(name))), _label_type(name))
    values.flags.writeable = False
    return values


def _label_type(name: str) -> np.dtype[Any]:
    return np.dtype(np.int64 if name in ("number", "time", "step", "valid_time") else np.float64)


@lru_cache(4096)
def _label_header(group: str, name: str, dims: tuple[str, ...], shape: tuple[int, ...]) -> Header:
    return Header(_within(group, dims), shape, Layout(_label_type(name)), label_attrs(name))


@lru_cache(1024)
def _grid_headers(group: str, grid: GribGrid) -> dict[str, tuple[Header, Array | None]]:
    found: dict[str, tuple[Header, Array | None]] = {
        name: (Header(_within(group, [name]), values.shape, Layout(values.dtype), attrs), values)
        for name, (attrs, values) in grid.axes.items()
    }
    for name, attrs in (("latitude", LATITUDE_ATTRS), ("longitude", LONGITUDE_ATTRS)) if grid.has_positions else ():
        layout = Layout(_FLOAT, grid.shape, (Codec(f"grib-{name}s", grid.shape),))
        found[name] = Header(_within(group, grid.dims), grid.shape, layout, attrs), None
    if grid.crs:
        found["spatial_ref"] = spatial_ref(grid.crs)
    return found


@lru_cache(8192)
def _field_header(
    group: str,
    dims: tuple[str, ...],
    shape: tuple[int, ...],
    grid: GribGrid,
    all_attrs: frozenset[Items],
    identity: tuple[str, ...],
) -> Header:
    others = [name for name in _grid_headers(group, grid) if name not in grid.dims]
    attrs = {**_shared(all_attrs), "GRIB_gridType": grid.grid_type, IDENTITY: list(identity)}
    if (length := Traits(*identity[4:]).length) not in ("", MIXED):
        attrs["GRIB_interval"] = length
    attrs["coordinates"] = " ".join([*dims, "valid_time", *others])
    if grid.crs:
        attrs["grid_mapping"] = "spatial_ref"
    layout = Layout(_FLOAT, (1,) * len(dims) + grid.shape, (Codec(FIELD, grid.shape),), _NAN)
    return Header(_within(group, dims + grid.dims), shape + grid.shape, layout, attrs)


def _within(group: str, names: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{group}/{name}" for name in names)
