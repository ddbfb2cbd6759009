"""Builds from a table of files and labels, compared with xarray joining the same files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import chunkbook

from support.helpers import cli, day, saved, write

DATES = np.array(["2020-01-30", "2020-01-31", "2020-02-01"], "datetime64[ns]")
CLEAN = "path,time,member,height\na.nc,2020-01-30,r1,1.5\nb.nc,2020-01-31,r1,1.5\nc.nc,2020-01-30,r2,2.5\n"


def undated(salt):
    return day(0, salt=salt).isel(time=0, drop=True)


def from_table(table, **options):
    if isinstance(table, str) and "\n" in table:
        Path("files.csv").write_text(table, newline="")
        table = "files.csv"
    return xr.load_dataset(saved((), table=table, **options))


def corners(dataset):
    """The salt of the file that each map came from."""
    return dataset.tas.isel(lat=0, lon=0) + 20


@pytest.fixture
def abc():
    for salt, name in enumerate("abc"):
        write(f"{name}.nc", undated(salt))


def test_columns_become_dimensions_or_lie_along_them():
    rows = []
    for step, date in enumerate(DATES):
        for member in (2, 1):
            file = write(f"data/{len(rows)}.nc", undated(10 * member + step))
            rows.append([len(rows) / 10, file, date, member, "AB"[step // 2], "x"])
    ours = from_table(pd.DataFrame(rows, columns=["cloud", "path", "time", "member", "sensor", "site"]))
    members = [xr.concat([undated(10 * member + step) for step in range(3)], "time") for member in (1, 2)]
    expected = xr.concat(members, "member").assign_coords(time=DATES, member=[1, 2])
    xr.testing.assert_equal(ours.tas.reset_coords(drop=True).transpose(*expected.tas.dims), expected.tas)
    assert set(ours.coords) == {"time", "member", "lat", "lon", "cloud", "sensor", "site"}
    assert ours.sensor.dims == ("time",) and ours.sensor.values.tolist() == ["A", "A", "B"]
    assert ours.cloud.sel(member=1).values.tolist() == [0.1, 0.3, 0.5]
    assert ours.site.item() == "x"


def test_a_coarser_column_lies_along_the_finer_one(abc):
    ours = from_table("model,member,file\nA,a1,a.nc\nA,a2,b.nc\nB,b1,c.nc\n")
    assert ours.tas.dims == ("member", "lat", "lon")
    assert ours.model.values.tolist() == ["A", "A", "B"]
    assert corners(ours).values.tolist() == [0, 1, 2]


def test_a_column_that_follows_the_files_own_time_is_no_dimension():
    write("old.nc", day(0, 1))
    write("new.nc", day(2))
    table = "path,satellite\nnew.nc,N14\nold.nc,N11\n"
    ours = from_table(table)
    assert ours.tas.dims == ("time", "lat", "lon")
    assert ours.satellite.values.tolist() == ["N11", "N11", "N14"]
    assert from_table(table, dim=["satellite", "time"]).tas.sizes["satellite"] == 2


def test_members_of_files_that_have_their_own_time():
    for member in (1, 2):
        write(f"m{member}.nc", day(0, 1, salt=member))
    ours = from_table("path,member,run_date\nm1.nc,1,2024-05-01\nm2.nc,2,2024-05-02\n")
    assert_array_equal(corners(ours), [[1, 101], [2, 102]])
    assert ours.run_date.dims == ("member",)


def test_a_column_relabels_a_dimension_of_the_files():
    write("a.nc", day(0, salt=1))
    write("b.nc", day(0, salt=2))
    ours = from_table("path,Time\na.nc,20200131\nb.nc,20200130\n")
    assert_array_equal(ours.time, DATES[:2])
    assert corners(ours).values.tolist() == [2, 1]


def test_identifiers_and_empty_cells_are_kept(abc):
    ours = from_table("path,note,station,depth\na.nc,,01001,3\nb.nc,moved,10400,\nc.nc,,99999,NA\n")
    assert ours.station.values.tolist() == ["01001", "10400", "99999"]
    assert ours.note.values.tolist() == ["", "moved", ""]
    assert_array_equal(ours.depth, [3, np.nan, np.nan])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".5", ",5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "My files, 2020\n\n" + CLEAN.replace("\n", "\n,,,\n"),
        CLEAN.replace("path,time,member,height", "PATH,TIME,MEMBER,HEIGHT"),
        CLEAN.replace("path,time,member,height", '"File","Time","Member","Height"'),
        CLEAN.replace("2020-01-", "202001"),
        CLEAN.replace("2020-01-", "2020/01/"),
        CLEAN.replace("2020-01-30", "30.01.2020").replace("2020-01-31", "31.01.2020"),
        CLEAN.replace("2020-01-30", "30 Jan 2020").replace("2020-01-31", "31 Jan 2020"),
        "".join(f"{number or ''},{line},\n" for number, line in enumerate(CLEAN.splitlines())),
    ],
)
def test_a_table_as_people_save_it(abc, text):
    clean = from_table(CLEAN)
    assert_array_equal(corners(clean).transpose("member", "time"), [[0, 1], [2, np.nan]])
    xr.testing.assert_identical(from_table(text), clean)


@pytest.mark.parametrize(
    "text, words",
    [
        ("name,time\na.nc,1\n", "no column named path"),
        ("path,url\na.nc,b.nc\n", "both 'path' and 'url'"),
        ("path,n,n\na.nc,1,2\n", "two columns named 'n'"),
        ("path,n\n", "lists no files"),
        ("path,n\na.nc,1\n,2\n", "line 3 has no path"),
        ("path,n\na.nc,1,5\n", "line 2 has '5' in a column that has no name"),
        ("path,n\na.nc,1\nb.nc,2\n./a.nc,3\n", "line 2 and line 4"),
        ("path;n\na.nc;1,500\nb.nc;2\n", "line 2 has '1,500'"),
        ("path,n\na.nc,1\nb.nc,\nc.nc,3\n", "b.nc"),
        ("path,date\na.nc,43860\nb.nc,43861\n", "spreadsheet's day numbers"),
        ("path,date\na.nc,01/02/2020\nb.nc,01/03/2020\n", "01/02/2020"),
        ("path,n\na.nc,1\nb.nc,#DIV/0!\n", "line 3 has a spreadsheet's error"),
        ("path,n\na.nc,1\nabsent.nc,2\n", "absent.nc"),
        ("path,tas\na.nc,1\nb.nc,2\n", "name of an array"),
        ("path,lat\na.nc,1\nb.nc,2\n", "does not fit 'lat'"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(abc, text, words):
    with pytest.raises(chunkbook.ChunkbookError, match=words):
        from_table(text)


def test_the_advice_for_a_column_with_the_name_of_an_array_keeps_both(abc):
    table = "path,tas\na.nc,1\nb.nc,2\n"
    with pytest.raises(chunkbook.BuildError, match=r'rename={"tas": "tas_in_files"}'):
        from_table(table)
    ours = from_table(table, rename={"tas": "tas_in_files"})
    assert_array_equal(ours.tas, [1, 2])
    assert_array_equal(ours.tas_in_files[1], undated(1).tas)


def test_a_column_that_differs_is_not_said_to_be_a_variable_to_drop(abc):
    with pytest.raises(chunkbook.BuildError, match="n is 1 here") as refusal:
        from_table("path,n\na.nc,1\nb.nc,2\n", drop=["tas"])
    assert "drop=" not in str(refusal.value)


def test_parquet_and_frames_keep_their_types(abc):
    steps = pd.to_timedelta([0, 6, 12], "h")
    frame = pd.DataFrame({"path": ["a.nc", "b.nc", "c.nc"], "step": steps, "code": ["01", "02", "03"]})
    frame.to_parquet("files.parquet")
    for table in ("files.parquet", frame.set_index("step").assign(path=list(map(Path, frame.path)))):
        ours = from_table(table)
        assert_array_equal(ours.step, steps)
        assert ours.code.values.tolist() == ["01", "02", "03"]


def test_paths_count_from_the_tables_folder_and_an_update_reads_it_again():
    for salt, name in enumerate("ab"):
        write(f"archive/{name}.nc", undated(salt))
    table = Path("archive/files.csv")
    table.write_text("path,level\na.nc,850\n")
    assert cli("build", "--table", table, "-o", "x.recipe").returncode == 0
    table.write_text("path,level\na.nc,700\nb.nc,500\n")
    assert corners(chunkbook.update("x.recipe").to_xarray()).sel(level=[700, 500]).values.tolist() == [0, 1]


def test_a_frame_is_stored_for_updates_and_specs(abc):
    frame = pd.DataFrame({"path": ["a.nc", "b.nc", "c.nc"], "time": DATES})
    chunkbook.build(table=frame[:2]).save("x.recipe")
    assert chunkbook.update("x.recipe").to_xarray().sizes["time"] == 2
    with pytest.warns(chunkbook.ChunkbookWarning, match=r"a\.nc"):
        updated = chunkbook.update("x.recipe", table=frame[1:])
    assert corners(updated.to_xarray()).values.tolist() == [1, 2]
    Path("x.toml").write_text(updated.to_spec())
    xr.testing.assert_identical(chunkbook.build(spec="x.toml").to_xarray(), updated.to_xarray())


def test_a_remote_table_names_remote_files_only(abc, serve, tmp_path):
    url = serve(tmp_path).url
    Path("files.csv").write_text(CLEAN)
    assert chunkbook.build(table=f"{url}/files.csv").sources[0] == f"{url}/a.nc"
    Path("files.csv").write_text(f"url,n\n{(tmp_path / 'a.nc').as_uri()},1\n")
    with pytest.raises(chunkbook.SourceError, match="may not name the local file"):
        chunkbook.build(table=f"{url}/files.csv")
