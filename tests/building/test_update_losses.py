"""An update loses no file that its server has not said to be absent."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest

import chunkbook

from support.emulators import s3_error
from support.helpers import LAT, cli, day, write

QUICK = {"retries": 0}
MAINTENANCE = b"<html><body><h1>Down for maintenance</h1><a href='/status'>status</a></body></html>"


@pytest.fixture
def server(serve):
    for step in range(6):
        write(f"www/{2020 + step // 3}/d{step}.nc", day(step))
    return serve("www")


def saved(inputs, **options):
    chunkbook.build(inputs, on_error="skip", **options).save("r.recipe")
    return Path("r.recipe").read_bytes()


def names(recipe):
    return [source.rpartition("/")[2] for source in recipe.sources]


def inputs_of(server, kind):
    if kind == "glob":
        return {"inputs": f"{server.url}/*/*.nc"}
    if kind == "template":
        return {"inputs": f"{server.url}/2020/d{{n}}.nc", "range": "n=0/2/1"}
    if kind == "lazy":
        for step in range(5):
            write(f"www/202001{step + 1:02}{'d1' if step == 1 else ''}.nc", day(step))
        return {"inputs": f"{server.url}/2020*.nc", "lazy": True}
    return {"inputs": [f"{server.url}/2020/d{step}.nc" for step in range(3)]}


@pytest.mark.parametrize("kind", ["glob", "template", "urls", "lazy"])
@pytest.mark.parametrize("fault", [500, 502, 401, 403, "login", "drop"])
def test_a_known_file_that_is_out_of_reach_stops_the_update(server, kind, fault):
    before = saved(**inputs_of(server, kind))
    server.fault = lambda request, name, nth: fault if name.endswith("d1.nc") else None
    with pytest.raises(chunkbook.BuildError) as caught:
        chunkbook.update("r.recipe", storage_options=QUICK)
    (problem,) = caught.value.problems
    assert [file[-5:] for file in problem.files] == ["d1.nc"]
    assert Path("r.recipe").read_bytes() == before


def test_the_way_out_is_to_exclude_it(server):
    saved(f"{server.url}/*/*.nc")
    server.fault = lambda request, name, nth: 403 if name == "d1.nc" else None
    refused = cli("update", "r.recipe")
    assert refused.returncode == 1 and "--exclude" in refused.stderr
    done = cli("update", "r.recipe", "--exclude", "d1.nc", "--quiet")
    assert done.returncode == 0 and "1 file gone" in done.stderr and "d1.nc" in done.stderr


def test_a_known_file_that_is_damaged_stops_the_update():
    files = [write(f"d{step}.nc", day(step)) for step in range(3)]
    before = saved("*.nc")
    Path(files[1]).write_text('{"error": "token expired"}')
    with pytest.raises(chunkbook.BuildError, match=r"d1\.nc"):
        chunkbook.update("r.recipe")
    assert Path("r.recipe").read_bytes() == before


def test_a_new_file_that_is_out_of_reach_is_skipped_and_tried_again(server):
    saved(f"{server.url}/*/*.nc")
    write("www/2021/d6.nc", day(6))
    write("www/2021/d7.nc", day(7))
    server.fault = lambda request, name, nth: 500 if name == "d6.nc" else None
    with pytest.warns(chunkbook.ChunkbookWarning, match="d6.nc"):
        assert names(chunkbook.update("r.recipe", storage_options=QUICK))[-2:] == ["d5.nc", "d7.nc"]
    server.fault = lambda request, name, nth: None
    assert len(chunkbook.update("r.recipe").sources) == 8


@pytest.mark.parametrize("pattern", ["*/*.nc", "**/d*.nc"])
def test_files_that_a_maintenance_page_hides_are_kept(server, pattern, monkeypatch):
    before = saved(f"{server.url}/{pattern}")
    handler = server.RequestHandlerClass.func
    real_listing = handler.send_listing

    def listing(request, path):
        return request.answer(200, MAINTENANCE) if path.name == "2020" else real_listing(request, path)

    monkeypatch.setattr(handler, "send_listing", listing)
    done = cli("update", "r.recipe", "--quiet")
    assert "2020" in done.stderr
    assert Path("r.recipe").read_bytes() == before


def test_a_file_that_a_listing_lacks_is_asked_for(server, monkeypatch):
    saved(f"{server.url}/2020/")
    handler = server.RequestHandlerClass.func
    monkeypatch.setattr(handler, "send_listing", lambda request, path: request.answer(200, b"<a href=d2.nc>d2</a>"))
    os.remove("www/2020/d0.nc")
    with pytest.warns(chunkbook.ChunkbookWarning) as caught:
        assert names(chunkbook.update("r.recipe")) == ["d1.nc", "d2.nc"]
    gone, kept = (str(warning.message) for warning in caught)
    assert "gone" in gone and "d0.nc" in gone
    assert "kept" in kept and "d1.nc" in kept

    server.fault = lambda request, name, nth: 502 if name == "d1.nc" else None
    with pytest.raises(chunkbook.BuildError, match=r"d1\.nc"):
        chunkbook.update("r.recipe", storage_options=QUICK)


def test_a_folder_without_a_listing_does_not_lose_its_files(server):
    before = saved(f"{server.url}/{{year}}/*.nc", range="year=2020/2021/1")
    server.fault = lambda request, name, nth: 404 if name == "2020" else None
    with pytest.raises(chunkbook.SourceUnavailable, match="2020"):
        chunkbook.update("r.recipe")
    assert Path("r.recipe").read_bytes() == before
    shutil.rmtree("www/2020")
    with pytest.warns(chunkbook.ChunkbookWarning):
        assert names(chunkbook.update("r.recipe")) == ["d3.nc", "d4.nc", "d5.nc"]


@pytest.mark.parametrize("kind", ["glob", "template", "urls"])
def test_gone_files_are_reported_even_when_quiet(server, kind):
    saved(**inputs_of(server, kind))
    os.remove("www/2020/d1.nc")
    done = cli("update", "r.recipe", "--quiet")
    assert done.returncode == 0
    assert f"1 file gone from the recipe:\n  {server.url}/2020/d1.nc" in done.stderr
    assert "d1.nc" not in names(chunkbook.load("r.recipe"))


def test_sources_that_came_through_another_recipe_are_not_lost(server):
    for year in (2020, 2021):
        chunkbook.build(f"{server.url}/{year}/*.nc").save(f"www/{year}.recipe")
    before = saved([f"{server.url}/2020.recipe", f"{server.url}/2021.recipe"])
    server.fault = lambda request, name, nth: 500 if name == "2020.recipe" else None
    with pytest.raises(chunkbook.BuildError, match=r"2020\.recipe"):
        chunkbook.update("r.recipe", storage_options=QUICK)
    assert Path("r.recipe").read_bytes() == before


def test_a_notice_in_place_of_a_list_loses_no_files(server):
    Path("www/list.txt").write_text("2020/d0.nc\n2020/d1.nc\n")
    before = saved([f"@{server.url}/list.txt", f"{server.url}/2021/*.nc"])
    Path("www/list.txt").write_text("Down for maintenance\n")
    with pytest.raises(chunkbook.BuildError, match=r"list\.txt"):
        chunkbook.update("r.recipe")
    assert Path("r.recipe").read_bytes() == before
    Path("www/list.txt").write_text("2020/d1.nc\n")
    with pytest.warns(chunkbook.ChunkbookWarning, match="gone"):
        assert names(chunkbook.update("r.recipe")) == ["d1.nc", "d3.nc", "d4.nc", "d5.nc"]


def write_as(path, step):
    """Write one day as a netCDF file, a zip file or a Zarr store, by the ending of the path."""
    Path(path).parent.mkdir(exist_ok=True)
    if path.endswith(".zarr"):
        day(step).to_zarr(path, consolidated=False)
    elif path.endswith(".zip"):
        with zipfile.ZipFile(path, "w") as archive:
            archive.write(write(f"member{step}.nc", day(step)))
    else:
        write(path, day(step))


def days_in(recipe):
    return recipe.to_xarray().time.dt.day.values.tolist()


@pytest.mark.parametrize("ending", [".zip", ".zarr"])
def test_a_stray_data_file_does_not_push_a_folders_history_out(ending):
    for step in range(2):
        write_as(f"data/d{step}{ending}", step)
    before = saved("data")
    write("data/stray.nc", day(2))
    with pytest.raises(chunkbook.BuildError) as caught:
        chunkbook.update("r.recipe")
    assert [Path(file).name for file in caught.value.problems[0].files] == [f"d0{ending}", f"d1{ending}"]
    assert Path("r.recipe").read_bytes() == before
    assert days_in(chunkbook.update("r.recipe", f"data/*{ending}")) == [1, 2, 3]


@pytest.mark.parametrize(
    "inputs, name, damaged", [("data", "d{}", "d1"), ("data", "d{}.zarr", ""), ("data/*.zarr", "d{}.zarr", "")]
)
def test_a_known_file_that_is_damaged_beyond_recognition_stops_the_update(inputs, name, damaged):
    for step in range(3):
        write_as(f"data/{name.format(step)}", step)
    before = saved(inputs)
    if damaged:
        Path("data", damaged).write_bytes(b"")
    else:
        for document in ("zarr.json", ".zgroup"):
            Path("data/d1.zarr", document).unlink(missing_ok=True)
    with pytest.raises(chunkbook.BuildError, match="d1"):
        chunkbook.update("r.recipe")
    assert Path("r.recipe").read_bytes() == before
    with pytest.warns(chunkbook.ChunkbookWarning, match="gone"):
        assert days_in(chunkbook.update("r.recipe", exclude=name.format(1))) == [1, 3]


@pytest.mark.parametrize("ending", [".nc", ".zip"])
def test_a_known_file_that_a_bucket_denies_is_not_taken_for_gone(serve, ending):
    for step in range(3):
        write_as(f"www/d{step}{ending}", step)
    server = serve("www")
    before = saved(f"{server.url}/d{{n}}{ending}", range="n=0/2/1")
    readable = (f"d0{ending}", f"d2{ending}")
    server.fault = lambda request, name, nth: None if name in readable else s3_error(403, "AccessDenied")
    with pytest.raises(chunkbook.BuildError, match=f"d1{ending}"):
        chunkbook.update("r.recipe")
    assert Path("r.recipe").read_bytes() == before
    with pytest.warns(chunkbook.ChunkbookWarning):
        assert days_in(chunkbook.update("r.recipe", exclude=f"d1{ending}", range="n=0/3/1")) == [1, 3]


def test_the_history_sets_the_norm_however_many_the_new_files_are():
    for step in range(2):
        write(f"d{step}.nc", day(step))
    saved("*.nc")
    for step in range(2, 7):
        write(f"d{step}.nc", day(step, lat=LAT + 1))
    for _ in range(2):
        with pytest.warns(chunkbook.ChunkbookWarning, match="skipped 5 files"):
            assert names(chunkbook.update("r.recipe")) == ["d0.nc", "d1.nc"]


def test_a_known_file_on_a_new_grid_is_not_skipped():
    for step in range(3):
        write(f"d{step}.nc", day(step))
    before = saved("*.nc")
    write("d1.nc", day(1, lat=LAT + 1))
    with pytest.raises(chunkbook.BuildError, match=r"d1\.nc"):
        chunkbook.update("r.recipe")
    assert Path("r.recipe").read_bytes() == before
