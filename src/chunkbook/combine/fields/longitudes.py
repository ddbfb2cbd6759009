"""Global grids that have the same points, but start at another meridian."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from chunkbook.combine.fields.file_groups import FileGroup
from chunkbook.model.attrs import Array

_DECIMALS = 6
"""GRIB counts in millionths of a degree."""


def respelled_longitudes(file_groups: Sequence[FileGroup]) -> dict[FileGroup, tuple[str, Array]]:
    """Return new longitudes for the files that spell the usual ones otherwise, such as -90 for 270.

    Each result is the path of the coordinate and its values, still in the file's own order. The join then sees the
    usual labels, and reads the columns to match.
    """
    usual_grid, _ = Counter(group.grid_name for group in file_groups).most_common(1)[0]
    _, usual = _longitudes(next(group for group in file_groups if group.grid_name == usual_grid))
    others = [group for group in file_groups if group.grid_name != usual_grid]
    if usual is None or not others:
        return {}

    usual_by_meridian = dict(zip(_meridians(usual), usual.tolist(), strict=True))
    respelled = {}
    for group in others:
        path, longitudes = _longitudes(group)
        if longitudes is not None and sorted(_meridians(longitudes)) == sorted(usual_by_meridian):
            respelled[group] = path, np.array([usual_by_meridian[meridian] for meridian in _meridians(longitudes)])
    return respelled


def _longitudes(group: FileGroup) -> tuple[str, Array | None]:
    """Return the path of the last dimension, and its values if they are longitudes."""
    path = group.header_of(group.field_sets[0]).dims[-1]
    is_regular = group.grid_name.startswith("regular_")
    return path, group.part.values.get(path) if is_regular else None


def _meridians(longitudes: Array) -> list[float]:
    return np.round(np.round(longitudes, _DECIMALS) % 360, _DECIMALS).tolist()
