"""Mends of attributes and units, against xarray making the same mend on the files."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import rioxarray  # noqa: F401
import xarray as xr

import chunkbook
from chunkbook.model.mends import format_attr_mend, parse_attr_mend

from support import readers
from support.helpers import cli, day, opened, saved, write, write_all
from support.tiff_files import image, write_tiff


def mended_by_xarray(files, name, **attrs):
    """Open each file undecoded, change the attributes, and only then decode and join."""
    datasets = []
    for file in files:
        raw = xr.load_dataset(file, decode_cf=False)
        raw[name].attrs = {key: value for key, value in (raw[name].attrs | attrs).items() if value is not None}
        datasets.append(xr.decode_cf(raw))
    return xr.concat(datasets, "time", data_vars="minimal")


def packed(step, scale=0.1, **attrs):
    dataset = day(step, **attrs)
    counts = (np.arange(dataset.tas.size).reshape(dataset.tas.shape) + step).astype("i2")
    dataset["tas"] = dataset.tas.copy(data=counts).assign_attrs(scale_factor=scale)
    return dataset


@pytest.mark.parametrize(
    ("name", "attrs"),
    [
        ("tas", {"units": "mm/day"}),
        ("tas", {"scale_factor": 0.01}),
        ("tas", {"scale_factor": np.float32(0.01), "add_offset": np.float32(5)}),
        ("tas", {"scale_factor": None}),
        ("tas", {"_FillValue": 3}),
        ("tas", {"missing_value": 4}),
        ("time", {"calendar": "360_day", "units": "days since 2020-02-29"}),
        ("time", {"units": "hours since 1990-01-01"}),
    ],
)
def test_an_attribute_is_set_before_decoding(name, attrs):
    files = write_all([packed(0), packed(1), packed(2, scale=0.5)])
    expected = mended_by_xarray(files, name, **attrs)
    recipe = saved(files, attrs={name: attrs})
    xr.testing.assert_equal(xr.open_dataset(recipe), expected)
    chunkbook.load(recipe).convert("out.zarr")
    xr.testing.assert_equal(xr.open_zarr("out.zarr", chunks=None), expected)


def test_one_file_with_wrong_units_no_longer_refuses_the_build():
    files = write_all([day(0, units="mm/day"), day(1, units="mm"), day(2, units="mm/day")])
    before = [Path(file).read_bytes() for file in files]
    done = cli("build", "*.nc", "-o", "r.recipe", "--attr", "tas:units=mm/day", "--attr", ":title=Rain")
    assert "tas:units set to mm/day" in done.stderr and "tas:units set to mm/day" in cli("info", "r.recipe").stdout
    dataset = xr.open_dataset("r.recipe")
    assert (dataset.tas.units, dataset.title) == ("mm/day", "Rain")
    assert [Path(file).read_bytes() for file in files] == before


def test_a_float_fill_value_takes_the_type_of_its_variable():
    dataset = day(0)
    dataset.tas[0, 0, 0] = 1e20
    write("a.nc", dataset, encoding={"tas": {"_FillValue": None}})
    assert int(opened("a.nc", attrs="tas:_FillValue=1e20").tas.isnull().sum()) == 1


def test_bounds_follow_the_calendar_of_their_coordinate():
    dataset = day(59).assign(bounds=(("time", "nv"), [[59.0, 60.0]], {"calendar": "standard"}))
    dataset.time.attrs |= {"bounds": "bounds", "calendar": "standard"}
    bounds = opened(write("a.nc", dataset), attrs="time:calendar=360_day").bounds
    assert [date.isoformat()[:10] for date in bounds.values[0]] == ["2020-02-30", "2020-03-01"]


@pytest.mark.parametrize("mend", ["band_data:crs=EPSG:32633", "spatial_ref:crs_wkt=EPSG:32633"])
def test_a_tiff_without_a_crs_joins_the_others(mend):
    write_tiff("20200101.tif", image())
    write_tiff("20200102.tif", image(), crs=None)
    with pytest.raises(chunkbook.BuildError):
        chunkbook.build("*.tif")
    assert opened("*.tif", attrs=mend).band_data.rio.crs.to_epsg() == 32633


def test_a_netcdf_variable_gets_a_crs():
    assert opened(write_all([day(0), day(1)]), attrs={"tas": {"crs": "EPSG:4326"}}).tas.rio.crs.to_epsg() == 4326


@pytest.mark.parametrize("is_packed", [False, True])
def test_units_are_converted_file_by_file(is_packed):
    make = packed if is_packed else day
    files = write_all([make(0, units="K"), make(1, units="degC"), make(2, units="degF"), make(3, units="kelvin")])
    kelvin, celsius, fahrenheit, again = (xr.load_dataset(file).tas for file in files)
    expected = xr.concat([kelvin, celsius + 273.15, (fahrenheit - 32) / 1.8 + 273.15, again], "time")
    tas = opened(files, units={"tas": "K"}).tas
    assert (tas.units, tas.dtype) == ("K", expected.dtype)
    np.testing.assert_allclose(tas, expected, rtol=1e-12 if is_packed else 1e-6)


def test_a_converted_coordinate_is_exact_and_takes_its_bounds_along():
    for step, (levels, units) in enumerate([([70000, 85000], "Pa"), ([700.0, 850.0], "hPa")]):
        dataset = day(step).expand_dims(plev=levels, axis=1)
        dataset["plev_bnds"] = ("plev", "nv"), np.outer(levels, [1, 2])
        dataset.plev.attrs = {"units": units, "bounds": "plev_bnds"}
        write(f"{step}.nc", dataset)
    dataset = opened("*.nc", units="plev=hPa")
    assert dataset.plev.values.tolist() == [700, 850]
    assert dataset.plev_bnds.values.tolist() == [[700, 1400], [850, 1700]]


def test_a_temperature_difference_is_not_shifted():
    file = write("a.nc", day(0, units="degC", units_metadata="temperature: difference"))
    np.testing.assert_array_equal(opened(file, units="tas=K").tas, xr.load_dataset(file).tas)


@pytest.mark.parametrize("units", ["kg m-2 s-1", "day/mm", "", "bogus"])
def test_units_of_another_kind_are_refused_by_name(units):
    files = write_all([day(0, units="mm/day"), day(1, units=units)])
    refused = cli("build", *files, "-o", "r.recipe", "--units", "tas=mm/day")
    assert refused.returncode == 1 and "f1.nc" in refused.stderr and "--attr tas:units=" in refused.stderr


def test_a_mass_flux_becomes_a_depth_as_advised():
    file = write("a.nc", day(1, units="kg m-2 s-1"))
    tas = opened(file, attrs="tas:units=mm/s", units="tas=mm/day").tas
    np.testing.assert_allclose(tas, xr.load_dataset(file).tas * 86400, rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"attrs": "tass:units=K"}, "Did you mean 'tas'"),
        ({"attrs": "tas:unit="}, "'tas:unit' to remove"),
        ({"attrs": ":titel="}, "':titel' to remove"),
        ({"attrs": "units=K"}, "VARIABLE:ATTRIBUTE=VALUE"),
        ({"attrs": "tas:crs=nowhere"}, "is not a CRS"),
        ({"units": "tass=K"}, "Did you mean 'tas'"),
        ({"units": "tas=bogus"}, "cannot convert to 'bogus'"),
    ],
)
def test_a_slip_is_an_error(options, words):
    with pytest.raises(chunkbook.UsageError, match=words):
        chunkbook.build(write_all([day(0), day(1)]), **options)


@pytest.mark.parametrize("mend", ["tas:_FillValue=99999", "tas:_FillValue=none", "tas:scale_factor=big"])
def test_a_value_that_would_be_ignored_is_refused(mend):
    with pytest.raises(chunkbook.BuildError, match=r"a\.nc"):
        chunkbook.build(write("a.nc", packed(0)), attrs=mend)


@pytest.mark.parametrize("name", ["tas", "t"])
def test_a_renamed_variable_goes_by_either_name(name):
    t = opened(write("a.nc", day(0)), rename="tas=t", attrs=f"{name}:units=degC", units=f"{name}=K").t
    np.testing.assert_allclose(t, day(0).tas + 273.15, rtol=1e-6)


@pytest.mark.parametrize("lazy", [False, True])
def test_updates_and_lazy_reads_repeat_the_mends(lazy):
    for step in range(5):
        write(f"2020010{step + 1}.nc", day(step, units="mm" if step == 2 else "mm/day"))
    chunkbook.build("*.nc", attrs="tas:units=mm/day", units="tas=m/day", lazy=lazy).save("r.recipe")
    np.testing.assert_allclose(xr.open_dataset("r.recipe").tas, day(*range(5)).tas / 1000, rtol=1e-6)
    # A reader that knows no mends can read an indexed recipe, but must not index a lazy one's files, nor update.
    document = json.loads(zipfile.ZipFile("r.recipe").read("recipe.json"))
    assert (document["version"], document.get("requires")) == ((2, ["lazy-mends"]) if lazy else (1, None))
    assert [edit["method"] for edit in document["build"]["edits"]] == ["option attrs", "option units"]

    write("20200106.nc", day(5, units="mm"))
    tas = chunkbook.update("r.recipe").to_xarray().tas
    np.testing.assert_allclose(tas, day(*range(6)).tas / 1000, rtol=1e-6)
    chunkbook.build("*.nc", attrs="tas:units=mm/day", units="tas=m/day").save("fresh.recipe")
    assert Path("r.recipe").read_bytes() == Path("fresh.recipe").read_bytes()


def test_recipes_among_the_inputs_are_mended_too():
    files = write_all([packed(0), packed(1, scale=0.5), packed(2, units="degC"), packed(3, units="degC")])
    inputs = [saved(files[:2]), saved(files[2:])]
    expected = xr.concat([xr.load_dataset(file).tas for file in files], "time") - [[[273.15]], [[273.15]], [[0]], [[0]]]
    np.testing.assert_allclose(opened(inputs, units="tas=degC").tas, expected)
    np.testing.assert_allclose(opened(inputs[1], attrs="tas:scale_factor=1").tas, expected[2:] * 10)
    with pytest.raises(chunkbook.BuildError, match="mend them there"):
        chunkbook.build(inputs[0], attrs="tas:scale_factor=1")


@readers.needs_readers
@pytest.mark.parametrize("first_units", ["K", "degC"])
def test_gdal_sees_the_mended_values(first_units):
    files = write_all([packed(0, units=first_units), packed(1, units="degC")])
    recipe = chunkbook.build(files, attrs="tas:scale_factor=0.5", units="tas=K")
    recipe.export("a.vrt")
    script = "from osgeo import gdal; print(gdal.OpenEx('a.vrt', gdal.OF_MULTIDIM_RASTER).GetRootGroup()"
    script += ".OpenMDArray('tas').GetUnscaled().ReadAsArray().tolist())"
    np.testing.assert_allclose(json.loads(readers.run("python", "-c", script)), recipe.to_xarray().tas)


@pytest.mark.parametrize(
    "value",
    ["mm/day", "1", "0001", "1.5", "5f", '"quoted"', '"', "a, b", ["a", "b"], 1, -2.5, 1e20, np.nan, [0, 100],
     np.float32(0.01), np.int16(-999), np.uint8([1, 2]), np.uint64(2**63)],
    ids=repr,
)  # fmt: skip
def test_a_value_keeps_its_type_as_text(value):
    again = parse_attr_mend(format_attr_mend("v", "note", value)).value
    assert np.asarray(again).dtype == np.asarray(value).dtype
    np.testing.assert_array_equal(again, value)
