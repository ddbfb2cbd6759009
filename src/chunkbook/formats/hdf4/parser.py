"""Turning the data sets, grids and swaths of an HDF4 file into an index of variables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from chunkbook.errors import UnsupportedError
from chunkbook.formats.hdf4.calibration import ScalingRule, find_scaling_rule, with_cf_packing
from chunkbook.formats.hdf4.catalogue import read_catalogue
from chunkbook.formats.hdf4.conventions import with_decodable_attrs
from chunkbook.formats.hdf4.elements import ElementDirectory
from chunkbook.formats.hdf4.eos import EosStructure, find_structures, structure_of, swath_coordinates
from chunkbook.formats.hdf4.grids import read_grid
from chunkbook.formats.hdf4.naming import DimensionPaths, free_path
from chunkbook.formats.hdf4.records import CHAR8, RawAttrs, ScientificDataSet, attribute_values
from chunkbook.formats.hdf4.storage import DataSetStorage, locate_data_set
from chunkbook.model import paths
from chunkbook.model.attrs import Array, Attrs
from chunkbook.model.index import FileIndex, Header, Storage
from chunkbook.model.layout import Layout, Packing
from chunkbook.storage.bytesource import ByteSource

SIGNATURE = b"\x0e\x03\x13\x01"

_GRID_AXES = {"XDim": "x", "YDim": "y"}


class _EosField(NamedTuple):
    """A data set, with where its values lie and which grid or swath it belongs to, if any."""

    data_set: ScientificDataSet
    stored: DataSetStorage
    why_unreadable: str
    """Empty if its values can be read."""
    structure: EosStructure | None
    eos_dims: Sequence[str]
    """What its grid or swath calls its dimensions."""


def recognise(source: ByteSource) -> bool:
    """Return whether the file starts as an HDF4 file does."""
    return source.head.startswith(SIGNATURE)


def parse(source: ByteSource) -> FileIndex:
    """Return the index of an HDF4 file. What cannot be read is listed in its `unsupported`."""
    elements = ElementDirectory(source)
    catalogue = read_catalogue(elements)
    file_attrs = attribute_values(catalogue.attrs)
    structures = find_structures(file_attrs)
    fields = [_read_field(elements, data_set, structures) for data_set in catalogue.data_sets]
    builder = _Hdf4IndexBuilder(file_attrs, structures, fields)
    builder.add_fields(fields)
    return builder.finish(catalogue.unread)


def _read_field(
    elements: ElementDirectory, data_set: ScientificDataSet, structures: Sequence[EosStructure]
) -> _EosField:
    why_unreadable = ""
    try:
        stored = locate_data_set(elements, data_set)
    except UnsupportedError as error:
        stored = DataSetStorage(data_set.shape, Layout(CHAR8), None)
        why_unreadable = str(error)
    structure, eos_dims = structure_of(data_set, structures)
    return _EosField(data_set, stored, why_unreadable, structure, eos_dims)


def _group_paths(structures: Sequence[EosStructure]) -> dict[EosStructure | None, str]:
    """Return the group of each grid and swath. A lone one shares the root with the plain data sets (None)."""
    groups: dict[EosStructure | None, str] = {None: "/"}
    for structure in structures:
        groups[structure] = free_path("/", structure.name, groups.values()) if len(structures) > 1 else "/"
    return groups


def _check_grid_size(structure: EosStructure, fields: Sequence[_EosField]) -> None:
    for field in fields:
        for dim, length in zip(field.eos_dims, field.stored.shape, strict=True):
            if dim in _GRID_AXES and length != int(structure.settings[dim]):
                raise UnsupportedError(f"{field.data_set.name!r} is not of the size that its metadata gives")


class _Hdf4IndexBuilder:
    """Collects the variables of one file, and sees that no two things get the same path.

    Groups and the coordinates of grids choose their paths first, then dimensions, and then data sets.
    """

    def __init__(self, file_attrs: Attrs, structures: Sequence[EosStructure], fields: Sequence[_EosField]) -> None:
        self._file_attrs = file_attrs
        self._scaling_rule = find_scaling_rule(file_attrs)
        self._groups = _group_paths(structures)
        self._headers: dict[str, Header] = {}
        self._storage: dict[str, Storage] = {}
        self._values: dict[str, Array] = {}
        self._unsupported: dict[str, str] = {}
        for structure in structures:
            if structure.is_grid:
                self._add_grid(structure, [field for field in fields if field.structure is structure])
        self._taken = {*self._groups.values(), *self._headers, *self._unsupported}

        dimensions = []
        for field in fields:
            for name, length in zip(field.data_set.dims, field.stored.shape, strict=True):
                dimensions.append((self._groups[field.structure], name, length))
        self._dimensions = DimensionPaths(dimensions, reserved=self._taken)

    def _add_grid(self, structure: EosStructure, fields: Sequence[_EosField]) -> None:
        """Add a grid's x, y and spatial_ref, or the reason why it has none."""
        group = self._groups[structure]
        try:
            grid = read_grid(structure, group)
            _check_grid_size(structure, fields)
        except UnsupportedError as error:
            self._unsupported[paths.join(group, "georeferencing")] = f"the grid has no x, y or CRS, as {error}"
            return
        for path, (header, values) in grid.variables.items():
            self._headers[path] = header
            self._storage[path] = None
            self._values[path] = values
        if grid.why_no_crs:
            self._unsupported[paths.join(group, "spatial_ref")] = grid.why_no_crs

    def add_fields(self, fields: Sequence[_EosField]) -> None:
        """Add a variable for each data set. All are named first, since a swath's fields refer to each other."""
        named = self._name_fields(fields)
        swath_fields: dict[EosStructure, dict[str, tuple[str, ...]]] = {}
        for path, (field, dims) in named.items():
            if field.structure and not field.structure.is_grid:
                swath_fields.setdefault(field.structure, {})[paths.leaf(path)] = dims

        for path, (field, dims) in named.items():
            if field.structure in swath_fields:
                links = _swath_links(swath_fields[field.structure], paths.leaf(path))
            else:
                links = self._grid_links(paths.parent(path), dims)
            header, why_unscaled = _shared_header(
                dims=dims,
                shape=field.stored.shape,
                layout=field.stored.layout,
                raw_attrs=field.data_set.attrs,
                is_unlimited=field.data_set.is_unlimited,
                links=links,
                scaling_rule=self._scaling_rule,
            )
            self._headers[path] = header
            self._storage[path] = field.stored.storage
            if why_unscaled:
                self._unsupported[f"{path}@scale_factor"] = why_unscaled

    def _name_fields(self, fields: Sequence[_EosField]) -> dict[str, tuple[_EosField, tuple[str, ...]]]:
        """Return each readable field and its dimensions, by its path. The others are listed as unsupported."""
        named = {}
        for field in fields:
            dims = self._dims_of(field)
            if field.data_set.is_dimension_scale and field.stored.storage is None and not field.why_unreadable:
                # A scale without values exists only to carry the attributes of its dimension.
                for name, _, _ in field.data_set.attrs:
                    self._unsupported[f"{dims[0]}@{name}"] = "an attribute of a dimension that has no values"
                continue
            path = self._path_of(field, dims)
            self._taken.add(path)
            if field.why_unreadable:
                self._unsupported[path] = field.why_unreadable
            else:
                named[path] = field, dims
        return named

    def _dims_of(self, field: _EosField) -> tuple[str, ...]:
        group = self._groups[field.structure]
        has_coordinates = field.structure is not None and paths.join(group, "x") in self._values
        dims = []
        for axis, name in enumerate(field.eos_dims):
            is_repeat = name in field.eos_dims[:axis]
            if has_coordinates and name in _GRID_AXES and not is_repeat:
                dims.append(paths.join(group, _GRID_AXES[name]))
            else:
                dims.append(self._dimensions.of_axis(group, field.data_set.dims, field.stored.shape, axis))
        return tuple(dims)

    def _path_of(self, field: _EosField, dims: tuple[str, ...]) -> str:
        """Return a path that is still free. Only a dimension's own scale may have the dimension's name."""
        if field.data_set.is_dimension_scale and dims[0] not in self._taken:
            return dims[0]
        group = self._groups[field.structure]
        path = free_path(group, field.data_set.name, self._taken)
        if path in self._dimensions.taken:
            return free_path(group, field.data_set.name, self._taken | self._dimensions.taken)
        return path

    def _grid_links(self, group: str, dims: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
        """Return the CF attributes that tie a field on x and y to its grid's CRS."""
        has_crs = paths.join(group, "spatial_ref") in self._values
        if has_crs and paths.join(group, "x") in dims and paths.join(group, "y") in dims:
            return ("grid_mapping", "spatial_ref"), ("coordinates", "spatial_ref")
        return ()

    def finish(self, unread: Sequence[tuple[str, str]]) -> FileIndex:
        """Return the index. `unread` has the name of each other thing in the file, and why it is not read."""
        taken = self._taken | self._dimensions.taken
        for name, reason in unread:
            path = free_path("/", name, taken)
            taken.add(path)
            self._unsupported[path] = reason
        groups = {group: self._file_attrs if group == "/" else {} for group in self._groups.values()}
        return FileIndex(groups, self._headers, self._storage, self._values, self._unsupported)


def _swath_links(dims_by_field: Mapping[str, tuple[str, ...]], name: str) -> tuple[tuple[str, str], ...]:
    """Return the CF attribute that ties one field of a swath to its longitudes and latitudes."""
    coordinates = swath_coordinates(dims_by_field, name)
    return (("coordinates", coordinates),) if coordinates else ()


@lru_cache(4096)
def _shared_header(
    *,
    dims: tuple[str, ...],
    shape: tuple[int, ...],
    layout: Layout,
    raw_attrs: RawAttrs,
    is_unlimited: bool,
    links: tuple[tuple[str, str], ...],
    scaling_rule: ScalingRule,
) -> tuple[Header, str]:
    """Return a variable's header, and why its values are left unscaled if they are.

    The cache gives all files of a series the same header object, so that later stages look at it once.
    """
    attrs = with_decodable_attrs(attribute_values(raw_attrs), layout.dtype)
    attrs, why_unscaled = with_cf_packing(attrs, scaling_rule)
    attrs = dict(links) | attrs
    layout = replace(layout, packing=Packing(attrs))
    return Header(dims, shape, layout, attrs, unlimited=dims[:1] if is_unlimited else ()), why_unscaled
