"""Run by GDAL's own Python. Saves every array of each dataset, unscaled and masked, beside what GDAL says of it."""

import json
import sys

import numpy as np
from osgeo import gdal

gdal.UseExceptions()


def arrays(group):
    yield from map(group.OpenMDArray, group.GetMDArrayNames() or [])
    for name in group.GetGroupNames() or []:
        yield from arrays(group.OpenGroup(name))


def values(array):
    if array.GetDataType().GetClass() == gdal.GEDTC_STRING:
        return np.reshape([item or "" for item in array.Read()], array.GetShape() or ())
    stored = array.ReadAsArray()
    result = stored * (array.GetScale() or np.float64(1)) + (array.GetOffset() or 0)
    return np.where(stored == array.GetNoDataValue(), np.nan, result)


def described(array):
    crs, dims = array.GetSpatialRef(), [dim.GetName() for dim in array.GetDimensions()]
    about = {"dims": dims, "units": array.GetUnit(), "attrs": {a.GetName(): a.Read() for a in array.GetAttributes()}}
    if crs and len(dims) > 1:
        x, y = (next((n for n, d in enumerate(dims) if d in c), len(dims) - back) for c, back in ((X, 1), (Y, 2)))
        raster = array.AsClassicDataset(x, y)
        about["crs"], about["transform"] = crs.ExportToWkt(), raster.GetGeoTransform()
        about["axes"] = raster.GetSpatialRef().GetDataAxisToSRSAxisMapping()
    return about


X, Y = ("x", "lon", "longitude"), ("y", "lat", "latitude")
output, *names = sys.argv[1:]
saved, facts = {}, []
for number, name in enumerate(names):
    dataset = gdal.OpenEx(name, gdal.OF_MULTIDIM_RASTER)
    root = dataset.GetRootGroup()
    facts.append({"/": {a.GetName(): a.Read() for a in root.GetAttributes()}})
    for array in arrays(root):
        saved[f"{number}{array.GetFullName()}"] = values(array)
        facts[-1][array.GetFullName()[1:]] = described(array)
np.savez(output, **saved)
print(json.dumps(facts))
