"""Recording the edits of a recipe, and repeating them after an update."""

from typing import Any

from chunkbook.edit import cutting, describing, labels
from chunkbook.errors import UsageError
from chunkbook.model.dataset import Dataset
from chunkbook.model.options import Edit, Origin
from chunkbook.recipefile.values import load_attrs


def with_edit(origin: Origin, edit: Edit, before: Dataset, after: Dataset) -> Origin:
    """Return the origin of the dataset `after`, which `edit` made from `before`."""
    # The files' indexes point into the chunk table, and are no use once that is cut.
    indexes = origin.indexes if after.chunks is before.chunks else None
    return origin._replace(edits=(*origin.edits, edit), indexes=indexes)


def repeat_edit(dataset: Dataset, edit: Edit) -> Dataset:
    """Return the dataset after an edit that a recipe has stored."""
    arguments = edit.arguments
    match edit.method:
        case "isel":
            return cutting.isel(dataset, _load_indexers(arguments))
        case "sel":
            tolerance = labels.load_indexer(arguments["tolerance"])
            positions = labels.positions(dataset, _load_indexers(arguments), arguments["method"], tolerance)
            return cutting.isel(dataset, positions)
        case "drop_vars":
            return describing.drop_vars(dataset, arguments["names"])
        case "rename":
            return describing.rename(dataset, arguments["names"])
        case "assign_attrs":
            return describing.assign_attrs(dataset, load_attrs(arguments))
    raise UsageError(f"the recipe was edited with {edit.method!r}, which this chunkbook lacks\nUpgrade chunkbook.")


def _load_indexers(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: labels.load_indexer(spec) for name, spec in arguments["indexers"].items()}
