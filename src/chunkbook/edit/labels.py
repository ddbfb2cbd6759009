"""From labels to positions, by xarray's rules; and indexers as JSON, so that an update can repeat them."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import numpy as np

from chunkbook.cf import naming
from chunkbook.errors import UsageError
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset
from chunkbook.read.reader import Reader


def positions(dataset: Dataset, indexers: Mapping[str, Any], method: str | None, tolerance: Any) -> dict[str, Any]:
    import xarray as xr

    found = {}
    coordinates = [path for path, variable in dataset.variables.items() if len(variable.dims) == 1]
    for name, indexer in indexers.items():
        if not (matches := naming.matching(coordinates, [name])):
            if not naming.matching(dataset.sizes(), [name]):
                choices = ", ".join(map(paths.shown, dataset.sizes()))
                raise UsageError(f"there is no coordinate {name!r}\nThe recipe's dimensions are: {choices}.")
            found[name] = indexer  # a dimension without a coordinate is labelled by position
        for path in sorted(matches):
            variable = dataset.variables[path]
            indexer = indexer.values if isinstance(indexer, xr.DataArray | xr.Variable) else indexer
            values = Reader(dataset.sources, dataset.chunks).whole(variable)
            cells = xr.Dataset(
                {"cell": ("label", np.arange(len(values)))}, {"label": ("label", values, variable.attrs)}
            )
            how = {} if isinstance(indexer, slice) else {"method": method, "tolerance": tolerance}
            try:
                found[variable.dims[0]] = xr.decode_cf(cells).sel(label=indexer, **how)["cell"].values
            except (LookupError, ValueError, TypeError) as error:
                hint = "Check the coordinate's values, or use method='nearest'."
                raise UsageError(f"cannot select {name}={indexer!r}: {error}\n{hint}") from None
    return found


def dump_indexer(indexer: Any) -> Any:
    if isinstance(indexer, slice):
        return {"slice": [dump_indexer(part) for part in (indexer.start, indexer.stop, indexer.step)]}
    if isinstance(indexer, timedelta | np.timedelta64):
        return {"nanoseconds": int(np.timedelta64(indexer, "ns").astype(np.int64))}
    if isinstance(indexer, np.datetime64):
        return {"datetime": str(indexer)}
    if hasattr(indexer, "isoformat"):  # a date of any calendar
        return indexer.isoformat() if hasattr(indexer, "calendar") else {"datetime": indexer.isoformat()}
    if isinstance(indexer, float | np.floating) and not np.isfinite(indexer):
        return {"float": str(indexer)}
    if indexer is None or isinstance(indexer, str | int | float):
        return indexer
    values = np.asarray(indexer)
    if values.ndim:
        return [dump_indexer(item) for item in values]
    return dump_indexer(values[()] if values.dtype.kind in "mMO" else values.item())


def load_indexer(spec: Any) -> Any:
    if isinstance(spec, list):
        return [load_indexer(item) for item in spec]
    if not isinstance(spec, dict):
        return spec
    ((kind, value),) = spec.items()
    if kind == "slice":
        return slice(*map(load_indexer, value))
    return (
        np.timedelta64(value, "ns")
        if kind == "nanoseconds"
        else np.datetime64(value)
        if kind == "datetime"
        else float(value)
    )
