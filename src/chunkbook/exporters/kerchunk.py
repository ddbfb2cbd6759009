"""Kerchunk references: Zarr 2 metadata, and a row for each chunk."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from chunkbook.exporters.arrays import ZarrArray, dimension_names, make_arrays
from chunkbook.exporters.attributes import finite, json_attrs
from chunkbook.exporters.grids import Abilities
from chunkbook.exporters.job import Job
from chunkbook.exporters.references import ANEW, GAP, UNWRITTEN, Slab
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset
from chunkbook.parallel.threads import cores, in_threads

Keep = Callable[[bytes], int]
"""Appends to the side file, and returns the offset."""

_LONGEST_TEXT = 999


class Rows(NamedTuple):
    """Consecutive chunks. Each is a range of `address` or, if that is -1, the bytes `blobs[blob]`."""

    first: int
    address: Array
    """The number of a source. The side file comes after the last."""
    offset: Array
    length: Array
    blob: Array
    blobs: list[bytes]
    is_fill: Array


def plan(job: Job, wanted: list[str] | None = None) -> list[ZarrArray]:
    dataset, reencode = job.dataset, job.request.reencode
    wanted = list(dataset.variables) if wanted is None else wanted
    if empty := [path for path in wanted if 0 in dataset.variables[path].shape]:
        job.warnings.append(f"left out, as GDAL opens no store with an empty array: {_listed(empty)}")
    abilities = Abilities(imagecodecs=True, more_than_gdal=not reencode)
    kept = [path for path in wanted if path not in empty]
    arrays = make_arrays(dataset, kept, abilities, job.addresses.elsewhere(), reencode)
    if unreadable := [array for array in arrays if array.grid.chain.unknown_to_gdal]:
        codecs = ", ".join(dict.fromkeys(name for array in unreadable for name in array.grid.chain.unknown_to_gdal))
        job.warnings.append(
            f"GDAL and R cannot read {_listed([array.path for array in unreadable])}, as GDAL lacks {codecs} "
            "(terra would return zeros); --reencode mends that"
        )
    if long := [a.path for a in arrays if a.dtype.kind == "U" and a.dtype.itemsize // 4 > _LONGEST_TEXT]:
        job.notes.append(f"GDAL cannot open {_listed(long)}, whose text is longer than {_LONGEST_TEXT} characters")
    if any(array.grid.chain.needs_imagecodecs for array in arrays):
        job.notes.append("xarray needs the package imagecodecs-numcodecs for these codecs")
    if turned := [array.path for array in arrays if list(array.grid.order) != sorted(array.grid.order)]:
        job.notes.append(f"the dimensions are in the files' own order for {_listed(turned)}")
    return arrays


def filled(dataset: Dataset) -> list[str]:
    """The variables that a store holds."""
    return [path for path, variable in dataset.variables.items() if 0 not in variable.shape]


def _listed(some: list[str]) -> str:
    return ", ".join(map(paths.shown, some))


def metadata(job: Job, arrays: list[ZarrArray]) -> dict[str, Any]:
    documents: dict[str, Any] = {}
    for path, attrs in job.dataset.groups.items():
        documents[paths.join(path, ".zgroup")[1:]] = {"zarr_format": 2}
        documents[paths.join(path, ".zattrs")[1:]] = json_attrs(attrs)
    for array, names in zip(arrays, dimension_names(arrays), strict=True):
        dims = array.grid.in_order(names)
        documents[f"{array.path[1:]}/.zarray"] = _array_document(array)
        documents[f"{array.path[1:]}/.zattrs"] = {**json_attrs(array.attrs), "_ARRAY_DIMENSIONS": dims}
    return documents


def _array_document(array: ZarrArray) -> dict[str, Any]:
    grid, steps = array.grid, list(array.grid.chain.steps)
    # GDAL knows shuffle only as a filter.
    compressor = steps.pop() if steps and steps[-1]["id"] != "shuffle" else None
    marker = array.marker
    if isinstance(marker, bytes):
        marker = b64encode(marker).decode()
    elif isinstance(marker, np.complexfloating):
        marker = [marker.real.item(), marker.imag.item()]
    elif isinstance(marker, np.number):
        marker = marker.item()
    return {
        "zarr_format": 2,
        "shape": grid.in_order(grid.variable.shape),
        "chunks": grid.in_order(grid.chunks),
        "dtype": array.dtype.str,
        "fill_value": finite(marker),
        "order": "C",
        "filters": steps or None,
        "compressor": compressor,
    }


def appender(file: BinaryIO) -> Keep:
    def keep(data: bytes) -> int:
        offset = file.tell()
        file.write(data)
        return offset

    return keep


def rows(job: Job, array: ZarrArray, size: int, keep: Keep | None) -> Iterator[Rows]:
    """In parts of `size` chunks. With no `keep`, what is stored anew is inline."""
    constants: dict[tuple[int, int], tuple[bytes, bool]] = {}
    for slab in _regrouped(array.slabs(job.request.reencode), size):
        address, offset, length = slab[1:]
        blob, blobs, is_fill = np.full(len(address), -1), list[bytes](), np.zeros(len(address), bool)
        is_constant = (address == GAP) | (address == UNWRITTEN)
        for key in set(zip(address[is_constant].tolist(), offset[is_constant].tolist(), strict=True)):
            if key not in constants:
                value = array.constant(*key)
                same = array.marker is not None and value.tobytes() == np.array(array.marker, array.dtype).tobytes()
                constants[key] = array.encode(value), same
            which = (address == key[0]) & (offset == key[1])
            blob[which], is_fill[which] = len(blobs), constants[key][1]
            blobs.append(constants[key][0])
        referring = np.flatnonzero(address >= 0)
        for row in referring[job.addresses.is_inline[address[referring]]].tolist():
            blob[row] = len(blobs)
            blobs.append(job.addresses.sources[address[row]].data[offset[row] : offset[row] + length[row]])
        offset[referring] += job.addresses.shifts[address[referring]]
        job.references += int((blob[referring] < 0).sum())
        anew = np.flatnonzero(address == ANEW)
        encoded = in_threads(lambda number: array.encode(array.values(number)), (anew + slab.first).tolist(), cores())
        for row, data in zip(anew.tolist(), encoded, strict=True):
            if keep and not array.is_held:
                address[row], offset[row], length[row] = len(job.addresses.sources), keep(data), len(data)
            else:
                blob[row] = len(blobs)
                blobs.append(data)
            if not array.is_held:
                job.reencoded[array.path] = job.reencoded.get(array.path, 0) + len(data)
            job.advance(array.grid.variable.nbytes // array.chunk_count)
        address[blob >= 0], offset[blob >= 0], length[blob >= 0] = -1, 0, 0
        job.advance(array.grid.variable.nbytes * (len(address) - len(anew)) // array.chunk_count)
        yield Rows(slab.first, address, offset, length, blob, blobs, is_fill)


def _regrouped(slabs: Iterator[Slab], size: int) -> Iterator[Slab]:
    first, waiting = 0, np.empty((3, 0), np.int64)
    for slab in slabs:
        waiting = np.concatenate([waiting, np.array(slab[1:])], axis=1)
        while waiting.shape[1] >= size:
            yield Slab(first, *waiting[:, :size])
            first, waiting = first + size, waiting[:, size:]
    if waiting.size:
        yield Slab(first, *waiting)
