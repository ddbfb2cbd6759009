"""The table of files."""

import os
import shutil

import numpy as np
import pandas as pd

import chunkbook

from support.helpers import day, saved, write
from support.tiff_files import image, write_tiff


def archive():
    datasets = [day(4, 5, sensor_age=2.5), day(0, sensor_age=1.0), day(1, 2, 3)]
    versions = ["0002", "1", "1"]
    pairs = enumerate(zip(datasets, versions, strict=True))
    return [write(f"data/f{n}.nc", each.assign_attrs(title="same", version=version)) for n, (each, version) in pairs]


def test_it_says_where_each_file_lies_and_what_varies_without_reading_any():
    files = archive()
    recipe = saved(files)
    shutil.rmtree("data")
    table = chunkbook.load(recipe).file_table()
    expected = {
        "file": list(map(os.path.abspath, files)),
        "time_first": np.array(["2020-01-05", "2020-01-01", "2020-01-02"], "M8[ns]"),
        "time_last": np.array(["2020-01-06", "2020-01-01", "2020-01-04"], "M8[ns]"),
        "version": ["0002", "1", "1"],
        "tas:sensor_age": [2.5, 1.0, np.nan],
    }
    pd.testing.assert_frame_equal(table, pd.DataFrame(expected))


def test_it_follows_selections_and_concatenations():
    files = archive()
    whole = chunkbook.build(files)
    assert whole.isel(time=[2, 5]).file_table()["version"].tolist() == ["0002", "1"]
    joined = chunkbook.concat([saved(files[0]), saved(files[1:])])
    pd.testing.assert_frame_equal(joined.file_table(), whole.file_table())


def test_tiles_lie_along_x_and_y():
    for column in (0, 37):
        write_tiff(f"t{column}.tif", image(), column=column)
    table = chunkbook.build("*.tif").file_table()
    assert table["x_first"].tolist() == [500_015, 500_015 + 37 * 30]
