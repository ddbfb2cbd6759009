"""Running requests: many at once, within a limit for each host, and again when they fail.

Requests run on background threads while their caller waits. The caller can thus leave at once, on Ctrl-C or when a
fellow thread has failed, even if a server has stalled.
"""

import logging
import math
import os
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextvars import copy_context
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from chunkbook.errors import SourceError
from chunkbook.parallel.threads import is_abandoned
from chunkbook.storage.remote.failures import Failure, StatusFailure, explained
from chunkbook.storage.remote.interface import Client

T = TypeVar("T")

_THREAD_NAME = "chunkbook-network"
_FIRST_LIMIT = 64
"""How many requests a host gets at once before it has shown that it keeps up."""

# In seconds.
_FIRST_WAIT = 0.1
_FIRST_THROTTLED_WAIT = 1.0
_LONGEST_WAIT = 120.0
_WARY_FOR = 30.0
"""For this long after a host has asked for fewer requests, its limit grows only slowly."""
_CHECK_EVERY = 0.2
"""How often a waiting caller looks whether its result is still wanted."""


def ask(client: Client, url: str, send: Callable[[], T]) -> T:
    """Return the result of `send`, which makes one request about `url`. A failure becomes the user's error."""
    try:
        return request(client, send)
    except Failure as failure:
        raise error_for(client, url, failure) from None


def error_for(client: Client, url: str, failure: Failure) -> SourceError:
    """Return the error that the user gets for a request that has failed for good."""
    return explained(url, failure, client.login_remedy(failure))


def request(client: Client, send: Callable[[], T]) -> T:
    """Call `send` within the host's limit until it works, or raise its last Failure."""
    return request_each(client, [send])[0]


def request_each(client: Client, sends: Sequence[Callable[[], T]]) -> list[T]:
    """Make several requests at once, each like `request`. The first that fails for good cancels the rest."""
    if not sends:
        return []
    host = _host_of(client)
    batch = _RequestBatch(len(sends))
    tasks = []
    for number, send in enumerate(sends):
        with_retries = partial(_send_with_retries, send, host, client.retries, batch)
        tasks.append(partial(copy_context().run, batch.run, number, with_retries))
    try:
        host.submit(tasks)
        return batch.results()
    finally:
        batch.is_over = True


def is_busy(client: Client) -> bool:
    """Return whether any request to this host is under way."""
    return _host_of(client).running > 0


class _RequestBatch:
    """The outcome of the requests that one caller waits for."""

    def __init__(self, count: int) -> None:
        self.is_over = False
        """Whether all have succeeded, one has failed, or the caller has left."""
        self._wake_up = SimpleQueue[None]()  # far cheaper than an Event, which shows in the time of a build
        self._count = count
        self._results: dict[int, Any] = {}
        self._errors: list[BaseException] = []

    def run(self, number: int, send: Callable[[], Any]) -> None:
        if self.is_over:
            return
        try:
            self._results[number] = send()
        except BaseException as error:  # the caller raises it
            self._errors.append(error)
        if self._errors or len(self._results) == self._count:
            self.is_over = True
            self._wake_up.put(None)

    def results(self) -> list[Any]:
        while not self.is_over:
            try:
                self._wake_up.get(timeout=_CHECK_EVERY)
            except Empty:
                if is_abandoned():
                    raise CancelledError from None
        if self._errors:
            raise self._errors[0]
        # They are taken out, so that an idle thread's last task keeps no data alive.
        return [self._results.pop(number) for number in range(self._count)]


class _HostQueue:
    """The requests to one host, and a limit on how many are in flight.

    The limit halves when the server asks for fewer requests, and grows again as it answers.
    """

    def __init__(self, max_requests: int) -> None:
        self._lock = threading.Lock()
        self._waiting = deque[Callable[[], None]]()
        self._max_requests = max_requests
        self._limit = float(min(max_requests, _FIRST_LIMIT))
        self._halved_at = -math.inf
        self._throttled_at = -math.inf
        self._throttling_since: float | None = None
        self.running = 0
        self.answers = 0
        """How many requests have succeeded."""
        self.retry_after = 0.0
        """The wait that the server last asked for, until it answers again."""
        self.quiet_until = 0.0

    def submit(self, tasks: Sequence[Callable[[], None]] = ()) -> None:
        """Queue tasks, and start as many of those that wait as the limit allows."""
        with self._lock:
            self._waiting.extend(tasks)
            admitted = []
            while self._waiting and self.running < int(self._limit):
                admitted.append(self._waiting.popleft())
                self.running += 1
        for task in admitted:
            _process.threads.run(partial(self._run_from, task))

    def _run_from(self, task: Callable[[], None]) -> None:
        """Run a task, and then those that wait, for as long as the limit allows."""
        while True:
            task()
            with self._lock:
                if not self._waiting or self.running > int(self._limit):
                    self.running -= 1
                    return
                task = self._waiting.popleft()

    def note_answer(self) -> None:
        with self._lock:
            self.answers += 1
            self.retry_after = 0
            self._throttling_since = None
            is_wary = time.monotonic() < self._throttled_at + _WARY_FOR
            growth = 1 / self._limit if is_wary else 1
            self._limit = min(self._limit + growth, self._max_requests)
        if self._waiting:
            self.submit()

    def note_throttling(self, sent_at: float, retry_after: float) -> float:
        """Slow down. Return for how many seconds the server has done nothing but throttle."""
        now = time.monotonic()
        with self._lock:
            if sent_at > self._halved_at:  # those sent before were refused for the same excess
                self._limit = max(min(self._limit, self.running) / 2, 1)
                self._halved_at = now
            is_new_spell = now > self._throttled_at + _LONGEST_WAIT + _WARY_FOR
            if self._throttling_since is None or is_new_spell:
                self._throttling_since = now
            self._throttled_at = now
            if retry_after:
                self.retry_after = min(retry_after, _LONGEST_WAIT)
                self.quiet_until = max(self.quiet_until, now + self.retry_after)
            return now - self._throttling_since


def _send_with_retries(send: Callable[[], T], host: _HostQueue, retries: int, batch: _RequestBatch) -> T:
    """Waits between tries keep their place in the host's limit, so that new requests cannot crowd them out."""
    backoff = _Backoff(host, retries)
    resume_at = 0.0
    while True:
        while (pause := max(resume_at, host.quiet_until) - time.monotonic()) > 0:
            time.sleep(min(pause, _CHECK_EVERY))
            if batch.is_over:
                raise CancelledError
        sent_at = time.monotonic()
        try:
            result = send()
        except Failure as failure:
            wait = backoff.wait_after(failure, sent_at)
            if wait is None:
                raise
            resume_at = time.monotonic() + wait
        else:
            host.note_answer()
            return result


class _Backoff:
    """Decides whether one request is tried again, and when."""

    def __init__(self, host: _HostQueue, retries: int) -> None:
        self._host = host
        self._retries = retries
        self._tries = 0
        self._failures = 0
        """The tries that count against `retries`."""
        self._answers_seen = host.answers

    def wait_after(self, failure: Failure, sent_at: float) -> float | None:
        """Return the seconds to wait before the next try, or None to give up."""
        self._tries += 1
        if not failure.may_pass:
            return None
        first_wait = _FIRST_WAIT
        if isinstance(failure, StatusFailure) and failure.is_throttling:
            if not self._bears_throttling(failure, sent_at):
                return None
            first_wait = _FIRST_THROTTLED_WAIT
        if self._failures >= self._retries:
            return None
        wait = first_wait * 2 ** min(self._failures, 8) * random.uniform(1, 1.25)
        self._failures += 1
        self._answers_seen = self._host.answers
        return min(wait, _LONGEST_WAIT)

    def _bears_throttling(self, failure: StatusFailure, sent_at: float) -> bool:
        others_got_through = self._host.answers > self._answers_seen
        if others_got_through and self._tries <= 3 * self._retries:
            self._failures = 0  # this one's turn will come
        if self._failures >= self._retries:
            return False
        # Under a low limit, requests wait in turn, and their own counts would take hours to run out. So there is
        # also a bound on how long the host as a whole may refuse: about what one request's waits add up to.
        throttling_for = self._host.note_throttling(sent_at, failure.retry_after)
        patience = 2 ** min(self._retries, 12) + self._retries * self._host.retry_after
        return throttling_for <= patience


class _DaemonThreads:
    """A pool that grows as needed. Unlike ThreadPoolExecutor's, its threads do not hold up an exiting process."""

    def __init__(self) -> None:
        self._tasks = SimpleQueue[Callable[[], None]]()
        self._idle = SimpleQueue[None]()
        """Holds one item for each thread that waits for a task."""

    def run(self, task: Callable[[], None]) -> None:
        self._tasks.put(task)
        try:
            self._idle.get_nowait()
        except Empty:
            threading.Thread(target=self._serve, name=_THREAD_NAME, daemon=True).start()

    def _serve(self) -> None:
        while True:
            self._tasks.get()()
            self._idle.put(None)


class _ProcessState:
    """What a forked child must make anew, because its parent's threads are gone."""

    def __init__(self) -> None:
        self.threads = _DaemonThreads()
        self.hosts: dict[tuple[str, int], _HostQueue] = {}


_process = _ProcessState()
_obstore_started_in: int | None = None


def after_fork(reset: Callable[[], object]) -> None:
    """Have `reset` called in every forked child, which must share no socket, thread or lock with its parent."""
    if hasattr(os, "register_at_fork"):  # Windows does not fork
        os.register_at_fork(after_in_child=reset)


after_fork(_process.__init__)  # type: ignore[misc]


def _host_of(client: Client) -> _HostQueue:
    key = (client.place, client.max_requests)
    if key not in _process.hosts:
        _process.hosts.setdefault(key, _HostQueue(client.max_requests))
    return _process.hosts[key]


def note_obstore_started() -> None:
    """Remember that this process has started obstore's own threads."""
    global _obstore_started_in
    _obstore_started_in = os.getpid()


def is_forked() -> bool:
    """Return whether this process was forked from one that used obstore, whose threads cannot be started again."""
    return _obstore_started_in not in (None, os.getpid())


def keep_out_of_logs(library: str) -> None:
    """Drop what a library that has been imported logs about our requests: it quotes tokens and signed URLs."""
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] == library:
            logging.getLogger(name).addFilter(_is_not_from_our_threads)


def _is_not_from_our_threads(record: logging.LogRecord) -> bool:
    return threading.current_thread().name != _THREAD_NAME
