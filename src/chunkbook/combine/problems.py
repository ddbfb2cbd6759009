"""Telling the odd files from the usual ones, for a refusal that names them."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from chunkbook.combine.collection import Collection, Fragments
from chunkbook.errors import BuildError, Problem
from chunkbook.model import paths
from chunkbook.model.index import Header
from chunkbook.spelling import option

Kind = TypeVar("Kind", bound=Hashable)


@dataclass(frozen=True)
class Offer:
    """Options that may settle a problem. `combine` tries them on the files, and prints them only if they do."""

    words: str
    """The sentence that leads up to the options."""
    coord: Mapping[str, str] = field(default_factory=dict)
    dim: Sequence[str] = ()
    wrap: Mapping[str, str] = field(default_factory=dict)
    assume_same: Sequence[str] = ()


@dataclass(frozen=True)
class Refusal(Problem):
    """A problem with offers, which are worked out only if the build fails."""

    offers: Callable[[], Sequence[Offer]] = field(default=tuple, compare=False, repr=False)


class OddFiles(Refusal):
    """A problem that goes away if its files are left out. `combine` sets them aside and tries the rest."""


def leave_out_advice() -> str:
    """Return the remedy that suits any odd file."""
    return (
        f"Leave the odd files out with {option('exclude')} or {option('on_error', 'skip')}, "
        "or give them a recipe of their own."
    )


def warp_advice() -> str:
    """Return the remedy for a raster in another projection or on another pixel grid."""
    return (
        "Warp the odd files to the others' grid with gdalwarp, "
        f"or leave them out with {option('exclude')} or {option('on_error', 'skip')}."
    )


def most_common(kinds: Iterable[Kind]) -> Kind:
    """Return the value that occurs most often. A tie goes to the one that comes first."""
    return Counter(kinds).most_common(1)[0][0]


def usual_kinds(collection: Collection, kinds: Mapping[int, Kind]) -> list[Kind]:
    """Return the kinds that do not make a file odd, the commonest first.

    `kinds` says what each part has, such as its units, by the part's number. In a build, the usual kind is that of
    most files. In an update, it is whatever the files in the recipe have, however many new files differ from them.
    """
    if len(set(kinds.values())) == 1:
        return [next(iter(kinds.values()))]
    established = Counter(kind for part, kind in kinds.items() if collection.is_established(part))
    if not established:
        return [most_common(kinds.values())]
    accepted = [kind for kind, _ in established.most_common()]
    if set(accepted) == set(kinds.values()):  # the disagreement is among the established files themselves
        return accepted[:1]
    return accepted


def odd_files(
    collection: Collection,
    subject: str,
    kinds: Mapping[int, Hashable],
    *,
    describe: Callable[[int], str],
    remedy: str = "",
    needs_majority: bool = False,
    offers: Callable[[], Sequence[Offer]] = tuple,
) -> Problem:
    """Return the problem that some files disagree with the others.

    Args:
        collection: The files.
        subject: The start of the cause, such as "'lat' differs".
        kinds: What each part has, by the part's number. Parts that agree have equal kinds.
        describe: Gives the words for what one part has.
        remedy: What to do. The default is to leave the odd files out.
        needs_majority: Whether files count as odd only if at least half of all files are of the usual kind.
        offers: Gives the options that may keep all the files.

    Returns:
        `OddFiles`, or a plain `Refusal` if the files differ so much that none of them can be called odd.
    """
    remedy = remedy or leave_out_advice()
    usual = usual_kinds(collection, kinds)
    odd = [part for part, kind in kinds.items() if kind not in usual]
    examples = [part for part, kind in kinds.items() if kind == usual[0]]
    has_norm = collection.any_established(kinds)

    if not has_norm and len(examples) == 1 and len(odd) > 1:
        details = {collection.location(part): describe(part) for part in kinds}
        return Refusal(f"{subject} in each of {len(kinds):,} files", details, remedy, offers=offers)

    example = describe(examples[0])
    if len(examples) > 1:
        example += f" (like {len(examples) - 1:,} more)"
    are_too_many = needs_majority and not has_norm and 2 * len(odd) > len(kinds)
    problem_type = Refusal if are_too_many else OddFiles
    return problem_type(
        cause=f"{subject} in {len(odd):,} of {len(kinds):,} files",
        files={collection.location(part): describe(part) for part in odd},
        remedy=remedy,
        usual=(collection.location(examples[0]), example),
        offers=offers,
    )


def require_same(
    collection: Collection,
    fragments: Fragments,
    complaint: str,
    *,
    key: Callable[[Header], Hashable],
    describe: Callable[[Header], str],
    remedy: str = "",
) -> None:
    """Refuse the odd files if one variable's headers disagree in some respect.

    Args:
        collection: The files.
        fragments: The variable.
        complaint: What follows the variable's name in the cause, such as "has other units".
        key: Gives what must be equal in all headers. None means that a header does not say, and agrees with all.
        describe: Gives the words for what one header has.
        remedy: What to do. The default is to leave the odd files out.
    """
    if len(fragments.distinct_headers) == 1:
        return
    keys = {header: key(header) for header in fragments.distinct_headers}
    if len(set(keys.values()) - {None}) < 2:
        return
    headers = dict(zip(fragments.parts, fragments.headers, strict=True))
    kinds = {part: keys[header] for part, header in headers.items() if keys[header] is not None}
    subject = f"{paths.shown(fragments.path)!r} {complaint}"
    raise BuildError(
        odd_files(collection, subject, kinds, describe=lambda part: describe(headers[part]), remedy=remedy)
    )
