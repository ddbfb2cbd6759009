"""Finding which chunks of a Zarr store have been written."""

from functools import partial
from math import prod

import numpy as np

from chunkbook.errors import SourceError, UnsupportedError
from chunkbook.importers.common.arrays import ZarrArray
from chunkbook.importers.common.dataset import make_dataset
from chunkbook.importers.common.hierarchy import Documents
from chunkbook.importers.common.keys import refuse_broken_link
from chunkbook.importers.common.references import (
    CHUNK,
    COLUMN_COUNT,
    FILE,
    LENGTH,
    WHOLE_FILE,
    ChunkReferences,
    ReferredFile,
)
from chunkbook.model.dataset import Dataset
from chunkbook.storage import locations, trees

_MAX_REQUESTS = 1 << 20


def load(root: str, documents: Documents) -> Dataset:
    """Return the dataset in the store at `root`, given what `find_documents` returned for it."""
    return make_dataset(root, documents, partial(_find_references, root))


def _find_references(root: str, array: ZarrArray) -> ChunkReferences:
    folder = trees.below(root, array.prefix)
    listed_keys = _list_keys(folder, array)
    if listed_keys is None:
        keys, chunk_numbers = array.find_chunks(array.all_keys())
    else:
        keys, chunk_numbers = array.find_chunks(listed_keys)
        _refuse_broken_folder_links(folder, other_keys=set(listed_keys).difference(keys))
    files = [ReferredFile(trees.below(root, array.prefix + key), may_be_absent=listed_keys is None) for key in keys]

    rows = np.zeros((len(files), COLUMN_COUNT), np.int64)
    rows[:, CHUNK] = chunk_numbers
    rows[:, FILE] = np.arange(len(files))
    rows[:, LENGTH] = WHOLE_FILE
    return ChunkReferences(rows, files)


def _list_keys(folder: str, array: ZarrArray) -> list[str] | None:
    """Return the keys in an array's folder, or None if each of its chunks must be asked for instead."""
    chunk_count = prod(array.grid)
    if locations.is_web(folder):
        if chunk_count > _MAX_REQUESTS:
            raise UnsupportedError(f"each of its {chunk_count:,} chunks would have to be asked for; index a local copy")
        return None
    try:
        return sorted(trees.keys_below(folder, depth=len(array.shape)))
    except SourceError:
        # A public bucket may let anyone read, and nobody list. If it is out of reach, the first chunk will say so.
        if locations.is_object(folder) and chunk_count <= _MAX_REQUESTS:
            return None
        raise


def _refuse_broken_folder_links(folder: str, other_keys: set[str]) -> None:
    """A link that leads nowhere may stand for the array's folder, or for a folder of its chunks such as 'c/0'."""
    refuse_broken_link(folder)
    for key in sorted(other_keys):
        if not key.startswith("."):
            refuse_broken_link(trees.below(folder, key))
