"""A conversion from start to end: plan, take up earlier work, copy, publish."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from chunkbook.convert.budget import Budget, parse_memory, process_budget
from chunkbook.convert.chunk_writer import Written
from chunkbook.convert.cluster import copy_on_cluster, worker_budget
from chunkbook.convert.compression import parse_codec
from chunkbook.convert.copying import ArrayCopier, CopyJob
from chunkbook.convert.outcome import false_nodata_warning, make_report, overflow_error
from chunkbook.convert.output_arrays import OutputArray, output_arrays
from chunkbook.convert.packing import PackingOverflow
from chunkbook.convert.planning import CopyPlan, least_memory, make_plan
from chunkbook.convert.report import ConversionReport
from chunkbook.convert.resuming import JobRecord, fingerprint, read_record, temporary_folder, write_record
from chunkbook.convert.settings import Settings
from chunkbook.errors import ChunkbookError, ChunkbookWarning, UsageError
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset
from chunkbook.parallel.clusters import connected
from chunkbook.parallel.threads import cores
from chunkbook.progress import progress_bar
from chunkbook.recipefile.tables import StoredChunks
from chunkbook.spelling import option
from chunkbook.storage import locations
from chunkbook.storage.write import scratch
from chunkbook.storage.write.guard import check_not_read
from chunkbook.storage.write.store import OutputStore
from chunkbook.zarr_view import consolidated, metadata_documents
from chunkbook.zarr_view.metadata import document_bytes

_REMOTE_THREADS = 16
_MEMORY_VARIATION_MB = 5
"""The size of a process differs a little from one run to the next."""
_ROOT_DOCUMENTS = (".zgroup", ".zmetadata", "zarr.json")


def convert(dataset: Dataset, store: OutputStore, settings: Settings) -> ConversionReport:
    """Write a dataset to the store that `open_output` returned, or go on where an earlier run stopped.

    Raises:
        UsageError: If an option is wrong, or the store would take the place of something that is read.
        ChunkbookError: If a source cannot be read, the store cannot be written, or another process is writing it.
    """
    read = [*settings.inputs, *[source.location for source in dataset.sources]]
    store.check_not_read(read)
    with connected(settings.dask) as client:
        job, documents, budget = _plan(dataset, store, settings, client)
        if settings.temp_dir:
            check_not_read(job.temporary, read)
        if settings.dry_run:
            return make_report(dataset, job, budget, written=None)
        _check_workers_share_temporary_files(job, settings)
        with store.turn(job.id, settings.overwrite):
            job = _take_up_earlier_work(job, settings)
            try:
                written = _write(job, documents, settings, client)
            except PackingOverflow as overflow:
                scratch.remove(job.temporary)
                with suppress(ChunkbookError):  # Dask workers may still be at it; the next run then clears it
                    store.discard()
                raise overflow_error(dataset, job, overflow) from None
    warning = false_nodata_warning(job, written)
    if warning:
        warnings.warn(warning, ChunkbookWarning, stacklevel=3)
    return make_report(dataset, job, budget, written)


def _plan(
    dataset: Dataset, store: OutputStore, settings: Settings, client: Any
) -> tuple[CopyJob, dict[str, bytes], Budget]:
    """Return what is to be copied and how, the metadata by its keys, and the memory that the plans are for."""
    compression = parse_codec(settings.codec)
    arrays = output_arrays(dataset, settings.chunks, settings.shards, settings.pack)
    described = metadata_documents(dataset.groups, [array.spec(compression) for array in arrays], settings.zarr_format)
    documents = {key: document_bytes(value) for key, value in consolidated(described, settings.zarr_format).items()}
    job_id = fingerprint(dataset, documents)
    budget = _budget(dataset, settings, client)
    plans = _make_plans(arrays, budget, _threads(dataset, store, settings))
    job = CopyJob(
        id=job_id,
        store=store,
        sources=dataset.sources,
        chunk_table=dataset.chunks,
        arrays=arrays,
        plans=plans,
        compression=compression,
        zarr_format=settings.zarr_format,
        temporary=temporary_folder(store, settings.temp_dir, job_id, plans),
    )
    return job, documents, budget


def _budget(dataset: Dataset, settings: Settings, client: Any) -> Budget:
    limit = None if settings.memory is None else parse_memory(settings.memory)
    if client:
        return worker_budget(client, limit)
    table_bytes = dataset.chunks.most_bytes if isinstance(dataset.chunks, StoredChunks) else 0
    return process_budget(limit, still_to_load=table_bytes)


def _threads(dataset: Dataset, store: OutputStore, settings: Settings) -> int:
    if settings.workers:
        return settings.workers
    threads = cores() if settings.dask is None else 1
    if locations.is_url(store.location) or any(locations.is_url(source.location) for source in dataset.sources):
        return max(threads, _REMOTE_THREADS)
    return threads


def _make_plans(arrays: Sequence[OutputArray], budget: Budget, threads: int) -> list[CopyPlan]:
    largest = max(arrays, key=least_memory, default=None)
    if largest and least_memory(largest) > budget.free:
        least = int(budget.limit_for(least_memory(largest)) / 1e6) + _MEMORY_VARIATION_MB
        raise UsageError(
            f"{budget.limit / 1e6:,.0f} MB of memory is too little for {paths.shown(largest.path)!r} in chunks of "
            f"{largest.unit}, beside the {budget.in_use / 1e6:,.0f} MB that the process takes\n"
            f"Give {option('memory', f'{least}MB')} or more, or smaller chunks or shards."
        )
    return [make_plan(array, budget.free, threads) for array in arrays]


def _check_workers_share_temporary_files(job: CopyJob, settings: Settings) -> None:
    has_shared_folder = settings.temp_dir or not locations.is_url(job.store.location)
    if settings.dask is not None and not has_shared_folder and any(plan.first_pass for plan in job.plans):
        raise UsageError(
            f"this takes two passes\nGive a {option('temp_dir')} that all Dask workers share, "
            f"or more {option('memory')}."
        )


def _record(job: CopyJob, settings: Settings) -> JobRecord:
    return JobRecord(job.id, memory=[settings.memory, settings.dask is not None], plans=job.plans)


def _take_up_earlier_work(job: CopyJob, settings: Settings) -> CopyJob:
    """Clear what another job left in the store. Return the job, with an earlier run's plans if they still apply."""
    earlier = read_record(job.store)
    if earlier is None or earlier.job != job.id:
        job.store.clear(settings.overwrite)
        scratch.remove(job.temporary)
    if earlier is None:
        return job
    earlier_temporary = temporary_folder(job.store, settings.temp_dir, earlier.job, earlier.plans)
    # The process is never quite the same size twice, so new plans might have other blocks and waste the old ones.
    if earlier.job == job.id and earlier.memory == _record(job, settings).memory:
        return replace(job, plans=earlier.plans, temporary=earlier_temporary)
    if earlier_temporary != job.temporary:
        scratch.remove(earlier_temporary)
    return job


def _write(job: CopyJob, documents: Mapping[str, bytes], settings: Settings, client: Any) -> list[Written]:
    """Copy the arrays, add the metadata and publish the store. Return what each array came to."""
    work = 0
    for array, plan in zip(job.arrays, job.plans, strict=True):
        work += array.variable.nbytes * (2 if plan.first_pass else 1)
    with job.store.writing(job.id):
        write_record(job.store, _record(job, settings))
        with progress_bar("Converting", work, settings.quiet, in_bytes=True) as advance:
            if client:
                written = copy_on_cluster(client, job, advance)
            else:
                written = [ArrayCopier(job, number).copy(advance) for number in range(len(job.arrays))]
        job.store.check_turn()
        # A reader starts at a root and finds the rest from there, so the deepest documents go first.
        for key in sorted(documents, key=lambda key: (-key.count("/"), key in _ROOT_DOCUMENTS, key)):
            job.store.put(key, [documents[key]])
        scratch.remove(job.temporary)
        job.store.publish()
        job.store.check_turn()
    return written
