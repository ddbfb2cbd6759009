"""The words for files that have different values for the same cells, and the options that would settle it."""

from collections.abc import Mapping, Sequence

from chunkbook.cf import times
from chunkbook.cf.packing import physical
from chunkbook.combine.arrange import Arrangement
from chunkbook.combine.assemble.comparing import Conflict
from chunkbook.combine.collection import Fragments
from chunkbook.combine.problems import leave_out_advice, odd_files
from chunkbook.errors import Problem
from chunkbook.model import paths
from chunkbook.model.dataset import Variable
from chunkbook.spelling import option
from chunkbook.storage import locations
from chunkbook.terminal import counted

_FILES_DETAILED = 10
"""Finding a cell that differs means reading data again, so it is done only for as many files as a message shows."""


def differing_grid(arrangement: Arrangement, fragments: Fragments, conflicts: Sequence[Conflict]) -> Problem:
    """Return the problem that a coordinate such as a 2-D latitude differs in some files."""
    name = paths.shown(fragments.path)
    details: dict[int, str] = {}
    for conflict in conflicts[:_FILES_DETAILED]:
        cell = conflict.difference()
        details.setdefault(conflict.kept_part, f"{name}{cell.position} = {cell.kept_value}")
        details[conflict.other_part] = f"{name}{cell.position} = {cell.other_value}"
    dims = [paths.shown(axis.dim) for axis in arrangement.joined_axes]
    advice = f"If each file has its own {name}, as swaths do, join them with {option('dim', dims or 'NAME')}."
    return odd_files(
        arrangement.collection,
        f"the coordinate {name!r} differs",
        _grid_of_each_part(fragments, conflicts),
        describe=lambda part: details.get(part, ""),
        remedy=f"{leave_out_advice()}\n{advice}",
    )


def _grid_of_each_part(fragments: Fragments, conflicts: Sequence[Conflict]) -> dict[int, str]:
    """Return for each part a hash of its values, or '' if they are those of the part that was kept."""
    digests = {conflict.other_part: conflict.other_digest() for conflict in conflicts}
    if not fragments.is_in_memory:
        return {part: digests.get(part, "") for part in fragments.parts}
    # Of the parts that share one array in memory, only the first was compared.
    array_of_part = dict(zip(fragments.parts, map(id, fragments.values), strict=True))
    digest_of_array = {array_of_part[part]: digest for part, digest in digests.items()}
    return {part: digest_of_array.get(array, "") for part, array in array_of_part.items()}


def conflicting_values(
    arrangement: Arrangement, conflicts: Mapping[str, Sequence[Conflict]], variables: Mapping[str, Variable]
) -> Problem:
    """Return one problem for all files that have different values for the same place.

    Neither file of such a pair is the odd one, so skipping does not settle it.

    Args:
        arrangement: Where the files lie.
        conflicts: By the path of their variable.
        variables: The assembled variables, whose coordinates say where a conflict is.
    """
    collection = arrangement.collection
    data_first = sorted(conflicts, key=lambda path: path not in collection.data_paths)
    by_pair: dict[tuple[int, int], list[Conflict]] = {}
    for path in data_first:
        for conflict in conflicts[path]:
            by_pair.setdefault((conflict.kept_part, conflict.other_part), []).append(conflict)

    files: dict[str, str] = {}
    for conflict, *_ in by_pair.values():
        kept = collection.location(conflict.kept_part)
        other = collection.location(conflict.other_part)
        if kept in files and other in files:
            continue
        name = paths.shown(conflict.path)
        in_kept = f"{name} differs from {locations.shown(other)}"
        in_other = f"{name} differs from {locations.shown(kept)}"
        if len(files) < _FILES_DETAILED:
            cell = conflict.difference()
            place = _place_of(cell.position, conflict, arrangement, variables)
            in_kept = f"{name} is {cell.kept_value} here and {cell.other_value} in {locations.shown(other)}{place}"
            in_other = f"{name} is {cell.other_value} here and {cell.kept_value} in {locations.shown(kept)}{place}"
        files.setdefault(kept, in_kept)
        files.setdefault(other, in_other)

    where = " and ".join(paths.shown(axis.dim) for axis in arrangement.joined_axes)
    if not where:
        where = "place, and nothing in them says what to join along"
    differing_paths = dict.fromkeys(conflict.path for of_pair in by_pair.values() for conflict in of_pair)
    has_missing_values = any(each[0].ignores_missing for each in conflicts.values())
    return Problem(
        f"different values for the same {where} ({counted(len(by_pair), 'pair')} of files)",
        files,
        _conflict_advice(arrangement, list(differing_paths), has_missing_values),
    )


def _place_of(
    cell: Sequence[int], conflict: Conflict, arrangement: Arrangement, variables: Mapping[str, Variable]
) -> str:
    """Return where a cell of a conflict lies on the joined axes, as in ', at time = 2020-01-02'."""
    places = []
    for (dim, start), offset in zip(conflict.start().items(), cell, strict=False):
        axis = arrangement.axes[dim]
        if axis.join:
            coordinate = variables.get(axis.coordinate) if axis.coordinate else None
            places.append(f"{paths.leaf(dim)} = {_label_at(start + offset, coordinate)}")
    return f", at {', '.join(places)}" if places else ""


def _label_at(position: int, coordinate: Variable | None) -> str:
    if coordinate is None or coordinate.values is None:
        return f"step {position}"
    value = physical(coordinate.values, coordinate.attrs)[position]
    if times.is_time(coordinate.attrs):
        return times.format_time(value.item(), coordinate.attrs["units"], times.calendar_of(coordinate.attrs))
    return str(value)


def _conflict_advice(arrangement: Arrangement, differing_paths: Sequence[str], has_missing_values: bool) -> str:
    """Return the ways out of conflicts in these variables, a line for each. Those that lose no data come first."""
    collection = arrangement.collection
    joined = [paths.shown(axis.dim) for axis in arrangement.joined_axes]
    lines = []
    if not joined:
        record_dims = [dim for dim in arrangement.axes if dim in collection.unlimited]
        dim = next((paths.shown(dim) for dim in record_dims if dim not in collection.variables), "NAME")
        lines.append(
            f"Join them in the order given with {option('dim', dim)}, or label them with {option('coord')}, "
            f"as in {option('coord', {'time': '%Y%m%d'})}."
        )
    scalars = [
        path for path in differing_paths if path in collection.roles.coordinates and not collection.dims_of(path)
    ]
    if scalars:
        name = paths.shown(scalars[0])
        lines.append(f"If {name} tells them apart, say so with {option('dim', [*joined, name])}.")
    if not any(path in collection.data_paths for path in differing_paths):
        lines.append(f"Leave out what differs with {option('drop', [paths.shown(path) for path in differing_paths])}.")
    if has_missing_values:
        lines.append(
            f"Take the first or last value that is not missing with {option('overlap', 'first-valid')} "
            f"or {option('overlap', 'last-valid')}."
        )
    lines.append(
        f"Say which file counts with {option('overlap', 'first')} or {option('overlap', 'last')}, "
        f"or leave one out with {option('exclude')}."
    )
    return "\n".join(lines)
