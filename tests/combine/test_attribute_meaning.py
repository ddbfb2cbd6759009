"""Attributes that give values their meaning are applied, kept for each file, or refused with advice that works."""

import ast
import re
import shlex

import h5py
import netCDF4
import numpy as np
import pytest
import rasterio
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import chunkbook
from chunkbook import spelling
from chunkbook.cli.app import app

from support import exported
from support.grib_files import accumulated, grib, message
from support.helpers import day, opened, refusal, saved, write, write_all

COUNTS = np.int16([[10, 20, 255]])


def counts_file(step, global_attrs=None, values=COUNTS, **attrs):
    path = f"f{step}.nc"
    with netCDF4.Dataset(path, "w") as file:
        file.setncatts(global_attrs or {})
        file.createDimension("time", 1)
        file.createDimension("x", 3)
        time = file.createVariable("time", "f8", "time")
        time.units = "days since 2020-01-01"
        time[:] = step
        variable = file.createVariable("v", values.dtype, ("time", "x"), fill_value=attrs.pop("_FillValue", None))
        variable.set_auto_maskandscale(False)
        variable.setncatts(attrs)
        variable[:] = values
    return path


def run(*arguments):
    with spelling.command_line():
        app(list(arguments), standalone_mode=False)


def follow(files, keyword="attrs", **options):
    """The dataset that a refusal's advice gives. The flags and the keyword must give the same one."""
    advice = re.search(rf"{keyword}=(\{{.*\}})", refusal(files, **options))[1]
    from_python = opened(files, **options, **{keyword: ast.literal_eval(advice)}).load()

    with spelling.command_line():
        flags = re.search(rf"({spelling.flag_name(keyword)} .*)$", refusal(files, **options), re.MULTILINE)[1]
        given = shlex.split(spelling.options(**options))
    run("build", *files, "-o", "advised.recipe", "--overwrite", *given, *shlex.split(flags))
    xr.testing.assert_equal(xr.load_dataset("advised.recipe"), from_python)
    return from_python


# What the values are


@pytest.mark.parametrize(
    ("name", "usual", "odd"),
    [
        ("standard_name", "air_temperature", "surface_temperature"),
        ("cell_methods", "area: time: mean", "area: mean time: maximum"),
        ("cell_methods", "area: mean where land", "area: mean where sea"),
        ("positive", "up", "down"),
        ("units_metadata", "temperature: on_scale", "temperature: difference"),
        ("Units", "mm/hr", "mm/day"),
        ("vertical_datum", "NAVD88", "MLLW"),
        ("proj4", "+proj=utm +zone=32", "+proj=utm +zone=33"),
    ],
)
def test_another_quantity_is_refused_and_can_be_relabelled(name, usual, odd):
    files = [counts_file(step, **{name: value}) for step, value in enumerate([odd, usual, usual])]
    assert all(word in refusal(files) for word in ("f0.nc", name, odd, usual))
    assert follow(files).v.attrs[name] == usual


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"standard_name": "air_temperature"}, {"standard_name": "Air Temperature"}),
        ({"standard_name": "air_temperature"}, {"standard_name": "unknown"}),
        ({"standard_name": "air_temperature"}, {}),
        ({"cell_methods": "time: mean (interval: 1 hour)"}, {"cell_methods": "area: time: mean"}),
        ({"proj4": "+proj=utm +zone=32 +no_defs"}, {"proj4": "+zone=32.0 +proj=utm"}),
        ({"Slope": 1.0}, {}),
        ({"Slope": 0.5, "scale_factor": 0.5}, {"Slope": 2.0, "scale_factor": 2.0}),
        ({"nodata": 255, "_FillValue": np.int16(255)}, {"nodata": 20, "_FillValue": np.int16(20)}),
        ({"flag_values": [0, 1], "flag_meanings": "a spare"}, {"flag_values": [0, 1, 2], "flag_meanings": "A b c"}),
    ],
)
def test_what_is_no_contradiction_is_kept_for_each_file(first, second):
    recipe = chunkbook.build([counts_file(0, **first), counts_file(1, **second)])
    name = next(iter(first))
    assert_array_equal(recipe.file_table()[f"v:{name}"][0], first[name])


def test_a_flag_keeps_its_meaning():
    meanings = ["sea land", "sea land", "sea ice"]
    files = [counts_file(n, flag_values=np.int16([0, 1]), flag_meanings=words) for n, words in enumerate(meanings)]
    assert "ice = 1" in refusal(files)
    assert follow(files).v.flag_meanings == "sea land"


def test_the_summary_points_to_the_file_table(capsys):
    files = [counts_file(step, {"orbit": step}, comment=str(step)) for step in (0, 1)]
    run("build", *files, "-o", "v.recipe")
    assert "v:comment, orbit; recipe.file_table()" in capsys.readouterr().err


# Units and calendars


def test_units_are_converted_or_relabelled():
    files = write_all([day(0), day(1), day(2, units="degC")])
    assert_allclose(follow(files, "units").tas[2], day(2).tas[0] + 273.15, rtol=1e-6)
    assert_array_equal(follow(files).tas, day(0, 1, 2).tas)


def test_units_of_a_coordinate_are_converted():
    def at_height(step, height, units):
        return day(step).expand_dims(z=[height], axis=1).assign_coords(z=("z", [height], {"units": units}))

    files = write_all([at_height(0, 2000.0, "m"), at_height(1, 2000.0, "m"), at_height(2, 2.0, "km")])
    assert follow(files, "units").z.values.tolist() == [2000]


def test_no_conversion_is_offered_between_units_of_different_kinds():
    files = write_all([day(0, units="mm/day"), day(1, units="mm/day"), day(2, units="mm")])
    assert 'units={"tas"' not in refusal(files)
    assert follow(files).tas.units == "mm/day"


def with_time(dataset, **attrs):
    dataset.time.attrs.update(attrs)
    return dataset


@pytest.mark.parametrize(
    "odd", [{"calendar": "noleap"}, {"units": "days"}, {"units": "days since launch"}, {"calendar": "NO_LEAPS"}]
)
def test_a_wrong_clock_is_corrected(odd):
    files = write_all([with_time(day(0), **odd), day(1), day(2)])
    assert follow(files).time.dt.strftime("%Y-%m-%d").values.tolist() == ["2020-01-01", "2020-01-02", "2020-01-03"]


def test_a_calendar_outside_cf_is_named_so_that_epochs_can_be_converted():
    clocks = [{"units": f"days since {year}-01-01", "calendar": "THIRTY_DAY_MONTHS"} for year in (2000, 2001)]
    files = write_all([with_time(day(30), **clock) for clock in clocks])
    assert follow(files).time.dt.strftime("%Y-%m-%d").values.tolist() == ["2000-02-01", "2001-02-01"]


def test_one_epoch_is_not_offered_to_files_that_each_have_their_own(tmp_path):
    units = ["days since 2020-01-01", "days since 2020-01-02", "days"]
    files = write_all([with_time(day(0), units=each) for each in units])
    advice = refusal(files)
    assert "attrs=" not in advice
    section = re.search(r"\[files.*\n.*", advice)[0].replace("NAME", "f2.nc").replace("2000-01-31", "2020-01-03")
    (tmp_path / "spec.toml").write_text(f'inputs = ["f*.nc"]\n{section}\n')
    assert chunkbook.build(spec="spec.toml").to_xarray().time.dt.day.values.tolist() == [1, 2, 3]


def test_an_update_says_that_mends_need_a_new_build():
    write_all([day(0), day(1)])
    chunkbook.build("f*.nc").save("tas.recipe")
    write("f2.nc", day(2, units="degC"))
    with pytest.raises(chunkbook.BuildError, match=r"(?s)units=.*again with chunkbook.build"):
        chunkbook.update("tas.recipe", quiet=True)


# Packing that xarray does not apply


@pytest.mark.parametrize("is_global", [False, True], ids=["own", "global"])
@pytest.mark.parametrize(("scale", "offset"), [("Slope", "Intercept"), ("gain", "offset"), ("ScaleFactor", "Offset")])
def test_packing_under_other_names_is_applied_as_advised(scale, offset, is_global):
    packings = [{scale: value, offset: 1.0, "nodata": 255.0} for value in (0.5, 0.5, 2.0)]
    files = [counts_file(n, attrs) if is_global else counts_file(n, **attrs) for n, attrs in enumerate(packings)]
    assert "f2.nc" in refusal(files)
    v = follow(files).v
    assert_array_equal(v, [[6, 11, np.nan], [6, 11, np.nan], [21, 41, np.nan]])
    assert offset not in v.attrs


def test_a_scale_that_is_text_is_applied_as_advised():
    files = [counts_file(step, scale_factor=text) for step, text in enumerate(["0.5", "2"])]
    assert_array_equal(follow(files).v, [COUNTS[0] * 0.5, COUNTS[0] * 2])


def test_a_mend_from_an_attribute_that_no_file_has_is_a_slip():
    with pytest.raises(chunkbook.UsageError, match="no file has 'slope' for 'v'"):
        chunkbook.build([counts_file(0, Slope=2.0)], attrs={"v": {"scale_factor": "attr:slope"}})


def odim_file(minute, **what):
    path = f"radar_20240101T00{minute:02}Z.h5"
    with h5py.File(path, "w") as file:
        file["dataset1/data1/data"] = COUNTS.astype("u1")
        file.create_group("dataset1/data1/what").attrs.update({"quantity": "DBZH", "gain": 0.5, "nodata": 255.0} | what)
    return path


@pytest.mark.parametrize("options", [{}, {"variables": ["data"]}], ids=["all", "chosen"])
def test_a_neighbouring_group_describes_the_data(options):
    assert "'VRAD'" in refusal([odim_file(0), odim_file(5), odim_file(10, quantity="VRAD")], **options)
    files = [odim_file(0), odim_file(5, gain=2.0)]
    advice = ast.literal_eval(re.search(r"attrs=(\{.*\})", refusal(files, **options))[1])
    data = xr.open_dataset(saved(files, attrs=advice, **options), group="dataset1/data1").data
    assert_array_equal(data[:, 0], [[5, 10, np.nan], [20, 40, np.nan]])


def tiff_file(number, tag, band_scale=None):
    path = f"scene_2020010{number}.tif"
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(1, 0, 10, 0, -1, 50)}
    with rasterio.open(path, "w", "GTiff", 3, 1, 1, dtype="int16", **place) as file:
        file.write(COUNTS, 1)
        file.update_tags(scale_factor=tag)
        if band_scale:
            file.scales = [band_scale]
    return path


@pytest.mark.parametrize(("tag", "band_scale"), [("0.5", 0.5), ("2", None)])
def test_a_plain_tiff_tag_is_applied_as_advised(tag, band_scale):
    files = [tiff_file(1, "0.5"), tiff_file(2, tag, band_scale)]
    assert_array_equal(follow(files).band_data, [COUNTS * 0.5, COUNTS * float(tag)])


def test_a_plain_tiff_tag_that_all_files_share_is_shown_and_not_applied():
    band = opened([tiff_file(1, "0.5"), tiff_file(2, "0.5")]).band_data
    assert_array_equal(band, [COUNTS, COUNTS])
    assert band.tiff_scale_factor == "0.5"


# Valid ranges


def is_valid(variable):
    lowest, highest = variable.attrs["valid_range"]
    return ((variable >= lowest) & (variable <= highest)).values.tolist()


@pytest.mark.parametrize(
    "packing",
    [
        {"scale_factor": np.float32(0.1), "add_offset": np.float32(273.15), "valid_range": np.int16([10, 20])},
        {"scale_factor": -0.3, "valid_range": np.int16([10, 20])},
        {"scale_factor": 0.5, "valid_range": np.float32([5, 10])},
    ],
    ids=["single precision", "negative scale", "unpacked range"],
)
def test_a_valid_range_is_restated_with_the_values(packing):
    expected = [[True, True, False]] * 2
    files = [counts_file(step, _FillValue=np.int16(-1 - step), **packing) for step in (0, 1)]
    recipe = chunkbook.build(files)
    assert is_valid(recipe.to_xarray().v) == expected

    report = exported.export(recipe, "v.json")
    assert is_valid(exported.in_xarray(report, ["/"], mask_and_scale=False).v) == expected

    alike = chunkbook.build([counts_file(step, **packing) for step in (0, 1)])
    alike.convert("packed.zarr", pack="int32:0.001", quiet=True)
    assert is_valid(xr.open_zarr("packed.zarr", mask_and_scale=False).v) == expected


def test_convert_restates_a_range_when_it_unpacks():
    packing = {"scale_factor": np.float32(0.1), "_Unsigned": "true", "valid_range": np.int8([10, -6])}
    chunkbook.build([counts_file(0, values=np.int8([[10, -6, -5]]), **packing)]).convert("v.zarr", quiet=True)
    assert is_valid(xr.open_zarr("v.zarr").v) == [[True, True, False]]


def test_ranges_that_differ_give_the_widest_and_are_kept_for_each_file():
    files = [counts_file(n, scale_factor=scale, valid_max=np.int16(100)) for n, scale in enumerate((0.5, 2.0))]
    recipe = chunkbook.build(files)
    assert recipe.to_xarray().v.valid_max == 200
    table = recipe.file_table()
    assert (table["v:valid_max"] * table["v:scale_factor"]).tolist() == [50, 200]


# Recipes of GRIB files


def recipes(*messages):
    return [chunkbook.build([grib(f"{number}.grib", each)]) for number, each in enumerate(messages)]


def layer(bottom, **keys):
    kinds = {"typeOfFirstFixedSurface": 104, "typeOfSecondFixedSurface": 104}
    scales = {"scaleFactorOfFirstFixedSurface": 2, "scaleFactorOfSecondFixedSurface": 2}
    limits = {"scaledValueOfFirstFixedSurface": 44, "scaledValueOfSecondFixedSurface": bottom}
    return message(**{**kinds, **scales, **limits, **keys})


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("GRIB_interval", lambda: [accumulated(3, 6), accumulated(6, 12)]),
        ("GRIB_interval", lambda: [accumulated(0, 3) + accumulated(0, 6), accumulated(6, 9)]),
        ("GRIB_bottomLevel", lambda: [layer(72), layer(100, dataTime=600)]),
        ("GRIB_paramId", lambda: [message(), message(dataTime=600, stepType="avg", stepRange="0-6")]),
    ],
)
def test_recipes_of_other_grib_fields_are_not_joined(name, make):
    parts = recipes(*make())
    renamed = [part.rename({next(iter(part.to_xarray().data_vars)): "field"}) for part in parts]
    with pytest.raises(chunkbook.BuildError, match=name):
        chunkbook.concat(renamed)


@pytest.mark.parametrize(
    "periods", [[(0, 3), (0, 6), (0, 9)], [(0, 3), (3, 6), (6, 9)]], ids=["running totals", "buckets"]
)
def test_recipes_of_one_kind_of_sum_are_joined(periods):
    joined = chunkbook.concat(recipes(*[accumulated(*period) for period in periods]), "step").to_xarray()
    direct = opened("*.grib")
    assert_array_equal(joined.tp, direct.tp)
    assert joined.tp.attrs.get("GRIB_interval") == direct.tp.attrs.get("GRIB_interval")


# Lazy recipes


@pytest.mark.parametrize(
    "odd", [{"standard_name": "dew_point_temperature"}, {"standard_name": "unknown"}, {"valid_max": 5.0}, {"gain": 2.0}]
)
def test_a_lazy_recipe_refuses_a_file_of_another_meaning(odd):
    usual = {"standard_name": "air_temperature", "valid_max": 9000.0}
    for step in range(20):
        write(f"tas_202001{step + 1:02}.nc", day(step, **(usual | odd if step == 7 else usual), comment=str(step)))
    tas = opened("tas_*.nc", lazy=True).tas
    assert_array_equal(tas[6], day(6).tas[0])
    with pytest.raises(chunkbook.ChunkbookError, match=rf"(?s)tas_20200108.*{next(iter(odd))}|{next(iter(odd))}.*0108"):
        tas[7].load()
