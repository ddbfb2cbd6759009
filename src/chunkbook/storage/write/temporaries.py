"""The hidden files and folders beside a local output, in which it is made: `.NAME.PID-RANDOM.tmp`."""

import os
import re
import secrets
from contextlib import suppress

_CLOCK_SLACK_SECONDS = 5


def new_name(path: str) -> str:
    """Return a path beside this one that nothing has yet."""
    folder, name = os.path.split(path)
    return os.path.join(folder, f".{name}.{os.getpid()}-{secrets.token_hex(4)}.tmp")


def existing(path: str) -> dict[str, int | None]:
    """Return the temporaries of this path, each with the id of the process that made it if its name has one."""
    folder, name = os.path.split(path)
    pattern = re.compile(rf"\.{re.escape(name)}\.(?:(\d{{1,9}})-)?[0-9a-f]{{8}}\.tmp")
    found = {}
    with suppress(OSError):  # one may be allowed to write to a folder but not to list it
        for match in filter(None, map(pattern.fullmatch, os.listdir(folder))):
            found[os.path.join(folder, match[0])] = int(match[1]) if match[1] else None
    return found


def remove_abandoned(path: str) -> None:
    """Remove the temporary files of this path whose writers were killed.

    A writer of the same path on another machine also looks killed. It then fails, and no output is harmed.
    """
    for temporary, pid in existing(path).items():
        with suppress(OSError):
            if pid is None or not _is_writing(pid, temporary):
                os.unlink(temporary)


def _is_writing(pid: int, temporary: str) -> bool:
    import psutil

    try:
        started = psutil.Process(pid).create_time()
    except psutil.Error:
        return False
    # Ids are used again, above all in containers. A process that is younger than the file did not make it.
    return started < os.path.getmtime(temporary) + _CLOCK_SLACK_SECONDS
