"""The metadata of an array of Zarr format 3: its zarr.json."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.importers.common import attributes, data_types
from chunkbook.importers.common.arrays import KeyEncoding, Sharding, ZarrArray, checked_shapes, completed
from chunkbook.importers.common.codec_names import our_codecs
from chunkbook.importers.common.fill_values import parse_fill
from chunkbook.model.layout import Codec, Layout, chunk_grid

_KNOWN_FIELDS = {
    "zarr_format", "node_type", "shape", "data_type", "chunk_grid", "chunk_key_encoding", "fill_value", "codecs",
    "attributes", "dimension_names", "storage_transformers",
}  # fmt: skip
_ARRAY_TO_BYTES_CODECS = ("bytes", "vlen-utf8")
_SHARD_INDEX_TYPE = np.dtype("<u8")


class _Extension(NamedTuple):
    """A codec, a chunk grid or a key encoding. The format spells all of these alike."""

    name: str
    configuration: dict[str, Any]


def _extension(spec: Any) -> _Extension:
    if isinstance(spec, str):
        return _Extension(spec, {})
    return _Extension(spec["name"], spec.get("configuration") or {})


def parse_array(prefix: str, document: dict[str, Any]) -> ZarrArray:
    """Return the array whose keys start with `prefix`. Raises UnsupportedError if it cannot be read."""
    _refuse_unknown_extensions(document)
    grid = _extension(document["chunk_grid"])
    if grid.name != "regular":
        raise UnsupportedError(f"its chunk grid {grid.name!r} is not supported")
    key_encoding = _key_encoding(_extension(document["chunk_key_encoding"]))
    shape, chunks = checked_shapes(document["shape"], grid.configuration["chunk_shape"])

    steps = [_extension(spec) for spec in document["codecs"]]
    sharding = None
    if [step.name for step in steps] == ["sharding_indexed"]:
        # What the grid calls a chunk is then a shard, and the true chunks are described inside this codec.
        configuration = steps[0].configuration
        shard_shape, chunks = checked_shapes(chunks, configuration["chunk_shape"])
        sharding = _sharding(prefix, shard_shape, chunks, configuration)
        steps = [_extension(spec) for spec in configuration["codecs"]]

    dtype, implied_attrs = data_types.as_netcdf_type(data_types.parse_format3(document["data_type"]))
    layout = _layout(dtype, chunks, steps)
    array = ZarrArray(
        prefix=prefix,
        shape=shape,
        chunks=chunks,
        dimension_names=document.get("dimension_names") or (),
        layout=layout,
        attrs=attributes.array_attrs(document.get("attributes") or {}, dtype, implied_attrs),
        fill=parse_fill(document["fill_value"], dtype).astype(layout.dtype),
        key_encoding=key_encoding,
        text_codec="vlen-utf8" if any(step.name == "vlen-utf8" for step in steps) else "",
        sharding=sharding,
    )
    return completed(array)


def _refuse_unknown_extensions(document: dict[str, Any]) -> None:
    """The format lets a reader ignore an unknown field only if the field itself says so."""
    for field, value in document.items():
        may_be_ignored = isinstance(value, dict) and not value.get("must_understand", True)
        if field not in _KNOWN_FIELDS and not may_be_ignored:
            raise UnsupportedError(f"its extension {field!r} is not supported")
    if document.get("storage_transformers"):
        raise UnsupportedError("storage transformers are not supported")


def _key_encoding(encoding: _Extension) -> KeyEncoding:
    if encoding.name == "default":
        return KeyEncoding(starts_with_c=True, separator=encoding.configuration.get("separator", "/"))
    if encoding.name == "v2":
        return KeyEncoding(starts_with_c=False, separator=encoding.configuration.get("separator", "."))
    raise UnsupportedError(f"its chunk key encoding {encoding.name!r} is not supported")


def _sharding(
    prefix: str, shard_shape: tuple[int, ...], chunks: tuple[int, ...], configuration: dict[str, Any]
) -> Sharding:
    if any(shard_length % length for shard_length, length in zip(shard_shape, chunks, strict=True)):
        raise FormatError(f"damaged: the chunks of {prefix.removesuffix('/')!r} do not divide its shards")
    index_shape = (*chunk_grid(shard_shape, chunks), 2)  # an offset and a length for each chunk
    index_steps = [_extension(spec) for spec in configuration["index_codecs"]]
    return Sharding(
        shape=shard_shape,
        index_layout=_layout(_SHARD_INDEX_TYPE, index_shape, index_steps),
        index_is_first=configuration.get("index_location") == "start",
    )


def _layout(dtype: np.dtype[Any], chunks: tuple[int, ...], steps: Sequence[_Extension]) -> Layout:
    """Follow a list of codecs. Transposes become the layout's order, and the 'bytes' codec its byte order."""
    order = list(range(len(chunks)))
    codecs: list[Codec] = []
    has_become_bytes = False
    for name, configuration in steps:
        if name == "transpose" and not codecs and sorted(configuration["order"]) == sorted(order):
            order = [order[axis] for axis in configuration["order"]]
        elif name in _ARRAY_TO_BYTES_CODECS and not has_become_bytes:
            has_become_bytes = True
            is_big_endian = configuration.get("endian") == "big"
            # Our codecs all work on bytes, so one that Zarr applies to numbers must find them as they lie in memory.
            if codecs and (is_big_endian or order != sorted(order)):
                raise UnsupportedError(f"its codec {codecs[0].name!r} is not supported on reordered bytes")
            if is_big_endian:
                dtype = dtype.newbyteorder(">")
        elif name == "sharding_indexed":
            raise UnsupportedError("shards that are nested, transposed or compressed as a whole are not supported")
        else:
            codecs += our_codecs(name, configuration, dtype)
    return Layout(dtype, chunks, tuple(codecs), order=tuple(order))
