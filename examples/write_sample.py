"""Write a month of small daily sea surface temperature files: `python write_sample.py FOLDER`."""

import sys
from datetime import date, timedelta
from pathlib import Path

import netCDF4
import numpy as np

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
lat, lon = np.arange(-89.0, 90, 2), np.arange(1.0, 360, 2)

for step in range(31):
    day = date(2025, 1, 1) + timedelta(step)
    with netCDF4.Dataset(folder / f"sst_{day:%Y%m%d}.nc", "w") as nc:
        for name, values, units in [
            ("time", [step], "days since 2025-01-01"),
            ("lat", lat, "degrees_north"),
            ("lon", lon, "degrees_east"),
        ]:
            nc.createDimension(name, len(values))
            nc.createVariable(name, "f8", name)[:] = values
            nc[name].units = units
        sst = nc.createVariable("sst", "i2", ("time", "lat", "lon"), zlib=True, fill_value=-32767)
        # Like many real archives, this one changes its packing on the way.
        sst.setncatts({"units": "degC", "scale_factor": 0.01 if step < 20 else 0.002})
        sst[0] = 28 * np.cos(np.radians(lat))[:, None] + np.sin(np.radians(3 * lon) + step / 5)

print(f"Wrote 31 files to {folder}")
