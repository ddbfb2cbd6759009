"""A conversion from start to end: plan, take up earlier work, copy, publish."""

import hashlib
import json
import os
import tempfile
from collections.abc import Sequence
from typing import Any

from chunkbook.convert.budget import Budget, measure, parse_memory
from chunkbook.convert.cluster import copy_on_cluster, worker_budget
from chunkbook.convert.compression import parse_codec
from chunkbook.convert.copying import Copier
from chunkbook.convert.fingerprint import fingerprint
from chunkbook.convert.metadata import make_metadata
from chunkbook.convert.planning import Plan, least_memory, make_plan
from chunkbook.convert.report import overflow_error, report
from chunkbook.convert.settings import Settings
from chunkbook.convert.storing import Overflow
from chunkbook.convert.targets import Target, make_targets
from chunkbook.convert.writing import Writer, Written
from chunkbook.errors import ChunkbookError, UsageError
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset
from chunkbook.parallel.clusters import connected
from chunkbook.parallel.threads import cores
from chunkbook.progress import progress_bar
from chunkbook.read.reader import Reader
from chunkbook.recipefile.tables import StoredChunks
from chunkbook.storage import locations
from chunkbook.storage.write import scratch
from chunkbook.storage.write.guard import check_not_read
from chunkbook.storage.write.stores import WORK, Folder, Store

_JOB = f"{WORK}/job.json"
_REMOTE_THREADS = 16


def convert(dataset: Dataset, store: Store, settings: Settings) -> dict[str, Any]:
    """Return the plan and, unless it is a dry run, the outcome, as JSON values."""
    with connected(settings.dask) as client:
        return _convert(client, dataset, store, settings)


def _convert(client: Any, dataset: Dataset, store: Store, settings: Settings) -> dict[str, Any]:
    codec, files = parse_codec(settings.codec), [source.location for source in dataset.sources]
    read = [*settings.inputs, *files]
    check_not_read(store.location, read)
    if isinstance(store, Folder):
        check_not_read(store.partial, read)
    targets = make_targets(dataset, settings.chunks, settings.shards, settings.pack)
    documents = make_metadata(dataset, targets, codec, settings.zarr_format)
    job = fingerprint(dataset, documents)
    if settings.temp_dir:
        check_not_read(_temporary_folder(store, settings, job), read)
    remote = not isinstance(store, Folder) or any(map(locations.is_url, files))
    threads = settings.workers or max(1 if client else cores(), _REMOTE_THREADS * remote)
    table = dataset.chunks.most_bytes if isinstance(dataset.chunks, StoredChunks) else 0
    limit = None if settings.memory is None else parse_memory(settings.memory)
    budget = worker_budget(client, limit) if client else measure(limit, table)
    plans = _plans(targets, budget, threads)
    if settings.dry_run:
        return report(dataset, store, settings, targets, plans, budget, None)
    if client and not (isinstance(store, Folder) or settings.temp_dir) and any(plan.gather for plan in plans):
        raise UsageError("this takes two passes\nGive a --temp-dir that all Dask workers share, or more --memory.")

    try:
        with store.claimed():
            # A resumed run keeps its blocks, although the process is never quite the same size twice.
            record: dict[str, Any] = {"job": job, "memory": [settings.memory, bool(client)], "plans": plans}
            earlier = json.loads(store.get(_JOB) or "{}")
            if earlier.get("job") != job:
                store.clear()
            elif earlier["memory"] == record["memory"]:
                record["plans"] = plans = [Plan(*plan) for plan in earlier["plans"]]
            temporary = _temporary_folder(store, settings, job)
            if earlier.get("plans") != json.loads(json.dumps(plans)) or earlier.get("job") != job:
                scratch.remove(temporary)
            store.put(_JOB, [json.dumps(record).encode()])
            written = _copy_all(client, dataset, store, settings, targets, plans, temporary)
            # A reader starts at the root, so until that is written nothing opens.
            for key in sorted(
                documents, key=lambda key: (-key.count("/"), key in ("zarr.json", ".zgroup"), key == ".zmetadata")
            ):
                store.put(key, [documents[key]])
            scratch.remove(temporary)
            store.publish()
    except OSError as error:
        raise ChunkbookError(
            f"{store.name}: cannot be written ({error.strerror})\n"
            "Check the free space and permissions. The same command then goes on where it stopped."
        ) from error
    return report(dataset, store, settings, targets, plans, budget, written)


def _plans(targets: Sequence[Target], budget: Budget, threads: int) -> list[Plan]:
    hungriest = max(targets, key=least_memory, default=None)
    if hungriest and least_memory(hungriest) > budget.free:
        least = int(budget.whole(least_memory(hungriest)) / 1e6) + 5  # the process's own size varies a little
        raise UsageError(
            f"{budget.limit / 1e6:,.0f} MB of memory is too little for {paths.shown(hungriest.path)!r} in chunks of "
            f"{hungriest.unit}, beside the {budget.in_use / 1e6:,.0f} MB that the process takes\n"
            f"Give --memory {least}MB or more, or smaller chunks or shards."
        )
    return [make_plan(target, budget.free, threads) for target in targets]


def _temporary_folder(store: Store, settings: Settings, job: str) -> str:
    if isinstance(store, Folder) and not settings.temp_dir:
        return os.path.join(store.partial, WORK, "temporary")
    name = hashlib.sha256(f"{store.name} {job}".encode()).hexdigest()[:24]
    return os.path.join(os.path.abspath(settings.temp_dir or tempfile.gettempdir()), f"chunkbook-{name}")


def _copy_all(
    client: Any,
    dataset: Dataset,
    store: Store,
    settings: Settings,
    targets: Sequence[Target],
    plans: Sequence[Plan],
    temporary: str,
) -> list[Written]:
    work = sum(target.variable.nbytes * (2 if plan.gather else 1) for target, plan in zip(targets, plans, strict=True))
    codec, version, written = parse_codec(settings.codec), settings.zarr_format, []
    try:
        with progress_bar("Converting", work, settings.quiet, in_bytes=True) as advance:
            if client:
                return copy_on_cluster(client, dataset, store, targets, plans, codec, version, temporary, advance)
            for number, (target, plan) in enumerate(zip(targets, plans, strict=True)):
                reader, writer = (
                    Reader(dataset.sources, dataset.chunks, plan.threads),
                    Writer(store, target, codec, version),
                )
                written.append(Copier(number, target, plan, reader, writer, temporary).copy(advance))
    except Overflow as overflow:
        scratch.remove(temporary)
        store.discard()
        culprit = next(target for target in targets if target.path == overflow.path)
        raise overflow_error(dataset, culprit, overflow) from None
    return written
