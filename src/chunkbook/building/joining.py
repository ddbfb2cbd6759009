"""Combining whole recipes, as `concat` and `merge` do."""

from collections.abc import Sequence

from chunkbook.combine import combine
from chunkbook.edit.cutting import compact
from chunkbook.model.dataset import Dataset
from chunkbook.model.options import Options
from chunkbook.model.part import recipe_part


def join_datasets(names: Sequence[str], datasets: Sequence[Dataset], options: Options) -> Dataset:
    """Return the combination of some recipes' datasets. Errors call them by these `names`."""
    parts = [recipe_part(name, dataset) for name, dataset in zip(names, datasets, strict=True)]
    return compact(combine(parts, [], options).dataset)
