"""File indexes to one dataset: order, checks, time units."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from chunkbook.combine.collection import Collection
from chunkbook.combine.dataset import make_dataset
from chunkbook.combine.problems import Problem, Refusal
from chunkbook.errors import BuildError, SourceError
from chunkbook.model.dataset import Dataset
from chunkbook.model.options import Options
from chunkbook.model.part import Part
from chunkbook.storage import locations
from chunkbook.terminal import counted

_MAX_ROUNDS_TO_REPORT = 20


class Combined(NamedTuple):
    dataset: Dataset
    parts: list[Part]
    """Those that went into it."""


def combine(parts: Sequence[Part], unreadable: Sequence[SourceError], options: Options) -> Combined:
    """Odd files are set aside and the rest tried again, so that one run finds every problem."""
    problems = _unreadable_problems(unreadable, len(parts) + len(unreadable))
    skipped = {error.location: error.cause for error in unreadable}
    parts, rounds = list(parts), 0
    while parts and (options.on_error == "skip" or rounds < _MAX_ROUNDS_TO_REPORT):
        try:
            collection = Collection(parts, options.dim)
            dataset = make_dataset(collection, options)
        except Refusal as refusal:
            culprits = {part: problem for problem in refusal.problems for part in problem.culprits}
            # What cannot be blamed on a file may go away with the odd ones, so it waits for the next round.
            problems += [problem for problem in refusal.problems if problem.culprits or not culprits]
            if not culprits:
                raise _refused(list(refusal.problems) if options.on_error == "skip" else problems) from None
            for part, problem in sorted(culprits.items()):
                detail = problem.files.get(collection.name(part), "")
                skipped[parts[part].location] = f"{problem.cause}: {detail}".removesuffix(": ")
            parts, rounds = [part for n, part in enumerate(parts) if n not in culprits], rounds + 1
            continue
        if problems and options.on_error != "skip":
            break
        for used, digests in zip(parts, collection.digests, strict=True):
            used.digests = dict(sorted(digests.items()))
        report = dataset.report._replace(skipped={**dataset.report.skipped, **skipped})
        return Combined(replace(dataset, report=report), parts)
    raise _refused(problems)


def _unreadable_problems(errors: Sequence[SourceError], total: int) -> list[Problem]:
    by_remedy: dict[str, dict[str, str]] = {}
    for error in errors:
        by_remedy.setdefault(error.remedy, {})[locations.shown(error.location)] = error.cause
    return [
        Problem(f"cannot read {len(files):,} of {counted(total, 'file')}", files, remedy)
        for remedy, files in by_remedy.items()
    ]


def _refused(problems: Sequence[Problem]) -> BuildError:
    return BuildError("\n\n".join(dict.fromkeys(map(str, problems))))
