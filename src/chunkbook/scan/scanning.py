"""Indexing many files: threads for waiting, processes for much parsing, or an executor that the caller brings."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from typing import Any, NamedTuple

from chunkbook.errors import BuildError, SourceError, SourceUnavailable
from chunkbook.model.options import Options
from chunkbook.model.part import Part
from chunkbook.model.source import Source, Stamp
from chunkbook.parallel.clusters import on_executor
from chunkbook.parallel.threads import cores, in_threads
from chunkbook.scan.choose import Chooser, Sightings
from chunkbook.scan.indexing import Indexer, Result
from chunkbook.storage import access, locations

_REMOTE_FILES = 64
_FILES_PER_PROCESS = 5000
"""Fewer do not repay its start."""
_LARGEST_BATCH, _MIN_BATCHES = 256, 32
_HOPELESS = 100


class _Task(NamedTuple):
    files: Sequence[str]
    options: Options
    stamps: Mapping[str, Stamp]
    workers: int | None
    access: access.Access


def scan(
    files: Sequence[str],
    chooser: Chooser,
    known: Mapping[str, Part],
    workers: int | None,
    advance: Callable[[int], None],
    executor: Executor | None = None,
    keep: Callable[[str, Part], None] = lambda location, part: None,
) -> list[Part | SourceError]:
    """Index each file, or say why not. A file in `known` is not read unless it has changed.

    `keep` gets each new index of a remote file as soon as there is one.
    """
    stamps = {file: part.origin.stamp for file, part in known.items() if isinstance(part.origin, Source)}
    task = _Task(files, chooser.options, stamps, workers, access.current())
    results: dict[str, Result] = {}

    def finish(location: str, result: Result) -> None:
        results[location] = result
        if isinstance(result, Part) and locations.is_url(location):
            keep(location, result)
        advance(1)

    batches: Any = None
    processes = min(workers or cores(), cores(), (len(files) - len(stamps)) // _FILES_PER_PROCESS)
    if executor:
        batches = on_executor(executor, _run_task, _split(task))
    elif processes > 1 and not any(map(locations.is_url, files)):
        from chunkbook.parallel.processes import in_processes

        batches = in_processes(_run_task, _split(task._replace(workers=1)), processes)
    if batches is None:
        _index(task, chooser, finish)
    else:
        with closing(batches):
            for found, sightings in batches:
                chooser.note(sightings)
                for location, result in found.items():
                    finish(location, result)
    return [results[file] or known[file] for file in files]


def _index(task: _Task, chooser: Chooser, finish: Callable[[str, Result], None]) -> None:
    indexer, unanswered = Indexer(chooser, task.stamps), 0

    def index(location: str) -> Result:
        finish(location, result := indexer.index(location))
        return result

    threads = task.workers or (_REMOTE_FILES if any(map(locations.is_url, task.files)) else 1)
    for result in in_threads(index, task.files, min(threads, max(len(task.files), 1))):
        unanswered = unanswered + 1 if isinstance(result, SourceUnavailable) else 0
        if unanswered == _HOPELESS:
            raise BuildError(f"gave up after {_HOPELESS} files in a row failed like this\n{result}")


def _split(task: _Task) -> Iterator[_Task]:
    size = min(len(task.files) // _MIN_BATCHES + 1, _LARGEST_BATCH)
    for at in range(0, len(task.files), size):
        files = task.files[at : at + size]
        yield task._replace(files=files, stamps={file: task.stamps[file] for file in files if file in task.stamps})


def _run_task(task: _Task) -> tuple[dict[str, Result], Sightings]:
    network = sys.modules.get("chunkbook.storage.remote.network")
    if network and network.is_forked() and any(map(locations.is_url, task.files)):
        from chunkbook.parallel.processes import in_processes

        (outcome,) = in_processes(_run_task, [task], 1)
        return outcome
    chooser, results = Chooser(task.options), dict[str, Result]()
    with access.using(task.access):
        _index(task, chooser, results.__setitem__)
    return results, chooser.sightings()
