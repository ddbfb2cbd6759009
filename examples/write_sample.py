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
            ("time", [12], f"hours since {day}"),  # as in many real archives, each file has its own epoch
            ("lat", lat, "degrees_north"),
            ("lon", lon, "degrees_east"),
        ]:
            nc.createDimension(name, len(values))
            nc.createVariable(name, "f8", name)[:] = values
            nc[name].units = units
        sst = nc.createVariable("sst", "i2", ("time", "lat", "lon"), zlib=True, fill_value=-32767)
        sst.setncatts({"units": "degC", "scale_factor": 0.01})
        sst[0] = 28 * np.cos(np.radians(lat))[:, None] + np.sin(np.radians(3 * lon) + step / 5)
        nc.createVariable("ice", "f4", ("time", "lat", "lon"), zlib=True)[0] = abs(lat[:, None] + 0 * lon) > 70

print(f"Wrote 31 files to {folder}")
