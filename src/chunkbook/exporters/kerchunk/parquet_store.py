"""Kerchunk references as a folder of Parquet files, each a record of so many chunks of one array."""

import json
import os
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from chunkbook.errors import UsageError
from chunkbook.exporters.context import ExportContext
from chunkbook.exporters.kerchunk.arrays import metadata, opening_lines, plan
from chunkbook.exporters.kerchunk.rows import (
    CHUNKS_ENDING,
    ROWS_PER_RECORD,
    ReferenceRows,
    file_addresses,
    open_side_file,
    reference_rows,
    rows_that_fit_in_memory,
)
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset
from chunkbook.parallel.threads import cores, in_threads
from chunkbook.storage import locations, trees
from chunkbook.storage.write.opening import open_store
from chunkbook.storage.write.refusals import already_exists
from chunkbook.storage.write.staging import staged_folder
from chunkbook.storage.write.store import StoreKind

_METADATA_KEY = ".zmetadata"
_SIDE_FILE_KEY = f".reencoded{CHUNKS_ENDING}"
_PARQUET_STORE = StoreKind("a kerchunk store", (_METADATA_KEY,))


def has_parquet_store(location: str) -> bool:
    """Return whether a kerchunk store is there. Raises UsageError if something else is."""
    return open_store(location, _PARQUET_STORE).exists()


def check_parquet_output(output: str, overwrite: bool) -> None:
    """Raise UsageError if a Parquet store may not be written there, or would not open under that name."""
    if has_parquet_store(output) and not overwrite:
        raise already_exists(output)
    if ".json" in output:
        raise UsageError(
            f"{locations.shown(output)}: fsspec takes any path with '.json' in it for JSON\n"
            "Choose another name or folder."
        )


def has_shapes_of(store: str, dataset: Dataset) -> bool:
    """Return whether a Parquet store has an array of the right size for each variable that an export keeps."""
    wanted = {path: sorted(variable.shape) for path, variable in dataset.variables.items() if 0 not in variable.shape}
    try:
        documents = json.loads(trees.read_key(store, _METADATA_KEY) or "")["metadata"]
        return all(sorted(documents[f"{path[1:]}/.zarray"]["shape"]) == shape for path, shape in wanted.items())
    except (ValueError, LookupError, TypeError):
        return False


def write_parquet(context: ExportContext) -> None:
    """Write the export as a Parquet store."""
    output = context.request.output
    with staged_folder(output, _PARQUET_STORE, context.request.overwrite) as folder:
        arrays = plan(context)
        with open_side_file(context, os.path.join(folder, _SIDE_FILE_KEY), trees.below(output, _SIDE_FILE_KEY)) as side:
            record_size = ROWS_PER_RECORD if side else rows_that_fit_in_memory(arrays)
            addresses = pa.array(file_addresses(context, side), pa.string())

            def write_record(record: tuple[str, ReferenceRows]) -> None:
                path, rows = record
                name = f"refs.{rows.first // record_size}.parq"
                _write_rows(os.path.join(folder, *path.split("/"), name), rows, addresses)

            records = (
                (array.path, rows) for array in arrays for rows in reference_rows(context, array, record_size, side)
            )
            list(in_threads(write_record, records, cores()))
        # There must be no real .zgroup beside it, or xarray.open_zarr would open the folder and find no chunks.
        with open(os.path.join(folder, _METADATA_KEY), "w") as file:
            json.dump({"metadata": metadata(context, arrays), "record_size": record_size}, file, allow_nan=False)
    context.log.opening_lines = opening_lines(context, arrays)


def _write_rows(path: str, rows: ReferenceRows, addresses: Any) -> None:
    columns = {
        "path": _take_or_null(addresses, rows.file),
        "offset": rows.offset,
        "size": rows.length,
        "raw": _take_or_null(pa.array(rows.inline_data, pa.large_binary()), rows.inline),
    }
    os.makedirs(os.path.dirname(path), exist_ok=True)
    pq.write_table(
        pa.table(columns),
        path,
        compression="zstd",
        use_dictionary=["path", "raw"],
        # Once a dictionary outgrows its page, fastparquet reads the rest of the column as missing.
        dictionary_pagesize_limit=1 << 30,
        store_schema=False,
    )


def _take_or_null(choices: Any, numbers: Array) -> Any:
    return choices.take(pa.array(numbers, mask=numbers < 0))
