"""Copying on a Dask cluster: one task for each block, which it reads, encodes and stores by itself."""

import pickle
import secrets
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from chunkbook.convert.budget import Budget
from chunkbook.convert.compression import Compression
from chunkbook.convert.copying import Box, Copier
from chunkbook.convert.planning import Plan
from chunkbook.convert.targets import Target
from chunkbook.convert.writing import Writer, Written
from chunkbook.errors import ChunkbookError
from chunkbook.model.dataset import Dataset
from chunkbook.read.reader import Reader
from chunkbook.storage import access, locations
from chunkbook.storage.write import scratch
from chunkbook.storage.write.stores import WORK, Store, open_store

_WORKER_BYTES = 200 * 10**6
"""What an idle worker is taken to hold."""
_BEFORE_SPILLING, _USUAL_BYTES = 0.6, 2 * 10**9
_SHIPPED_ROWS = 1 << 22
"""A chunk table up to this long goes to the workers. They read a longer one from the recipe."""
_RUN = f"{WORK}/run"


class _Job(NamedTuple):
    """What all tasks share."""

    run: bytes
    store: str
    access: access.Access
    readers: list[Reader]
    targets: Sequence[Target]
    plans: Sequence[Plan]
    codec: Compression
    zarr_format: int
    temporary: str

    def copier(self, number: int, store: Store) -> Copier:
        writer = Writer(store, self.targets[number], self.codec, self.zarr_format)
        return Copier(number, self.targets[number], self.plans[number], self.readers[number], writer, self.temporary)


def worker_budget(client: Any, limit: int | None) -> Budget:
    """That of the tightest worker. `limit` is for one worker, and all its threads share it."""
    workers = client.run_on_scheduler(_worker_sizes) or [(0, 1)]  # a cluster may start workers only for tasks
    budgets = [
        Budget(limit or max(int(memory * _BEFORE_SPILLING), 0) or _USUAL_BYTES, _WORKER_BYTES, threads)
        for memory, threads in workers
    ]
    return min(budgets, key=lambda budget: budget.free)


def copy_on_cluster(
    client: Any,
    dataset: Dataset,
    store: Store,
    targets: Sequence[Target],
    plans: Sequence[Plan],
    codec: Compression,
    zarr_format: int,
    temporary: str,
    advance: Callable[[int], None],
) -> list[Written]:
    from distributed import as_completed

    table = dataset.chunks
    shipped = table[np.arange(len(table))] if len(table) <= _SHIPPED_ROWS else table
    sources = list(dataset.sources)
    readers = [Reader(sources, shipped, plan.threads) for plan in plans]
    run = secrets.token_hex(8).encode()
    job = _Job(run, store.location, access.current(), readers, targets, plans, codec, zarr_format, temporary)
    store.put(_RUN, [run])
    # The result of a task can be made again when its worker dies, unlike scattered data.
    shared, written = client.submit(pickle.loads, pickle.dumps(job), pure=False), [Written()] * len(targets)

    def run_all(task: Callable[..., Written], blocks: list[tuple[int, Box]]) -> None:
        futures = client.map(task, blocks, job=shared, pure=False)
        block_of = dict(zip(futures, blocks, strict=True))
        try:
            for future in as_completed(futures, loop=client.loop):
                number, box = block_of[future]
                written[number] = written[number].plus(future.result())
                advance(copiers[number].nbytes(box))
        finally:
            client.cancel(futures)

    copiers, single = [job.copier(number, store) for number in range(len(targets))], list[tuple[int, Box]]()
    for number, copier in enumerate(copiers):
        if targets[number].variable.values is not None:  # they are here already
            written[number] = copier.copy(advance)
            continue
        written[number], to_gather, to_write = copier.remaining(advance)
        if plans[number].gather:
            run_all(_gather, [(number, box) for box in to_gather])
            run_all(_write, [(number, box) for box in to_write])
            scratch.remove(copier.temporary)
        else:
            single += [(number, box) for box in to_write]
    run_all(_write, single)
    return written


def _worker_sizes(dask_scheduler: Any) -> list[tuple[int, int]]:
    return [(worker.memory_limit or 0, worker.nthreads) for worker in dask_scheduler.workers.values()]


def _gather(block: tuple[int, Box], job: _Job) -> Written:
    with access.using(job.access):
        job.copier(block[0], _same_store(job)).gather(block[1])
    return Written()


def _write(block: tuple[int, Box], job: _Job) -> Written:
    with access.using(job.access):
        return job.copier(block[0], _same_store(job)).write(block[1], lambda amount: None)


def _same_store(job: _Job) -> Store:
    """A worker that wrote to a disk of its own would leave holes that read as missing data."""
    store = open_store(job.store)
    if store.get(_RUN) != job.run:
        raise ChunkbookError(
            f"{locations.shown(job.store)}: a Dask worker does not see this store\n"
            "Write to a file system that all workers share, or to an object store."
        )
    return store
