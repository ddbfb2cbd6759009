"""Trying each offer on the files before it is printed, so that advice never leads to the next refusal."""

from collections.abc import Callable, Mapping, Sequence

from chunkbook.combine.problems import OddFiles, Offer, Refusal
from chunkbook.errors import BuildError, ChunkbookError, Problem
from chunkbook.model.options import Options
from chunkbook.spelling import Value
from chunkbook.spelling import options as spelled_options


def with_working_offers(
    problem: Problem, others: Sequence[Problem], options: Options, run: Callable[[Options], object]
) -> Problem:
    """Return a plain problem whose remedy starts with those of its offers that settle it.

    Args:
        problem: One reason why a build was refused.
        others: All the problems of that build. An offer need not settle the odd files among them.
        options: The options of the build.
        run: Combines the files that had the problem with the given options, or raises.
    """
    offers = problem.offers() if isinstance(problem, Refusal) else []
    known_causes = {other.cause for other in others if other is not problem}
    lines = []
    for offer in offers:
        changed = _with_offer(options, offer)
        try:
            run(changed)
        except BuildError as refusal:
            if not all(_is_unrelated(left, problem, known_causes) for left in refusal.problems):
                continue
        except ChunkbookError:
            continue
        lines.append(f"{offer.words} {_spelled(offer, changed)}.")
    return Problem(problem.cause, problem.files, "\n".join([*lines, problem.remedy]), problem.usual)


def _is_unrelated(left: Problem, settled: Problem, known_causes: set[str]) -> bool:
    """Return whether a problem that is left after an offer is that of some other odd files."""
    return isinstance(left, OddFiles) and (left.cause in known_causes or left.files.keys().isdisjoint(settled.files))


def _with_offer(options: Options, offer: Offer) -> Options:
    return options._replace(
        coord=_with_pairs(options.coord, offer.coord),
        dim=tuple(dict.fromkeys([*options.dim, *offer.dim])),
        wrap=_with_pairs(options.wrap, offer.wrap),
        assume_same=tuple(dict.fromkeys([*options.assume_same, *offer.assume_same])),
    )


def _with_pairs(specs: Sequence[str], added: Mapping[str, str]) -> tuple[str, ...]:
    kept = [spec for spec in specs if spec.partition("=")[0] not in added]
    return (*kept, *[f"{name}={value}" for name, value in added.items()])


def _spelled(offer: Offer, changed: Options) -> str:
    """An option is spelled with the values that it already had, since a keyword or an update replaces those."""
    values: dict[str, Value] = {}
    if offer.coord:
        values["coord"] = dict(spec.split("=", 1) for spec in changed.coord)
    if offer.dim:
        values["dim"] = _one_or_all(changed.dim)
    if offer.wrap:
        pairs = [spec.split("=", 1) for spec in changed.wrap]
        values["wrap"] = {dim: int(start) if start.lstrip("-").isdecimal() else start for dim, start in pairs}
    if offer.assume_same:
        values["assume_same"] = _one_or_all(changed.assume_same)
    return spelled_options(**values)


def _one_or_all(names: Sequence[str]) -> Value:
    return names[0] if len(names) == 1 else names
