"""Chunk and shard shapes: from a strategy, or from sizes."""

from collections.abc import Mapping, Sequence
from math import log2, prod
from typing import NamedTuple, TypeAlias

from chunkbook.cf import naming, times
from chunkbook.errors import UsageError
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset, Variable

STRATEGIES = ("timeseries", "maps", "balanced")
Sizes: TypeAlias = str | Mapping[str, int] | Sequence[int]
Shape: TypeAlias = tuple[int, ...]

_CHUNK_BYTES, _MAP_BYTES, _SHARD_BYTES = 20 << 20, 32 << 20, 128 << 20


class Kinds(NamedTuple):
    """A variable's axes by what people select along them."""

    series: int | None
    spatial: list[int]


def axis_kinds(dataset: Dataset, variable: Variable) -> Kinds:
    labels = {join.dim: join.label for join in dataset.report.joins}

    def is_time(dim: str) -> bool:
        label = dataset.variables.get(labels.get(dim) or dim)
        return "time" in paths.leaf(dim).lower() or (label is not None and times.is_time(label.attrs))

    timed = [axis for axis, dim in enumerate(variable.dims) if is_time(dim)]
    leading = range(len(variable.dims) - 2)
    series = max(timed or leading, key=lambda axis: variable.shape[axis], default=None)
    return Kinds(series, [axis for axis in range(len(variable.dims)) if axis != series][-2:])


def parse_sizes(flag: str, given: Sizes, dataset: Dataset, words: Sequence[str]) -> Sizes:
    """One of `words`, sizes by dimension, or sizes by position."""
    if isinstance(given, str) and given in words:
        return given
    remedy = f"Use {', '.join(words)}, or sizes such as time=30,y=512,x=512 (-1 is the whole axis)."
    try:
        items = [item.partition("=") for item in given.split(",")] if isinstance(given, str) else []
        sizes: Mapping[str, int] | Sequence[int]
        if isinstance(given, Mapping) or (items and all(equals for _, equals, _ in items)):
            pairs = given.items() if isinstance(given, Mapping) else [(name.strip(), n) for name, _, n in items]
            sizes = {name: int(n) for name, n in pairs}
        else:
            sizes = [int(n) for n in (given.split(",") if isinstance(given, str) else given)]
    except (ValueError, TypeError):
        raise UsageError(f"{flag} cannot be {given!r}\n{remedy}") from None
    if any(n == 0 or n < -1 for n in (sizes.values() if isinstance(sizes, Mapping) else sizes)):
        raise UsageError(f"{flag} cannot be {given!r}\n{remedy}")
    known = f"The dimensions are: {', '.join(map(paths.shown, dataset.sizes()))}."
    if isinstance(sizes, Mapping):
        if unknown := [name for name in sizes if not naming.matching(dataset.sizes(), [name])]:
            raise UsageError(f"{flag}: there is no dimension {unknown[0]!r}\n{known}")
    elif all(len(variable.dims) != len(sizes) for variable in dataset.variables.values()):
        raise UsageError(f"{flag}: no variable has {len(sizes)} dimensions\n{known}")
    return sizes


def chunk_shape(dataset: Dataset, variable: Variable, wanted: Sizes, item: int) -> Shape:
    shape = [max(length, 1) for length in variable.shape]
    if not isinstance(wanted, str):
        if sizes := _sizes(variable, wanted, shape):
            return tuple(map(min, sizes, shape))
        wanted = "balanced"
    series, spatial = axis_kinds(dataset, variable)
    cells = max((_MAP_BYTES if wanted == "maps" else _CHUNK_BYTES) // item, 1)
    chunks, steps, area = [1] * len(shape), 1, prod(shape[axis] for axis in spatial)
    if series is not None and (wanted == "timeseries" or len(shape) == 1):
        steps = min(shape[series], cells)
    elif series is not None and wanted == "balanced":
        # As many reads for a series as for a map.
        steps = min(max(round(shape[series] / (shape[series] * area / cells) ** 0.5), 1), shape[series], cells)
    side = cells // steps
    for n, axis in enumerate(sorted(spatial, key=shape.__getitem__) if area > side else ()):
        chunks[axis] = min(2 ** int(log2(max(side ** (1 / (len(spatial) - n)), 1))), shape[axis])
        side = chunks[axis] if chunks[axis] < shape[axis] else side // chunks[axis]  # square, where there is room
    for axis in spatial if area <= cells // steps else ():
        chunks[axis] = shape[axis]
    if series is not None:
        chunks[series] = steps
    return tuple(chunks)


def shard_shape(variable: Variable, chunks: Shape, wanted: Sizes, item: int) -> Shape | None:
    whole = [-(-max(length, 1) // chunk) * chunk for length, chunk in zip(variable.shape, chunks, strict=True)]
    if isinstance(wanted, str):
        shards = list(chunks)
        while growing := [
            n for n in range(len(shards)) if shards[n] < whole[n] and 2 * prod(shards) * item <= _SHARD_BYTES
        ]:
            axis = min(reversed(growing), key=lambda n: shards[n] // chunks[n])
            shards[axis] = min(2 * shards[axis], whole[axis])
    else:
        sizes = _sizes(variable, wanted, whole, default=chunks) or list(chunks)
        shards = [
            limit if size >= length else size for size, length, limit in zip(sizes, variable.shape, whole, strict=True)
        ]
    for dim, shard, chunk in zip(variable.dims, shards, chunks, strict=True):
        if shard % chunk:
            raise UsageError(
                f"--shards: {paths.shown(dim)}={shard} is not a multiple of its chunks of {chunk}\nChange either."
            )
    return None if tuple(shards) == chunks else tuple(shards)


def _sizes(
    variable: Variable, wanted: Mapping[str, int] | Sequence[int], whole: Sequence[int], default: Shape | None = None
) -> list[int] | None:
    """None if the sizes say nothing of this variable."""
    if isinstance(wanted, Mapping):
        given = [next((n for name, n in wanted.items() if paths.matches(dim, name)), None) for dim in variable.dims]
    else:
        given = list(wanted) if len(wanted) == len(variable.dims) else []
    if not any(given):
        return None
    return [whole[axis] if n == -1 else n or (default or whole)[axis] for axis, n in enumerate(given)]
