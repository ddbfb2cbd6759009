"""What a field is of, and its place in time, height and the ensemble.

ecCodes takes milliseconds to name a field. It is therefore shown the header with the dates, the
forecast time and the member blanked, which a series repeats, and those are read here.
"""

import re
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from chunkbook.codecs.eccodes import GribKeys, blank_grib1, blank_grib2, open_message
from chunkbook.errors import FormatError
from chunkbook.formats.grib.levels import read_level, scaled, signed
from chunkbook.formats.grib.messages import RawField
from chunkbook.formats.grib.naming import Cell, Traits

_EPOCH, _SECOND = datetime(1970, 1, 1), timedelta(seconds=1)
_SECONDS = {0: 60, 1: 3600, 2: 86400, 10: 10800, 11: 21600, 12: 43200, 13: 1}
_GRIB1_SECONDS = {**_SECONDS, 13: 900, 14: 1800, 15: 1, 254: 1}
_MONTHS = {3: 1, 4: 12, 5: 120, 6: 360, 7: 1200}
_SOME_DATE = b"\x07\xd0\1\1\0\0\0"
_LAST_PLAIN_TEMPLATE = 15
"""Up to here, product templates start alike."""
_INTERVAL_END = {8: 34, 9: 47, 10: 35, 11: 37, 12: 36}
_MEMBER = {1: 35, 11: 35}
_AVERAGE_BEFORE, _AVERAGE_AROUND = 6, 7

_STATISTICS = {"em", "es", "ep", "ea", "ef", "4i", "efi", "sot", "ses", "taem", "taes", "fcmax", "fcmin", "fcstdev"}
_DERIVED = {0: "mean", 1: "weightedmean", 2: "std", 4: "spread", 8: "min", 9: "max"}
_ERRORS = (6, 7)
_GRIB2_CODES = ("discipline", "parameterCategory", "parameterNumber")
_NUMBERED = {
    "percentileValue": "p", "quantileValue": "q", "clusterNumber": "cluster", "constituentType": "constituent",
    "aerosolType": "aerosol", "modeNumber": "mode", "tileIndex": "tile", "attributeOfTile": "attribute",
    "directionNumber": "direction", "frequencyNumber": "frequency", "waveDirectionNumber": "direction",
    "waveFrequencyNumber": "frequency", "partitionNumber": "partition", "spatialProcessing": "spatial",
    "statisticalProcess": "statistic", "satelliteNumber": "satellite", "channel": "channel",
}  # fmt: skip
_SCALED = {
    "LowerLimit": "low", "UpperLimit": "high", "FirstSize": "size", "SecondSize": "to",
    "FirstWavelength": "wavelength", "SecondWavelength": "to", "CentralWaveNumber": "wavenumber",
    "LowerWavePeriodLimit": "period", "UpperWavePeriodLimit": "to",
}  # fmt: skip

_WORDING: dict[tuple[object, ...], dict[str, str]] = {}
"""By parameter. For each of these keys ecCodes searches all its tables."""

Items = tuple[tuple[str, Any], ...]


class Span(NamedTuple):
    months: int = 0
    seconds: int = 0


class Product(NamedTuple):
    name: str
    traits: Traits
    """Without those that depend on the time."""
    level_type: str
    level: float
    number: int | None
    start: Span
    length: Span
    attrs: Items
    origin: Items
    """What cfgrib gives as global attributes."""


def describe(field: RawField) -> tuple[Product, Traits, Cell]:
    product, time, forecast, number = (_grib1 if field.edition == 1 else _grib2)(field)
    start = _after(_after(time, product.start), forecast)
    end, traits = _after(start, product.length), product.traits
    if end != start or traits.step_type:
        traits = traits._replace(bucket="" if start == time else "bucket", length=_worded(product.length))
    return product, traits, (number, (time - _EPOCH) // _SECOND, (end - time) // _SECOND, product.level)


def _grib1(field: RawField) -> tuple[Product, datetime, Span, int]:
    section = bytearray(field.product)
    time = _date((section[24] - 1) * 100 + section[12], *section[13:17])
    unit = section[17]
    # Told that the unit is the hour, ecCodes gives steps as they are counted.
    section[12:18], section[24] = b"\1\1\1\0\0\1", 21
    product = _product(blank_grib1(bytes(section), field.grid), unit)
    return product, time, Span(), product.number or 0


def _grib2(field: RawField) -> tuple[Product, datetime, Span, int]:
    first, section = field.identification, bytearray(field.product)
    time, forecast, number = _date(int.from_bytes(first[12:14]), *first[14:19]), Span(), 0
    template = int.from_bytes(section[7:9])
    if template <= _LAST_PLAIN_TEMPLATE:
        if len(section) < max(34, _INTERVAL_END.get(template, 0) + 12, _MEMBER.get(template, 0) + 2):
            raise FormatError(f"damaged: the GRIB message at byte {field.start:,} has a section that is too short")
        forecast = _span(signed(int.from_bytes(section[18:22])), section[17], _SECONDS)
        section[17:22] = b"\1\0\0\0\0"
    if at := _INTERVAL_END.get(template):
        section[at : at + 7] = _SOME_DATE
    if at := _MEMBER.get(template):
        number, section[at] = section[at], 0
    sections = {1: first[:12] + _SOME_DATE + first[19:], 2: field.local_use, 3: field.grid, 4: bytes(section)}
    product = _product(blank_grib2(field.discipline, sections), None)
    return product, time, forecast, number or product.number or 0


def _date(*parts: Any) -> datetime:
    try:
        return datetime(*parts)
    except ValueError as error:
        raise FormatError(f"a GRIB message has a reference time that is no date ({error})") from error


def _span(count: int, unit: int, seconds: dict[int, int]) -> Span:
    if count and unit not in seconds and unit not in _MONTHS:
        raise FormatError(f"a GRIB message counts its step in an unknown unit ({unit})")
    return Span(count * _MONTHS.get(unit, 0), count * seconds.get(unit, 0))


def _after(time: datetime, span: Span) -> datetime:
    if span.months:
        year, month = divmod(time.year * 12 + time.month - 1 + span.months, 12)
        time = time.replace(year, month + 1, 1) + timedelta(time.day - 1)
    return time + timedelta(0, span.seconds) if span.seconds else time


def _worded(span: Span) -> str:
    if span.months:
        return f"{span.months}mo"
    return f"{span.seconds // 3600}h" if span.seconds % 3600 == 0 else f"{_word(span.seconds / 60)}min"


def _word(number: float) -> str:
    return f"{number:.10g}".replace(".", "p").replace("-", "m").replace("+", "")


@lru_cache(16384)
def _product(message: bytes, grib1_unit: int | None) -> Product:
    with open_message(message) as keys:
        is_first = grib1_unit is not None
        attrs = _parameter_attrs(keys)
        codes = ("table2Version", "indicatorOfParameter") if is_first else _GRIB2_CODES
        level_type, level, bottom = read_level(keys, is_first)
        number = keys.integer("number") if "number" in keys else None
        step_type = attrs.get("GRIB_stepType", "instant")
        traits = Traits(
            parameter=str(attrs["GRIB_paramId"] or "_".join(str(keys.integer(code)) for code in codes)),
            step_type="" if step_type == "instant" else step_type,
            product="_".join(_qualifiers(keys, is_first)),
            members="" if number is None else "members",
            bottom="" if bottom is None else f"to{_word(bottom)}",
        )
        if traits.product:
            attrs["GRIB_product"] = traits.product
        if bottom is not None:
            attrs["GRIB_bottomLevel"] = np.float64(bottom)
        origin = {f"GRIB_{key}": np.int64(keys.integer(key)) for key in ("edition", "subCentre")}
        named = {f"GRIB_{key}": keys.text(key) for key in ("centre", "centreDescription")}
        name = attrs["GRIB_cfVarName"] if attrs["GRIB_cfVarName"] != "unknown" else attrs["GRIB_shortName"]
        return Product(
            re.sub(r"[/\s:]", "_", name),
            traits,
            level_type,
            level,
            number,
            *(_grib2_interval(keys) if grib1_unit is None else _grib1_interval(keys, grib1_unit)),
            tuple(attrs.items()),
            (*origin.items(), *named.items(), ("institution", named["GRIB_centreDescription"])),
        )


def _parameter_attrs(keys: GribKeys) -> dict[str, Any]:
    number, name = keys.integer("paramId"), keys.text("cfVarName", "unknown")
    parameter = number, name, *[keys.text(key) for key in ("edition", "centre", "subCentre", "tablesVersion")]
    if not number or parameter not in _WORDING:
        _WORDING[parameter] = {
            f"GRIB_{key}": keys.text(key, "unknown") for key in ("shortName", "name", "units", "cfName")
        }
    attrs: dict[str, Any] = {"GRIB_paramId": np.int64(number), "GRIB_cfVarName": name, **_WORDING[parameter]}
    attrs |= {f"GRIB_{key}": keys.text(key) for key in ("typeOfLevel", "stepType", "dataType") if key in keys}
    if "uvRelativeToGrid" in keys:
        attrs["GRIB_uvRelativeToGrid"] = np.int64(keys.integer("uvRelativeToGrid"))
    attrs |= {"long_name": attrs["GRIB_name"], "units": attrs["GRIB_units"]}
    if attrs["GRIB_cfName"] != "unknown":
        attrs["standard_name"] = attrs["GRIB_cfName"]
    return attrs


def _qualifiers(keys: GribKeys, is_first: bool) -> list[str]:
    """What makes a field another quantity, although ecCodes gives it the same name."""
    words = [kind] if (kind := keys.text("dataType")) in _STATISTICS else []
    if not is_first and "derivedForecast" in keys:
        derived = keys.integer("derivedForecast")
        words = [_DERIVED.get(derived, f"derived{derived}")]
    if not is_first and "typeOfGeneratingProcess" in keys and keys.integer("typeOfGeneratingProcess") in _ERRORS:
        words.append("error")
    if is_first and _has_no_steps(keys):
        words.append("range{}_{}_{}".format(*map(keys.integer, ("timeRangeIndicator", "P1", "P2"))))
    if "probabilityType" in keys:
        words.append(f"prob{keys.integer('probabilityType')}")
    words += [f"{word}{keys.integer(key)}" for key, word in _NUMBERED.items() if key in keys and keys.size(key) == 1]
    return words + [word + _word(value) for key, word in _SCALED.items() if (value := scaled(keys, key)) is not None]


def _has_no_steps(keys: GribKeys) -> bool:
    """ecCodes has none for climatologies and many statistics of a series of runs, although it reads their values."""
    try:
        keys.integer("endStep")
    except keys.error:
        return True
    return False


def _grib1_interval(keys: GribKeys, unit: int) -> tuple[Span, Span]:
    if _has_no_steps(keys):
        kind, first, second = map(keys.integer, ("timeRangeIndicator", "P1", "P2"))
        start, end = {_AVERAGE_BEFORE: (-first, -second), _AVERAGE_AROUND: (-first, second)}.get(kind, (0, 0))
    else:
        start, end = keys.integer("startStep"), keys.integer("endStep")
    return _span(start, unit, _GRIB1_SECONDS), _span(end - start, unit, _GRIB1_SECONDS)


def _grib2_interval(keys: GribKeys) -> tuple[Span, Span]:
    if "forecastTime" not in keys:
        return Span(), Span()
    start = _span(keys.integer("forecastTime"), keys.integer("indicatorOfUnitOfTimeRange"), _SECONDS)
    if "lengthOfTimeRange" not in keys:
        return start, Span()
    counts, units, increments = (
        keys.array(key).astype(int).tolist()
        for key in ("lengthOfTimeRange", "indicatorOfUnitForTimeRange", "typeOfTimeIncrement")
    )
    # A range over which the reference time advances (1), and not the forecast time (2), adds nothing to the step.
    ranges = [n for n, increment in enumerate(increments) if increment == 2 or (len(counts) == 1 and increment != 1)]
    if len(counts) == 1 and keys.text("experimentVersionNumber") == "1605":  # ERA-20CM, which ecCodes excepts
        ranges = [0]
    return start, _span(counts[ranges[0]], units[ranges[0]], _SECONDS) if ranges else Span()
