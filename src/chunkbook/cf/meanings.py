"""The attributes that say what a variable's numbers stand for, under CF's names and those of other conventions."""

import re
from collections.abc import Collection, Hashable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from chunkbook.cf.packing import physical
from chunkbook.cf.units import unit_key
from chunkbook.model import paths
from chunkbook.model.attrs import Array, Attrs, is_number
from chunkbook.model.layout import MISSING_ATTRS, PACKING_ATTRS

SCALING_ATTRS = ("scale_factor", "add_offset")

# Names are in lower case, with only their letters and digits.
_OTHER_NAMES_OF = {
    "scale_factor": "scalefactor scale scaling scalingfactor slope scaleslope gain multiplier tiffscalefactor",
    "add_offset": "addoffset addoff offset intercept scaleintercept scaleoffset scalingoffset tiffaddoffset",
    "_FillValue": "fillvalue nodata nodatavalue badvaluescaled calibrationmissingdata tifffillvalue",
    "missing_value": "missingvalue codemissingvalue undetect calibrationoutofimage tiffmissingvalue",
}
_CF_NAME_OF = {name: cf_name for cf_name, names in _OTHER_NAMES_OF.items() for name in names.split()}
_PREFIXED_PACKING = re.compile(
    r"(?:radiance|reflectance|ninjo)(?:axis)?"
    r"(?:(?P<scale_factor>scale|scalefactor|slope|gain|gradient)|(?P<add_offset>offset|addoffset|intercept))"
)
"""Packing that is named for what it yields or for whom. Not any prefix will do: a 'time_offset' is no packing."""
_NEUTRAL = {"scale_factor": 1, "add_offset": 0}
_NOTHING_TO_APPLY = "nothing to apply"

_UNITS = ("units", "unit")
_PROJECTIONS = (
    "proj4",
    "proj4text",
    "proj4string",
    "proj4params",
    "projdef",
    "epsg",
    "epsgcode",
    "gdalprojection",
    "crs",
)
_CHANNELS = ("polarization", "polarisation", "calibration", "modifiers", "bandnames")
_CALIBRATIONS = ("counts", "radiance", "reflectance", "brightnesstemperature", "sigmanought", "betanought", "gamma")
_OF_VARIABLES = (
    "standardname", "computedstandardname", "positive", "unitsmetadata", "cellmethods", "formulaterms",
    "geopotentialdatumname", "monthlengths", "leapyear", "leapmonth",
)  # fmt: skip
_ANYWHERE = (
    "quantity", "imagegeoparameter", "calibrationformulas", "scalingequation", "verticaldatum", *_UNITS, *_PROJECTIONS,
)  # fmt: skip
_ODIM_GROUP = "what"
_NO_STATEMENT = ("", "unknown", "none")
_CELL_METHOD = re.compile(r"((?:\w+\s*:\s*)+)([^:]*?)(?=\s*\w+\s*:|\s*$)")
_OTHER_METHOD_NAMES = {
    "average": "mean", "avg": "mean", "max": "maximum", "min": "minimum", "instantaneous": "point", "instant": "point",
}  # fmt: skip


@lru_cache(4096)
def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def cf_packing_name(name: str) -> str:
    """Return the packing attribute of CF that an attribute such as 'Slope' stands for, or ''."""
    return _CF_NAME_OF.get(_plain(name)) or _prefixed_packing_name(name)


@lru_cache(4096)
def _prefixed_packing_name(name: str) -> str:
    match = _PREFIXED_PACKING.fullmatch(_plain(name))
    return str(match.lastgroup) if match else ""


def is_prefixed_packing(name: str) -> bool:
    """Return whether an attribute is packing like 'radiance_scale'. On floats, that tells what was applied already."""
    return bool(_prefixed_packing_name(name))


def is_other_packing(name: str) -> bool:
    """Return whether a variable's own attribute is packing under a name that xarray does not apply."""
    return name not in PACKING_ATTRS and bool(cf_packing_name(name))


def names_quantity(name: str) -> bool:
    """Return whether a variable's own attribute says what its values are, or in which units or frame."""
    return _plain(name) in _OF_VARIABLES or _plain(name) in _ANYWHERE


def names_channel(name: str) -> bool:
    """Return whether a variable's own attribute may say which signal of an instrument it holds, or how calibrated."""
    return _plain(name) in _CHANNELS


def channel(name: str, value: Any) -> dict[str, Hashable]:
    """Return what such an attribute says, by topic, as `statements` does."""
    if value is None:
        return {}
    words = [word for word in re.split(r"[\s,'\"\[\]()]+", str(value).lower()) if word]
    if _plain(name) == "bandnames":  # as in a raster, a band may be renamed but not moved
        names = [band.strip() for band in str(value).lower().split(",")] if "," in str(value) else words
        return {band.strip("[]()'\""): number for number, band in enumerate(names)}
    if _plain(name) == "modifiers":  # to have none is a statement too
        return {"": tuple(words)}
    if _plain(name) == "calibration" and _plain(str(value)) not in _CALIBRATIONS:  # a remark, or a date
        return {}
    return statements(name, value)


def is_geotransform(name: str) -> bool:
    """Return whether an attribute holds the six numbers by which GDAL places an image."""
    return "geotransform" in _plain(name)


def geotransform_key(value: Any) -> Hashable:
    """Return a key that is equal for transforms with the same numbers, whether or not they are written as text."""
    return _value_key(",".join(value.replace(",", " ").split()) if isinstance(value, str) else value)


def group_describes_data(group: str, name: str) -> bool:
    """Return whether an attribute of a group may give the quantity or the packing of the variables near it."""
    return bool(cf_packing_name(name)) or _plain(name) in _ANYWHERE or (name == "product" and is_odim_group(group))


def is_odim_group(group: str) -> bool:
    """Return whether a group is one in which ODIM radar files describe the data beside it."""
    return paths.leaf(group) == _ODIM_GROUP


def is_overruled(name: str, attrs: Attrs) -> bool:
    """Return whether a variable with `attrs` has units or a projection in CF's terms, which outrank this attribute."""
    if _plain(name) in _UNITS:
        return "units" in attrs
    return _plain(name) in _PROJECTIONS and not attrs.keys().isdisjoint(
        ("grid_mapping", "grid_mapping_name", "crs_wkt")
    )


def describing_groups(path: str, groups: Collection[str], variables: Iterable[str]) -> Iterator[str]:
    """Yield the groups whose attributes may describe the variable at `path`, the nearest first.

    They are the groups that it lies in, and their subgroups that hold no variable.
    """
    occupied = {group for variable in variables for group in paths.lineage(paths.parent(variable))}
    for ancestor in paths.lineage(paths.parent(path)):
        yield from (group for group in groups if group not in occupied and paths.parent(group) == ancestor)
        if ancestor in groups:
            yield ancestor


def without_applied_packing(attrs: Attrs, applied: Attrs) -> dict[str, Any]:
    """Return attributes without the other names for the packing `applied`. They would invite unpacking twice."""
    return {name: value for name, value in attrs.items() if not _repeats_scaling(name, applied)}


def _repeats_scaling(name: str, applied: Attrs) -> bool:
    cf_name = cf_packing_name(name)
    return cf_name in _NEUTRAL and cf_name in applied and not is_prefixed_packing(name)


def unapplied_packing(name: str, value: Any, attrs: Attrs) -> Hashable:
    """Return a key for what a user would still have to apply, if a variable with `attrs` had this packing attribute.

    `value` is None for a file that lacks it. The key is None if the file then contradicts no other.
    """
    cf_name = cf_packing_name(name)
    numbers = as_numbers(value)
    if cf_name in _NEUTRAL:
        if value is None or cf_name in attrs or (numbers is not None and (numbers == _NEUTRAL[cf_name]).all()):
            return _NOTHING_TO_APPLY
    elif numbers is not None:
        masked = [number for missing in MISSING_ATTRS for number in np.ravel(attrs.get(missing, []))]
        if all(np.isnan(number) or _value_key(number) in map(_value_key, masked) for number in numbers):
            return _NOTHING_TO_APPLY
        return _value_key(physical(numbers, attrs))  # the number that stands for no data once xarray has unpacked it
    return None if value is None else _value_key(value)


def statements(name: str, value: Any) -> dict[str, Hashable]:
    """Return what an attribute that names a quantity says, by topic. Files disagree if they differ on one topic."""
    if value is None or (isinstance(value, str) and value.strip().lower() in _NO_STATEMENT):
        return {}
    plain = _plain(name)
    if plain in _UNITS:
        return {"": unit_key(str(value))}
    if plain == "cellmethods":
        return _cell_methods(str(value))
    if plain == "formulaterms":
        return dict(re.findall(r"(\w+)\s*:\s*(\S+)", str(value)))
    if plain == "crs" and "+proj" not in str(value):  # this name is also given to remarks, and to whole WKTs
        code = re.fullmatch(r"(?:\+init=)?epsg:(\d+)", str(value).strip().lower())
        return {"epsg": code[1]} if code else {}
    if plain in _PROJECTIONS and isinstance(value, str):
        terms = value.lower().replace("epsg:", "").replace("+no_defs", "").replace("=", "= ").split("+")
        return {"": frozenset(tuple(map(_value_key, term.split())) for term in terms if term.strip())}
    return {"": _value_key(value)}


def as_numbers(value: Any) -> Array | None:
    """Return an attribute's numbers, which may be written as text, or None if it has none."""
    if is_number(value):
        return np.ravel(value)
    if not isinstance(value, str) or not value.strip():
        return None
    try:
        return np.array([float(word) for word in value.split(",")])
    except ValueError:
        return None


def _value_key(value: Any) -> Hashable:
    """Numbers count as equal to single precision, and text whatever its letter case and spacing."""
    numbers = as_numbers(value)
    if numbers is None:
        return "_".join(str(value).lower().split())
    with np.errstate(over="ignore"):
        return (numbers.astype(np.float32) + 0).tobytes()  # adding 0 turns -0.0 into 0.0


def _cell_methods(text: str) -> dict[str, Hashable]:
    """Return the methods of each axis. Remarks in brackets, such as the interval of sampling, do not count."""
    methods: dict[str, tuple[str, ...]] = {}
    for names, method in _CELL_METHOD.findall(re.sub(r"\([^)]*\)", "", text.lower())):
        words = tuple(_OTHER_METHOD_NAMES.get(word, word) for word in method.split())
        for axis in names.replace(":", " ").split():
            methods[axis] = methods.get(axis, ()) + words
    # CMIP5 has 'time: maximum within days time: mean over days', and CMIP6 'area: time: mean where sea'.
    found: dict[str, Hashable] = {}
    for axis, words in methods.items():
        method_words, _, surface = " ".join(words).partition(" where ")
        found[axis] = method_words
        if surface:
            found["where"] = surface
    return found
