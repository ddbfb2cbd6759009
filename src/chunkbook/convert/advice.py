"""What each chunk shape would cost to read, and how each codec does on the user's data."""

from collections.abc import Callable, Sequence
from math import prod
from time import perf_counter
from typing import Any

import numpy as np

from chunkbook.cf import naming
from chunkbook.convert.compression import parse_codec
from chunkbook.convert.shapes import STRATEGIES, Kinds, Sizes, axis_kinds
from chunkbook.convert.storing import Overflow
from chunkbook.convert.targets import Target, data_variables, make_targets
from chunkbook.errors import UsageError
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.blocks import stored_edges
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.read.reader import Reader

CODECS = ("none", "lz4", "lz4:bitshuffle", "zstd", "zstd:3", "zstd:5", "zstd:bitshuffle", "plain-zstd", "gzip")
WINDOW_STEPS, WINDOW_SIDE = 30, 256

_SAMPLE_STEPS, _SAMPLE_BYTES = 16, 4 << 20


def advise(dataset: Dataset, name: str | None, chunks: Sequence[Sizes], pack: Sequence[str]) -> dict[str, Any]:
    path = _chosen(dataset, name)
    variable, rows = dataset.variables[path], []
    kinds = axis_kinds(dataset, variable)
    if variable.pieces:
        is_plain = all(layout.chunks is None for layout in variable.layouts)
        item = variable.layouts[0].dtype.itemsize if variable.layouts else 1
        rows.append(_costs("sources", variable, kinds, stored_edges(variable, whole_files=True), item, is_plain))
    for wanted in (*STRATEGIES, *chunks):
        target = next(target for target in make_targets(dataset, wanted, None, pack) if target.path == path)
        edges = [np.arange(0, size + n, n) for size, n in zip(variable.shape, target.chunks, strict=True)]
        rows.append(_costs(str(wanted), variable, kinds, edges, target.storing.dtype.itemsize, False))
    try:
        samples = _samples(dataset, target, kinds)
    except Overflow as overflow:
        cause = f"--pack cannot hold the value {overflow.value:g} of {paths.shown(path)!r}"
        raise UsageError(f"{cause}\nUse a larger scale, an offset or a wider type.") from None
    return {
        "variable": paths.shown(path),
        "dimensions": list(map(paths.shown, variable.dims)),
        "shape": list(variable.shape),
        "type": target.storing.dtype.name,
        "window": _queries(variable, kinds)["window"],
        "chunks": rows,
        "sample_bytes": sum(sample.nbytes for sample in samples),
        "codecs": [_measure(codec, samples) for codec in CODECS],
    }


def _chosen(dataset: Dataset, name: str | None) -> str:
    arrays = {p: v for p, v in dataset.variables.items() if v.dims and v.nbytes and v.encoding.dtype.kind in "iufc"}
    found = naming.matching(arrays, [name]) if name else arrays.keys() & data_variables(dataset)
    if not found:
        choices = ", ".join(map(paths.shown, arrays)) or "none"
        raise UsageError(f"the recipe has no array of numbers{f' {name!r}' if name else ''}\nIt has: {choices}.")
    return max((path for path in arrays if path in found), key=lambda path: arrays[path].nbytes)


def _queries(variable: Variable, kinds: Kinds) -> dict[str, list[int]]:
    """The shape that each reads, from the first cell."""

    def box(steps: int, side: int) -> list[int]:
        wanted = [steps if n == kinds.series else side if n in kinds.spatial else 1 for n in range(len(variable.shape))]
        return list(map(min, wanted, variable.shape))

    everything = max(variable.shape)
    return {"series": box(everything, 1), "map": box(1, everything), "window": box(WINDOW_STEPS, WINDOW_SIDE)}


def _costs(
    name: str, variable: Variable, kinds: Kinds, edges: Sequence[Array], item: int, is_plain: bool
) -> dict[str, Any]:
    shape = [int(np.diff(along).max()) for along in edges]
    row: dict[str, Any] = {"name": name, "shape": shape, "chunk_bytes": prod(shape) * item, "contiguous": is_plain}
    for query, box in _queries(variable, kinds).items():
        touched = [int(np.searchsorted(along, length)) for along, length in zip(edges, box, strict=True)]
        reads, cells = prod(touched), prod(int(along[count]) for along, count in zip(edges, touched, strict=True))
        if is_plain:  # only the wanted bytes are read, in one range for each unbroken run
            broken = max((axis for axis, length in enumerate(box) if length < shape[axis]), default=0)
            reads, cells = prod(box[:broken]) * prod(touched[broken:]), prod(box)
        row[query] = {"reads": reads, "bytes": cells * item}
    return row


def _samples(dataset: Dataset, target: Target, kinds: Kinds) -> list[Array]:
    """Three boxes along the diagonal, as they would be stored."""
    variable, reader = target.variable, Reader(dataset.sources, dataset.chunks)
    box = [min(size, _SAMPLE_STEPS) if axis == kinds.series else 1 for axis, size in enumerate(variable.shape)]
    spread = kinds.spatial or [0]
    side = int(
        (_SAMPLE_BYTES / target.storing.dtype.itemsize / (prod(box) if kinds.spatial else 1)) ** (1 / len(spread))
    )
    for axis in spread:
        box[axis] = min(side, variable.shape[axis])
    corners = {tuple((size - n) * k // 4 for size, n in zip(variable.shape, box, strict=True)) for k in (1, 2, 3)}
    samples = []
    for corner in sorted(corners):
        key = [range(first, first + n) for first, n in zip(corner, box, strict=True)]
        values = reader.outer(variable, key) if variable.values is None else variable.values[np.ix_(*key)]
        samples.append(np.ascontiguousarray(target.storing.convert(values)[0]))
    return samples


def _measure(name: str, samples: Sequence[Array]) -> dict[str, Any]:
    codec, plain = parse_codec(name), sum(sample.nbytes for sample in samples)

    def timed(work: Callable[[], list[Any]]) -> tuple[list[Any], float]:
        """The better of two runs, as the first loads the library."""
        seconds = []
        for _ in range(2):
            start, result = perf_counter(), work()
            seconds.append(perf_counter() - start)
        return result, plain / max(min(seconds), 1e-9)

    encoded, writing = timed(lambda: [bytes(codec.encode(s.reshape(-1).view(np.uint8), s.itemsize)) for s in samples])
    _, reading = timed(lambda: [codec.decode(memoryview(data)) for data in encoded])
    return {"codec": str(codec), "ratio": plain / sum(map(len, encoded)), "write_speed": writing, "read_speed": reading}
