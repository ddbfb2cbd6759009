"""Work on someone else's executor or Dask cluster. Placing tasks, and running them again, is left to those."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, as_completed
from contextlib import contextmanager
from typing import Any, TypeVar

from chunkbook.errors import ChunkbookError, UsageError
from chunkbook.extras import require

A = TypeVar("A")
B = TypeVar("B")

_GO_ON = "Check the workers' logs and memory. The same command then goes on where it stopped."


def check_workers(workers: int | None) -> None:
    if workers is not None and workers < 1:
        raise UsageError(f"--workers cannot be {workers}\nGive 1 or more.")


@contextmanager
def connected(dask: Any) -> Iterator[Any]:
    """The client for a scheduler's address. A client, or None, passes through."""
    if dask is None:
        yield None
        return
    distributed = require("distributed", "dask", "--dask")
    try:
        client = dask if isinstance(dask, distributed.Client) else distributed.Client(dask, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise UsageError(f"--dask: {dask} is no scheduler's address\nIt looks like tcp://host:8786.") from error
    except OSError as error:
        raise ChunkbookError(f"--dask: no scheduler answers at {dask}\nCheck the address.") from error
    try:
        yield client
    except distributed.KilledWorker as error:
        raise ChunkbookError(f"several Dask workers died on one task\n{_GO_ON}") from error
    except (CancelledError, distributed.comm.CommClosedError) as error:
        raise ChunkbookError(f"the Dask cluster was lost\n{_GO_ON}") from error
    finally:
        if client is not dask:
            client.close()


@contextmanager
def executor_of(dask: Any, executor: Executor | None) -> Iterator[Executor | None]:
    if dask is not None and executor is not None:
        raise UsageError("give either dask or executor, not both")
    with connected(dask) as client:
        yield executor if client is None else client.get_executor(pure=False)


def on_executor(executor: Executor, work: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """Like map, in the order of finishing."""
    futures = []
    try:
        for item in items:
            futures.append(executor.submit(work, item))
        for future in as_completed(futures):
            yield future.result()
    except BrokenExecutor as error:
        raise ChunkbookError(f"the executor lost a worker\n{_GO_ON}") from error
    finally:
        for future in futures:
            future.cancel()
