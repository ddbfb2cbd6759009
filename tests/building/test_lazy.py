"""Templates, and recipes that index their files when they are read."""

import io
import os
import pickle
import threading
import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import cftime
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import chunkbook
from chunkbook import spelling

from support.grib_files import grib, message
from support.helpers import CORPUS, assert_selections_match, cli, day, needs_corpus, refusal, write
from support.tiff_files import write_tiff

TEMPLATE, DAYS = "{time:%Y%m}/sst.{time:%Y%m%d}.nc", {"time": "2020-01-01/2020-02-09/1D"}


def name_of(n):
    return (datetime(2020, 1, 1) + timedelta(n)).strftime("%Y%m/sst.%Y%m%d.nc")


def at_noon(n, **options):
    dataset = day(n + 0.5, **options).assign(mask=(("lat", "lon"), np.ones((5, 6), "i1")))
    dataset["time_bnds"] = ("time", "nv"), [[n, n + 1.0]]
    dataset.time.attrs["bounds"] = "time_bnds"
    return dataset


@pytest.fixture
def archive():
    for n in range(40):
        write(name_of(n), at_noon(n), encoding={"tas": {"zlib": n % 2, "chunksizes": (1, 1 + n % 3, 4)}})
    return chunkbook.build("*/*.nc").to_xarray().load()


def lazily(inputs=TEMPLATE, ranges=DAYS, **options):
    chunkbook.build(inputs, range=ranges, lazy=True, **options).save("lazy.recipe", overwrite=True)
    return xr.open_dataset("lazy.recipe", cache=False)


def test_a_template_needs_no_listing(archive, serve, tmp_path):
    server = serve(tmp_path)
    result = cli("build", f"{server.url}/{TEMPLATE}", "--range", f"time={DAYS['time']}", "-o", "a.recipe")
    assert result.returncode == 0 and len({name for name, _, _ in server.served}) == 40
    xr.testing.assert_equal(xr.open_dataset("a.recipe"), archive)


def test_absent_files_are_listed_together_or_left_out(archive, serve, tmp_path):
    os.remove(name_of(3)), os.remove(name_of(35))
    url = f"{serve(tmp_path).url}/{TEMPLATE}"
    assert all(words in refusal(url, range=DAYS) for words in ("2 of 40", "20200104", "20200205"))
    with pytest.warns(chunkbook.ChunkbookWarning):
        recipe = chunkbook.build(url, range=DAYS, on_error="skip")
    xr.testing.assert_equal(recipe.to_xarray(), archive.drop_isel(time=[3, 35]))
    assert len(recipe.info()["dimensions"]["time"]["gaps"]) == 2


def test_ranges_label_files_that_have_no_coordinate():
    for member in (1, 2, 3):
        for month in (1, 2):
            write(f"m{member:02}/{month}.nc", day(0, salt=member * 10 + month).isel(time=0, drop=True))
    ranges = ["member=1/3/1", "time=2021-01/2021-02/1M"]
    ours = chunkbook.build("m{member:02d}/{time:%-m}.nc", range=ranges).to_xarray()
    assert ours.tas.sel(member=2, time="2021-02-01", lat=0, lon=0) == 22 and ours.tas.shape == (3, 2, 5, 6)


@pytest.mark.parametrize("lazy", [False, True])
def test_numbers_that_only_count_the_files_of_a_series_are_no_dimension(lazy):
    for n in range(5):
        write(f"part{n}.nc", day(2 * n, 2 * n + 1)), write(f"member{n}.nc", day(0, 1, salt=n))
    ours = chunkbook.build("part{n}.nc", range="n=0/4/1", lazy=lazy).to_xarray()
    xr.testing.assert_equal(ours, xr.decode_cf(day(*range(10))))
    members = chunkbook.build("member{n}.nc", range="n=0/4/1", lazy=lazy).to_xarray()
    assert members.tas.sel(lat=0, lon=0).values.tolist() == [[n, 100 + n] for n in range(5)]


def test_update_takes_a_longer_range(archive):
    chunkbook.build(TEMPLATE, range="time=2020-01-01/2020-01-09/1D").save("a.recipe")
    assert "31 new" in cli("update", "a.recipe", "--range", f"time={DAYS['time']}").stderr
    xr.testing.assert_equal(xr.open_dataset("a.recipe"), archive)


@pytest.mark.parametrize(
    "inputs, ranges, words",
    [
        (TEMPLATE, None, "Add --range time="),
        ("a.nc", DAYS, "no input holds {time}"),
        (TEMPLATE, "time=2020-01-01/2020-02-01", "NAME=START/END/STEP"),
        (TEMPLATE, "time=2020-01-01/2020-02-01/1m", "M (months)"),
        (TEMPLATE, "time=2020-01-01/2020-02-01/0D", "NAME=START/END/STEP"),
        (TEMPLATE, "time=2021-01-01/2020-02-01/1D", "ends before"),
        (TEMPLATE, "time=2000-01-01/2020-02-01/1s", "more than"),
        (TEMPLATE, "time=2000/2020/1", "give a step such as 1D"),
    ],
)
def test_wrong_ranges(inputs, ranges, words):
    with spelling.command_line(), pytest.raises(chunkbook.UsageError) as caught:
        chunkbook.build(inputs, range=ranges)
    assert words in str(caught.value)


def test_only_the_ends_and_what_is_asked_for_are_read(archive, serve, tmp_path):
    server = serve(tmp_path)
    ours = lazily(f"{server.url}/{TEMPLATE}")
    ends = {"sst.20200101.nc", "sst.20200209.nc"}
    assert {name for name, _, _ in server.served} == ends
    xr.testing.assert_equal(ours.time_bnds, archive.time_bnds)
    xr.testing.assert_equal(ours.sel(time="2020-01-20"), archive.sel(time="2020-01-20"))
    assert {name for name, _, _ in server.served} == ends | {"sst.20200120.nc"}
    xr.testing.assert_equal(pickle.loads(pickle.dumps(ours)).chunk(time=7).compute(), archive)
    assert_selections_match(np.random.default_rng(0), ours.tas.variable, archive.tas.values)


def test_info_says_what_is_assumed_and_update_completes(archive):
    lazily()
    shown = cli("info", "lazy.recipe").stdout
    assert "2 of 40 files" in shown and "time_bnds" in shown.partition("Assumed")[2]
    assert "0 new, 0 changed" in cli("update", "lazy.recipe").stderr
    assert chunkbook.load("lazy.recipe").info()["lazy"] is None
    xr.testing.assert_equal(xr.open_dataset("lazy.recipe"), archive)


def test_edits_and_moves(archive, tmp_path):
    lazily()
    os.mkdir("moved"), os.rename("202001", "moved/202001"), os.rename("202002", "moved/202002")
    recipe = chunkbook.load("lazy.recipe").relocate(tmp_path, "moved")
    for picks in ({"time": [9, 4, 4, 30], "lat": slice(None, None, -2)}, {"time": 7, "lon": 2}):
        recipe.isel(picks).rename(tas="t", time="date").save("cut.recipe", overwrite=True)
        expected = archive.isel(picks).rename(tas="t", time="date")
        xr.testing.assert_equal(xr.open_dataset("cut.recipe").t, expected.t)
        chunkbook.load("cut.recipe").export("cut.json", reencode=True, overwrite=True)
        np.testing.assert_array_equal(xr.open_dataset("cut.json", engine="kerchunk").t, expected.t)


def test_other_jobs_complete_the_index(archive):
    lazily()
    recipe = chunkbook.load("lazy.recipe")
    recipe.convert("a.zarr")
    xr.testing.assert_equal(xr.open_zarr("a.zarr"), archive)
    xr.testing.assert_equal(chunkbook.concat([recipe, recipe]).to_xarray(), archive)
    assert recipe.verify(deep=True) == {} and "lazy recipe" in refusal("lazy.recipe")
    os.remove(name_of(5))
    assert [os.path.relpath(file) for file in recipe.verify()] == [name_of(5)]


@pytest.mark.parametrize(
    "odd, words",
    [
        (at_noon(5).assign_coords(time=day(5).time.assign_attrs(bounds="time_bnds")), "assumed 2020-01-06T12:00:00"),
        (at_noon(6), "its time"),
        (at_noon(0), "supplies no data"),
        (at_noon(5, lat=np.arange(5.0)), "'lat' differs"),
        (at_noon(5, units="C"), "units"),
        (at_noon(5, scale_factor=2.0), "packing"),
        (at_noon(5).drop_vars("tas"), "supplies no data"),
        (at_noon(5).assign(mask=lambda d: d.mask * 2), "'mask'"),
    ],
    ids=["midnight", "next-day", "first-day", "grid", "units", "packing", "variable", "static"],
)
def test_a_file_that_is_not_as_assumed_is_refused_when_read(archive, odd, words):
    write(name_of(5), odd)
    ours = lazily()
    xr.testing.assert_equal(ours.tas[4], archive.tas[4])
    with pytest.raises(chunkbook.ChunkbookError) as caught:
        ours.tas[5].load()
    assert words in str(caught.value) and "20200106" in str(caught.value)
    if isinstance(caught.value, chunkbook.BuildError):
        assert os.path.abspath(name_of(5)) in caught.value.problems[0].files
    else:
        assert caught.value.location == os.path.abspath(name_of(5))


def test_flips_and_epochs_are_followed(archive):
    other = at_noon(5).isel(lat=slice(None, None, -1))
    other = other.assign_coords(time=("time", [12], {"units": "hours since 2020-01-06", "bounds": "time_bnds"}))
    write(name_of(5), other.assign(time_bnds=(("time", "nv"), [[0, 24]])))
    xr.testing.assert_equal(lazily(), archive)


@pytest.mark.parametrize("odd", [range(1, 7), range(1, 8), [0], [3]], ids=["middle", "rest", "first", "one"])
@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.isel(lat=slice(None, None, -1)),
        lambda d: d.isel(lon=[3, 4, 5, 0, 1, 2]),
        lambda d: d.transpose("lon", "time", "lat").isel(lat=slice(None, None, -1)),
    ],
    ids=["flipped", "rolled", "transposed"],
)
def test_the_order_of_axes_does_not_depend_on_which_files_are_read(change, odd):
    for n in range(8):
        write(name_of(n), change(day(n)) if n in odd else day(n), encoding={"tas": {"zlib": n % 2}})
    ours = lazily("*/*.nc", None).tas
    expected = xr.decode_cf(day(*range(8))).tas.reindex_like(ours).transpose(*ours.dims)
    for picks in ({"time": 3}, {}, {"time": 3, "lat": [0, 1]}):
        xr.testing.assert_equal(ours.isel(picks), expected.isel(picks))
    chunkbook.load("lazy.recipe").isel(time=slice(1, 7), lat=slice(1, 3)).convert("cut.zarr")
    xr.testing.assert_equal(xr.open_zarr("cut.zarr").tas, expected.isel(time=slice(1, 7), lat=slice(1, 3)))


def test_an_export_is_of_the_files_that_the_recipe_shows_and_reads_no_others(archive, serve, tmp_path):
    os.remove(name_of(2)), os.remove(name_of(11))
    server = serve(tmp_path)
    recipe = chunkbook.build(f"{server.url}/{TEMPLATE}", range=DAYS, lazy=True, on_error="skip")
    recipe.isel(time=slice(10, 13)).convert("cut.zarr")
    assert len(server.tries) == 5
    expected = archive.assign(tas=archive.tas.where(archive.time != archive.time[11])).isel(time=slice(10, 13))
    xr.testing.assert_equal(xr.open_zarr("cut.zarr"), expected)

    recipe = chunkbook.build("202002/*.nc", lazy=True)
    write(name_of(40), at_noon(40))
    xr.testing.assert_equal(chunkbook.concat([recipe]).to_xarray(), archive.isel(time=slice(31, None)))


def test_a_remote_recipe_does_not_complete_itself_from_local_inputs(archive, serve, tmp_path):
    url = serve(tmp_path).url
    Path("list.txt").write_text("".join(f"{url}/{name_of(n)}\n" for n in range(5)))
    lazily("@list.txt", None)
    with zipfile.ZipFile("lazy.recipe") as recipe, zipfile.ZipFile("forged.recipe", "w") as forged:
        for name in recipe.namelist():
            data = io.BytesIO(recipe.read(name))
            if name == "inputs.parquet":
                table = pd.read_parquet(data).assign(location=str(tmp_path / "202002"), pattern="")
                table.to_parquet(data := io.BytesIO())
            forged.writestr(name, data.getvalue())
    assert chunkbook.concat([f"{url}/forged.recipe"]).sources == [f"{url}/{name_of(n)}" for n in range(5)]


def test_a_refusal_names_the_one_odd_file_among_many(archive):
    write(name_of(17), at_noon(17).assign(tas=lambda d: d.tas.expand_dims(level=[1])))
    with pytest.raises(chunkbook.ChunkbookError, match="20200118"):
        lazily().load()
    for n in range(1, 7):
        levels = (300, 500, 850) if n == 3 else (500, 850)
        grib(f"g_2024010{n}.grib2", *[message(dataDate=20240100 + n, level=level) for level in levels])
    with pytest.raises(chunkbook.SourceError, match=r"g_20240103\.grib2: its isobaricInhPa"):
        lazily("*.grib2", None).load()


def test_float32_times_are_those_of_the_files():
    for hour in range(1, 12):
        time = "time", np.array([43829 + hour / 24], "f4"), {"units": "days since 1900-01-01"}
        write(f"20200101{hour:02}.nc", day(hour).assign_coords(time=time))
    ours = lazily("{time:%Y%m%d%H}.nc", "time=2020-01-01T01/2020-01-01T11/1h")
    xr.testing.assert_equal(ours, chunkbook.build("*.nc").to_xarray())


@pytest.mark.parametrize("calendar", ["standard", "noleap"])
@pytest.mark.parametrize("every, share", [("D", 0.5), ("MS", 0), ("MS", 0.5), ("YS", 0.5)])
def test_yearly_files(calendar, every, share):
    for year in range(2001, 2007):
        edges = xr.date_range(str(year), str(year + 1), freq=every, calendar=calendar, use_cftime=True)
        edges = cftime.date2num(list(edges), "days since 2020-01-01", calendar)
        dataset = day(*edges[:-1] + share * np.diff(edges))
        dataset.time.attrs["calendar"] = calendar
        write(f"{year}.nc", dataset)
    xr.testing.assert_equal(lazily("{time:%Y}.nc", "time=2001/2006/1Y"), chunkbook.build("*.nc").to_xarray())


@needs_corpus
def test_real_oisst_days():
    name = f"{CORPUS}/series/oisst/oisst-avhrr-v02r01.{{}}.nc"
    ours = lazily(name.format("{time:%Y%m%d}"), "time=1981-09-01/2024-07-24/1D")
    xr.testing.assert_equal(ours.sel(time=slice("2022-09-13", "2022-09-13")), xr.open_dataset(name.format(20220913)))


def test_a_template_with_a_glob_lists_each_folder_once_and_may_have_gaps(archive, serve, tmp_path):
    os.remove(name_of(3)), os.remove(name_of(35))
    server = serve(tmp_path)
    url, ranges = f"{server.url}/{{time:%Y%m}}/sst.{{time:%Y%m%d}}*.nc", "time=2020-01-01/2020-03-01/1D"
    with spelling.command_line():
        said = refusal(url, range=ranges)
    assert all(words in said for words in ("23 of 61", "20200104", "--on-error skip"))
    assert server.tries["202001"] == 1
    with pytest.warns(chunkbook.ChunkbookWarning, match="20200205"):
        recipe = chunkbook.build(url, range=ranges, on_error="skip")
    xr.testing.assert_equal(recipe.to_xarray(), archive.drop_isel(time=[3, 35]))


def test_absent_files(archive):
    os.remove(name_of(5)), os.remove(name_of(39))
    assert "20200209" in refusal(TEMPLATE, range=DAYS, lazy=True)
    with pytest.raises(chunkbook.SourceNotFound, match=r'(?s)20200106.*chunkbook.update\(\) with on_error="skip"'):
        lazily(ranges="time=2020-01-01/2020-02-08/1D").load()
    with pytest.warns(chunkbook.ChunkbookWarning, match="20200209"):
        ours = lazily(on_error="skip")
    xr.testing.assert_equal(ours.tas, archive.tas.where(archive.time != archive.time[5])[:39])


@pytest.mark.parametrize("stamps", ["middle", "fifteenth", "daily"])
@pytest.mark.parametrize("ranges", ["time=2020-01/2020-12/1M", None], ids=["template", "glob"])
def test_monthly_files(stamps, ranges):
    for start in pd.date_range("2020-01-01", periods=12, freq="MS"):
        first, length = start.day_of_year - 1, start.days_in_month
        steps = {"middle": [first + length / 2], "fifteenth": [first + 14], "daily": range(first, first + length)}
        write(f"sst_{start:%Y%m}.nc", day(*steps[stamps]))
    ours = lazily("sst_{time:%Y%m}.nc" if ranges else "*.nc", ranges)
    xr.testing.assert_equal(ours, chunkbook.build("*.nc").to_xarray())


def test_tiffs_and_numbers():
    for n in range(5):
        write_tiff(f"{n}_2020010{n + 1}.tif", np.full((1, 4, 4), n, "i2"))
    xr.testing.assert_equal(lazily("*.tif", None), chunkbook.build("*.tif").to_xarray())
    ours = lazily("{member}_*.tif", "member=0/4/1", coord=None)
    np.testing.assert_array_equal(ours.band_data[:, 0, 0], ours.member)


def test_times_that_follow_no_rule_are_refused():
    for n, step in enumerate([0, 1, 2, 3, 4.25]):
        write(name_of(n), day(step))
    with pytest.raises(chunkbook.BuildError) as caught:
        chunkbook.build("*/*.nc", lazy=True)
    (problem,) = caught.value.problems
    assert list(problem.files) == [os.path.abspath(name_of(n)) for n in (0, 4)]
    assert problem.remedy == "Build without lazy=True."
    assert "Build without --lazy." in cli("build", "*/*.nc", "--lazy", "-o", "a.recipe").stderr


def test_two_files_of_one_date_are_named():
    files = [write(f"{name}.nc", day(n)) for n, name in enumerate(["a20200101", "a20200102", "b20200102", "a20200103"])]
    with pytest.raises(chunkbook.BuildError) as caught:
        chunkbook.build(files, lazy=True)
    assert list(caught.value.problems[0].files) == [os.path.abspath(file) for file in files[1:3]]


def failing(server, name, fault):
    server.fault = lambda request, asked, nth: fault if asked == name else None


@pytest.mark.parametrize("fault", [500, 401, "login"])
def test_a_file_that_is_out_of_reach_is_never_a_gap(archive, serve, tmp_path, fault):
    server = serve(tmp_path)
    url, options = f"{server.url}/{TEMPLATE}", {"retries": 0}
    recipe = chunkbook.build(url, range=DAYS, lazy=True, on_error="skip", storage_options=options)
    ours = recipe.to_xarray(cache=False)
    failing(server, "sst.20200106.nc", fault)
    earlier_threads = set(threading.enumerate())
    for read in (ours.tas[4:7].load, lambda: recipe.isel(time=slice(4, 7)).convert("cut.zarr")):
        with pytest.raises(chunkbook.SourceUnavailable) as caught:
            read()
        assert caught.value.location == f"{server.url}/{name_of(5)}"
        assert not [each for each in set(threading.enumerate()) - earlier_threads if "chunkbook_" in each.name]
    assert list(recipe.verify()) == [f"{server.url}/{name_of(5)}"]
    failing(server, "sst.20200106.nc", None)
    xr.testing.assert_equal(ours.tas[4:7], archive.tas[4:7])


@pytest.mark.parametrize("fault", [500, 401, "login"])
def test_an_end_that_is_out_of_reach_does_not_shorten_the_series(archive, serve, tmp_path, fault):
    server = serve(tmp_path)
    failing(server, "sst.20200209.nc", fault)
    options = {"range": DAYS, "lazy": True, "on_error": "skip", "storage_options": {"retries": 0}}
    with pytest.raises(chunkbook.SourceUnavailable, match="20200209"):
        chunkbook.build(f"{server.url}/{TEMPLATE}", **options)


def test_a_damaged_file_or_a_lost_anchor_is_no_gap(archive):
    Path(name_of(5)).write_bytes(b"")
    ours = lazily(on_error="skip")
    with pytest.raises(chunkbook.SourceError, match="20200106") as caught:
        ours.tas[5].load()
    assert type(caught.value) is chunkbook.SourceError
    write(name_of(0), at_noon(0, salt=1))
    with pytest.raises(chunkbook.SourceChanged, match="20200101"):
        xr.open_dataset("lazy.recipe").tas[7].load()
    os.remove(name_of(0))
    with pytest.raises(chunkbook.SourceNotFound, match="20200101"):
        xr.open_dataset("lazy.recipe").tas[7].load()


def test_what_cannot_be_foreseen_is_listed():
    for n in range(5):
        write(name_of(n), day(n).assign(note=("time", np.array([f"n{n}"], object))))
    with pytest.warns(chunkbook.ChunkbookWarning, match="note"):
        assert "note" not in lazily("*/*.nc", None)
    assert list(chunkbook.update("lazy.recipe").to_xarray().note.values) == [f"n{n}" for n in range(5)]
