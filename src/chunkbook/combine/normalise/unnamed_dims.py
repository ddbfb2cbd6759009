"""Matching the dimensions that plain HDF5 files leave unnamed.

Each file numbers them as they come, and gives one number to all of one length. So an extra dataset, or two lengths
that happen to be equal, change the numbers. Trusting those would join or transpose the wrong axes.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from itertools import chain, count

from chunkbook.combine.collection import Fragments
from chunkbook.model import paths
from chunkbook.model.index import Header
from chunkbook.model.part import Part

_UNNAMED = re.compile(r"phony_dim_\d+")

LengthByPart = dict[int, int]


def numbering_differs(variables: Mapping[str, Fragments]) -> bool:
    """Return whether the files give different numbers to the unnamed dimensions of some variable."""
    return any(
        len({header.dims for header in fragments.distinct_headers}) > 1 and _has_only_unnamed_dims(fragments)
        for fragments in variables.values()
    )


def with_one_numbering(parts: Sequence[Part], variables: Mapping[str, Fragments], established: Set[str]) -> list[Part]:
    """Return the parts with each variable's unnamed dimensions numbered alike, by their position in the variable.

    The numbers are those of the first file as far as the lengths allow. In an update, they are those of the recipe.
    """
    order = sorted(range(len(parts)), key=lambda part: parts[part].location not in established)
    unnamed = {path for path, fragments in variables.items() if _has_only_unnamed_dims(fragments)}
    lengths: dict[str, LengthByPart] = {}
    for path in variables.keys() - unnamed:  # these keep their dimensions, which the others must then fit
        for part, header in zip(variables[path].parts, variables[path].headers, strict=True):
            for dim, length in zip(header.dims, header.shape, strict=True):
                lengths.setdefault(dim, {})[part] = length

    renumbered: dict[tuple[str, Header], Header] = {}
    for part in order:
        for path, first in parts[part].headers.items():
            if path in unnamed and (path, first) not in renumbered:
                dims = _choose_dims(variables[path], first.dims, lengths)
                renumbered |= {(path, header): _with_dims(header, dims) for header in variables[path].distinct_headers}
    return [
        replace(part, headers={path: renumbered.get((path, header), header) for path, header in part.headers.items()})
        for part in parts
    ]


def _is_unnamed(dim: str) -> bool:
    return _UNNAMED.fullmatch(paths.leaf(dim)) is not None


def _has_only_unnamed_dims(fragments: Fragments) -> bool:
    """The variables of recipes are left alone, as their pieces refer to their dimensions."""
    headers = fragments.distinct_headers
    has_one_rank = len({len(header.dims) for header in headers}) == 1
    are_unnamed = all(_is_unnamed(dim) for header in headers for dim in header.dims)
    return has_one_rank and are_unnamed and not fragments.in_recipes


def _choose_dims(fragments: Fragments, wanted: Sequence[str], lengths: dict[str, LengthByPart]) -> tuple[str, ...]:
    """Return dimensions that have the variable's lengths in every file, and enter those in `lengths`."""
    dims: list[str] = []
    for position, wanted_dim in enumerate(wanted):
        own = {part: header.shape[position] for part, header in zip(fragments.parts, fragments.headers, strict=True)}
        free = (dim for dim in _candidates(wanted_dim, list(lengths)) if dim not in dims)
        dim = next(dim for dim in free if _fits(own, lengths.get(dim, {})))
        lengths.setdefault(dim, {}).update(own)
        dims.append(dim)
    return tuple(dims)


def _candidates(wanted: str, in_use: Iterable[str]) -> Iterator[str]:
    """Yield the wanted dimension, then the other unnamed ones of its group, and then new ones without end."""
    group = paths.parent(wanted)
    neighbours = [dim for dim in in_use if _is_unnamed(dim) and paths.parent(dim) == group]
    return chain([wanted], neighbours, (paths.join(group, f"phony_dim_{number}") for number in count()))


def _fits(own: LengthByPart, known: LengthByPart) -> bool:
    if known and own.keys().isdisjoint(known):  # no file has both, so only equal lengths speak for one dimension
        return set(own.values()) == set(known.values())
    return all(known.get(part, length) == length for part, length in own.items())


def _with_dims(header: Header, dims: tuple[str, ...]) -> Header:
    if header.dims == dims:
        return header
    unlimited = tuple(new for old, new in zip(header.dims, dims, strict=True) if old in header.unlimited)
    return replace(header, dims=dims, unlimited=unlimited)
