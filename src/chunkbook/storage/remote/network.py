"""Requests. They all run on one background event loop, which limits, retries and cancels them."""

import asyncio
import atexit
import math
import os
import random
import sys
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent import futures
from http.client import HTTPException
from typing import Any, TypeVar

from obstore.exceptions import BaseError

from chunkbook.errors import SourceError, UsageError
from chunkbook.parallel.threads import is_abandoned
from chunkbook.storage.remote import http
from chunkbook.storage.remote.clients import Client
from chunkbook.storage.remote.failures import Failure, failure_of

T = TypeVar("T")

_FIRST_LIMIT = 32
_FIRST_WAIT, _FIRST_THROTTLED_WAIT, _LONGEST_WAIT = 0.1, 1.0, 120.0
_FORGIVEN_AFTER = 30.0


class _Host:
    """A limit on requests in flight. It halves when the server asks for less, and creeps back up."""

    def __init__(self, most: int) -> None:
        self._most, self._limit = most, float(min(most, _FIRST_LIMIT))
        self._running, self._waiting = 0, deque[asyncio.Future[None]]()
        self._halved_at = self._refused_at = -math.inf
        self._refusing_since: float | None = None
        self.quiet_until = self.asked_wait = 0.0
        self.answers = 0

    async def __aenter__(self) -> None:
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        self._admit()
        try:
            await turn
            while (pause := self.quiet_until - time.monotonic()) > 0:
                await asyncio.sleep(pause)
        except asyncio.CancelledError:
            if not turn.cancelled():
                await self.__aexit__()
            raise

    async def __aexit__(self, *exception: object) -> None:
        self._running -= 1
        self._admit()

    def _admit(self) -> None:
        while self._waiting and self._running < int(self._limit):
            if not (turn := self._waiting.popleft()).cancelled():
                self._running += 1
                turn.set_result(None)

    def answered(self) -> None:
        self.answers, self._refusing_since, self.asked_wait = self.answers + 1, None, 0
        is_wary = time.monotonic() < self._refused_at + _FORGIVEN_AFTER
        self._limit = min(self._limit + (1 / self._limit if is_wary else 1), self._most)

    def throttled(self, sent_at: float) -> float:
        """Returns for how long the server has done nothing but refuse."""
        now = time.monotonic()
        if sent_at > self._halved_at:  # those sent before were refused for the same excess
            self._limit, self._halved_at = max(min(self._limit, self._running) / 2, 1), now
        if self._refusing_since is None or now > self._refused_at + _LONGEST_WAIT + _FORGIVEN_AFTER:
            self._refusing_since = now
        self._refused_at = now
        return now - self._refusing_since


class _Loop:
    def __init__(self) -> None:
        self.process, self.loop = os.getpid(), asyncio.new_event_loop()
        self.hosts: dict[tuple[str, int], _Host] = {}
        threading.Thread(target=self.loop.run_forever, name="chunkbook-network", daemon=True).start()
        atexit.register(_let_answers_finish)


def _let_answers_finish() -> None:
    """obstore's threads hand over each answer in Python code. One caught in it by the exit aborts the process."""
    for _ in range(1000):
        time.sleep(0.001)
        ours = {thread.ident for thread in threading.enumerate() if not thread.name.startswith("Dummy")}
        if sys._current_frames().keys() <= ours:
            return


_started: list[_Loop] = []
_starting = threading.Lock()


def is_forked() -> bool:
    """obstore's threads do not survive a fork, and a request would wait for them for ever."""
    return bool(_started) and _started[0].process != os.getpid()


def wait_for(url: str, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Run a coroutine on the loop. Ctrl-C, or an error in a fellow thread, cancels it."""
    if is_forked():
        raise SourceError(
            url,
            "cannot be fetched in a process that was forked after its parent used the network",
            "Start workers with multiprocessing.get_context('spawn'), or use threads.",
        )
    with _starting:
        if not _started:
            _started.append(_Loop())
    future = asyncio.run_coroutine_threadsafe(work(), _started[0].loop)
    try:
        while not is_abandoned():
            try:
                return future.result(0.2)
            except TimeoutError:
                if future.done():
                    return future.result()
        raise futures.CancelledError
    finally:
        future.cancel()


async def each(work: Callable[[Any], Awaitable[T]], items: Iterable[Any], most: int) -> list[T]:
    """Like map, with up to `most` under way. The first error cancels the rest."""
    results: list[Any] = list(items)
    pending = enumerate(results)

    async def drain() -> None:
        for number, item in pending:
            results[number] = await work(item)

    if len(results) == 1:
        await drain()
        return results
    tasks = [asyncio.ensure_future(drain()) for _ in range(min(most, len(results)))]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
    return results


async def request(client: Client, url: str, send: Callable[[], Awaitable[T]]) -> T:
    """Try until it works, or raise the last Failure."""
    hosts, key = _started[0].hosts, (client.place, client.max_requests)
    host = hosts.get(key) or hosts.setdefault(key, _Host(client.max_requests))
    failures, tries, answers = 0, 0, host.answers
    while True:
        async with host:
            sent_at, config = time.monotonic(), client.config
            try:
                result = await send()
            except UsageError:
                raise
            except (Failure, BaseError, OSError, ValueError, HTTPException) as error:
                failure = failure_of(error)
            else:
                host.answered()
                return result
            tries += 1
            if failure.status == 301 and tries == 1 and await _found_region(client, config):
                continue
            if failure.is_throttling and host.answers > answers and tries <= 3 * client.retries:
                failures = 0  # others get through, so this one's turn will come
            if not failure.may_pass or failures >= client.retries:
                raise failure from None
            wait = (_FIRST_THROTTLED_WAIT if failure.is_throttling else _FIRST_WAIT) * 2 ** min(failures, 8)
            if failure.is_throttling:
                # Under a low limit requests wait in turn, so their own counts would take hours to run out.
                refusing_for = host.throttled(sent_at)
                if refusing_for > 2 ** min(client.retries, 12) + client.retries * host.asked_wait:
                    raise failure from None
                await _heed_retry_after(client, url, host, failure, refusing_for >= _FIRST_THROTTLED_WAIT)
            failures, answers = failures + 1, host.answers
            # Waiting inside the limit keeps new requests from taking this one's place.
            await asyncio.sleep(min(wait * random.uniform(1, 1.25), _LONGEST_WAIT))


async def _heed_retry_after(client: Client, url: str, host: _Host, failure: Failure, is_repeated: bool) -> None:
    """obstore hides the header. Where a first wait was not enough, one request for the host asks how long."""
    seconds = failure.retry_after
    if not seconds and is_repeated and client.is_web and host.quiet_until < time.monotonic():
        host.quiet_until = time.monotonic() + _FIRST_THROTTLED_WAIT
        seconds = http.retry_after(await in_background(http.headers_of, client, url))
    if seconds:
        host.asked_wait = min(seconds, _LONGEST_WAIT)
        host.quiet_until = max(host.quiet_until, time.monotonic() + host.asked_wait)


async def _found_region(client: Client, tried: dict[str, str]) -> bool:
    """S3 answers 301 for a bucket in another region, which it names in a header."""
    if not client.place.startswith("s3://"):
        return False
    if client.config is tried:
        endpoint = tried.get("endpoint", "https://s3.amazonaws.com").rstrip("/")
        headers = await in_background(http.headers_of, client, f"{endpoint}/{client.place[5:]}")
        if (region := headers.get("x-amz-bucket-region", "")).replace("-", "").isalnum():
            client.config = tried | {"region": region}
    return client.config != tried


def in_background(work: Callable[..., T], *arguments: Any) -> Awaitable[T]:
    """Like asyncio.to_thread, on a thread that an exiting process does not wait for."""
    future = futures.Future[T]()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work(*arguments))
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(future)
