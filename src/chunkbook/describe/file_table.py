"""A table with a row for each file: where it lies in the dataset, and the attributes that it alone has."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset
from chunkbook.model.mends import parse_attr_value

if TYPE_CHECKING:
    import pandas as pd

_NOWHERE = -1


def file_table(dataset: Dataset, labels_of: Callable[[str], Array]) -> "pd.DataFrame":
    """Return the table that `Recipe.file_table` describes. `labels_of(path)` gives a coordinate's decoded values."""
    import pandas as pd

    columns: dict[str, Any] = {"file": [source.location for source in dataset.sources]}
    for join in dataset.report.joins:
        if join.dim not in dataset.sizes():
            continue
        coordinate = join.label if join.label and join.label in dataset.variables else join.dim
        has_labels = coordinate in dataset.variables and dataset.variables[coordinate].dims[:1] == (join.dim,)
        labels = pd.Series(labels_of(coordinate) if has_labels else np.arange(dataset.sizes()[join.dim]))
        for end, positions in zip(("first", "last"), _extent_of_sources(dataset, join.dim), strict=True):
            # A position of -1 is not in the index, so it gives a missing value.
            columns[f"{paths.shown(join.dim)}_{end}"] = labels.reindex(positions).to_numpy()
    for (owner, name), texts in (dataset.file_attrs.get() if dataset.file_attrs else {}).items():
        heading = name if owner == "/" and name not in columns else f"{owner[1:]}:{name}"
        value_of = {text: parse_attr_value(name, text) for text in set(texts)}
        columns[heading] = pd.Series([value_of[text] for text in texts], dtype=object).infer_objects()
    return pd.DataFrame(columns)


def _extent_of_sources(dataset: Dataset, dim: str) -> tuple[Array, Array]:
    """Return the first and the last position that each source fills along a dimension, or -1 if it fills none."""
    size = dataset.sizes()[dim]
    first = np.full(len(dataset.sources), size)
    last = np.full(len(dataset.sources), _NOWHERE)
    for variable in dataset.variables.values():
        if variable.pieces is not None and dim in variable.dims:
            pieces = variable.pieces.get()
            axis = variable.dims.index(dim)
            np.minimum.at(first, pieces.source, pieces.start[:, axis])
            np.maximum.at(last, pieces.source, pieces.start[:, axis] + pieces.count[:, axis] - 1)
    return np.where(last == _NOWHERE, _NOWHERE, first), last
