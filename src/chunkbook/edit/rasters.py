"""Attributes that describe a pixel grid, kept true when the grid is cut."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from chunkbook.cf.roles import referred
from chunkbook.model.attrs import Array, text
from chunkbook.model.dataset import Variable


def regridded(
    before: Mapping[str, Variable], after: Mapping[str, Variable], picked: Mapping[str, int | range | Array]
) -> dict[str, Variable]:
    """What can no longer be said of an uneven selection is dropped."""
    variables, even = dict(after), {dim: _as_range(cells) for dim, cells in picked.items()}

    def change(path: str, name: str, value: object) -> None:
        attrs = {**variables[path].attrs, name: value}
        variables[path] = replace(variables[path], attrs={k: v for k, v in attrs.items() if v is not None})

    for dim, cells in even.items():
        if dim in before and isinstance(step := before[dim].attrs.get("resolution"), np.floating):
            change(dim, "resolution", step * cells.step if cells else None)
    for path, variable in before.items():
        for mapping in referred(path, variable.attrs, "grid_mapping", before):
            terms = text(before[mapping].attrs, "GeoTransform").split()
            if len(terms) == 6 and len(variable.dims) >= 2 and even.keys() & variable.dims[-2:]:
                rows, columns = (even.get(dim, range(1)) for dim in variable.dims[-2:])
                change(mapping, "GeoTransform", _cut_transform(terms, rows, columns) if rows and columns else None)
    return variables


def _as_range(cells: int | range | Array) -> range | None:
    if isinstance(cells, range):
        return cells
    numbers = np.ravel(cells).tolist()
    step = numbers[1] - numbers[0] if len(numbers) > 1 else 1
    even = range(numbers[0], numbers[0] + step * len(numbers), step) if numbers and step else None
    return even if even and list(even) == numbers else None


def _cut_transform(terms: list[str], rows: range, columns: range) -> str | None:
    try:
        matrix = np.array(terms, float).reshape(2, 3)
    except ValueError:
        return None
    # The new first pixel is centred on the old one that was picked.
    corner = [1, columns.start + (1 - columns.step) / 2, rows.start + (1 - rows.step) / 2]
    cut = np.column_stack([matrix @ corner, matrix[:, 1] * columns.step, matrix[:, 2] * rows.step])
    return " ".join(map(repr, cut.ravel().tolist()))
