"""A pool of worker processes."""

import signal
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

_IDLE_SECONDS = 10
"""A worker with nothing to do ends after this long, so that none outlives a parent that was killed."""


@contextmanager
def process_pool(count: int) -> Iterator[Executor]:
    """Yield an executor of `count` processes, which are stopped at the end of the block.

    loky starts fresh interpreters. Unlike multiprocessing, it neither forks a process that has threads nor runs the
    caller's script again, so scripts need no `__main__` guard.
    """
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(count, timeout=_IDLE_SECONDS, initializer=_leave_interrupts_to_parent)
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _leave_interrupts_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
