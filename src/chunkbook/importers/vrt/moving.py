"""The pieces of whole source arrays, cut to their windows and put in their places."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chunkbook.combine.placing import Placed
from chunkbook.importers.vrt.uses import Use
from chunkbook.importers.vrt.windows import Window
from chunkbook.model.attrs import Array
from chunkbook.model.layout import Layout
from chunkbook.model.pieces import Pieces, concat_pieces


class Moved(NamedTuple):
    pieces: Pieces
    """They may overlap."""
    layouts: list[Layout]
    uses: Array
    """The number of each piece's use."""


def move(placed: Placed, uses: Sequence[Use], members: Sequence[int], rank: int) -> Moved:
    """Each use is of one of the `members`, all of which were padded in front to `rank` dimensions."""
    stored = placed.pieces.take(np.argsort(placed.members[placed.pieces.source], kind="stable"))
    edges = np.searchsorted(placed.members[stored.source], np.arange(max(members) + 2))
    alike: dict[tuple[int | None, ...], list[int]] = {}
    for n, use in enumerate(uses):
        padding = rank - len(use.header.dims)
        axes = [None if axis is None else axis + padding for axis in use.window.axes]
        alike.setdefault((*axes, *range(rank, stored.rank)), []).append(n)
    widest, found, owners, numbers = max(map(len, alike)), [], [], dict[Layout, int]()
    for order, some in alike.items():
        axes, member = [*order, *[None] * (widest - len(order))], np.array(members)[some]
        counts = np.diff(edges)[member]
        which = np.repeat(np.arange(len(some)), counts)
        pieces = stored.take(np.arange(len(which)) + (edges[member] - (np.cumsum(counts) - counts))[which])
        pieces, layouts = pieces.with_axes(axes).with_used(placed.layouts)
        renumbered = np.array([numbers.setdefault(_turned(layout, axes), len(numbers)) for layout in layouts], np.int64)
        pieces = pieces._replace(source=placed.sources[pieces.source], layout=renumbered[pieces.layout])
        shown = _cut(pieces, [uses[n].window for n in some], which)
        found.append(pieces.take(shown))
        owners.append(np.array(some)[which[shown]])
    return Moved(concat_pieces(found), list(numbers), np.concatenate(owners))


def _turned(layout: Layout, axes: Sequence[int | None]) -> Layout:
    """The axes that only padded a source to the common rank are left out, which needs an order without them."""
    if layout.chunks is not None:
        layout = replace(layout, order=tuple(a for a in layout.order or range(len(layout.chunks)) if a in axes))
    return layout.with_axes(axes)


def _cut(pieces: Pieces, windows: Sequence[Window], which: Array) -> Array:
    """Narrow each piece to windows[which], whose axes it already has, and say if any of it is left."""
    rank = len(windows[0].cells)
    terms = [
        [(c.start, c.step, len(c), at) for c, at in zip(w.cells, w.at + (0,) * rank, strict=False)] for w in windows
    ]
    first, stride, length, at = np.moveaxis(np.array(terms, np.int64).reshape(len(windows), rank, 4)[which], -1, 0)
    start, count, origin, step = (c[:, :rank] for c in (pieces.start, pieces.count, pieces.origin, pieces.step))
    near, far = np.where(stride > 0, [start, start + count - 1], [start + count - 1, start])
    low, high = np.maximum(-((first - near) // stride), 0), np.minimum((far - first) // stride, length - 1)
    origin += (first + low * stride - start) * step
    step *= stride
    start[:], count[:] = low + at, high - low + 1
    return (low <= high).all(axis=1)
