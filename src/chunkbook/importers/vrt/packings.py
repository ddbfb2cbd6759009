"""Whether the packing that a VRT spells out is that of a file."""

from math import isclose
from typing import Any

import numpy as np

from chunkbook.model.attrs import Attrs, is_number
from chunkbook.model.layout import MISSING_ATTRS, Layout

SCALING_DEFAULTS = {"scale_factor": 1, "add_offset": 0}
_SINGLE_PRECISION = 1e-7


def scales_alike(declared: Attrs, layout: Layout) -> bool:
    """Return whether the scale and offset that a VRT declares are those of a file, up to single precision."""
    in_file = layout.packing.attrs
    return all(
        isclose(declared.get(name, default), in_file.get(name, default), rel_tol=_SINGLE_PRECISION)
        for name, default in SCALING_DEFAULTS.items()
    )


def is_fill_value(nodata: Any, layout: Layout) -> bool:
    """Return whether a VRT's nodata value is one that a file itself declares as its fill value or missing value."""
    attrs = layout.packing.attrs
    if is_number(nodata):
        is_unsigned = "_Unsigned" in attrs and nodata.dtype.kind in "iu"
        if layout.dtype.kind == "f" or is_unsigned:  # the file has it rounded, or with the other sign
            with np.errstate(over="ignore"):
                nodata = nodata.astype(layout.dtype)
    for name in MISSING_ATTRS:
        for fill_value in np.ravel(attrs.get(name, [])):
            if fill_value == nodata or (is_nan(fill_value) and is_nan(nodata)):
                return True
    return False


def is_nan(value: Any) -> bool:
    """Return whether an attribute's value, of any type, is NaN."""
    return bool(value != value)
