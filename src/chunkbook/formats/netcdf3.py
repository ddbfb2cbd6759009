"""netCDF3: the classic, 64-bit offset and 64-bit data formats (CDF-1, 2 and 5)."""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.model.attrs import Attrs, from_array, from_chars
from chunkbook.model.index import FileIndex, Header, Storage, Strided
from chunkbook.model.layout import Layout, Packing, c_strides
from chunkbook.model.limits import MAX_AXES, MAX_OBJECTS
from chunkbook.storage.bytesource import ByteSource

SIGNATURES = (b"CDF\x01", b"CDF\x02", b"CDF\x05")

_DIMENSIONS, _VARIABLES, _ATTRIBUTES = 10, 11, 12
_TYPES = [np.dtype(code) for code in ("i1", "S1", ">i2", ">i4", ">f4", ">f8", "u1", ">u2", ">u4", ">i8", ">u8")]
_CLASSIC_TYPES = 6


@dataclass(frozen=True, slots=True, eq=False)
class _Declared:
    """A variable as the header lists it."""

    name: str
    dim_ids: tuple[int, ...]
    attrs: Attrs
    dtype: np.dtype[Any]
    begin: int


class _Cursor:
    """Reads the header's fields in turn."""

    def __init__(self, source: ByteSource) -> None:
        self.source, self.data, self.at = source, source.head, 4
        self.version = source.head[3]
        self.count_size = 8 if self.version == 5 else 4

    def take(self, length: int) -> bytes:
        start, end = self.at, self.at + length
        if end > len(self.data):
            if end > self.source.size:
                raise FormatError("truncated or damaged: it ends inside its netCDF header")
            more = min(max(end, 2 * len(self.data)), self.source.size) - len(self.data)
            self.data += self.source.read(len(self.data), more)
        self.at = end + -length % 4
        return self.data[start:end]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def count(self) -> int:
        return int.from_bytes(self.take(self.count_size))

    def name(self) -> str:
        name = self.take(self.count()).partition(b"\0")[0].decode(errors="backslashreplace")
        if not name:
            raise FormatError("damaged: its netCDF header holds an empty name")
        return name

    def dtype(self) -> np.dtype[Any]:
        code = self.number(4)
        if not 1 <= code <= (len(_TYPES) if self.version == 5 else _CLASSIC_TYPES):
            raise FormatError(f"damaged: CDF-{self.version} has no type number {code}")
        return _TYPES[code - 1]

    def items(self, tag: int) -> range:
        found, count = self.number(4), self.count()
        if found != tag and (found, count) != (0, 0):
            raise FormatError(f"damaged: expected list {tag} in its netCDF header, found {found}")
        if count > MAX_OBJECTS:
            raise FormatError(f"damaged: its netCDF header lists {count:,} items, and the limit is {MAX_OBJECTS:,}")
        return range(count)

    def attributes(self) -> dict[str, Any]:
        attrs: dict[str, Any] = {}
        for _ in self.items(_ATTRIBUTES):
            name, dtype = self.name(), self.dtype()
            data = self.take(self.count() * dtype.itemsize)
            attrs[name] = from_chars(name, data) if dtype.kind == "S" else from_array(np.frombuffer(data, dtype))
        return attrs

    def variable(self) -> _Declared:
        name = self.name()
        if (rank := self.count()) > MAX_AXES:
            raise FormatError(f"{name!r} has {rank:,} axes, and the limit is {MAX_AXES}")
        dim_ids = tuple([self.count() for _ in range(rank)])
        attrs, dtype = self.attributes(), self.dtype()
        self.count()  # the stated size overflows for large variables, so it is worked out instead
        return _Declared(name, dim_ids, attrs, dtype, self.number(4 if self.version == 1 else 8))


def parse(source: ByteSource) -> FileIndex:
    cursor = _Cursor(source)
    records = cursor.count()
    dims = [(f"/{cursor.name()}", cursor.count()) for _ in cursor.items(_DIMENSIONS)]
    attrs = cursor.attributes()
    # The variable list is the bulk of the header, and seldom changes from file to file.
    key = "netcdf3", cursor.version, cursor.at
    variables, header_end = source.remembered(key, _read_variables, cursor)
    _check_names(dims, variables)

    lengths = [length for _, length in dims]
    sizes = {v.name: prod(lengths[i] or 1 for i in v.dim_ids) * v.dtype.itemsize for v in variables}
    in_records = [v for v in variables if v.dim_ids and lengths[v.dim_ids[0]] == 0]
    # Each variable's share of a record is padded to 4 bytes, unless it has the record to itself.
    stride = sum(sizes[v.name] + (-sizes[v.name] % 4 if len(in_records) > 1 else 0) for v in in_records)
    if records == 256**cursor.count_size - 1:
        records = _count_streamed_records(in_records, sizes, stride, source.size)

    headers = source.remembered((*dims, records, *variables), _headers, variables, dims, records)
    storage: dict[str, Storage] = {}
    for variable, (path, header) in zip(variables, headers.items(), strict=True):
        strides, end = c_strides(header.shape, variable.dtype.itemsize), variable.begin + sizes[variable.name]
        if header.unlimited:
            strides, end = (stride, *strides[1:]), end + (records - 1) * stride if records else 0
        if end > source.size:
            raise FormatError(f"truncated: {variable.name!r} ends at byte {end:,} but the file has {source.size:,}")
        storage[path] = Strided(variable.begin, strides)
    _check_offsets(variables, in_records, sizes, header_end, stride)
    return FileIndex({"/": attrs}, headers, storage)


def _read_variables(cursor: _Cursor) -> tuple[list[_Declared], int]:
    start = cursor.at
    variables = [cursor.variable() for _ in cursor.items(_VARIABLES)]
    cursor.source.read(start, cursor.at - start)  # logs the bytes that the result depends on
    return variables, cursor.at


def _headers(variables: list[_Declared], dims: list[tuple[str, int]], records: int) -> dict[str, Header]:
    headers = {}
    for variable in variables:
        used = [dims[i] for i in variable.dim_ids]
        headers[f"/{variable.name}"] = Header(
            dims=tuple(name for name, _ in used),
            shape=tuple(length or records for _, length in used),
            layout=Layout(variable.dtype, packing=Packing(variable.attrs)),
            attrs=variable.attrs,
            unlimited=tuple(name for name, length in used if length == 0),
        )
    return headers


def _count_streamed_records(variables: list[_Declared], sizes: dict[str, int], stride: int, size: int) -> int:
    """A file written as a stream never got its record count."""
    if not variables:
        return 0
    first = min(v.begin for v in variables)
    padding = stride - (max(v.begin + sizes[v.name] for v in variables) - first)
    records, rest = divmod(size - first + padding, stride)
    if records < 0 or rest > padding:
        raise FormatError("truncated: it ends inside a record")
    return records


def _check_names(dims: list[tuple[str, int]], variables: list[_Declared]) -> None:
    if sum(length == 0 for _, length in dims) > 1:
        raise FormatError("damaged: it has more than one record dimension")
    for names in ([name[1:] for name, _ in dims], [v.name for v in variables]):
        if len(set(names)) < len(names) or "/" in "".join(names):
            raise FormatError("damaged: a name in its netCDF header is repeated or holds a slash")
    for variable in variables:
        if any(i >= len(dims) for i in variable.dim_ids):
            raise FormatError(f"damaged: {variable.name!r} uses a dimension that does not exist")
        if any(dims[i][1] == 0 for i in variable.dim_ids[1:]):
            raise FormatError(f"damaged: the record dimension is not the first of {variable.name!r}")


def _check_offsets(
    variables: list[_Declared], in_records: list[_Declared], sizes: dict[str, int], end: int, stride: int
) -> None:
    """netCDF3 has no checksum. Data that overlaps is the sign of a damaged offset, length or type."""
    for variable in sorted(variables, key=lambda v: v.begin):
        if variable.begin < end:
            raise FormatError(f"damaged: the data of {variable.name!r} overlaps what comes before it")
        end = variable.begin + sizes[variable.name]
    if in_records and end - min(v.begin for v in in_records) > stride:
        raise FormatError("damaged: its record variables do not fit in a record")
