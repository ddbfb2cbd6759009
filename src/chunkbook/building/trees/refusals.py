"""The words of a refusal whose files are several datasets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from chunkbook.building.trees.offers import OfferFinder
from chunkbook.building.trees.outcomes import Outcome
from chunkbook.describe.formatting import table
from chunkbook.errors import BuildError, Problem, SourceError
from chunkbook.model import paths
from chunkbook.model.part import Part
from chunkbook.spelling import option
from chunkbook.terminal import counted, printable

_MAX_FINE_GROUPS_SHOWN = 50
_MAX_GROUPS_IN_FULL = 3
"""If more are refused, and one offer settles them all, their problems are alike and the first stands for the rest."""


def of_one_dataset(refusal: BuildError, unreadable: Sequence[SourceError], finder: OfferFinder) -> BuildError:
    """Return the refusal of files that were not split, with the split that works, if there is one."""
    unread_files = {error.location for error in unreadable}
    unread = [problem for problem in refusal.problems if not unread_files.isdisjoint(problem.files)]
    problems = [problem for problem in refusal.problems if problem not in unread]
    offer = finder.find({"/": problems}) if problems else None
    if offer is None:
        return refusal
    first, *others = problems
    if offer.settles_all and others and all(other.files.keys() == first.files.keys() for other in others):
        # Files that differ in several ways at once are another dataset, which it makes no sense to pad or to mend.
        return BuildError(*unread, replace(first, remedy=offer.words))
    first = replace(first, remedy=f"{offer.words}\n{first.remedy}".rstrip())
    # Where the files say that they are several datasets, further differences among them are no news.
    return BuildError(*unread, first, *([] if offer.is_stated else others))


def of_tree(
    first_problems: Sequence[Problem],
    groups: Mapping[str, Sequence[Part]],
    outcome: Outcome,
    finder: OfferFinder,
    *,
    can_skip: bool,
) -> BuildError:
    """Return the refusal of files that were split. It closes with a line for each group.

    Args:
        first_problems: Those of the files that are in no group.
        groups: The files of each group.
        outcome: What became of each group.
        finder: Finds the options that would settle the problems of all groups.
        can_skip: Whether the build would succeed if it skipped what is refused.
    """
    if not groups:
        return BuildError(*first_problems)
    offer = finder.find(outcome.refused)
    in_full = list(outcome.refused)
    if offer and offer.settles_all and len(in_full) > _MAX_GROUPS_IN_FULL:
        in_full = in_full[:1]
    problems = [in_group(group, problem) for group in in_full for problem in outcome.refused[group]]

    lines = _group_lines(groups, outcome)
    if offer:
        lines.append(offer.words)
    if can_skip:
        lines.append(f"To keep only what is fine, use {option('on_error', 'skip')}.")
    overview = Problem(
        f"{len(outcome.combined):,} of {counted(len(groups), 'group')} can be built", {}, "\n".join(lines)
    )
    return BuildError(*first_problems, *problems, overview)


def in_group(group: str, problem: Problem) -> Problem:
    """Return a problem of one group's files as a problem of the tree."""
    name = paths.shown(group)
    return replace(problem, cause=f"in the group {printable(name)}: {problem.cause}", group=name)


def _group_lines(groups: Mapping[str, Sequence[Part]], outcome: Outcome) -> list[str]:
    states = dict.fromkeys(list(outcome.combined)[:_MAX_FINE_GROUPS_SHOWN], "fine")
    states |= {group: f"refused: {problems[0].cause}" for group, problems in outcome.refused.items()}
    shown = [group for group in groups if group in states]
    lines = table([(paths.shown(group), counted(len(groups[group]), "file"), states[group]) for group in shown])
    if len(shown) < len(groups):
        lines.append(f"  and {len(groups) - len(shown):,} more that are fine")
    return lines
