"""The labels that `concat` may be given for a new dimension, in the forms that xarray takes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from chunkbook.errors import UsageError
from chunkbook.model.attrs import Array
from chunkbook.terminal import counted

_DEFAULT_NAME = "concat_dim"


class NewDimension(NamedTuple):
    """A dimension to make, with a label for each recipe."""

    name: str
    labels: Array
    attrs: Mapping[str, Any]


def labelled_dimension(dim: Any, recipe_count: int) -> NewDimension | None:
    """Return what a dict, a pandas Index or a DataArray stands for, or None if `dim` holds only names."""
    if isinstance(dim, Mapping):
        if len(dim) != 1:
            raise UsageError('concat labels one new dimension at a time\nFor example: dim={"member": [1, 2]}.')
        ((name, labels),) = dim.items()
    elif hasattr(dim, "to_numpy"):
        name = dim.dims[0] if getattr(dim, "dims", ()) else getattr(dim, "name", None)
        labels = dim.to_numpy()
    else:
        return None

    name = _DEFAULT_NAME if name is None else name
    labels = np.asarray(labels)
    if labels.shape != (recipe_count,):
        given = counted(labels.size, "label")
        raise UsageError(f"{name!r} has {given} for {counted(recipe_count, 'recipe')}\nGive a list of one for each.")
    if len(set(labels.tolist())) < recipe_count:
        raise UsageError(f"{name!r} has a label twice\nGive each recipe its own.")
    return NewDimension(name, labels, getattr(dim, "attrs", {}))
