"""The metadata of one Zarr array, of format 2 or 3."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.importers import scalars
from chunkbook.importers.pipelines import our_codecs
from chunkbook.model.attrs import Array
from chunkbook.model.layout import Codec, Layout, Packing, c_strides, chunk_grid
from chunkbook.model.limits import MAX_STORE_CHUNKS, check_chunk_count, check_shape

_MAX_CHUNK_BYTES = 1 << 34
_TEXT_CODECS = ("vlen-utf8", "json2")
_V3_FIELDS = {
    "zarr_format", "node_type", "shape", "data_type", "chunk_grid", "chunk_key_encoding", "fill_value", "codecs",
    "attributes", "dimension_names", "storage_transformers",
}  # fmt: skip


class Sharding(NamedTuple):
    shape: tuple[int, ...]
    index_layout: Layout
    index_is_first: bool


@dataclass(frozen=True, slots=True)
class ZarrArray:
    prefix: str
    """What its keys start with: 'group/name/'."""
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    names: Sequence[str | None]
    layout: Layout
    attrs: dict[str, Any]
    fill: Array
    key_start: str
    separator: str
    text_codec: str = ""
    """How strings of any length become bytes."""
    sharding: Sharding | None = None

    @property
    def grid(self) -> tuple[int, ...]:
        """Of the objects that have keys: shards, or else chunks."""
        return chunk_grid(self.shape, self.sharding.shape if self.sharding else self.chunks)

    def key(self, cell: Sequence[int]) -> str:
        return self.separator.join([*self.key_start, *map(str, cell)]) or "0"

    def find(self, keys: Sequence[str]) -> tuple[Array, Array]:
        """Which of the keys below the prefix name a chunk inside the array, and those chunks' numbers."""
        grid, separator = self.grid, re.escape(self.separator)
        pattern = re.compile(separator.join([*self.key_start, *["(?:0|[1-9][0-9]{0,17})"] * len(grid)]) or "0")
        which = np.array([n for n, key in enumerate(keys) if pattern.fullmatch(key)], np.int64)
        if not grid or not len(which):
            return which, np.zeros_like(which)
        digits = " ".join([keys[n] for n in which.tolist()]).replace("c", "").replace(self.separator, " ")
        cells = np.array(digits.split(), np.int64).reshape(-1, len(grid))
        inside = (cells < grid).all(axis=1)
        return which[inside], cells[inside] @ np.array(c_strides(grid))


def array_v2(prefix: str, spec: dict[str, Any], given: dict[str, Any]) -> ZarrArray:
    shape, chunks = _lengths(spec["shape"], spec["chunks"])
    steps = [*(spec.get("filters") or ()), *filter(None, [spec.get("compressor")])]
    text_codec = steps.pop(0)["id"] if steps and steps[0]["id"] in _TEXT_CODECS else ""
    original = scalars.TEXT if text_codec else scalars.type_v2(spec["dtype"])
    dtype, implied = scalars.stored_type(original)
    codecs = [codec for step in steps for codec in our_codecs(step["id"], step, dtype)]
    unset = spec.get("fill_value") is None
    order = tuple(reversed(range(len(shape)))) if spec.get("order") == "F" else None
    fill = scalars.fill_of("NaT" if original.kind in "Mm" and unset else spec.get("fill_value"), dtype)
    attrs = _attrs({k: v for k, v in given.items() if not is_hidden(k)}, dtype, implied)
    # In this format xarray takes the fill value for a marker of missing data.
    if not unset and original.kind not in "bV":
        attrs["_FillValue"] = scalars.marker(fill)
    layout = Layout(dtype, chunks, tuple(codecs), order=order)
    separator = spec.get("dimension_separator") or "."
    return _finished(
        ZarrArray(prefix, shape, chunks, _names_v2(spec, given), layout, attrs, fill, "", separator, text_codec)
    )


def is_hidden(attribute: str) -> bool:
    return attribute == "_ARRAY_DIMENSIONS" or attribute.lower().startswith("_nc")


def _names_v2(spec: dict[str, Any], attrs: dict[str, Any]) -> Sequence[str]:
    if "_ARRAY_DIMENSIONS" in attrs:
        return attrs["_ARRAY_DIMENSIONS"]
    nczarr = {name.lower(): value for name, value in (spec | attrs).items()}.get("_nczarr_array", {})
    return nczarr.get("dimension_references") or nczarr.get("dimrefs") or ()


def array_v3(prefix: str, spec: dict[str, Any]) -> ZarrArray:
    for field in spec.keys() - _V3_FIELDS:
        if not isinstance(spec[field], dict) or spec[field].get("must_understand", True):
            raise UnsupportedError(f"its extension {field!r} is not supported")
    if spec.get("storage_transformers"):
        raise UnsupportedError("storage transformers are not supported")
    (grid, cut), (encoding, keys) = _named(spec["chunk_grid"]), _named(spec["chunk_key_encoding"])
    if grid != "regular":
        raise UnsupportedError(f"its chunk grid {grid!r} is not supported")
    if encoding not in ("default", "v2"):
        raise UnsupportedError(f"its chunk key encoding {encoding!r} is not supported")
    shape, chunks = _lengths(spec["shape"], cut["chunk_shape"])
    steps, sharding = list(map(_named, spec["codecs"])), None
    if [name for name, _ in steps] == ["sharding_indexed"]:
        config = steps[0][1]
        shard, chunks = _lengths(chunks, config["chunk_shape"])
        if any(outer % inner for outer, inner in zip(shard, chunks, strict=True)):
            raise FormatError(f"damaged: the chunks of {prefix[:-1]!r} do not divide its shards")
        index, _ = _layout_v3(np.dtype("<u8"), (*chunk_grid(shard, chunks), 2), map(_named, config["index_codecs"]))
        sharding = Sharding(shard, index, config.get("index_location") == "start")
        steps = list(map(_named, config["codecs"]))
    dtype, implied = scalars.stored_type(scalars.type_v3(spec["data_type"]))
    layout, text_codec = _layout_v3(dtype, chunks, steps)
    attrs = _attrs(spec.get("attributes") or {}, dtype, implied)
    fill = scalars.fill_of(spec["fill_value"], dtype).astype(layout.dtype)
    key_start, separator = ("c", "/") if encoding == "default" else ("", ".")
    names, separator = spec.get("dimension_names") or (), keys.get("separator", separator)
    return _finished(
        ZarrArray(prefix, shape, chunks, names, layout, attrs, fill, key_start, separator, text_codec, sharding)
    )


def _named(spec: Any) -> tuple[str, dict[str, Any]]:
    return (spec, {}) if isinstance(spec, str) else (spec["name"], spec.get("configuration") or {})


def _layout_v3(dtype: np.dtype[Any], chunks: tuple[int, ...], steps: Any) -> tuple[Layout, str]:
    order, codecs, text_codec, is_bytes = list(range(len(chunks))), list[Codec](), "", False
    for name, config in steps:
        if name == "transpose" and not codecs and sorted(config["order"]) == sorted(order):
            order = [order[axis] for axis in config["order"]]
        elif name in ("bytes", "vlen-utf8") and not is_bytes:
            is_bytes, text_codec = True, name if name != "bytes" else ""
            is_big = config.get("endian") == "big"
            if codecs and (is_big or order != sorted(order)):
                raise UnsupportedError(f"its codec {codecs[0].name!r} is not supported on reordered bytes")
            dtype = dtype.newbyteorder(">") if is_big else dtype
        elif name == "sharding_indexed":
            raise UnsupportedError("shards that are nested, transposed or compressed as a whole are not supported")
        else:
            codecs += our_codecs(name, config, dtype)
    return Layout(dtype, chunks, tuple(codecs), order=tuple(order)), text_codec


def _lengths(shape: Sequence[int], chunks: Sequence[int]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    if len(shape) != len(chunks) or not all(type(n) is int and 0 <= n < 2**62 for n in (*shape, *chunks)):
        raise FormatError(f"damaged: an array has the shape {shape} and the chunks {chunks}")
    if 0 in chunks and 0 not in shape:
        raise UnsupportedError("its chunks have no size")
    return tuple(shape), tuple(max(n, 1) for n in chunks)


def _attrs(given: dict[str, Any], dtype: np.dtype[Any], implied: dict[str, str]) -> dict[str, Any]:
    attrs = scalars.attributes(given) | implied
    if attrs.pop("_FillValue", None) is not None and given["_FillValue"] is not None and dtype.kind != "V":
        value = given["_FillValue"]
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        try:
            attrs["_FillValue"] = scalars.marker(scalars.fill_of(value, dtype))
        except (ValueError, OverflowError):  # no value of this type equals it, unless by _Unsigned
            attrs |= scalars.attributes({"_FillValue": value})
    return attrs


def _finished(array: ZarrArray) -> ZarrArray:
    layout = array.layout
    if (layout.dtype == scalars.TEXT) != bool(array.text_codec):
        raise UnsupportedError("objects other than strings are not supported")
    check_chunk_count(prod(chunk_grid(array.shape, array.chunks)), MAX_STORE_CHUNKS)
    check_shape(array.shape, layout.dtype.itemsize)
    if prod(array.chunks) * layout.dtype.itemsize > _MAX_CHUNK_BYTES or array.separator not in (".", "/"):
        raise UnsupportedError(f"its chunks of {array.chunks}, with {array.separator!r} in keys, are not supported")
    fill = b"" if array.text_codec else array.fill.tobytes()
    layout = replace(layout, fill=fill if any(fill) else b"", packing=Packing(array.attrs))
    return replace(array, layout=layout.with_axes(range(len(array.shape))))
