"""Everything that gives a field its meaning, other than its place in time, height and the ensemble.

ecCodes gives one name, such as 't', to many things that must not be mixed: a mean and a maximum, a 10th and a 90th
percentile, level 60 of two different models. Each such difference is a trait. `TRAIT_RULES` says for every trait
when it makes separate variables, and how it is shown where it does not.
"""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

import numpy as np

TraitValue: TypeAlias = str | int | float
Traits: TypeAlias = frozenset[tuple[str, TraitValue]]
"""The name and value of each trait that a field has."""


class Separates(Enum):
    """When fields that differ in a trait become separate variables."""

    ALWAYS = auto()
    IN_AN_ENSEMBLE = auto()
    """Always if there is any member but 0, and otherwise as IN_ONE_PLACE."""
    ON_ONE_LEVEL = auto()
    """If two of them are on the same level, since a level stands for one layer at all times."""
    IN_ONE_PLACE = auto()
    """If two of them have the same member, time, step and level."""
    IN_ONE_PLACE_OF_A_FILE = auto()
    """Likewise, but within one file. Two files that overlap are for the user to choose between, or to label."""
    NEVER = auto()


class TraitRule(NamedTuple):
    """What is done with one trait."""

    separates: Separates
    prefix: str = ""
    """A separate variable's name ends in this and the trait's value."""
    attribute: str = ""
    """The attribute that gives its value, where that is the same throughout a variable."""
    coordinate: str = ""
    """The coordinate that gives its values, where they differ within a variable."""


QUANTITY_KEYS = {
    # Clusters and tubes of an ensemble
    "clusterIdentifier": "cluster", "clusteringMethod": "method", "tubeNumber": "tube",
    # Satellites and radars
    "satelliteSeries": "series", "satelliteIdentifier": "satellite", "instrumentType": "instrument",
    "instrumentIdentifier": "instrument", "band": "band", "channelNumber": "channel",
    "qualityValueAssociatedWithParameter": "quality", "siteLatitude": "lat", "siteLongitude": "lon",
    "constantAntennaElevationAngle": "elevation", "accumulationInterval": "minutes",
    # Chemicals and aerosols
    "typeOfSizeInterval": "sizeInterval", "typeOfWavelengthInterval": "wavelengthInterval",
    "typeOfDistributionFunction": "distribution", "sourceSinkChemicalPhysicalProcess": "source",
    "scenarioOrigin": "scenario",
    # Waves, tiles and partitions
    "typeOfWavePeriodInterval": "periodInterval", "tileClassification": "classes", "typeOfTile": "tileType",
    "partitionTable": "partitionTable",
    # Quantiles, categories, and the thresholds of GRIB 1
    "totalNumberOfQuantiles": "of", "codeFigure": "category", "categoryType": "categoryType",
    "thresholdIndicator": "threshold", "lowerThreshold": "low", "upperThreshold": "high",
    "localDecimalScaleFactor": "decimals", "efiOrder": "order",
    # Post-processing, anomalies, neighbourhoods and scores
    "typeOfPostProcessing": "post", "typeOfReferenceDataset": "reference",
    "typeOfRelationToReferenceDataset": "relation", "spatialVicinityType": "vicinityType",
    "spatialVicinityValue": "vicinity", "spatialVicinityProcessing": "vicinityProcess",
    "spatialVicinityProcessingArgument1": "argument", "spatialVicinityProcessingArgument2": "argument",
    "temporalVicinityProcessing": "temporalProcess", "temporalVicinityUnit": "unit",
    "temporalVicinityTowardsPast": "past", "temporalVicinityTowardsFuture": "future", "verificationScore": "score",
    "typeOfReferenceDataSetForVerification": "against", "typeOfThresholdOperatorForVerificationScore": "operator",
    "typeOfStatisticalProcessingOverVerticalForVerification": "vertical",
    # Others
    "localTimeMethod": "localTime", "averagingPeriod": "sampled", "randomFieldNumber": "random",
    "spatioTemporalScaleNumber": "scale", "componentIndex": "component", "diagnosticNumber": "diagnostic",
    "fourierCoefficientIndex": "fourier", "coordinate2Start": "depth", "coordinate2End": "to",
    "horizontalDimensionProcessed": "along", "startOfRange": "from", "endOfRange": "to",
}  # fmt: skip
"""ecCodes' keys of the rarer templates that make a field another quantity, each with its word in a name."""

ORIGIN_KEYS = {
    "experimentVersionNumber": "expver", "systemNumber": "system", "methodNumber": "method",
    "modelVersionDate": "modelVersionDate", "referenceDate": "referenceDate", "indexingDate": "indexingDate",
    "verifyingMonth": "verifyingMonth", "yearOfStartOfReferencePeriod": "referencePeriodStart",
}  # fmt: skip
"""Keys that say which experiment, forecast system or climate a field belongs to. They may change along a series."""

BOOKKEEPING_KEYS = {
    "dataType": "", "typeOfEnsembleForecast": "ensembleType", "forecastProbabilityNumber": "probability",
    "iterationNumber": "iteration", "subCentre": "subCentre", "marsClass": "", "marsStream": "",
    "typeOfGeneratingProcess": "processType", "generatingProcessIdentifier": "process",
    "productionStatusOfProcessedData": "status",
}  # fmt: skip
"""Keys that differ within ordinary archives, and matter only if a file has two fields for the same place."""

_ALWAYS = Separates.ALWAYS
_IN_A_FILE = Separates.IN_ONE_PLACE_OF_A_FILE

TRAIT_RULES: dict[str, TraitRule] = {
    # Which quantity it is
    "parameter": TraitRule(_ALWAYS),
    "step_type": TraitRule(_ALWAYS),
    "product": TraitRule(_ALWAYS, attribute="GRIB_product"),
    "local_table": TraitRule(_ALWAYS, "centre"),
    "processing": TraitRule(_ALWAYS, attribute="GRIB_processing"),
    "sampling": TraitRule(_ALWAYS, attribute="GRIB_sampling"),
    **{key: TraitRule(_ALWAYS, word, f"GRIB_{key}") for key, word in QUANTITY_KEYS.items()},
    "lists": TraitRule(_ALWAYS, attribute="GRIB_productLists"),
    "vector_frame": TraitRule(_ALWAYS),
    # What its coordinates mean
    "level_units": TraitRule(_ALWAYS, attribute="GRIB_levelUnits"),
    "level_count": TraitRule(_ALWAYS, "L"),
    "level_definition": TraitRule(_ALWAYS, "levels"),
    "spectrum_shape": TraitRule(_ALWAYS),
    "spectrum_bins": TraitRule(_ALWAYS, "bins"),
    "unplaced_grid": TraitRule(_ALWAYS),
    "members": TraitRule(Separates.IN_AN_ENSEMBLE),
    # Which layer and which period it covers
    "bottom": TraitRule(Separates.ON_ONE_LEVEL, "to", "GRIB_bottomLevel", "bottomLevel"),
    "top": TraitRule(Separates.ON_ONE_LEVEL, "from", "GRIB_topLevel", "topLevel"),
    "level_coefficients": TraitRule(Separates.ON_ONE_LEVEL, "levels"),
    "bucket": TraitRule(Separates.IN_ONE_PLACE),
    "period": TraitRule(Separates.IN_ONE_PLACE, attribute="GRIB_interval"),
    "period_seconds": TraitRule(Separates.NEVER, coordinate="period"),
    # Where it comes from
    "centre": TraitRule(_IN_A_FILE, "centre", coordinate="centre"),
    **{key: TraitRule(_IN_A_FILE, word, f"GRIB_{key}", word) for key, word in ORIGIN_KEYS.items()},
    **{key: TraitRule(_IN_A_FILE, word) for key, word in BOOKKEEPING_KEYS.items()},
    "copy": TraitRule(Separates.IN_ONE_PLACE, "copy"),
}
"""By the trait's name, in the order in which their suffixes are added to a variable's name."""


def make_traits(values: Mapping[str, TraitValue | None]) -> Traits:
    """Return the traits that have a value. None and '' stand for a trait that a field lacks."""
    return frozenset((name, value) for name, value in values.items() if value not in (None, ""))


def trait_attrs(traits: Traits) -> dict[str, Any]:
    """Return the attributes that show these traits."""
    attrs: dict[str, Any] = {}
    for name, value in sorted(traits):
        if attribute := TRAIT_RULES[name].attribute:
            attrs[attribute] = value if isinstance(value, str) else np.array(value)[()]
    return attrs


def number_as_word(number: float) -> str:
    """Spell a number so that it can be part of a variable's name: -0.5 is 'm0p5'."""
    return f"{number:.10g}".replace(".", "p").replace("-", "m").replace("+", "")
