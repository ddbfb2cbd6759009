"""What each chunk shape would cost to read, and how each codec does on the user's data."""

from collections.abc import Callable, Sequence
from math import prod
from time import perf_counter
from typing import Any

import numpy as np

from chunkbook.cf import naming
from chunkbook.convert.compression import parse_codec
from chunkbook.convert.output_arrays import OutputArray, data_variables, output_arrays
from chunkbook.convert.packing import PackingOverflow
from chunkbook.convert.report import Advice, ChunkAdvice, CodecAdvice, ReadCost
from chunkbook.convert.shapes import STRATEGIES, QueryAxes, Sizes, query_axes
from chunkbook.errors import UsageError
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.blocks import stored_edges
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.read.reader import Reader
from chunkbook.spelling import option

_CODECS = ("none", "lz4", "lz4:bitshuffle", "zstd", "zstd:3", "zstd:5", "zstd:bitshuffle", "plain-zstd", "gzip")
_WINDOW_STEPS = 30
_WINDOW_SIDE = 256
_SAMPLE_STEPS = 16
_SAMPLE_BYTES = 4 << 20


def advise(dataset: Dataset, name: str | None, chunks: Sequence[Sizes], pack: Sequence[str]) -> Advice:
    """Compare chunk shapes and codecs for one variable. Only three small samples of it are read.

    Args:
        dataset: The dataset.
        name: The variable's name, or None for the largest data variable.
        chunks: Chunk sizes to compare, besides the sources' own and those of each strategy.
        pack: The conversion's option of this name, which decides the stored type.
    """
    path = _choose_variable(dataset, name)
    variable = dataset.variables[path]
    axes = query_axes(dataset, variable)
    shapes = [_costs_of_sources(variable, axes)] if variable.pieces else []
    for wanted in (*STRATEGIES, *chunks):
        array = next(array for array in output_arrays(dataset, wanted, None, pack) if array.path == path)
        edges = [np.arange(0, size + length, length) for size, length in zip(variable.shape, array.chunks, strict=True)]
        shapes.append(_costs(str(wanted), variable, axes, edges, array.encoding.dtype.itemsize))
    samples = _samples(dataset, array, axes)
    return {
        "variable": paths.shown(path),
        "dimensions": list(map(paths.shown, variable.dims)),
        "shape": list(variable.shape),
        "type": array.encoding.dtype.name,
        "window": _query_shape(variable, axes, _WINDOW_STEPS, _WINDOW_SIDE),
        "chunks": shapes,
        "sample_bytes": sum(sample.nbytes for sample in samples),
        "codecs": [_measure(codec, samples) for codec in _CODECS],
    }


def _choose_variable(dataset: Dataset, name: str | None) -> str:
    numeric = {
        path: variable
        for path, variable in dataset.variables.items()
        if variable.dims and variable.nbytes and variable.encoding.dtype.kind in "iufc"
    }
    wanted = naming.matching(numeric, [name]) if name else data_variables(dataset)
    candidates = [path for path in numeric if path in wanted]
    if not candidates:
        named = f" {name!r}" if name else ""
        choices = ", ".join(map(paths.shown, numeric)) or "none"
        raise UsageError(f"the recipe has no array of numbers{named}\nIt has: {choices}.")
    return max(candidates, key=lambda path: numeric[path].nbytes)


def _query_shape(variable: Variable, axes: QueryAxes, steps: int, side: int) -> list[int]:
    """Return the shape of up to `steps` steps of `side` by `side` cells. Other axes have a length of 1."""
    shape = [1] * len(variable.shape)
    if axes.series is not None:
        shape[axes.series] = steps
    for axis in axes.spatial:
        shape[axis] = side
    return list(map(min, shape, variable.shape))


def _costs_of_sources(variable: Variable, axes: QueryAxes) -> ChunkAdvice:
    edges = stored_edges(variable, whole_files=True)
    itemsize = variable.layouts[0].dtype.itemsize if variable.layouts else 1
    is_contiguous = all(layout.chunks is None for layout in variable.layouts)
    return _costs("sources", variable, axes, edges, itemsize, is_contiguous=is_contiguous)


def _costs(
    name: str, variable: Variable, axes: QueryAxes, edges: Sequence[Array], itemsize: int, is_contiguous: bool = False
) -> ChunkAdvice:
    """Return what three queries from the first cell cost, where chunks or contiguous files have these edges."""
    chunk = [int(np.diff(along).max()) for along in edges]

    def cost(steps: int, side: int) -> ReadCost:
        query = _query_shape(variable, axes, steps, side)
        touched = [int(np.searchsorted(along, length)) for along, length in zip(edges, query, strict=True)]
        if is_contiguous:  # only the wanted bytes are read, in one range for each unbroken run
            last_cut = max((axis for axis, length in enumerate(query) if length < chunk[axis]), default=0)
            return {"reads": prod(query[:last_cut]) * prod(touched[last_cut:]), "bytes": prod(query) * itemsize}
        cells = prod(int(along[count]) for along, count in zip(edges, touched, strict=True))
        return {"reads": prod(touched), "bytes": cells * itemsize}

    everything = max(variable.shape)
    return {
        "name": name,
        "shape": chunk,
        "chunk_bytes": prod(chunk) * itemsize,
        "contiguous": is_contiguous,
        "series": cost(steps=everything, side=1),
        "map": cost(steps=1, side=everything),
        "window": cost(steps=_WINDOW_STEPS, side=_WINDOW_SIDE),
    }


def _sample_shape(array: OutputArray, axes: QueryAxes) -> list[int]:
    cells = _SAMPLE_BYTES / array.encoding.dtype.itemsize
    if not axes.spatial:
        return _query_shape(array.variable, axes, steps=int(cells), side=1)
    steps = prod(_query_shape(array.variable, axes, _SAMPLE_STEPS, side=1))
    side = int((cells / steps) ** (1 / len(axes.spatial)))
    return _query_shape(array.variable, axes, _SAMPLE_STEPS, side)


def _samples(dataset: Dataset, array: OutputArray, axes: QueryAxes) -> list[Array]:
    """Return three boxes along the variable's diagonal, as they would be stored."""
    variable = array.variable
    reader = Reader(dataset.sources, dataset.chunks)
    shape = _sample_shape(array, axes)
    spare = [size - length for size, length in zip(variable.shape, shape, strict=True)]
    corners = {tuple(cells * quarters // 4 for cells in spare) for quarters in (1, 2, 3)}
    samples = []
    for corner in sorted(corners):
        box = [range(first, first + length) for first, length in zip(corner, shape, strict=True)]
        values = reader.outer(variable, box) if variable.values is None else variable.values[np.ix_(*box)]
        try:
            stored, _ = array.encoding.apply(values)
        except PackingOverflow as overflow:
            raise UsageError(
                f"{option('pack')} cannot hold the value {overflow.value:g} of {paths.shown(array.path)!r}\n"
                "Use a larger scale, an offset or a wider type."
            ) from None
        samples.append(np.ascontiguousarray(stored))
    return samples


def _measure(name: str, samples: Sequence[Array]) -> CodecAdvice:
    codec = parse_codec(name)
    nbytes = sum(sample.nbytes for sample in samples)

    def encode() -> list[bytes]:
        return [bytes(codec.encode(sample.reshape(-1).view(np.uint8), sample.itemsize)) for sample in samples]

    encoded, encoding_seconds = _timed(encode)
    _, decoding_seconds = _timed(lambda: [codec.decode(memoryview(data)) for data in encoded])
    return {
        "codec": str(codec),
        "ratio": nbytes / sum(map(len, encoded)),
        "write_speed": nbytes / encoding_seconds,
        "read_speed": nbytes / decoding_seconds,
    }


def _timed(work: Callable[[], list[Any]]) -> tuple[list[Any], float]:
    """Return the result and the seconds of the better of two runs, as the first loads the library."""
    seconds = []
    for _ in range(2):
        start = perf_counter()
        result = work()
        seconds.append(perf_counter() - start)
    return result, max(min(seconds), 1e-9)
