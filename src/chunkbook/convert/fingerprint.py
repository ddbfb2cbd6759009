"""Telling whether an unfinished store is this conversion's."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from chunkbook.errors import SourceError
from chunkbook.model.dataset import Dataset
from chunkbook.storage import locations
from chunkbook.storage.opening import open_handle


def fingerprint(dataset: Dataset, documents: Mapping[str, bytes]) -> str:
    """Work is taken up again only if it would come out the same."""
    digest = hashlib.sha256(b"".join(document for _, document in sorted(documents.items())))
    for source in dataset.sources:
        # The checksum covers only samples of plain data, so the file's present time counts too.
        stamp = source.stamp
        if not locations.is_url(source.location):
            with suppress(SourceError), open_handle(source.location) as handle:
                stamp = handle.stamp()
        digest.update(repr((source.location, stamp, source.checksum)).encode())
    for variable in dataset.variables.values():
        for column in variable.pieces.get() if variable.pieces else [np.asarray(variable.values)]:
            digest.update(
                repr(column.tolist()).encode() if column.dtype.hasobject or column.dtype.names else column.tobytes()
            )
    return digest.hexdigest()[:24]
