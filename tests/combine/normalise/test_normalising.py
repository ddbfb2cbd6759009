from dataclasses import replace

import numpy as np
import pytest
from rasterio.crs import CRS

from chunkbook import BuildError, UsageError
from chunkbook.cf.forecasts import label_attrs
from chunkbook.combine.normalise import gather
from chunkbook.combine.normalise.rasters import require_same_band_order, with_one_projection
from chunkbook.combine.normalise.scalars import split_scalars
from chunkbook.combine.normalise.unsupported import without_unsupported
from chunkbook.combine.normalise.valid_times import without_valid_times
from chunkbook.model.options import Options

from support.parts import collection_of, parts_of


def odd_files(step, collection):
    with pytest.raises(BuildError) as caught:
        step(collection)
    return dict(caught.value.problems[0].files)


def at_height(name, height):
    return {name: ("x", [0], {"coordinates": "height"}), "height": ("", height)}


def projected(**attrs):
    return {"v": ("x", [0], {"grid_mapping": "crs"}), "crs": ("", 0, attrs)}


def test_a_scalar_with_a_value_for_each_variable_is_split():
    before = collection_of(at_height("tas", 2), at_height("uas", 10), at_height("tas", 2))
    after, notes = split_scalars(before)
    assert (after.variables["/height_tas"].parts, after.variables["/height_uas"].parts) == ([0, 2], [1])
    assert after.attrs_of("/uas")["coordinates"] == "height_uas" and "/height" not in after.variables
    assert "height_tas, height_uas" in notes[0]
    assert before.attrs_of("/uas")["coordinates"] == "height"


@pytest.mark.parametrize("second", [at_height("tas", 10), at_height("uas", 2)], ids=["a level", "one value"])
def test_other_scalars_are_not_split(second):
    before = collection_of(at_height("tas", 2), second)
    assert split_scalars(before) == (before, [])


def test_a_variable_that_one_file_cannot_give_is_left_out():
    whole, partial = parts_of({"a": ("x", [1]), "b": ("x", [1])}, {"a": ("x", [1])})
    collection, reasons = without_unsupported(gather([whole, replace(partial, unsupported={"/b": "odd filter"})]))
    assert (list(collection.variables), reasons) == (["/a"], {"/b": "odd filter (in f1.nc)"})


def test_a_coordinate_that_one_file_cannot_give_makes_that_file_odd():
    whole, partial = parts_of({"a": ("x", [1]), "x": ("x", [1])}, {"a": ("x", [1])})
    collection = gather([whole, replace(partial, unsupported={"/x": "odd filter"})])
    assert odd_files(without_unsupported, collection) == {"f1.nc": "odd filter"}


def test_one_crs_gets_the_commonest_of_its_spellings():
    usual, other = (CRS.from_epsg(32633).to_wkt(version=version) for version in ("WKT1_GDAL", "WKT2_2019"))
    collection = with_one_projection(collection_of(*[projected(crs_wkt=wkt) for wkt in (other, usual, usual)]))
    assert {header.attrs["crs_wkt"] for header in collection.variables["/crs"].headers} == {usual}


@pytest.mark.parametrize(
    ("usual", "odd", "said"),
    [
        ({"crs_wkt": CRS.from_epsg(32633).to_wkt()}, {"crs_wkt": CRS.from_epsg(32634).to_wkt()}, "EPSG:32634"),
        ({"crs_wkt": CRS.from_epsg(32633).to_wkt()}, {}, "no CRS"),
        ({"grid_mapping_name": "a"}, {"grid_mapping_name": "b"}, "grid_mapping_name = b"),
        ({"GeoTransform": "0 1 0.0 9 -0.0 -1"}, {"GeoTransform": "0 1 0.5 9 0 -1"}, "rotated, with the transform"),
    ],
)
def test_another_projection_is_refused(usual, odd, said):
    files = odd_files(with_one_projection, collection_of(projected(**usual), projected(**odd), projected(**usual)))
    assert list(files) == ["f1.nc"] and said in files["f1.nc"]


def test_the_type_of_a_projection_parameter_makes_no_difference():
    collection = collection_of(
        *[projected(grid_mapping_name="a", scale=kind(0.9996)) for kind in (np.float32, np.float64)]
    )
    assert with_one_projection(collection) is collection


def test_a_band_may_be_renamed_but_not_moved():
    def bands(*names):
        return {"band_description": ("band", names)}

    require_same_band_order(collection_of(bands("red", "nir"), bands("red", "swir")))
    swapped = collection_of(bands("red", "nir"), bands("nir", "red"))
    assert odd_files(require_same_band_order, swapped) == {"f1.nc": "nir, red"}


def test_valid_times_are_taken_out_and_cannot_be_joined_along():
    before = collection_of({"v": ("x", [0]), "valid_time": ("", 0, label_attrs("valid_time"))})
    after, removed = without_valid_times(before, Options())
    assert (list(after.variables), removed) == (["/v"], {"/valid_time": label_attrs("valid_time")})
    with pytest.raises(UsageError, match="their sum"):
        without_valid_times(before, Options(dim=("valid_time",)))
