"""A store's metadata, made by the zarr library in the form that xarray reads."""

import warnings
from collections.abc import Sequence
from typing import Any

import zarr

from chunkbook.cf import naming
from chunkbook.convert.compression import Compression
from chunkbook.convert.targets import Target
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset
from chunkbook.zarr_view.attributes import marker_for_xarray, plain_attrs, take_marker


def make_metadata(
    dataset: Dataset, targets: Sequence[Target], codec: Compression, zarr_format: Any
) -> dict[str, bytes]:
    """Every metadata document by its key, the consolidated one included."""
    documents: dict[str, Any] = {}
    store = zarr.storage.MemoryStore(documents)
    with warnings.catch_warnings(action="ignore"):  # about parts of Zarr 3 that are in use but not yet standard
        for path, attrs in dataset.groups.items():
            zarr.create_group(store, path=path[1:], zarr_format=zarr_format, attributes=plain_attrs(attrs))
        for group in dict.fromkeys(paths.parent(target.path) for target in targets):
            members = [target for target in targets if paths.parent(target.path) == group]
            names = naming.dimension_names(target.variable for target in members)
            for target in members:
                dims = [names[dim] for dim in target.variable.dims]
                _create(store, target, target.variable.shape, dims, codec, zarr_format)
        zarr.consolidate_metadata(store, zarr_format=zarr_format)
    return {key: document.to_bytes() for key, document in documents.items()}


def encode_by_zarr(target: Target, values: Array, codec: Compression, zarr_format: int) -> bytes:
    """One chunk of text or compounds, whose encodings are zarr's business."""
    documents: dict[str, Any] = {}
    with warnings.catch_warnings(action="ignore"):
        dims = [f"axis{n}" for n in range(values.ndim)]
        array = _create(zarr.storage.MemoryStore(documents), target, target.chunks, dims, codec, zarr_format)
        array[tuple(map(slice, values.shape))] = values
    return documents[chunk_key(target, (0,) * values.ndim, zarr_format)].to_bytes()


def chunk_key(target: Target, cell: Sequence[int], zarr_format: int) -> str:
    name = "/".join(["c", *map(str, cell)]) if zarr_format == 3 else ".".join(map(str, cell)) or "0"
    return f"{target.path[1:]}/{name}"


def _create(
    store: Any, target: Target, shape: Sequence[int], dims: list[str], codec: Compression, zarr_format: Any
) -> Any:
    dtype, attrs = target.storing.dtype, dict(target.storing.attrs)
    marker = take_marker(attrs, dtype)
    options: dict[str, Any] = {"fill_value": marker}
    if zarr_format == 2:
        attrs["_ARRAY_DIMENSIONS"] = dims
    else:
        options = {"dimension_names": dims, "fill_value": target.fill if dtype.kind in "iufc" else None}
        if marker is not None and dtype.kind in "iufc":  # xarray refuses a store with one for text
            attrs["_FillValue"] = marker_for_xarray(marker)
    return zarr.create_array(
        store,
        name=target.path[1:],
        shape=tuple(shape),
        dtype=str if dtype.kind in "OU" else dtype.newbyteorder("<"),
        chunks=target.chunks,
        shards=target.shards,
        compressors=codec.for_zarr(zarr_format, dtype.itemsize if dtype.kind in "iufc" else 1),
        zarr_format=zarr_format,
        attributes=plain_attrs(attrs),
        config={"write_empty_chunks": True},
        **options,
    )
