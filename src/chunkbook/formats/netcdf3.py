"""netCDF3: the classic, 64-bit offset and 64-bit data formats (CDF-1, 2 and 5).

A file is a header, then the variables of fixed size, and then the records. Each record holds one step of every
variable that has the unlimited ("record") dimension.
"""

from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.model.attrs import Attrs, from_array, from_chars
from chunkbook.model.index import FileIndex, Header, Storage, Strided
from chunkbook.model.layout import Layout, Packing, c_strides
from chunkbook.model.limits import MAX_AXES, MAX_OBJECTS
from chunkbook.storage.bytesource import ByteSource

SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05")

# The tags of the header's lists.
_NC_DIMENSION = 10
_NC_VARIABLE = 11
_NC_ATTRIBUTE = 12

_CLASSIC_TYPES = {1: "i1", 2: "S1", 3: ">i2", 4: ">i4", 5: ">f4", 6: ">f8"}
_CDF5_TYPES = {**_CLASSIC_TYPES, 7: "u1", 8: ">u2", 9: ">u4", 10: ">i8", 11: ">u8"}
_UNLIMITED = 0
"""The length that the header gives for the record dimension."""

_Dimensions: TypeAlias = tuple[tuple[str, int], ...]
"""The name and length of each dimension. A variable refers to them by position."""


@dataclass(frozen=True, slots=True, eq=False)
class _VariableEntry:
    """A variable as the header lists it. `begin` is the offset of its first value."""

    name: str
    dim_ids: tuple[int, ...]
    attrs: Attrs
    dtype: np.dtype[Any]
    begin: int


class _VariableExtent(NamedTuple):
    """The bytes of a variable. For a record variable, they are its share of the first record."""

    name: str
    begin: int
    size: int
    is_record: bool

    @property
    def end(self) -> int:
        return self.begin + self.size


class _HeaderReader:
    """Reads the header's big-endian fields in turn, and fetches more of the file when it runs out."""

    def __init__(self, source: ByteSource) -> None:
        self.source = source
        self.version = source.head[3]
        self.position = 4
        self._data = source.head
        self._count_size = 8 if self.version == 5 else 4
        self._offset_size = 4 if self.version == 1 else 8
        self._types = _CDF5_TYPES if self.version == 5 else _CLASSIC_TYPES

    def record_count(self) -> int | None:
        """Return None for a file that was written as a stream, which has all bits set here."""
        count = self._count()
        return None if count == 256**self._count_size - 1 else count

    def dimensions(self) -> _Dimensions:
        return tuple([(self._name(), self._count()) for _ in range(self._list_length(_NC_DIMENSION))])

    def attributes(self) -> dict[str, Any]:
        attrs: dict[str, Any] = {}
        for _ in range(self._list_length(_NC_ATTRIBUTE)):
            name = self._name()
            dtype = self._dtype()
            data = self._take(self._count() * dtype.itemsize)
            attrs[name] = from_chars(name, data) if dtype.kind == "S" else from_array(np.frombuffer(data, dtype))
        return attrs

    def variables(self) -> tuple[_VariableEntry, ...]:
        return tuple([self._variable() for _ in range(self._list_length(_NC_VARIABLE))])

    def _variable(self) -> _VariableEntry:
        name = self._name()
        rank = self._count()
        if rank > MAX_AXES:
            raise FormatError(f"{name!r} has {rank:,} axes, and the limit is {MAX_AXES}")
        dim_ids = tuple([self._count() for _ in range(rank)])
        attrs = self.attributes()
        dtype = self._dtype()
        self._count()  # the stated size overflows for large variables, so it is worked out instead
        begin = int.from_bytes(self._take(self._offset_size))
        return _VariableEntry(name, dim_ids, attrs, dtype, begin)

    def _list_length(self, expected_tag: int) -> int:
        tag = int.from_bytes(self._take(4))
        length = self._count()
        is_absent = tag == 0 and length == 0
        if tag != expected_tag and not is_absent:
            raise FormatError(f"damaged: expected list {expected_tag} in its netCDF header, found {tag}")
        if length > MAX_OBJECTS:
            raise FormatError(f"damaged: its netCDF header lists {length:,} items, and the limit is {MAX_OBJECTS:,}")
        return length

    def _name(self) -> str:
        name = self._take(self._count()).partition(b"\0")[0]
        if not name:
            raise FormatError("damaged: its netCDF header holds an empty name")
        return name.decode(errors="backslashreplace")

    def _dtype(self) -> np.dtype[Any]:
        number = int.from_bytes(self._take(4))
        if number not in self._types:
            raise FormatError(f"damaged: CDF-{self.version} has no type number {number}")
        return np.dtype(self._types[number])

    def _count(self) -> int:
        return int.from_bytes(self._take(self._count_size))

    def _take(self, length: int) -> bytes:
        """Return the next field, and step over the padding that fills it up to a multiple of 4 bytes."""
        start = self.position
        end = start + length
        if end > len(self._data):
            self._fetch_up_to(end)
        self.position = end + -length % 4
        return self._data[start:end]

    def _fetch_up_to(self, end: int) -> None:
        if end > self.source.size:
            raise FormatError("truncated or damaged: it ends inside its netCDF header")
        fetched = len(self._data)
        wanted = min(max(end, 2 * fetched), self.source.size)
        self._data += self.source.read(fetched, wanted - fetched)


def parse(source: ByteSource) -> FileIndex:
    """Return the index of a netCDF3 file."""
    reader = _HeaderReader(source)
    record_count = reader.record_count()
    dims = reader.dimensions()
    attrs = reader.attributes()
    # The variable list is the bulk of the header. It seldom changes from file to file, and so neither does
    # anything that is worked out from it.
    variables, header_end = source.remembered(("netcdf3", reader.version, reader.position), _read_variables, reader)
    extents, record_size = source.remembered((dims, variables), _lay_out, dims, variables, header_end)
    if record_count is None:
        record_count = _count_streamed_records(extents, record_size, source.size)
    headers = source.remembered((dims, variables, record_count), _headers, dims, variables, record_count)

    storage: dict[str, Storage] = {}
    for extent, (path, header) in zip(extents, headers.items(), strict=True):
        strides = c_strides(header.shape, header.layout.dtype.itemsize)
        end = extent.end
        if extent.is_record:
            strides = (record_size, *strides[1:])
            end = extent.end + (record_count - 1) * record_size if record_count else 0
        if end > source.size:
            raise FormatError(f"truncated: {extent.name!r} ends at byte {end:,} but the file has {source.size:,}")
        storage[path] = Strided(extent.begin, strides)
    return FileIndex({"/": attrs}, headers, storage)


def _read_variables(reader: _HeaderReader) -> tuple[tuple[_VariableEntry, ...], int]:
    """Return the variables, and the offset at which the header ends."""
    start = reader.position
    variables = reader.variables()
    reader.source.read(start, reader.position - start)  # logs the bytes that the result depends on
    return variables, reader.position


def _lay_out(
    dims: _Dimensions, variables: tuple[_VariableEntry, ...], header_end: int
) -> tuple[list[_VariableExtent], int]:
    """Return the extent of each variable and the size of a record, after checking that all this fits together."""
    _check_names([name for name, _ in dims])
    _check_names([variable.name for variable in variables])
    if [length for _, length in dims].count(_UNLIMITED) > 1:
        raise FormatError("damaged: it has more than one record dimension")
    extents = [_extent(variable, dims) for variable in variables]
    # Each variable's share of a record is padded to 4 bytes, unless it has the record to itself.
    shares = [extent.size for extent in extents if extent.is_record]
    record_size = shares[0] if len(shares) == 1 else sum(share + -share % 4 for share in shares)
    _check_no_overlaps(extents, header_end, record_size)
    return extents, record_size


def _check_names(names: list[str]) -> None:
    if len(set(names)) < len(names) or any("/" in name for name in names):
        raise FormatError("damaged: a name in its netCDF header is repeated or holds a slash")


def _extent(variable: _VariableEntry, dims: _Dimensions) -> _VariableExtent:
    if any(dim_id >= len(dims) for dim_id in variable.dim_ids):
        raise FormatError(f"damaged: {variable.name!r} uses a dimension that does not exist")
    lengths = [dims[dim_id][1] for dim_id in variable.dim_ids]
    if _UNLIMITED in lengths[1:]:
        raise FormatError(f"damaged: the record dimension is not the first of {variable.name!r}")
    is_record = _UNLIMITED in lengths
    cells = prod(lengths[1:] if is_record else lengths)
    return _VariableExtent(variable.name, variable.begin, cells * variable.dtype.itemsize, is_record)


def _check_no_overlaps(extents: list[_VariableExtent], header_end: int, record_size: int) -> None:
    """netCDF3 has no checksum. Data that overlaps is the sign of a damaged offset, length or type."""
    end = header_end
    for extent in sorted(extents, key=lambda extent: extent.begin):
        if extent.begin < end:
            raise FormatError(f"damaged: the data of {extent.name!r} overlaps what comes before it")
        end = extent.end
    record_begins = [extent.begin for extent in extents if extent.is_record]
    if record_begins and end - min(record_begins) > record_size:
        raise FormatError("damaged: its record variables do not fit in a record")


def _count_streamed_records(extents: list[_VariableExtent], record_size: int, file_size: int) -> int:
    """A file that was written as a stream never got its record count, so that comes from its size."""
    in_record = [extent for extent in extents if extent.is_record]
    if not in_record:
        return 0
    records_begin = min(extent.begin for extent in in_record)
    # The last record may lack the padding at its end.
    padding = records_begin + record_size - max(extent.end for extent in in_record)
    record_count, rest = divmod(file_size - records_begin + padding, record_size)
    if record_count < 0 or rest > padding:
        raise FormatError("truncated: it ends inside a record")
    return record_count


def _headers(dims: _Dimensions, variables: tuple[_VariableEntry, ...], record_count: int) -> dict[str, Header]:
    headers = {}
    for variable in variables:
        its_dims = [dims[dim_id] for dim_id in variable.dim_ids]
        headers[f"/{variable.name}"] = Header(
            dims=tuple(f"/{name}" for name, _ in its_dims),
            shape=tuple(record_count if length == _UNLIMITED else length for _, length in its_dims),
            layout=Layout(variable.dtype, packing=Packing(variable.attrs)),
            attrs=variable.attrs,
            unlimited=tuple(f"/{name}" for name, length in its_dims if length == _UNLIMITED),
        )
    return headers
