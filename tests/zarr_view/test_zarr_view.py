"""The documents and chunks of the view make a store that zarr and xarray read as the recipe does."""

from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
import zarr

import chunkbook
from chunkbook.zarr_view import (
    ByteRange,
    ConstantChunk,
    NeedsReencoding,
    ReaderSupport,
    consolidated,
    metadata_documents,
    virtual_arrays,
)
from chunkbook.zarr_view.metadata import document_bytes

from support.helpers import day, write
from support.tiff_files import write_tiff

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def write_store(recipe, zarr_format):
    """Copy the view to view.zarr one chunk at a time, as a server would answer. Return how many of each kind."""
    dataset = recipe._dataset
    arrays = virtual_arrays(dataset, dataset.variables, ReaderSupport(), reencode=True)
    documents = metadata_documents(dataset.groups, [array.spec for array in arrays], zarr_format)
    contents = {key: document_bytes(document) for key, document in consolidated(documents, zarr_format).items()}
    kinds = Counter()
    for array in arrays:
        for position in np.ndindex(array.grid.counts):
            chunk = array.chunk(position)
            kinds[array.path, type(chunk).__name__] += 1
            if isinstance(chunk, ByteRange):
                data = Path(recipe.sources[chunk.source]).read_bytes()[chunk.offset : chunk.offset + chunk.length]
            else:
                data = array.encode(chunk.value) if isinstance(chunk, ConstantChunk) else chunk.data
            contents[array.spec.chunk_key(position, zarr_format)] = data
    for key, data in contents.items():
        Path("view.zarr", key).parent.mkdir(parents=True, exist_ok=True)
        Path("view.zarr", key).write_bytes(data)
    return kinds


@pytest.fixture
def mixed():
    """Two usual files, one with other chunks, and one that lacks the variable."""
    usual = {"tas": {"zlib": True, "chunksizes": (1, 3, 6)}}
    write("0.nc", day(0).assign(word=("time", ["é"]), level=1.5), encoding=usual)
    write("1.nc", day(1).assign(word=("time", ["bc"]), level=1.5), encoding=usual)
    write("2.nc", day(2).assign(word=("time", [""]), level=1.5), encoding={"tas": {"zlib": True}})
    write("3.nc", day(3, name="pr").assign(word=("time", ["d"]), level=1.5))
    return chunkbook.build("*.nc")


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_each_chunk_is_a_range_a_constant_or_new_bytes(mixed, zarr_format):
    kinds = write_store(mixed, zarr_format)
    assert [kinds["/tas", kind] for kind in ("ByteRange", "EncodedChunk", "ConstantChunk")] == [4, 2, 2]
    for is_consolidated in (True, False):
        xr.testing.assert_equal(xr.open_zarr("view.zarr", consolidated=is_consolidated), mixed.to_xarray())


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_chunks_whose_axes_lie_in_another_order(zarr_format):
    values = np.arange(3 * 32 * 48, dtype="i2").reshape(3, 32, 48)
    recipe = chunkbook.build(write_tiff("a.tif", values, tiled=True, blockxsize=16, blockysize=16, interleave="pixel"))
    assert write_store(recipe, zarr_format)["/band_data", "ByteRange"] == 6
    np.testing.assert_array_equal(xr.open_zarr("view.zarr").band_data.transpose("band", "y", "x"), values)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_groups_whose_names_differ_only_in_case(zarr_format):
    names = ["A/x", "a/y", "A/z", "a/b/c"]
    with h5py.File("a.h5", "w") as file:
        for number, name in enumerate(names):
            file[name] = np.array([number], ">i4")
    write_store(chunkbook.build("a.h5"), zarr_format)
    root = zarr.open_consolidated("view.zarr")
    assert [root[name][0] for name in names] == [0, 1, 2, 3]


def test_what_does_not_fit_is_named(mixed):
    with pytest.raises(NeedsReencoding) as caught:
        virtual_arrays(mixed._dataset, ["/tas"], ReaderSupport(), reencode=False)
    assert caught.value.mismatches == [("/tas", {2: "it is in chunks of (1, 5, 6); most are in chunks of (1, 3, 6)"})]


@pytest.mark.parametrize("position", [(4, 0, 0), (0, -1, 0), (0, 0)])
def test_there_is_no_chunk_outside_the_array(mixed, position):
    (array,) = virtual_arrays(mixed._dataset, ["/tas"], ReaderSupport(), reencode=True)
    with pytest.raises(IndexError):
        array.chunk(position)
