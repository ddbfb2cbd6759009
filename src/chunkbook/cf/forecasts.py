"""The coordinates that GRIB fields are stacked along, with cfgrib's names and attributes."""

from chunkbook.model.attrs import Attrs

GRIB_COORDINATE = "GRIB_coordinate"
"""The attribute that says which of these a variable is, whatever it has been renamed to."""

_CLOCK = {"units": "seconds since 1970-01-01T00:00:00", "calendar": "proleptic_gregorian"}
_PRESSURE = {
    "long_name": "pressure", "standard_name": "air_pressure", "positive": "down", "stored_direction": "decreasing",
}  # fmt: skip
_DEPTH = {"long_name": "soil depth", "standard_name": "depth", "positive": "down"}
_HEIGHT = {"long_name": "height above the surface", "standard_name": "height", "units": "m", "positive": "up"}
_LABELS: dict[str, Attrs] = {
    "number": {"long_name": "ensemble member numerical id", "standard_name": "realization", "units": "1"},
    "time": {"long_name": "initial time of forecast", "standard_name": "forecast_reference_time", **_CLOCK},
    "step": {
        "long_name": "time since forecast_reference_time",
        "standard_name": "forecast_period",
        "units": "seconds",
        "dtype": "timedelta64[ns]",
    },
    "valid_time": {"long_name": "time", "standard_name": "time", **_CLOCK},
}
_LEVELS: dict[str, Attrs] = {
    "isobaricInhPa": {**_PRESSURE, "units": "hPa"},
    "isobaricInPa": {**_PRESSURE, "units": "Pa"},
    "heightAboveGround": _HEIGHT,
    "depthBelowLand": _DEPTH,  # no units: GRIB 1 counts centimetres, and GRIB 2 metres
    "depthBelowLandLayer": _DEPTH,
    "hybrid": {"long_name": "hybrid level", "units": "1", "positive": "down"},
}


def label_attrs(name: str) -> Attrs:
    """Any other name is a level type."""
    if name in _LABELS:
        return {**_LABELS[name], GRIB_COORDINATE: name}
    return {"long_name": name, **_LEVELS.get(name, {}), GRIB_COORDINATE: "level"}


def descends(attrs: Attrs) -> bool:
    return attrs.get("stored_direction") == "decreasing"
