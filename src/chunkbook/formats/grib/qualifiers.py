"""Reading the traits that a field's product template and local section give it."""

import re
import zlib
from typing import Any, NamedTuple

import numpy as np

from chunkbook.codecs.eccodes import GribKeys
from chunkbook.formats.grib.numbers import scaled_number, scaled_numbers
from chunkbook.formats.grib.periods import has_grib1_steps
from chunkbook.formats.grib.traits import BOOKKEEPING_KEYS, ORIGIN_KEYS, QUANTITY_KEYS, TraitValue, number_as_word

_ENSEMBLE_STATISTICS = {
    "em", "es", "ep", "ea", "ef", "4i", "efi", "sot", "ses", "taem", "taes", "fcmax", "fcmin", "fcstdev",
}  # fmt: skip
"""ECMWF's types of data that are named in a field's product."""
_OTHER_PROCESSED_TYPES = {"fcmean", "hcmean", "cm", "cs", "cd", "pd", "pb", "sv", "sg", "me", "4g", "efic", "ssd"}
"""Those that are no plain forecast or analysis either: monthly and cluster means, distributions, gradients..."""
_DERIVED_FORECASTS = {0: "mean", 1: "weightedmean", 2: "std", 4: "spread", 8: "min", 9: "max"}
"""From code table 4.7."""

# Types of generating process, from code table 4.3
_ERROR_PROCESSES = (6, 7)
_OTHER_PROCESSES = {
    3: "biasCorrected", 9: "climatology", 10: "probabilityWeighted", 11: "biasCorrected", 18: "difference",
    20: "increment", 21: "initializationIncrement", 23: "anomaly",
}  # fmt: skip
_NCEP = 7
_NCEP_PROCESSES = range(192, 255)
"""NCEP's own: probability-matched means, neighbourhood probabilities, standardised anomalies and the like."""

_NUMBERED_KEYS = {
    "percentileValue": "p", "quantileValue": "q", "clusterNumber": "cluster", "constituentType": "constituent",
    "aerosolType": "aerosol", "modeNumber": "mode", "tileIndex": "tile", "attributeOfTile": "attribute",
    "partitionNumber": "partition", "spatialProcessing": "spatial", "statisticalProcess": "statistic",
    "satelliteNumber": "satellite", "channel": "channel",
}  # fmt: skip
_SCALED_KEYS = {
    "LowerLimit": "low", "UpperLimit": "high", "FirstSize": "size", "SecondSize": "to",
    "FirstWavelength": "wavelength", "SecondWavelength": "to", "CentralWaveNumber": "wavenumber",
    "LowerWavePeriodLimit": "period", "UpperWavePeriodLimit": "to",
}  # fmt: skip
_SCALED_LISTS = {
    "DistributionFunctionParameter": "distribution",
    "AdditionalParameterForReferencePeriod": "reference",
    "AdditionalArgumentForVerification": "argument",
}

_TEXT_KEYS = ("dataType", "marsClass", "marsStream", "experimentVersionNumber")
_GRID_RELATIVE_FLAG = 0x08
_GRIDS_THAT_FACE_NORTH = ("regular_ll", "regular_gg", "reduced_ll", "reduced_gg", "mercator")
_HAS_A_DIRECTION = re.compile(r"\b[uvxy]\b|component|eastward|northward|zonal|meridional|direction|unknown", re.I)
"""Matches the name of a parameter that is, or may be, a horizontal component or a bearing."""


def product_word(keys: GribKeys, edition: int, is_plain: bool) -> str:
    """Return what makes a field another quantity than its parameter says, as in 'p90' or 'prob1_high0p5'.

    `is_plain` says that its template is known to have no percentile, limit, constituent or the like.
    """
    words = []
    if edition == 2 and "derivedForecast" in keys:
        derived = keys.integer("derivedForecast")
        words.append(_DERIVED_FORECASTS.get(derived, f"derived{derived}"))
    elif keys.text("dataType") in _ENSEMBLE_STATISTICS:
        words.append(keys.text("dataType"))
    if edition == 2 and _generating_process(keys) in _ERROR_PROCESSES:
        words.append("error")
    if edition == 1 and not has_grib1_steps(keys):
        words.append(f"range{keys.integer('timeRangeIndicator')}_{keys.integer('P1')}_{keys.integer('P2')}")
    if not is_plain:
        words += _template_words(keys)
    return "_".join(words)


def _template_words(keys: GribKeys) -> list[str]:
    words = []
    if "probabilityType" in keys:
        words.append(f"prob{keys.integer('probabilityType')}")
    for key, word in _NUMBERED_KEYS.items():
        if key in keys and keys.size(key) == 1:
            words.append(f"{word}{keys.integer(key)}")
    for name, word in _SCALED_KEYS.items():
        number = scaled_number(keys, name)
        if number is not None:
            words.append(word + number_as_word(number))
    return words


def _generating_process(keys: GribKeys) -> int | None:
    return keys.integer("typeOfGeneratingProcess") if "typeOfGeneratingProcess" in keys else None


def processing_word(keys: GribKeys, edition: int) -> str:
    """Return what was done to a field that is no plain forecast or analysis, as in 'anomaly', or else ''."""
    if keys.text("dataType") in _OTHER_PROCESSED_TYPES:
        return keys.text("dataType")
    process = _generating_process(keys) if edition == 2 else None
    if process is None:
        return ""
    if process in _NCEP_PROCESSES and keys.integer("centre") == _NCEP:
        return f"process{process}"
    return _OTHER_PROCESSES.get(process, "")


def template_traits(keys: GribKeys) -> dict[str, TraitValue | None]:
    """Return the traits that only the rarer templates and local sections have."""
    traits = {key: _key_value(keys, key) for key in QUANTITY_KEYS}

    # A template may repeat a key, as for the bands that a satellite product combines.
    lists = {}
    for key, word in _NUMBERED_KEYS.items():
        if key in keys and keys.size(key) > 1:
            lists[word] = keys.array(key).tolist()
    if len(wave_numbers := scaled_numbers(keys, "CentralWaveNumber")) > 1:
        lists["wavenumber"] = wave_numbers
    for name, word in _SCALED_LISTS.items():
        lists[word] = scaled_numbers(keys, name)
    traits["lists"] = "_".join(word + _numbers_as_word(numbers) for word, numbers in lists.items() if numbers)
    return traits


def origin_traits(keys: GribKeys, edition: int) -> dict[str, TraitValue | None]:
    """Return the traits that say who made a field, and in which experiment."""
    traits = {key: _key_value(keys, key) for key in ("centre", *ORIGIN_KEYS, *BOOKKEEPING_KEYS)}
    if edition == 2:
        traits["verifyingMonth"] = None  # ecCodes would work it out from the dates, which it is not shown
    return traits


def _key_value(keys: GribKeys, key: str) -> TraitValue | None:
    if key not in keys:
        return None
    if key in _TEXT_KEYS:
        text = keys.text(key)
        return int(text) if text.isascii() and text.isdigit() else text
    if keys.size(key) != 1:
        return _numbers_as_word(keys.array(key).tolist())
    return keys.integer(key) if keys.has_value(key) else None


def _numbers_as_word(numbers: list[float]) -> str:
    return "_".join(map(number_as_word, numbers))


def runs_along_grid(keys: GribKeys, parameter_name: str) -> bool:
    """Return whether a field is a component or bearing that counts from the grid's axes and not from true north.

    All fields of a file carry the flag, but it says nothing about a scalar, or on a grid whose columns run north.
    """
    if not _HAS_A_DIRECTION.search(parameter_name) or "resolutionAndComponentFlags" not in keys:
        return False
    is_relative = bool(keys.integer("resolutionAndComponentFlags") & _GRID_RELATIVE_FLAG)
    return is_relative and may_run_along_grid(parameter_name, keys.text("gridType"))


def may_run_along_grid(parameter_name: str, grid_type: str) -> bool:
    """Return whether the flag for components along the grid makes a difference to this parameter on this grid."""
    return bool(_HAS_A_DIRECTION.search(parameter_name)) and grid_type not in _GRIDS_THAT_FACE_NORTH


class SpectralBin(NamedTuple):
    """A field's place in a wave spectrum. Directions and frequencies are numbered from 1, and 0 stands for none."""

    direction: int = 0
    frequency: int = 0
    traits: tuple[tuple[str, TraitValue | None], ...] = ()
    attrs: tuple[tuple[str, Any], ...] = ()


def read_spectral_bin(keys: GribKeys) -> SpectralBin:
    """Return a field's place in a spectrum, with the directions and frequencies that the numbers stand for."""
    direction = keys.integer("directionNumber") if keys.has_value("directionNumber") else 0
    frequency = keys.integer("frequencyNumber") if keys.has_value("frequencyNumber") else 0
    if not direction and not frequency:
        return SpectralBin()

    counts = []
    attrs: dict[str, Any] = {}
    for number, plural in ((direction, "Directions"), (frequency, "Frequencies")):
        if number:
            count_key = f"numberOfWave{plural}" if f"numberOfWave{plural}" in keys else f"numberOf{plural}"
            counts.append(f"{keys.integer(count_key) if count_key in keys else ''}{plural.lower()}")
            attrs |= _bin_attrs(keys, plural)
    definition = repr([(name, values.tolist()) for name, values in attrs.items()])
    traits = {"spectrum_shape": "_".join(counts), "spectrum_bins": f"{zlib.crc32(definition.encode()):08x}"}
    return SpectralBin(direction, frequency, tuple(traits.items()), tuple(attrs.items()))


def _bin_attrs(keys: GribKeys, plural: str) -> dict[str, Any]:
    """Return the attribute that defines the 'Directions', in degrees, or the 'Frequencies', in hertz."""
    singular = "Direction" if plural == "Directions" else "Frequency"
    if f"scaledValuesOfWave{plural}" in keys and f"scaleFactorOfWave{plural}" in keys:
        scale = 10.0 ** keys.integer(f"scaleFactorOfWave{plural}")
        return {f"GRIB_{plural.lower()}": keys.array(f"scaledValuesOfWave{plural}") / scale}
    if f"scaled{plural}" in keys and keys.size(f"scaled{plural}"):  # ECMWF's local definition
        scale = keys.integer(f"{singular.lower()}ScalingFactor") or 1
        return {f"GRIB_{plural.lower()}": keys.array(f"scaled{plural}") / scale}
    if f"typeOfWave{singular}Sequence" in keys:  # a formula, by its code and its parameters
        formula = [keys.integer(f"typeOfWave{singular}Sequence")]
        parameters = scaled_numbers(keys, f"Wave{singular}SequenceParameter")
        return {f"GRIB_{singular.lower()}Sequence": np.array([*formula, *parameters], np.float64)}
    return {}
