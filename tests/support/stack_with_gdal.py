"""Run by GDAL's own Python. Builds VRTs as gdalbuildvrt does, and saves the bands of each, unscaled and masked.

A job is a name, the sources and more flags than -separate. With None for the flags, it is a mosaic.
"""

import json
import sys

import numpy as np
from osgeo import gdal

gdal.UseExceptions()


def values(band):
    scaled = band.ReadAsArray() * np.float64(band.GetScale() or 1) + (band.GetOffset() or 0)
    return np.where(band.GetMaskBand().ReadAsArray(), scaled, np.nan)


transforms = []
for name, sources, flags in json.loads(sys.argv[1]):
    gdal.BuildVRT(name, sources, options=[] if flags is None else ["-separate", *flags]).Close()
    raster = gdal.Open(name)
    np.save(f"{name}.npy", [values(raster.GetRasterBand(n + 1)) for n in range(raster.RasterCount)])
    transforms.append(raster.GetGeoTransform())
print(json.dumps(transforms))
