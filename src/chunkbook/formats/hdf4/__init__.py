"""HDF4 scientific data sets, with the grids and swaths of HDF-EOS 2."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from chunkbook.errors import UnsupportedError
from chunkbook.formats.hdf4.calibration import Custom, calibrated, find_custom
from chunkbook.formats.hdf4.catalogue import read_catalogue
from chunkbook.formats.hdf4.conventions import decodable
from chunkbook.formats.hdf4.elements import Elements
from chunkbook.formats.hdf4.eos import Structure, find_structures, owner, swath_coordinates
from chunkbook.formats.hdf4.grids import read_grid
from chunkbook.formats.hdf4.naming import Dimensions, free_path
from chunkbook.formats.hdf4.records import TEXT, DataSet, RawAttrs, attribute_values
from chunkbook.formats.hdf4.storage import Stored, locate
from chunkbook.model import paths
from chunkbook.model.attrs import Array, Attrs
from chunkbook.model.index import FileIndex, Header, Storage
from chunkbook.model.layout import Layout, Packing
from chunkbook.storage.bytesource import ByteSource

SIGNATURE = b"\x0e\x03\x13\x01"

_GRID_AXES = {"XDim": "x", "YDim": "y"}


class _Field(NamedTuple):
    data_set: DataSet
    stored: Stored
    refusal: str
    structure: Structure | None
    eos_dims: Sequence[str]


def recognise(source: ByteSource) -> bool:
    return source.head.startswith(SIGNATURE)


def parse(source: ByteSource) -> FileIndex:
    elements = Elements(source)
    catalogue = read_catalogue(elements)
    attrs = attribute_values(catalogue.attrs)
    structures = find_structures(attrs)
    fields = [_field(elements, data_set, structures) for data_set in catalogue.data_sets]
    builder = _Builder(attrs, structures, fields)
    builder.add_fields(fields)
    return builder.finish(catalogue.unread)


def _field(elements: Elements, data_set: DataSet, structures: Sequence[Structure]) -> _Field:
    try:
        stored, refusal = locate(elements, data_set), ""
    except UnsupportedError as error:
        stored, refusal = Stored(data_set.shape, Layout(TEXT), None), str(error)
    return _Field(data_set, stored, refusal, *owner(data_set, structures))


class _Builder:
    def __init__(self, attrs: Attrs, structures: Sequence[Structure], fields: list[_Field]) -> None:
        self._attrs, self._custom = attrs, find_custom(attrs)
        self._headers: dict[str, Header] = {}
        self._storage: dict[str, Storage] = {}
        self._values: dict[str, Array] = {}
        self._unsupported: dict[str, str] = {}
        self._groups: dict[Structure | None, str] = {None: "/"}
        for structure in structures:
            group = free_path("/", structure.name, self._groups.values()) if len(structures) > 1 else "/"
            self._groups[structure] = group
            if structure.is_grid:
                self._add_grid(structure, group, [field for field in fields if field.structure is structure])
        self._taken = {*self._groups.values(), *self._headers, *self._unsupported}
        uses = [
            (self._groups[field.structure], *axis)
            for field in fields
            for axis in zip(field.data_set.dims, field.stored.shape, strict=True)
        ]
        self._dimensions = Dimensions(uses, self._taken)

    def _add_grid(self, structure: Structure, group: str, fields: list[_Field]) -> None:
        try:
            grid = read_grid(structure, group)
            for field in fields:
                for dim, length in zip(field.eos_dims, field.stored.shape, strict=True):
                    if dim in _GRID_AXES and length != int(structure.settings[dim]):
                        raise UnsupportedError(f"{field.data_set.name!r} is not of the size that its metadata gives")
        except UnsupportedError as error:
            self._unsupported[paths.join(group, "georeferencing")] = f"the grid has no x, y or CRS, as {error}"
            return
        for path, (header, values) in grid.variables.items():
            self._headers[path], self._storage[path], self._values[path] = header, None, values
        if grid.no_crs:
            self._unsupported[paths.join(group, "spatial_ref")] = grid.no_crs

    def add_fields(self, fields: list[_Field]) -> None:
        named = {}
        for field in fields:
            if (path := self._path(field, dims := self._dims(field))) is None:
                continue
            self._taken.add(path)
            if field.refusal:
                self._unsupported[path] = field.refusal
            else:
                named[path] = field, dims
        swaths: dict[Structure, dict[str, tuple[str, ...]]] = {}
        for path, (field, dims) in named.items():
            if field.structure and not field.structure.is_grid:
                swaths.setdefault(field.structure, {})[paths.leaf(path)] = dims
        for path, (field, dims) in named.items():
            data_set, (shape, layout, self._storage[path]) = field.data_set, field.stored
            links = self._grid_links(paths.parent(path), dims)
            if field.structure in swaths and (names := swath_coordinates(swaths[field.structure], paths.leaf(path))):
                links = (("coordinates", names),)
            header, doubt = _header(dims, shape, layout, data_set.attrs, data_set.is_unlimited, links, self._custom)
            self._headers[path] = header
            if doubt:
                self._unsupported[f"{path}@scale_factor"] = doubt

    def _dims(self, field: _Field) -> tuple[str, ...]:
        group, dims = self._groups[field.structure], []
        is_placed = field.structure is not None and paths.join(group, "x") in self._values
        for axis, name in enumerate(field.eos_dims):
            if is_placed and name in _GRID_AXES and name not in field.eos_dims[:axis]:
                dims.append(paths.join(group, _GRID_AXES[name]))
            else:
                dims.append(self._dimensions.of(group, field.data_set.dims, field.stored.shape, axis))
        return tuple(dims)

    def _path(self, field: _Field, dims: tuple[str, ...]) -> str | None:
        """None for a dimension scale without values, which exists only to carry the dimension's attributes."""
        name, group = field.data_set.name, self._groups[field.structure]
        if field.data_set.dims == (name,):
            if field.stored.storage is None and not field.refusal:
                why = "an attribute of a dimension that has no values"
                self._unsupported |= {f"{dims[0]}@{attribute}": why for attribute, _, _ in field.data_set.attrs}
                return None
            if dims[0] not in self._taken:
                return dims[0]
        path = free_path(group, name, self._taken)
        # Only a dimension's own scale may have its name.
        return free_path(group, name, self._taken | self._dimensions.taken) if path in self._dimensions.taken else path

    def _grid_links(self, group: str, dims: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
        x, y, crs = (paths.join(group, name) for name in ("x", "y", "spatial_ref"))
        is_mapped = crs in self._values and x in dims and y in dims
        return (("grid_mapping", "spatial_ref"), ("coordinates", "spatial_ref")) if is_mapped else ()

    def finish(self, unread: list[tuple[str, str]]) -> FileIndex:
        taken = self._taken | self._dimensions.taken
        for name, why in unread:
            taken.add(path := free_path("/", name, taken))
            self._unsupported[path] = why
        groups = {group: self._attrs if group == "/" else {} for group in self._groups.values()}
        return FileIndex(groups, self._headers, self._storage, self._values, self._unsupported)


@lru_cache(4096)
def _header(
    dims: tuple[str, ...],
    shape: tuple[int, ...],
    layout: Layout,
    raw: RawAttrs,
    is_unlimited: bool,
    links: tuple[tuple[str, str], ...],
    custom: Custom,
) -> tuple[Header, str]:
    """And why its values are left unscaled, if they are."""
    attrs, doubt = calibrated(decodable(attribute_values(raw), layout.dtype), custom)
    attrs = {**dict(links), **attrs}
    layout = replace(layout, packing=Packing(attrs))
    return Header(dims, shape, layout, attrs, unlimited=dims[:1] if is_unlimited else ()), doubt
