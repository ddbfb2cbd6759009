"""Writers that are suspended or killed at a chosen step. As a script, this is such a writer's own process."""

import itertools
import json
import os
import signal
import subprocess
import sys
import warnings
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import filelock  # noqa: F401 (some releases try out links as they are imported, which would count as steps)

import chunkbook
from chunkbook.storage.remote import objects


def _steps(output):
    """Every call by which a writer looks at a bucket, or changes a bucket or a disk."""
    steps = [(objects, name) for name in ("put", "delete", "get", "version", "children", "descendants")]
    if "://" not in output:
        steps += [(os, name) for name in ("rename", "replace", "link", "unlink", "mkdir")]
    if output.endswith(".icechunk"):
        import icechunk

        steps += [(icechunk.Repository, name) for name in ("create", "open", "writable_session", "save_config")]
        steps.append((icechunk.Session, "commit"))
    return steps


def write(task, step=None, action=None):
    """Convert or export, with `action` called just before the step of this number. Return the error's text, or ''."""
    count = itertools.count()

    def counted(function):
        def call(*arguments, **options):
            if next(count) == step:
                action()
            return function(*arguments, **options)

        return call

    recipe = chunkbook.load(task["recipe"])
    method = recipe.convert if task["output"].endswith(".zarr") else recipe.export
    with ExitStack() as patches, warnings.catch_warnings(action="ignore"):
        for owner, name in _steps(task["output"]):
            patches.enter_context(patch.object(owner, name, counted(getattr(owner, name))))
        try:
            method(task["output"], **task["options"])
        except chunkbook.ChunkbookError as error:
            return str(error)
    return ""


class WriterProcess:
    """Does one task after another, since starting a process for each would be slow."""

    def __init__(self, temporary_folder=None):
        """With a temporary folder of its own, it looks to other writers as if it ran on another machine."""
        environment = os.environ | ({"TMPDIR": str(temporary_folder)} if temporary_folder else {})
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([sys.executable, Path(__file__)], env=environment, text=True, **pipes)

    def run_until(self, task, step):
        """Return True once the process is suspended by SIGSTOP, or False if the task has fewer steps."""
        print(json.dumps([task, step]), file=self._process.stdin, flush=True)
        answer = json.loads(self._process.stdout.readline())
        if answer != "stopping":
            assert answer == ""
            return False
        os.waitpid(self._process.pid, os.WUNTRACED)
        return True

    def finish(self):
        """Let it go on. Return its error's text, or ''."""
        self._process.send_signal(signal.SIGCONT)
        return json.loads(self._process.stdout.readline())

    def kill(self):
        self._process.kill()
        self._process.communicate()


@contextmanager
def writer_process(temporary_folder=None):
    process = WriterProcess(temporary_folder)
    try:
        yield process
    finally:
        process.kill()


def _stop():
    print(json.dumps("stopping"), flush=True)
    signal.raise_signal(signal.SIGSTOP)


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(write(*json.loads(line), action=_stop)), flush=True)
