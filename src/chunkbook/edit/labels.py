"""Turning the labels of `sel` into positions. xarray does the looking up, so its rules hold."""

from collections.abc import Mapping
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np

from chunkbook.cf import naming
from chunkbook.edit.cutting import plain_indexer, selected_twice
from chunkbook.edit.json_values import date_fields
from chunkbook.edit.lookup import decoded_labels, visible_dims
from chunkbook.errors import UsageError
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset

if TYPE_CHECKING:
    import xarray as xr


def positions(dataset: Dataset, indexers: Mapping[str, Any], method: str | None, tolerance: Any) -> dict[str, Any]:
    """Return the indexers for `isel` that pick these labels.

    Each name is that of a variable with one dimension, or of a dimension without labels, which goes by position.
    `method` and `tolerance` are xarray's, and do not apply to slices.
    """
    dim_of = {path: dims[0] for path, dims in visible_dims(dataset).items() if len(dims) == 1}
    found = {}
    for name, indexer in indexers.items():
        for dim, path in _labelled_dims(dataset, name, dim_of):
            if dim in found:
                raise selected_twice(dim)
            wanted = plain_indexer(name, indexer, dim)
            if path is None:
                found[dim] = wanted
                continue
            labels = decoded_labels(dataset, path)
            try:
                found[dim] = _look_up(labels, wanted, method, tolerance)
            except Exception as error:  # pandas has classes of its own, as for a list among repeated labels
                raise UsageError(f"cannot select {name}={wanted!r}: {error}\n{_advice(labels)}") from None
    return found


def _labelled_dims(dataset: Dataset, name: str, dim_of: Mapping[str, str]) -> list[tuple[str, str | None]]:
    """Return each dimension that a name selects along, with the variable that has its labels, or None."""
    dims = dataset.sizes()
    variable_by_dim: dict[str, str | None] = {}
    for path in sorted(naming.matching(dim_of, [name]), key=len):  # of two along one dimension, the outermost
        variable_by_dim.setdefault(dim_of[path], path)
    if not variable_by_dim:
        variable_by_dim = dict.fromkeys(naming.matching(dims, [name]))
    if not variable_by_dim:
        choices = ", ".join(map(paths.shown, dims))
        raise UsageError(f"there is no coordinate {name!r}\nThe recipe's dimensions are: {choices}.")
    return list(variable_by_dim.items())


def _look_up(labels: "xr.Variable", wanted: Any, method: str | None, tolerance: Any) -> Array:
    import xarray as xr

    cells = xr.DataArray(np.arange(labels.size), coords={"label": labels}, dims="label")
    wanted = _like_labels(wanted, labels.values)
    if isinstance(wanted, slice):
        return cells.sel(label=wanted).values
    return cells.sel(label=wanted, method=method, tolerance=tolerance).values


def _like_labels(wanted: Any, labels: Array) -> Any:
    """Return dates in the calendar of the labels, and text as bytes if they are. A stored edit has neither."""
    if isinstance(wanted, slice):
        return slice(_like_labels(wanted.start, labels), _like_labels(wanted.stop, labels), wanted.step)
    if isinstance(wanted, list):
        return [_like_labels(item, labels) for item in wanted]
    example: Any = labels[0] if labels.size else None
    if isinstance(example, bytes) and isinstance(wanted, str):
        return wanted.encode(errors="surrogateescape")
    has_no_calendar = isinstance(wanted, date | np.datetime64) or getattr(wanted, "calendar", None) == ""
    if has_no_calendar and hasattr(example, "calendar"):
        iso = np.datetime_as_string(wanted, "us") if isinstance(wanted, np.datetime64) else wanted.isoformat()
        return type(example)(*date_fields(str(iso)))
    return wanted


def _advice(labels: "xr.Variable") -> str:
    if labels.dtype.kind == "m":
        return "Check the coordinate's values, and give a duration with its unit, as in '6h'."
    return "Check the coordinate's values, or use method='nearest'."
