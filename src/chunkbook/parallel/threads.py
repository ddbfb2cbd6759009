"""Work on threads, with a bound on how much is in flight."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")

REMOTE_THREADS = 32

_alarms = ContextVar[tuple[threading.Event, ...]]("alarms", default=())


def is_abandoned() -> bool:
    """Whether nobody waits for this thread's result any more."""
    return any(alarm.is_set() for alarm in _alarms.get())


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[[A], B], items: Iterable[A], threads: int) -> Iterator[B]:
    """Like map. Items are drawn only as threads come free, and an error cancels those that wait.

    The threads see the caller's context, and so its storage options.
    """
    if threads == 1:
        yield from map(work, items)
        return
    pool, running = ThreadPoolExecutor(threads, "chunkbook"), deque[Future[B]]()
    context, alarm = copy_context(), threading.Event()
    context.run(_alarms.set, (*_alarms.get(), alarm))
    try:
        for item in items:
            running.append(pool.submit(context.copy().run, work, item))
            if len(running) > 4 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        alarm.set()
        pool.shutdown(cancel_futures=True)
