"""The words for files that have different values for the same cells, and the options that would settle it."""

import glob
from collections.abc import Iterable, Mapping, Sequence

from chunkbook.combine.advice.label_choices import label_offers
from chunkbook.combine.arrange import Arrangement
from chunkbook.combine.arrange.collisions import at_same_place
from chunkbook.combine.assemble.comparing import Conflict
from chunkbook.combine.assemble.gaps import label_at
from chunkbook.combine.assemble.placing import MANY_CONFLICTS
from chunkbook.combine.collection import Fragments
from chunkbook.combine.problems import Offer, Refusal, odd_files
from chunkbook.errors import Problem
from chunkbook.model import paths
from chunkbook.model.dataset import Variable
from chunkbook.spelling import option
from chunkbook.storage import locations
from chunkbook.terminal import common_folder, counted

_FILES_DETAILED = 10
"""Finding a cell that differs means reading data again, so it is done only for as many files as a message shows."""
_NEW_DIM = "NAME"


def differing_grid(arrangement: Arrangement, fragments: Fragments, conflicts: Sequence[Conflict]) -> Problem:
    """Return the problem that a coordinate such as a 2-D latitude differs in some files."""
    name = paths.shown(fragments.path)
    details: dict[int, str] = {}
    for conflict in conflicts[:_FILES_DETAILED]:
        cell = conflict.difference()
        details.setdefault(conflict.kept_part, f"{name}{cell.position} = {cell.kept_value}")
        details[conflict.other_part] = f"{name}{cell.position} = {cell.other_value}"
    joined = [paths.shown(axis.dim) for axis in arrangement.joined_axes]
    as_swaths = Offer(f"If each file has its own {name}, as swaths do, join them with", dim=joined or [_NEW_DIM])
    return odd_files(
        arrangement.collection,
        f"the coordinate {name!r} differs",
        _grid_of_each_part(fragments, conflicts),
        describe=lambda part: details.get(part, ""),
        offers=lambda: [*_label_offers(arrangement, []), as_swaths],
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

    shown = _short_names([collection.location(part) for pair in by_pair for part in pair])
    files: dict[str, str] = {}
    for conflict, *_ in by_pair.values():
        kept = collection.location(conflict.kept_part)
        other = collection.location(conflict.other_part)
        if kept in files and other in files:
            continue
        name = paths.shown(conflict.path)
        in_kept = f"{name} differs from {shown[other]}"
        in_other = f"{name} differs from {shown[kept]}"
        if len(files) < _FILES_DETAILED:
            cell = conflict.difference()
            place = _place_of(cell.position, conflict, arrangement, variables)
            in_kept = f"{name} is {cell.kept_value} here and {cell.other_value} in {shown[other]}{place}"
            in_other = f"{name} is {cell.other_value} here and {cell.kept_value} in {shown[kept]}{place}"
        files.setdefault(kept, in_kept)
        files.setdefault(other, in_other)

    where = " and ".join(paths.shown(axis.dim) for axis in arrangement.joined_axes)
    if not where:
        where = "place, and nothing in them says what to join along"
    differing_paths = dict.fromkeys(conflict.path for of_pair in by_pair.values() for conflict in of_pair)
    at_least = "at least " if max(map(len, conflicts.values())) > MANY_CONFLICTS else ""
    has_missing_values = any(each[0].ignores_missing for each in conflicts.values())
    return Refusal(
        f"different values for the same {where} ({at_least}{counted(len(by_pair), 'pair')} of files)",
        files,
        _fallback_advice(arrangement, by_pair)
        + _conflict_advice(arrangement, list(differing_paths), has_missing_values),
        offers=lambda: _conflict_offers(arrangement, by_pair, list(differing_paths)),
    )


def _short_names(files: Sequence[str]) -> dict[str, str]:
    """Return each file's path from the folder that they share."""
    names = {file: locations.shown(file) for file in files}
    folder = common_folder(list(names.values()))
    return {file: name.removeprefix(folder) for file, name in names.items()}


def _place_of(
    cell: Sequence[int], conflict: Conflict, arrangement: Arrangement, variables: Mapping[str, Variable]
) -> str:
    """Return where a cell of a conflict lies on the joined axes, as in ', at time = 2020-01-02'."""
    places = []
    for (dim, start), offset in zip(conflict.start().items(), cell, strict=False):
        axis = arrangement.axes[dim]
        if axis.join:
            coordinate = variables.get(axis.coordinate) if axis.coordinate else None
            places.append(f"{paths.leaf(dim)} = {label_at(start + offset, coordinate)}")
    return f", at {', '.join(places)}" if places else ""


def _label_offers(arrangement: Arrangement, pairs: Iterable[tuple[int, int]]) -> list[Offer]:
    """Return the offers of `coord` for the files that start at the same place, and for these pairs of parts."""
    collection = arrangement.collection
    first_positions = [axis.first_positions() for axis in arrangement.joined_axes]
    collisions = [*at_same_place(collection, first_positions), *[list(pair) for pair in pairs if pair[0] != pair[1]]]
    if not collisions:
        return []
    return label_offers(collection, collisions, [axis.dim for axis in arrangement.joined_axes])


def _conflict_offers(
    arrangement: Arrangement, pairs: Iterable[tuple[int, int]], differing_paths: Sequence[str]
) -> list[Offer]:
    """Return the ways out of conflicts that keep every file's data."""
    collection = arrangement.collection
    joined = [paths.shown(axis.dim) for axis in arrangement.joined_axes]
    offers = []
    for path in differing_paths:
        if path in collection.roles.coordinates and not collection.dims_of(path):
            name = paths.shown(path)
            offers.append(Offer(f"If {name} tells them apart, say so with", dim=[*joined, name]))
            break
    return offers + _label_offers(arrangement, pairs)


def _fallback_advice(arrangement: Arrangement, pairs: Iterable[tuple[int, int]]) -> str:
    """Return a line of advice if in each pair one name is the other with the same word added, such as _preliminary."""
    globs = set()
    for pair in pairs:
        short, long = sorted([locations.file_name(arrangement.collection.location(part)) for part in pair], key=len)
        stem, dot, ending = short.rpartition(".")
        if not (dot and long != short and long.startswith(stem) and long.endswith(dot + ending)):
            return ""
        globs.add("*" + glob.escape(long.removeprefix(stem)))
    if len(globs) != 1 or arrangement.collection.fallbacks:
        return ""
    return f"If one of each pair is a preliminary version, let it give way with {option('fallback', globs.pop())}.\n"


def _conflict_advice(arrangement: Arrangement, differing_paths: Sequence[str], has_missing_values: bool) -> str:
    """Return the ways out of conflicts in these variables, a line for each. Those that lose no data come first."""
    collection = arrangement.collection
    lines = []
    if not arrangement.joined_axes:
        record_dims = [dim for dim in arrangement.axes if dim in collection.unlimited]
        dim = next((paths.shown(dim) for dim in record_dims if dim not in collection.variables), _NEW_DIM)
        lines.append(
            f"Join them in the order given with {option('dim', dim)}, or label them yourself with {option('coord')}."
        )
    # The option leaves out variables of the files, and no column of a table.
    if not any(path in collection.data_paths or path in collection.table_columns for path in differing_paths):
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
