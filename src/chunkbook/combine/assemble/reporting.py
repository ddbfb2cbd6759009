"""The report of a combination: what was joined, what was left out, and what the user should know.

A recipe stores this text, so it names no option in either spelling.
"""

from collections.abc import Mapping, Sequence

from chunkbook.combine.arrange import Arrangement
from chunkbook.combine.assemble.variables import AssembledVariable
from chunkbook.combine.attributes import MergedAttrs
from chunkbook.combine.normalise import Normalised
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset, Join, Report

_NAMES_SHOWN = 6


def make_report(
    normalised: Normalised,
    arrangement: Arrangement,
    variables: Mapping[str, AssembledVariable],
    groups: Mapping[str, MergedAttrs],
    overlap: str,
) -> Report:
    """Return the report of all three stages, which carries on the reports of any recipes among the parts."""
    earlier = [part.origin.report for part in arrangement.collection.parts if isinstance(part.origin, Dataset)]
    varying = {path: each.varying_attrs for path, each in variables.items()}
    varying |= {path: merged.varying for path, merged in groups.items()}
    skipped: dict[str, str] = {}
    for report in earlier:
        skipped.update(report.skipped)
        for path in report.varying.keys() & varying.keys():
            varying[path] = list(dict.fromkeys([*varying[path], *report.varying[path]]))
    return Report(
        joins=_joins(arrangement, earlier),
        notes=(*normalised.notes, *arrangement.notes, *_notes(variables, overlap)),
        unsupported=normalised.unsupported,
        varying={path: names for path, names in varying.items() if names},
        skipped=skipped,
    )


def _joins(arrangement: Arrangement, earlier: Sequence[Report]) -> tuple[Join, ...]:
    joins: dict[str, Join] = {}
    for report in earlier:
        joins |= {join.dim: join for join in report.joins if join.dim in arrangement.axes}
    joins |= {dim: axis.join for dim, axis in arrangement.axes.items() if axis.join}
    return tuple(joins.values())


def _notes(variables: Mapping[str, AssembledVariable], overlap: str) -> list[str]:
    notes = [note for each in variables.values() for note in each.notes]
    if any(each.has_repeated_steps for each in variables.values()):
        outcome = "their values are equal" if overlap == "error" else f"the {overlap} file's values are kept"
        notes.append(f"some steps are in more than one file; {outcome}")

    paths_by_gain: dict[str, list[str]] = {}
    for path, each in variables.items():
        if each.gained_dims:
            paths_by_gain.setdefault(" and ".join(map(paths.shown, each.gained_dims)), []).append(path)
    for dims, gainers in paths_by_gain.items():
        notes.append(f"given the dimension {dims}, as they differ among the files: {_listed(gainers)}")

    with_gaps = [path for path, each in variables.items() if each.variable.has_gaps]
    if with_gaps:
        notes.append(f"missing where no file has them: {_listed(with_gaps)}")
    return notes


def _listed(variable_paths: Sequence[str]) -> str:
    listed = ", ".join(map(paths.shown, variable_paths[:_NAMES_SHOWN]))
    if len(variable_paths) > _NAMES_SHOWN:
        listed += f" and {len(variable_paths) - _NAMES_SHOWN} more"
    return listed
