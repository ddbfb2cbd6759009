"""The one type and packing that a variable is presented in, whatever each file stores."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import from_stored, missing_value, unpacked_dtype
from chunkbook.combine.attributes import require_same, variable_attrs
from chunkbook.combine.clocks import common_calendar, common_clock, counts_alike, timed
from chunkbook.combine.collection import Collection, Members
from chunkbook.combine.problems import OddFiles, leave_out_advice, most_common
from chunkbook.errors import BuildError, FormatError
from chunkbook.model import paths
from chunkbook.model.attrs import Array, is_number
from chunkbook.model.dataset import Encoding, Variable
from chunkbook.model.index import Header
from chunkbook.model.layout import IN_STORED_UNITS, MISSING_ATTRS, PACKING_ATTRS, value_dtype
from chunkbook.spelling import option


class Unified(NamedTuple):
    encoding: Encoding
    attrs: dict[str, Any]
    varying: list[str]


def unify(collection: Collection, members: Members) -> Unified:
    headers = members.distinct
    attrs, varying = variable_attrs(collection, members)
    recipes = [storage.encoding for storage in members.storage if isinstance(storage, Variable)]
    if (
        len(headers) == 1
        and not recipes
        and not headers[0].packings
        and members.path not in _times_with_bounds(collection)
    ):
        return Unified(Encoding(value_dtype(headers[0].layout.dtype)), attrs, varying)
    require_same(collection, members, "is of another type", _sort_of, lambda h: f"type {h.layout.dtype.name}")
    dtypes = list(dict.fromkeys(value_dtype(header.layout.dtype) for header in headers))
    packings = {layout.packing for header in headers for layout in header.layouts}
    dtype = dtypes[0] if len(dtypes) == 1 or dtypes[0].names else np.result_type(*dtypes)
    unified = Unified(Encoding(dtype), attrs, varying)
    if dtype.kind not in "iufc":
        return unified
    rounds = dtype.kind == "f" and any(other.kind in "iu" and other.itemsize == 8 for other in dtypes)
    alike = len(packings) == 1 and (len(dtypes) == 1 or _survives_widening(headers))
    alike = (alike or _marks_nothing(members)) and not any(encoding.unpack for encoding in recipes)

    if not alike and not all(packing.is_usable for packing in packings):
        subject = "has a scale or offset that is not a number, and its packing differs"
        require_same(collection, members, subject, lambda h: h.layout.packing, lambda h: str(h.layout.packing.attrs))
    if times.is_time(headers[0].attrs):
        family = _family(collection, members)
        calendar = common_calendar(collection, members)
        attrs["units"] = most_common([header.attrs["units"] for header in members.headers])
        if "calendar" in varying:
            attrs["calendar"] = calendar
        varying[:] = [name for name in varying if name not in ("units", "calendar")]
        if rounds or not alike or not all(counts_alike(collection, relative) for relative in family):
            return _recounted(members, unified, common_clock(collection, family, calendar))
    if rounds and not _is_small(members):
        drop = option("drop", paths.shown(members.path))
        remedy = f"Leave the odd files out with {option('exclude')}, or the variable with {drop}."
        subject = "has a type that cannot hold the others' values"
        require_same(collection, members, subject, lambda h: h.layout.dtype.name, lambda h: h.layout.dtype.name, remedy)
    if not alike:
        return _unpacked(members, unified)
    varying[:] = [name for name in varying if name not in MISSING_ATTRS]
    return unified


def with_missing(members: Members, unified: Unified) -> Unified:
    """The same, able to say that a cell is in no file."""
    encoding = unified.encoding
    if encoding.time_units:
        return unified._replace(attrs={**unified.attrs, "_FillValue": np.int64(times.NOT_A_TIME)})
    if encoding.dtype.kind not in "iu" or missing_value(encoding, unified.attrs) is not None:
        return unified
    # Floats would round 64-bit integers, so they get a marker: netCDF's default for the type.
    if encoding.dtype.itemsize == 8 or not members.headers[0].layout.packing.is_usable:
        limits = np.iinfo(encoding.dtype)
        marker = encoding.dtype.type(limits.min + 2 if limits.min else limits.max - 1)
        return unified._replace(attrs={**unified.attrs, "_FillValue": marker})
    return _unpacked(members, unified)


def presented(collection: Collection, members: Members, n: int, encoding: Encoding) -> Array:
    """The values that one member holds in memory, in the common form."""
    header, values = members.headers[n], members.values[n]
    assert values is not None
    try:
        return from_stored(values, timed(header.layout, header) if encoding.time_units else header.layout, encoding)
    except FormatError as error:
        part, cause = members.parts[n], f"{paths.shown(members.path)!r} cannot be counted on one clock"
        raise BuildError(OddFiles(cause, {collection.location(part): str(error)}, leave_out_advice())) from error


def _sort_of(header: Header) -> Hashable:
    """Types of one sort can be brought together."""
    dtype = value_dtype(header.layout.dtype)
    if dtype.names:
        return tuple((name, dtype[name].str, dtype[name].shape) for name in dtype.names)
    return "number" if dtype.kind in "iufc" else "text" if dtype.kind in "UO" else dtype


def _survives_widening(headers: list[Header]) -> bool:
    """_Unsigned, scaling and a float marker all depend on the stored type."""
    attrs = headers[0].layout.packing.attrs
    return all(name in MISSING_ATTRS and np.asarray(value).dtype.kind in "iu" for name, value in attrs.items())


def _marks_nothing(members: Members) -> bool:
    """Whether the files differ only in markers that no value uses, as coordinates often do."""
    packings = [header.layout.packing.attrs for header in members.distinct]
    if not members.is_held or any(name not in MISSING_ATTRS for attrs in packings for name in attrs):
        return False
    markers = [np.ravel(value) for attrs in packings for value in attrs.values() if is_number(value)]
    held = np.concatenate([values.ravel() for values in members.values if values is not None])
    return not any(np.isin(held, some).any() for some in markers)


def _is_small(members: Members) -> bool:
    """Whether float64 is seen to hold every value exactly."""
    return all(v is not None and (v.dtype.kind == "f" or not (np.abs(v) > 2**53).any()) for v in members.values)


def _times_with_bounds(collection: Collection) -> set[str]:
    return {*collection.roles.bounds, *collection.roles.bounds.values()}


def _family(collection: Collection, members: Members) -> list[Members]:
    bounds = collection.roles.bounds
    head = bounds.get(members.path, members.path)
    relatives = [collection.members[path] for path in (head, *[path for path in bounds if bounds[path] == head])]
    return [r for r in relatives if r.path == members.path or all(times.is_time(h.attrs) for h in r.distinct)]


def _without_packing(unified: Unified, encoding: Encoding, rescaled: bool) -> Unified:
    gone = (*PACKING_ATTRS, *(IN_STORED_UNITS if rescaled else ()))
    attrs = {name: value for name, value in unified.attrs.items() if name not in gone}
    return Unified(encoding, attrs, [name for name in unified.varying if name not in PACKING_ATTRS])


def _unpacked(members: Members, unified: Unified) -> Unified:
    layouts = [layout for header in members.distinct for layout in header.layouts]
    dtype = np.result_type(*{unpacked_dtype(value_dtype(layout.dtype), layout.packing) for layout in layouts})
    rescaled = any(layout.packing.is_scaled or "_Unsigned" in layout.packing.attrs for layout in layouts)
    unified = _without_packing(unified, Encoding(dtype, unpack=True), rescaled)
    # xarray would turn the floats back into booleans, and a missing one into True.
    return unified._replace(attrs={k: v for k, v in unified.attrs.items() if (k, str(v)) != ("dtype", "bool")})


def _recounted(members: Members, unified: Unified, encoding: Encoding) -> Unified:
    unified = _without_packing(unified, encoding, rescaled=True)
    unified.attrs["units"] = encoding.time_units
    return unified if members.is_held else with_missing(members, unified)
