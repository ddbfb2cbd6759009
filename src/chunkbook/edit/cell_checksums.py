"""Noticing that a dimension's cells are no longer those that assigned coordinates were given for.

Assigned values go by position. If an update has moved or replaced the cells, as in an archive that keeps only the
last 30 days, repeating the assignment would put the old labels on other data.
"""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from chunkbook.cf.packing import physical
from chunkbook.errors import UsageError
from chunkbook.model import paths
from chunkbook.model.attrs import text
from chunkbook.model.dataset import Dataset
from chunkbook.storage import locations


def check_same_cells(dataset: Dataset, checksums: Mapping[str, int]) -> None:
    """Raise a UsageError unless each of these dimensions still has the checksum that was recorded for it."""
    for dim, checksum in checksums.items():
        if checksum_of_cells(dataset, dim) != checksum:
            raise UsageError(
                f"the recipe was given coordinates along {paths.shown(dim)!r}, whose cells have changed since\n"
                "Build the recipe again, and assign coordinates for all its cells."
            )


def checksum_of_cells(dataset: Dataset, dim: str) -> int:
    """Return a checksum of what tells a dimension's cells apart: its labels, or else the files that they come from."""
    identity: list[Any] = [dataset.sizes().get(dim)]
    coordinate = dataset.variables.get(dim)
    if coordinate is not None and coordinate.values is not None:
        values = physical(coordinate.values, coordinate.attrs)
        if values.dtype.kind in "iuf":
            values = values.astype(np.float64)  # an update may widen the type
        identity += [text(coordinate.attrs, "units"), values.tolist()]
    elif any(join.dim == dim for join in dataset.report.joins):
        identity += _files_along(dataset, dim)
    return zlib.crc32(ascii(identity).encode())


def _files_along(dataset: Dataset, dim: str) -> list[tuple[int, str]]:
    """Return the name of each file with its first position on a dimension. Folders are left out: files may move."""
    first_positions: dict[int, int] = {}
    for variable in dataset.variables.values():
        if variable.pieces is not None and dim in variable.dims:
            pieces = variable.pieces.get()
            starts = pieces.start[:, variable.dims.index(dim)]
            for source, start in zip(pieces.source.tolist(), starts.tolist(), strict=True):
                first_positions[source] = min(start, first_positions.get(source, start))
    names = [locations.file_name(source.location) for source in dataset.sources]
    return sorted((start, names[source]) for source, start in first_positions.items())
