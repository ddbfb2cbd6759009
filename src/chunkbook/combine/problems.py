"""Why files are not one dataset, in words that name them."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from chunkbook.terminal import printable

K = TypeVar("K", bound=Hashable)

LEAVE_OUT = "Leave the odd files out with --exclude or --on-error skip, or give them a recipe of their own."
_FILES_SHOWN = 10


class Problem(NamedTuple):
    cause: str
    files: Mapping[str, str]
    """What is amiss, by the file's name."""
    remedy: str
    culprits: tuple[int, ...] = ()
    """The parts without which it would go away."""
    usual: tuple[str, str] | None = None
    """A file of the majority, and what it has."""

    def __str__(self) -> str:
        rows = [*([self.usual] if self.usual else []), *list(self.files.items())[:_FILES_SHOWN]]
        rows = [(printable(name), printable(detail)) for name, detail in rows]
        width = max((len(name) for name, _ in rows), default=0)
        lines = [f"  {name:{width}}  {detail}".rstrip() for name, detail in rows]
        if len(self.files) > _FILES_SHOWN:
            lines.append(f"  and {len(self.files) - _FILES_SHOWN:,} more")
        return "\n".join([self.cause, *lines, self.remedy])


class Refusal(Exception):
    def __init__(self, *problems: Problem) -> None:
        self.problems = problems


def most_common(kinds: Sequence[K]) -> K:
    """A tie goes to the first."""
    return Counter(kinds).most_common(1)[0][0]


def minority(
    subject: str,
    kinds: Mapping[int, Hashable],
    name: Callable[[int], str],
    describe: Callable[[int], str],
    remedy: str = LEAVE_OUT,
) -> Problem:
    """The parts whose kind is not the usual one, beside one part whose kind is."""
    usual = most_common(list(kinds.values()))
    odd = tuple(part for part, kind in kinds.items() if kind != usual)
    example = next(part for part, kind in kinds.items() if kind == usual)
    others = len(kinds) - len(odd) - 1
    if len(odd) > 1 and not others:  # with no two alike, none is the odd one
        return Problem(f"{subject} in each of {len(kinds):,} files", {name(p): describe(p) for p in kinds}, remedy)
    return Problem(
        f"{subject} in {len(odd):,} of {len(kinds):,} files",
        {name(part): describe(part) for part in odd},
        remedy,
        odd,
        (name(example), describe(example) + (f" (like {others:,} more)" if others else "")),
    )
