"""Joining along time when no dimension's own coordinate gives it.

Each function here joins the files if its source of time tells them apart, and otherwise joins nothing.
"""

from collections.abc import Sequence
from dataclasses import replace

from chunkbook.combine import dim_kinds
from chunkbook.combine.arrange.draft import Draft
from chunkbook.combine.arrange.joining import join_by_labels
from chunkbook.combine.arrange.labels import Labels
from chunkbook.combine.arrange.refusals import ambiguous_order
from chunkbook.combine.collection import Collection
from chunkbook.combine.dates.coverage import coverages
from chunkbook.combine.dates.names import find_dates
from chunkbook.combine.normalise import with_labels
from chunkbook.errors import BuildError
from chunkbook.model import paths
from chunkbook.model.attrs import text
from chunkbook.model.dataset import Join
from chunkbook.spelling import option


def join_by_auxiliary_time(draft: Draft, dim: str, inferred: bool) -> Draft:
    """Join a dimension by another time variable that runs along it, such as NEMO's time_centered."""
    collection = draft.collection
    candidates = [path for path in collection.variables if _is_auxiliary_time(collection, path, dim)]
    draft = draft.having_read(candidates)
    candidates = [path for path in candidates if draft.labels[path].differs]
    if not dim_kinds.is_time(collection, dim):  # it may be a list of events, whose times do not place them
        candidates = [path for path in candidates if _has_one_time_for_each_step(draft.labels[path])]
    if not candidates:
        return draft
    label = _likeliest_time(collection, candidates, dim)
    return join_by_labels(draft, Join(dim, f"by {paths.shown(label)}", inferred, label))


def join_by_scalar_time(draft: Draft, dim: str | None) -> Draft:
    """Join the files by a scalar time, along the dimension that the user named.

    If `dim` is None, the join is inferred. It is then along the files' time dimension of length 1, if they have
    one, or else the scalar itself becomes a dimension.
    """
    collection = draft.collection
    own_scalars = [path for path in collection.scalar_paths if path not in collection.table_columns]
    candidates = [path for path in own_scalars if dim_kinds.has_time_units(collection, path)]
    draft = draft.having_read(candidates)
    candidates = [path for path in candidates if draft.labels[path].differs]
    if not candidates or (dim is not None and not dim_kinds.has_one_step(collection, dim)):
        return draft
    label = _likeliest_time(collection, candidates, dim or dim_kinds.undated_time_dim(collection) or "/time")
    inferred = dim is None
    if dim is None:
        dim = dim_kinds.undated_time_dim(collection) or label
    return join_by_labels(draft, Join(dim, f"from the scalar {paths.shown(label)}", inferred, label))


def join_by_dates_in_names(draft: Draft, dim: str, inferred: bool, years: bool) -> Draft:
    """Make a coordinate of the dates in the file names, and join by it. `years` says if a bare year is a date."""
    collection = draft.collection
    if not dim_kinds.has_one_step(collection, dim):
        return draft
    files = [part.location for part in collection.parts]
    found = find_dates(files, years, coverages(collection.parts), _tiles(draft), paths.shown(dim))
    if found is None:
        return draft

    dated = with_labels(collection, dim, [[date] for date in found.dates])
    still_valid = {path: labels for path, labels in draft.labels.items() if path != dim}
    draft = replace(draft, collection=dated, labels=still_valid)

    how = "from the file names"
    first_date = found.dates[0].isoformat().removesuffix("T00:00:00")
    if found.example != first_date:
        how += f" ({found.example} read as {first_date})"
    return join_by_labels(draft, Join(dim, how, inferred, label=dim))


def _tiles(draft: Draft) -> list[tuple[int, ...]]:
    """Return a value for each part that the parts of one tile share. There are none if the files are not tiles."""
    dims = [dim for dim in draft.differing_dims() if dim_kinds.is_horizontal(draft.collection, dim)]
    return list(zip(*[draft.labels[dim].sequence_of_part.tolist() for dim in dims], strict=True))


def _is_auxiliary_time(collection: Collection, path: str, dim: str) -> bool:
    if path == dim or collection.dims_of(path) != (dim,) or not dim_kinds.has_time_units(collection, path):
        return False
    return path in collection.roles.coordinates or dim_kinds.is_time_name(path)


def _has_one_time_for_each_step(labels: Labels) -> bool:
    return not labels.has_repeats and not labels.is_missing.any()


def _likeliest_time(collection: Collection, candidates: Sequence[str], dim: str) -> str:
    """Return the variable that most plainly says it is the time, or ask the user to choose among equals."""
    signs = {path: _signs_of_time(collection, path) for path in candidates}
    best = [path for path in candidates if signs[path] == max(signs.values())]
    if len(best) > 1:
        choices = {path: option("coord", {paths.shown(dim): f"var:{paths.shown(path)}"}) for path in best}
        raise BuildError(ambiguous_order(choices))
    return best[0]


def _signs_of_time(collection: Collection, path: str) -> tuple[bool, ...]:
    """Return which signs a variable shows of being the time, the weightiest first."""
    attrs = collection.attrs_of(path)
    return (
        paths.leaf(path).lower() == "time",
        path in collection.roles.coordinates,
        text(attrs, "standard_name") == "time",
        text(attrs, "axis") == "T",
    )
