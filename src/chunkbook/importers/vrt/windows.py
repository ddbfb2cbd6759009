"""Which cells of a source array a VRT shows, and where: views, transposes and slabs."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array

Step: TypeAlias = str | tuple[int, ...]
"""A view such as '[0,::-1]', or a new order of axes in which -1 adds one."""
_Along: TypeAlias = tuple[int | None, range]

_VIEW = re.compile(r"(\s*\[[-\d\s:,.a-z]*\])+\s*")


class Slab(NamedTuple):
    """Each is empty where the VRT leaves it out."""

    offset: tuple[int, ...]
    counts: tuple[int, ...]
    step: tuple[int, ...]
    at: tuple[int, ...]


class Window(NamedTuple):
    axes: tuple[int | None, ...]
    """The source's axis, or None, for each of the VRT array's. Those selected away follow."""
    cells: tuple[range, ...]
    at: tuple[int, ...]
    """Where the first cell lies in the VRT's array."""

    @property
    def box(self) -> tuple[Any, ...]:
        return *[slice(first, first + len(cells)) for first, cells in zip(self.at, self.cells, strict=False)], ...

    def of(self, values: Array) -> Array:
        order = [axis for axis in self.axes if axis is not None]
        cells = [np.array(cells) for axis, cells in zip(self.axes, self.cells, strict=True) if axis is not None]
        picked = np.asarray(values.transpose(order)[np.ix_(*cells)], values.dtype)
        return picked.reshape([len(cells) for cells in self.cells[: len(self.at)]])


def find_window(source: Sequence[int], steps: Sequence[Step], slab: Slab, shape: Sequence[int]) -> Window:
    shown: list[_Along] = [(axis, range(length)) for axis, length in enumerate(source)]
    gone: list[_Along] = []
    for step in steps:
        if isinstance(step, tuple):
            if sorted(axis for axis in step if axis != -1) != list(range(len(shown))):
                raise FormatError(f"the order {step} does not fit its {len(shown)} dimensions")
            shown = [shown[axis] if axis >= 0 else (None, range(1)) for axis in step]
        elif not _VIEW.fullmatch(step):
            raise FormatError(f"the view {step!r} is not supported")
        else:
            for view in re.findall(r"\[(.*?)\]", step, re.DOTALL):
                shown = _viewed(shown, view, gone)
    if len(shown) != len(shape):
        raise FormatError(f"it has {len(shown)} dimensions where the VRT needs {len(shape)}")
    offset, counts, strides, at = (
        given if given and shape else (usual,) * len(shape) for given, usual in zip(slab, (0, 0, 1, 0), strict=True)
    )
    for n, (first, count, stride, start, size) in enumerate(zip(offset, counts, strides, at, shape, strict=True)):
        axis, cells = shown[n]
        count = min(count or len(cells[first :: max(stride, 1)]), size - start)
        if min(first, start) < 0 or min(count, stride) < 1 or first + (count - 1) * stride >= len(cells):
            raise FormatError("its SourceSlab or DestSlab lies outside the array")
        shown[n] = axis, cells[first::stride][:count]
    return Window(tuple(axis for axis, _ in shown + gone), tuple(cells for _, cells in shown + gone), at)


def _viewed(shown: list[_Along], view: str, gone: list[_Along]) -> list[_Along]:
    items = [item.strip() for item in view.split(",")]
    spare = len(shown) - (len(items) - 1)  # unlike NumPy, GDAL counts 'newaxis' against the ellipsis
    too_many = sum(item not in ("...", "newaxis") for item in items) > len(shown)
    if too_many or items.count("...") > 1 or ("..." in items and spare < 0):
        raise FormatError(f"the view [{view}] does not fit its {len(shown)} dimensions")
    left, result = iter(shown), list[_Along]()
    for item in items:
        if item == "newaxis":
            result.append((None, range(1)))
        elif item == "...":
            result += [next(left) for _ in range(spare)]
        elif ":" in item:
            axis, cells = next(left)
            result.append((axis, cells[slice(*[int(end) if end.strip() else None for end in item.split(":")])]))
        else:
            axis, cells = next(left)
            if not -len(cells) <= int(item) < len(cells):
                raise FormatError(f"the view [{view}] lies outside the array")
            gone += [(axis, cells[int(item) :][:1])] * (axis is not None)
    return [*result, *left]
