"""Write the fixtures of a format version: `python write_recipes.py recipes/VERSION`. Released ones never change.

Each recipe has its generated sources beside it, and its values as the reference libraries read them.
"""

import os
import sys
import zipfile
from pathlib import Path

import numpy as np
import rasterio
import rasterio.merge
import xarray as xr

import chunkbook

from support.helpers import day, write
from support.tiff_files import write_tiff


def keep(name, recipe, dataset):
    recipe.save(f"{name}.recipe")
    arrays = {key: variable.values for key, variable in dataset.variables.items()}
    np.savez_compressed(f"{name}.npz", **{k: v.astype(str) if v.dtype == object else v for k, v in arrays.items()})


def write_version_1():
    packed = {"dtype": "i2", "scale_factor": 0.05, "_FillValue": -9, "zlib": True, "chunksizes": (1, 3, 4)}
    named = [day(2 * n, 2 * n + 1).assign(name=("time", np.array(["é", "b"], object))) for n in range(2)]
    files = [
        write("sources/a.nc", named[0], encoding={"tas": packed}),
        write("sources/b.nc", named[1].isel(lat=slice(None, None, -1)), encoding={"tas": {"fletcher32": True}}),
    ]
    mixed = xr.concat([xr.load_dataset(file).sortby("lat") for file in files], "time")
    keep("mixed", chunkbook.build(files), mixed)
    picks = {"time": [3, 0], "lon": 2}
    keep("edited", chunkbook.build(files).isel(picks).rename(tas="t"), mixed.isel(picks).rename(tas="t"))

    files = [
        write(f"sources/2020010{n + 1}.nc", day(n), format="NETCDF3_CLASSIC", unlimited_dims="time") for n in range(4)
    ]
    series = xr.concat(map(xr.load_dataset, files), "time")
    keep("lazy", chunkbook.build("sources/{time:%Y%m%d}.nc", range="time=2020-01-01/2020-01-04/1D", lazy=True), series)
    with zipfile.ZipFile("sources/days.zip", "w") as archive:
        for file in files[:2]:
            archive.write(file, os.path.basename(file))
    keep("members", chunkbook.build("sources/days.zip"), series.isel(time=[0, 1]))
    chunkbook.build(files).export("references.json")
    keep("imported", chunkbook.build("references.json"), series)
    os.remove("references.json")

    values = np.arange(2 * 10 * 12, dtype="i2").reshape(2, 10, 12)
    with rasterio.open(write_tiff("sources/a.tif", values, compress="lzw", predictor=2, blockysize=4)) as tiff:
        keep("tiff", chunkbook.build(tiff.name), xr.Dataset({"band_data": (("band", "y", "x"), tiff.read())}))


def write_version_2():
    scenes = []
    for n, nodata in enumerate([-9, -9, 0]):
        values = np.arange(1, 121, dtype="i2").reshape(1, 10, 12) + 200 * n
        values[:, n::3, ::2] = nodata
        scenes.append(write_tiff(f"sources/{n}.tif", values, row=3 * n, column=4 * n, nodata=nodata, blockysize=4))
    for name, files, method in [("overlapping", scenes[:2], "first"), ("overlapping-mixed", scenes, "last")]:
        merged, _ = rasterio.merge.merge(files, method=method, nodata=np.nan, dtype="f4")
        expected = xr.Dataset({"band_data": (("y", "x"), merged[0])})
        keep(name, chunkbook.build(files, overlap=f"{method}-valid"), expected)

    files = [write(f"sources/2020010{n + 1}.nc", day(n), format="NETCDF3_CLASSIC") for n in range(4)]
    series = xr.concat(map(xr.load_dataset, files), "time")
    options = {"range": "time=2020-01-01/2020-01-04/1D", "lazy": True, "attrs": {"tas": {"scale_factor": 2.0}}}
    keep("lazy-mends", chunkbook.build("sources/{time:%Y%m%d}.nc", **options), series.astype("f8") * 2)


folder = Path(sys.argv[1])
(folder / "sources").mkdir(parents=True)
os.chdir(folder)
{"1": write_version_1, "2": write_version_2}[folder.name]()
