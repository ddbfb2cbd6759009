"""Write the fixtures of a format version: `python write_recipes.py recipes/VERSION`. Released ones never change.

Each recipe has its generated sources beside it, and its values as the reference libraries read them.
"""

import os
import sys
import zipfile

import numpy as np
import rasterio
import xarray as xr

import chunkbook

from support.helpers import day, write
from support.tiff_files import write_tiff

os.makedirs(sys.argv[1])
os.chdir(sys.argv[1])
os.mkdir("sources")


def keep(name, recipe, dataset):
    recipe.save(f"{name}.recipe")
    arrays = {key: variable.values for key, variable in dataset.variables.items()}
    np.savez_compressed(f"{name}.npz", **{k: v.astype(str) if v.dtype == object else v for k, v in arrays.items()})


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

files = [write(f"sources/2020010{n + 1}.nc", day(n), format="NETCDF3_CLASSIC", unlimited_dims="time") for n in range(4)]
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
