"""Writers of GeoTIFFs."""

import numpy as np
import rasterio
import tifffile
from rasterio import Affine

GRID = Affine(30, 0, 500_000, 0, -30, 4_600_000)
TILES = {"tiled": True, "blockxsize": 16, "blockysize": 32}


def image(dtype="i2", bands=1, shape=(45, 37), seed=0, top=100):
    return np.random.default_rng(seed).integers(1, top, (bands, *shape)).astype(dtype)


def write_tiff(path, values, row=0, column=0, transform=GRID, crs="EPSG:32633", bands_have=None, **options):
    """Write a GeoTIFF that starts at this row and column of the grid. `bands_have` sets scales, units and the like."""
    bands, height, width = values.shape
    options = {"dtype": values.dtype, "transform": transform and transform * Affine.translation(column, row), **options}
    with rasterio.open(path, "w", "GTiff", width, height, bands, crs=crs, **options) as tiff:
        for name, value in (bands_have or {}).items():
            setattr(tiff, name, value)
        tiff.write(values)
    return str(path)


def write_geokeys(path, keys, doubles=(), text=b"", x=0):
    """A GeoTIFF of 2 by 2 pixels. A key is (ID, value), or (ID, tag, count, index) if another tag holds its value."""
    entries = [key if len(key) == 4 else (key[0], 0, 1, key[1]) for key in keys]
    directory = [1, 1, 0, len(keys), *np.ravel(entries).tolist()]
    tags = [(33550, "d", 3, (1, 1, 0)), (33922, "d", 6, (0, 0, 0, x, 9, 0)), (34735, "H", len(directory), directory)]
    if doubles:
        tags.append((34736, "d", len(doubles), doubles))
    if text:
        tags.append((34737, "s", 0, text))
    tifffile.imwrite(path, np.ones((2, 2), "u1"), extratags=tags, metadata=None)
    return str(path)
