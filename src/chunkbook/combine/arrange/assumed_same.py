"""The `assume_same` option for the coordinates that place the files: those of dimensions, and scalars.

Every file is given the values that most files have, in an update as in a build. Other variables are dealt with in
`assemble`.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from chunkbook.cf.longitudes import goes_round, is_longitude, nearest_spelling
from chunkbook.cf.naming import matching
from chunkbook.combine.arrange.labels import Labels, read_labels
from chunkbook.combine.collection import ABSENT, Collection, Fragments
from chunkbook.combine.problems import most_common, odd_files, usual_kinds
from chunkbook.combine.stored_pieces import with_values
from chunkbook.errors import BuildError
from chunkbook.model import paths
from chunkbook.model.attrs import Array, Attrs, text
from chunkbook.model.index import NOWHERE
from chunkbook.storage import locations


def with_usual_coordinates(collection: Collection, names: Sequence[str]) -> tuple[Collection, list[str]]:
    """Return the collection with the named coordinates the same in all files, and a note on how far each differed.

    Raises:
        BuildError: A coordinate has another length in some files.
    """
    notes = []
    for path in sorted(matching(collection.variables, names)):
        if all(header.dims in ((path,), ()) for header in collection.variables[path].distinct_headers):
            collection = with_values(collection, path)
            collection, distances = _with_usual_values(collection, read_labels(collection, path))
            notes += difference_notes(collection, path, distances, collection.attrs_of(path))
    return collection, notes


def difference_notes(collection: Collection, path: str, distances: Mapping[int, float], attrs: Attrs) -> list[str]:
    """Return a note on the parts whose values of a variable were set aside, if there are any.

    `distances` has the greatest difference in each of them, or NaN if it is not one of numbers.
    """
    if not distances:
        return []
    furthest = max(distances, key=lambda part: np.nan_to_num(distances[part], nan=-1))
    file = locations.file_name(collection.location(furthest))
    note = (
        f"{paths.shown(path)} is taken from most files; it differs in {len(distances):,} of {len(collection.parts):,}"
    )
    if np.isnan(distances[furthest]):
        return [f"{note}, such as {file}"]
    units = text(attrs, "units").partition(" since ")[0]
    amount = f"{distances[furthest]:.4g} {units}".strip()
    return [f"{note}, by up to {amount} (in {file})"]


def greatest_distance(values: Array, usual: Array, are_longitudes: bool) -> float:
    """Return how far numbers are from the usual ones at most, or NaN if no two numbers differ."""
    if values.dtype.kind not in "iuf":
        return np.nan
    values, usual = np.broadcast_arrays(values.astype(float), usual.astype(float))
    if are_longitudes:
        values = nearest_spelling(values, usual)
    with np.errstate(invalid="ignore", over="ignore"):
        distances = np.abs(values - usual)
    distances = distances[distances > 0]
    return float(distances.max()) if distances.size else np.nan


def _with_usual_values(collection: Collection, labels: Labels) -> tuple[Collection, dict[int, float]]:
    path = labels.path
    fragments = collection.variables[path]
    sequences = labels.sequences_by_part()
    usual_part = _usual_part(collection, labels)
    usual = labels.ranks_in(usual_part)
    parts = _parts_to_label(collection, labels, usual_part)

    are_longitudes = is_longitude(path, labels.attrs) and labels.values.dtype.kind in "iuf"
    in_order = np.arange(len(usual))
    cells_of = {ABSENT: in_order}
    distance_of = {}
    for number in set(sequences.values()):
        ranks = labels.sequence(number)
        cells_of[number] = _matching_cells(labels, ranks, usual, are_longitudes)
        matched = usual[cells_of[number]]
        distance = greatest_distance(labels.values[ranks], labels.values[matched], are_longitudes)
        is_only_respelled = are_longitudes and np.isnan(distance) and not labels.is_missing[ranks].any()
        if not np.array_equal(ranks, matched) and not is_only_respelled:
            distance_of[number] = distance

    source = fragments.subset([fragments.parts.index(usual_part)])
    header = source.headers[0]
    stored = source.loaded_values()[0]
    array_of = {number: stored.ravel()[cells].reshape(stored.shape) for number, cells in cells_of.items()}
    same = Fragments(
        path,
        parts=parts,
        headers=[header] * len(parts),
        values=[array_of[sequences.get(part, ABSENT)] for part in parts],
        storage=[None] * len(parts),
        bases=[NOWHERE] * len(parts),
    )
    collection = _with_bounds_of(collection.with_variable(same), path, usual_part)
    return collection, {part: distance_of[number] for part, number in sequences.items() if number in distance_of}


def _usual_part(collection: Collection, labels: Labels) -> int:
    """Return the first part with the values of most files, in the order that most of those have."""
    sequences = labels.sequences_by_part()
    # New files of another length are odd however many they are, so they have no say.
    lengths = {part: int(labels.lengths[number]) for part, number in sequences.items()}
    usual_length = usual_kinds(collection, lengths)[0]
    sequences = {part: number for part, number in sequences.items() if lengths[part] == usual_length}
    contents = [np.sort(labels.sequence(number)).tobytes() for number in range(labels.sequence_count)]
    usual_content = most_common(contents[number] for number in sequences.values())
    alike = {part: number for part, number in sequences.items() if contents[number] == usual_content}
    usual_order = most_common(alike.values())
    return next(part for part, number in alike.items() if number == usual_order)


def _parts_to_label(collection: Collection, labels: Labels, usual_part: int) -> list[int]:
    """Return the parts that have the coordinate or its dimension, all of which must have the usual length."""
    lengths = {part: int(labels.lengths[number]) for part, number in labels.sequences_by_part().items()}
    if labels.path in collection.lengths:
        in_parts = enumerate(collection.lengths[labels.path].tolist())
        lengths |= {part: length for part, length in in_parts if length != ABSENT}
    if set(lengths.values()) != {lengths[usual_part]}:
        name = paths.shown(labels.path)
        subject = f"{name!r} cannot be assumed to be the same, as it has another length"
        raise BuildError(
            odd_files(collection, subject, lengths, describe=lambda p: f"{name} has {lengths[p]:,} values")
        )
    return sorted(lengths)


def _matching_cells(labels: Labels, ranks: Array, usual: Array, are_longitudes: bool) -> Array:
    """Return which of the usual cells each cell of a file is.

    That is the one at the same place, unless the file plainly runs the other way or starts at another meridian.
    Trusting the place would then turn its map over.
    """
    in_order = np.arange(len(usual))
    if np.array_equal(np.sort(ranks), np.sort(usual)):
        return np.argsort(usual, kind="stable")[np.argsort(np.argsort(ranks, kind="stable"))]
    if labels.values.dtype.kind not in "iuf" or labels.is_missing[ranks].any():
        return in_order

    values = labels.values[ranks].astype(float)
    wanted = labels.values[usual].astype(float)
    candidates = [in_order, in_order[::-1]]
    if are_longitudes:
        first = int(np.argmin(np.abs(nearest_spelling(wanted, values[0]) - values[0])))
        period = len(usual) - 1 if goes_round(wanted) else len(usual)
        candidates += [(first + in_order) % period, (first - in_order) % period]

    def distance(cells: Array) -> float:
        return float(np.nan_to_num(greatest_distance(values, wanted[cells], are_longitudes)))

    best = min(candidates, key=distance)
    return best if distance(best) < distance(in_order) / 2 else in_order


def _with_bounds_of(collection: Collection, path: str, part: int) -> Collection:
    """Keep a coordinate's bounds only from the part that its values are taken from, if that part has them."""
    for bounds_path, owner in collection.roles.bounds.items():
        bounds = collection.variables.get(bounds_path)
        if owner == path and bounds and part in bounds.parts:
            only = bounds.subset([bounds.parts.index(part)])
            if only.headers[0].dims[:-1] == collection.dims_of(path):
                collection = collection.with_variable(only)
    return collection
