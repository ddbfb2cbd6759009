"""What another package needs in order to add a source format.

A plugin is a module with two functions. `recognise(source)` says whether a file is of its format, and
`parse(source)` returns the file's `index`. The index says where each variable's bytes lie; chunkbook reads
them later, without the plugin. The manual's page "Adding a format" has a whole example.
"""

import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple, Protocol

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import ArrayLike, DTypeLike

from chunkbook.codecs.chain import DECODERS
from chunkbook.errors import FormatError
from chunkbook.model import paths
from chunkbook.model.attrs import Array, attribute_value, value_key
from chunkbook.model.index import FileIndex, Header, Storage, Strided
from chunkbook.model.layout import Codec, Layout, Packing, c_strides, chunk_grid, native

__all__ = ["FormatError", "Source", "chunked", "contiguous", "held", "index"]


class Source(Protocol):
    """The file that is being indexed, on disk or on a server. chunkbook passes one to `recognise` and `parse`.

    The head and all the bytes that a plugin reads go into a checksum, by which chunkbook later notices that the
    file has changed. So a plugin must read its file only through this object.

    Attributes:
        location: The file's path or URL.
        size: Its length in bytes.
        head: Its first 64 KiB, or all of it if it is shorter. These bytes cost no further read.

    Examples:
        >>> from types import SimpleNamespace
        >>> from chunkbook import plugin
        >>> def recognise(source: plugin.Source) -> bool:
        ...     return source.head.startswith(b"GRD1")
        >>> recognise(SimpleNamespace(head=b"GRD1..."))
        True
    """

    location: str
    size: int
    head: bytes

    def read(self, offset: int, length: int) -> bytes:
        """Read one range of the file.

        Args:
            offset: The position of the first byte, counted from 0.
            length: The number of bytes.

        Returns:
            Exactly `length` bytes.

        Raises:
            FormatError: The range does not lie inside the file.

        Examples:
            >>> def read_height(source):
            ...     return int.from_bytes(source.read(8, 4), "little")
        """

    def read_many(self, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
        """Read several ranges of the file. Over a network they take one round trip together.

        Args:
            ranges: The offset and the length of each range.

        Returns:
            The bytes of each range, in the order given.

        Raises:
            FormatError: A range does not lie inside the file.

        Examples:
            >>> def read_both_ends(source):
            ...     header, trailer = source.read_many([(0, 16), (source.size - 16, 16)])
            ...     return header, trailer
        """


class _PluginVariable(NamedTuple):
    """What `contiguous`, `chunked` and `held` return. A plugin only passes it on to `index`."""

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
) -> _PluginVariable:
    """Describe a variable that the file stores as plain, uncompressed bytes.

    Args:
        dims: The name of each dimension.
        shape: The length of each dimension.
        dtype: The stored type with its byte order, such as "<f4". Text needs a fixed width, as in "S8".
        offset: The position in the file of the first value.
        strides: For each dimension, the number of bytes from one value to the next. By default the values follow
            each other in C order, in which the last dimension varies fastest.
        attrs: The variable's attributes. Each is text, a number, or a list of either. CF's `scale_factor`,
            `add_offset` and `_FillValue` are applied when the variable is read.

    Returns:
        A variable to pass to `index`.

    Raises:
        FormatError: The type is neither numbers nor fixed-width text, the offset or a stride is negative, or
            `dims`, `shape` and `strides` differ in length.
        UsageError: An attribute has a value of another kind.

    Examples:
        Two variables whose rows of 4 floats alternate, after a header of 16 bytes:

        >>> from chunkbook import plugin
        >>> u = plugin.contiguous(["y", "x"], [3, 4], "<f4", 16, strides=[32, 4], attrs={"units": "m/s"})
        >>> v = plugin.contiguous(["y", "x"], [3, 4], "<f4", 32, strides=[32, 4], attrs={"units": "m/s"})
        >>> result = plugin.index({"u": u, "v": v})
    """
    header = _make_header(dims, shape, Layout(_stored_type(dtype)), attrs)
    if strides is None:
        strides = c_strides(header.shape, header.layout.dtype.itemsize)
    strides = tuple(map(int, strides))
    if len(strides) != len(shape) or min([offset, *strides]) < 0:
        raise FormatError(f"the offset {offset} and strides {strides} do not suit the shape {header.shape}")
    return _PluginVariable(header, Strided(int(offset), strides))


def chunked(
    dims: Sequence[str],
    shape: Sequence[int],
    dtype: DTypeLike,
    chunks: Sequence[int],
    ranges: ArrayLike,
    *,
    codecs: Sequence[str | tuple[Any, ...]] = (),
    attrs: Mapping[str, Any] | None = None,
) -> _PluginVariable:
    """Describe a variable that the file stores in chunks of one shape, which may be compressed.

    Args:
        dims: The name of each dimension.
        shape: The length of each dimension.
        dtype: The type of a chunk's values once it is decompressed, with its byte order, such as "<i2".
        chunks: The length of a chunk along each dimension. Chunks at the edge of the array must be stored whole.
        ranges: The offset in the file and the length in bytes of every chunk, in C order of the chunks. A chunk
            of length 0 was never written, and reads as `_FillValue`, or as zeros if there is none.
        codecs: The steps that encoded each chunk, in the order that the writer applied them. Each is a name, or
            a tuple of a name and its parameters. The page on the recipe format lists them.
        attrs: The variable's attributes, as for `contiguous`.

    Returns:
        A variable to pass to `index`.

    Raises:
        FormatError: A codec is unknown, the type is neither numbers nor fixed-width text, `dims`, `shape` and
            `chunks` differ in length, or there is not one range for each chunk.
        UsageError: An attribute is not text, a number, or a list of either.

    Examples:
        Two days with a chunk each, of which the second is not yet written:

        >>> from chunkbook import plugin
        >>> rain = plugin.chunked(
        ...     ["time", "y", "x"],
        ...     shape=[2, 180, 360],
        ...     dtype="<i2",
        ...     chunks=[1, 180, 360],
        ...     ranges=[(64, 20_311), (0, 0)],
        ...     codecs=[("shuffle", 2), "deflate"],
        ...     attrs={"scale_factor": 0.1, "_FillValue": np.int16(-999)},
        ... )
        >>> result = plugin.index({"rain": rain})
    """
    steps = tuple(map(_make_codec, codecs))
    if len(chunks) != len(shape) or min(chunks, default=1) < 1:
        raise FormatError(f"chunks of {tuple(chunks)} do not suit the shape {tuple(shape)}")
    fill_value = attrs.get("_FillValue", 0) if attrs else 0
    layout = Layout(_stored_type(dtype), tuple(map(int, chunks)), steps, fill=np.array(fill_value, dtype).tobytes())
    header = _make_header(dims, shape, layout, attrs)

    table = np.asarray(ranges, np.int64).reshape(-1, 2)
    if len(table) != prod(chunk_grid(shape, chunks)) or table.min(initial=0) < 0:
        raise FormatError(f"{len(table):,} ranges do not suit the shape {header.shape} in chunks of {tuple(chunks)}")
    filter_masks = np.zeros(len(table), np.int64)  # no chunk skips a codec
    return _PluginVariable(header, np.column_stack([table, filter_masks]))


def held(dims: Sequence[str], values: ArrayLike, *, attrs: Mapping[str, Any] | None = None) -> _PluginVariable:
    """Describe a small variable whose values the recipe is to hold itself, such as a coordinate.

    Use it for values that the plugin works out, and that are not in the file as an array.

    Args:
        dims: The name of each dimension. A scalar has none.
        values: Numbers or text. Give times as numbers, with CF units such as "days since 2000-01-01".
        attrs: The variable's attributes, as for `contiguous`.

    Returns:
        A variable to pass to `index`.

    Raises:
        FormatError: The values are neither numbers nor text, or there is not one name for each of their axes.
        UsageError: An attribute is not text, a number, or a list of either.

    Examples:
        >>> from chunkbook import plugin
        >>> lat = plugin.held(["lat"], np.arange(-89.5, 90), attrs={"units": "degrees_north"})
        >>> time = plugin.held(["time"], [9131], attrs={"units": "days since 2000-01-01"})
        >>> result = plugin.index({"lat": lat, "time": time})
    """
    array = np.asarray(values)
    is_text = array.dtype.kind in "UO"
    array = array.astype(object if is_text else native(array.dtype))
    header = _make_header(dims, array.shape, Layout(array.dtype), attrs)
    return _PluginVariable(header, storage=None, values=array)


def index(variables: Mapping[str, _PluginVariable], attrs: Mapping[str, Any] | None = None) -> FileIndex:
    """Put a file's variables together into the result that a plugin's `parse` returns.

    Args:
        variables: Each variable by its name, as made by `contiguous`, `chunked` or `held`. A name with a slash,
            such as "science/rain", puts the variable in a group.
        attrs: The file's global attributes. Each is text, a number, or a list of either.

    Returns:
        The file's index, which only chunkbook needs to look into.

    Raises:
        FormatError: Two variables give one dimension different lengths.
        UsageError: An attribute has a value of another kind.

    Examples:
        >>> from chunkbook import plugin
        >>> x = plugin.held(["x"], [10.0, 20.0, 30.0])
        >>> result = plugin.index({"x": x, "rain": plugin.contiguous(["x"], [3], "<f4", 16)}, {"title": "Rain"})
        >>> try:
        ...     plugin.index({"x": x, "rain": plugin.contiguous(["x"], [4], "<f4", 16)})
        ... except plugin.FormatError as error:
        ...     print(error)
        'rain' gives 'x' another length than the others
    """
    by_path = {paths.absolute(name): variable for name, variable in variables.items()}
    headers = {path: variable.header for path, variable in by_path.items()}
    _check_lengths(headers)

    groups: dict[str, dict[str, Any]] = {}
    for path in by_path:
        for group in paths.lineage(paths.parent(path)):
            groups[group] = {}
    groups["/"] = _typed_attrs(attrs)
    return FileIndex(
        groups=dict(sorted(groups.items())),
        headers=headers,
        storage={path: variable.storage for path, variable in by_path.items()},
        values={path: variable.values for path, variable in by_path.items() if variable.values is not None},
    )


def _check_lengths(headers: Mapping[str, Header]) -> None:
    lengths: dict[str, int] = {}
    for path, header in headers.items():
        for dim, length in zip(header.dims, header.shape, strict=True):
            if lengths.setdefault(dim, length) != length:
                raise FormatError(f"{paths.shown(path)!r} gives {paths.shown(dim)!r} another length than the others")


def _make_codec(step: str | tuple[Any, ...]) -> Codec:
    codec = Codec(step) if isinstance(step, str) else Codec(step[0], tuple(step[1:]))
    if codec.name not in DECODERS:
        raise FormatError(f"chunkbook has no codec {codec.name!r}")
    return codec


def _stored_type(dtype: DTypeLike) -> np.dtype[Any]:
    stored = np.dtype(dtype)
    if stored.hasobject:
        raise FormatError("text in a file needs a fixed width, as in 'S8'; give other text to plugin.held")
    return stored


def _typed_attrs(attrs: Mapping[str, Any] | None) -> dict[str, Any]:
    if attrs is None:
        return {}
    return {name: attribute_value(name, value) for name, value in attrs.items()}


def _make_header(dims: Sequence[str], shape: Sequence[int], layout: Layout, attrs: Mapping[str, Any] | None) -> Header:
    if layout.dtype.kind not in "iufcSO":
        raise FormatError(f"{layout.dtype} is neither numbers nor text; give times as numbers with CF units")
    if len(dims) != len(shape) or min(shape, default=0) < 0:
        raise FormatError(f"an array of shape {tuple(shape)} cannot have the dimensions {tuple(dims)}")
    typed_attrs = _typed_attrs(attrs)
    header = Header(
        dims=tuple(map(paths.absolute, dims)),
        shape=tuple(map(int, shape)),
        layout=replace(layout, packing=Packing(typed_attrs)),
        attrs=typed_attrs,
    )
    return _first_equal(header)


def _header_contents(header: Header) -> Hashable:
    attrs = tuple((name, value_key(value)) for name, value in header.attrs.items())
    return header.dims, header.shape, header.layout, attrs


@cached(LRUCache(maxsize=4096), key=_header_contents, lock=threading.Lock())
def _first_equal(header: Header) -> Header:
    """Return one object for all equal headers, so that later stages work once for each kind of file."""
    return header
