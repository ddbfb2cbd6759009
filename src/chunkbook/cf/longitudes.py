"""Longitudes, of which 270 and -90 are the same."""

import numpy as np

from chunkbook.model import paths
from chunkbook.model.attrs import Array, Attrs, text

TURN = 360
"""Once round the globe, in degrees."""

_EAST_UNITS = ("degrees_east", "degree_east", "degrees_e", "degree_e", "degreese", "degreee")
_PLAIN_UNITS = ("", "degree", "degrees", "deg")
_NAMES = ("lon", "longitude")
_STANDARD_NAMES = ("longitude", "grid_longitude")
_SINGLE_NOISE = 2.0 * float(np.spacing(np.float32(TURN)))
_DOUBLE_NOISE = 1e-9


def is_longitude(path: str, attrs: Attrs) -> bool:
    """Return whether a variable is a longitude in degrees, by its units, its standard name or its own name."""
    if _units(attrs) in _EAST_UNITS:
        return True
    is_named = text(attrs, "standard_name") in _STANDARD_NAMES or paths.leaf(path).lower() in _NAMES
    return is_named and _units(attrs) in _PLAIN_UNITS


def may_be_longitude(path: str, attrs: Attrs) -> bool:
    """Return whether nothing in a variable's name or attributes says that it is anything else."""
    if is_longitude(path, attrs):
        return True
    is_latitude = paths.leaf(path).lower() in ("lat", "latitude") or "latitude" in text(attrs, "standard_name")
    return _units(attrs) in _PLAIN_UNITS and not is_latitude


def rounding_noise(degrees: Array) -> float:
    """Return how far longitudes may be off by rounding, once they have been moved by a turn."""
    with np.errstate(over="ignore"):
        fits_single = np.array_equal(degrees.astype(np.float32), degrees, equal_nan=True)
    return _SINGLE_NOISE if fits_single else _DOUBLE_NOISE


def turns_past(degrees: Array, start: float) -> Array:
    """Return how many turns must be taken from each longitude so that it lies in the turn that begins at `start`.

    A number that is no longitude, such as NaN or netCDF's default fill value, has none.
    """
    turns = np.floor((degrees.astype(float) - start + rounding_noise(degrees)) / TURN)
    return np.where(np.abs(turns) <= 3, turns, 0).astype(np.int64)


def nearest_spelling(degrees: Array, others: Array) -> Array:
    """Return longitudes moved by whole turns, so that each is within half a turn of its counterpart in `others`."""
    with np.errstate(invalid="ignore", over="ignore"):
        turns = np.rint((degrees.astype(float) - others) / TURN)
    return degrees - TURN * np.where(np.abs(turns) <= 3, turns, 0)


def goes_round(degrees: Array) -> bool:
    """Return whether longitudes reach their first meridian again, as 0 to 360 does."""
    return bool(degrees.size and np.ptp(degrees.astype(float)) >= TURN - rounding_noise(degrees))


def _units(attrs: Attrs) -> str:
    return text(attrs, "units").strip().lower().replace(" ", "_")
