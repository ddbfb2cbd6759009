"""What the stages share: odd files, attributes, encodings and file names; and what `combine` leaves untouched."""

import os
from datetime import datetime

import numpy as np
import pytest

from chunkbook import BuildError, UsageError
from chunkbook.combine import NamePattern, SourceArrays, combine, find_dates, merge_attrs
from chunkbook.combine.metadata import allowing_gaps, common_metadata
from chunkbook.combine.problems import OddFiles, odd_files
from chunkbook.model.options import Options

from support.helpers import day, write_all
from support.parts import DAYS, collection_of, indexed, part


def metadata_of(*fragments):
    collection = collection_of(*[{"v": ("x", values, attrs)} for values, attrs in fragments])
    return common_metadata(collection, collection.variables["/v"])


@pytest.mark.parametrize(
    ("kinds", "established", "odd"),
    [
        ("aab", [], [2]),
        ("ab", [], [1]),
        ("abc", [], None),
        ("abbb", [0], [1, 2, 3]),
        ("abc", [1], [0, 2]),
        ("abcca", [0, 1], [2, 3]),
    ],
)
def test_which_files_are_odd(kinds, established, odd):
    collection = collection_of(*[{}] * len(kinds), established=[f"f{n}.nc" for n in established])
    problem = odd_files(collection, "it differs", dict(enumerate(kinds)), describe=kinds.__getitem__)
    if odd is None:
        assert not isinstance(problem, OddFiles) and len(problem.files) == len(kinds)
    else:
        assert isinstance(problem, OddFiles) and problem.files == {f"f{n}.nc": kinds[n] for n in odd}


def test_attributes_are_kept_if_all_agree_and_references_if_none_contradicts():
    first = {"same": np.float32(1), "id": "a", "coordinates": "lat", "bounds": "edges", "grid_mapping": "a"}
    second = {"same": np.float64(1), "id": "b", "coordinates": "lon lat", "grid_mapping": "b", "new": "x"}
    attrs, varying = merge_attrs([first, second])
    assert attrs == {"same": 1, "coordinates": "lat lon", "bounds": "edges"}
    assert varying == ["id", "grid_mapping", "new"]


def test_a_shared_packing_is_kept_and_differing_ones_are_unpacked():
    def packed(scale):
        return np.int16([1]), {"scale_factor": np.float32(scale), "valid_max": np.int16(9)}

    shared = metadata_of(packed(0.5), packed(0.5))
    assert (shared.encoding.dtype, shared.encoding.unpack, shared.attrs) == ("i2", False, packed(0.5)[1])
    mixed = metadata_of(packed(0.5), packed(2))
    assert (mixed.encoding.dtype, mixed.encoding.unpack) == ("f4", True)
    assert (mixed.attrs, mixed.varying) == ({"valid_max": 18}, ["valid_max"])


@pytest.mark.parametrize(("fill_value", "unpack"), [(-9, False), (1, True)], ids=["unused", "used"])
def test_differing_fill_values_matter_only_if_a_cell_has_one(fill_value, unpack):
    assert metadata_of(([1], {"_FillValue": np.int64(fill_value)}), ([2], {})).encoding.unpack == unpack


def test_long_integers_mix_with_floats_only_if_none_is_rounded():
    assert metadata_of(([2**53], {}), ([0.5], {})).encoding.dtype == "f8"
    with pytest.raises(BuildError, match="cannot hold"):
        metadata_of(([2**53 + 1], {}), ([0.5], {}))


@pytest.mark.parametrize(
    ("values", "units", "common"),
    [
        ([1], "d since 2020-1-1", "days since 2020-01-01"),
        ([1], "days since 2019-12-01", "days since 2019-12-01"),
        ([1], "days since 2020-01-02 06:00", "hours since 2020-01-01"),
        ([1 / 16], "days since 2020-01-02", "minutes since 2020-01-01"),
    ],
)
def test_times_get_the_earliest_epoch_and_the_longest_exact_unit(values, units, common):
    assert metadata_of(([0], DAYS), (values, {"units": units})).attrs["units"] == common


def test_long_integers_with_gaps_get_the_default_fill_value_of_netcdf():
    collection = collection_of({"v": ("x", np.int64([1]))})
    fragments = collection.variables["/v"]
    assert allowing_gaps(common_metadata(collection, fragments), fragments).attrs == {"_FillValue": 2 - 2**63}


def test_dates_are_found_in_names_and_not_in_folders():
    found = find_dates(["/2001/a_2020060.nc", "/2002/a_2020061.nc"], years=True)
    assert found == ([datetime(2020, 2, 29), datetime(2020, 3, 1)], "2020060")
    assert find_dates(["/2001/a.nc", "/2002/a.nc"], years=True) is None
    assert find_dates(["a_2001.nc", "a_2002.nc"], years=False) is None


def test_a_doubtful_date_is_refused_by_its_location():
    with pytest.raises(BuildError) as caught:
        find_dates(["/data/200103.nc", "/data/200104.nc"], years=True)
    assert list(caught.value.problems[0].files) == ["/data/200103.nc"]


@pytest.mark.parametrize(
    ("pattern", "name", "label"),
    [
        ("%Y%m%d", "v99999999_20200131.nc", datetime(2020, 1, 31)),
        ("%d.%m.%Y", "1.2.2020.nc", datetime(2020, 2, 1)),
        ("a*_%Y?%j", "abc_2020x60", datetime(2020, 2, 29)),
        (r"_r(\d+)", "tas_r10i1.nc", "10"),
        ("%Y", "none.nc", None),
    ],
)
def test_name_patterns(pattern, name, label):
    assert NamePattern(pattern).read(name) == label


@pytest.mark.parametrize("pattern", ["plain", "(a)(b)", "(", "%Y%q"])
def test_a_bad_name_pattern(pattern):
    with pytest.raises(UsageError, match=r"^coord="):
        NamePattern(pattern)


def test_source_arrays_come_to_one_encoding_whatever_they_are_called():
    scaled = part("a.nc", a=("x", np.int16([4]), {"scale_factor": np.float32(0.5)}))
    plain = part("b.nc", b=("t y", np.float32([[3]])))
    arrays = SourceArrays("/v", [(scaled, "/a"), (plain, "/b")], load=True)
    assert (arrays.rank, [values.tolist() for values in arrays.values(arrays.encoding)]) == (2, [[2], [[3]]])


def test_combine_returns_what_it_read_and_leaves_its_arguments_alone():
    files = write_all([day(n).assign(mask=day(0).tas[0].drop_vars("time"), when=("time", [n])) for n in (0, 1)])
    parts = indexed(files)
    options = Options(coord=("time=var:when",))
    first = combine(parts, [], options)
    assert all(each.digests and "/when" in each.values for each in first.parts)
    assert not any(each.digests or "/when" in each.values for each in parts)

    for file in files:
        os.remove(file)
    assert combine(first.parts, [], options).dataset.variables["/mask"].dims == ("/lat", "/lon")


def test_a_skipped_file_leaves_no_trace_in_how_the_others_are_stored():
    files = write_all([day(0), day(1), day(2).assign(tas=day(2).tas.astype(str))])
    assert combine(indexed(files), [], Options(on_error="skip")).dataset.variables["/tas"].values is None


@pytest.mark.parametrize("is_established", [False, True])
def test_a_file_that_cannot_be_read_for_a_comparison_is_skipped_only_if_it_is_new(is_established):
    parts = indexed(write_all([day(0, 1), day(1, 2)]))
    gone = parts[1].location
    os.remove(gone)
    if is_established:
        with pytest.raises(BuildError, match="never skips"):
            combine(parts, [], Options(on_error="skip"), established={gone})
    else:
        assert list(combine(parts, [], Options(on_error="skip")).dataset.report.skipped) == [gone]
