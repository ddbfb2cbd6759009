"""Restating a calibration as CF packing.

HDF4 defines scale * (value - offset), and CF value * scale + offset. Some products use the same
attributes in CF's sense, and some divide by the scale. Where the sense is in doubt, nothing is scaled.
"""

import re
from enum import Enum, auto
from typing import Any

import numpy as np

from chunkbook.model.attrs import Attrs, is_number, same_value, text

_TERMS = ("scale_factor", "add_offset")
_OTHER_OFFSETS = ("add_off", "offset", "intercept")
_RATIOS = ("reflectance", "ndvi", "evi")
_SHORT_NAME = re.compile(r'OBJECT\s*=\s*SHORTNAME\b[^"]*"([^"]*)"', re.IGNORECASE)


class Custom(Enum):
    """What is known of the way that a file's product is scaled."""

    UNKNOWN = auto()
    HDF = auto()
    CF = auto()
    """Declared by the file, which may yet have been calibrated through the HDF4 library."""
    ADDS = auto()
    """MODIS land surface temperature and emissivity."""
    DIVIDES_BY_TENS = auto()
    """MODIS surface reflectance and vegetation indices. Their other scales multiply."""
    DIVIDES = auto()
    """TRMM."""


def find_custom(attrs: Attrs) -> Custom:
    inventory, structure = (  # a subset may have lost the inventory, but keeps its grid's name
        "".join(text(attrs, name) for name in attrs if name.lower().startswith(start))
        for start in ("coremetadata", "structmetadata")
    )
    product = match[1] if (match := _SHORT_NAME.search(inventory)) else ""
    if re.match("M[OYC]D(11|21)", product) or re.search(r'Name="MOD\w*_LST\d*"', structure):
        return Custom.ADDS
    if re.match("M[OYC]D(09|13)", product) or re.search(r'GridName="MOD\w*_VI"', structure):
        return Custom.DIVIDES_BY_TENS
    if "Slope_and_Offset_Usage" in attrs:  # MODIS atmosphere products spell the formula out
        return Custom.HDF
    if "AlgorithmID=" in text(attrs, "FileHeader") or re.search(r"\bTRMM\b", inventory):
        return Custom.DIVIDES
    return Custom.CF if re.search(r"\b(CF|COARDS)\b", text(attrs, "Conventions")) else Custom.UNKNOWN


def calibrated(attrs: Attrs, custom: Custom) -> tuple[dict[str, Any], str]:
    """Attributes that CF decoding gets right, and the reason if they leave the values unscaled."""
    if attrs.keys().isdisjoint(_TERMS):
        return dict(attrs), ""
    terms = _cf_terms(attrs, custom)
    if terms == (_number(attrs, "scale_factor", 1), _number(attrs, "add_offset", 0)):
        return dict(attrs), ""
    moved = (*_TERMS, "units") if isinstance(terms, str) else _TERMS
    result = {f"hdf4_{name}" if name in moved else name: value for name, value in attrs.items()}
    if isinstance(terms, str):
        # Units that name the terms keep such values from being joined with any that are scaled otherwise.
        stated = ", ".join(f"{name} {attrs[name]}" for name in _TERMS if name in attrs)
        return {**result, "units": f"unscaled ({stated})"}, f"the values are left unscaled, as {terms}"
    return {**result, **dict(zip(_TERMS, map(np.float64, terms), strict=True))}, ""


def _number(attrs: Attrs, name: str, default: float) -> float | None:
    value = attrs.get(name, np.float64(default))
    return float(value) if is_number(value) and value.size == 1 and np.isfinite(value) else None


def _cf_terms(attrs: Attrs, custom: Custom) -> tuple[float, float] | str:
    """CF's scale and offset, or why they cannot be told."""
    scale, offset = _number(attrs, "scale_factor", 1), _number(attrs, "add_offset", 0)
    if not scale or offset is None:
        return "the scale is zero, or the scale or offset is not one number"
    for name in attrs if "add_offset" not in attrs else ():
        if name.lower() in _OTHER_OFFSETS and (other := _number(attrs, name, 0)):
            if same_value(attrs.get("dsp_cal_coeffs"), np.array([scale, other])):  # Miami DSP's slope and intercept
                return scale, other
            return f"no convention says how {name!r} goes with the scale"
    is_tens = scale >= 10 and np.log10(scale).is_integer()
    is_ratio = text(attrs, "units").strip().lower() in _RATIOS
    if (custom is Custom.DIVIDES and scale != 1) or (is_tens and (custom is Custom.DIVIDES_BY_TENS or is_ratio)):
        if offset or scale < 1:
            return "this product divides by its scales, and has no one rule for an offset or a scale below 1"
        return 1 / scale, 0.0
    if custom is Custom.CF and offset and "calibrated_nt" in attrs:
        return "the file declares CF but has an HDF4 calibration, and the two differ on the offset"
    if custom in (Custom.CF, Custom.ADDS):
        return scale, offset
    if is_tens and scale >= 100 and custom is Custom.UNKNOWN:
        return f"some products multiply by a scale of {scale:g} and others divide"
    return scale, 0.0 - scale * offset
