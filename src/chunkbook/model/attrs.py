"""Attributes. A value is what netCDF4 returns: str, list of str, bytes, or a NumPy scalar or array."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Attrs: TypeAlias = Mapping[str, Any]


def value_key(value: Any) -> Hashable:
    """A hashable stand-in that is equal only for the same type and bits."""
    if type(value) is str:
        return value
    if isinstance(value, np.ndarray | np.generic):
        data = repr(value.tolist()) if value.dtype.hasobject else value.tobytes()
        return value.dtype, value.shape, data
    return tuple(value) if isinstance(value, list) else value


def same_value(a: Any, b: Any) -> bool:
    """Whether two attributes say the same. Numbers may differ in type, and NaN equals NaN."""
    if a is b:
        return True
    if is_number(a) and is_number(b):
        return np.array_equal(a, b, equal_nan=True)
    return value_key(a) == value_key(b)


def is_number(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "iuf"


def text(attrs: Attrs, name: str) -> str:
    """The attribute if it is text, else ''."""
    value = attrs.get(name)
    return value if isinstance(value, str) else ""


def from_chars(name: str, data: bytes) -> str | bytes:
    """The value of a character attribute. A fill value stays bytes, like the data it marks."""
    return data if name == "_FillValue" else data.decode(errors="replace").replace("\0", "")


def until_nul(data: bytes) -> str:
    return data.partition(b"\0")[0].decode(errors="replace")


def from_array(values: Array) -> Any:
    """The value of a numeric attribute: flat, in native byte order, and a scalar if there is one."""
    values = values.astype(values.dtype.newbyteorder("=")).ravel()
    values.flags.writeable = False  # parsers share one value among many files
    return values[0] if values.size == 1 else values
