"""Coordinates, dimensions and attributes are edited as xarray would, with no data read."""

import json
import os
import shutil

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import chunkbook
from chunkbook.edit import recording
from chunkbook.model.options import Edit

from support import readers
from support.exported import assert_gdal_equals, assert_xarray_equals, gdal_name, in_gdal, in_xarray, is_turned
from support.helpers import LAT, LON, day, write
from support.tiff_files import GRID, image, write_tiff


class Editor:
    """A recipe with xarray's methods. Each edit passes through JSON, and is kept in `edits`."""

    def __init__(self, recipe, edits=()):
        self.recipe, self.edits = recipe, edits

    def apply(self, edit):
        edit = Edit(edit.method, json.loads(json.dumps(edit.arguments, allow_nan=False)))
        return Editor(chunkbook.Recipe(recording.apply_edit(self.recipe._dataset, edit)), (*self.edits, edit))

    def assign_coords(self, coords=None, **by_name):
        return self.apply(recording.record_assign_coords(self.recipe._dataset, coords or by_name))

    def set_coords(self, names):
        return self.apply(recording.record_set_coords(names))

    def expand_dims(self, dim=None, axis=None, **by_name):
        return self.apply(recording.record_expand_dims(dim or by_name, axis))

    def squeeze(self, dim=None, drop=False):
        return self.apply(recording.record_squeeze(dim, drop))

    def transpose(self, *dims, missing_dims="raise"):
        return self.apply(recording.record_transpose(dims, missing_dims))

    def swap_dims(self, **by_name):
        return self.apply(recording.record_swap_dims(by_name))

    def attrs_of(self, name, **attrs):
        return self.apply(recording.record_variable_attrs(name, attrs))

    def isel(self, **by_name):
        return Editor(self.recipe.isel(by_name))

    def repeated_on(self, recipe):
        editor = Editor(recipe)
        for edit in self.edits:
            editor = editor.apply(edit)
        return editor.recipe

    def reopened(self, **options):
        self.recipe.save("edited.recipe", overwrite=True)
        return xr.open_dataset("edited.recipe", **options)


def one_day(n):
    """Chunked and contiguous data, a scalar, a dimension of length 1, time bounds, and text as characters."""
    part = day(n).assign_coords(height=2.0, zlev=[5.0], run=("time", [10.0 + n]), name=("lon", np.full(6, b"ab")))
    part["tas"] = part.tas.expand_dims("zlev", 1)
    part["pr"] = day(n, salt=1).tas
    part["area"] = ("lat", "lon"), np.arange(30.0).reshape(5, 6)
    part["width"] = "lat", LAT * 2
    part["code"] = "lat", np.array([b"a", b"b", b"c", b"d", b"e"])
    part["time_bnds"] = ("time", "nv"), [[n, n + 1.0]]
    part["total"] = 7.0
    part.time.attrs["bounds"] = "time_bnds"
    return part


def write_days(days):
    for n in days:
        write(f"data/202001{n + 1:02}.nc", one_day(n), encoding={"tas": {"zlib": True, "chunksizes": (1, 1, 2, 4)}})


@pytest.fixture
def recipe():
    write_days(range(5))
    return chunkbook.build("data")


DATES = pd.date_range("1999-12-30T06", periods=5, freq="36h")
FLIPPED = xr.DataArray(np.arange(5.0), {"lat": day(0).lat[::-1]}, attrs={"units": "m", "range": [0, 4]})
EDITS = {
    "new labels": lambda d: d.assign_coords(lon=LON - 180, nv=["from", "to"]),
    "new dates": lambda d: d.assign_coords(time=DATES),
    "other calendar": lambda d: d.assign_coords(time=xr.date_range("2000-02-28", periods=5, calendar="360_day")),
    "a function": lambda d: d.assign_coords(lon=lambda d: (d.lon + 170) % 360 - 180),
    "tuples": lambda d: d.assign_coords(
        lead=("time", DATES - DATES[0]), area=(("lon", "lat"), np.full((6, 5), np.nan), {"units": "m2"})
    ),
    "scalars": lambda d: d.assign_coords(model="a b", start=np.datetime64("2020-01-01", "ns"), ok=True, height=10),
    "aligned": lambda d: d.assign_coords(depth=FLIPPED),
    "own dimension": lambda d: d.assign_coords(weight=xr.DataArray([0.5, 2], {"band": [1, 2]})),
    "set_coords": lambda d: d.set_coords(["area", "total"]).set_coords("time_bnds"),
    "bare dimension": lambda d: d.expand_dims("member"),
    "scalar to dimension": lambda d: d.expand_dims("height", axis=-1),
    "repeats": lambda d: d.expand_dims({"member": ["a", "b", "c"], "copy": 2}, axis=[-1, 0]),
    "dated dimension": lambda d: d.expand_dims(issued=DATES[:1]),
    "there and back": lambda d: d.isel(time=3, lon=2).expand_dims(["lon", "time"]),
    "squeeze": lambda d: d.squeeze(),
    "squeeze and drop": lambda d: d.isel(time=[2]).squeeze(["time", "zlev"], drop=True),
    "reverse": lambda d: d.transpose(),
    "some first": lambda d: d.transpose("lon", ..., "time", "depth", missing_dims="ignore"),
    "transpose a cut": lambda d: d.isel(lat=1, lon=slice(None, None, -2)).transpose("lon", "nv", "zlev", "time"),
    "swap": lambda d: d.swap_dims(time="run", lon="x"),
    "swap for data": lambda d: d.swap_dims(lat="width"),
    "swap for text": lambda d: d.swap_dims(lat="code"),
    "all": lambda d: d.expand_dims(m=3).transpose().isel(m=[2, 0], time=slice(1, 4)).squeeze().swap_dims(time="run"),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_reads_no_data_and_gives_what_xarray_does(recipe, name):
    expected = EDITS[name](recipe.to_xarray().load())
    shutil.move("data", "away")
    edited = EDITS[name](Editor(recipe))
    assert str(edited.recipe)
    shutil.move("away", "data")
    xr.testing.assert_identical(edited.reopened(), expected)
    xr.testing.assert_identical(edited.reopened(chunks={}).compute(), expected)


def exported(recipe, output):
    try:
        return recipe.export(output)
    except chunkbook.ExportError:
        return recipe.export(output, reencode=True)


def assert_outputs_agree(recipe):
    recipe.convert("out.zarr")
    assert_xarray_equals(xr.open_zarr("out.zarr"), recipe)
    assert_xarray_equals(in_xarray(exported(recipe, "out.json")), recipe)
    if readers.are_installed:
        report = exported(recipe, "out.vrt")
        shown = recipe.isel(lat=slice(None, None, -1)) if is_turned(report) else recipe
        assert_gdal_equals(in_gdal(gdal_name(report))[0], shown)


@pytest.mark.parametrize("name", ["tuples", "scalars", "repeats", "there and back", "reverse", "swap for data", "all"])
def test_an_edit_survives_converting_and_exporting(recipe, name):
    assert_outputs_agree(EDITS[name](Editor(recipe.drop_vars(["name", "code"]))).recipe)


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_of_a_lazy_recipe(recipe, name):
    lazy = Editor(chunkbook.build("data/*.nc", lazy=True, drop="run"))
    if "run" in EDITS[name](recipe.to_xarray()).dims:
        lazy = lazy.assign_coords(run=("time", np.arange(10.0, 15)))
    edited = EDITS[name](lazy)
    expected = EDITS[name](lazy.recipe.to_xarray().load())
    xr.testing.assert_identical(edited.reopened(), expected)
    xr.testing.assert_identical(chunkbook.Recipe(edited.recipe._indexed_dataset(quiet=True)).to_xarray(), expected)


def test_a_lazy_recipe_refuses_labels_that_are_in_unread_files():
    for n in range(5):
        write(f"2020010{n + 1}.nc", day(n).assign(count=("time", [n * n])))
    lazy = chunkbook.build("*.nc", lazy=True)
    for edit in (lambda: Editor(lazy).swap_dims(time="count"), lambda: lazy.sel(count=4)):
        with pytest.raises(chunkbook.UsageError, match=r"(?s)a lazy recipe cannot.*chunkbook\.update\(\)"):
            edit()


def test_edits_repeat_on_a_longer_archive(recipe):
    def edit(d):
        return d.assign_coords(lon=LON - 180).squeeze().expand_dims(member=[1]).transpose(..., "time")

    edited = edit(Editor(recipe))
    write_days([5, 6])
    longer = chunkbook.build("data")
    xr.testing.assert_identical(edited.repeated_on(longer).to_xarray(), edit(longer.to_xarray()))


@pytest.mark.parametrize("has_labels", [True, False])
def test_assigned_labels_are_not_repeated_on_other_cells(has_labels):
    def build(days):
        files = [write(f"f{n}.nc", day(n) if has_labels else day(n).drop_vars("time")) for n in days]
        return chunkbook.build(files, dim="time")

    edited = Editor(build([0, 1, 2])).assign_coords(time=DATES[:3])
    xr.testing.assert_identical(edited.repeated_on(build([0, 1, 2])).to_xarray(), edited.recipe.to_xarray())
    for days in ([1, 2, 3], [0, 1, 2, 3]):
        with pytest.raises(chunkbook.UsageError, match="cells have changed"):
            edited.repeated_on(build(days))


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda d: d.assign_coords(lon=[1, 2]), "'lon'"),
        (lambda d: d.assign_coords(nv=[1, 2, 3]), "has 3 values along 'nv'"),
        (lambda d: d.assign_coords(nv=1), "both a dimension and a single value"),
        (lambda d: d.assign_coords(odd=1j), "type complex"),
        (lambda d: d.assign_coords({"a b": 1}), "without spaces"),
        (lambda d: d.assign_coords({"g/a": 1}), "no group 'g'"),
        (lambda d: d.set_coords("salt"), "has no 'salt'"),
        (lambda d: d.expand_dims("time"), "exists already"),
        (lambda d: d.expand_dims("area"), "has dimensions"),
        (lambda d: d.expand_dims(height=3), "single value"),
        (lambda d: d.expand_dims(member=0), "1 or more"),
        (lambda d: d.expand_dims("member", axis=3), "does not suit"),
        (lambda d: d.squeeze("time"), "has the length 2"),
        (lambda d: d.transpose("lat", "lon"), "the order lacks"),
        (lambda d: d.transpose("depth", ...), "no dimension 'depth'"),
        (lambda d: d.swap_dims(lat="area"), "cannot take the place"),
        (lambda d: d.swap_dims(lat="nv"), "is taken"),
        (lambda d: d.attrs_of("tas", unit=None), "no such attribute"),
        (lambda d: d.attrs_of("tas", scale_factor="2"), "not a finite number"),
        (lambda d: d.attrs_of("tas", _FillValue=1e300), "float32 cannot hold"),
        (lambda d: d.attrs_of("time", units="days since then"), "'units' of 'time'"),
        (lambda d: d.apply(Edit("squeeze", {"dims": 3})), "malformed"),
        (lambda d: d.apply(Edit("roll", {})), "Upgrade"),
    ],
)
def test_wrong_edits(edit, words):
    with pytest.raises(chunkbook.UsageError, match=words):
        edit(Editor(chunkbook.build([write(f"{n}.nc", one_day(n)) for n in range(2)])))


GROUP_EDITS = {
    "transpose": lambda d: d.transpose("lon", ...),
    "squeeze": lambda d: d.squeeze(drop=True),
    "expand_dims": lambda d: d.expand_dims("height"),
    "swap_dims": lambda d: d.swap_dims(time="run"),
    "assign_coords": lambda d: d.assign_coords(lon=LON + 1, rank=("lat", np.arange(5))),
    "set_coords": lambda d: d.set_coords("area"),
}


@pytest.mark.parametrize("name", GROUP_EDITS)
def test_a_bare_name_matches_in_every_group(name):
    for n in range(2):
        xr.DataTree.from_dict({"a": one_day(n), "b": one_day(n + 5)}).to_netcdf(f"{n}.nc", engine="netcdf4")
    recipe = chunkbook.build("*.nc")
    edited = GROUP_EDITS[name](Editor(recipe))
    for group in "ab":
        xr.testing.assert_identical(edited.reopened(group=group), GROUP_EDITS[name](recipe.to_xarray(group=group)))


def test_a_path_names_one_group():
    xr.DataTree.from_dict({"/": day(0).coords.to_dataset(), "a": day(0), "b": day(0)}).to_netcdf("f.nc")
    edited = Editor(chunkbook.build("f.nc")).expand_dims({"a/member": [1, 2]}).attrs_of("b/tas", units="C")
    tree = edited.assign_coords({"b/rank": ("lat", np.arange(5))}).recipe.to_datatree()
    assert (tree.a.tas.dims, tree.a.tas.units) == (("member", "time", "lat", "lon"), "K")
    assert (tree.b.tas.ndim, tree.b.tas.units, "rank" in tree.b.coords, "rank" in tree.a.coords) == (3, "C", 1, 0)


def test_a_geotransform_goes_when_it_no_longer_fits():
    crs = (), 0, {"GeoTransform": "-5 10 0 -25 0 10"}
    raster = Editor(chunkbook.build(write("a.nc", day(0, grid_mapping="crs").assign_coords(crs=crs))))
    assert "GeoTransform" in raster.expand_dims("member").recipe.to_xarray().crs.attrs
    for edited in (raster.transpose(), raster.assign_coords(lon=LON + 5)):
        assert "GeoTransform" not in edited.recipe.to_xarray().crs.attrs
    rotated = Editor(chunkbook.build(write_tiff("b.tif", image(), transform=GRID * GRID.rotation(20))))
    with pytest.raises(chunkbook.UsageError, match="lose its place on the map"):
        rotated.transpose()


def write_packed(scales, dtypes=("i2", "i2", "i2")):
    """A file for each scale, whose `missing_value` is 3. A scale of None leaves the variable out of that file."""
    for n, (scale, dtype) in enumerate(zip(scales, dtypes, strict=False)):
        part = day(n + 58).rename(tas="other")
        if scale is not None:
            stored = (np.arange(30).reshape(1, 5, 6) - 5 + n).astype(dtype)
            part["v"] = part.other.dims, stored, {"scale_factor": scale, "missing_value": stored.dtype.type(3)}
        write(f"data/2020010{n + 1}.nc", part)
    return chunkbook.build("data")


def files_with(name, attrs):
    """What xarray gives for copies of the files that have these attributes."""
    shutil.copytree("data", "mended")
    files = [f"mended/{file}" for file in sorted(os.listdir("mended"))]
    for file in files:
        with netCDF4.Dataset(file, "a") as nc:
            for key, value in attrs.items() if name in nc.variables else ():
                nc[name].delncattr(key) if value is None else nc[name].setncattr(key, value)
    return xr.concat(map(xr.load_dataset, files), "time", data_vars="all")


@pytest.mark.parametrize("scales", [(0.5, 0.5, 0.5), (0.5, 0.25, 2.0), (0.5, None, 0.5)], ids=["same", "mixed", "gap"])
@pytest.mark.parametrize(
    "attrs",
    [{"scale_factor": 4.0}, {"add_offset": 100.0, "units": "mm"}, {"scale_factor": None}, {"missing_value": 7}],
    ids=["scale", "offset", "no scale", "missing"],
)
def test_packing_is_as_if_the_files_had_it(scales, attrs):
    edited = Editor(write_packed(scales)).attrs_of("v", **attrs)
    xr.testing.assert_identical(edited.reopened().v, files_with("v", attrs).v)
    if "add_offset" in attrs or "missing_value" in attrs:
        assert_outputs_agree(edited.recipe)
    halves = [edited.recipe.isel(time=[0]), edited.recipe.isel(time=[1, 2])]
    xr.testing.assert_equal(chunkbook.concat(halves).to_xarray(), edited.recipe.to_xarray())


def test_a_fill_value_takes_the_type_of_its_variable():
    stored = day(0).assign(tas=lambda d: d.tas.where(d.lat > 0, np.float32(1e20)))
    edited = Editor(chunkbook.build(write("f.nc", stored))).attrs_of("tas", _FillValue=1e20)
    xr.testing.assert_equal(edited.reopened().tas, xr.decode_cf(day(0)).tas.where(stored.lat > 0))


@pytest.mark.parametrize("attrs", [{"calendar": "noleap"}, {"units": "hours since 1999-01-01"}])
def test_time_units_are_as_if_the_files_had_them(attrs):
    write_days([58, 59, 60])
    ours = Editor(chunkbook.build("data")).attrs_of("time", **attrs).reopened()
    xr.testing.assert_identical(ours[["pr", "time_bnds"]], files_with("time", attrs)[["pr", "time_bnds"]])


def test_what_the_recipe_has_converted_cannot_be_reinterpreted():
    for n in (1, 2):
        clock = {"units": f"days since 2020-0{n + 1}-01"}
        part = day(0).assign_coords(time=("time", [0.0], clock))
        write(f"epochs/{n}.nc", part.assign(seen=(part.tas.dims, np.ones((1, 5, 6)), clock)))
    epochs = Editor(chunkbook.build("epochs"))
    for name in ("time", "seen"):
        with pytest.raises(chunkbook.UsageError, match=f"(?s)'calendar' of '{name}'.*assign_coords"):
            epochs.attrs_of(name, calendar="noleap")
    assert epochs.attrs_of("time", long_name="Time").reopened().time.long_name == "Time"
    with pytest.raises(chunkbook.UsageError, match="need a fill value"):
        Editor(write_packed((0.5, None, 0.5))).attrs_of("v", missing_value=None)


def test_the_packing_of_a_lazy_recipe():
    write_packed([0.5] * 5, ["i2"] * 5)
    lazy = Editor(chunkbook.build("data/*.nc", lazy=True))
    xr.testing.assert_equal(lazy.attrs_of("v", add_offset=9.0).reopened().v, files_with("v", {"add_offset": 9.0}).v)
    write_packed([0.5, 1.0, 1.0, 1.0, 2.0], ["i2"] * 5)
    with pytest.raises(chunkbook.UsageError, match="a lazy recipe cannot"):
        Editor(chunkbook.build("data/*.nc", lazy=True)).attrs_of("v", add_offset=9.0)
