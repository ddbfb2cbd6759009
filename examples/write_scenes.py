"""Write small GeoTIFF scenes of a made-up vegetation index: `python write_scenes.py FOLDER`.

Two tiles lie side by side, and are seen every eight days. The eastern one is missing on the third date.
"""

import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import rasterio

SIZE = 128
NODATA = -9999
PROFILE = {"width": SIZE, "height": SIZE, "count": 1, "dtype": "int16", "nodata": NODATA, "compress": "deflate"}

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for step in range(6):
    day = date(2025, 4, 1) + timedelta(8 * step)
    for column, tile in enumerate(["west", "east"]):
        if step == 2 and tile == "east":
            continue
        values = np.full((SIZE, SIZE), 2000 + 1000 * step + 500 * column, "int16")
        values[:8, :8] = NODATA  # a cloud
        transform = rasterio.Affine(30, 0, 500_000 + 30 * SIZE * column, 0, -30, 4_600_000)
        path = folder / f"ndvi_{tile}_{day:%Y%m%d}.tif"
        with rasterio.open(path, "w", crs="EPSG:32633", transform=transform, **PROFILE) as tiff:
            tiff.scales = [0.0001]
            tiff.write(values, 1)
