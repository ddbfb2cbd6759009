"""Work on threads, with a bound on how much is in flight."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

REMOTE_THREADS = 32
"""How many threads to use for work that mostly waits for a server."""
_QUEUED_PER_THREAD = 4

_caller_has_left = ContextVar[tuple[threading.Event, ...]]("caller_has_left", default=())
"""An event for each `in_threads` that this thread works for. There are several where such calls are nested."""


def is_abandoned() -> bool:
    """Return whether nobody waits for this thread's result any more, so that a long wait can be given up."""
    return any(event.is_set() for event in _caller_has_left.get())


def cores() -> int:
    """Return how many cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_threads(work: Callable[[Item], Outcome], items: Iterable[Item], threads: int) -> Generator[Outcome, None, None]:
    """Yield `work(item)` for each item, in order, computed on this many threads.

    Items are drawn only as threads come free, and an error cancels those that wait. The threads see the caller's
    context variables, and so its storage options.

    A caller that keeps the generator in a variable must close it, as with `contextlib.closing`. After an error it
    would be left to the garbage collector, which can deadlock when it waits for the threads.
    """
    if threads == 1:
        yield from map(work, items)
        return
    has_left = threading.Event()
    context = copy_context()
    context.run(_caller_has_left.set, (*_caller_has_left.get(), has_left))
    pool = ThreadPoolExecutor(threads, thread_name_prefix="chunkbook")
    running = deque[Future[Outcome]]()
    try:
        for item in items:
            running.append(pool.submit(context.copy().run, work, item))
            if len(running) > _QUEUED_PER_THREAD * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        has_left.set()
        pool.shutdown(cancel_futures=True)
