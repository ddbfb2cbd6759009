"""Which columns of a table become dimensions. The others end up along those that they vary with."""

from collections.abc import Sequence

import numpy as np

from chunkbook.combine import dim_kinds
from chunkbook.combine.arrange.collisions import overlapping, tell_apart
from chunkbook.combine.arrange.draft import Draft
from chunkbook.combine.arrange.joining import join_by_labels
from chunkbook.combine.normalise.table_columns import require_filled
from chunkbook.model import paths
from chunkbook.model.dataset import Join


def join_table_columns(draft: Draft) -> Draft:
    """Join the files along each column that tells apart files which would otherwise be at the same place.

    Columns are tried from left to right, and those of fractions or with empty cells last, since they are more likely
    to describe a file than to place it.
    """
    columns = [path for path in draft.collection.table_columns if path not in draft.joined]
    if not columns:
        return draft
    draft = draft.having_read(columns)
    columns.sort(key=lambda path: (bool(_empty_parts(draft, path)), _holds_fractions(draft, path)))
    joined = _join_where_needed(draft, columns)

    # If each member belongs to one model, the members are enough, and the model is a label along them.
    chosen = [path for path in columns if path in joined.joined]
    finest = [path for path in chosen if not any(_determines(draft, other, path) for other in chosen if other != path)]
    return joined if finest == chosen else _join_where_needed(draft, finest)


def _join_where_needed(draft: Draft, columns: Sequence[str]) -> Draft:
    for path in columns:
        tile_dims = [dim for dim in draft.differing_dims() if dim_kinds.is_horizontal(draft.collection, dim)]
        if tell_apart([draft.labels[path]], overlapping(draft, tile_dims)):
            require_filled(draft.collection, path, _empty_parts(draft, path))
            draft = join_by_labels(draft, Join(path, "from the table", inferred=False, label=path))
    return draft


def _empty_parts(draft: Draft, path: str) -> list[int]:
    name = paths.leaf(path)
    return [number for number, part in enumerate(draft.collection.parts) if part.row.get(name) is None]


def _holds_fractions(draft: Draft, path: str) -> bool:
    cells = [part.row.get(paths.leaf(path)) for part in draft.collection.parts]
    return any(isinstance(cell, float) and not cell.is_integer() for cell in cells)


def _determines(draft: Draft, path: str, other: str) -> bool:
    """Return whether files that agree in one column always agree in the other."""
    own = draft.labels[path].sequence_of_part
    pairs = np.column_stack([own, draft.labels[other].sequence_of_part])
    return len(np.unique(pairs, axis=0)) == len(np.unique(own))
