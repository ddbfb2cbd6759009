"""The rectangles of source maps that make up each band."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from chunkbook.exporters.vrt.bands.raster import Raster
from chunkbook.exporters.vrt.sources import AxisSpan
from chunkbook.model.layout import c_strides


class Window(NamedTuple):
    """The part of one band that comes from one map of a source array.

    Attributes:
        band: The band's number, from 0.
        rows: Which rows of the raster it fills, and from which cells of the source.
        columns: Likewise.
        cells: For each axis of the source array, the map's position on it, or else `rows` or `columns`.
        is_transposed: Whether the source has its columns before its rows.
    """

    band: int
    rows: AxisSpan
    columns: AxisSpan
    cells: Sequence[int | AxisSpan]
    is_transposed: bool

    @property
    def is_reversed(self) -> bool:
        """Whether its rows or its columns run the other way in the source."""
        return self.rows.step < 0 or self.columns.step < 0

    def forwards(self) -> "Window":
        """Return the window with the same cells of the source, in the order in which the source has them."""
        cells = [_forwards(item) if isinstance(item, AxisSpan) else item for item in self.cells]
        return self._replace(rows=_forwards(self.rows), columns=_forwards(self.columns), cells=cells)


def _forwards(span: AxisSpan) -> AxisSpan:
    return span._replace(origin=min(span.origin, span.last), step=abs(span.step))


def north_up(raster: Raster, spans: Sequence[AxisSpan]) -> list[AxisSpan]:
    """Return a piece's spans as they lie in the raster, some of whose axes are reversed."""
    turned = list(spans)
    for axis in raster.flipped_axes:
        span = spans[axis]
        start = raster.variable.shape[axis] - span.start - span.cells
        turned[axis] = AxisSpan(start, span.cells, span.last, -span.step)
    return turned


def windows_of(raster: Raster, spans: Sequence[AxisSpan], source_axes: Sequence[int | None]) -> Iterator[Window]:
    """Yield a window for each band that a piece reaches.

    `spans` are from `north_up`, and `source_axes` says which axis of the source array each is, as in `Layout.axes`.
    """
    band_axes = raster.band_axes
    band_strides = c_strides(raster.band_shape)
    in_source_order = [axis for _, axis in sorted((own, n) for n, own in enumerate(source_axes) if own is not None)]
    map_axes = [axis for axis in in_source_order if axis in (raster.row_axis, raster.column_axis)]
    for steps in product(*[spans[axis].one_by_one() for axis in band_axes]):
        positions: list[int | AxisSpan] = [span.origin for span in spans]
        for axis, step in zip(band_axes, steps, strict=True):
            positions[axis] = step.origin
        for axis in map_axes:
            positions[axis] = spans[axis]
        yield Window(
            band=int(np.dot([step.start for step in steps], band_strides)),
            rows=spans[raster.row_axis],
            columns=spans[raster.column_axis],
            cells=[positions[axis] for axis in in_source_order],
            is_transposed=map_axes[:1] == [raster.column_axis],
        )
