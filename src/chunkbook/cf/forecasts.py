"""The coordinates that GRIB fields are stacked along, with the names and attributes that cfgrib gives them."""

from chunkbook.model.attrs import Attrs

GRIB_COORDINATE = "GRIB_coordinate"
"""The attribute that says which of these coordinates a variable is, whatever the user has renamed it to."""

DIRECTION_NAME = "directionNumber"
FREQUENCY_NAME = "frequencyNumber"

_TIME_UNITS = {"units": "seconds since 1970-01-01T00:00:00", "calendar": "proleptic_gregorian"}
DURATION_UNITS = {"units": "seconds", "dtype": "timedelta64[ns]"}
"""The attributes with which xarray decodes seconds as a duration."""

_COORDINATE_ATTRS: dict[str, Attrs] = {
    "number": {"long_name": "ensemble member numerical id", "standard_name": "realization", "units": "1"},
    "time": {"long_name": "initial time of forecast", "standard_name": "forecast_reference_time", **_TIME_UNITS},
    "step": {"long_name": "time since forecast_reference_time", "standard_name": "forecast_period", **DURATION_UNITS},
    "valid_time": {"long_name": "time", "standard_name": "time", **_TIME_UNITS},
}

_PRESSURE = {
    "long_name": "pressure",
    "standard_name": "air_pressure",
    "positive": "down",
    "stored_direction": "decreasing",
}
# Depths have no units, since GRIB 1 counts centimetres and GRIB 2 metres.
_DEPTH = {"long_name": "soil depth", "standard_name": "depth", "positive": "down"}
_HEIGHT = {"long_name": "height above the surface", "standard_name": "height", "units": "m", "positive": "up"}
_LEVEL_ATTRS: dict[str, Attrs] = {
    "isobaricInhPa": {**_PRESSURE, "units": "hPa"},
    "isobaricInPa": {**_PRESSURE, "units": "Pa"},
    "heightAboveGround": _HEIGHT,
    "depthBelowLand": _DEPTH,
    "depthBelowLandLayer": _DEPTH,
    "hybrid": {"long_name": "hybrid level", "units": "1", "positive": "down"},
    # The bins of a spectrum are joined just as levels are.
    DIRECTION_NAME: {"long_name": "direction number", "units": "1"},
    FREQUENCY_NAME: {"long_name": "frequency number", "units": "1"},
}


def label_attrs(name: str) -> Attrs:
    """Return the attributes of a coordinate. Any name but number, time, step and valid_time is a kind of level."""
    if name in _COORDINATE_ATTRS:
        return {**_COORDINATE_ATTRS[name], GRIB_COORDINATE: name}
    return {"long_name": name, **_LEVEL_ATTRS.get(name, {}), GRIB_COORDINATE: "level"}


def descends(attrs: Attrs) -> bool:
    """Return whether a coordinate with these attributes is sorted from high to low, as pressures are."""
    return attrs.get("stored_direction") == "decreasing"
