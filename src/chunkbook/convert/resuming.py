"""Telling whether an unfinished store is this conversion's, and where its temporary files are."""

import hashlib
import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from chunkbook.convert.planning import CopyPlan
from chunkbook.errors import SourceError
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset
from chunkbook.model.source import Source, Stamp
from chunkbook.storage import locations
from chunkbook.storage.opening import open_handle
from chunkbook.storage.write.folder_store import FolderStore
from chunkbook.storage.write.store import JOB_KEY, PROGRESS, OutputStore

_DIGEST_CHARACTERS = 24


class JobRecord(NamedTuple):
    """What an unfinished store says of the conversion that began it.

    Attributes:
        job: The conversion's fingerprint.
        memory: The options that its plans were made for.
        plans: The plan for each array.
    """

    job: str
    memory: list[Any]
    plans: Sequence[CopyPlan]


def read_record(store: OutputStore) -> JobRecord | None:
    """Return the record of an unfinished store, or None if it has none that can be read."""
    try:
        saved = json.loads(store.get(JOB_KEY) or "")
        return JobRecord(saved["job"], saved["memory"], [CopyPlan(*plan) for plan in saved["plans"]])
    except (ValueError, LookupError, TypeError):
        return None


def write_record(store: OutputStore, record: JobRecord) -> None:
    """Put the record in the unfinished store."""
    store.put(JOB_KEY, [json.dumps(record._asdict()).encode()])


def fingerprint(dataset: Dataset, documents: Mapping[str, bytes]) -> str:
    """Return an id that two conversions share only if they store the same values under the same keys."""
    digest = hashlib.sha256(b"".join(document for _, document in sorted(documents.items())))
    for source in dataset.sources:
        digest.update(repr((source.location, _present_stamp(source), source.checksum)).encode())
    for variable in dataset.variables.values():
        columns = variable.pieces.get() if variable.pieces else [np.asarray(variable.values)]
        for column in columns:
            digest.update(_as_bytes(column))
    return digest.hexdigest()[:_DIGEST_CHARACTERS]


def _present_stamp(source: Source) -> Stamp:
    """The checksum covers only samples of uncompressed data, so a local file's present time counts too."""
    if not locations.is_url(source.location):
        with suppress(SourceError), open_handle(source.location) as handle:
            return handle.stamp()
    return source.stamp


def _as_bytes(values: Array) -> bytes:
    if values.dtype.hasobject or values.dtype.names:  # their memory holds addresses or padding
        return repr(values.tolist()).encode()
    return values.tobytes()


def temporary_folder(store: OutputStore, temp_dir: str | None, job: str, plans: Sequence[CopyPlan]) -> str:
    """Return the folder for a conversion's first passes. Runs share it only if they would write the same files."""
    blocks = [(plan.block, plan.first_pass) for plan in plans]
    digest = hashlib.sha256(json.dumps([store.location, job, blocks]).encode()).hexdigest()
    if isinstance(store, FolderStore) and not temp_dir:
        parent = os.path.join(store.partial, PROGRESS, "temporary")
    else:
        parent = os.path.abspath(temp_dir or tempfile.gettempdir())
    return os.path.join(parent, f"chunkbook-{digest[:_DIGEST_CHARACTERS]}")
