"""An Icechunk repository with many references: how they are set, and how they are split among manifests."""

from pathlib import Path

import h5py
import icechunk
import numpy as np
import pytest

import chunkbook
from chunkbook.storage.write import icechunk_store

from support.exported import in_xarray
from support.helpers import day, write, write_all


def exported(**arrays):
    """Export arrays whose chunks are single cells, and check their values."""
    with h5py.File("a.h5", "w") as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=values, chunks=(1,) * values.ndim)
    dataset = in_xarray(chunkbook.build("a.h5").export("a.icechunk", quiet=True))
    for name, values in arrays.items():
        np.testing.assert_array_equal(dataset[name], values)


@pytest.mark.parametrize("takes_arrays", [True, False], ids=["as-installed", "early-icechunk-2"])
def test_a_file_with_many_chunks(monkeypatch, takes_arrays):
    if not takes_arrays:
        monkeypatch.delattr(icechunk.IcechunkStore, "set_virtual_refs_arr", raising=False)
    exported(tas=np.arange(120.0).reshape(4, 5, 6))


def test_a_wide_array_does_not_give_a_long_one_a_manifest_for_each_chunk(monkeypatch):
    monkeypatch.setattr(icechunk_store, "_CHUNKS_PER_MANIFEST", 30)
    monkeypatch.setattr(icechunk_store, "_MAX_MANIFESTS", 5)
    exported(wide=np.arange(80.0).reshape(2, 40), long=np.arange(100.0))
    assert len(list(Path("a.icechunk/manifests").iterdir())) == 1 + 5


@pytest.mark.parametrize("chunks_per_manifest", [25, 100])
def test_an_update_may_split_the_manifests_otherwise(monkeypatch, chunks_per_manifest):
    encoding = {"tas": {"chunksizes": (1, 1, 1)}}
    monkeypatch.setattr(icechunk_store, "_CHUNKS_PER_MANIFEST", 60)
    chunkbook.build(write_all([day(0, 1, 2), day(3, 4)], encoding=encoding)).export("a.icechunk", quiet=True)
    monkeypatch.setattr(icechunk_store, "_CHUNKS_PER_MANIFEST", chunks_per_manifest)
    write("f2.nc", day(5, 6), encoding=encoding)
    report = chunkbook.build("f?.nc").export("a.icechunk", update=True, quiet=True)
    np.testing.assert_array_equal(in_xarray(report).tas, day(*range(7)).tas)
