"""Dimensions without a coordinate that differ in length among the files, such as the levels of profiles."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chunkbook.combine.collection import ABSENT, Collection
from chunkbook.combine.dim_kinds import has_one_step, is_time_name, length_differs
from chunkbook.errors import UsageError
from chunkbook.model import paths
from chunkbook.spelling import option, options


def as_if_padded(collection: Collection, names: Sequence[str], named_dims: Sequence[str]) -> Collection:
    """Return the collection with the named dimensions at their greatest length in every file.

    The variables keep their shapes. So each file's cells start at the axis' start, and the rest is a gap.

    Args:
        collection: The files.
        names: The `pad` option.
        named_dims: The `dim` option.
    """
    lengths = dict(collection.lengths)
    for dim, by_part in collection.lengths.items():
        if any(paths.matches(dim, name) for name in names):
            _require_paddable(collection, dim, named_dims)
            lengths[dim] = np.where(by_part == ABSENT, ABSENT, by_part.max())
    return replace(collection, lengths=lengths) if names else collection


def uneven_advice(collection: Collection, joined: Sequence[str], uneven: Sequence[str]) -> str:
    """Return the options that make one dataset of files whose `uneven` dimensions differ in length.

    Joining two dimensions of one variable would put the files on a diagonal, so one is joined and the others padded.
    """
    shapes = [header.dims for fragments in collection.variables.values() for header in fragments.distinct_headers]
    in_files = [dim for dim in joined if any(dim in collection.dims_of(path) for path in collection.data_paths)]
    to_join = list(in_files)
    to_pad = []
    outermost = [dims[0] for dims in shapes if dims]
    for dim in sorted(uneven, key=outermost.count, reverse=True):
        neighbours = [other for dims in shapes if dim in dims for other in dims if other != dim]
        outer = _record_dim_among(collection, neighbours, outermost)
        if not set(neighbours).isdisjoint(to_join):
            to_pad.append(dim)
        elif outer:
            to_join.append(outer)
            to_pad.append(dim)
        else:
            to_join.append(dim)

    if to_join == in_files:
        return _padding_advice(to_pad)
    wanted = {"dim": _shown(to_join), "pad": _shown(to_pad)} if to_pad else {"dim": _shown(to_join)}
    advice = f"To join swaths, profiles or event lists in the order given, use {options(**wanted)}."
    if len(in_files) < len(joined) or _has_scalar_coordinate_for_each_file(collection):
        advice += f"\n{_padding_advice(uneven)}"
    return advice


def _padding_advice(dims: Sequence[str]) -> str:
    return f"To fill up the shorter files with missing values, add {option('pad', _shown(dims))}."


def _record_dim_among(collection: Collection, dims: Sequence[str], outermost: Sequence[str]) -> str | None:
    """Return an unlabelled dimension of a single step that variables start with, as that of a file's one profile is."""
    for dim in dims:
        if dim in outermost and dim not in collection.variables and has_one_step(collection, dim):
            return None if length_differs(collection, dim) else dim
    return None


def _has_scalar_coordinate_for_each_file(collection: Collection) -> bool:
    """Return whether a scalar, such as a time or a station, could stack the files once they are padded."""
    for path in collection.scalar_paths:
        fragments = collection.variables[path]
        is_label = path in collection.roles.coordinates or is_time_name(path)
        if is_label and fragments.is_in_memory:
            pairs = zip(fragments.headers, fragments.loaded_values(), strict=True)
            if len({(str(header.attrs.get("units")), str(value)) for header, value in pairs}) == len(collection.parts):
                return True
    return False


def _shown(dims: Sequence[str]) -> list[str]:
    return [paths.shown(dim) for dim in dims]


def _require_paddable(collection: Collection, dim: str, named_dims: Sequence[str]) -> None:
    name = paths.shown(dim)
    if any(paths.matches(dim, other) for other in named_dims):
        raise UsageError(f"{name!r} is in both {option('dim')} and {option('pad')}\nJoin it or pad it, but not both.")
    if dim in collection.variables and length_differs(collection, dim):
        raise UsageError(
            f"{name!r} has a coordinate, so it cannot be padded: its labels say where its cells go\n"
            f"Name it in {option('dim')} with the other dimensions to join, which leaves gaps where a file lacks a "
            f"label. Or give up its labels with {option('drop', name)}."
        )
