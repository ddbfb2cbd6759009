"""Restating an HDF4 calibration as CF packing.

HDF4 defines a value as scale * (stored - offset), and CF as stored * scale + offset. Some products use the same
attributes in CF's sense, and some divide by the scale. Where the sense is in doubt, nothing is scaled.
"""

import re
from enum import Enum, auto
from typing import Any

import numpy as np

from chunkbook.errors import UnsupportedError
from chunkbook.model.attrs import Attrs, is_number, same_value, text

_SCALE_AND_OFFSET = ("scale_factor", "add_offset")
_OTHER_NAMES_OF_OFFSETS = ("add_off", "offset", "intercept")
_UNITS_OF_RATIOS = ("reflectance", "ndvi", "evi")
_SHORT_NAME = re.compile(r'OBJECT\s*=\s*SHORTNAME\b[^"]*"([^"]*)"', re.IGNORECASE)


class ScalingRule(Enum):
    """What is known of the way in which a file's product is scaled."""

    UNKNOWN = auto()
    HDF = auto()
    """The file spells out HDF4's own formula."""
    CF = auto()
    """The file declares CF, but may yet have been calibrated through the HDF4 library."""
    ADDS_OFFSET_LAST = auto()
    """MODIS land surface temperature and emissivity."""
    DIVIDES_BY_POWERS_OF_TEN = auto()
    """MODIS surface reflectance and vegetation indices. Their other scales multiply."""
    DIVIDES = auto()
    """TRMM."""


def find_scaling_rule(file_attrs: Attrs) -> ScalingRule:
    """Recognise the product from a file's global attributes, and return how it is scaled."""
    inventory = _metadata_text(file_attrs, "coremetadata")
    short_name = _SHORT_NAME.search(inventory)
    product = short_name[1] if short_name else ""
    # A subset may have lost the inventory, but it keeps the name of its grid.
    structure = _metadata_text(file_attrs, "structmetadata")

    if re.match("M[OYC]D(11|21)", product) or re.search(r'Name="MOD\w*_LST\d*"', structure):
        return ScalingRule.ADDS_OFFSET_LAST
    if re.match("M[OYC]D(09|13)", product) or re.search(r'GridName="MOD\w*_VI"', structure):
        return ScalingRule.DIVIDES_BY_POWERS_OF_TEN
    if "Slope_and_Offset_Usage" in file_attrs:  # the MODIS atmosphere products
        return ScalingRule.HDF
    if "AlgorithmID=" in text(file_attrs, "FileHeader") or re.search(r"\bTRMM\b", inventory):
        return ScalingRule.DIVIDES
    if re.search(r"\b(CF|COARDS)\b", text(file_attrs, "Conventions")):
        return ScalingRule.CF
    return ScalingRule.UNKNOWN


def _metadata_text(file_attrs: Attrs, prefix: str) -> str:
    """Join the attributes over which one block of metadata is spread, such as CoreMetadata.0 and CoreMetadata.1."""
    return "".join(text(file_attrs, name) for name in file_attrs if name.lower().startswith(prefix))


def with_cf_packing(attrs: Attrs, rule: ScalingRule) -> tuple[dict[str, Any], str]:
    """Return a data set's attributes, changed so that decoding them by CF's rules gives the right values.

    The second result is empty, unless the formula is in doubt. It then says why, and the attributes scale nothing.
    """
    if attrs.keys().isdisjoint(_SCALE_AND_OFFSET):
        return dict(attrs), ""
    try:
        scale, offset = _cf_scale_and_offset(attrs, rule)
    except UnsupportedError as doubt:
        # Units that name the scale keep such values from being joined with any that are scaled otherwise.
        stated = ", ".join(f"{name} {attrs[name]}" for name in _SCALE_AND_OFFSET if name in attrs)
        unscaled = _set_aside(attrs, (*_SCALE_AND_OFFSET, "units")) | {"units": f"unscaled ({stated})"}
        return unscaled, f"the values are left unscaled, as {doubt}"
    if scale == _finite_number(attrs, "scale_factor", 1) and offset == _finite_number(attrs, "add_offset", 0):
        return dict(attrs), ""
    restated = {"scale_factor": np.float64(scale), "add_offset": np.float64(offset)}
    return _set_aside(attrs, _SCALE_AND_OFFSET) | restated, ""


def _set_aside(attrs: Attrs, names: tuple[str, ...]) -> dict[str, Any]:
    """Put 'hdf4_' before these attributes' names, so that they are kept but not applied."""
    return {f"hdf4_{name}" if name in names else name: value for name, value in attrs.items()}


def _finite_number(attrs: Attrs, name: str, default: float) -> float | None:
    """Return the attribute, or the default if it is absent, or None if it is not one finite number."""
    value = attrs.get(name, np.float64(default))
    if is_number(value) and value.size == 1 and np.isfinite(value):
        return float(value)
    return None


def _cf_scale_and_offset(attrs: Attrs, rule: ScalingRule) -> tuple[float, float]:
    """Return the terms of stored * scale + offset. Raises UnsupportedError where they cannot be told."""
    scale = _finite_number(attrs, "scale_factor", 1)
    offset = _finite_number(attrs, "add_offset", 0)
    if not scale or offset is None:
        raise UnsupportedError("the scale is zero, or the scale or offset is not one number")

    intercept = _offset_under_another_name(attrs, scale)
    if intercept is not None:
        return scale, intercept
    if _is_divisor(scale, attrs, rule):
        if offset or scale < 1:
            raise UnsupportedError(
                "this product divides by its scales, and has no one rule for an offset or a scale below 1"
            )
        return 1 / scale, 0.0
    if rule is ScalingRule.CF and offset and "calibrated_nt" in attrs:
        raise UnsupportedError("the file declares CF but has an HDF4 calibration, and the two differ on the offset")
    if rule in (ScalingRule.CF, ScalingRule.ADDS_OFFSET_LAST):
        return scale, offset
    if rule is ScalingRule.UNKNOWN and scale >= 100 and _is_power_of_ten(scale):
        raise UnsupportedError(f"some products multiply by a scale of {scale:g} and others divide")
    return scale, 0.0 - scale * offset  # subtracted from zero, so that no offset is -0.0


def _offset_under_another_name(attrs: Attrs, scale: float) -> float | None:
    """Return the intercept of a Miami DSP image, or None if no other attribute holds an offset."""
    if "add_offset" in attrs:
        return None
    for name in attrs:
        if name.lower() not in _OTHER_NAMES_OF_OFFSETS:
            continue
        offset = _finite_number(attrs, name, 0)
        if not offset:
            continue
        if not same_value(attrs.get("dsp_cal_coeffs"), np.array([scale, offset])):
            raise UnsupportedError(f"no convention says how {name!r} goes with the scale")
        return offset
    return None


def _is_divisor(scale: float, attrs: Attrs, rule: ScalingRule) -> bool:
    """Return whether stored numbers are to be divided by the scale."""
    if rule is ScalingRule.DIVIDES:
        return scale != 1
    is_ratio = text(attrs, "units").strip().lower() in _UNITS_OF_RATIOS
    return _is_power_of_ten(scale) and (is_ratio or rule is ScalingRule.DIVIDES_BY_POWERS_OF_TEN)


def _is_power_of_ten(scale: float) -> bool:
    return scale >= 10 and np.log10(scale).is_integer()
