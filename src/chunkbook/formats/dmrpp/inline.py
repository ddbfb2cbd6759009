"""Values that a sidecar holds itself: strings, HDF5's compact data, and coordinates that the writer computed."""

import zlib
from base64 import b64decode
from math import prod
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.dmrpp.datatypes import INDEX_DIRECTLY
from chunkbook.model.attrs import Array, until_nul
from chunkbook.model.layout import native

_MAX_STRINGS = 1 << 24


def inline_values(variable: Element, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array | None:
    """Return a variable's values if its element holds them, or None if they are in the data file."""
    string_array = variable.find("vlsa")
    if string_array is not None:
        return _variable_length_strings(string_array, shape)

    compact = variable.findtext("compact")
    computed = variable.findtext("missingdata")
    if compact is None and computed is None:
        return None
    data = b64decode(compact or computed or "")
    if dtype.hasobject:
        if prod(shape) != 1:
            raise UnsupportedError(f"the sidecar does not say where its strings end; {INDEX_DIRECTLY}")
        return np.array(until_nul(data), object).reshape(shape)

    size = prod(shape) * dtype.itemsize
    is_one_plain_value = prod(shape) <= 1 and len(data) == size
    if computed is not None and not is_one_plain_value:
        data = _inflate(data, size)
    if len(data) != size:
        raise FormatError(f"damaged: the values of {variable.get('name')!r} do not fit its shape")
    # Numbers are little-endian here, whatever their order in the data file.
    return np.frombuffer(data, dtype.newbyteorder("<")).astype(native(dtype)).reshape(shape)


def _variable_length_strings(string_array: Element, shape: tuple[int, ...]) -> Array:
    """Each child holds a string. Its `c` is a count of repeats, and if it is deflated, its `s` is the plain size."""
    repeats = [int(item.get("c", 1)) for item in string_array]
    if sum(repeats) != prod(shape) or prod(shape) > _MAX_STRINGS:
        raise UnsupportedError(f"the sidecar's strings do not fit its shape; {INDEX_DIRECTLY}")
    strings = []
    for item in string_array:
        string = item.text or ""
        if "s" in item.attrib:
            string = until_nul(_inflate(b64decode(string), int(item.attrib["s"])))
        strings.append(string)
    return np.repeat(np.array(strings, object), repeats).reshape(shape)


def _inflate(data: bytes, size: int) -> bytes:
    """Inflate a whole stream, which may hold a NUL after the stated size but no more."""
    stream = zlib.decompressobj()
    try:
        plain = stream.decompress(data, max(size, 0) + 2)
    except zlib.error as error:
        raise FormatError("damaged: values in the sidecar cannot be inflated") from error
    if not stream.eof:
        raise FormatError("damaged: values in the sidecar are cut short, or longer than it says")
    return plain
