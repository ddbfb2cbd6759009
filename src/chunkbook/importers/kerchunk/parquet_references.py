"""kerchunk's references as Parquet.

The store's .zmetadata holds the documents and a `record_size`. Chunk n of an array, in C order, is row
`n % record_size` of its file `refs.{n // record_size}.parq`, which kerchunk calls a record.
"""

import json
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.importers.common.arrays import ZarrArray
from chunkbook.importers.common.dataset import make_dataset
from chunkbook.importers.common.keys import read_optional
from chunkbook.importers.common.references import (
    FILE,
    WHOLE_FILE,
    ChunkReferences,
    InlineChunks,
    Numbering,
    stack_rows,
)
from chunkbook.importers.kerchunk.reference_values import inline_bytes, referred_file
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset
from chunkbook.parallel.threads import REMOTE_THREADS, in_threads
from chunkbook.storage import locations, trees

_MAX_RECORDS = 1 << 17
_NULL = -1
"""Stands for a null in a column of positions."""


def load_parquet(root: str, zmetadata: Mapping[str, Any]) -> Dataset:
    """Return the dataset that the Parquet store at `root` describes, given its parsed .zmetadata."""
    documents = {}
    for key, document in zmetadata["metadata"].items():
        documents[key] = json.loads(document) if isinstance(document, str) else document
    record_size = zmetadata["record_size"]
    if type(record_size) is not int or record_size < 1:
        raise FormatError(f"damaged: its record_size is {record_size!r}")
    return make_dataset(root, documents, partial(_find_references, root, record_size))


def _find_references(root: str, record_size: int, array: ZarrArray) -> ChunkReferences:
    chunk_count = prod(array.grid)
    first_chunks = range(0, chunk_count, record_size)
    if len(first_chunks) > _MAX_RECORDS:
        raise UnsupportedError(f"its references are spread over {len(first_chunks):,} files")
    keys = [f"{array.prefix}refs.{number}.parq" for number in range(len(first_chunks))]
    records = in_threads(partial(read_optional, root), keys, REMOTE_THREADS if locations.is_url(root) else 1)

    parser = _RecordParser(record_size)
    blocks = []
    with closing(records):
        for key, first_chunk, data in zip(keys, first_chunks, records, strict=True):
            if data is not None:  # kerchunk writes no record whose chunks are all unwritten
                chunks = range(first_chunk, min(first_chunk + record_size, chunk_count))
                blocks.append(parser.rows(key, data, chunks))

    # For GDAL a relative path starts beside the records.
    referrers = [trees.below(root, f"{array.prefix}refs.0.parq"), root]
    files = [referred_file(path, referrers) for path in parser.file_paths.items()]
    return ChunkReferences(stack_rows(blocks), files, parser.inline.joined())


class _RecordParser:
    """Parses the records of one array. Only distinct paths and inline chunks become Python objects."""

    def __init__(self, record_size: int) -> None:
        self._record_size = record_size
        self.file_paths = Numbering[str]()
        self.inline = InlineChunks()

    def rows(self, key: str, data: bytes, chunk_numbers: range) -> Array:
        """Return the references in one record, which stands for these chunks. The last record may be padded."""
        blocks = []
        try:
            file = pq.ParquetFile(pa.BufferReader(data))
            self._check_record(key, file, len(chunk_numbers))
            for batch in file.iter_batches(use_threads=False):
                batch = batch.slice(0, len(chunk_numbers))
                blocks.append(self._batch_rows(batch, chunk_numbers.start))
                chunk_numbers = chunk_numbers[len(batch) :]
                if not chunk_numbers:
                    return stack_rows(blocks)
        except (pa.ArrowException, OSError) as error:
            raise FormatError(f"damaged: {key} is no table of references ({error})") from error
        raise FormatError(f"damaged: {key} lacks the rows of {len(chunk_numbers):,} chunks")

    def _check_record(self, key: str, file: pq.ParquetFile, chunk_count: int) -> None:
        """Refuse a record whose chunks would pass for unwritten ones, or would be put in the wrong places."""
        if {"path", "raw"}.isdisjoint(file.schema_arrow.names):
            raise FormatError(f"damaged: {key} is no table of references (it has neither 'path' nor 'raw')")
        row_count = file.metadata.num_rows
        if not chunk_count <= row_count <= self._record_size:
            raise FormatError(f"damaged: {key} has {row_count:,} rows for {chunk_count:,} chunks")

    def _batch_rows(self, batch: pa.RecordBatch, first_chunk: int) -> Array:
        distinct_paths, path_positions = _distinct_values(_column(batch, "path", pa.string()))
        file_numbers = [self.file_paths.number(path) if path else _NULL for path in distinct_paths]
        files = np.array([*file_numbers, _NULL])[path_positions]  # a null's position picks the last item
        offsets = _column(batch, "offset", pa.int64()).fill_null(0).to_numpy()
        sizes = _column(batch, "size", pa.int64()).fill_null(0).to_numpy()
        lengths = np.where((offsets == 0) & (sizes == 0), WHOLE_FILE, sizes)
        rows = np.column_stack([first_chunk + np.arange(len(batch)), files, offsets, lengths])

        distinct_chunks, chunk_positions = _distinct_values(_column(batch, "raw", pa.binary()))
        is_inline = chunk_positions != _NULL
        if distinct_chunks:
            places = np.array([self.inline.add(inline_bytes(chunk)) for chunk in distinct_chunks])
            rows[is_inline, FILE:] = places[chunk_positions[is_inline]]
        return rows[is_inline | (files != _NULL)]


def _column(batch: pa.RecordBatch, name: str, arrow_type: pa.DataType) -> pa.Array:
    """Return a column in the given type. A writer may leave out one that would be all nulls."""
    if name not in batch.schema.names:
        return pa.nulls(len(batch), arrow_type)
    return batch.column(name).cast(arrow_type)


def _distinct_values(column: pa.Array) -> tuple[list[Any], Array]:
    """Return the distinct values of a column, and the position of each row's value among them, or _NULL."""
    encoded = column.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.fill_null(_NULL).to_numpy()
