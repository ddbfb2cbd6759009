"""Work in fresh interpreters. Unlike multiprocessing, this neither forks nor runs the caller's script again."""

import os
import pickle
import queue
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from typing import Any, TypeVar

from chunkbook.errors import ChunkbookError
from chunkbook.parallel.threads import in_threads

A = TypeVar("A")
B = TypeVar("B")

# Ctrl-C is the parent's to handle.
_START = f"""import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = sys.argv[1:]
from {__name__} import serve
serve()"""


def in_processes(work: Callable[[A], B], items: Iterable[A], count: int) -> Iterator[B]:
    """Like map. `work`, the items and the results are pickled."""
    command, idle = [sys.executable, "-P", "-c", _START, *sys.path], queue.SimpleQueue[Any]()
    children: list[Any] = [
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(count)
    ]
    for child in children:
        idle.put(child)

    def delegate(item: A) -> B:
        child = idle.get()
        try:
            pickle.dump((work, item), child.stdin)
            child.stdin.flush()
            result, error = pickle.load(child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise ChunkbookError("a worker process died\nCheck the free memory, or use --workers 1.") from None
        finally:
            idle.put(child)
        if error:
            raise error
        return result

    try:
        yield from in_threads(delegate, items, count)
    finally:
        for child in children:
            child.kill()
            child.wait()
            with suppress(OSError), closing(child.stdout):
                child.stdin.close()


def serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the answers
    with suppress(EOFError, BrokenPipeError):
        while True:
            work, item = pickle.load(sys.stdin.buffer)
            try:
                outcome: tuple[Any, Exception | None] = work(item), None
            except Exception as error:
                outcome = None, error
            pickle.dump(outcome, answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()
