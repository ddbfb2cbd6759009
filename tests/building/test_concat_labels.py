"""Labels for a new dimension in concat, against xarray's concat."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from xarray.testing import assert_equal

import chunkbook

from support.helpers import day, saved, write


def three_runs():
    for run in range(3):
        write(f"run{run}/0.nc", day(0, salt=run))
    return [saved(f"run{run}/*.nc") for run in range(3)]


@pytest.mark.parametrize(
    "dim",
    [
        pd.Index(["wet", "dry", "mild"], name="scenario"),
        pd.Index([3, 1, 2]),
        pd.date_range("2020-01-01", periods=3, name="start")[::-1],
        xr.DataArray([0.5, 2, 1], dims="depth", name="depth", attrs={"units": "m"}),
    ],
    ids=["text", "unnamed", "dates", "data-array"],
)
def test_labels_are_kept_in_their_order_and_through_an_update(dim):
    paths = three_runs()
    chunkbook.concat(paths, dim).save("all.recipe")
    if isinstance(dim.dtype, pd.StringDtype):  # older versions of xarray cannot join on that
        dim = dim.astype(object)
    expected = xr.concat([xr.load_dataset(path) for path in paths], dim)
    result = xr.load_dataset("all.recipe")
    assert_equal(result, expected)
    assert result[expected.tas.dims[0]].attrs == getattr(dim, "attrs", {})

    for run in range(3):
        write(f"run{run}/1.nc", day(1, salt=run))
    expected = xr.concat([xr.decode_cf(day(0, 1, salt=run)) for run in range(3)], dim)
    assert_equal(chunkbook.update("all.recipe").to_xarray(), expected)


def test_labels_as_a_dict():
    result = chunkbook.concat(three_runs(), {"member": [7, 8, 9]}).to_xarray()
    np.testing.assert_array_equal(result.tas.sel(member=8), day(0, salt=1).tas)


@pytest.mark.parametrize(
    ("dim", "said"),
    [({"a": [1, 2]}, "2 labels for 3 recipes"), ({"a": [1, 2, 1]}, "twice"), ({"lat": [1, 2, 3]}, "lat")],
)
def test_labels_that_do_not_fit(dim, said):
    with pytest.raises(chunkbook.UsageError, match=said):
        chunkbook.concat(three_runs(), dim)
