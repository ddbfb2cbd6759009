"""One attempt to combine a collection: every variable, the groups, and the report."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import physical
from chunkbook.combine.arrange import arrange
from chunkbook.combine.assemble import Assembler, Conflict
from chunkbook.combine.attributes import merge_attrs
from chunkbook.combine.axes import Axis, stacked_axis
from chunkbook.combine.collection import Collection
from chunkbook.combine.comparing import Unreadable
from chunkbook.combine.forecasts import take_valid_times, valid_times
from chunkbook.combine.problems import OddFiles, leave_out_advice
from chunkbook.combine.rasters import check_rasters
from chunkbook.combine.splitting import split_scalars
from chunkbook.errors import BuildError, Problem
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, text
from chunkbook.model.dataset import Dataset, Encoding, Join, Report, Variable
from chunkbook.model.options import Options
from chunkbook.spelling import option
from chunkbook.storage import locations
from chunkbook.terminal import counted

_DETAILED = 10


def make_dataset(collection: Collection, options: Options) -> Dataset:
    unsupported = _leave_out_unsupported(collection)
    check_rasters(collection)
    split_scalars(collection)
    taken = take_valid_times(collection, options)
    axes = arrange(collection, options)
    per_file = _per_file_axis(collection)
    assembler = Assembler(collection, axes, per_file, options)
    variables, varying, problems = {}, dict[str, list[str]](), list[Problem]()
    conflicts, repeated = dict[str, list[Conflict]](), False
    for path, members in collection.members.items():
        try:
            variables[path], varying[path], conflicts[path], overlaps = assembler.assemble(members)
            repeated |= overlaps
        except BuildError as refusal:
            problems += refusal.problems
        except Unreadable as failure:
            files = {collection.location(failure.part): failure.error.cause}
            problems.append(OddFiles(f"cannot read {paths.shown(path)!r}", files, leave_out_advice()))
    problems += _conflict_problems(collection, axes, variables, conflicts)
    if problems:
        raise BuildError(*problems)

    _restore_inheritance(collection, variables)
    variables |= valid_times(taken, variables)
    if any(per_file.dim in variable.dims for variable in variables.values()):
        names = np.array([locations.file_name(part.location) for part in collection.parts], object)
        variables[per_file.dim] = Variable((per_file.dim,), names.shape, Encoding(names.dtype), {}, names)
    groups: dict[str, Attrs] = {}
    for path in dict.fromkeys(path for part in collection.parts for path in part.groups):
        groups[path], varying[path] = merge_attrs(part.groups[path] for part in collection.parts if path in part.groups)

    earlier = [part.origin.report for part in collection.parts if isinstance(part.origin, Dataset)]
    for report in earlier:
        for path in report.varying.keys() & varying.keys():
            varying[path] = list(dict.fromkeys([*varying[path], *report.varying[path]]))
    joins = {join.dim: join for report in earlier for join in report.joins if join.dim in axes}
    joins |= {dim: axis.join for dim, axis in axes.items() if axis.join}
    report = Report(
        tuple(joins.values()),
        _notes(collection, options, variables, repeated),
        unsupported,
        {path: names for path, names in varying.items() if names},
        {location: why for report in earlier for location, why in report.skipped.items()},
    )
    unlimited = tuple(dim for dim in axes if dim in collection.unlimited)
    return Dataset(groups, variables, collection.sources, collection.table, unlimited, report)


def _leave_out_unsupported(collection: Collection) -> dict[str, str]:
    """A variable that one file cannot give is left out whole: a gap would pass for missing data."""
    unsupported: dict[str, str] = {}
    for dim in collection.sizes if len(collection.parts) > 1 else ():
        if odd := {n: part.unsupported[dim] for n, part in enumerate(collection.parts) if dim in part.unsupported}:
            name = paths.shown(dim)
            raise BuildError(
                (OddFiles if len(odd) < len(collection.parts) else Problem)(
                    f"the coordinate {name!r} cannot be read, so the files cannot be checked against each other",
                    {collection.location(n): why for n, why in odd.items()},
                    f"Leave these files out with {option('exclude')}, "
                    f"or trust that they match with {option('drop', name)}.",
                )
            )
    for part in collection.parts:
        for path, why in part.unsupported.items():
            if path in collection.members:
                why += f" (in {locations.file_name(part.location)})"
                collection.leave_out(path)
            unsupported.setdefault(path, why)
    return unsupported


def _per_file_axis(collection: Collection) -> Axis:
    dim = "/file"
    while dim in collection.sizes or dim in collection.members:
        dim += "_"
    return stacked_axis(dim, np.ones(len(collection.parts), np.int64), Join(dim, "one for each file", True))


def _restore_inheritance(collection: Collection, variables: dict[str, Variable]) -> None:
    """Time bounds that had no units of their own get none, as long as their coordinate's are right for them."""
    for path, owner in collection.roles.bounds.items():
        if collection.members[path].inherits_units and owner in variables:
            attrs, parent = variables[path].attrs, variables[owner].attrs
            linked = paths.leaf(path) == paths.leaf(text(parent, "bounds") or text(parent, "climatology"))
            if linked and all(text(attrs, name) == text(parent, name) for name in ("units", "calendar")):
                own = {name: value for name, value in attrs.items() if name not in ("units", "calendar")}
                variables[path] = replace(variables[path], attrs=own)


def _notes(
    collection: Collection, options: Options, variables: Mapping[str, Variable], repeated: bool
) -> tuple[str, ...]:
    notes = list(collection.notes)
    if repeated:
        kept = (
            "their values are equal" if options.overlap == "error" else f"the {options.overlap} file's values are kept"
        )
        notes.append(f"some steps are in more than one file; {kept}")
    notes += [
        f"given the dimension {along}, as they differ among the files: {_some(names)}"
        for along, names in collection.gains.items()
    ]
    if gappy := [paths.shown(path) for path, variable in variables.items() if variable.has_gaps]:
        notes.append(f"missing where no file has them: {_some(gappy)}")
    return tuple(notes)


def _some(names: list[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")


def _conflict_problems(
    collection: Collection,
    axes: Mapping[str, Axis],
    variables: Mapping[str, Variable],
    conflicts: Mapping[str, list[Conflict]],
) -> list[Problem]:
    joined = {dim: axis for dim, axis in axes.items() if axis.join}
    by_pair: dict[tuple[int, int], list[tuple[str, Conflict]]] = {}
    for path in sorted(conflicts, key=lambda path: path not in collection.data_paths):
        for conflict in conflicts[path]:
            by_pair.setdefault((conflict.kept, conflict.other), []).append((path, conflict))
    if not by_pair:
        return []
    files: dict[str, str] = {}
    for pair, found in by_pair.items():
        path, conflict = found[0]
        name, (first, second) = paths.shown(path), map(collection.location, pair)
        in_first = f"{name} differs from {locations.shown(second)}"
        in_second = f"{name} differs from {locations.shown(first)}"
        if len(files) < _DETAILED:
            cell, kept, other = conflict.difference()
            at = [
                f"{paths.leaf(dim)} = {_label(variables.get(joined[dim].label or ''), start + offset)}"
                for (dim, start), offset in zip(conflict.start.items(), cell, strict=False)
                if dim in joined
            ]
            place = f", at {', '.join(at)}" if at else ""
            in_first = f"{name} is {kept} here and {other} in {locations.shown(second)}{place}"
            in_second = f"{name} is {other} here and {kept} in {locations.shown(first)}{place}"
        files.setdefault(first, in_first)
        files.setdefault(second, in_second)

    culpable = dict.fromkeys(path for found in by_pair.values() for path, _ in found)
    remedy = (
        f"Say which file counts with {option('overlap', 'first')} or {option('overlap', 'last')}, "
        f"or leave one out with {option('exclude')}."
    )
    if not any(path in collection.data_paths for path in culpable):
        remedy = f"Leave out what differs with {option('drop', [*map(paths.shown, culpable)])}.\n{remedy}"
    if scalars := [
        p for p in culpable if p in collection.roles.coordinates and not collection.members[p].headers[0].dims
    ]:
        flags = option("dim", [paths.shown(dim) for dim in (*joined, scalars[0])])
        remedy = f"If {paths.shown(scalars[0])} tells them apart, say so with {flags}.\n{remedy}"
    if joined:
        where = f"the same {' and '.join(map(paths.shown, joined))}"
    else:
        where = "the same place, and nothing in them says what to join along"
        bare = next((paths.shown(d) for d in axes if d in collection.unlimited and d not in variables), "NAME")
        remedy = (
            f"Join them in the order given with {option('dim', bare)}, or label them with {option('coord')}, "
            f"as in {option('coord', {'time': '%Y%m%d'})}.\n{remedy}"
        )
    return [Problem(f"different values for {where} ({counted(len(by_pair), 'pair')} of files)", files, remedy)]


def _label(coordinate: Variable | None, position: int) -> str:
    if coordinate is None or coordinate.values is None:
        return f"step {position}"
    value = physical(coordinate.values, coordinate.attrs)[position]
    if times.is_time(coordinate.attrs):
        return times.format_time(value.item(), coordinate.attrs["units"], times.calendar_of(coordinate.attrs))
    return str(value)
