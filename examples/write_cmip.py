"""Write a small ensemble in the layout of CMIP6, with made-up values: `python write_cmip.py FOLDER`.

It has three members, two variables and four years of months, in files of two years each.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import xarray as xr

LAT = np.arange(-75.0, 90, 30)
LON = np.arange(0.0, 360, 30)
DAYS_IN_MONTHS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]


def two_years(variable, member, first_year):
    edges = (first_year - 1850) * 365.0 + np.cumsum([0, *DAYS_IN_MONTHS, *DAYS_IN_MONTHS])
    bounds = np.column_stack([edges[:-1], edges[1:]])
    time_attrs = {"units": "days since 1850-01-01", "calendar": "noleap", "bounds": "time_bnds"}
    dataset = xr.Dataset(
        {"time_bnds": (("time", "bnds"), bounds)},
        coords={
            "time": ("time", bounds.mean(axis=1), time_attrs),
            "lat": ("lat", LAT, {"units": "degrees_north"}),
            "lon": ("lon", LON, {"units": "degrees_east"}),
        },
        attrs={"source_id": "DEMO", "experiment_id": "historical", "variant_label": f"r{member}i1p1f1"},
    )
    shape = (len(bounds), len(LAT), len(LON))
    if variable == "tas":
        warming = 0.25 * (first_year - 2000 + np.arange(24) // 12)
        values = np.broadcast_to(285 + member + warming[:, None, None], shape)
        dataset["tas"] = (("time", "lat", "lon"), values.astype("f4"), {"units": "K"})
        dataset.coords["height"] = ((), 2.0, {"units": "m", "positive": "up", "standard_name": "height"})
        dataset.time_bnds.encoding["coordinates"] = None
    else:
        dataset["pr"] = (("time", "lat", "lon"), np.full(shape, member * 1e-5, "f4"), {"units": "kg m-2 s-1"})
    return dataset


for variable, member, year in product(["tas", "pr"], [1, 2, 3], [2000, 2002]):
    label = f"r{member}i1p1f1"
    folder = Path(sys.argv[1], label, "Amon", variable)
    folder.mkdir(parents=True, exist_ok=True)
    name = f"{variable}_Amon_DEMO_historical_{label}_gn_{year}01-{year + 1}12.nc"
    two_years(variable, member, year).to_netcdf(folder / name, engine="netcdf4")
