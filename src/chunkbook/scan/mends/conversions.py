"""The factor and shift between two units, which UDUNITS works out."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.units import ratio_key, unit_key
from chunkbook.errors import UsageError
from chunkbook.model import paths
from chunkbook.model.attrs import Array, Attrs, text
from chunkbook.scan.mends.refusals import CannotMend
from chunkbook.spelling import command, option

_DIGITS = 14
"""Results are rounded to this many significant digits, so that 70000 Pa are 700 hPa and not 700.0000000000001."""


class Conversion(NamedTuple):
    """A value in the new units is `factor` times that in the old ones, plus `shift`."""

    factor: float
    shift: float

    def apply(self, values: Array) -> Array:
        """Return converted values, as floats without the noise that the arithmetic leaves."""
        converted = values.astype(np.float64) * self.factor + self.shift
        return np.reshape([_rounded(value) for value in converted.ravel().tolist()], values.shape)


NO_CONVERSION = Conversion(1.0, 0.0)


def check_units(units: str) -> None:
    """Raise UsageError unless these are units that a variable can be brought to."""
    if _parse(units) is None or times.is_time({"units": units}):
        raise UsageError(
            f"{option('units')} cannot convert to {units!r}\n"
            "Give units that UDUNITS knows, such as K, degC, hPa or mm/day. Times are converted without being asked."
        )


def can_convert(units: str, new_units: str) -> bool:
    """Return whether the option `units` can bring a variable from these units to the new ones."""
    return bool(units) and _parse(new_units) is not None and _conversion(units, new_units) is not None


def find_conversion(path: str, attrs: Attrs, new_units: str) -> Conversion:
    """Return what brings a variable with these attributes to the new units."""
    name = paths.shown(path)
    units = text(attrs, "units")
    if units and (unit_key(units), ratio_key(units)) == (unit_key(new_units), ratio_key(new_units)):
        return NO_CONVERSION
    conversion = _conversion(units, new_units)
    if conversion is None:
        has = f"is in {units!r}" if units else "has no units"
        raise CannotMend(
            f"{name} {has}, which cannot be converted to {new_units!r}", _relabel_advice(name, units, new_units)
        )
    if "difference" in text(attrs, "units_metadata"):  # a rise of 1 degC is one of 1 K
        return conversion._replace(shift=0.0)
    return conversion


def _relabel_advice(name: str, units: str, new_units: str) -> str:
    """The option `attrs` relabels every file, so that those which were right would be converted wrongly."""
    lines = [
        f"If these units are wrong or absent, {command('build')} can be given the true ones. For some of the files, "
        f"use a section of a spec file ({option('spec')}):",
        f'  [files."NAME".attrs."{name}"]',
        '  units = "UNITS"',
        f"If all files are in the same units, {option('attrs', {name: {'units': 'UNITS'}})} will do.",
    ]
    if can_convert(f"({units})/(kg m-3)", new_units):
        lines.append("For water, 1 kg m-2 is 1 mm.")
    return "\n".join(lines)


@lru_cache(256)
def _parse(units: str) -> Any:
    from cf_units import Unit, suppress_errors

    try:
        with suppress_errors():
            unit = Unit(units)
    except ValueError:
        return None
    return unit if unit.is_udunits() else None


@lru_cache(256)
def _conversion(old_units: str, new_units: str) -> Conversion | None:
    old = _parse(old_units)
    new = _parse(new_units)
    if old is None or old.is_time_reference() or not old.is_convertible(new):
        return None
    far = 2.0**40  # so that the shift takes no digits from the factor
    at_zero, at_one, at_far = old.convert(np.array([0.0, 1.0, far]), new).tolist()
    factor = (at_far - at_zero) / far
    # UDUNITS also converts logarithms, and a unit to its reciprocal. A scale and an offset can do neither.
    if not np.isfinite([at_zero, factor]).all() or not np.isclose(at_one - at_zero, factor, rtol=1e-6, atol=0):
        return None
    return Conversion(_rounded(factor), _rounded(at_zero))


def _rounded(value: float) -> float:
    return float(f"{value:.{_DIGITS}g}")
