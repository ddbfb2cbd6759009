"""CF grid mappings as reference systems, against pyproj."""

from pathlib import Path

import numpy as np
import pyproj
import pytest
from packaging.version import Version

from chunkbook.cf.crs import ReferenceSystem
from chunkbook.cf.grid_mappings import crs_of_grid_mapping

ORIGIN = {"latitude_of_projection_origin": 52.0, "longitude_of_projection_origin": 10.0}
CONE = {"latitude_of_projection_origin": 40.0, "longitude_of_central_meridian": -97.0}
SCALE = {"scale_factor_at_projection_origin": 0.994}
POLE = {"straight_vertical_longitude_from_pole": -45.0}
SATELLITE = {"perspective_point_height": 35786023.0, "longitude_of_projection_origin": -75.0}
MAPPINGS = [
    ("latitude_longitude", {}),
    ("rotated_latitude_longitude", {"grid_north_pole_latitude": 39.25, "grid_north_pole_longitude": -162.0}),
    ("albers_conical_equal_area", CONE | {"standard_parallel": (29.5, 45.5)}),
    ("azimuthal_equidistant", ORIGIN),
    ("geostationary", SATELLITE | {"sweep_angle_axis": "x"}),
    ("geostationary", SATELLITE | {"fixed_angle_axis": "x"}),
    ("lambert_azimuthal_equal_area", ORIGIN),
    ("lambert_azimuthal_equal_area", {"latitude_of_projection_origin": -90}),
    ("lambert_conformal_conic", CONE | {"standard_parallel": (33.0, 45.0)}),
    ("lambert_conformal_conic", CONE | {"standard_parallel": "33, 45"}),
    ("lambert_conformal_conic", CONE | {"standard_parallel": 40.0}),
    ("lambert_conformal_conic", {"standard_parallel": 25.0}),
    ("lambert_cylindrical_equal_area", {"standard_parallel": 30.0, "longitude_of_central_meridian": 5.0}),
    ("lambert_cylindrical_equal_area", SCALE),
    ("mercator", {"standard_parallel": 20.0, "longitude_of_projection_origin": 178.0}),
    ("mercator", SCALE),
    ("orthographic", ORIGIN),
    ("polar_stereographic", POLE | {"standard_parallel": 70.0, "latitude_of_projection_origin": 90.0}),
    ("polar_stereographic", POLE | {"standard_parallel": -71.0}),
    ("polar_stereographic", POLE | SCALE | {"latitude_of_projection_origin": 90.0}),
    ("sinusoidal", {"longitude_of_projection_origin": 10.0}),
    ("stereographic", ORIGIN | SCALE),
    ("transverse_mercator", CONE | {"scale_factor_at_central_meridian": 0.9996}),
    ("transverse_mercator", CONE | {"towgs84": (446.4, -125.2, 542.1, 0.15, 0.247, 0.842, -20.5)}),
    ("transverse_mercator", CONE | {"towgs84": "-87, -98, -121", "geopotential_datum_name": "Ordnance Datum Newlyn"}),
    ("vertical_perspective", ORIGIN | {"perspective_point_height": 3e7}),
]
EARTHS = [
    {},
    {"earth_radius": 6371229.0},
    {"semi_major_axis": 6377563.396, "inverse_flattening": 299.3249646, "longitude_of_prime_meridian": 0.0},
    {"semi_major_axis": 6378137.0, "semi_minor_axis": 6356752.31414, "inverse_flattening": 298.2572221},
    {"semi_major_axis": 6371000.0, "inverse_flattening": 0.0},
    {"semi_major_axis": 6378206.4, "semi_minor_axis": 6356583.8, "longitude_of_prime_meridian": 2.337},
    {"horizontal_datum_name": "OSGB 1936"},
    {"horizontal_datum_name": "World Geodetic System 1984"},
    {"horizontal_datum_name": "D_North_American_1983"},
    {"horizontal_datum_name": "Our own", "reference_ellipsoid_name": "Bessel 1841", "prime_meridian_name": "Paris"},
    {"reference_ellipsoid_name": "GRS 1980", "prime_meridian_name": "Greenwich"},
    {"geographic_crs_name": "NAD27"},
    {"geographic_crs_name": "WGS 84", "horizontal_datum_name": "unknown"},
]


def in_degrees(crs, x, y):
    return pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(x, y)


def assert_matches_pyproj(attrs):
    """It puts points in the same places, and answers each question as pyproj's CRS does."""
    ours = crs_of_grid_mapping(attrs)
    theirs = pyproj.CRS.from_cf(attrs)
    box = (-9.0, 50.0, 4.0, 58.0) if theirs.is_geographic else (-2e5, -3e5, 9e5, 8e5)
    corners = box[::2], box[1::2]
    assert np.isfinite(in_degrees(theirs, *corners)).all()
    np.testing.assert_allclose(in_degrees(ours.wkt, *corners), in_degrees(theirs, *corners), atol=1e-9, rtol=0)
    bounds = pyproj.Transformer.from_crs(theirs, 4326, always_xy=True).transform_bounds(*box, densify_pts=101)
    np.testing.assert_allclose(ours.lon_lat_bounds(*box), bounds, atol=1e-4, rtol=0)

    first, second = theirs.axis_info[:2]
    assert ours.is_lon_lat == (theirs.is_geographic and not theirs.is_derived)
    assert ours.is_projected_in_metres == (theirs.is_projected and first.unit_name == "metre")
    assert ours.is_y_first == ((first.direction, second.direction) == ("north", "east") or first.name == "Northing")


@pytest.mark.parametrize("number", range(len(MAPPINGS)), ids=[name for name, _ in MAPPINGS])
def test_every_mapping(number):
    name, parameters = MAPPINGS[number]
    earth = EARTHS[number % 3]
    false_origin = {"false_easting": 4e5, "false_northing": -1e5}
    assert_matches_pyproj({"grid_mapping_name": name, **parameters, **earth, **false_origin})


def test_the_central_line_of_an_oblique_mercator_is_its_x_axis():
    attrs = {"grid_mapping_name": "oblique_mercator", **ORIGIN, **SCALE, "azimuth_of_central_line": 53.0}
    origin, along_x = (in_degrees(crs_of_grid_mapping(attrs).wkt, x, 0) for x in (0, 994))
    azimuth, _, distance = pyproj.Geod(ellps="WGS84").inv(*origin, *along_x)
    np.testing.assert_allclose([*origin, azimuth, distance], [10, 52, 53, 1000], atol=1e-3)
    if Version(pyproj.__version__) >= Version("3.8"):  # earlier ones turn the grid by 90 degrees
        assert_matches_pyproj(attrs | EARTHS[1] | {"false_easting": 4e5, "false_northing": -1e5})


@pytest.mark.parametrize("earth", EARTHS, ids=str)
def test_every_way_to_give_the_earth(earth):
    assert_matches_pyproj({"grid_mapping_name": "lambert_azimuthal_equal_area", **ORIGIN, **earth})
    attrs = {"grid_mapping_name": "latitude_longitude", **earth}
    assert pyproj.CRS(crs_of_grid_mapping(attrs).wkt) == pyproj.CRS.from_cf(attrs)


def test_a_code_is_given_only_to_that_very_system():
    assert crs_of_grid_mapping({"crs_wkt": pyproj.CRS(32633).to_wkt("WKT1_GDAL")}).epsg_code() == 32633
    assert crs_of_grid_mapping({"grid_mapping_name": "latitude_longitude"}).epsg_code() is None


@pytest.mark.parametrize("code", [4326, 32633, 3413, 3031, 32661, 3035, 2263, 7405])
@pytest.mark.parametrize("version", ["WKT1_GDAL", "WKT1_ESRI", "WKT2_2019"])
def test_wkt_comes_first(code, version):
    assert_matches_pyproj({"crs_wkt": pyproj.CRS(code).to_wkt(version), "grid_mapping_name": "sinusoidal"})


@pytest.mark.parametrize(
    "text", ["EPSG:3035", "urn:ogc:def:crs:EPSG::4326", "ESRI:54008", 4326, "+proj=utm +zone=33 +datum=WGS84"]
)
def test_other_text_in_the_place_of_wkt(text):
    assert_matches_pyproj({"spatial_ref": text})


def test_a_path_in_the_place_of_wkt_is_not_opened():
    for name in ("crs.wkt", "a:b"):
        Path(name).write_text(pyproj.CRS(4326).to_wkt())
        assert crs_of_grid_mapping({"crs_wkt": name}) is None


@pytest.mark.parametrize(
    "attrs",
    [
        {},
        {"crs_wkt": "PROJCS[oops"},
        {"grid_mapping_name": "healpix"},
        {"grid_mapping_name": "lambert_conformal_conic"},
        {"grid_mapping_name": "mercator", "false_easting": "0 +proj=utm"},
        {"grid_mapping_name": "geostationary", **SATELLITE},
        {"grid_mapping_name": "latitude_longitude", "horizontal_datum_name": "Our own"},
        {"grid_mapping_name": "latitude_longitude", "reference_ellipsoid_name": "Our own"},
    ],
    ids=str,
)
def test_what_makes_no_crs(attrs):
    assert crs_of_grid_mapping(attrs) is None


@pytest.mark.parametrize("name", ["lambert_conformal_conic", "albers_conical_equal_area"])
def test_a_cone_with_one_parallel_is_true_to_scale_there_and_starts_at_its_origin(name):
    """pyproj moves Lambert's origin to the parallel, and gives Albers a second parallel at the equator."""
    crs = crs_of_grid_mapping({"grid_mapping_name": name, **CONE, "standard_parallel": 25.0})
    np.testing.assert_allclose(in_degrees(crs.wkt, 0, 0), (-97, 40))
    scales = pyproj.Proj(crs.wkt).get_factors([-97] * 3, [24, 25, 26]).parallel_scale
    assert scales[1] == pytest.approx(1) and scales[0] > scales[1] < scales[2]


@pytest.mark.parametrize("code", [32633, 7405])
def test_another_unit(code):
    metres = ReferenceSystem.from_text(f"EPSG:{code}")
    kilometres = metres.with_unit("kilometre", 1000.0)
    assert not kilometres.is_projected_in_metres and kilometres.epsg_code() is None
    np.testing.assert_allclose(in_degrees(kilometres.wkt, 400, 500), in_degrees(metres.wkt, 4e5, 5e5))


def test_what_is_not_on_earth_has_no_bounds():
    assert ReferenceSystem.from_text('LOCAL_CS["lab",UNIT["metre",1]]').lon_lat_bounds(0, 0, 1, 1) is None
    disk = crs_of_grid_mapping({"grid_mapping_name": "geostationary", **SATELLITE, "sweep_angle_axis": "x"})
    assert disk.lon_lat_bounds(-6e6, -6e6, 6e6, 6e6) is None
