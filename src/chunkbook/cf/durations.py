"""Variables whose units are a length of time, such as 'hours'."""

from typing import Any

import numpy as np

from chunkbook.cf import times
from chunkbook.model.attrs import Attrs, text
from chunkbook.model.layout import MISSING_ATTRS, Packing


def loses_gaps_in_xarray(dtype: np.dtype[Any], attrs: Attrs) -> bool:
    """Return whether xarray would show a variable's missing values as the number -2**63.

    It does so for integers in units of time. It means to make them NaT, but only a `dtype` attribute lets it.
    """
    if dtype.kind not in "iu" or text(attrs, "units") not in times.NANOSECONDS:
        return False
    if Packing(attrs).is_scaled or text(attrs, "dtype").startswith("timedelta64"):
        return False
    return any(name in attrs for name in MISSING_ATTRS)
