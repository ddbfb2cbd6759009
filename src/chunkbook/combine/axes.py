"""Axes of the combined dataset: where each part's cells go."""

from dataclasses import dataclass

import numpy as np

from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Join


@dataclass(frozen=True, slots=True, eq=False)
class Axis:
    dim: str
    size: int
    variant: Array
    """Per part, which way of lying on the axis it has; -1 if it has no place on it."""
    runs: Array
    """Rows of: first position, count, the part's cell at that position, and direction (1 or -1)."""
    first_run: Array
    """Per variant, and one more."""
    label: str | None = None
    """The variable whose values gave the positions."""
    join: Join | None = None
    is_trivial: bool = False
    """Whether every cell keeps its number."""
    is_series: bool = False
    """Whether something that differs from file to file can be said to vary along it."""
    pixels: tuple[Array, float] | None = None
    """A mosaic's coordinate and resolution. It runs on where no tile lies."""
    group: str = "/"
    """Only variables in this group, or below it, may take it on."""

    def starts(self) -> Array:
        """Each part's first position, or -1."""
        filled = np.diff(self.first_run) > 0
        lowest = np.full(len(filled) + 1, -1)
        lowest[:-1][filled] = np.minimum.reduceat(self.runs[:, 0], self.first_run[:-1][filled])
        return lowest[self.variant]

    def stretches(self) -> Array:
        """A number for each part, shared by those that are linked by overlaps; or -1."""
        order = np.argsort(self.runs[:, 0], kind="stable")
        starts, reach = self.runs[order, 0], np.maximum.accumulate(self.runs[order, :2].sum(axis=1))
        heads = starts[starts >= np.append(0, reach[:-1])]
        return np.searchsorted(heads, self.starts(), "right") - 1


def trivial_axis(dim: str, lengths: Array, label: str | None = None) -> Axis:
    size = int(lengths.max())
    runs = np.array([[0, size, 0, 1]])
    return Axis(dim, size, np.where(lengths < 0, -1, 0), runs, np.array([0, 1]), label, is_trivial=True)


def stacked_axis(dim: str, lengths: Array, join: Join) -> Axis:
    """The parts one after another, in the order given."""
    counts = np.maximum(lengths, 0)
    runs = np.column_stack([np.cumsum(counts) - counts, counts, np.zeros_like(counts), np.ones_like(counts)])
    variant = np.where(lengths < 0, -1, np.arange(len(lengths)))
    first_run = np.append(0, np.cumsum(counts > 0))
    return Axis(dim, int(counts.sum()), variant, runs[counts > 0], first_run, None, join, is_series=counts.max() == 1)


def runs_of(positions: Array, offsets: Array) -> tuple[Array, Array]:
    """Runs and first_run, from the position of every cell. Variant n has the cells from offsets[n]."""
    steps = np.diff(positions, append=0)
    begins = np.append(True, np.abs(steps) != 1)
    begins[offsets] = True
    edges = np.flatnonzero(begins)
    heads, counts = edges[:-1], np.diff(edges)
    variant = np.searchsorted(offsets, heads, "right") - 1
    backward = (counts > 1) & (steps[heads] < 0)
    lead = np.where(backward, heads + counts - 1, heads)
    runs = np.column_stack([positions[lead], counts, lead - offsets[variant], np.where(backward, -1, 1)])
    return runs, np.searchsorted(heads, offsets)
