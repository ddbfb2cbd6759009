"""Attributes. A value is what netCDF4 returns: str, list of str, bytes, or a NumPy scalar or array."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from chunkbook.errors import UsageError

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


def attribute_value(name: Any, value: Any) -> Any:
    """A user's value as netCDF would hold it."""
    if isinstance(name, str) and isinstance(value, str | bytes):
        return str(value) if isinstance(value, str) else value
    if isinstance(name, str) and isinstance(value, list | tuple) and value and all(isinstance(v, str) for v in value):
        return list(map(str, value))
    values = np.asarray(value, object if isinstance(value, list | tuple) and any(map(np.ndim, value)) else None)
    if not isinstance(name, str) or values.dtype.kind not in "iufb" or values.ndim > 1:
        raise UsageError(f"the attribute {name!r} cannot be {value!r}\nUse text, a number, or a list of either.")
    return from_array(values.astype(np.int8) if values.dtype == bool else values)
