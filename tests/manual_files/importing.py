"""The two halves of the sample month, as kerchunk references and as Zarr stores."""

from pathlib import Path

import chunkbook

Path("refs").mkdir()
Path("years").mkdir()
recipe = chunkbook.load("sst.recipe")
for name, days in {"early": slice(15), "late": slice(15, None)}.items():
    half = recipe.isel(time=days)
    half.export(f"refs/{name}.json")
    half.convert(f"years/{name}.zarr")
