"""Hashes of pieces' data. Each is computed once, and kept in the recipe for as long as its file is unchanged."""

import hashlib
from collections.abc import Callable, Iterable
from math import prod
from typing import TypeAlias

import numpy as np

from chunkbook.combine.assemble.piece_reader import PieceReader
from chunkbook.combine.problems import OddFiles, leave_out_advice
from chunkbook.errors import BuildError, SourceError
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.index import Strided
from chunkbook.model.layout import c_strides
from chunkbook.model.pieces import Pieces
from chunkbook.model.source import Source

Digests: TypeAlias = dict[int, dict[str, str]]
"""By the number of a part, what becomes its `Part.digests`."""

_DIGITS = 32
_RANGE_BYTES = 4 << 20


class DigestStore:
    """Gives the hashes of one variable's pieces, and records in `used` all that it was asked for."""

    def __init__(self) -> None:
        self.used: Digests = {}

    def of_values(self, reader: PieceReader, piece: Pieces) -> str:
        """Return a hash of a piece's decoded values."""
        return self.remembered(reader, piece, "values", lambda: hash_values(reader.slabs(piece)))

    def of_stored_bytes(self, reader: PieceReader, piece: Pieces) -> str | None:
        """Return a hash of a piece's bytes as its file stores them, or None unless it is a whole array of a file."""
        number = reader.fragment_of(piece)
        header = reader.fragments.headers[number]
        storage = reader.fragments.storage[number]
        if piece.cells() < prod(header.shape) or header.extent is not None:
            return None
        item_size = header.layout.dtype.itemsize
        if isinstance(storage, np.ndarray):
            lengths_and_masks = storage[:, 1:].tobytes()
            ranges = [(offset, length) for offset, length, _ in storage.tolist() if length]
        elif isinstance(storage, Strided) and storage.strides == c_strides(header.shape, item_size):
            lengths_and_masks = b""
            end = storage.offset + prod(header.shape) * item_size
            ranges = [(start, min(_RANGE_BYTES, end - start)) for start in range(storage.offset, end, _RANGE_BYTES)]
        else:
            return None

        def compute() -> str:
            digest = hashlib.sha256(lengths_and_masks)
            reader.collection.reader.stored_bytes(reader.source_of(piece), ranges, digest.update)
            return digest.hexdigest()[:_DIGITS]

        return self.remembered(reader, piece, "stored", compute)

    def remembered(self, reader: PieceReader, piece: Pieces, what: str, compute: Callable[[], str]) -> str:
        """Return a fact about a piece's data, named `what`. It is computed only if no earlier build has done so.

        Raises:
            BuildError: The piece's file cannot be read.
        """
        number = reader.part_of(piece)
        part = reader.collection.parts[number]
        key = _key(reader, piece, what)
        used = self.used.setdefault(number, {})
        if key not in used:
            try:
                used[key] = part.digests[key] if key in part.digests else compute()
            except SourceError as error:
                cause = f"cannot read {paths.shown(reader.fragments.path)!r}"
                raise BuildError(OddFiles(cause, {part.location: error.cause}, leave_out_advice())) from error
        return used[key]


def hash_values(slabs: Iterable[Array]) -> str:
    """Return a hash that is the same for equal values."""
    digest = hashlib.sha256()
    for slab in slabs:
        digest.update(canonical_bytes(slab))
    return digest.hexdigest()[:_DIGITS]


@np.errstate(invalid="ignore")
def canonical_bytes(values: Array) -> bytes:
    """Return bytes that are equal for equal values: with one kind of NaN and of zero, and no padding in records."""
    if values.dtype.names:
        return b"".join(canonical_bytes(values[name]) for name in values.dtype.names)
    if values.dtype.kind in "OU":
        return repr(values.tolist()).encode()
    if values.dtype.kind in "fc":
        values = np.where(np.isnan(values), np.nan, values + 0)  # adding 0 turns -0.0 into 0.0
    return values.tobytes()


def _key(reader: PieceReader, piece: Pieces, what: str) -> str:
    """Return a name for a fact within its part. It spells out all that the fact depends on, besides the file."""
    window = [piece.origin[0].tolist(), piece.count[0].tolist(), piece.step[0].tolist()]
    encoding = reader.metadata.encoding
    conversion = (encoding.unpack, encoding.time_units, encoding.calendar)
    key = f"{reader.fragments.path} {what} {window} {reader.dims} {encoding.dtype.str} {conversion}"
    part = reader.collection.parts[reader.part_of(piece)]
    if not isinstance(part.origin, Source):  # a recipe has many pieces with the same window
        key += f" {reader.source_of(piece)} {piece.base[0]}"
    return key
