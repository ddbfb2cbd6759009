"""Of two writers to one output one wins whole, wherever the other is suspended. A killed one can be run again."""

import errno
import itertools
import os
import random
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import icechunk
import pytest
import xarray as xr

import chunkbook
from chunkbook.storage import access
from chunkbook.storage.write.atomic import locked, write_atomically
from chunkbook.storage.write.bucket_turns import bucket_turn
from chunkbook.storage.write.opening import open_store
from chunkbook.storage.write.store import ZARR

from support import interrupted
from support.helpers import day, write
from support.interrupted import writer_process

KILL_AT_EVERY = 11
"""Steps. Each kill takes a new process."""


class Disk:
    url = "out"

    def __init__(self):
        self.options = {}
        self.empty()

    def contents(self):
        return {str(path): path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}

    def empty(self):
        shutil.rmtree("out", ignore_errors=True)
        os.mkdir("out")

    def icechunk_storage(self):
        return icechunk.local_filesystem_storage("out/a.icechunk")


class Bucket:
    def __init__(self, bucket):
        self.url = bucket.url
        self.options = bucket.options
        self._store = bucket.store

    def listed(self):
        return [item["path"] for item in self._store.list().collect()]

    def contents(self):
        return {key: bytes(self._store.get(key).bytes()) for key in self.listed()}

    def empty(self, folder=""):
        self._store.delete([key for key in self.listed() if f"{self.url}/{key}".startswith(folder)])

    def icechunk_storage(self):
        options = dict(self.options, region="us-east-1", allow_http=True, force_path_style=True)
        options["endpoint_url"] = options.pop("endpoint")
        prefix = self.url.removeprefix("s3://bucket/")
        return icechunk.s3_storage(bucket="bucket", prefix=f"{prefix}/a.icechunk", **options)


@pytest.fixture
def place(request, where):
    """Where the output goes, and two recipes with other values, which have side files in any export."""
    for salt in (0, 1):
        deflated = {"tas": {"zlib": True}}
        usual = write(f"{salt}/a.nc", day(0, 1, salt=salt), encoding=deflated)
        odd = write(f"{salt}/b.nc", day(2, salt=salt), encoding={"tas": {"_FillValue": -1.0}})
        chunkbook.build([usual, odd]).save(f"{salt}.recipe")
    return Disk() if where == "disk" else Bucket(request.getfixturevalue("bucket"))


@pytest.fixture
def machine(where, tmp_path):
    """The temporary folder of the first writer, if it is to seem to run on another machine."""
    if where == "bucket, from elsewhere":
        os.mkdir("elsewhere")
        return tmp_path / "elsewhere"
    return None


def task(place, ending, salt, overwrite=False):
    options = {"storage_options": place.options, "overwrite": overwrite}
    if ending == "zarr":
        options |= {"chunks": ["2,5,6", "3,5,3"][salt], "workers": 1}
    else:
        options["reencode"] = True
        if isinstance(place, Bucket) and ending != "icechunk":  # a side file must be reached as the sources are
            options["rewrite"] = {str(salt): f"{place.url}/{salt}"}
    return {"recipe": f"{salt}.recipe", "output": f"{place.url}/a.{ending}", "options": options}


def result(place, ending):
    if ending != "icechunk":
        return place.contents()
    storage = place.icechunk_storage()
    local = getattr(icechunk.credentials, "LocalFileSystemAccess", None)
    allowed = dict.fromkeys(icechunk.Repository.open(storage).config.virtual_chunk_containers, local)
    store = icechunk.Repository.open(storage, authorize_virtual_chunk_access=allowed).readonly_session("main").store
    return xr.open_dataset(store, engine="zarr", consolidated=False).tas.values.tolist()


def undisturbed(place, ending, salt):
    place.empty()
    assert interrupted.write(task(place, ending, salt)) == ""
    return result(place, ending)


def race(process, first, second, step, rng):
    """Return both errors, or None if there is no such step. The first goes on during the second, or after it."""
    if not process.run_until(first, step):
        return None
    finished = []
    second_error = interrupted.write(second, rng.randrange(60), lambda: finished.append(process.finish()))
    return finished[0] if finished else process.finish(), second_error


@pytest.mark.parametrize(
    "where, ending, overwrite",
    [
        ("disk", "zarr", False),
        ("disk", "zarr", True),
        ("disk", "parquet", True),
        ("disk", "vrt", False),
        ("disk", "icechunk", False),
        ("bucket", "zarr", False),
        ("bucket", "json", True),
        ("bucket, from elsewhere", "zarr", True),
        ("bucket, from elsewhere", "parquet", False),
        ("bucket, from elsewhere", "icechunk", False),
    ],
)
def test_one_writer_wins_whole(place, machine, ending, overwrite):
    expected = [undisturbed(place, ending, salt) for salt in (0, 1)]
    tasks = [task(place, ending, salt, overwrite) for salt in (0, 1)]
    rng = random.Random(0)
    refusals = 0
    with writer_process(machine) as process:
        for step in itertools.count():
            place.empty()
            if overwrite:
                interrupted.write(tasks[1])
            errors = race(process, *tasks, step, rng)
            if errors is None:
                break
            winners = [whole for whole, error in zip(expected, errors, strict=True) if not error]
            assert result(place, ending) in winners, (step, errors)
            # One that was suspended before it began, or after it was done, has merely come before or after.
            assert len(winners) == 1 or overwrite or ending == "icechunk", step
            refusals += len(winners) == 1
    assert refusals > step / 3


@pytest.mark.parametrize("where", ["bucket, from elsewhere"])
def test_the_same_conversion_takes_over_from_a_silent_machine(place, machine):
    expected = undisturbed(place, "zarr", 0)
    same = task(place, "zarr", 0)
    takeovers = 0
    with writer_process(machine) as process:
        for step in itertools.count():
            place.empty()
            if not process.run_until(same, step):
                break
            second_error = interrupted.write(same)
            if any("/writers/" in key and "/turn." not in key for key in place.listed()):
                assert "may still be writing" in interrupted.write(task(place, "zarr", 1, overwrite=True))
            first_error = process.finish()
            assert bool(first_error) != bool(second_error), step
            assert {key: data for key, data in place.contents().items() if ".chunkbook" not in key} == expected
            takeovers += "taken over" in first_error
    assert takeovers > step / 2


@pytest.mark.parametrize(
    "where, ending, overwrite",
    [
        ("disk", "zarr", True),
        ("disk", "parquet", True),
        ("bucket", "zarr", True),
        ("bucket, from elsewhere", "zarr", False),
        ("bucket, from elsewhere", "json", True),
    ],
)
def test_a_killed_writer_is_run_again(place, machine, ending, overwrite):
    expected = undisturbed(place, ending, 0)
    killed = task(place, ending, 0, overwrite)
    for step in itertools.count(KILL_AT_EVERY // 2, KILL_AT_EVERY):
        place.empty()
        if overwrite:
            interrupted.write(task(place, ending, 1))
        with writer_process(machine) as process:
            if not process.run_until(killed, step):
                break
        error = interrupted.write(killed)
        if machine and overwrite and error:  # it may have been about to delete, and nothing shows that it is dead
            place.empty(re.search(r"delete all under (\S+) ", error)[1])
            error = interrupted.write(killed)
        assert not error or (not overwrite and "already exists" in error), step
        found = {key: data for key, data in place.contents().items() if not (machine and ".chunkbook" in key)}
        assert found == expected, step
    assert step > KILL_AT_EVERY // 2


@pytest.mark.parametrize("where", ["bucket, from elsewhere"])
def test_the_way_past_a_conversion_that_died_elsewhere(place, machine):
    expected = undisturbed(place, "zarr", 1)
    place.empty()
    with writer_process(machine) as process:
        assert process.run_until(task(place, "zarr", 0), 25)
    error = interrupted.write(task(place, "zarr", 1))
    assert re.search(r"may still be writing it \(process \d+ on .* UTC\)", error)
    place.empty(re.search(r"delete all under (\S+) ", error)[1])
    assert interrupted.write(task(place, "zarr", 1)) == ""
    assert place.contents() == expected


def test_of_several_that_come_at_once_exactly_one_gets_the_turn(bucket):
    start, end = Barrier(4), Barrier(4, timeout=60)

    def try_it(_):
        with access.adding(bucket.options):
            start.wait()
            try:
                with bucket_turn(bucket.url, f"{bucket.url}/writers"):
                    end.wait()
                return True
            except chunkbook.ChunkbookError:
                end.wait()
                return False

    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(try_it, range(4))) == 1
    assert not bucket.store.list().collect()


@pytest.mark.parametrize("where", ["disk", "bucket"])
def test_a_helper_that_outlives_its_turn_writes_nothing(place):
    """As a Dask worker does whose client was killed."""
    with access.adding(place.options):
        helper = open_store(f"{place.url}/a.zarr" if place.options else os.path.abspath("out/a.zarr"), ZARR)
        with helper.turn("job", overwrite=False):
            pass
        expected = undisturbed(place, "zarr", 1)
        with pytest.raises(chunkbook.ChunkbookError, match="taken over"), helper.writing("job"):
            helper.put("tas/c/0/0/0", [b"late"])
    assert place.contents() == expected


@pytest.mark.parametrize("where", ["disk"])
@pytest.mark.parametrize("ending", ["zarr", "parquet"])
def test_on_a_file_system_without_locks_the_later_writer_wins(place, ending, monkeypatch):
    def unsupported(*arguments, **options):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("filelock.lock_descriptor", unsupported)
    expected = undisturbed(place, ending, 1)
    place.empty()
    with writer_process() as process:
        assert process.run_until(task(place, ending, 0), 5)
        assert interrupted.write(task(place, ending, 1)) == ""
        assert "taken over" in process.finish()
    assert place.contents() == expected


def test_the_next_write_removes_what_a_killed_one_left():
    script = """import os
from chunkbook.storage.write.atomic import locked, write_atomically
with locked(os.path.abspath("a")), write_atomically(os.path.abspath("a"), True):
    os.kill(os.getpid(), 9)"""
    subprocess.run([sys.executable, "-c", script])
    Path(".a.0123abcd.tmp").touch()  # as an older release names them
    others = [".a.b.0123abcd.tmp", ".a.mine.tmp"]
    for name in others:
        Path(name).touch()
    assert len(os.listdir()) == 5
    path = os.path.abspath("a")
    with locked(path), write_atomically(path, overwrite=True) as running:
        with write_atomically(path, overwrite=True) as file:
            file.write(b"first")
        running.write(b"second")
    assert sorted(os.listdir()) == [*others, "a"] and Path("a").read_bytes() == b"second"
