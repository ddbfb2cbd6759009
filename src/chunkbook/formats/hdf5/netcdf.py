"""HDF5 datasets as netCDF variables: dimension scales, phony dimensions and hidden attributes."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from chunkbook.formats.hdf5.attributes import Attribute
from chunkbook.formats.hdf5.datasets import Description
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, is_number, text
from chunkbook.model.index import Header
from chunkbook.model.layout import Layout, Packing

_HIDDEN = frozenset({
    "CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST", "_Netcdf4Dimid", "_Netcdf4Coordinates",
    "_NCProperties", "_nc3_strict", "_IsNetcdf4", "_SuperblockVersion", "_Format", "_Codecs",
})  # fmt: skip
_DIMENSION_ONLY = "This is a netCDF dimension but not a netCDF variable"
_NOT_A_COORDINATE = "_nc4_non_coord_"
_DEFAULT_FILL = {
    "i1": -127, "i2": -32767, "i4": -2147483647, "i8": -9223372036854775806,
    "u1": 255, "u2": 65535, "u4": 4294967295, "u8": 18446744073709551614,
    "f4": 9.969209968386869e36, "f8": 9.969209968386869e36,
}  # fmt: skip


class Entry(NamedTuple):
    path: str
    description: Description
    scales: tuple[str | None, ...]
    is_readable: bool


@dataclass(slots=True)
class _Dimension:
    path: str
    length: int
    unlimited: bool


def visible(attributes: tuple[Attribute, ...]) -> dict[str, Any]:
    return {a.name: a.value for a in attributes if not (a.problem or a.name in _HIDDEN)}


@lru_cache(64)
def netcdf_view(groups: tuple[str, ...], entries: tuple[Entry, ...]) -> dict[str, tuple[str, Header]]:
    """Each variable's dataset path and header, by the variable's path."""
    dimensions: dict[str, _Dimension] = {}
    by_id: dict[int, _Dimension] = {}
    in_group: dict[str, list[tuple[Entry, dict[str, Any]]]] = {group: [] for group in groups}
    for entry in entries:
        attrs, space = {a.name: a.value for a in entry.description.attributes}, entry.description.space
        is_variable = not text(attrs, "NAME").startswith(_DIMENSION_ONLY)
        if text(attrs, "CLASS") == "DIMENSION_SCALE" and space.shape:
            unlimited = space.limits[0] is None or space.shape[0] == 0
            dimension = _Dimension(entry.path, 0 if unlimited else space.shape[0], unlimited)
            number = attrs.get("_Netcdf4Dimid")
            by_id[int(number) if isinstance(number, np.integer) else max(by_id, default=-1) + 1] = dimension
            dimensions[entry.path] = dimension
        if is_variable:
            in_group[paths.parent(entry.path)].append((entry, attrs))

    axes: dict[str, list[_Dimension]] = {}
    phony = _PhonyDimensions(dimensions, max(by_id, default=-1) + 1)
    for group in _children_first(groups):
        for entry, attrs in in_group[group]:
            named = _named_axes(entry, attrs, dimensions, by_id)
            if entry.is_readable:
                axes[entry.path] = phony.complete(entry, named)
            for axis, length in zip(axes.get(entry.path, named), entry.description.shape, strict=True):
                if axis:
                    axis.length = max(axis.length, length)

    view = {}
    for path, description, _, _ in entries:
        if path in axes:
            name = paths.join(paths.parent(path), paths.leaf(path).removeprefix(_NOT_A_COORDINATE))
            used = tuple((axis.path, axis.length, axis.unlimited) for axis in axes[path])
            view[name] = path, _header(description, used)
    return view


def _children_first(groups: tuple[str, ...]) -> list[str]:
    """The order in which netCDF numbers phony dimensions."""
    done, above = [], list[str]()
    for group in groups:
        while above and not paths.is_within(group, above[-1]):
            done.append(above.pop())
        above.append(group)
    return done + above[::-1]


def _named_axes(
    entry: Entry, attrs: Attrs, dimensions: dict[str, _Dimension], by_id: dict[int, _Dimension]
) -> list[_Dimension | None]:
    ids = np.ravel(attrs["_Netcdf4Coordinates"]).tolist() if is_number(attrs.get("_Netcdf4Coordinates")) else []
    axes = []
    for axis, length in enumerate(entry.description.shape):
        scale = entry.scales[axis] if axis < len(entry.scales) else None
        found = dimensions.get(entry.path) if axis == 0 else None
        found = found or dimensions.get(scale or "") or (by_id.get(ids[axis]) if axis < len(ids) else None)
        axes.append(found if found and (found.unlimited or found.length == length) else None)
    return axes


class _PhonyDimensions:
    """As in netCDF, an unnamed axis takes a dimension of its length in its group, or starts a new one."""

    def __init__(self, named: dict[str, _Dimension], next_number: int) -> None:
        self._next = next_number
        self._in_group: dict[str, list[_Dimension]] = {}
        for dimension in named.values():
            self._in_group.setdefault(paths.parent(dimension.path), []).append(dimension)

    def complete(self, entry: Entry, named: list[_Dimension | None]) -> list[_Dimension]:
        group, limits = paths.parent(entry.path), entry.description.space.limits
        known, axes = self._in_group.setdefault(group, []), list[_Dimension]()
        for axis, (found, length) in enumerate(zip(named, entry.description.shape, strict=True)):
            unlimited = length == 0 or (axis < len(limits) and limits[axis] is None)
            # An axis whose own scale does not fit must not get another's coordinate by chance.
            may_borrow = not any(entry.scales[axis : axis + 1])
            alike = (d for d in known if (d.length, d.unlimited) == (length, unlimited) and may_borrow)
            found = found or next((d for d in alike if d not in axes and d not in named), None)
            if found is None:
                found = _Dimension(paths.join(group, f"phony_dim_{self._next}"), length, unlimited)
                known.append(found)
                self._next += 1
            axes.append(found)
        return axes


@lru_cache(1024)
def _header(description: Description, axes: tuple[tuple[str, int, bool], ...]) -> Header:
    attrs, shape = visible(description.attributes), tuple(length for _, length, _ in axes)
    short = shape != description.shape
    # Variable-length text has no byte range. The parser reads it, and hands over objects.
    layout = Layout(description.value_dtype) if description.value_dtype.hasobject else description.layout
    return Header(
        dims=tuple(path for path, _, _ in axes),
        shape=shape,
        layout=replace(layout, packing=Packing(attrs)),
        attrs=attrs,
        extent=description.shape if short else None,
        padding=_padding(description, attrs) if short else b"",
        enum=description.members,
        unlimited=tuple(path for path, _, unlimited in axes if unlimited),
    )


def _padding(description: Description, attrs: Attrs) -> bytes:
    """What netCDF returns for records that other variables have and this one never got."""
    dtype, marker = description.layout.dtype, attrs.get("_FillValue")
    if description.fill or dtype.kind not in "iuf":
        return description.fill
    value = marker if isinstance(marker, np.number) else _DEFAULT_FILL.get(dtype.str[1:], 0)
    return np.array(value).astype(dtype).tobytes()
