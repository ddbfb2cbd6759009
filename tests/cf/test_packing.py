import numpy as np
import pytest
import xarray as xr

from chunkbook.cf.packing import missing_value, physical, to_text
from chunkbook.model.dataset import Encoding

PACKINGS = [
    {"_FillValue": -1},
    {"missing_value": np.int8([5, 7])},
    {"scale_factor": np.float32(0.1)},
    {"scale_factor": np.float64(0.1), "_FillValue": -1},
    {"add_offset": np.float32(273.15)},
    {"scale_factor": np.float32(0.1), "add_offset": np.float32(1)},
    {"scale_factor": np.float32(0.1), "add_offset": np.float64(1)},
    {"_Unsigned": "true", "_FillValue": -1},
]


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "f4"])
@pytest.mark.parametrize("packing", PACKINGS, ids=str)
@pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")
def test_unpacking_gives_the_numbers_and_the_type_of_xarray(packing, dtype):
    stored = np.array([-1, -100, 5, 7, 33], dtype)
    attrs = {name: stored.dtype.type(value) if name == "_FillValue" else value for name, value in packing.items()}
    expected = xr.decode_cf(xr.Dataset({"v": ("x", stored, attrs)})).v.values
    np.testing.assert_array_equal(physical(stored, attrs, mask=True), expected, strict=True)


@pytest.mark.parametrize("attrs", [{"_FillValue": np.int16(1)}, {"scale_factor": "0.5"}])
def test_what_has_no_usable_scale_comes_back_as_it_is(attrs):
    stored = np.int16([1])
    assert physical(stored, attrs) is stored


@pytest.mark.parametrize(
    ("dtype", "attrs", "expected"),
    [
        ("i2", {"_FillValue": np.int16(-9)}, -9),
        ("i2", {"missing_value": np.float64([-9, -8])}, -9),
        ("i2", {"_FillValue": np.float64(1e20)}, None),
        ("i2", {}, None),
        ("f4", {}, np.nan),
        ("O", {}, ""),
    ],
)
def test_the_value_of_a_gap(dtype, attrs, expected):
    np.testing.assert_equal(missing_value(Encoding(np.dtype(dtype)), attrs), expected)


def test_text_ends_at_its_first_nul():
    assert to_text(np.array([b"ab\0c", "é".encode()])).tolist() == ["ab", "é"]
