"""Values that the sidecar holds itself."""

import zlib
from base64 import b64decode
from math import prod
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.model.attrs import Array, until_nul
from chunkbook.model.layout import native

_MAX_STRINGS = 1 << 24


def inline_values(variable: Element, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array | None:
    """Numbers are little-endian here, whatever their order in the data file."""
    if (strings := variable.find("vlsa")) is not None:
        return _strings(strings, shape)
    compact, computed = variable.findtext("compact"), variable.findtext("missingdata")
    if compact is None and computed is None:
        return None
    data, size = b64decode(compact or computed or ""), prod(shape) * dtype.itemsize
    if dtype.hasobject:
        if prod(shape) != 1:
            raise UnsupportedError("the sidecar does not say where its strings end; index the data file itself")
        return np.array(until_nul(data), object).reshape(shape)
    if computed is not None and (prod(shape) > 1 or len(data) != size):
        data = _inflate(data, size)
    if len(data) != size:
        raise FormatError(f"damaged: the values of {variable.get('name')!r} do not fit its shape")
    return np.frombuffer(data, dtype.newbyteorder("<")).astype(native(dtype)).reshape(shape)


def _strings(element: Element, shape: tuple[int, ...]) -> Array:
    counts = [int(item.get("c", 1)) for item in element]
    if sum(counts) != prod(shape) or prod(shape) > _MAX_STRINGS:
        raise UnsupportedError("the sidecar's strings do not fit its shape; index the data file itself")
    texts = [
        until_nul(_inflate(b64decode(item.text or ""), int(item.attrib["s"]))) if "s" in item.attrib else item.text
        for item in element
    ]
    return np.repeat(np.array([text or "" for text in texts], object), counts).reshape(shape)


def _inflate(data: bytes, size: int) -> bytes:
    try:
        return zlib.decompressobj().decompress(data, max(size, 0) + 1)
    except zlib.error as error:
        raise FormatError("damaged: values in the sidecar cannot be inflated") from error
