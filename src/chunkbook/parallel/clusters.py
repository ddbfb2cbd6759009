"""Work on an executor or a Dask cluster. Placing tasks, and running them again, is left to those."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, as_completed
from contextlib import contextmanager
from typing import Any, TypeVar

from chunkbook.errors import ChunkbookError, UsageError
from chunkbook.extras import require
from chunkbook.spelling import option

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_HOW_TO_GO_ON = "Check the workers' logs and memory. The same command then goes on where it stopped."


def check_workers(workers: int | None) -> None:
    """Refuse a number of workers below 1."""
    if workers is not None and workers < 1:
        raise UsageError(f"{option('workers')} cannot be {workers}\nGive 1 or more.")


@contextmanager
def connected(dask: Any) -> Iterator[Any]:
    """Yield the Dask client for `dask`, which is a scheduler's address, a client, or None for none.

    The loss of workers or of the cluster inside the block becomes a ChunkbookError.
    """
    if dask is None:
        yield None
        return
    distributed = require("distributed", "dask", "A Dask cluster")
    client = dask if isinstance(dask, distributed.Client) else _connect(distributed, dask)
    try:
        yield client
    except distributed.KilledWorker as error:
        raise ChunkbookError(f"several Dask workers died on one task\n{_HOW_TO_GO_ON}") from error
    except (CancelledError, distributed.comm.CommClosedError) as error:
        raise ChunkbookError(f"the Dask cluster was lost\n{_HOW_TO_GO_ON}") from error
    finally:
        if client is not dask:
            client.close()


def _connect(distributed: Any, address: Any) -> Any:
    try:
        return distributed.Client(address, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise UsageError(f"{address} is no scheduler's address\n{option('dask')} takes tcp://host:8786.") from error
    except OSError as error:
        raise ChunkbookError(f"no scheduler answers at {address}\nCheck the address in {option('dask')}.") from error


@contextmanager
def executor_of(dask: Any, executor: Executor | None = None) -> Iterator[Executor | None]:
    """Yield the executor that the caller gave, or one on the Dask cluster that it gave, or None."""
    if dask is not None and executor is not None:
        raise UsageError("give either dask or executor, not both")
    with connected(dask) as client:
        yield executor if client is None else client.get_executor(pure=False)


def on_executor(
    executor: Executor, work: Callable[[Item], Outcome], items: Iterable[Item]
) -> Generator[Outcome, None, None]:
    """Yield `work(item)` for each item, in the order of finishing. Closing the generator cancels what still waits."""
    futures = []
    try:
        for item in items:
            futures.append(executor.submit(work, item))
        for future in as_completed(futures):
            yield future.result()
    except BrokenExecutor as error:
        raise ChunkbookError(f"the executor lost a worker\n{_HOW_TO_GO_ON}") from error
    finally:
        for future in futures:
            future.cancel()
