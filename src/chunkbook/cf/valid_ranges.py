"""Valid ranges count in stored numbers, so they must be restated whenever the values are packed in another way."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf.packing import physical
from chunkbook.model.attrs import Array, Attrs, from_array, is_number
from chunkbook.model.layout import MISSING_ATTRS, Packing, native

VALID_RANGE_ATTRS = ("valid_min", "valid_max", "valid_range")

_SPARE_INTEGERS = 2
"""A range that leaves out no more than this at either end of a type only makes room for fill values."""


class ValidRange(NamedTuple):
    """The lowest and highest valid value, once unpacked. An end that is not stated is infinite."""

    lowest: float = -np.inf
    highest: float = np.inf


def unpacked_range(attrs: Attrs, stored: np.dtype[Any], packing: Packing) -> ValidRange:
    """Return the valid range of a variable that has these attributes, in the values that its packing gives."""
    lowest, highest = (_unpacked(limit, native(stored), packing) for limit in _stated_limits(attrs))
    if packing.attrs.get("scale_factor", 1) < 0 and _counts_stored_numbers(attrs, stored):
        lowest, highest = highest, lowest
    return ValidRange(-np.inf if lowest is None else lowest, np.inf if highest is None else highest)


def widest_range(ranges: Collection[ValidRange]) -> ValidRange:
    """Return the range that holds every value which is valid in any of these."""
    return ValidRange(min(each.lowest for each in ranges), max(each.highest for each in ranges))


def spans_type(attrs: Attrs, stored: np.dtype[Any]) -> bool:
    """Return whether a valid range allows nearly every integer of the type, as -32767 to 32767 does."""
    lowest, highest = _stated_limits(attrs)
    if stored.kind not in "iu" or lowest is None or highest is None:
        return False
    limits = np.iinfo(stored)
    return bool(lowest <= limits.min + _SPARE_INTEGERS and highest >= limits.max - _SPARE_INTEGERS)


def with_valid_range(attrs: Attrs, valid: ValidRange, stored: np.dtype[Any], packing: Packing) -> dict[str, Any]:
    """Return the attributes with this valid range in place of their own, for values of this type and packing."""
    limits = np.array(valid)
    if packing.is_scaled:
        limits = (limits - packing.attrs.get("add_offset", 0)) / packing.attrs.get("scale_factor", 1)
        limits = np.sort(limits)
    is_stated = np.isfinite(limits)
    limits = _as_stored(limits, native(stored), packing)

    restated = {name: value for name, value in attrs.items() if name not in VALID_RANGE_ATTRS}
    if "valid_range" in attrs and is_stated.all():
        restated["valid_range"] = from_array(limits)
    else:
        for name, limit, is_finite in zip(("valid_min", "valid_max"), limits, is_stated, strict=True):
            if is_finite:
                restated[name] = limit
    return restated


def _stated_limits(attrs: Attrs) -> list[Any]:
    """Return the lower and the upper limit as they are written, with None for one that is absent or no number."""
    both = attrs.get("valid_range", "")
    if is_number(both) and both.size == 2:
        return list(both)
    limits = [attrs.get("valid_min", ""), attrs.get("valid_max", "")]
    return [limit if is_number(limit) and limit.ndim == 0 else None for limit in limits]


def _counts_stored_numbers(attrs: Attrs, stored: np.dtype[Any]) -> bool:
    return any(limit is not None and not _is_unpacked(limit, stored) for limit in _stated_limits(attrs))


def _is_unpacked(limit: Any, stored: np.dtype[Any]) -> bool:
    """Older archives, such as NCEP's, give the range of packed integers as unpacked floats."""
    return bool(limit.dtype.kind == "f" and stored.kind != "f")


def _unpacked(limit: Any, stored: np.dtype[Any], packing: Packing) -> float | None:
    if limit is None:
        return None
    if _is_unpacked(limit, stored):
        return float(limit)
    # In the data's own type it is rounded as the data is, so a value on the limit stays valid.
    with np.errstate(over="ignore"):
        in_own_type = np.array([limit]).astype(stored)
    limits = in_own_type if stored.kind == "f" or in_own_type[0] == limit else np.array([limit])
    unmasked = {name: value for name, value in packing.attrs.items() if name not in MISSING_ATTRS}
    return float(physical(limits, unmasked)[0])


def _as_stored(limits: Array, stored: np.dtype[Any], packing: Packing) -> Array:
    if stored.kind not in "iu":
        with np.errstate(over="ignore"):
            return limits.astype(stored)
    meant = np.dtype(f"u{stored.itemsize}") if packing.attrs.get("_Unsigned") == "true" else stored
    ends = np.iinfo(meant)
    within = [min(max(limit, ends.min), ends.max) for limit in np.rint(limits).tolist()]
    return np.array(within, meant).view(stored)
