"""Setting global attributes, and setting or removing those of one variable.

Some attributes say what a variable's numbers mean: its packing, and the units and calendar of times. Changing one
gives what xarray would give if every file had that attribute. That takes the numbers which the files store, so it is
refused where the recipe may have only converted ones.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import missing_value, unpacked_dtype
from chunkbook.cf.roles import BOUNDS_ATTRS, find_roles
from chunkbook.edit.lookup import find_paths, lazy_refusal
from chunkbook.errors import FormatError, UsageError
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, attribute_value, from_array, is_number, value_key
from chunkbook.model.dataset import Dataset, Report, Variable
from chunkbook.model.layout import IN_STORED_UNITS, MISSING_ATTRS, PACKING_ATTRS, Packing, value_dtype

_SCALING_ATTRS = ("scale_factor", "add_offset")
_TIME_ATTRS = ("units", "calendar", *BOUNDS_ATTRS)
"""Bounds are among them because they count in the units of the coordinate that names them."""
_GIVE_VALUES = (
    "Set it in each file, with attrs= of chunkbook.build, or give a coordinate its values with assign_coords."
)


class _CannotChange(Exception):
    """Why a variable's attribute cannot be changed, and the way out. The caller adds the variable's name."""

    def __init__(self, attribute: str, why: str, remedy: str) -> None:
        self.attribute = attribute
        self.why = why
        self.remedy = remedy


def assign_attrs(dataset: Dataset, attrs: Attrs) -> Dataset:
    """Set global attributes, whose values have been through `attribute_value`."""
    groups = {**dataset.groups, "/": {**dataset.groups["/"], **attrs}}
    return replace(dataset, groups=groups, report=_no_longer_varying(dataset.report, "/", attrs))


def assign_variable_attrs(dataset: Dataset, name: str, attrs: Mapping[str, Any]) -> Dataset:
    """Set attributes of one variable. A value of None removes the attribute."""
    changes = {key: None if value is None else attribute_value(key, value) for key, value in attrs.items()}
    for path in find_paths(name, dataset.variables):
        try:
            variable = _changed_variable(dataset, path, changes)
        except _CannotChange as refusal:
            cause = f"cannot change {refusal.attribute!r} of {paths.shown(path)!r}: {refusal.why}"
            raise UsageError(f"{cause}\n{refusal.remedy}") from None
        report = _no_longer_varying(dataset.report, path, changes)
        dataset = replace(dataset, variables={**dataset.variables, path: variable}, report=report)
    return dataset


def _no_longer_varying(report: Report, path: str, names: Collection[str]) -> Report:
    """Take attributes off the list of those that differ among the files, since the user has now settled them."""
    varying = dict(report.varying)
    varying[path] = [name for name in varying.get(path, ()) if name not in names]
    if not varying[path]:
        del varying[path]
    return report._replace(varying=varying)


def _changed_variable(dataset: Dataset, path: str, changes: Attrs) -> Variable:
    variable = dataset.variables[path]
    _check_removals(variable, changes, dataset.report.varying.get(path, ()))
    _check_scaling(variable, changes)
    _check_no_overlaps_depend_on(variable, changes)
    if variable.encoding.unpack and variable.encoding.time_units is None:
        changed = _change_in_each_file(dataset, path, changes)
    else:
        changed = _change_for_xarray(variable, changes)

    differing = [name for name in changes if value_key(variable.attrs.get(name)) != value_key(changed.attrs.get(name))]
    packing_changes = [name for name in differing if name in PACKING_ATTRS]
    time_changes = [name for name in differing if name in _TIME_ATTRS]
    if _is_time(dataset, path) and (packing_changes or time_changes):
        _check_times_are_as_stored(dataset, path, [*time_changes, *packing_changes][0])
    if packing_changes:
        _check_numbers_are_as_stored(variable, changed, path, packing_changes)
    if time_changes:
        _check_time_units(changed.attrs, time_changes[0])
    return changed


def _change_for_xarray(variable: Variable, changes: Attrs) -> Variable:
    """Change a variable that returns the stored numbers, and leaves it to xarray to apply its attributes."""
    attrs = _with_changes(variable.attrs, changes, variable.encoding.dtype)
    if Packing(attrs) == Packing(variable.attrs):
        return replace(variable, attrs=attrs)
    layouts = tuple(replace(layout, packing=Packing(attrs)) for layout in variable.layouts)
    return replace(variable, attrs=attrs, layouts=layouts)


def _change_in_each_file(dataset: Dataset, path: str, changes: Attrs) -> Variable:
    """Change a variable whose files are unpacked on reading. Its packing is in its layouts, not in its attributes."""
    variable = dataset.variables[path]
    packing_changes = {name: value for name, value in changes.items() if name in PACKING_ATTRS}
    other_changes = {name: value for name, value in changes.items() if name not in PACKING_ATTRS}
    for name, value in other_changes.items():
        if value is not None and name in (*IN_STORED_UNITS, "dtype"):
            why = "it describes stored numbers, and the recipe unpacks those of each file"
            raise _CannotChange(name, why, "Set it on the variable in recipe.to_xarray().")
    attrs = _with_changes(variable.attrs, other_changes, variable.encoding.dtype)
    if not packing_changes:
        return replace(variable, attrs=attrs)
    if dataset.assumptions:
        raise lazy_refusal(f"change the packing of {paths.shown(path)!r}, which differs among the files")

    layouts = []
    for layout in variable.layouts:
        packing = Packing(_with_changes(layout.packing.attrs, packing_changes, value_dtype(layout.dtype)))
        layouts.append(replace(layout, packing=packing))
    unpacked_types = [unpacked_dtype(value_dtype(layout.dtype), layout.packing) for layout in layouts]
    dtype = np.result_type(*unpacked_types) if layouts else variable.encoding.dtype
    if not packing_changes.keys() <= set(MISSING_ATTRS):  # any range was worked out with the old scale
        attrs = {name: value for name, value in attrs.items() if name not in IN_STORED_UNITS}
    return replace(variable, attrs=attrs, layouts=tuple(layouts), encoding=variable.encoding._replace(dtype=dtype))


def _with_changes(attrs: Attrs, changes: Attrs, dtype: np.dtype[Any]) -> dict[str, Any]:
    """Return attributes with the changes made, for values of the type `dtype`."""
    changed = dict(attrs)
    for name, value in changes.items():
        if value is None:
            changed.pop(name, None)
        elif name in MISSING_ATTRS:
            changed[name] = _as_fill_value(name, value, dtype)
        else:
            changed[name] = value
    return changed


def _as_fill_value(name: str, value: Any, dtype: np.dtype[Any]) -> Any:
    """Return a fill value in its variable's type, as netCDF stores it. A float64 1e20 matches no float32 value."""
    if dtype.kind not in "iuf":
        raise _CannotChange(name, "the variable does not hold real numbers", _GIVE_VALUES)
    if is_number(value) and (name != "_FillValue" or np.ndim(value) == 0):
        with np.errstate(invalid="ignore", over="ignore"):
            cast = np.asarray(value).astype(dtype)
        fits = np.isfinite(cast) == np.isfinite(value) if dtype.kind == "f" else cast == value
        if np.all(fits):
            return from_array(cast)
    raise _CannotChange(name, f"the type {dtype.name} cannot hold {value!s}", "Give the number as the files store it.")


def _check_removals(variable: Variable, changes: Attrs, varying: Collection[str]) -> None:
    """Removing an attribute that is not there is most likely a typing mistake."""
    known = [*variable.attrs, *varying]
    if variable.encoding.unpack:
        for layout in variable.layouts:
            known += layout.packing.attrs
    for name, value in changes.items():
        if value is None and name not in known:
            choices = ", ".join(dict.fromkeys(known))
            raise _CannotChange(name, "there is no such attribute to remove", f"It has: {choices or 'none'}.")


def _check_scaling(variable: Variable, changes: Attrs) -> None:
    for name in _SCALING_ATTRS:
        value = changes.get(name)
        if value is None:
            continue
        if variable.encoding.dtype.kind not in "iuf":
            raise _CannotChange(name, "the variable does not hold real numbers", "Choose another variable.")
        if not isinstance(value, np.integer | np.floating) or not np.isfinite(value):
            raise _CannotChange(name, f"{value!r} is not a finite number", "Give a single number.")


def _check_no_overlaps_depend_on(variable: Variable, changes: Attrs) -> None:
    names = [name for name in changes if name in (*MISSING_ATTRS, "_Unsigned")]
    if names and variable.pieces and variable.pieces.get().has_layers:
        why = "its files overlap, and it decides which of them a value comes from"
        raise _CannotChange(names[0], why, "Set it in each file, with attrs= of chunkbook.build.")


def _is_time(dataset: Dataset, path: str) -> bool:
    coordinate = find_roles(dataset.variables, dataset.groups).bounds.get(path, path)
    return times.is_time(dataset.variables[path].attrs) or times.is_time(dataset.variables[coordinate].attrs)


def _check_times_are_as_stored(dataset: Dataset, path: str, attribute: str) -> None:
    """Files that count from different dates are brought to one clock, after which their own numbers are gone."""
    variable = dataset.variables[path]
    if variable.encoding.time_units is not None:
        raise _CannotChange(attribute, "its files count time differently, and are converted on reading", _GIVE_VALUES)
    if variable.values is None:
        return
    # A recipe does not record whether the times that it holds were converted, but converted ones are always int64.
    if variable.encoding.dtype == np.int64:
        why = "the recipe may have converted its times to one clock, so their numbers need not be those of the files"
        raise _CannotChange(attribute, why, _GIVE_VALUES)
    if dataset.assumptions:
        raise lazy_refusal(f"change {attribute!r} of {paths.shown(path)!r}, whose values it assumes")


def _check_numbers_are_as_stored(variable: Variable, changed: Variable, path: str, attributes: list[str]) -> None:
    """Raise unless the variable's new packing, which xarray will apply, meets the numbers that the files store."""
    attribute = attributes[0]
    dtype = variable.encoding.dtype
    if any(value_dtype(layout.dtype) != dtype for layout in variable.layouts):
        raise _CannotChange(attribute, "its files store it in different types", _GIVE_VALUES)
    if variable.has_gaps and missing_value(changed.encoding, changed.attrs) is None:
        raise _CannotChange(attribute, "some cells lie in no file, and need a fill value", "Set another _FillValue.")
    if variable.values is None:
        return
    # As with times, there is no record of unpacking. But it always gives floats, and removes all the packing.
    if dtype.kind == "f" and not Packing(variable.attrs).attrs:
        why = "the recipe may have unpacked its values, so they need not be the numbers of the files"
        raise _CannotChange(attribute, why, _GIVE_VALUES)
    old_fill = missing_value(variable.encoding, variable.attrs)
    may_have_gaps = variable.dims not in ((), (path,)) and old_fill is not None and (variable.values == old_fill).any()
    if may_have_gaps and any(name in MISSING_ATTRS for name in attributes):
        raise _CannotChange(attribute, "its old fill value may stand for cells that lie in no file", _GIVE_VALUES)


def _check_time_units(attrs: Attrs, attribute: str) -> None:
    if times.is_time(attrs):
        try:
            times.parse_units(attrs["units"], times.calendar_of(attrs))
        except FormatError as error:
            remedy = "Use units such as 'days since 2000-01-01', and a CF calendar."
            raise _CannotChange(attribute, str(error), remedy) from None
