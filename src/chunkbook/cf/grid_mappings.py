"""From the attributes of a CF grid mapping to a CRS. Appendix F of the CF conventions lists the mappings."""

from math import copysign
from typing import Any

import numpy as np

from chunkbook.cf.crs import ProjJson, ReferenceSystem
from chunkbook.cf.datums import LON_LAT_AXES, UNNAMED, geographic_crs
from chunkbook.model.attrs import Attrs

_ORIGIN = {"lat_0": "latitude_of_projection_origin", "lon_0": "longitude_of_projection_origin"}
_MERIDIAN = {"lon_0": "longitude_of_central_meridian"}
_SCALE = {"k_0": "scale_factor_at_projection_origin"}
_PROJECTIONS = {
    "albers_conical_equal_area": ("aea", _ORIGIN | _MERIDIAN),
    "azimuthal_equidistant": ("aeqd", _ORIGIN),
    "geostationary": ("geos", {"lon_0": "longitude_of_projection_origin"}),
    "lambert_azimuthal_equal_area": ("laea", _ORIGIN),
    "lambert_conformal_conic": ("lcc", _ORIGIN | _MERIDIAN),
    "lambert_cylindrical_equal_area": ("cea", _MERIDIAN | _SCALE),
    "mercator": ("merc", {"lon_0": "longitude_of_projection_origin"} | _SCALE),
    "oblique_mercator": ("omerc", _SCALE),
    "orthographic": ("ortho", _ORIGIN),
    "polar_stereographic": ("stere", _SCALE),
    "sinusoidal": ("sinu", {"lon_0": "longitude_of_projection_origin"}),
    "stereographic": ("stere", _ORIGIN | _SCALE),
    "transverse_mercator": ("tmerc", _ORIGIN | _MERIDIAN | {"k_0": "scale_factor_at_central_meridian"}),
    "vertical_perspective": ("nsper", _ORIGIN),
}
"""PROJ's name for each mapping, and the attribute for each of PROJ's terms that a file may leave out."""
_FALSE_ORIGIN = {"x_0": "false_easting", "y_0": "false_northing"}

_EAST_NORTH_AXES = {
    "subtype": "Cartesian",
    "axis": [
        {"name": "Easting", "abbreviation": "E", "direction": "east", "unit": "metre"},
        {"name": "Northing", "abbreviation": "N", "direction": "north", "unit": "metre"},
    ],
}
_HEIGHT_AXIS = {
    "subtype": "vertical",
    "axis": [{"name": "Gravity-related height", "abbreviation": "H", "direction": "up", "unit": "metre"}],
}


def crs_of_grid_mapping(attrs: Attrs) -> ReferenceSystem | None:
    """Return the CRS that a grid mapping variable describes, or None if its attributes do not make one.

    WKT in `crs_wkt` or `spatial_ref` comes first. Without it, a projected CRS has x and y in metres.
    """
    try:
        for name in ("crs_wkt", "spatial_ref"):
            if name in attrs:
                return _from_one_attribute(attrs[name])
        return ReferenceSystem.from_json(_from_parameters(attrs))
    except (KeyError, TypeError, ValueError):  # an attribute is missing, or is not what it should be
        return None


def _from_one_attribute(value: Any) -> ReferenceSystem:
    """Some files give an EPSG code where there should be WKT."""
    text = str(value)
    return ReferenceSystem.from_text(f"EPSG:{text}" if text.isdecimal() else text)


def _from_parameters(attrs: Attrs) -> ProjJson:
    mapping = attrs["grid_mapping_name"]
    base = geographic_crs(attrs)
    if mapping == "latitude_longitude":
        return base
    if mapping == "rotated_latitude_longitude":
        return _rotated_pole(base, attrs)
    crs = {
        "type": "ProjectedCRS",
        "name": attrs.get("projected_crs_name", UNNAMED),
        "base_crs": base,
        "conversion": ReferenceSystem.from_text(_proj_string(mapping, attrs)).to_json()["conversion"],
        "coordinate_system": _EAST_NORTH_AXES,
    }
    if "towgs84" in attrs:
        crs = _with_shift_to_wgs84(crs, _numbers(attrs["towgs84"]))
    if "geopotential_datum_name" in attrs:
        crs = _with_heights(crs, attrs)
    return crs


def _numbers(value: Any) -> list[float]:
    """Some files give a list of numbers as text with commas."""
    entries = value.split(",") if isinstance(value, str) else np.ravel(value)
    return [float(entry) for entry in entries]


def _proj_string(mapping: str, attrs: Attrs) -> str:
    """Return the projection alone. The ellipsoid in it is of no account, since the datum is put in later."""
    projection, optional_terms = _PROJECTIONS[mapping]
    terms: dict[str, float | str] = {}
    for term, attribute in (optional_terms | _FALSE_ORIGIN).items():
        if attribute in attrs:
            terms[term] = float(attrs[attribute])
    terms |= _special_terms(mapping, attrs)
    return " ".join([f"+proj={projection} +ellps=GRS80", *(f"+{term}={value}" for term, value in terms.items())])


def _special_terms(mapping: str, attrs: Attrs) -> dict[str, Any]:
    """Return the terms that a mapping cannot do without, or that are not simply one attribute."""
    parallels = _numbers(attrs.get("standard_parallel", ()))
    if mapping in ("albers_conical_equal_area", "lambert_conformal_conic"):
        return _conic_terms(mapping, parallels, attrs)
    if mapping in ("lambert_cylindrical_equal_area", "mercator") and _SCALE["k_0"] not in attrs:
        return {"lat_ts": parallels[0] if parallels else 0.0}
    if mapping == "polar_stereographic":
        return _polar_terms(parallels, attrs)
    if mapping == "oblique_mercator":
        return {
            "lat_0": float(attrs["latitude_of_projection_origin"]),
            "lonc": float(attrs["longitude_of_projection_origin"]),
            "alpha": float(attrs["azimuth_of_central_line"]),
            "gamma": 90.0,  # the central line is the x axis, as the equator is in a plain Mercator
        }
    if mapping == "vertical_perspective":
        return {"h": float(attrs["perspective_point_height"])}
    if mapping == "geostationary":
        return {"h": float(attrs["perspective_point_height"]), "sweep": _sweep_axis(attrs)}
    return {}


def _conic_terms(mapping: str, parallels: list[float], attrs: Attrs) -> dict[str, float]:
    if len(parallels) not in (1, 2):
        raise ValueError("a cone has one or two standard parallels")
    terms = {"lat_1": parallels[0], "lat_2": parallels[-1]}
    is_tangent_lambert = mapping == "lambert_conformal_conic" and len(parallels) == 1
    if is_tangent_lambert and _ORIGIN["lat_0"] not in attrs:
        terms["lat_0"] = parallels[0]
    return terms


def _polar_terms(parallels: list[float], attrs: Attrs) -> dict[str, float]:
    terms = {"lon_0": float(attrs["straight_vertical_longitude_from_pole"])}
    if parallels:
        return terms | {"lat_0": copysign(90, parallels[0]), "lat_ts": parallels[0], "k_0": 1.0}
    return terms | {"lat_0": float(attrs["latitude_of_projection_origin"])}


def _sweep_axis(attrs: Attrs) -> str:
    if "sweep_angle_axis" in attrs:
        return {"x": "x", "y": "y"}[str(attrs["sweep_angle_axis"]).lower()]
    return {"x": "y", "y": "x"}[str(attrs["fixed_angle_axis"]).lower()]


def _rotated_pole(base: ProjJson, attrs: Attrs) -> ProjJson:
    angles = {
        "Grid north pole latitude": attrs["grid_north_pole_latitude"],
        "Grid north pole longitude": attrs["grid_north_pole_longitude"],
        "North pole grid longitude": attrs.get("north_pole_grid_longitude", 0),
    }
    method = {"name": "Pole rotation (netCDF CF convention)"}
    parameters = [
        {"name": f"{name} (netCDF CF convention)", "value": float(angle), "unit": "degree"}
        for name, angle in angles.items()
    ]
    return {
        "type": "DerivedGeographicCRS",
        "name": UNNAMED,
        "base_crs": base,
        "conversion": {**method, "method": method, "parameters": parameters},
        "coordinate_system": LON_LAT_AXES,
    }


def _with_shift_to_wgs84(crs: ProjJson, terms: list[float]) -> ProjJson:
    """The terms are three translations, three rotations and a scale, of which the last may be left out."""
    all_seven = ",".join(map(str, terms + [0.0] * (7 - len(terms))))
    any_shifted_crs = ReferenceSystem.from_text(f"+proj=longlat +ellps=intl +towgs84={all_seven}").to_json()
    return any_shifted_crs | {"source_crs": crs}


def _with_heights(crs: ProjJson, attrs: Attrs) -> ProjJson:
    heights = {
        "type": "VerticalCRS",
        "name": UNNAMED,
        "datum": {"type": "VerticalReferenceFrame", "name": attrs["geopotential_datum_name"]},
        "coordinate_system": _HEIGHT_AXIS,
    }
    if "geoid_name" in attrs:
        heights["geoid_model"] = {"name": attrs["geoid_name"]}
    return {"type": "CompoundCRS", "name": UNNAMED, "components": [crs, heights]}
