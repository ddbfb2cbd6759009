"""xarray's decoding of times, made safe for what a recipe may hold.

Left to itself, xarray misreads some spellings of an epoch, gives a missing time the epoch's date in calendars that
need cftime, and opens no dataset that has one variable whose times it cannot decode.
"""

import warnings
from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from xarray.coding.common import lazy_elemwise_func
from xarray.coding.times import decode_cf_datetime

from chunkbook.cf import times
from chunkbook.cf.durations import loses_gaps_in_xarray
from chunkbook.errors import ChunkbookWarning, FormatError
from chunkbook.model.attrs import Array, text
from chunkbook.model.layout import MISSING_ATTRS

_UNWRITTEN = 9e36
"""netCDF fills floats that were never written with 9.97e36."""


def with_safe_time_decoding(decoding: Mapping[str, Any], variables: Mapping[str, xr.Variable]) -> dict[str, Any]:
    """Return the options of `xarray.open_dataset` with a choice for each of these variables, which are undecoded."""
    coders: dict[str, Any] = {}
    durations: dict[str, Any] = {}
    use_cftime: dict[str, Any] = {}
    for name, variable in variables.items():
        coders[name] = _choice_for(name, decoding.get("decode_times", True), default=True)
        durations[name] = _choice_for(name, decoding.get("decode_timedelta"), default=None)
        use_cftime[name] = _choice_for(name, decoding.get("use_cftime"), default=None)
        if durations[name] is None and loses_gaps_in_xarray(variable.dtype, variable.attrs):
            durations[name] = False
        if not isinstance(coders[name], xr.coders.CFDatetimeCoder):
            if coders[name]:
                coders[name] = SafeTimeCoder(use_cftime=use_cftime.pop(name))
        elif type(coders[name]) is xr.coders.CFDatetimeCoder:  # the caller's own subclass stays
            coders[name] = SafeTimeCoder(coders[name].use_cftime, coders[name].time_unit)
    if not any(coders.values()):  # xarray lends units to bounds unless this is plainly false
        return dict(decoding)
    return {**decoding, "decode_times": coders, "decode_timedelta": durations, "use_cftime": use_cftime}


def _choice_for(name: str, choice: Any, default: Any) -> Any:
    return choice.get(name, default) if isinstance(choice, Mapping) else choice


class SafeTimeCoder(xr.coders.CFDatetimeCoder):
    """Decodes a missing time as NaT, or as NaN among cftime's dates. What cannot be decoded stays numbers."""

    def decode(self, variable: xr.Variable, name: Hashable | None = None) -> xr.Variable:
        """Return the variable, whose fill values xarray has masked, with dates for its numbers."""
        attrs = times.with_plain_units(variable.attrs)
        if "since" not in text(attrs, "units"):
            return variable
        clock_attrs = times.clock_attrs(attrs)
        to_dates = partial(
            decode_cf_datetime,
            units=attrs["units"],
            calendar=attrs.get("calendar"),
            use_cftime=self.use_cftime,
            time_unit=self.time_unit,
        )
        examples = _first_and_last(variable)
        try:
            dtype = to_dates(_present_or_1970(examples, clock_attrs)).dtype
        except (ValueError, TypeError, OverflowError, AttributeError) as error:
            message = f"{name!r} is left as numbers, since xarray cannot decode {attrs['units']!r}: {error}"
            warnings.warn(message, ChunkbookWarning, stacklevel=2)
            return _as_numbers(variable)
        data = lazy_elemwise_func(variable._data, partial(_decoded, to_dates=to_dates, dtype=dtype), dtype)
        other_attrs = {key: value for key, value in attrs.items() if key not in clock_attrs}
        return xr.Variable(variable.dims, data, other_attrs, {**variable.encoding, **clock_attrs})


def _as_numbers(variable: xr.Variable) -> xr.Variable:
    """Return a variable with NaN for its missing values. Among integers, xarray has marked them to become NaT."""
    if variable.dtype.kind != "i" or variable.encoding.keys().isdisjoint(MISSING_ATTRS):
        return variable
    data = lazy_elemwise_func(variable._data, _with_nan, np.float64)
    return xr.Variable(variable.dims, data, variable.attrs, variable.encoding)


def _with_nan(counts: Array) -> Array:
    return np.where(_is_missing(np.asarray(counts)), np.nan, counts)


def _first_and_last(variable: xr.Variable) -> Array:
    if not variable.size:
        return np.empty(0, variable.dtype)
    return np.array([variable[(end,) * variable.ndim].values for end in (0, -1)])


def _present_or_1970(counts: Array, clock_attrs: Mapping[str, Any]) -> Array:
    """Return the counts that are not missing. If there are none, return one that shows what type dates will have."""
    present = counts[~_is_missing(counts)]
    if present.size:
        return present
    try:
        clock = times.parse_units(clock_attrs["units"], times.calendar_of(clock_attrs))
    except FormatError:
        return np.zeros(1)
    return np.array([float(-clock.epoch // clock.tick)])


def _is_missing(counts: Array) -> Array:
    if counts.dtype.kind == "f":
        return ~(np.abs(counts) < np.float64(_UNWRITTEN))
    return np.asarray(counts == times.NOT_A_TIME)


def _decoded(counts: Array, to_dates: "partial[Array]", dtype: np.dtype[Any]) -> Array:
    counts = np.asarray(counts)
    is_missing = _is_missing(counts)
    if is_missing.all():
        return _gaps(counts.shape, dtype)
    if not is_missing.any():
        return to_dates(counts)
    present = to_dates(counts[~is_missing])
    dates = _gaps(counts.shape, present.dtype)
    dates[~is_missing] = present
    return dates


def _gaps(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    return np.full(shape, "NaT" if dtype.kind == "M" else np.nan, dtype)
