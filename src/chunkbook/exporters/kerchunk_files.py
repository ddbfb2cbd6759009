"""Kerchunk references as a JSON file or a Parquet store."""

import json
import os
from base64 import b64encode
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from chunkbook.exporters import kerchunk, openers
from chunkbook.exporters.addresses import literal, scheme
from chunkbook.exporters.arrays import ZarrArray
from chunkbook.exporters.job import Job
from chunkbook.exporters.kerchunk import Keep, Rows
from chunkbook.model.attrs import Array
from chunkbook.parallel.threads import cores, in_threads
from chunkbook.storage import locations, trees
from chunkbook.storage.write.atomic import write_atomically
from chunkbook.storage.write.folders import folder_atomically, remove_file

PARQUET_MARK = ".zmetadata"
SIDE_ENDING = ".chunks"

_RECORD_ROWS = 10_000
"""GDAL slows down in step with this."""
_RECORD_BYTES = 64 << 20


def write_parquet(job: Job) -> None:
    arrays, output = kerchunk.plan(job), job.request.output
    side_name = f".reencoded{SIDE_ENDING}"
    side = _side_address(job, trees.below(output, side_name))
    size = _RECORD_ROWS if side else _rows_at_once(arrays)
    addresses = pa.array([*job.addresses.literal, side or ""], pa.string())
    with folder_atomically(output, PARQUET_MARK) as folder:
        with open(os.path.join(folder, side_name), "wb") as file:
            keep = kerchunk.appender(file) if side else None
            parts = ((array.path, rows) for array in arrays for rows in kerchunk.rows(job, array, size, keep))
            for _ in in_threads(lambda part: _write_record(folder, *part, size, addresses), parts, cores()):
                pass
        if not (side and job.reencoded):
            os.remove(file.name)
        # With a real .zgroup beside it, xarray.open_zarr would open the folder and find no chunks.
        with open(os.path.join(folder, PARQUET_MARK), "w") as document:
            json.dump({"metadata": kerchunk.metadata(job, arrays), "record_size": size}, document, allow_nan=False)
    job.openers = openers.for_kerchunk(job, arrays)


def _write_record(folder: str, path: str, rows: Rows, size: int, addresses: Any) -> None:
    def picked(choices: Any, numbers: Array) -> Any:
        return choices.take(pa.array(numbers, mask=numbers < 0))

    table = pa.table({
        "path": picked(addresses, rows.address),
        "offset": rows.offset,
        "size": rows.length,
        "raw": picked(pa.array(rows.blobs, pa.large_binary()), rows.blob),
    })  # fmt: skip
    os.makedirs(place := os.path.join(folder, *path.split("/")), exist_ok=True)
    # Once a dictionary outgrows its page, fastparquet reads the rest of the column as missing.
    pq.write_table(
        table,
        os.path.join(place, f"refs.{rows.first // size}.parq"),
        compression="zstd",
        use_dictionary=["path", "raw"],
        dictionary_pagesize_limit=1 << 30,
        store_schema=False,
    )


def write_json(job: Job) -> None:
    arrays = kerchunk.plan(job)
    write_json_arrays(job, arrays, job.request.output)
    job.openers = openers.for_kerchunk(job, arrays)


def write_json_arrays(job: Job, arrays: list[ZarrArray], output: str) -> None:
    overwrite, side_path = job.request.overwrite, output + SIDE_ENDING
    side = _side_address(job, side_path)
    addresses = [json.dumps(address) for address in (*job.addresses.literal, side or "")]
    with write_atomically(output, overwrite) as file, ExitStack() as later:
        opened: list[Keep] = []

        def keep(data: bytes) -> int:
            if not opened:
                opened.append(kerchunk.appender(later.enter_context(write_atomically(side_path, overwrite))))
            return opened[0](data)

        documents = kerchunk.metadata(job, arrays).items()
        entries = [f"{json.dumps(key)}:{json.dumps(json.dumps(value, allow_nan=False))}" for key, value in documents]
        file.write(('{"version":1,"refs":{' + ",\n".join(entries)).encode())
        for array in arrays:
            for rows in kerchunk.rows(job, array, _rows_at_once([array]), keep if side else None):
                file.write("".join(_json_entries(array, rows, addresses)).encode())
        file.write(b"}}\n")
        if opened and overwrite:
            remove_file(output)  # so that the old references never meet the new side file
    if opened:
        job.notes.append(f"what was stored anew is in {locations.shown(side_path)}")


def _json_entries(array: ZarrArray, rows: Rows, addresses: list[str]) -> Iterator[str]:
    kept, prefix = np.flatnonzero(~rows.is_fill), json.dumps(array.path[1:])[:-1]
    positions = np.unravel_index(kept + rows.first, array.grid.in_order(array.grid.counts) or [1])
    keys = map(".".join, zip(*[map(str, along.tolist()) for along in positions], strict=True))
    blobs = [f'"base64:{b64encode(blob).decode()}"' for blob in rows.blobs]
    columns = [column[kept].tolist() for column in (rows.address, rows.offset, rows.length, rows.blob)]
    for key, address, offset, length, blob in zip(keys, *columns, strict=True):
        value = f"[{addresses[address]},{offset},{length}]" if blob < 0 else blobs[blob]
        yield f',\n{prefix}/{key}":{value}'


def _side_address(job: Job, path: str) -> str | None:
    """None where the sources are reached by another protocol, so that new chunks must be inline."""
    address = job.addresses.publish(path)
    return literal(address) if scheme(address) == job.addresses.main_scheme else None


def _rows_at_once(arrays: list[ZarrArray]) -> int:
    largest = max([array.grid.chunk_bytes for array in arrays if array.misfit()], default=1)
    return max(min(_RECORD_ROWS, _RECORD_BYTES // largest), 1)
