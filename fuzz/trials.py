"""Trying damaged inputs under a cap on time and memory, and keeping those that are findings."""

import gc
import hashlib
import resource
import signal
import traceback
import warnings
from dataclasses import dataclass

import parsing
import psutil
import whole_way

from chunkbook.formats.grib import grids as grib_grids
from chunkbook.formats.hdf5 import file as hdf5_file
from chunkbook.importers.kerchunk import templates

CPU_SECONDS = 10
MAX_MEMORY = 2 << 30
_MAX_RESERVED_MEMORY = 8 << 30
"""Memory that is asked for and never touched is not resident, so it has a limit of its own."""
_WHOLE_WAY_EVERY = 100
"""Of the inputs that parse and show nothing new, one in so many goes the whole way."""
_FRAMES_SHOWN = 5


class TooSlow(BaseException):
    """An input took too long. It is no Exception, so that nothing under test catches it."""


@dataclass
class Counts:
    """How many inputs there were since the last finding."""

    inputs: int = 0
    parsed: int = 0
    whole_way: int = 0
    compared: int = 0
    """Those that had to be refused, or to give just what the undamaged input gives."""

    def __str__(self):
        return (
            f"{self.inputs:,} inputs in a row, {self.parsed:,} parsed, {self.whole_way:,} went the whole way, "
            f"{self.compared:,} compared with the undamaged input"
        )


class Trials:
    """Tries the inputs of one target. An input is the number of a slot, and the bytes to put there."""

    def __init__(self, target, slots, root, findings_folder):
        self.slots = slots
        self.counts = Counts()
        self.findings = set()
        """The type of each error, and the line that raised it."""
        self._target = target
        self._findings_folder = findings_folder
        self._last_input = root / f"{target}.last"
        self._scratch = root / "scratch.recipe"
        self._traits = set()
        self._process = psutil.Process()
        self._peak_memory = 0
        _prepare_process()
        self._undamaged = {slot.input: parsing.parse(slot.input) for slot in slots}
        for path, outcome in self._undamaged.items():
            assert not outcome.is_refused, f"{path} is refused before any damage: {outcome.traits}"
            assert parsing.REFUSED not in outcome.contents.values(), f"{path} cannot be read before any damage"
            whole_way.use(path, self._scratch)
        gc.freeze()  # or each collection walks through all that the libraries hold

    def run(self, number, data, always_whole_way=False):
        """Try one input. Return whether it passed, and had a trait that no earlier input had."""
        slot = self.slots[number]
        self._last_input.write_bytes(pack(number, data))  # a crash leaves no chance to write it afterwards
        slot.file.write_bytes(slot.wrap(data))
        self.counts.inputs += 1
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        # No handler can interrupt a loop in a C library. This timer's signal has none, and so ends the process.
        signal.setitimer(signal.ITIMER_VIRTUAL, 3 * CPU_SECONDS)
        try:
            return self._judge(slot, data, always_whole_way)
        except (Exception, TooSlow) as error:
            self._report(error, pack(number, data))
            self.counts = Counts()
            return False
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            slot.file.write_bytes(slot.original)

    def _judge(self, slot, data, always_whole_way):
        memory_before = self._process.memory_info().rss  # libraries keep things, as ecCodes does its tables
        outcome = parsing.parse(slot.input)
        is_new = not outcome.traits <= self._traits
        self._traits |= outcome.traits
        if slot.must_be_noticed(data):
            self.counts.compared += 1
            changed = parsing.differences(outcome, self._undamaged[slot.input])
            assert not changed, f"unnoticed damage to {slot.file.name} at {len(data)} bytes changed {changed}"
        if not outcome.is_refused:
            self.counts.parsed += 1
            if is_new or always_whole_way or self.counts.parsed % _WHOLE_WAY_EVERY == 0:
                self.counts.whole_way += 1
                whole_way.use(slot.input, self._scratch)
        self._check_memory(memory_before)
        return is_new

    def _check_memory(self, before):
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
        if peak > max(self._peak_memory, before + MAX_MEMORY):
            self._peak_memory = peak
            raise MemoryError(f"{(peak - before) >> 20:,} MiB were taken")

    def _report(self, error, packed):
        """Keep the first input for each line that raises."""
        frames = traceback.extract_tb(error.__traceback__)
        own_frames = [frame for frame in frames if "site-packages" not in frame.filename]
        finding = (type(error), own_frames[-1].filename, own_frames[-1].lineno)
        if finding in self.findings:
            return
        self.findings.add(finding)
        print(f"{keep(self._findings_folder, self._target, packed)}: {error!r:.300}")
        if error.__cause__:
            print(f"    from {error.__cause__!r:.300}")
        for frame in own_frames[-_FRAMES_SHOWN:]:
            print(f"    {frame.filename}:{frame.lineno} {frame.name}", flush=True)


def pack(number, data):
    """Return an input as it is kept: the number of its slot in one byte, and then its bytes."""
    return bytes([number]) + data


def unpack(packed):
    """Return the number of the slot, and the bytes."""
    return packed[0], packed[1:]


def keep(folder, target, packed):
    """Write a finding's input into the folder, and return its name."""
    name = f"{target}-{hashlib.sha1(packed).hexdigest()[:10]}"
    (folder / name).write_bytes(packed)
    return name


def _prepare_process():
    signal.signal(signal.SIGPROF, _raise_too_slow)
    resource.setrlimit(resource.RLIMIT_DATA, (_MAX_RESERVED_MEMORY, _MAX_RESERVED_MEMORY))
    warnings.simplefilter("ignore")
    # Otherwise hardly any damage would get past HDF5's checksums, which a faulty writer would set right.
    hdf5_file.h5checksum_lookup3 = lambda data: _AnyChecksum()
    # Within the real limits, a tiny sound file may stand for more work than the caps allow.
    templates._MAX_GENERATED = 200_000
    grib_grids._MAX_POINTS = 1 << 24


def _raise_too_slow(signal_number, frame):
    raise TooSlow(f"more than {CPU_SECONDS} s")


class _AnyChecksum:
    def __ne__(self, other):
        return False
