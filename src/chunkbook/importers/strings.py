"""Arrays of strings of any length. No byte range addresses one of them, so they are read and held."""

import json
import struct
from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from chunkbook.codecs.chain import DECODERS
from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.importers.metadata import ZarrArray
from chunkbook.model.attrs import Array
from chunkbook.model.layout import chunk_grid
from chunkbook.model.limits import check_held
from chunkbook.model.source import Source
from chunkbook.storage.opening import open_source

_MAX_STRINGS, _MAX_BYTES = 1 << 24, 1 << 28


def read_strings(array: ZarrArray, rows: Array, sources: Sequence[Source]) -> Array:
    if prod(array.shape) > _MAX_STRINGS:
        raise UnsupportedError(f"it has more than {_MAX_STRINGS:,} strings of variable length")
    check_held(prod(array.shape), 8, int(rows[:, 3].sum()))
    values, grid = np.full(array.shape, array.fill.item(), object), chunk_grid(array.shape, array.chunks)
    order, room = array.layout.order or range(len(grid)), _MAX_BYTES
    for number, source, offset, length in rows.tolist():
        with open_source(sources[source]) as handle:
            data = _decoded(array, handle.read(offset, length), room)
        if (room := room - len(data)) <= 0:
            raise UnsupportedError(f"its strings take more than {_MAX_BYTES >> 20} MB")
        if array.text_codec == "json2":  # nested lists, then their type and shape
            items = ["" if item is None else str(item) for item in np.array(json.loads(data)[:-2], object).ravel()]
        else:
            items = _counted_strings(data)
        chunk = np.array(items, object).reshape([array.chunks[axis] for axis in order]).transpose(np.argsort(order))
        cell = np.unravel_index(number, grid)
        place: list[Any] = [slice(at * n, (at + 1) * n) for at, n in zip(cell, array.chunks, strict=True)]
        box = values[*place, ...]
        box[...] = chunk[tuple(map(slice, box.shape))]
    return values


def _decoded(array: ZarrArray, data: bytes, limit: int) -> bytes:
    for codec in reversed(array.layout.codecs):
        try:
            data = DECODERS[codec.name](data, codec, limit)
        except RuntimeError as error:
            raise FormatError(f"damaged: {codec.name} cannot decode a chunk of {array.prefix[:-1]!r}") from error
    return bytes(data)


def _counted_strings(data: bytes) -> list[str]:
    items, at = [], 4
    for _ in range(struct.unpack_from("<I", data)[0]):
        end = at + 4 + struct.unpack_from("<I", data, at)[0]
        if end > len(data):
            raise FormatError("damaged: a string runs past the end of its chunk")
        items.append(data[at + 4 : end].decode())
        at = end
    return items
