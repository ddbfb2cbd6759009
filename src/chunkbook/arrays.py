"""A dataset's variables as xarray's lazy arrays."""

import copy
import uuid
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from xarray.backends import AbstractDataStore, BackendArray, StoreBackendEntrypoint
from xarray.core import indexing

from chunkbook.cf import naming
from chunkbook.cf.packing import unpacked_dtype
from chunkbook.errors import UsageError
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset, Encoding, Variable
from chunkbook.model.layout import Packing, native
from chunkbook.read.reader import Reader

if TYPE_CHECKING:
    from chunkbook.building.lazy.reading import LazyReader


def _reader(dataset: Dataset) -> "Reader | LazyReader":
    if dataset.assumptions is None:
        return Reader(dataset.sources, dataset.chunks)
    from chunkbook.building.lazy.reading import LazyReader

    return LazyReader(dataset)


class _LazyArray(BackendArray):
    def __init__(self, reader: "Reader | LazyReader", variable: Variable) -> None:
        self._reader, self._variable = reader, variable
        self.shape, self.dtype = variable.shape, variable.encoding.dtype

    def __deepcopy__(self, memo: object) -> "_LazyArray":
        return self  # it never changes

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Array:
        cells = [_cells(index, length) for index, length in zip(key.tuple, self.shape, strict=True)]
        if not isinstance(key, indexing.VectorizedIndexer):
            values = self._reader.outer(self._variable, cells)
            return values.squeeze(tuple(n for n, index in enumerate(key.tuple) if isinstance(index, int | np.integer)))
        # The arrays' shared shape comes first, then an axis for each slice.
        rank = max((index.ndim for index in cells if not isinstance(index, range)), default=0)
        sliced = [axis for axis, index in enumerate(cells) if isinstance(index, range)]
        points = [
            np.array(index).reshape([1] * rank + [len(index) if other == axis else 1 for other in sliced])
            if isinstance(index, range)
            else index.reshape(index.shape + (1,) * len(sliced))
            for axis, index in enumerate(cells)
        ]
        return self._reader.points(self._variable, points)


def _cells(index: Any, length: int) -> range | Array:
    if isinstance(index, slice):
        return range(length)[index]
    if np.size(index) and not -length <= np.min(index) <= np.max(index) < length:
        raise IndexError(f"index {index} is out of bounds for an axis of length {length}")
    if isinstance(index, np.ndarray):
        return np.where(index < 0, index + length, index)
    return range(index % length, index % length + 1)


class Opened:
    """A dataset that xarray is opening."""

    def __init__(self, dataset: Dataset, location: str | None) -> None:
        self._dataset, self._location = dataset, location
        self._reader = _reader(dataset)
        self._token = uuid.uuid4().hex
        self._in_group: dict[str, dict[str, Variable]] = {group: {} for group in dataset.groups}
        for path, variable in dataset.variables.items():
            self._in_group.setdefault(paths.parent(path), {})[paths.leaf(path)] = variable

    def __dask_tokenize__(self) -> str:
        return self._token

    def groups_below(self, group: str | None) -> dict[str, str]:
        """Each group's path, by its name in a tree that starts at `group`."""
        top = self._existing(group)
        below = [path for path in self._in_group if paths.is_within(path, top)]
        return {path.removeprefix(top).lstrip("/") or "." if group else path: path for path in below}

    def group(
        self, group: str | None, drop_variables: str | Iterable[str] | None = None, **decoding: Any
    ) -> xr.Dataset:
        path = self._existing(group)
        variables = self._in_group[path]
        names = naming.dimension_names(variables.values())
        dropped = {drop_variables} if isinstance(drop_variables, str) else set(drop_variables or ())
        store = _Store(
            {name: self._variable(name, variable, names) for name, variable in variables.items()},
            copy.deepcopy(dict(self._dataset.groups.get(path, {}))),
            {"unlimited_dims": {names[dim] for dim in self._dataset.unlimited if dim in names}},
        )
        decoded = StoreBackendEntrypoint().open_dataset(store, drop_variables=dropped, **decoding)
        for name in variables.keys() & map(str, decoded.variables) if self._dataset.assumptions is None else ():
            if unpacking := _unpacking(variables[name], decoded.variables[name]):
                lazy: Any = indexing.LazilyIndexedArray(_LazyArray(self._reader, unpacking))
                decoded.variables[name].data = lazy
        return decoded

    def _existing(self, group: str | None) -> str:
        path = paths.absolute(group or "/")
        if path not in self._in_group:
            raise UsageError(f"the recipe has no group {group!r}\nIt has: {', '.join(self._in_group)}.")
        return path

    def _variable(self, name: str, variable: Variable, names: dict[str, str]) -> xr.Variable:
        dims, dtype = [names[dim] for dim in variable.dims], variable.encoding.dtype
        attrs = {key: copy.copy(value) for key, value in variable.attrs.items()}
        encoding: dict[str, Any] = {"dtype": dtype, "original_shape": variable.shape}
        if self._location:
            encoding["source"] = self._location
        if "least_significant_digit" in attrs:  # as the netcdf4 engine has it
            encoding["least_significant_digit"] = attrs.pop("least_significant_digit")
        if variable.enum:
            metadata = {"enum": dict(variable.enum), "enum_name": f"{name}_enum"}
            encoding["dtype"] = np.dtype(dtype, metadata=metadata)
        if dtype.kind == "S" and "_FillValue" in attrs:
            attrs["_FillValue"] = np.bytes_(attrs["_FillValue"])
        if variable.values is None:
            data: Any = indexing.LazilyIndexedArray(_LazyArray(self._reader, variable))
            encoding |= _compression(variable)
            encoding["preferred_chunks"] = dict(zip(dims, map(_block_lengths, variable.blocks), strict=True))
        elif dtype.kind == "O":
            data, encoding["dtype"] = (variable.values.astype(np.dtype(object, metadata={"element_type": str})), str)
        else:
            data = variable.values.copy()
        return xr.Variable(dims, data, attrs, encoding)


def _unpacking(variable: Variable, decoded: xr.Variable) -> Variable | None:
    """The variable as xarray has decoded it, where the reader gets the very same numbers.

    xarray unpacks a whole result on one thread, and the reader each chunk on all.
    """
    dtype, packing = variable.encoding.dtype, Packing(variable.attrs)
    is_simple = dtype.kind in "iu" and dtype.itemsize <= 2 and packing.is_scaled and packing.is_usable
    if not is_simple or "_Unsigned" in packing.attrs or not variable.layouts or isinstance(decoded, xr.IndexVariable):
        return None
    is_unpacked = packing.attrs.keys() <= decoded.encoding.keys() and decoded.dtype == unpacked_dtype(dtype, packing)
    if not is_unpacked or any(native(layout.dtype) != dtype for layout in variable.layouts):
        return None
    layouts = tuple(replace(layout, packing=packing) for layout in variable.layouts)
    return replace(variable, encoding=Encoding(decoded.dtype, unpack=True), attrs={}, layouts=layouts)


def _compression(variable: Variable) -> dict[str, Any]:
    """So that to_netcdf compresses what was compressed."""
    if not variable.layouts or not variable.shape or 0 in variable.shape:
        return {}
    layout, names = variable.layouts[0], {codec.name for codec in variable.layouts[0].codecs}
    if layout.chunks is None or "deflate" not in names:
        return {}
    return {"zlib": True, "shuffle": "shuffle" in names, "chunksizes": tuple(map(min, layout.chunks, variable.shape))}


def _block_lengths(runs: tuple[tuple[int, int], ...]) -> int | tuple[int, ...]:
    """One number where the blocks are regular, so that opening does not grow with their count."""
    regular = len(runs) == 1 or (len(runs) == 2 and runs[1][1] == 1 and runs[1][0] < runs[0][0])
    return max(runs[0][0], 1) if regular else tuple(length for length, count in runs for _ in range(count))


class _Store(AbstractDataStore):
    def __init__(self, variables: dict[str, xr.Variable], attrs: dict[str, Any], encoding: dict[str, Any]) -> None:
        self._variables, self._attrs, self._encoding = variables, attrs, encoding

    def get_variables(self) -> dict[str, xr.Variable]:
        return self._variables

    def get_attrs(self) -> dict[str, Any]:
        return self._attrs

    def get_encoding(self) -> dict[str, Any]:
        return self._encoding
