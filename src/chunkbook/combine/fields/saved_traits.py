"""Comparing GRIB fields that come from recipes, or from netCDF files, where only attributes show their traits."""

from collections.abc import Hashable, Mapping
from functools import partial

import numpy as np

from chunkbook.cf.forecasts import GRIB_COORDINATE
from chunkbook.combine.collection import Collection, Fragments
from chunkbook.combine.fields.heights import HEIGHT_ATTRIBUTE
from chunkbook.combine.meanings import quoted_attr, require_one_kind
from chunkbook.combine.mend_advice import AttrsByPart, attrs_by_part, relabel_advice
from chunkbook.combine.problems import leave_out_advice
from chunkbook.formats.grib.periods import TimeSpan
from chunkbook.formats.grib.qualifiers import may_run_along_grid
from chunkbook.formats.grib.traits import TRAIT_RULES, Separates
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, is_number, text
from chunkbook.model.part import Part

_ALWAYS_STATED = (
    "GRIB_paramId", "GRIB_stepType", "GRIB_typeOfLevel", HEIGHT_ATTRIBUTE, "GRIB_pv", "GRIB_uuidOfVGrid",
    "GRIB_directions", "GRIB_frequencies", "GRIB_directionSequence", "GRIB_frequencySequence",
)  # fmt: skip
"""A variable that lacks one of these contradicts no other."""
_QUALIFIERS = tuple(
    rule.attribute for rule in TRAIT_RULES.values() if rule.attribute and rule.separates is Separates.ALWAYS
)
"""A variable that lacks one of these is the plain quantity."""
_LAYER_ATTRS = (TRAIT_RULES["bottom"].attribute, TRAIT_RULES["top"].attribute)
_INTERVAL = TRAIT_RULES["period"].attribute
_FRAME = "GRIB_uvRelativeToGrid"
_RUNNING_TOTAL = "since the start of the run"

TRAIT_ATTRS = frozenset([*_ALWAYS_STATED, *_QUALIFIERS, *_LAYER_ATTRS, _INTERVAL])
"""The attributes that give a field its meaning."""


def require_same_traits(collection: Collection, fragments: Fragments) -> None:
    """Refuse the parts whose variable is a field of another kind, layer or period."""
    all_attrs = {part: attrs for part, attrs in attrs_by_part(fragments).items() if "GRIB_paramId" in attrs}
    require = partial(_require, collection, fragments.path, all_attrs)
    for name in _ALWAYS_STATED:
        require(name, {part: _key(attrs[name]) for part, attrs in all_attrs.items() if name in attrs})
    for name in _QUALIFIERS:
        require(name, {part: _key(attrs.get(name, "")) for part, attrs in all_attrs.items()})
    require(_FRAME, {part: _runs_along_grid(attrs) for part, attrs in all_attrs.items()})

    parts_by_levels: dict[Hashable, list[int]] = {}
    for part in all_attrs:
        parts_by_levels.setdefault(_labels(collection.parts[part], fragments.path, "level"), []).append(part)
    for parts in parts_by_levels.values():  # a layer that starts at another level may end at another too
        for name in _LAYER_ATTRS:
            require(name, {part: _key(all_attrs[part].get(name, "")) for part in parts})

    periods = {part: _periods(collection.parts[part], fragments.path, attrs) for part, attrs in all_attrs.items()}
    if not all(_RUNNING_TOTAL in readings for readings in periods.values()):
        require(_INTERVAL, {part: readings[0] for part, readings in periods.items()})


def _require(
    collection: Collection, path: str, all_attrs: AttrsByPart, name: str, kinds: Mapping[int, Hashable]
) -> None:
    def remedy() -> str:
        may_be_a_slip = name in _ALWAYS_STATED and not any(np.ndim(all_attrs[part][name]) for part in kinds)
        other_ways = relabel_advice(collection, path, all_attrs, name) if may_be_a_slip else leave_out_advice()
        return f"Build one recipe from the GRIB files themselves, which keeps such fields apart.\n{other_ways}"

    subject = f"{paths.shown(path)!r} has another {name}"
    require_one_kind(collection, subject, kinds, lambda part: quoted_attr(name, all_attrs[part]), remedy)


def _key(value: object) -> Hashable:
    """GRIB 1 and 2 round the same numbers differently, so single precision is all that counts."""
    return np.asarray(value, np.float32).tobytes() if is_number(value) else str(value)


def _runs_along_grid(attrs: Attrs) -> bool:
    has_flag = _key(attrs.get(_FRAME)) == _key(np.int64(1))
    return has_flag and may_run_along_grid(text(attrs, "GRIB_name"), text(attrs, "GRIB_gridType"))


def _labels(part: Part, path: str, role: str) -> tuple[float, ...]:
    """Return the steps or the levels of the variable at `path`."""
    for other, values in part.values.items():
        if paths.parent(other) == paths.parent(path) and text(part.headers[other].attrs, GRIB_COORDINATE) == role:
            return tuple(values.ravel().tolist())
    return ()


def _periods(part: Part, path: str, attrs: Attrs) -> list[str]:
    """Return the ways to describe the period of a variable's sums. The first sum of a run is a running total too."""
    interval = text(attrs, _INTERVAL)
    if not interval:
        is_labelled = any(name.rstrip("_").endswith("period") for name in text(attrs, "coordinates").split())
        return ["given by a coordinate" if is_labelled else _RUNNING_TOTAL]
    steps = {TimeSpan(seconds=int(seconds)).as_word() for seconds in _labels(part, path, "step")}
    return [interval, _RUNNING_TOTAL] if steps == {interval} else [interval]
