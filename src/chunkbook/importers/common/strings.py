"""Arrays of strings of any length. No byte range addresses one such string, so the recipe holds them all."""

import json
import struct
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from chunkbook.codecs.chain import DECODERS
from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.importers.common.arrays import ZarrArray
from chunkbook.importers.common.references import LENGTH
from chunkbook.model.attrs import Array
from chunkbook.model.layout import chunk_grid
from chunkbook.model.limits import check_held
from chunkbook.model.source import Source
from chunkbook.storage.handle import read_exactly
from chunkbook.storage.opening import open_source

_MAX_STRINGS = 1 << 24
_MAX_BYTES = 1 << 28
_COUNT = struct.Struct("<I")


def read_strings(array: ZarrArray, rows: Array, sources: Sequence[Source]) -> Array:
    """Return all the values of an array of strings, given the rows that `StoreSources.locate_chunks` made for it."""
    if prod(array.shape) > _MAX_STRINGS:
        raise UnsupportedError(f"it has more than {_MAX_STRINGS:,} strings of variable length")
    check_held(prod(array.shape), array.layout.dtype.itemsize, int(rows[:, LENGTH].sum()))
    values = np.full(array.shape, array.fill.item(), object)
    bytes_left = _MAX_BYTES
    for chunk_number, source_number, offset, length in rows.tolist():
        with open_source(sources[source_number]) as handle:
            (stored,) = read_exactly(handle, [(offset, length)])
        data = _decompress(array, stored, bytes_left)
        bytes_left -= len(data)
        if bytes_left <= 0:
            raise UnsupportedError(f"its strings take more than {_MAX_BYTES >> 20} MB")
        strings = _parse_json2(data) if array.text_codec == "json2" else _parse_vlen_utf8(data)
        _put_chunk(values, array, chunk_number, strings)
    return values


def _decompress(array: ZarrArray, data: bytes, max_bytes: int) -> bytes:
    for codec in reversed(array.layout.codecs):
        try:
            data = DECODERS[codec.name](data, codec, max_bytes)
        except RuntimeError as error:
            raise FormatError(f"damaged: {codec.name} cannot decode a chunk of {array.name!r}") from error
    return bytes(data)


def _parse_json2(data: bytes) -> list[str]:
    """The chunk is a JSON list of its strings, which may be nested, followed by their type and shape."""
    *nested, _type, _shape = json.loads(data)
    return ["" if item is None else str(item) for item in np.array(nested, object).ravel()]


def _parse_vlen_utf8(data: bytes) -> list[str]:
    """The chunk is the number of strings, followed by the length and the bytes of each."""
    (string_count,) = _COUNT.unpack_from(data)
    strings = []
    end = _COUNT.size
    for _ in range(string_count):
        (length,) = _COUNT.unpack_from(data, end)
        start = end + _COUNT.size
        end = start + length
        if end > len(data):
            raise FormatError("damaged: a string runs past the end of its chunk")
        strings.append(data[start:end].decode())
    return strings


def _put_chunk(values: Array, array: ZarrArray, chunk_number: int, strings: list[str]) -> None:
    """Copy a chunk's strings, which are in their stored order, to their place in `values`."""
    order = array.layout.order or range(len(array.shape))
    stored_shape = [array.chunks[axis] for axis in order]
    chunk = np.array(strings, object).reshape(stored_shape).transpose(np.argsort(order))
    position = np.unravel_index(chunk_number, chunk_grid(array.shape, array.chunks))
    starts = np.multiply(position, array.chunks).astype(int).tolist()
    box: list[Any] = [slice(start, start + length) for start, length in zip(starts, array.chunks, strict=True)]
    target = values[*box, ...]  # the ellipsis makes this a view, even of a scalar
    # A chunk at the edge of the array reaches beyond it.
    target[...] = chunk[tuple(slice(length) for length in target.shape)]
