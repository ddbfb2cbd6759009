"""stars and terra put each value where GDAL and PROJ say that it is."""

import numpy as np
import pyproj
import xarray as xr

import chunkbook

from support.helpers import write
from support.r_package import in_r
from support.readers import needs_r_package
from support.tiff_files import image, write_tiff

pytestmark = needs_r_package
GEOSTATIONARY = "+proj=geos +h=35786023 +lon_0=-75 +ellps=GRS80 +sweep="
PROJECTIONS = [
    "EPSG:5070", "EPSG:3035", "EPSG:3413", "EPSG:5041", "EPSG:32633", "EPSG:3395", "EPSG:2154",
    "+proj=lcc +lat_1=25 +lat_0=25 +lon_0=-95 +R=6371229", "+proj=merc +lat_ts=20 +R=6371200",
    GEOSTATIONARY + "x", GEOSTATIONARY + "y",
]  # fmt: skip


def test_a_stack_of_geotiffs_is_what_terra_and_stars_read_from_the_files():
    files = [write_tiff(f"ndvi_2020-01-0{n}.tif", image("i2", 2, (9, 11), seed=n), nodata=3) for n in (1, 2)]
    chunkbook.build(files).save("a.recipe")
    in_r(
        """
        x <- cb_open("a.recipe")
        ours <- terra::rast(x)
        theirs <- terra::rast(files)
        expect_true(terra::compareGeom(ours, theirs))
        expect_equal(terra::values(ours), terra::values(theirs), ignore_attr = TRUE)
        expect_equal(as.Date(terra::time(ours)), as.Date("2020-01-01") + c(0, 0, 1, 1))

        cube <- stars::st_as_stars(cb_isel(x, x = seq(11, 1, by = -2), time = 2))
        file <- stars::read_stars(files[2])
        expect_true(sf::st_crs(cube) == sf::st_crs(file))
        expect_equal(as.vector(cube[[1]]), as.vector(file[[1]][c(TRUE, FALSE), , ]))
        centres <- stars::st_get_dimension_values(file, "x")
        expect_equal(stars::st_get_dimension_values(cube, "x"), centres[c(TRUE, FALSE)])

        points <- terra::spatSample(theirs, 5, as.points = TRUE)
        found <- cb_extract(x, terra::project(points[, 0], "EPSG:4326"))
        expect_equal(found$band_data, as.vector(t(terra::values(points))))
        """,
        files=files,
    )


def projected_case(number, projection, units):
    """Write a map with CF's parameters and no WKT. Return its recipe, with where PROJ puts its north-west cell."""
    crs = pyproj.CRS(projection)
    mapping = {name: value for name, value in crs.to_cf().items() if name != "crs_wkt"}
    if mapping["grid_mapping_name"] == "polar_stereographic":
        mapping.setdefault("latitude_of_projection_origin", 90.0)
    if mapping["grid_mapping_name"] == "lambert_conformal_conic":
        mapping.setdefault("latitude_of_projection_origin", mapping["standard_parallel"])
    metres = {"m": 1, "km": 1000, "rad": mapping.get("perspective_point_height")}[units]
    mapping |= {name: mapping[name] / metres for name in ("false_easting", "false_northing")}
    axes = {dim: (dim, np.array([5e5, 6e5]) / metres, {"units": units}) for dim in "xy"}
    data = {"v": (("y", "x"), [[1.0, 2], [3, 4]], {"grid_mapping": "crs"}), "crs": ((), 0, mapping)}
    chunkbook.build(write(f"{number}.nc", xr.Dataset(data, axes))).save(f"{number}.recipe")
    lon, lat = pyproj.Proj(crs)(5e5, 6e5, inverse=True)
    return {"recipe": f"{number}.recipe", "lon": lon, "lat": lat}


def test_the_parameters_of_cf_give_the_projection():
    units = ["rad" if "geos" in projection else ["m", "km"][n % 2] for n, projection in enumerate(PROJECTIONS)]
    in_r(
        """
        for (n in seq_len(nrow(cases))) {
          raster <- terra::rast(cb_open(cases$recipe[n]), "v")
          place <- terra::project(terra::xyFromCell(raster, 1), terra::crs(raster), "+proj=longlat +ellps=WGS84")
          expect_equal(c(place, raster[1][[1]]), c(cases$lon[n], cases$lat[n], 3), tolerance = 1e-7, label = n)
        }
        """,
        cases=list(map(projected_case, range(len(PROJECTIONS)), PROJECTIONS, units)),
    )


def test_a_curvilinear_grid_and_an_unknown_crs():
    lon, lat = np.array([[[10.0, 11, 12], [10.5, 11.5, 12.5]], [[50, 50.2, 50.4], [51, 51.2, 51.4]]])
    grid = {"lon": (("j", "i"), lon, {"units": "degrees_east"}), "lat": (("j", "i"), lat, {"units": "degrees_north"})}
    chunkbook.build(write("a.nc", xr.Dataset({"v": (("j", "i"), lon * 100 + lat)}, grid))).save("curved.recipe")
    chunkbook.build(write_tiff("a.tif", image(), crs=None)).save("nowhere.recipe")
    in_r(
        """
        x <- cb_open("curved.recipe")
        cells <- as.data.frame(stars::st_as_stars(x))
        expect_equal(cells$v, cells[[1]] * 100 + cells[[2]])
        expect_equal(with(as.data.frame(x), v - lon * 100 - lat), rep(0, 6))
        expect_error(terra::rast(x), "st_as_stars")
        expect_warning(raster <- terra::rast(cb_open("nowhere.recipe")), "CRS")
        expect_equal(terra::crs(raster), "")
        """
    )


def gridded(name, units, mapping, axes=("x", "y"), dims=None):
    """Save a recipe of 2 by 2 cells, whose coordinates are 3 and 4 on both axes."""
    dims = dims or axes
    coords = {}
    for axis, dim, letter in zip(axes, dims, "XY", strict=True):
        coords[axis] = (dim, [3.0, 4.0], {"units": units, "axis": letter})
    data = {"v": (dims[::-1], [[1.0, 2], [3, 4]], {"grid_mapping": "crs"}), "crs": ((), 0, mapping)}
    chunkbook.build(write(f"{name}.nc", xr.Dataset(data, coords))).save(f"{name}.recipe")


def test_axes_are_brought_to_the_units_of_the_crs_or_get_none():
    in_metres = {"crs_wkt": pyproj.CRS(32633).to_wkt()}
    in_feet = {"crs_wkt": pyproj.CRS(2263).to_wkt("WKT1_GDAL")}
    rotated = {"grid_mapping_name": "rotated_latitude_longitude", "grid_north_pole_latitude": 39.25}
    gridded("hundreds", "100 km", in_metres)
    gridded("feet", "US_survey_foot", in_feet)
    gridded("auxiliary", "m", in_metres | {"GeoTransform": "2.5 1 0 4.5 0 -1"}, ("xgrid", "ygrid"), dims=("i", "j"))
    gridded("degrees", "degrees", {}, ("lon", "lat"))
    gridded("metres", "m", in_feet)
    gridded("unknown", "microradian", in_metres)
    gridded("west", "degrees_west", {}, ("lon", "lat"))
    gridded("rotated", "degrees", rotated, ("lon", "lat"))
    chunkbook.build(write_tiff("feet.tif", image(), crs="EPSG:2263")).save("tiff.recipe")
    in_r(
        """
        raster_of <- function(name) terra::rast(cb_open(paste0(name, ".recipe")))
        scales <- c(hundreds = 1e5, feet = 1, auxiliary = 1, degrees = 1)
        for (name in names(scales)) {
          raster <- expect_no_warning(raster_of(name))
          expect_equal(terra::extract(raster, cbind(4, 3) * scales[[name]])[[1]], 2, label = name)
        }
        for (name in c("metres", "unknown", "west", "rotated")) {
          expect_warning(raster <- raster_of(name), "CRS")
          expect_equal(terra::crs(raster), "", label = name)
        }
        expect_true(terra::compareGeom(raster_of("tiff"), terra::rast("feet.tif")))
        """
    )


def test_points_are_not_read_without_their_places():
    coords = {"lon": ("site", [10.0, 20]), "lat": ("site", [50.0, 60]), "site": ["a", "b"], "level": [1, 2]}
    stations = xr.Dataset({"v": (("level", "site"), [[1.0, 2], [3, 4]])}, coords)
    chunkbook.build(write("a.nc", stations)).save("stations.recipe")
    in_r(
        """
        x <- cb_open("stations.recipe")
        expect_error(cb_extract(x, data.frame(lon = 20, lat = 60, level = 2)), "Name the columns.*site")
        expect_equal(cb_extract(x, data.frame(site = "b", level = 2))$v, 4)
        """
    )
