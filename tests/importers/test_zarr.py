import json
import shutil
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import xarray as xr
import zarr
from zarr import codecs

import chunkbook
from chunkbook import importers
from chunkbook.storage import access

from support.emulators import public_bucket
from support.helpers import assert_selections_match, day, opened, refusal, saved, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning", "ignore::DeprecationWarning")
COMPRESSORS = "gzip", "zlib", "bz2", "lzma", "lz4", "zstd", "blosc"
VALUES = np.random.default_rng(0).integers(1, 999, (5, 6, 7))


def every_type():
    dataset = day(1, 2, 3)
    dataset["packed"] = dataset.tas.where(dataset.lat > -20)
    dataset["packed"].encoding = {"dtype": "i2", "scale_factor": 0.1, "_FillValue": -1, "chunks": (2, 2, 4)}
    dataset["flag"], dataset["wave"] = dataset.tas > 200, dataset.tas * 1j
    dataset["count"] = dataset.tas.astype("u2") % 3
    dataset["name"] = "time", np.array(["a", "bé", "ccc"], object)
    dataset["code"] = "time", np.array(["x", "yé", "z"])
    dataset["when"] = "time", np.array(["2020-01-01", "NaT", "2021-05-05"], "M8[ns]")
    dataset.coords["height"] = 2.0
    return dataset.assign_attrs(title="t", number=3, numbers=[1.5, 2.0], words=["a", "b"])


def store(values=VALUES, name="a.zarr", version=3, **options):
    group = zarr.open_group(name, mode="w", zarr_format=version)
    dims = list("abc"[: values.ndim])
    options |= {"dimension_names": dims} if version == 3 else {"attributes": {"_ARRAY_DIMENSIONS": dims}}
    array = group.create_array("v", shape=values.shape, dtype=values.dtype, **{"chunks": (2, 3, 4), **options})
    array[:4] = values[:4]  # the last chunks stay unwritten
    return array


@pytest.mark.parametrize("consolidated", [False, True])
@pytest.mark.parametrize("version", [2, 3])
def test_stores_that_xarray_wrote(version, consolidated):
    tree = xr.DataTree.from_dict({"/": every_type(), "/g/h": day(1, 2, 3, salt=4)})
    tree.to_zarr("a.zarr", zarr_format=version, consolidated=consolidated)
    xr.testing.assert_identical(xr.open_datatree(saved("a.zarr")), xr.open_datatree("a.zarr", engine="zarr"))


@pytest.mark.parametrize(
    "options",
    [
        {"order": "F"},
        {"chunk_key_encoding": {"name": "v2", "separator": "/"}},
        {"compressors": None, "fill_value": 5},
        *[{"compressors": numcodecs.get_codec({"id": name})} for name in COMPRESSORS],
        *[{"filters": [numcodecs.get_codec({"id": name})]} for name in ["shuffle", "crc32", "adler32", "fletcher32"]],
        {"filters": [numcodecs.Delta(">i4", "i2")], "order": "F"},
        {"filters": [numcodecs.AsType("u2", ">i4")]},
    ],
    ids=str,
)
def test_encodings_of_format_2(options):
    store(VALUES.astype(">i4"), version=2, **options)
    xr.testing.assert_identical(opened("a.zarr"), xr.open_zarr("a.zarr", consolidated=False))


@pytest.mark.parametrize(
    "options",
    [
        {"filters": [codecs.TransposeCodec(order=(1, 2, 0)), codecs.TransposeCodec(order=(1, 0, 2))]},
        {"serializer": codecs.BytesCodec(endian="big"), "fill_value": 2.5},
        {"compressors": [codecs.GzipCodec(), codecs.Crc32cCodec()]},
        {"compressors": codecs.BloscCodec(), "chunk_key_encoding": {"name": "default", "separator": "."}},
        {"filters": [codecs.numcodecs.FixedScaleOffset(offset=3, scale=10, dtype="f4", astype="i2")]},
        {"filters": [codecs.numcodecs.BitRound(keepbits=4)], "chunk_key_encoding": {"name": "v2"}},
        {"shards": (4, 6, 4), "fill_value": np.nan},
        {
            "shards": {"shape": (6, 3, 8), "index_location": "start"},
            "filters": [codecs.TransposeCodec(order=(2, 0, 1))],
        },
    ],
    ids=range(8),
)
def test_encodings_of_format_3(options):
    array = store((VALUES / 7).astype("f4"), **options)
    ours = opened("a.zarr").v.variable
    assert_selections_match(np.random.default_rng(0), ours, array[...])
    np.testing.assert_array_equal(ours, array[...])


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("dtype", ["M8[s]", "M8[ns]", "m8[ms]", "?", "f2", "U3", "S3", "T"])
def test_types_that_zarr_wrote(version, dtype):
    values = VALUES.astype("U3").astype(dtype) if dtype[0] in "ST" else VALUES.astype(dtype)
    array = store(values, version=version, **({"fill_value": None, "order": "F"} if version == 2 else {}))
    ours = opened("a.zarr").v.values
    np.testing.assert_array_equal(ours.astype(dtype), array[...])
    assert ours.dtype.kind == array.dtype.kind or dtype[0] in "ST"


def test_a_vast_array_with_few_chunks():
    array = zarr.create_array("a.zarr", shape=(30_000_000, 2), chunks=(1, 1), dtype="i2", fill_value=3)
    array[5, 1] = array[20_000_000, 0] = 7
    assert opened("a.zarr").data[[4, 5, 20_000_000]].values.tolist() == [[3, 3], [3, 7], [7, 3]]


def test_a_lone_array_without_names():
    zarr.create_array("a.zarr", data=VALUES[:, :5], chunks=(2, 2, 2), attributes={"deep": {"a": [1]}})
    ours = opened("a.zarr").data
    np.testing.assert_array_equal(ours, VALUES[:, :5])
    assert len(set(ours.dims)) == 3 and json.loads(ours.deep) == {"a": [1]}


def test_nczarr_names():
    store(version=2)
    Path("a.zarr/v/.zattrs").write_text(json.dumps({"_nczarr_array": {"dimension_references": ["/t", "/y", "/x"]}}))
    ours = opened("a.zarr").v
    assert ours.dims == ("t", "y", "x") and not ours.attrs


def test_stores_join_like_files():
    for n, version in enumerate((2, 3)):
        packing = {"dtype": "i2", "scale_factor": 0.5 / (n + 1), "_FillValue": -1}
        day(n + 1).to_zarr(f"in/{n}.zarr", zarr_format=version, encoding={"tas": packing})
    parts = [xr.open_zarr(f"in/{n}.zarr") for n in range(2)]
    xr.testing.assert_equal(opened("in"), xr.concat(parts, "time"))
    parts.append(xr.load_dataset(write("c.nc", day(3))))
    xr.testing.assert_equal(opened(["c.nc", "in/*.zarr"]), xr.concat(parts, "time"))


@pytest.mark.parametrize(("version", "options"), [(2, {}), (3, {}), (3, {"shards": (4, 6, 4)})])
def test_over_http(serve, tmp_path, version, options):
    array, server = store(version=version, fill_value=-1, **options), serve(tmp_path)
    url = server.url
    np.testing.assert_array_equal(opened(f"{url}/a.zarr").v.fillna(-1), array[...])
    server.fault = lambda request, *_: 404 if request.path.endswith("/") else None
    assert "consolidated metadata" in refusal(f"{url}/a.zarr")
    zarr.consolidate_metadata("a.zarr")
    for name in ("a.zarr", "a.zarr/", "a.zarr/zarr.json" if version == 3 else "a.zarr/.zmetadata"):
        np.testing.assert_array_equal(opened(f"{url}/{name}").v.fillna(-1), array[...])


def test_in_a_bucket(bucket):
    array = store(name="a b.zarr", fill_value=-1)
    for path in filter(Path.is_file, Path("a b.zarr").rglob("*")):
        bucket.store.put(path.as_posix(), path)
    recipe = chunkbook.build(f"{bucket.url}/a b.zarr", storage_options=bucket.options)
    np.testing.assert_array_equal(recipe.to_xarray().v, array[...])


def test_a_rewritten_shard_is_noticed_and_updated():
    array = store(shards=(4, 6, 4))
    recipe = saved("a.zarr")
    array[...] = VALUES % 3
    with pytest.raises(chunkbook.SourceError, match="has changed"):
        xr.open_dataset(recipe).load()
    np.testing.assert_array_equal(chunkbook.update(recipe).to_xarray().v, VALUES % 3)


def test_a_damaged_shard_index_is_refused():
    store(shards=(4, 6, 4))
    shard = Path("a.zarr/v/c/0/0/1")
    shard.write_bytes(shard.read_bytes()[:-1])
    assert "a.zarr/v/c/0/0/1: the index of a shard is damaged" in refusal("a.zarr")


def test_a_type_that_numpy_takes_for_bad_python_is_refused():
    day(1).to_zarr("a.zarr", zarr_format=2, consolidated=False)
    path = Path("a.zarr/tas/.zarray")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"dtype": ",f4"}))
    assert "a.zarr  damaged" in refusal("a.zarr")


def test_an_unknown_codec_costs_only_its_variable():
    day(1).assign(other=day(1).tas).to_zarr("a.zarr", zarr_format=2, consolidated=False)
    path = Path("a.zarr/other/.zarray")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"filters": [{"id": "pickle"}]}))
    recipe = chunkbook.load(saved("a.zarr"))
    assert "codec 'pickle'" in recipe.info()["unsupported"]["other"]
    assert list(recipe.to_xarray()) == ["tas"]


def packed_store(version=2, consolidated=False):
    dataset = day(1, 2).assign(other=day(1, 2).tas)
    packing = {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -1, "chunks": (1, 5, 6)}
    dataset.to_zarr("a.zarr", zarr_format=version, consolidated=consolidated, encoding={"tas": packing})


def error_of(location):
    with pytest.raises(chunkbook.SourceError) as caught:
        importers.load(location)
    assert caught.value.location == location
    return caught.value


@pytest.mark.parametrize(
    ("version", "key"),
    [(2, "tas/.zattrs"), (2, "tas/.zarray"), (2, ".zattrs"), (2, ".zmetadata"), (3, "tas/zarr.json")],
)
def test_an_empty_document_is_not_taken_for_an_absent_one(version, key):
    packed_store(version)
    Path("a.zarr", key).write_bytes(b"")
    assert f"damaged: {key} is not JSON" in refusal("a.zarr")


@pytest.mark.parametrize(
    ("version", "consolidated", "key"),
    [
        (2, False, "tas/1.0.0"), (2, False, "tas/.zattrs"), (2, False, "tas/.zarray"), (2, False, "tas"),
        (2, True, "tas"), (3, True, "tas/c/1"), (3, True, "tas/c"), (3, False, "tas/c/1/0/0"),
    ],
)  # fmt: skip
def test_a_link_to_an_unmounted_disk_is_not_taken_for_an_absent_key(version, consolidated, key, tmp_path):
    packed_store(version, consolidated)
    expected = xr.open_zarr("a.zarr", consolidated=consolidated).load()
    Path("disk").mkdir()
    shutil.move(f"a.zarr/{key}", "disk/moved")
    Path("a.zarr", key).symlink_to(tmp_path / "disk/moved")
    xr.testing.assert_identical(opened("a.zarr"), expected)
    Path("disk").rename("unmounted")
    error = error_of(str(tmp_path / "a.zarr"))
    assert type(error) is chunkbook.SourceUnavailable
    assert f"a.zarr/{key}: is a link to something that is not there" in error.cause


@pytest.mark.parametrize("fault", [500, 401, 403, "login", "drop"])
@pytest.mark.parametrize("key", ["/tas/1.0.0", "/tas/.zattrs", "/tas/.zarray", ".zarr/"])
def test_a_key_that_is_out_of_reach_is_not_taken_for_an_absent_one(serve, tmp_path, key, fault):
    packed_store()
    server = serve(tmp_path)
    server.fault = lambda request, *_: fault if request.path.endswith(key) else None
    with access.adding({"retries": 0}):
        assert isinstance(error_of(f"{server.url}/a.zarr"), chunkbook.SourceUnavailable)


def test_a_bucket_that_anyone_may_read_and_nobody_list(s3):
    array = store(name="public/a.zarr", version=2, fill_value=-1)
    zarr.consolidate_metadata("public/a.zarr")
    options = {"endpoint": s3["endpoint"], "anonymous": True}
    recipe = chunkbook.build(f"s3://{public_bucket(s3, 'public')}/a.zarr", storage_options=options)
    np.testing.assert_array_equal(recipe.to_xarray().v.fillna(-1), array[...])
    only_metadata = public_bucket(s3, "public", readable="a.zarr/.z*")
    assert "HTTP 403" in refusal(f"s3://{only_metadata}/a.zarr", storage_options=options)


def test_nested_keys_that_the_metadata_does_not_declare_are_refused():
    store(version=2, chunk_key_encoding={"name": "v2", "separator": "/"})
    path = Path("a.zarr/v/.zarray")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"dimension_separator": None}))
    assert "the keys of its chunks have '/' where its metadata says '.'" in refusal("a.zarr")


def test_a_fractional_fill_value_masks_no_integer():
    zarr.create_array("a.zarr", data=np.arange(3, dtype="i2"), attributes={"_FillValue": 1.5})
    assert opened("a.zarr").data.values.tolist() == [0, 1, 2]
