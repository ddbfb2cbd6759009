"""Timing a job in a process of its own.

A job is a function of strings that does its imports and preparations, and returns the function to time.
"""

import gc
import json
import subprocess
import sys
import time
import warnings
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple


class Run(NamedTuple):
    seconds: float
    megabytes: float
    """The process's peak resident memory."""
    result: Any


def once(job, *arguments):
    command = [sys.executable, __file__, job.__module__, job.__name__, *map(str, arguments)]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return Run(*json.loads(printed.splitlines()[-1]))  # Icechunk logs to standard output


def in_turns(jobs, runs=3):
    """The median run of each job, given by its name with its arguments. A slow spell falls on all."""
    rounds = [{name: once(*job) for name, job in jobs.items()} for _ in range(runs)]
    return {name: rounds[0][name]._replace(seconds=median(round_[name].seconds for round_ in rounds)) for name in jobs}


def judged(label, value, must, aim=None, unit="x", at_most=False):
    is_met = value <= must if at_most else value >= must
    aimed = f", aim {aim:,}{unit}" if aim else ""
    print(f"  {label}: {value:,.2f}{unit}; must {must:,}{unit} ({'met' if is_met else 'MISSED'}){aimed}", flush=True)
    return is_met


def peak_megabytes():
    """Not ru_maxrss, which a child inherits from its parent."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    timed = getattr(import_module(sys.argv[1]), sys.argv[2])(*sys.argv[3:])
    gc.collect()
    start = time.perf_counter()
    result = timed()
    print(json.dumps([time.perf_counter() - start, peak_megabytes(), result]))
