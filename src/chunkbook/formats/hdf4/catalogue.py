"""What a file holds, as the SD interface lays it out: Vgroups for data sets and dimensions, tables for attributes."""

from textwrap import shorten
from typing import NamedTuple

from chunkbook.errors import FormatError
from chunkbook.formats.hdf4.dfsd import old_data_sets
from chunkbook.formats.hdf4.elements import DATA, GROUP, NUMBER_TYPE, TABLE_HEADER, TABLE_ROWS, Elements
from chunkbook.formats.hdf4.records import (
    DataSet,
    Group,
    RawAttrs,
    field_type,
    parse_group,
    parse_table,
    table_bytes,
)

_FILE, _VARIABLE, _FIXED, _UNLIMITED = "CDF0.0", "Var0.0", "Dim0.0", "UDim0.0"
_ATTRIBUTE, _OLD_LENGTH, _LENGTH, _CHUNKS = "Attr0.0", "DimVal0.0", "DimVal0.1", "_HDF_CHK_TBL_"
_INTERNAL = (_OLD_LENGTH, _LENGTH, _CHUNKS, "SDSVar", "CoordVar", "RIATTR0.0")
_OTHERS = {
    "raster_images": ((202, 203, 204, 302, 303), "HDF4 raster images are not read"),
    "palettes": ((201, 301), "HDF4 palettes are not read"),
    "annotations": ((100, 101, 104, 105), "HDF4 annotations are not read"),
}


class Catalogue(NamedTuple):
    attrs: RawAttrs
    data_sets: list[DataSet]
    unread: list[tuple[str, str]]
    """Names, each with the reason."""


def read_catalogue(elements: Elements) -> Catalogue:
    return _Reader(elements).read()


class _Reader:
    def __init__(self, elements: Elements) -> None:
        self._elements = elements
        self._groups = {ref: parse_group(elements.read((GROUP, ref))) for ref in elements.refs(GROUP)}
        self._tables = {ref: parse_table(elements.read((TABLE_HEADER, ref))) for ref in elements.refs(TABLE_HEADER)}
        self._used: set[int] = set()
        needed = (_ATTRIBUTE, _LENGTH, _CHUNKS)
        elements.load((TABLE_ROWS, ref) for ref, t in self._tables.items() if t.rows and t.kind.startswith(needed))

    def read(self) -> Catalogue:
        if root := next((group for group in self._groups.values() if group.kind == _FILE), None):
            attrs, data_sets = self._attributes(root), [self._data_set(g) for g in self._children(root, _VARIABLE)]
        else:
            attrs, data_sets = (), old_data_sets(self._elements)
        return Catalogue(attrs, data_sets, self._unread(attrs, data_sets))

    def _children(self, group: Group, *kinds: str) -> list[Group]:
        children = [self._groups[ref] for tag, ref in group.members if tag == GROUP]
        return [child for child in children if child.kind in kinds]

    def _tables_in(self, group: Group, kind: str) -> list[int]:
        return [ref for tag, ref in group.members if tag == TABLE_HEADER and self._tables[ref].kind == kind]

    def _attributes(self, group: Group) -> RawAttrs:
        attrs = []
        for ref in self._tables_in(group, _ATTRIBUTE):
            table = self._tables[ref]
            if (dtype := field_type(table.types[0])) is not None:
                attrs.append((table.name, dtype, table_bytes(self._elements, ref, table)))
                self._used.add(ref)
        return tuple(attrs)

    def _length(self, dim: Group) -> int:
        for ref in self._tables_in(dim, _LENGTH):
            return int.from_bytes(table_bytes(self._elements, ref, self._tables[ref])[:4])
        for ref in self._tables_in(dim, _OLD_LENGTH):
            return self._tables[ref].rows
        raise FormatError(f"damaged: its dimension {dim.name!r} has no length")

    def _data_set(self, group: Group) -> DataSet:
        dims, refs = self._children(group, _FIXED, _UNLIMITED), dict(group.members)
        is_unlimited = bool(dims) and dims[0].kind == _UNLIMITED
        return DataSet(
            group.name,
            tuple(dim.name for dim in dims),
            tuple(0 if is_unlimited and not axis else self._length(dim) for axis, dim in enumerate(dims)),
            self._elements.read((NUMBER_TYPE, refs[NUMBER_TYPE])),
            self._attributes(group),
            (DATA, refs[DATA]) if refs.get(DATA) else None,
            is_unlimited,
        )

    def _unread(self, attrs: RawAttrs, data_sets: list[DataSet]) -> list[tuple[str, str]]:
        tables = self._tables.items()
        names = [table.name or "vdata" for _, table in tables if not table.kind.startswith((_ATTRIBUTE, *_INTERNAL))]
        unread = [(name, "HDF4 Vdata tables are not read") for name in names]
        others = {table.name for ref, table in tables if table.kind == _ATTRIBUTE and ref not in self._used}
        if others := others - {name for name, _, _ in attrs}:  # TRMM repeats the file's attributes on a Vgroup
            why = "attributes of Vgroups and Vdata, and those of native types, are not read"
            unread.append(("other_attributes", f"{why}: {shorten(', '.join(sorted(others)), 120)}"))
        unread += [(name, why) for name, (tags, why) in _OTHERS.items() if any(map(self._elements.refs, tags))]
        owned = {data_set.data for data_set in data_sets}
        if any((DATA, ref) not in owned for ref in self._elements.refs(DATA)):
            unread.append(("unlisted_data_sets", "the file holds arrays that its list of data sets lacks"))
        return unread
