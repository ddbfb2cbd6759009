"""Recording the edits of a recipe, and repeating them after an update."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from chunkbook.building.build import Built
from chunkbook.edit import attributes, cutting, labels, names, recording
from chunkbook.edit.json_values import load_indexer
from chunkbook.model.dataset import Dataset
from chunkbook.model.lazy import Lazy
from chunkbook.model.options import Edit, Origin
from chunkbook.recipefile.indexes import make_standalone
from chunkbook.recipefile.values import load_attrs


def with_edit(origin: Origin, edit: Edit, before: Dataset, after: Dataset) -> Origin:
    """Return the origin of the dataset `after`, which `edit` made from `before`."""
    origin = origin._replace(edits=(*origin.edits, edit))
    if after.chunks is before.chunks or before.assumptions or origin.edits_of_inputs is not None:
        return origin
    # The edit has dropped sources and chunks. The cache relied on those, so it must now hold them itself.
    files = origin.files or Lazy([source.location for source in before.sources])
    indexes = origin.indexes
    if indexes is None:
        return origin._replace(files=files)
    return origin._replace(files=files, indexes=Lazy(load=partial(_standalone, indexes, before, files)))


def _standalone(indexes: Lazy[bytes], dataset: Dataset, files: Lazy[list[str]]) -> bytes:
    return make_standalone(indexes.get(), dataset, files.get())


def repeat_edits(built: Built, edits: Iterable[Edit]) -> Built:
    """Return the result of a build after edits that a recipe or a spec file has stored."""
    for edit in edits:
        edited = _repeat_edit(built.dataset, edit)
        built = built._replace(dataset=edited, origin=with_edit(built.origin, edit, built.dataset, edited))
    return built


def _repeat_edit(dataset: Dataset, edit: Edit) -> Dataset:
    arguments = edit.arguments
    match edit.method:
        case "isel":
            return cutting.isel(dataset, _load_indexers(arguments))
        case "sel":
            tolerance = load_indexer(arguments["tolerance"])
            positions = labels.positions(dataset, _load_indexers(arguments), arguments["method"], tolerance)
            return cutting.isel(dataset, positions)
        case "drop_vars":
            return names.drop_vars(dataset, arguments["names"])
        case "rename":
            return names.rename(dataset, arguments["names"])
        case "assign_attrs":
            return attributes.assign_attrs(dataset, load_attrs(arguments))
    return recording.apply_edit(dataset, edit)


def _load_indexers(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: load_indexer(spec) for name, spec in arguments["indexers"].items()}
