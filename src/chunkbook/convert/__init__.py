"""Rewriting a dataset as a real Zarr store."""

import hashlib
import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from chunkbook.convert.budget import Budget, measure, parse_memory
from chunkbook.convert.compression import Compression, parse_codec
from chunkbook.convert.copying import Copier
from chunkbook.convert.metadata import make_metadata
from chunkbook.convert.planning import Plan, least_memory, make_plan
from chunkbook.convert.shapes import Sizes
from chunkbook.convert.storing import Overflow
from chunkbook.convert.targets import Target, data_variables, make_targets
from chunkbook.convert.writing import Writer, Written
from chunkbook.errors import ChunkbookError, SourceError, UsageError
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset
from chunkbook.progress import progress_bar
from chunkbook.read import Reader
from chunkbook.recipefile.tables import StoredChunks
from chunkbook.storage import locations, open_handle, scratch
from chunkbook.storage.stores import WORK, Folder, Store, open_store
from chunkbook.storage.threads import cores

_JOB = f"{WORK}/job.json"
_REMOTE_THREADS = 16


class Settings(NamedTuple):
    chunks: Sizes = "balanced"
    shards: Sizes | None = None
    codec: str = "zstd"
    pack: Sequence[str] = ()
    memory: str | int | None = None
    zarr_format: int = 3
    workers: int | None = None
    temp_dir: str | None = None
    storage_options: Mapping[str, str] = {}
    overwrite: bool = False
    dry_run: bool = False
    quiet: bool = False


def open_output(output: str | os.PathLike[str], settings: Settings) -> Store:
    """Checks all that can be checked before the inputs are looked at."""
    parse_codec(settings.codec)
    parse_memory(settings.memory or 0)
    if settings.zarr_format not in (2, 3) or (settings.shards and settings.zarr_format == 2):
        raise UsageError("--zarr-format must be 2 or 3, and --shards needs 3")
    if settings.workers is not None and settings.workers < 1:
        raise UsageError(f"--workers cannot be {settings.workers}\nGive 1 or more.")
    target = locations.canonical(locations.from_user(output))
    if not target.rstrip("/").lower().endswith(".zarr"):
        raise UsageError(
            f"{locations.shown(target)}: the name of a store must end in .zarr\nIt comes last, after the inputs."
        )
    store = open_store(target, settings.storage_options)
    store.check(settings.overwrite or settings.dry_run)
    return store


def convert(dataset: Dataset, store: Store, settings: Settings) -> dict[str, Any]:
    """Return the plan and, unless it is a dry run, the outcome, as JSON values."""
    codec, files = parse_codec(settings.codec), [source.location for source in dataset.sources]
    if isinstance(store, Folder) and any(
        file.startswith((store.path + os.sep, store.partial + os.sep)) for file in files
    ):
        raise UsageError(f"{store.name}: holds some of the sources\nChoose another name.")
    targets = make_targets(dataset, settings.chunks, settings.shards, settings.pack)
    documents = make_metadata(dataset, targets, codec, settings.zarr_format)
    job = _fingerprint(dataset, documents)
    remote = not isinstance(store, Folder) or any(map(locations.is_url, files))
    threads = settings.workers or max(cores(), _REMOTE_THREADS * remote)
    table = dataset.chunks.most_bytes if isinstance(dataset.chunks, StoredChunks) else 0
    budget = measure(None if settings.memory is None else parse_memory(settings.memory), table)
    plans = _plans(targets, budget, threads)
    if settings.dry_run:
        return _report(dataset, store, settings, targets, plans, budget, None)

    try:
        with store.claimed():
            # A resumed run keeps its blocks, although the process is never quite the same size twice.
            record: dict[str, Any] = {"job": job, "memory": settings.memory, "plans": plans}
            earlier = json.loads(store.get(_JOB) or "{}")
            if earlier.get("job") != job:
                store.clear()
            elif earlier["memory"] == settings.memory:
                record["plans"] = plans = [Plan(*plan) for plan in earlier["plans"]]
            temporary = _temporary_folder(store, settings, job)
            if earlier.get("plans") != json.loads(json.dumps(plans)) or earlier.get("job") != job:
                scratch.remove(temporary)
            store.put(_JOB, [json.dumps(record).encode()])
            written = _copy_all(dataset, store, settings, codec, targets, plans, temporary)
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
    return _report(dataset, store, settings, targets, plans, budget, written)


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


def _fingerprint(dataset: Dataset, documents: Mapping[str, bytes]) -> str:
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


def _temporary_folder(store: Store, settings: Settings, job: str) -> str:
    if isinstance(store, Folder) and not settings.temp_dir:
        return os.path.join(store.partial, WORK, "temporary")
    name = hashlib.sha256(f"{store.name} {job}".encode()).hexdigest()[:24]
    return os.path.join(settings.temp_dir or tempfile.gettempdir(), f"chunkbook-{name}")


def _copy_all(
    dataset: Dataset,
    store: Store,
    settings: Settings,
    codec: Compression,
    targets: Sequence[Target],
    plans: Sequence[Plan],
    temporary: str,
) -> list[Written]:
    work = sum(target.variable.nbytes * (2 if plan.gather else 1) for target, plan in zip(targets, plans, strict=True))
    written = []
    with progress_bar("Converting", work, settings.quiet, in_bytes=True) as advance:
        for number, (target, plan) in enumerate(zip(targets, plans, strict=True)):
            reader = Reader(dataset.sources, dataset.chunks, plan.threads)
            copier = Copier(target, plan, reader, os.path.join(temporary, str(number)), advance)
            try:
                written.append(
                    copier.copy(Writer(store, target, codec, settings.zarr_format), store, f"{WORK}/{number}")
                )
            except Overflow as overflow:
                scratch.remove(temporary)
                store.discard()
                raise _overflow_error(dataset, target, overflow) from None
    return written


def _overflow_error(dataset: Dataset, target: Target, overflow: Overflow) -> ChunkbookError:
    assert target.storing.pack is not None
    pack, where = target.storing.pack, ""
    if target.variable.pieces:
        pieces = target.variable.pieces.get()
        inside = np.array(overflow.cell, np.int64) - pieces.start[:, : len(overflow.cell)]
        row = ((inside >= 0) & (inside < pieces.count[:, : len(overflow.cell)])).all(axis=1).argmax()
        where = f"{locations.shown(dataset.sources[pieces.source[row]].location)}: "
    low, high = (count * pack.scale + pack.offset for count in pack.usable)
    return ChunkbookError(
        f"{where}{paths.shown(target.path)!r} has the value {overflow.value:g}, "
        f"and --pack holds only {low:g} to {high:g}\n"
        "Use a larger scale, an offset or a wider type. Nothing was kept."
    )


def _report(
    dataset: Dataset,
    store: Store,
    settings: Settings,
    targets: Sequence[Target],
    plans: Sequence[Plan],
    budget: Budget,
    written: Sequence[Written] | None,
) -> dict[str, Any]:
    data, variables = data_variables(dataset), dict[str, Any]()
    for number, (target, plan) in enumerate(zip(targets, plans, strict=True)):
        done = written[number] if written else None
        variables[paths.shown(target.path)] = {
            "is_data": target.path in data,
            "type": target.storing.dtype.name,
            "unpacked": target.storing.source_attrs is not None and not target.storing.pack,
            "chunks": list(target.chunks),
            "shards": target.shards and list(target.shards),
            "passes": 2 if plan.gather else 1,
            "decodes": round(plan.decodes, 2),
            "temporary_bytes": target.variable.nbytes if plan.gather else 0,
            "stored_bytes": done and done.nbytes,
            "largest_error": done.error if done and target.storing.pack else None,
        }
    return {
        "store": store.name,
        "zarr_format": settings.zarr_format,
        "codec": str(parse_codec(settings.codec)),
        "dry_run": written is None,
        "passes": max((variable["passes"] for variable in variables.values()), default=1),
        "temporary_bytes": max((variable["temporary_bytes"] for variable in variables.values()), default=0),
        "memory_bytes": min(budget.whole(max((plan.memory for plan in plans), default=0)), budget.limit),
        "memory_limit": budget.limit,
        "data_bytes": sum(target.variable.nbytes for target in targets),
        "stored_bytes": written and sum(done.nbytes for done in written),
        "variables": variables,
    }
