"""Checking that a dataset's sources are there and unchanged, and if asked that all their chunks decode."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from math import prod

from chunkbook import formats
from chunkbook.errors import FormatError, SourceError
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.model.index import NOWHERE
from chunkbook.model.lazy import Lazy
from chunkbook.model.pieces import Pieces
from chunkbook.model.source import Source
from chunkbook.parallel.clusters import check_workers
from chunkbook.parallel.threads import REMOTE_THREADS, cores, in_threads
from chunkbook.progress import progress_bar
from chunkbook.read.reader import Reader
from chunkbook.read.versions import CHANGED
from chunkbook.storage import locations
from chunkbook.storage.bytesource import ByteSource, Memo, is_unchanged
from chunkbook.storage.opening import open_source

_CELLS_PER_READ = 1 << 23


def verify(dataset: Dataset, deep: bool, workers: int | None, quiet: bool) -> dict[str, str]:
    """Return what is wrong with each source that is absent, out of reach, changed or damaged, by its location.

    A source whose stamp is as recorded passes without being read. With `deep`, every source is compared with its
    checksum and parsed again, and each chunk that the dataset uses is decoded.
    """
    check_workers(workers)
    sources = list(dataset.sources)
    reader = Reader(sources, dataset.chunks)
    pieces_by_source = _pieces_by_source(dataset) if deep else {}
    memo: Memo = {}

    def find_problem(number: int) -> str | None:
        problem = _problem_with_file(sources[number], deep, memo)
        if problem is None:
            problem = _problem_with_data(dataset, reader, pieces_by_source.get(number, []))
        return problem

    if not workers:
        waits_on_network = not deep and any(locations.is_url(source.location) for source in sources)
        workers = REMOTE_THREADS if waits_on_network else cores()
    problems = {}
    with progress_bar("Verifying", len(sources), quiet) as advance:
        for source, problem in zip(sources, in_threads(find_problem, range(len(sources)), workers), strict=True):
            advance(1)
            if problem is not None:
                problems[source.location] = problem
    return problems


def _pieces_by_source(dataset: Dataset) -> dict[int, list[tuple[str, int]]]:
    """Return, for the number of each source, the variable's path and the row of every piece that lies in it."""
    found = defaultdict(list)
    for path, variable in dataset.variables.items():
        if variable.pieces is not None:
            for row, number in enumerate(variable.pieces.get().source.tolist()):
                found[number].append((path, row))
    return found


def _problem_with_file(source: Source, deep: bool, memo: Memo) -> str | None:
    try:
        with open_source(source) as handle:
            has_same_stamp = handle.stamp().vouches_for(source.stamp)
            needs_checksum = source.can_change and (deep or not has_same_stamp)
            if needs_checksum and not is_unchanged(handle, source):
                return CHANGED
            if deep and source.kind:
                formats.parse(ByteSource(handle, memo))
    except SourceError as error:
        return error.cause
    except FormatError as error:
        return str(error)
    return None


def _problem_with_data(dataset: Dataset, reader: Reader, pieces: list[tuple[str, int]]) -> str | None:
    for path, row in pieces:
        try:
            _decode_piece(reader, dataset.variables[path], row)
        except SourceError as error:
            return f"in {paths.shown(path)}, {error.cause}"
    return None


def _decode_piece(reader: Reader, variable: Variable, row: int) -> None:
    """Read all the values of one piece and throw them away."""
    assert variable.pieces is not None
    piece = variable.pieces.get().take([row])
    if piece.base[0] == NOWHERE:  # nothing is stored, and its shape may be of any size
        return
    only_this_piece = replace(variable, pieces=Lazy(piece), has_gaps=False)
    chunk_shape = variable.layouts[piece.layout[0]].chunks
    for box in _boxes(piece, chunk_shape, len(variable.shape)):
        reader.outer(only_this_piece, box)


def _boxes(piece: Pieces, chunk_shape: tuple[int, ...] | None, rank: int) -> Iterator[tuple[range, ...]]:
    """Cut one piece into boxes that are as large as some whole chunks, and small enough to hold in memory."""
    starts = piece.start[0, :rank].tolist()
    counts = piece.count[0, :rank].tolist()
    box_shape = [1] * rank
    if chunk_shape:
        box_shape = list(map(min, chunk_shape, counts))
    for axis in reversed(range(rank)):
        repeats = max(_CELLS_PER_READ // prod(box_shape), 1)
        box_shape[axis] = min(box_shape[axis] * repeats, counts[axis])

    ranges_by_axis = []
    for start, count, length in zip(starts, counts, box_shape, strict=True):
        cells = range(start, start + count)
        ranges_by_axis.append([cells[at : at + length] for at in range(0, count, length)])
    return product(*ranges_by_axis)
