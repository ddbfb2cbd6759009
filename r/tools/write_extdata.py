"""Write the sample files of the help pages and the vignette: `python write_extdata.py`. Their values are made up."""

import datetime as dt
import os
from pathlib import Path

import netCDF4
import numpy as np

import chunkbook

LAT = np.arange(-85, 90, 10)
LON = np.arange(5, 360, 10)


def add_axis(file, name, values, **attrs):
    file.createDimension(name, len(values))
    variable = file.createVariable(name, "f4", (name,))
    variable.setncatts(attrs)
    variable[:] = values


def add_grid(file):
    add_axis(file, "lat", LAT, units="degrees_north")
    add_axis(file, "lon", LON, units="degrees_east")


def temperatures(step):
    lat, lon = np.meshgrid(np.radians(LAT), np.radians(LON), indexing="ij")
    return 29 * np.cos(lat) ** 2 - 1 + np.sin(3 * lon + step / 2)


def write_oisst_day(step):
    day = dt.date(1981, 9, 1) + dt.timedelta(step)
    is_land = np.outer(abs(LAT) < 40, (LON > 10) & (LON < 50))
    with netCDF4.Dataset(f"oisst-{day:%Y%m%d}.nc", "w") as file:
        file.title = "Made-up values, laid out like NOAA's OISST v2.1"
        add_axis(file, "time", [(day - dt.date(1978, 1, 1)).days], units="days since 1978-01-01 12:00:00")
        add_axis(file, "zlev", [0], units="meters")
        add_grid(file)
        fields = {
            "sst": ("Daily sea surface temperature", temperatures(step)),
            "anom": ("Daily sea surface temperature anomalies", temperatures(step) - temperatures(0)),
        }
        for name, (title, values) in fields.items():
            variable = file.createVariable(name, "i2", tuple(file.dimensions), zlib=True, fill_value=-999)
            variable.setncatts({"long_name": title, "units": "Celsius", "scale_factor": np.float32(0.01)})
            variable[0, 0] = np.ma.masked_array(values, is_land)


def write_model():
    with netCDF4.Dataset("model.nc", "w", format="NETCDF3_CLASSIC") as file:
        add_axis(file, "time", [58.5, 59.5, 60.5], units="days since 2001-01-01", calendar="360_day")
        add_grid(file)
        variable = file.createVariable("tas", "f4", tuple(file.dimensions))
        variable.units = "K"
        variable[:] = [temperatures(step) + 273.15 for step in range(3)]


os.chdir(Path(__file__).parents[1] / "inst" / "extdata")
for step in range(5):
    write_oisst_day(step)
write_model()
chunkbook.build("oisst-*.nc").save("sst.recipe", overwrite=True)
chunkbook.build("model.nc").save("model.recipe", overwrite=True)
