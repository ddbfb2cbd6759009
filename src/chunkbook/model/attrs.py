"""Attributes, and how to compare and make them.

An attribute's value is what netCDF4 would return: a str, a list of str, bytes, or a NumPy scalar or array.
"""

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from chunkbook.errors import UsageError

Array: TypeAlias = NDArray[Any]
Attrs: TypeAlias = Mapping[str, Any]


def value_key(value: Any) -> Hashable:
    """Return a hashable stand-in for an attribute's value. Two are equal only for the same type and the same bits."""
    if type(value) is str:
        return value
    if isinstance(value, np.ndarray | np.generic):
        data = repr(value.tolist()) if value.dtype.hasobject else value.tobytes()
        return value.dtype, value.shape, data
    return tuple(value) if isinstance(value, list) else value


def same_value(a: Any, b: Any) -> bool:
    """Return whether two attributes say the same. Numbers may differ in type, and NaN equals NaN."""
    if a is b:
        return True
    if is_number(a) and is_number(b):
        return np.array_equal(a, b, equal_nan=True)
    return value_key(a) == value_key(b)


def is_number(value: Any) -> bool:
    """Return whether an attribute's value is a real number or an array of them."""
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "iuf"


def text(attrs: Attrs, name: str) -> str:
    """Return an attribute if it is text, and '' if it is absent or of another type."""
    value = attrs.get(name)
    return value if isinstance(value, str) else ""


def from_chars(name: str, data: bytes) -> str | bytes:
    """Return the value of an attribute that is stored as characters.

    It is text, except that a fill value stays bytes, like the data that it is compared with.
    """
    if name == "_FillValue":
        return data
    return data.decode(errors="replace").replace("\0", "")


def until_nul(data: bytes) -> str:
    """Decode a C string, which ends at its first NUL."""
    return data.partition(b"\0")[0].decode(errors="replace")


def from_array(values: Array) -> Any:
    """Return the value of a numeric attribute: a flat array in native byte order, or a scalar if it has one item."""
    values = values.astype(values.dtype.newbyteorder("=")).ravel()
    values.flags.writeable = False  # parsers share one value among many files
    return values[0] if values.size == 1 else values


def attribute_value(name: Any, value: Any) -> Any:
    """Return a value that a user gave as netCDF would hold it, or raise UsageError if it could not."""
    if not isinstance(name, str):
        raise UsageError(f"{name!r} cannot be the name of an attribute\nUse text.")
    if isinstance(value, str):
        return str(value)  # not a subclass, such as NumPy's
    if isinstance(value, bytes):
        return value
    is_list = isinstance(value, list | tuple)
    if is_list and value and all(isinstance(item, str) for item in value):
        return [str(item) for item in value]

    is_nested = is_list and any(np.ndim(item) > 0 for item in value)
    if not is_nested:
        numbers = np.asarray(value)
        if numbers.dtype == bool:
            numbers = numbers.astype(np.int8)
        if numbers.dtype.kind in "iuf" and numbers.ndim <= 1:
            return from_array(numbers)
    raise UsageError(f"the attribute {name!r} cannot be {value!r}\nUse text, a number, or a list of either.")
