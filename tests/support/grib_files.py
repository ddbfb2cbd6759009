"""Writing GRIB messages with ecCodes, and checking a recipe against its reading of them."""

import itertools
from pathlib import Path

import eccodes
import numpy as np
import xarray as xr

from support.helpers import saved

SMALL = {
    "Ni": 4, "Nj": 3, "iDirectionIncrementInDegrees": 10, "jDirectionIncrementInDegrees": 10,
    "latitudeOfFirstGridPointInDegrees": 20, "latitudeOfLastGridPointInDegrees": 0,
    "longitudeOfFirstGridPointInDegrees": 0, "longitudeOfLastGridPointInDegrees": 30,
}  # fmt: skip
_salts = itertools.count()


def message(edition=2, sample="regular_ll_pl", grid=SMALL, values=None, **keys):
    """Temperature at 500 hPa, with values that no other message has."""
    handle = eccodes.codes_grib_new_from_samples(f"{sample}_grib{edition}")
    level = {"typeOfLevel": "isobaricInhPa", "level": 500} if "_pl" in sample else {}
    for key, value in {**grid, "dataDate": 20240101, "dataTime": 0, "paramId": 130, **level}.items():
        eccodes.codes_set(handle, key, value)
    for key, value in keys.items():
        (eccodes.codes_set_array if isinstance(value, list) else eccodes.codes_set)(handle, key, value)
    if values is None:
        values = np.arange(grid["Ni"] * grid["Nj"] if grid else eccodes.codes_get_size(handle, "values"))
        values = values + next(_salts)
    eccodes.codes_set_values(handle, np.ravel(values).astype(float))
    data = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return data


def accumulated(start, end, **keys):
    return message(sample="regular_ll_sfc", **keys, stepType="accum", paramId=228228, stepRange=f"{start}-{end}")


def member(number, **keys):
    return message(productDefinitionTemplateNumber=1, number=number, **keys)


def grib(name, *messages):
    Path(name).write_bytes(b"".join(messages))
    return str(name)


def sections(data):
    found, at = {}, 16
    while at < len(data) - 4:
        length = int.from_bytes(data[at : at + 4])
        found[data[at + 4]], at = data[at : at + length], at + length
    return found


def framed(*parts):
    return b"GRIB\0\0\0\2" + (20 + sum(map(len, parts))).to_bytes(8) + b"".join(parts) + b"7777"


def handles(path):
    eccodes.codes_grib_multi_support_on()
    with open(path, "rb") as file:
        try:
            while handle := eccodes.codes_grib_new_from_file(file):
                yield handle
                eccodes.codes_release(handle)
        finally:
            eccodes.codes_grib_multi_support_reset_file(file)
            eccodes.codes_grib_multi_support_off()


def _date(handle, prefix):
    day, minute = (eccodes.codes_get(handle, f"{prefix}{part}") for part in ("Date", "Time"))
    return np.datetime64(f"{day // 10000}-{day // 100 % 100:02}-{day % 100:02}T{minute // 100:02}:{minute % 100:02}")


def _values(handle):
    eccodes.codes_set(handle, "missingValue", 1e36)
    values = eccodes.codes_get_values(handle)
    if eccodes.codes_is_defined(handle, "Ni") and eccodes.codes_get(handle, "alternativeRowScanning"):
        rows = values.reshape(-1, eccodes.codes_get(handle, "Ni"))
        rows[1::2] = rows[1::2, ::-1].copy()
    return np.where(values == 1e36, np.nan, values)


def assert_matches_eccodes(paths, recipe=None):
    """Each field has a place of its own under its name and labels, and there are no others. Returns the groups."""
    groups = {name: ds.load() for name, ds in xr.open_groups(recipe or saved(paths)).items()}
    used, placed = set(), set()
    for handle in itertools.chain.from_iterable(map(handles, paths)):
        time = _date(handle, "data")
        has_step = eccodes.codes_is_defined(handle, "forecastTime") or eccodes.codes_get(handle, "edition") == 1
        labels = {"time": time, "step": (_date(handle, "validity") if has_step else time) - time}
        for key in filter(lambda key: eccodes.codes_is_defined(handle, key), ("number", "typeOfLevel")):
            is_level = key == "typeOfLevel"
            name = eccodes.codes_get(handle, key) if is_level else key
            labels[name] = round(eccodes.codes_get(handle, "level" if is_level else key, float), 9)
        name, values = eccodes.codes_get(handle, "cfVarName"), _values(handle)
        for group, variable in [(g, v) for g in groups for v in groups[g] if v.startswith(name)]:
            ds, place = groups[group], (group, variable, *labels.values())
            own = ds[variable].attrs
            known = {**ds.coords, **({own["GRIB_typeOfLevel"]: own["GRIB_level"]} if "GRIB_level" in own else {})}
            if place not in used and all(label in np.ravel(known.get(key, [])) for key, label in labels.items()):
                field = ds[variable].sel({key: label for key, label in labels.items() if key in ds[variable].dims})
                if np.array_equal(field.values.ravel(), values, equal_nan=True):
                    break
        else:
            raise AssertionError(f"{name} at {labels} is not in the recipe")
        used.add(place)
        assert field.valid_time == labels["time"] + labels["step"]
        if group not in placed and "latitude" in ds.coords:
            placed.add(group)
            for key in ("latitude", "longitude"):
                ours = field[key].broadcast_like(field).values.ravel()
                np.testing.assert_allclose(ours, eccodes.codes_get_array(handle, f"{key}s"), rtol=0, atol=1e-7)
    grid_dims = {"latitude", "longitude", "y", "x", "values"}
    arrays = [array for ds in groups.values() for array in ds.values()]
    assert sum(int(array.notnull().any(grid_dims & set(array.dims)).sum()) for array in arrays) <= len(used)
    return groups
