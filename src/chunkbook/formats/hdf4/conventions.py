"""HDF4 products predate CF. These are the attributes that xarray would misread or stop at."""

from typing import Any

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.roles import REFERRING_ATTRS
from chunkbook.errors import FormatError
from chunkbook.model.attrs import Attrs, is_number
from chunkbook.model.layout import MISSING_ATTRS, native


def decodable(attrs: Attrs, dtype: np.dtype[Any]) -> dict[str, Any]:
    result = {
        f"hdf4_{name}" if name in REFERRING_ATTRS and not isinstance(value, str) else name: value
        for name, value in attrs.items()
    }
    result |= {name: _as_stored(attrs[name], native(dtype)) for name in MISSING_ATTRS if is_number(attrs.get(name))}
    if times.is_time(attrs):
        try:
            times.parse_units(attrs["units"], times.calendar_of(attrs))
        except FormatError:
            result |= {"hdf4_units": attrs["units"], "units": attrs["units"].replace("since", "from")}
    return result


def _as_stored(marker: Any, dtype: np.dtype[Any]) -> Any:
    """In another precision or sign than the cells, it would match none of them."""
    if marker.dtype.kind == dtype.kind == "f" and np.all(np.abs(marker) <= np.finfo(dtype).max):
        return marker.astype(dtype)
    is_twin = {marker.dtype.kind, dtype.kind} == {"i", "u"} and marker.dtype.itemsize == dtype.itemsize
    return marker.astype(dtype) if is_twin else marker
