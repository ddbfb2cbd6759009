"""Giving the files' longitudes, and their bounds, the labels of another convention. No cell is moved here."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from chunkbook.cf.longitudes import TURN, nearest_spelling, rounding_noise, turns_past
from chunkbook.cf.packing import physical
from chunkbook.combine.arrange.rounding import MAX_NOISE
from chunkbook.combine.collection import Collection, Fragments
from chunkbook.combine.stored_pieces import source_axes, with_values
from chunkbook.model.attrs import Array
from chunkbook.model.index import Header
from chunkbook.model.layout import IN_STORED_UNITS, PACKING_ATTRS, Layout, Packing

_BOUNDS_ENDINGS = ("_bnds", "_bounds")
"""Files often have such a variable without the attribute that ties it to its coordinate."""


def degrees_of(fragments: Fragments) -> list[Array]:
    """Return each fragment's values unpacked, with NaN for missing ones. Fragments that shared an array still do."""
    arrays = fragments.loaded_values()
    originals = fragments.originals.tolist()
    unpacked = {n: physical(arrays[n], fragments.headers[n].attrs, mask=True).astype(float) for n in set(originals)}
    return [unpacked[number] for number in originals]


def relabelled(collection: Collection, path: str, start: float, usual: Array) -> Collection:
    """Return the collection with a longitude and its bounds in the turn that begins at `start`.

    Args:
        collection: The files. They have the longitude in memory.
        path: The longitude.
        start: The lowest label that it may have.
        usual: Its values in most files. A label that is one of these but for rounding takes its very digits.
    """
    fragments = collection.variables[path]
    before = degrees_of(fragments)
    distinct = {id(degrees): degrees for degrees in before}
    moved = {key: _moved(degrees, start, usual) for key, degrees in distinct.items()}
    after = [moved[id(degrees)] for degrees in before]
    if all(np.array_equal(degrees, moved[key], equal_nan=True) for key, degrees in distinct.items()):
        return collection

    for bounds_path in _bounds_of(collection, path):
        collection = with_values(collection, bounds_path)
        bounds = _moved_bounds(collection.variables[bounds_path], fragments, before, after)
        collection = collection.with_variable(bounds)
    return collection.with_variable(_with_degrees(fragments, list(map(id, before)), after.__getitem__))


def _moved(degrees: Array, start: float, usual: Array) -> Array:
    turns = turns_past(degrees, start)
    moved = np.asarray(degrees - TURN * turns)
    if usual.ndim != 1 or not usual.size:
        return moved

    # In single precision, 359.9 less a turn is further from -0.1 than two roundings of -0.1 are from each other.
    usual_turns = turns_past(usual, start)
    order = np.argsort(usual - TURN * usual_turns)
    labels = (usual - TURN * usual_turns)[order]
    spacing = np.diff(np.unique(labels)).min(initial=np.inf)
    tolerance = min(max(rounding_noise(degrees), rounding_noise(usual)), MAX_NOISE * spacing)
    nearest = np.searchsorted(labels, moved - tolerance).clip(max=len(labels) - 1)
    is_respelled = (np.abs(labels[nearest] - moved) <= tolerance) & (usual_turns[order][nearest] != turns)
    return np.where(is_respelled, labels[nearest], moved)


def _bounds_of(collection: Collection, path: str) -> list[str]:
    stated = [bounds for bounds, owner in collection.roles.bounds.items() if owner == path]
    by_name = [path + ending for ending in _BOUNDS_ENDINGS if path + ending in collection.variables]
    dims = set(collection.dims_of(path))
    return [bounds for bounds in dict.fromkeys(stated + by_name) if dims < set(collection.dims_of(bounds))]


def _moved_bounds(bounds: Fragments, centres: Fragments, before: Sequence[Array], after: Sequence[Array]) -> Fragments:
    """Return bounds that have followed their cells' centres, which in each file went from `before` to `after`."""
    number_of_part = {part: number for number, part in enumerate(centres.parts)}
    bounds = bounds.subset([number for number, part in enumerate(bounds.parts) if part in number_of_part])
    centre_numbers = [number_of_part[part] for part in bounds.parts]
    edges = degrees_of(bounds)

    def moved(number: int) -> Array:
        centre = centre_numbers[number]
        axes = source_axes(centres.headers[centre], bounds.headers[number].dims)
        added = [position for position, axis in enumerate(axes) if axis is None]
        order = [axis for axis in axes if axis is not None]
        old, new = [np.expand_dims(values[centre].transpose(order), added) for values in (before, after)]
        turns = np.nan_to_num(np.rint((old - new) / TURN))
        return nearest_spelling(edges[number] - TURN * turns, new)

    keys = [(id(edges[number]), id(before[centre])) for number, centre in enumerate(centre_numbers)]
    return _with_degrees(bounds, keys, moved)


def _with_degrees(fragments: Fragments, keys: Sequence[object], degrees: Callable[[int], Array]) -> Fragments:
    """Return the fragments with new values. `degrees` gives those of one fragment, and is asked once for each key."""
    headers = {header: _plain_header(header) for header in fragments.distinct_headers}
    arrays: dict[object, Array] = {}
    for number, (key, header) in enumerate(zip(keys, fragments.headers, strict=True)):
        if key not in arrays:
            arrays[key] = _stored(degrees(number), headers[header])
    return replace(fragments.with_headers(headers), values=[arrays[key] for key in keys])


def _plain_header(header: Header) -> Header:
    """Return a header that can hold any longitude, and has no valid range that the new ones may lie outside of."""
    dtype = header.layout.dtype
    dropped: tuple[str, ...] = IN_STORED_UNITS
    is_narrow = dtype.kind == "u" or dtype.itemsize == 1
    if header.layout.packing.is_scaled or "_Unsigned" in header.attrs or is_narrow:
        dtype = physical(np.zeros(0, dtype), header.attrs, mask=True).dtype
        dropped = (*IN_STORED_UNITS, *PACKING_ATTRS)
    attrs = {name: value for name, value in header.attrs.items() if name not in dropped}
    return replace(header, attrs=attrs, layout=Layout(dtype.newbyteorder("="), packing=Packing(attrs)))


def _stored(degrees: Array, header: Header) -> Array:
    """Return longitudes in a header's type. Missing ones get its fill value back."""
    fill_value = next(iter(header.layout.packing.attrs.values()), np.nan)
    if header.layout.dtype.kind == "i":
        degrees = np.rint(degrees)
    is_missing = np.isnan(degrees)
    if is_missing.any():
        degrees = np.where(is_missing, np.ravel(fill_value)[0], degrees)
    return np.asarray(degrees).astype(header.layout.dtype)
