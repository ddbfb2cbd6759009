"""Writers of GeoTIFFs."""

import numpy as np
import rasterio
from rasterio import Affine

GRID = Affine(30, 0, 500_000, 0, -30, 4_600_000)
TILES = {"tiled": True, "blockxsize": 16, "blockysize": 32}


def image(dtype="i2", bands=1, shape=(45, 37), seed=0, top=100):
    return np.random.default_rng(seed).integers(1, top, (bands, *shape)).astype(dtype)


def write_tiff(path, values, row=0, column=0, transform=GRID, crs="EPSG:32633", bands_have=None, **options):
    bands, height, width = values.shape
    options = {"dtype": values.dtype, "transform": transform and transform * Affine.translation(column, row), **options}
    with rasterio.open(path, "w", "GTiff", width, height, bands, crs=crs, **options) as tiff:
        for name, value in (bands_have or {}).items():
            setattr(tiff, name, value)
        tiff.write(values)
    return str(path)
