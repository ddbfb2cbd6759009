"""Two scenes that share a strip, and each have a border of nodata."""

from pathlib import Path

import numpy as np

from support.tiff_files import image, write_tiff

Path("scenes").mkdir()
for n, name in enumerate(["1_west", "2_east"]):
    values = np.pad(image("u2", seed=n), [(0, 0), (4, 4), (4, 4)])
    write_tiff(f"scenes/{name}.tif", values, column=30 * n, nodata=0)
