"""Write small archives, each with a fault that real ones have: `python write_untidy.py FOLDER`."""

import sys
from pathlib import Path

import numpy as np
import xarray as xr

LAT = ("lat", [-30.0, 0.0, 30.0], {"units": "degrees_north"})
LON = ("lon", [0.0, 90.0, 180.0, 270.0], {"units": "degrees_east"})
MAP = ("lat", "lon")
folder = Path(sys.argv[1])


def write(name, variables, **coordinates):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    xr.Dataset(variables, coordinates).to_netcdf(path)


def maps(*values):
    """One map for each value, which rises by 1 from each longitude to the next."""
    return np.array(values, "f4")[:, None, None] + np.zeros((3, 1), "f4") + np.arange(4, dtype="f4")


def days(dim, *numbers, since="2025-01-01"):
    return dim, np.array(numbers, "f8"), {"units": f"days since {since}", "calendar": "standard"}


# The time axis changes its name, as ERA5's did.
for month, dim, day in [("01", "time", 0), ("02", "valid_time", 31)]:
    t2m = ((dim, *MAP), maps(280 + day / 31), {"units": "K"})
    write(f"era5/t2m_2025{month}.nc", {"t2m": t2m}, **{dim: days(dim, day)}, lat=LAT, lon=LON)

# One file has the wrong name for its unit, and the last has another unit.
for day, (rain_units, heat_units, heat) in enumerate([("mm/day", "K", 290), ("mm", "K", 291), ("mm/day", "degC", 19)]):
    pr = (("time", *MAP), maps(day), {"units": rain_units})
    tas = (("time", *MAP), maps(heat), {"units": heat_units})
    write(f"station/day{day + 1}.nc", {"pr": pr, "tas": tas}, time=days("time", day), lat=LAT, lon=LON)

# The model's years have 365 days, but its files say that the calendar is the standard one.
for year in (2000, 2020):
    time = days("time", 365 * (year - 2000), since="2000-01-01")
    write(f"model/ts_{year}.nc", {"ts": (("time", *MAP), maps(288))}, time=time, lat=LAT, lon=LON)

# One file's latitudes were computed with another radius of the Earth.
for day, shift in enumerate([0, 0.4, 0]):
    lat = ("lat", np.array(LAT[1]) + shift, LAT[2])
    write(f"shifted/day{day + 1}.nc", {"ts": (("time", *MAP), maps(288))}, time=days("time", day), lat=lat, lon=LON)

# Each dive reaches another depth.
for day, temperatures in enumerate([[18.0, 12.0], [18.5, 12.5, 7.0]]):
    write(f"dives/dive{day + 1}.nc", {"temp": (("time", "level"), [temperatures])}, time=days("time", day))

# The date is only in the name, and the files count the hours of that day.
for day in (1, 2):
    wind = (("hour", *MAP), maps(*range(24)))
    write(f"hourly/wind_2025010{day}.nc", {"wind": wind}, hour=np.arange(24), lat=LAT, lon=LON)

# Nothing in these files or their names says what they are.
for number, name in enumerate(["a7f3", "09bc", "e410", "5d22"]):
    write(f"runs/{name}.nc", {"snow": (MAP, maps(number)[0])}, lat=LAT, lon=LON)

print(f"{folder} holds 7 archives")
