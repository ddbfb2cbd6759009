"""Checking that a dataset's sources are there, unchanged and, if asked, decodable."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from math import prod

import numpy as np

from chunkbook import formats
from chunkbook.errors import FormatError, SourceError
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.model.index import NOWHERE
from chunkbook.model.lazy import Lazy
from chunkbook.model.pieces import Pieces
from chunkbook.parallel.clusters import check_workers
from chunkbook.parallel.threads import REMOTE_THREADS, cores, in_threads
from chunkbook.progress import progress_bar
from chunkbook.read.reader import CHANGED, Reader
from chunkbook.storage import locations
from chunkbook.storage.bytesource import ByteSource, Memo, is_unchanged
from chunkbook.storage.opening import open_source

_SLAB_CELLS = 1 << 23


def verify(dataset: Dataset, deep: bool, workers: int | None, quiet: bool) -> dict[str, str]:
    """What is wrong with each source that has something wrong, by location."""
    check_workers(workers)
    sources, memo = list(dataset.sources), Memo()
    reader = Reader(sources, dataset.chunks)
    pieces_of: dict[int, list[tuple[str, int]]] = {}
    for path, variable in dataset.variables.items():
        for row, number in enumerate(variable.pieces.get().source.tolist() if deep and variable.pieces else ()):
            pieces_of.setdefault(number, []).append((path, row))

    def check(number: int) -> str:
        source = sources[number]
        try:
            with open_source(source) as handle:
                is_suspect = not handle.stamp().vouches_for(source.stamp) or deep
                if is_suspect and source.can_change and not is_unchanged(handle, source):
                    return CHANGED
                if deep and source.kind:
                    formats.parse(ByteSource(handle, memo))
        except (SourceError, FormatError) as error:
            return error.cause if isinstance(error, SourceError) else str(error)
        for path, row in pieces_of.get(number, ()):
            try:
                _decode(reader, dataset.variables[path], row)
            except SourceError as error:
                return f"in {paths.shown(path)}, {error.cause}"
        return ""

    remote = any(locations.is_url(source.location) for source in sources)
    problems = {}
    with progress_bar("Verifying", len(sources), quiet) as advance:
        results = in_threads(
            check, range(len(sources)), workers or (REMOTE_THREADS if remote and not deep else cores())
        )
        for source, problem in zip(sources, results, strict=True):
            advance(1)
            if problem:
                problems[source.location] = problem
    return problems


def _decode(reader: Reader, variable: Variable, row: int) -> None:
    assert variable.pieces is not None
    piece = variable.pieces.get().take([row])
    if piece.base[0] == NOWHERE:  # nothing is stored, in a shape of any size
        return
    alone = replace(variable, pieces=Lazy(piece), has_gaps=False)
    for key in _slabs(piece, variable.layouts[piece.layout[0]].chunks, len(variable.shape)):
        reader.outer(alone, key)


def _slabs(piece: Pieces, chunks: tuple[int, ...] | None, rank: int) -> Iterator[tuple[range, ...]]:
    """Boxes of whole chunks that are small enough to hold."""
    start, count = piece.start[0, :rank].tolist(), piece.count[0, :rank].tolist()
    block = np.minimum((chunks or [1] * rank)[:rank], count).tolist()
    for axis in reversed(range(rank)):
        block[axis] = min(block[axis] * max(_SLAB_CELLS // prod(block), 1), count[axis])
    cells = [range(first, first + n) for first, n in zip(start, count, strict=True)]
    return product(
        *[[some[at : at + n] for at in range(0, len(some), n)] for some, n in zip(cells, block, strict=True)]
    )
