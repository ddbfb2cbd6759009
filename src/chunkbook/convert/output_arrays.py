"""The arrays of a converted store."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf.packing import missing_value
from chunkbook.cf.roles import find_roles
from chunkbook.convert.compression import Compression
from chunkbook.convert.packing import OutputEncoding, output_encoding, parse_packings
from chunkbook.convert.shapes import STRATEGIES, Shape, Sizes, chunk_shape, parse_sizes, shard_shape
from chunkbook.errors import ChunkbookError, UsageError
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset, Encoding, Variable
from chunkbook.spelling import option
from chunkbook.zarr_view import ArraySpec
from chunkbook.zarr_view.attributes import default_value, is_zarr_name, split_fill_value
from chunkbook.zarr_view.refusals import advice_to_drop
from chunkbook.zarr_view.time_attrs import with_decodable_times

_MAX_CHUNK_BYTES = 2**31 - 1024
"""Blosc takes no more."""
_ONE_CHUNK_COORDINATE_BYTES = 16 << 20


class OutputArray(NamedTuple):
    """One variable, and the Zarr array that it is to become.

    Attributes:
        path: The variable's path.
        variable: The variable, as the recipe has it.
        encoding: How its values are stored.
        chunks: The shape of a chunk.
        shards: The shape of a shard, or None.
    """

    path: str
    variable: Variable
    encoding: OutputEncoding
    chunks: Shape
    shards: Shape | None

    @property
    def unit(self) -> Shape:
        """The shape that is written as one file or object: a shard, or else a chunk."""
        return self.shards or self.chunks

    @property
    def is_numeric(self) -> bool:
        """Whether it holds numbers, and not text or compounds."""
        return self.encoding.dtype.kind in "iufc"

    @property
    def lacks_missing_value(self) -> bool:
        """Whether it holds integers of which none means missing, so that Zarr 3's fill value may be a real one."""
        dtype = self.encoding.dtype
        return dtype.kind in "iu" and missing_value(Encoding(dtype), self.encoding.attrs) is None

    def spec(self, compression: Compression) -> ArraySpec:
        """Return what the store's metadata says of it."""
        dtype = self.encoding.dtype
        fill_value, attrs = split_fill_value(self.encoding.attrs, dtype)
        return ArraySpec(
            path=self.path,
            dims=self.variable.dims,
            shape=self.variable.shape,
            dtype=_zarr_type(dtype),
            chunks=self.chunks,
            codecs=compression.for_zarr(dtype.itemsize if self.is_numeric else 1),
            attrs=attrs,
            fill_value=fill_value,
            default_value=default_value(dtype, self.encoding.attrs) if self.is_numeric else None,
            shards=self.shards,
        )


def _zarr_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Text has any length, numbers are little-endian, and compounds have no padding."""
    if dtype.kind in "OU":
        return np.dtype(object)
    if dtype.names:
        return np.dtype([(name, dtype[name].newbyteorder("<")) for name in dtype.names])
    return dtype.newbyteorder("<")


def data_variables(dataset: Dataset) -> list[str]:
    """Return the paths of the variables that are not coordinates, bounds or the like."""
    roles = find_roles(dataset.variables, dataset.groups)
    return [path for path in dataset.variables if roles.is_data(path)]


def output_arrays(dataset: Dataset, chunks: Sizes, shards: Sizes | None, pack: Sequence[str]) -> list[OutputArray]:
    """Return an array for each variable, given the options of these names. Raises if Zarr cannot hold one."""
    for path in [*dataset.groups, *dataset.variables]:
        if not is_zarr_name(path):
            raise ChunkbookError(f"{paths.shown(path)!r} cannot be a name in a Zarr store\nRename it or drop it.")
    chunks = parse_sizes("chunks", chunks, dataset, STRATEGIES)
    if shards is not None:
        shards = parse_sizes("shards", shards, dataset, ["auto"])
    data_paths = data_variables(dataset)
    packings = parse_packings(pack, dataset, data_paths)
    arrays = []
    for path, variable in dataset.variables.items():
        _check_compound(path, variable.encoding.dtype)
        encoding = output_encoding(variable, packings.get(path))
        encoding = encoding._replace(attrs=with_decodable_times(dataset, path, encoding.dtype, encoding.attrs))
        array = OutputArray(path, variable, encoding, tuple(max(length, 1) for length in variable.shape), None)
        is_coordinate = path not in data_paths and variable.values is not None
        if not is_coordinate or variable.nbytes > _ONE_CHUNK_COORDINATE_BYTES:
            array = _chunked(dataset, array, chunks, shards)
        arrays.append(array)
    return arrays


def _check_compound(path: str, dtype: np.dtype[Any]) -> None:
    if any(dtype[field].kind not in "iufcS" for field in dtype.names or ()):
        name = paths.shown(path)
        raise ChunkbookError(
            f"{name!r} is a compound with text, arrays or compounds in it, which Zarr cannot hold\n"
            f"Leave it out with {advice_to_drop([name])}."
        )


def _chunked(dataset: Dataset, array: OutputArray, chunks: Sizes, shards: Sizes | None) -> OutputArray:
    itemsize = array.encoding.dtype.itemsize
    shape = chunk_shape(dataset, array.variable, chunks, itemsize)
    if prod(shape) * itemsize > _MAX_CHUNK_BYTES:
        raise UsageError(
            f"{option('chunks')}: a chunk of {paths.shown(array.path)!r} would be {shape}, more than 2 GB\n"
            "Give a size for each long dimension; those not named are taken whole."
        )
    if shards and array.is_numeric:
        return array._replace(chunks=shape, shards=shard_shape(array.variable, shape, shards, itemsize))
    return array._replace(chunks=shape)
