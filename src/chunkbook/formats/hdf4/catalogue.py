"""Listing what an HDF4 file holds.

The library's SD interface writes a Vgroup for the file, for each data set and for each dimension, and a Vdata
table for each attribute. The class name of a Vgroup or Vdata says which of these it is.
"""

from textwrap import shorten
from typing import NamedTuple

from chunkbook.errors import FormatError
from chunkbook.formats.hdf4.dfsd import read_old_data_sets
from chunkbook.formats.hdf4.elements import DFTAG_NT, DFTAG_SD, DFTAG_VG, DFTAG_VH, DFTAG_VS, ElementDirectory
from chunkbook.formats.hdf4.records import (
    RawAttrs,
    ScientificDataSet,
    Vgroup,
    parse_vdata,
    parse_vgroup,
    vdata_field_dtype,
    vdata_rows,
)

# Classes of Vgroups
_FILE = "CDF0.0"
_DATA_SET = "Var0.0"
_FIXED_DIMENSION = "Dim0.0"
_UNLIMITED_DIMENSION = "UDim0.0"

# Classes of Vdata
_ATTRIBUTE = "Attr0.0"
_DIMENSION_LENGTH = "DimVal0.1"
_DIMENSION_INDICES = "DimVal0.0"
"""The older way to give a dimension's length: a row for each index."""
_CHUNK_TABLE = "_HDF_CHK_TBL_"
_LIBRARY_CLASSES = (_ATTRIBUTE, _DIMENSION_LENGTH, _DIMENSION_INDICES, _CHUNK_TABLE, "SDSVar", "CoordVar", "RIATTR0.0")

_UNREAD_TAGS = {
    "raster_images": ((202, 203, 204, 302, 303), "HDF4 raster images are not read"),
    "palettes": ((201, 301), "HDF4 palettes are not read"),
    "annotations": ((100, 101, 104, 105), "HDF4 annotations are not read"),
}
"""For each kind of object that is left out: the tags of its elements, and what the report says."""


class Hdf4Catalogue(NamedTuple):
    """A file's global attributes and data sets."""

    attrs: RawAttrs
    data_sets: list[ScientificDataSet]
    unread: list[tuple[str, str]]
    """The name of each other thing in the file, and why it is not read."""


def read_catalogue(elements: ElementDirectory) -> Hdf4Catalogue:
    """Return what the file holds. No values of data sets are read."""
    return _CatalogueReader(elements).read()


class _CatalogueReader:
    def __init__(self, elements: ElementDirectory) -> None:
        self._elements = elements
        self._vgroups = {ref: parse_vgroup(elements.read((DFTAG_VG, ref))) for ref in elements.refs(DFTAG_VG)}
        self._vdatas = {ref: parse_vdata(elements.read((DFTAG_VH, ref))) for ref in elements.refs(DFTAG_VH)}
        self._refs_of_read_attributes: set[int] = set()
        elements.prefetch(
            (DFTAG_VS, ref)
            for ref, vdata in self._vdatas.items()
            if vdata.row_count and vdata.class_name.startswith((_ATTRIBUTE, _DIMENSION_LENGTH, _CHUNK_TABLE))
        )

    def read(self) -> Hdf4Catalogue:
        roots = [vgroup for vgroup in self._vgroups.values() if vgroup.class_name == _FILE]
        if roots:
            attrs = self._attributes(roots[0])
            data_sets = [self._data_set(vgroup) for vgroup in self._child_vgroups(roots[0], _DATA_SET)]
        else:
            attrs = ()
            data_sets = read_old_data_sets(self._elements)
        return Hdf4Catalogue(attrs, data_sets, self._unread(attrs, data_sets))

    def _child_vgroups(self, parent: Vgroup, *class_names: str) -> list[Vgroup]:
        children = [self._vgroups[ref] for tag, ref in parent.members if tag == DFTAG_VG]
        return [child for child in children if child.class_name in class_names]

    def _child_vdata_refs(self, parent: Vgroup, class_name: str) -> list[int]:
        return [ref for tag, ref in parent.members if tag == DFTAG_VH and self._vdatas[ref].class_name == class_name]

    def _attributes(self, parent: Vgroup) -> RawAttrs:
        attrs = []
        for ref in self._child_vdata_refs(parent, _ATTRIBUTE):
            vdata = self._vdatas[ref]
            dtype = vdata_field_dtype(vdata.field_types[0])
            if dtype is not None:
                attrs.append((vdata.name, dtype, vdata_rows(self._elements, ref, vdata)))
                self._refs_of_read_attributes.add(ref)
        return tuple(attrs)

    def _dimension_length(self, dimension: Vgroup) -> int:
        if refs := self._child_vdata_refs(dimension, _DIMENSION_LENGTH):
            rows = vdata_rows(self._elements, refs[0], self._vdatas[refs[0]])
            return int.from_bytes(rows[:4])
        if refs := self._child_vdata_refs(dimension, _DIMENSION_INDICES):
            return self._vdatas[refs[0]].row_count
        raise FormatError(f"damaged: its dimension {dimension.name!r} has no length")

    def _data_set(self, vgroup: Vgroup) -> ScientificDataSet:
        dimensions = self._child_vgroups(vgroup, _FIXED_DIMENSION, _UNLIMITED_DIMENSION)
        is_unlimited = bool(dimensions) and dimensions[0].class_name == _UNLIMITED_DIMENSION
        if is_unlimited:
            shape = (0, *map(self._dimension_length, dimensions[1:]))
        else:
            shape = tuple(map(self._dimension_length, dimensions))
        ref_by_tag = dict(vgroup.members)
        data_ref = ref_by_tag.get(DFTAG_SD)
        return ScientificDataSet(
            name=vgroup.name,
            dims=tuple(dimension.name for dimension in dimensions),
            shape=shape,
            number_type=self._elements.read((DFTAG_NT, ref_by_tag[DFTAG_NT])),
            attrs=self._attributes(vgroup),
            data_element=(DFTAG_SD, data_ref) if data_ref else None,
            is_unlimited=is_unlimited,
        )

    def _unread(self, file_attrs: RawAttrs, data_sets: list[ScientificDataSet]) -> list[tuple[str, str]]:
        """Return the name of everything in the file that the index leaves out, with the reason."""
        unread = []
        for vdata in self._vdatas.values():
            if not vdata.class_name.startswith(_LIBRARY_CLASSES):
                unread.append((vdata.name or "vdata", "HDF4 Vdata tables are not read"))

        if names := self._unread_attributes(file_attrs):
            reason = "attributes of Vgroups and Vdata, and those of native types, are not read"
            unread.append(("other_attributes", f"{reason}: {shorten(', '.join(sorted(names)), 120)}"))

        for name, (tags, reason) in _UNREAD_TAGS.items():
            if any(self._elements.refs(tag) for tag in tags):
                unread.append((name, reason))

        listed = {data_set.data_element for data_set in data_sets}
        if any((DFTAG_SD, ref) not in listed for ref in self._elements.refs(DFTAG_SD)):
            unread.append(("unlisted_data_sets", "the file holds arrays that its list of data sets lacks"))
        return unread

    def _unread_attributes(self, file_attrs: RawAttrs) -> set[str]:
        names = set()
        for ref, vdata in self._vdatas.items():
            if vdata.class_name == _ATTRIBUTE and ref not in self._refs_of_read_attributes:
                names.add(vdata.name)
        # TRMM repeats the file's attributes on a Vgroup, so nothing is lost with those.
        return names - {name for name, _, _ in file_attrs}
