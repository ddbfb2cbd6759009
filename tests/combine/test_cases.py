"""Awkward collections build with no options, or are refused by name."""

import zlib

import numpy as np
import pytest
import xarray as xr

from support.cases import CASES
from support.helpers import refusal, saved


@pytest.mark.parametrize("remote", [False, True], ids=["disk", "http"])
@pytest.mark.parametrize("name", CASES)
def test_case(name, remote, tmp_path, serve):
    expected = CASES[name](tmp_path, np.random.default_rng(zlib.crc32(name.encode())))
    inputs = f"{serve(tmp_path).url}/*" if remote else "*"
    if isinstance(expected, list):
        message = refusal(inputs)
        assert all(word in message for word in expected), message
        return
    tree = xr.open_datatree(saved(inputs), decode_times=xr.coders.CFDatetimeCoder(use_cftime=True))
    for path, values in expected.items():
        ours = tree[path].values
        if values.dtype.kind == "U":
            ours = np.vectorize(lambda item: item if isinstance(item, str) else item.isoformat())(ours)
            np.testing.assert_array_equal(ours, values, path, strict=False)
        else:
            assert ours.shape == values.shape
            np.testing.assert_allclose(ours, values, rtol=1e-12, err_msg=path)
