"""The arrays of a converted store."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf.packing import missing_value
from chunkbook.cf.roles import find_roles
from chunkbook.convert.shapes import STRATEGIES, Shape, Sizes, chunk_shape, parse_sizes, shard_shape
from chunkbook.convert.storing import Storing, parse_packs, storing_of
from chunkbook.errors import ChunkbookError, UsageError
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset, Encoding, Variable
from chunkbook.zarr_view.attributes import is_zarr_name

_LARGEST_CHUNK = 2**31 - 1024
_ONE_CHUNK_COORDINATE = 16 << 20


class Target(NamedTuple):
    path: str
    variable: Variable
    storing: Storing
    chunks: Shape
    shards: Shape | None

    @property
    def unit(self) -> Shape:
        """What is written as one object."""
        return self.shards or self.chunks

    @property
    def fill(self) -> Any:
        """The array's fill value, for numbers. GDAL takes it as nodata, so it is never a likely 0."""
        dtype = self.storing.dtype
        if (marker := missing_value(Encoding(dtype), self.storing.attrs)) is not None:
            return dtype.type(marker)
        return dtype.type(np.iinfo(dtype).min or np.iinfo(dtype).max)


def data_variables(dataset: Dataset) -> list[str]:
    roles = find_roles(dataset.variables, dataset.groups)
    return [path for path in dataset.variables if roles.is_data(path)]


def make_targets(dataset: Dataset, chunks: Sizes, shards: Sizes | None, pack: Sequence[str]) -> list[Target]:
    for path in [*dataset.groups, *dataset.variables]:
        if not is_zarr_name(path):
            raise ChunkbookError(f"{paths.shown(path)!r} cannot be a name in a Zarr store\nRename it or drop it.")
    chunks = parse_sizes("--chunks", chunks, dataset, STRATEGIES)
    shards = None if shards is None else parse_sizes("--shards", shards, dataset, ["auto"])
    data = data_variables(dataset)
    packs, targets = parse_packs(pack, dataset, data), []
    for path, variable in dataset.variables.items():
        storing = storing_of(variable, packs.get(path))
        item, fields = storing.dtype.itemsize, [storing.dtype[name] for name in storing.dtype.names or ()]
        if any(field.kind not in "iufcS" for field in fields):
            name = paths.shown(path)
            raise ChunkbookError(
                f"{name!r} is a compound with text, arrays or compounds in it, which Zarr cannot hold\n"
                f"Leave it out with --drop {name}."
            )
        if path not in data and variable.values is not None and variable.nbytes <= _ONE_CHUNK_COORDINATE:
            targets.append(Target(path, variable, storing, tuple(max(n, 1) for n in variable.shape), None))
            continue
        shape = chunk_shape(dataset, variable, chunks, item)
        if prod(shape) * item > _LARGEST_CHUNK:
            raise UsageError(
                f"--chunks: a chunk of {paths.shown(path)!r} would be {shape}, more than 2 GB\n"
                "Give a size for each long dimension; those not named are taken whole."
            )
        sharded = shard_shape(variable, shape, shards, item) if shards and storing.dtype.kind in "iufc" else None
        targets.append(Target(path, variable, storing, shape, sharded))
    return targets
