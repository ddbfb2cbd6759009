"""The one type, packing and set of attributes that a combined variable has, whatever each file stores.

Where all files pack a variable alike, the dataset keeps their stored values and packing attributes, and xarray
decodes them. Where they do not, each file's values are unpacked as they are read.
"""

from collections.abc import Container, Hashable
from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.meanings import SCALING_ATTRS, without_applied_packing
from chunkbook.cf.packing import from_stored, missing_value, unpacked_dtype
from chunkbook.cf.valid_ranges import (
    VALID_RANGE_ATTRS,
    ValidRange,
    spans_type,
    unpacked_range,
    widest_range,
    with_valid_range,
)
from chunkbook.combine.attributes import variable_attrs
from chunkbook.combine.collection import Collection, Fragments
from chunkbook.combine.mend_advice import packing_advice
from chunkbook.combine.problems import OddFiles, leave_out_advice, most_common, require_same
from chunkbook.combine.time_units import common_calendar, common_time_encoding, has_one_time_unit, with_time_units
from chunkbook.errors import BuildError, FormatError
from chunkbook.model import paths
from chunkbook.model.attrs import Array, is_number
from chunkbook.model.dataset import Encoding
from chunkbook.model.index import Header
from chunkbook.model.layout import IN_STORED_UNITS, MISSING_ATTRS, NO_PACKING, PACKING_ATTRS, Layout, value_dtype
from chunkbook.spelling import option

_MAX_EXACT_INTEGER = 2**53
"""Up to here, float64 holds every integer."""


class VariableMetadata(NamedTuple):
    """How a combined variable presents the values of all its fragments."""

    encoding: Encoding
    attrs: dict[str, Any]
    varying: list[str]
    """The attributes that differ among the files, and so are kept only for each file."""

    def with_attrs(self, **attrs: Any) -> "VariableMetadata":
        return self._replace(attrs={**self.attrs, **attrs})

    def having_settled(self, names: Container[str]) -> "VariableMetadata":
        """Return the metadata without these among the varying attributes, since their differences are dealt with."""
        return self._replace(varying=[name for name in self.varying if name not in names])


def common_metadata(collection: Collection, fragments: Fragments) -> VariableMetadata:
    """Return the encoding and attributes that suit all fragments of a variable, or refuse the files that fit none."""
    attrs, varying = variable_attrs(collection, fragments)
    metadata = VariableMetadata(Encoding(_common_dtype(collection, fragments)), times.with_plain_units(attrs), varying)
    if metadata.encoding.dtype.kind not in "iufc" or _is_stored_one_way(collection, fragments):
        return metadata

    keeps_packing = _can_keep_packing(fragments)
    if not keeps_packing:
        _require_usable_packing(collection, fragments)
    may_round = _mixes_floats_and_long_integers(fragments, metadata.encoding.dtype)

    if times.is_time(fragments.headers[0].attrs):
        calendar = common_calendar(collection, fragments)
        metadata = _with_usual_time_attrs(metadata, fragments, calendar)
        related = _time_and_its_bounds(collection, fragments)
        if may_round or not keeps_packing or not all(has_one_time_unit(collection, each) for each in related):
            return _with_converted_times(metadata, fragments, common_time_encoding(collection, related, calendar))

    if may_round and not _fits_float64(fragments):
        _require_same_dtype(collection, fragments)
    if keeps_packing:
        return metadata.having_settled(MISSING_ATTRS)
    return _unpacked(metadata, fragments)


def allowing_gaps(metadata: VariableMetadata, fragments: Fragments) -> VariableMetadata:
    """Return the metadata, changed if need be so that the variable can show a cell that no file has as missing."""
    encoding = metadata.encoding
    if encoding.time_units:
        return metadata.with_attrs(_FillValue=np.int64(times.NOT_A_TIME))
    if encoding.dtype.kind not in "iu" or missing_value(encoding, metadata.attrs) is not None:
        return metadata
    # Integers with no fill value become floats. Where that cannot be done exactly, they are given a fill value.
    if encoding.dtype.itemsize == 8 or not fragments.headers[0].layout.packing.is_usable:
        return metadata.with_attrs(_FillValue=_default_fill_value(encoding.dtype))
    return _unpacked(metadata, fragments)


def fragment_values(collection: Collection, fragments: Fragments, number: int, encoding: Encoding) -> Array:
    """Return the values of one fragment that is in memory, converted to the variable's encoding."""
    header = fragments.headers[number]
    stored = fragments.values[number]
    assert stored is not None
    layout = with_time_units(header.layout, header) if encoding.time_units else header.layout
    try:
        return from_stored(stored, layout, encoding)
    except FormatError as error:
        cause = f"{paths.shown(fragments.path)!r} cannot be counted on one clock"
        location = collection.location(fragments.parts[number])
        raise BuildError(OddFiles(cause, {location: str(error)}, leave_out_advice())) from error


# Types


def _common_dtype(collection: Collection, fragments: Fragments) -> np.dtype[Any]:
    """Return the type that holds the values of all files, or refuse those with, say, text among numbers."""
    require_same(
        collection,
        fragments,
        "is of another type",
        key=_type_family,
        describe=lambda header: f"type {header.layout.dtype.name}",
    )
    dtypes = _dtypes(fragments)
    if len(dtypes) == 1 or dtypes[0].names:
        return dtypes[0]
    return np.result_type(*dtypes)


def _dtypes(fragments: Fragments) -> list[np.dtype[Any]]:
    return list(dict.fromkeys(value_dtype(header.layout.dtype) for header in fragments.distinct_headers))


def _type_family(header: Header) -> Hashable:
    """Return a key that is equal for types that can be converted to a common one."""
    dtype = value_dtype(header.layout.dtype)
    if dtype.names:
        return tuple((name, dtype[name].str, dtype[name].shape) for name in dtype.names)
    if dtype.kind in "iufc":
        return "number"
    if dtype.kind in "UO":
        return "text"
    return dtype


def _mixes_floats_and_long_integers(fragments: Fragments, common: np.dtype[Any]) -> bool:
    return common.kind == "f" and any(dtype.kind in "iu" and dtype.itemsize == 8 for dtype in _dtypes(fragments))


def _fits_float64(fragments: Fragments) -> bool:
    """Return whether all values are in memory, and float64 holds each of them exactly."""
    for values in fragments.values:
        if values is None:
            return False
        if values.dtype.kind != "f" and (np.abs(values) > _MAX_EXACT_INTEGER).any():
            return False
    return True


def _require_same_dtype(collection: Collection, fragments: Fragments) -> None:
    drop = option("drop", paths.shown(fragments.path))
    require_same(
        collection,
        fragments,
        "has a type that cannot hold the others' values",
        key=lambda header: header.layout.dtype.name,
        describe=lambda header: header.layout.dtype.name,
        remedy=f"Leave the odd files out with {option('exclude')}, or the variable with {drop}.",
    )


def _default_fill_value(dtype: np.dtype[Any]) -> Any:
    """Return a value near the end of an integer type's range. For 64 bits it is netCDF's default fill value."""
    limits = np.iinfo(dtype)
    return dtype.type(limits.min + 2 if dtype.kind == "i" else limits.max - 1)


# Packing


def _layouts(fragments: Fragments) -> list[Layout]:
    return [layout for header in fragments.distinct_headers for layout in header.layouts]


def _is_stored_one_way(collection: Collection, fragments: Fragments) -> bool:
    """Return whether there is nothing to reconcile, as for most variables of most series."""
    headers = fragments.distinct_headers
    if len(headers) > 1 or headers[0].packings or fragments.in_recipes:
        return False
    # A time and its bounds are converted together, so one may have to change for the other's sake.
    bounds = collection.roles.bounds
    return fragments.path not in bounds and fragments.path not in bounds.values()


def _can_keep_packing(fragments: Fragments) -> bool:
    """Return whether one set of packing attributes decodes the stored values of every file."""
    if any(variable.encoding.unpack for variable in fragments.in_recipes):
        return False  # a recipe whose own files are packed differently
    packings = {layout.packing for layout in _layouts(fragments)}
    if len(packings) == 1 and (len(_dtypes(fragments)) == 1 or _suits_any_type(fragments.headers[0])):
        return True
    return _differs_only_in_unused_fill_values(fragments)


def _suits_any_type(header: Header) -> bool:
    """Return whether a packing means the same in a wider type. Scales, _Unsigned and float fill values do not."""
    attrs = header.layout.packing.attrs
    return all(name in MISSING_ATTRS and np.asarray(value).dtype.kind in "iu" for name, value in attrs.items())


def _differs_only_in_unused_fill_values(fragments: Fragments) -> bool:
    """Return whether the packings hold only fill values, and no cell has one. That is common for coordinates."""
    if not fragments.is_in_memory:
        return False
    fill_values = []
    for header in fragments.distinct_headers:
        for name, value in header.layout.packing.attrs.items():
            if name not in MISSING_ATTRS:
                return False
            if is_number(value):
                fill_values.append(value)
    cells = np.concatenate([values.ravel() for values in fragments.loaded_values()])
    return not any(np.isin(cells, fill_value).any() for fill_value in fill_values)


def _require_usable_packing(collection: Collection, fragments: Fragments) -> None:
    if all(layout.packing.is_usable for layout in _layouts(fragments)):
        return
    scaling_names = {name for layout in _layouts(fragments) for name in layout.packing.attrs} & set(SCALING_ATTRS)
    require_same(
        collection,
        fragments,
        "has a scale or offset that is not a number, and its packing differs",
        key=lambda header: header.layout.packing,
        describe=lambda header: str(header.layout.packing.attrs),
        remedy=packing_advice(collection, fragments.path, {name: name for name in sorted(scaling_names)}),
    )


def _unpacked(metadata: VariableMetadata, fragments: Fragments) -> VariableMetadata:
    """Return the metadata of floats that are unpacked file by file, with NaN for missing values."""
    layouts = _layouts(fragments)
    dtype = np.result_type(*{unpacked_dtype(value_dtype(layout.dtype), layout.packing) for layout in layouts})
    dropped = list(PACKING_ATTRS)
    if any(layout.packing.is_scaled or "_Unsigned" in layout.packing.attrs for layout in layouts):
        dropped.append("actual_range")
        metadata = _with_unpacked_range(metadata, fragments, dtype)
        applied = {name: value for layout in layouts for name, value in layout.packing.attrs.items()}
        metadata = metadata._replace(attrs=without_applied_packing(metadata.attrs, applied))
    if str(metadata.attrs.get("dtype")) == "bool":  # xarray would turn the floats into booleans, and NaN into True
        dropped.append("dtype")
    return _reencoded(metadata, Encoding(dtype, unpack=True), dropped)


def _with_unpacked_range(metadata: VariableMetadata, fragments: Fragments, dtype: np.dtype[Any]) -> VariableMetadata:
    """Return the metadata with the valid range in unpacked values. If that differs among files, it is the widest."""
    headers = fragments.distinct_headers
    stated = [name for name in VALID_RANGE_ATTRS if name in metadata.attrs or name in metadata.varying]
    if not stated:
        return metadata
    ranges = {unpacked_range(header.attrs, each.dtype, each.packing) for header in headers for each in header.layouts}
    valid = widest_range(ranges)
    if len(ranges) == 1:
        metadata = metadata.having_settled(stated)
    else:
        metadata = metadata._replace(varying=list(dict.fromkeys([*metadata.varying, *stated])))
        if all(spans_type(header.attrs, header.layout.dtype) for header in headers):  # they rule out nothing
            valid = ValidRange()
    attrs = with_valid_range(metadata.attrs | dict.fromkeys(stated), valid, dtype, NO_PACKING)
    return metadata._replace(attrs=attrs)


def _reencoded(metadata: VariableMetadata, encoding: Encoding, dropped: Container[str]) -> VariableMetadata:
    attrs = {name: value for name, value in metadata.attrs.items() if name not in dropped}
    return VariableMetadata(encoding, attrs, metadata.varying).having_settled(PACKING_ATTRS)


# Times


def _time_and_its_bounds(collection: Collection, fragments: Fragments) -> list[Fragments]:
    """Return the variables that must have the same time units as this one, itself included."""
    bounds = collection.roles.bounds
    coordinate = bounds.get(fragments.path, fragments.path)
    its_bounds = [path for path, owner in bounds.items() if owner == coordinate]
    related = [collection.variables[path] for path in [coordinate, *its_bounds]]
    return [each for each in related if all(times.is_time(header.attrs) for header in each.distinct_headers)]


def _with_usual_time_attrs(metadata: VariableMetadata, fragments: Fragments, calendar: str) -> VariableMetadata:
    """Return the metadata with the commonest spelling of the units, and with the calendar if its spelling varies."""
    units = most_common([header.attrs["units"] for header in fragments.headers])
    metadata = metadata.with_attrs(units=times.plain_units(units, calendar))
    if "calendar" in metadata.varying:
        metadata = metadata.with_attrs(calendar=calendar)
    return metadata.having_settled(("units", "calendar"))


def _with_converted_times(metadata: VariableMetadata, fragments: Fragments, encoding: Encoding) -> VariableMetadata:
    metadata = _reencoded(metadata, encoding, dropped=PACKING_ATTRS + IN_STORED_UNITS)
    metadata = metadata.with_attrs(units=encoding.time_units)
    if fragments.is_in_memory:
        return metadata
    return allowing_gaps(metadata, fragments)  # times that have not been read may turn out to be missing
