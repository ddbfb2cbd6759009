"""Write small files in the layout of WRF's output, with made-up values: `python write_wrf.py FOLDER`.

There are two domains and two days. Each file has one day, in four frames.
"""

import sys
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path

import netCDF4
import numpy as np

START = datetime(2025, 7, 1)
FRAMES = 4
MAP = ("Time", "south_north", "west_east")


def add(nc, name, dims, values, **attrs):
    variable = nc.createVariable(name, "f4", dims)
    variable.setncatts(attrs)
    variable[:FRAMES] = np.broadcast_to(values, (FRAMES, *variable.shape[1:]))


def write_day(path, domain, hours):
    rows = 6 + 2 * domain
    columns = 8 + 2 * domain
    sizes = {"DateStrLen": 19, "south_north": rows, "west_east": columns, "west_east_stag": columns + 1}
    with netCDF4.Dataset(path, "w", format="NETCDF3_64BIT_OFFSET") as nc:
        nc.setncatts({"TITLE": " OUTPUT FROM WRF V4.6.0 MODEL", "GRID_ID": domain})
        for name, size in {"Time": None, "bottom_top": 3, **sizes}.items():
            nc.createDimension(name, size)
        times = nc.createVariable("Times", "S1", ("Time", "DateStrLen"))
        for frame, hour in enumerate(hours.tolist()):
            times[frame] = list(f"{START + timedelta(hours=hour):%Y-%m-%d_%H:%M:%S}")
        add(nc, "XTIME", ("Time",), 60 * hours, units=f"minutes since {START}")
        add(nc, "XLAT", MAP, 45 + np.arange(rows)[:, None] / (4 * domain), units="degree_north")
        add(nc, "XLONG", MAP, 10 + np.arange(columns) / (4 * domain), units="degree_east")
        on_map = {"coordinates": "XLONG XLAT XTIME"}
        add(nc, "T2", MAP, 290 + hours[:, None, None] / 6, units="K", **on_map)
        add(nc, "RAINNC", MAP, hours[:, None, None] / 4, units="mm", **on_map)
        add(nc, "U", ("Time", "bottom_top", "south_north", "west_east_stag"), np.arange(columns + 1), units="m s-1")


folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for domain, day in product([1, 2], [0, 1]):
    name = f"wrfout_d{domain:02}_{START + timedelta(day):%Y-%m-%d_%H_%M_%S}"
    write_day(folder / name, domain, hours=24 * day + 6 * np.arange(FRAMES))
