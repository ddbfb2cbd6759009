"""The value of a variable's unwritten cells, from the `fillValue` that a sidecar prints."""

from math import prod
from typing import Any

import numpy as np

from chunkbook.formats.dmrpp.datatypes import parse_numbers

_NETCDF_DEFAULT_FILL = 9.969209968386869e36


def fill_bytes(printed: str, dtype: np.dtype[Any], fill_attribute: Any) -> bytes | None:
    """Return the stored bytes of an unwritten cell. They are empty for zeros, and None if they are not known.

    Args:
        printed: The sidecar's `fillValue`, or '' if it gives none.
        dtype: The variable's stored type.
        fill_attribute: The variable's `_FillValue`, or None.
    """
    if printed.startswith("unsupported"):  # as in 'unsupported-compound', where the writer could not print it
        printed = ""
    if dtype.kind == "S":
        return np.array(printed.encode(), dtype).tobytes() if printed else b""
    if dtype.names:
        return _structure_fill(printed.split(), dtype)

    if printed.strip():
        value = _unrounded(printed, dtype, fill_attribute)
    elif isinstance(fill_attribute, np.number):
        value = np.array(fill_attribute).astype(dtype)
    else:
        return None
    return value.tobytes() if any(value.tobytes()) else b""


def _unrounded(printed: str, dtype: np.dtype[Any], fill_attribute: Any) -> Any:
    """A float is printed with six digits or six decimals. Prefer a known fill value that rounds to those."""
    if dtype.kind == "f" and float(printed) != 0:
        for exact in (fill_attribute, _NETCDF_DEFAULT_FILL):
            if isinstance(exact, float | np.floating) and printed in (f"{exact:g}", f"{exact:f}"):
                return np.array(exact).astype(dtype)
    return parse_numbers([printed], dtype)


def _structure_fill(numbers: list[str], dtype: np.dtype[Any]) -> bytes | None:
    """A structure's fill value is printed as one 0, or as all the numbers of all its members."""
    if numbers == ["0"]:
        return b""
    names = dtype.names or ()
    if len(numbers) != sum(prod(dtype[name].shape) for name in names):
        return None
    value = np.zeros((), dtype)
    start = 0
    for name in names:
        member = dtype[name]
        end = start + prod(member.shape)
        value[name] = parse_numbers(numbers[start:end], member.base).reshape(member.shape)
        start = end
    return value.tobytes()
