"""Tiles that state their resolution, as GeoTIFFs do. They lie on one regular grid of pixels, gaps included."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from chunkbook.combine.arrange.axes import Axis, PixelGrid, find_runs
from chunkbook.combine.arrange.labels import Labels
from chunkbook.combine.arrange.tiles import crosses_seam
from chunkbook.combine.collection import Collection
from chunkbook.combine.problems import leave_out_advice, most_common, odd_files, warp_advice
from chunkbook.errors import BuildError, Problem
from chunkbook.model import paths
from chunkbook.model.dataset import Join

_PIXEL_TOLERANCE = 1e-3
"""As a share of a pixel."""
_MAX_PIXELS = 1 << 26


class _PixelSpan(NamedTuple):
    """One tile along one axis."""

    first: float
    last: float
    resolution: float
    """It is negative if the coordinate descends."""


def mosaic_axis(collection: Collection, labels: Labels, join: Join) -> Axis | None:
    """Return the regular axis that all tiles lie on, or None unless each states a resolution and keeps to it.

    Raises:
        BuildError: Some tiles have other pixels than the rest, or are shifted by a fraction of a pixel.
    """
    spans = _pixel_spans(collection, labels)
    if not spans:
        return None
    name = paths.shown(labels.path)
    _require_one_pixel_grid(collection, name, spans)

    resolution = most_common([span.resolution for span in spans.values()])
    origin = labels.values[0] if resolution > 0 else labels.values[-1]
    pixel_of_rank = np.rint((labels.values - origin) / resolution).astype(np.int64)
    last_pixel = pixel_of_rank.max()
    if last_pixel > _MAX_PIXELS:
        raise BuildError(Problem(f"the tiles lie {last_pixel:,} pixels apart along {name!r}", {}, leave_out_advice()))
    values = origin + resolution * np.arange(last_pixel + 1)
    values[pixel_of_rank] = labels.values  # where there is a tile, its own numbers are kept to the last digit
    return Axis(
        join.dim,
        size=len(values),
        placement_of_part=labels.sequence_of_part,
        runs=find_runs(pixel_of_rank[labels.ranks], labels.offsets),
        coordinate=labels.path,
        join=join,
        pixel_grid=PixelGrid(values, resolution),
    )


def _pixel_spans(collection: Collection, labels: Labels) -> dict[int, _PixelSpan]:
    """Return the span of each part, or nothing if any part is not a regular run of pixels."""
    if labels.values.dtype.kind != "f":
        return {}
    fragments = collection.variables[labels.path]
    spans = {}
    for part, header in zip(fragments.parts, fragments.headers, strict=True):
        resolution = header.attrs.get("resolution")
        if not isinstance(resolution, np.floating) or resolution == 0:
            return {}
        values = labels.values[labels.ranks_in(part)]
        is_uneven = ~np.isclose(np.diff(values), float(resolution), rtol=_PIXEL_TOLERANCE, atol=0)
        is_cut_in_two = np.count_nonzero(is_uneven) == 1 and crosses_seam(labels, labels.ranks_in(part))
        if not len(values) or (is_uneven.any() and not is_cut_in_two):
            return {}
        spans[part] = _PixelSpan(values[0], values[-1], float(resolution))
    return spans


def _require_one_pixel_grid(collection: Collection, name: str, spans: Mapping[int, _PixelSpan]) -> None:
    grids: list[_PixelSpan] = []  # each is known by its first tile
    grid_of_part = {}
    for part, span in spans.items():
        grid_of_part[part] = next((grid for grid in grids if _lies_on(span, grid)), span)
        if grid_of_part[part] is span:
            grids.append(span)
    if len(grids) == 1:
        return

    def describe(part: int) -> str:
        return f"{name} starts at {spans[part].first:.12g}, with pixels of {abs(spans[part].resolution):.12g}"

    subject = f"{name!r} lies on another grid"
    raise BuildError(odd_files(collection, subject, grid_of_part, describe=describe, remedy=warp_advice()))


def _lies_on(span: _PixelSpan, grid: _PixelSpan) -> bool:
    """Return whether a tile has pixels of the grid's size, and both its ends fall on the grid."""
    has_same_size = abs(abs(span.resolution / grid.resolution) - 1) < _PIXEL_TOLERANCE
    ends = (np.array([span.first, span.last]) - grid.first) / grid.resolution
    return has_same_size and bool(np.abs(ends - np.rint(ends)).max() < _PIXEL_TOLERANCE)
