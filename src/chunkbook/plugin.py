"""What another package needs to add a source format. docs/plugins.md is the guide."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from chunkbook.codecs.chain import DECODERS
from chunkbook.errors import FormatError
from chunkbook.model import paths
from chunkbook.model.attrs import Array, attribute_value, value_key
from chunkbook.model.index import FileIndex, Header, Storage, Strided
from chunkbook.model.layout import Codec, Layout, Packing, c_strides, chunk_grid, native

__all__ = ["FormatError", "Source", "chunked", "contiguous", "held", "index"]

_headers: dict[object, Header] = {}


class Source(Protocol):
    """The file that is being indexed."""

    location: str
    size: int
    head: bytes

    def read(self, offset: int, length: int) -> bytes: ...
    def read_many(self, ranges: Sequence[tuple[int, int]]) -> list[bytes]: ...


class _Variable(NamedTuple):
    header: Header
    storage: Storage
    values: Array | None = None


def contiguous(
    dims: Sequence[str],
    shape: Sequence[int],
    dtype: DTypeLike,
    offset: int,
    *,
    strides: Sequence[int] | None = None,
    attrs: Mapping[str, Any] | None = None,
) -> _Variable:
    """Plain bytes from `offset` on, in C order unless `strides` gives the bytes between neighbours on each axis."""
    header = _header(dims, shape, Layout(_stored_type(dtype)), attrs)
    strides = c_strides(header.shape, header.layout.dtype.itemsize) if strides is None else tuple(map(int, strides))
    if len(strides) != len(shape) or min([offset, *strides]) < 0:
        raise FormatError(f"the offset {offset} and strides {strides} do not suit the shape {header.shape}")
    return _Variable(header, Strided(int(offset), strides))


def chunked(
    dims: Sequence[str],
    shape: Sequence[int],
    dtype: DTypeLike,
    chunks: Sequence[int],
    ranges: ArrayLike,
    *,
    codecs: Sequence[str | tuple[Any, ...]] = (),
    attrs: Mapping[str, Any] | None = None,
) -> _Variable:
    """Whole chunks, with an (offset, length) for each in C order. One of length 0 reads as _FillValue, or zeros."""
    steps = tuple(Codec(step) if isinstance(step, str) else Codec(step[0], tuple(step[1:])) for step in codecs)
    if unknown := [step.name for step in steps if step.name not in DECODERS]:
        raise FormatError(f"chunkbook has no codec {unknown[0]!r}")
    if len(chunks) != len(shape) or min(chunks, default=1) < 1:
        raise FormatError(f"chunks of {tuple(chunks)} do not suit the shape {tuple(shape)}")
    fill = np.array((attrs or {}).get("_FillValue", 0), dtype).tobytes()
    header = _header(dims, shape, Layout(_stored_type(dtype), tuple(map(int, chunks)), steps, fill), attrs)
    table = np.asarray(ranges, np.int64).reshape(-1, 2)
    if len(table) != prod(chunk_grid(shape, chunks)) or table.min(initial=0) < 0:
        raise FormatError(f"{len(table):,} ranges do not suit the shape {header.shape} in chunks of {tuple(chunks)}")
    return _Variable(header, np.column_stack([table, np.zeros(len(table), np.int64)]))


def held(dims: Sequence[str], values: ArrayLike, *, attrs: Mapping[str, Any] | None = None) -> _Variable:
    """Numbers or text that the recipe is to hold itself, such as a coordinate."""
    array = np.asarray(values)
    array = array.astype(object if array.dtype.kind in "UO" else native(array.dtype))
    return _Variable(_header(dims, array.shape, Layout(array.dtype), attrs), None, array)


def index(variables: Mapping[str, _Variable], attrs: Mapping[str, Any] | None = None) -> FileIndex:
    """What `parse` returns: the file's variables by name, and its global attributes."""
    found, sizes = {paths.absolute(name): variable for name, variable in variables.items()}, dict[str, int]()
    for path, (header, _, _) in found.items():
        for dim, length in zip(header.dims, header.shape, strict=True):
            if sizes.setdefault(dim, length) != length:
                raise FormatError(f"{paths.shown(path)!r} gives {paths.shown(dim)!r} another length than the others")
    groups = {group: dict[str, Any]() for path in found for group in paths.lineage(paths.parent(path))}
    return FileIndex(
        {**dict(sorted(groups.items())), "/": _typed(attrs)},
        {path: variable.header for path, variable in found.items()},
        {path: variable.storage for path, variable in found.items()},
        {path: variable.values for path, variable in found.items() if variable.values is not None},
    )


def _stored_type(dtype: DTypeLike) -> np.dtype[Any]:
    if (stored := np.dtype(dtype)).hasobject:
        raise FormatError("text in a file needs a fixed width, as in 'S8'; other text can be held")
    return stored


def _typed(attrs: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name: attribute_value(name, value) for name, value in (attrs or {}).items()}


def _header(dims: Sequence[str], shape: Sequence[int], layout: Layout, attrs: Mapping[str, Any] | None) -> Header:
    """Equal files get the same object, so that they are combined as one kind."""
    if layout.dtype.kind not in "iufcSO":
        raise FormatError(f"{layout.dtype} is neither numbers nor text; give times as numbers with CF units")
    if len(dims) != len(shape) or min(shape, default=0) < 0:
        raise FormatError(f"an array of shape {tuple(shape)} cannot have the dimensions {tuple(dims)}")
    typed = _typed(attrs)
    layout = Layout(layout.dtype, layout.chunks, layout.codecs, layout.fill, Packing(typed))
    header = Header(tuple(map(paths.absolute, dims)), tuple(map(int, shape)), layout, typed)
    if len(_headers) > 4096:
        _headers.clear()
    key = header.dims, header.shape, layout, *[(name, value_key(value)) for name, value in typed.items()]
    return _headers.setdefault(key, header)
