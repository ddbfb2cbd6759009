"""Which of a variable's values stand for no data, so that a valid value from another file can take their place."""

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import missing_value
from chunkbook.model.attrs import Array, Attrs, is_number
from chunkbook.model.dataset import Encoding
from chunkbook.model.layout import MISSING_ATTRS


def can_be_missing(encoding: Encoding, attrs: Attrs) -> bool:
    """Return whether a variable holds numbers, and has a way to say that one is missing."""
    if encoding.dtype.kind not in "iufc":
        return False
    return encoding.time_units is not None or missing_value(encoding, attrs) is not None


def is_missing(values: Array, encoding: Encoding, attrs: Attrs) -> Array:
    """Return whether each value of a variable with this encoding is NaN, or a fill value that `attrs` declare."""
    if encoding.time_units is not None:
        return np.asarray(values == times.NOT_A_TIME)
    values = values.astype(encoding.dtype, copy=False)
    found = np.isnan(values)
    for name in MISSING_ATTRS:
        if is_number(attrs.get(name)):
            for fill_value in np.ravel(attrs[name]):
                found = found | (values == fill_value)
    return np.asarray(found)
