"""Fortran fills its strings up with spaces, and HDF5 records that they are only padding."""

import h5py
import numpy as np
import pytest

from support.helpers import opened


@pytest.mark.parametrize("padding", [h5py.h5t.STR_SPACEPAD, h5py.h5t.STR_NULLPAD], ids=["spaces", "nuls"])
@pytest.mark.parametrize("texts", [b" K    ", [b"a b   ", b"      ", b"abcdef"]], ids=["scalar", "array"])
def test_text_is_as_h5py_reads_it(padding, texts):
    stored = np.array(texts, "S6")
    kind = h5py.h5t.C_S1.copy()
    kind.set_size(6)
    kind.set_strpad(padding)
    with h5py.File("a.h5", "w") as file:
        space = h5py.h5s.create_simple(stored.shape)
        h5py.h5d.create(file.id, b"names", kind, space).write(h5py.h5s.ALL, h5py.h5s.ALL, stored, mtype=kind)
        h5py.h5a.create(file.id, b"label", kind, space).write(stored, mtype=kind)
    dataset = opened("a.h5")
    with h5py.File("a.h5") as file:
        assert dataset["names"].values.tolist() == np.char.decode(file["names"][()]).tolist()
        assert dataset.label == np.char.decode(file.attrs["label"]).tolist()
