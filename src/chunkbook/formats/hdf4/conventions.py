"""Mending the attributes that xarray would misread or stop at. HDF4 products are older than CF."""

import re
from typing import Any

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.roles import REFERRING_ATTRS
from chunkbook.errors import FormatError
from chunkbook.model.attrs import Attrs, is_number
from chunkbook.model.layout import MISSING_ATTRS, native


def with_decodable_attrs(attrs: Attrs, dtype: np.dtype[Any]) -> dict[str, Any]:
    """Return the attributes of a data set of this type, in a form that xarray decodes rightly.

    An attribute that has a CF name but not its meaning is kept with 'hdf4_' before its name.
    """
    mended = {}
    for name, value in attrs.items():
        if name in REFERRING_ATTRS and not isinstance(value, str):
            mended[f"hdf4_{name}"] = value
        elif name in MISSING_ATTRS and is_number(value):
            mended[name] = _in_type_of_cells(value, native(dtype))
        else:
            mended[name] = value

    if times.is_time(attrs) and not _has_readable_epoch(attrs):
        mended["hdf4_units"] = attrs["units"]
        mended["units"] = re.sub("since", "from", attrs["units"], flags=re.IGNORECASE)
    return mended


def _has_readable_epoch(attrs: Attrs) -> bool:
    """Return False for units such as 'seconds since TAI93', which name no date."""
    try:
        times.parse_units(attrs["units"], times.calendar_of(attrs))
    except FormatError:
        return False
    return True


def _in_type_of_cells(fill_value: Any, dtype: np.dtype[Any]) -> Any:
    """Convert a fill value of another precision or sign than the cells, which would match none of them."""
    if fill_value.dtype.kind == dtype.kind == "f" and np.all(np.abs(fill_value) <= np.finfo(dtype).max):
        return fill_value.astype(dtype)
    if differ_only_in_sign(fill_value.dtype, dtype):
        return fill_value.astype(dtype)
    return fill_value


def differ_only_in_sign(first: np.dtype[Any], second: np.dtype[Any]) -> bool:
    """Return whether two types are the signed and the unsigned integer of one width."""
    return {first.kind, second.kind} == {"i", "u"} and first.itemsize == second.itemsize
