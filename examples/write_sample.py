"""Write small daily sea surface temperature files from 1 January 2025: `python write_sample.py FOLDER [DAYS]`.

There are 31 days unless you ask for more. Files that are there already are left alone.
"""

import sys
from datetime import date, timedelta
from pathlib import Path

import netCDF4
import numpy as np

LAT = np.arange(-89.0, 90, 2)
LON = np.arange(1.0, 360, 2)


def write_day(path, day, step):
    with netCDF4.Dataset(path, "w") as nc:
        for name, values, units in [
            ("time", [12], f"hours since {day}"),  # as in many real archives, each file has its own epoch
            ("lat", LAT, "degrees_north"),
            ("lon", LON, "degrees_east"),
        ]:
            nc.createDimension(name, len(values))
            nc.createVariable(name, "f8", name)[:] = values
            nc[name].units = units
        sst = nc.createVariable("sst", "i2", ("time", "lat", "lon"), zlib=True, fill_value=-32767)
        sst.setncatts({"units": "degC", "scale_factor": 0.01})
        sst[0] = 28 * np.cos(np.radians(LAT))[:, None] + np.sin(np.radians(3 * LON) + step / 5)
        ice = nc.createVariable("ice", "f4", ("time", "lat", "lon"), zlib=True)
        ice[0] = np.broadcast_to(abs(LAT[:, None]) > 70, ice.shape[1:])


folder = Path(sys.argv[1])
days = int(sys.argv[2]) if len(sys.argv) > 2 else 31
folder.mkdir(parents=True, exist_ok=True)
for step in range(days):
    day = date(2025, 1, 1) + timedelta(step)
    path = folder / f"sst_{day:%Y%m%d}.nc"
    if not path.exists():
        write_day(path, day, step)
print(f"{folder} holds {days} days")
