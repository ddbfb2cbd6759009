"""The STAC collection, its links and assets, and the reference systems of its axes."""

import json
import os
import shutil
from pathlib import Path
from urllib.parse import urljoin

import numpy as np
import pyproj
import pystac
import pytest
import requests
import xarray as xr

import chunkbook

from support.helpers import day, write, write_all
from support.stac import assert_valid_stac

UTM = pyproj.CRS(32633)


def read(name):
    return json.loads(Path(name).read_text())


def grid(x="x", y="y", name="tas", units="m", **attrs):
    dataset = day(0, name=name, lon=5e5 + np.arange(6.0), lat=4e6 - np.arange(5.0), **attrs).rename(lon=x, lat=y)
    for dim, axis in ((x, "x"), (y, "y")):
        dataset[dim].attrs = {"standard_name": f"projection_{axis}_coordinate", "units": units}
    return dataset


def systems(dataset):
    chunkbook.build(write("a.nc", dataset)).export("a.stac.json", overwrite=True, store="a.nc")
    assert_valid_stac("a.stac.json", "a.collection.json")
    dimensions = read("a.stac.json")["properties"]["cube:dimensions"]
    return {name: each.get("reference_system") for name, each in dimensions.items() if name != "time"}


@pytest.mark.parametrize("name", ["a", "my #1 at 5%"])
def test_a_client_finds_its_way_from_the_collection_to_a_file(serve, tmp_path, name):
    files = write_all([day(n).assign_attrs(title="Air", license="CC-BY-4.0") for n in range(2)])
    url = serve(tmp_path).url
    chunkbook.build([f"{url}/{file}" for file in files]).export(f"{name}.stac.json")
    assert_valid_stac(f"{name}.stac.json", f"{name}.collection.json")

    start = f"{url}/{requests.utils.quote(name)}.collection.json"
    for document in (read(f"{name}.collection.json"), read(f"{name}.stac.json")):
        for link in [*document["links"], document["assets"]["metadata"]]:
            assert requests.get(urljoin(start, link["href"])).json()
    collection = pystac.Collection.from_file(start)
    (item,) = collection.get_items()
    assert item.collection_id == collection.id == name and (collection.title, collection.license) == (
        "Air",
        "CC-BY-4.0",
    )
    assert collection.extent.spatial.bboxes == [item.bbox]
    assert [date.day for date in collection.extent.temporal.intervals[0]] == [1, 2]
    assert "tas/.zarray" in requests.get(item.assets["metadata"].get_absolute_href()).json()["metadata"]


def test_what_programs_rely_on_is_as_it_was():
    recipe = chunkbook.build(write_all([day(0)]))
    report = recipe.export("a.stac.json")
    assert (
        report["output"].endswith("a.stac.json") and report["open"]["pystac"] == "pystac.Item.from_file('a.stac.json')"
    )
    data = {"href": "./a.parquet", "type": "application/x-parquet", "roles": ["data", "references"]}
    assert next(iter(read("a.stac.json")["assets"].items())) == ("data", data)

    os.mkdir("elsewhere")
    shutil.move("a.stac.json", "elsewhere")
    assert pystac.Item.from_file("elsewhere/a.stac.json").to_dict()["id"] == "a"
    recipe.export("a.stac.json")  # the collection that was left behind is no obstacle


def test_a_collection_of_the_user_is_left_alone():
    Path("a.collection.json").write_text('{"type": "Collection"}')
    with pytest.warns(chunkbook.ChunkbookWarning, match="has no collection"):
        chunkbook.build(write_all([day(0)])).export("a.stac.json", overwrite=True)
    assert read("a.collection.json") == {"type": "Collection"} and read("a.stac.json")["links"] == []
    assert_valid_stac("a.stac.json")


def test_published_addresses_and_other_stores():
    recipe = chunkbook.build(write_all([day(0).assign_attrs(license="Free to use.")]))
    recipe.convert("a.zarr")
    recipe.export("a.stac.json", store="a.zarr", rewrite={".": "https://example.org/x"})
    item, collection = read("a.stac.json"), read("a.collection.json")
    assert item["assets"]["metadata"]["href"] == "https://example.org/x/a.zarr/zarr.json"
    assert item["links"][-1] == {
        "rel": "self",
        "href": "https://example.org/x/a.stac.json",
        "type": "application/geo+json",
    }
    assert collection["license"] == "other"
    assert_valid_stac("a.stac.json", "a.collection.json")


@pytest.mark.filterwarnings("ignore:it names files on this computer")
def test_in_a_bucket(bucket):
    recipe = chunkbook.build(write_all([day(0)]))
    for overwrite in (False, True):
        recipe.export(f"{bucket.url}/a.stac.json", storage_options=bucket.options, overwrite=overwrite)
    assets = json.loads(bytes(bucket.store.get("a.collection.json").bytes()))["assets"]
    assert (
        assets["data"]["href"] == f"{bucket.url}/a.parquet" and assets["metadata"]["href"] == "./a.parquet/.zmetadata"
    )


def test_the_validator_sees_a_bad_datacube():
    systems(day(0))
    item = read("a.stac.json")
    item["properties"]["cube:dimensions"]["lat"]["axis"] = "north"
    Path("bad.json").write_text(json.dumps(item))
    with pytest.raises(pystac.STACValidationError):
        assert_valid_stac("bad.json")


def test_each_axis_has_its_own_reference_system():
    mappings = {
        name: ((), 0, pyproj.CRS(code).to_cf()) for name, code in {"utm": 32633, "laea": 3035, "wgs": 4326}.items()
    }
    grids = [grid(grid_mapping="wgs: lat lon utm: x y"), grid("x2", "y2", "pr", grid_mapping="laea"), day(0, name="ts")]
    found = systems(xr.merge(grids).assign(mappings))
    assert found == {"x": 32633, "y": 32633, "x2": 3035, "y2": 3035, "lat": None, "lon": None}


def test_kilometres_are_not_given_the_code_of_a_system_in_metres():
    dataset = grid(units="km", grid_mapping="crs").assign(crs=((), 0, UTM.to_cf()))
    dataset = dataset.assign_coords({dim: dataset[dim].copy(data=dataset[dim].values / 1000) for dim in "xy"})
    stated = pyproj.CRS(systems(dataset)["x"])
    assert pyproj.Transformer.from_crs(stated, UTM).transform(500, 4000) == pytest.approx((5e5, 4e6))


@pytest.mark.filterwarnings("ignore:the item has no footprint")
@pytest.mark.parametrize("attrs", [{}, {"grid_mapping": "crs"}], ids=["none", "of-other-coordinates"])
def test_metres_never_pass_for_degrees(attrs):
    with pytest.warns(chunkbook.ChunkbookWarning, match="reference system of y, x unknown"):
        found = systems(grid(**attrs).assign(crs=((), 0, {"grid_mapping_name": "latitude_longitude"})))
    assert pyproj.CRS(found["x"]).is_engineering
