"""Write two runs of a small GRIB 2 forecast, with made-up values: `python write_forecast.py FOLDER`.

There is a file for each run and step, as weather services publish them.
"""

import sys
from itertools import product
from pathlib import Path

import eccodes
import numpy as np

GRID = {
    "Ni": 9,
    "Nj": 5,
    "latitudeOfFirstGridPointInDegrees": 60,
    "latitudeOfLastGridPointInDegrees": 40,
    "longitudeOfFirstGridPointInDegrees": 0,
    "longitudeOfLastGridPointInDegrees": 40,
    "iDirectionIncrementInDegrees": 5,
    "jDirectionIncrementInDegrees": 5,
}


def message(sample, value, **keys):
    """Return a field that has this value at its north-west corner, and grows by 0.25 with each point."""
    handle = eccodes.codes_grib_new_from_samples(sample)
    for key, setting in {**GRID, **keys}.items():
        eccodes.codes_set(handle, key, setting)
    eccodes.codes_set_values(handle, value + 0.25 * np.arange(GRID["Ni"] * GRID["Nj"]))
    data = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return data


folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for hour, step in product([0, 12], [0, 6, 12, 18]):
    run = {"dataDate": 20250101, "dataTime": 100 * hour}
    warming = step / 6 + hour / 24
    fields = [
        message("regular_ll_pl_grib2", 250 + warming, **run, step=step, shortName="t", level=500),
        message("regular_ll_pl_grib2", 265 + warming, **run, step=step, shortName="t", level=850),
        message("regular_ll_sfc_grib2", 270 + warming, **run, step=step, shortName="2t"),
    ]
    if step > 0:  # no rain has been summed at the start of a run
        total = {"stepType": "accum", "paramId": 228228, "stepRange": f"0-{step}"}
        fields.append(message("regular_ll_sfc_grib2", step / 2, **run, **total))
    (folder / f"20250101_{hour:02}z_f{step:03}.grib2").write_bytes(b"".join(fields))
