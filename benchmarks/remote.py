"""Indexing over HTTP, from a server in a process of its own that delays every request."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

from indexing import OURS, check_values, race, verdict
from workloads import HERE, workload

import chunkbook

LATENCY = 0.03
MUST, AIM = 25, 50


@contextmanager
def served(folder):
    command = [sys.executable, HERE.parent / "tests" / "servers.py", folder, str(LATENCY)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def counts(url):
    with urlopen(f"{url}/.counts") as response:
        return json.load(response)


def check_traffic(folder, url, scratch, most_requests, most_bytes):
    files, before = [f"{url}/{path.name}" for path in sorted(folder.glob("*.nc"))], counts(url)
    chunkbook.build(files, quiet=True).save(output := Path(scratch, f"{folder.name}.recipe"))
    requests, nbytes = ((now - then) / len(files) for now, then in zip(counts(url), before, strict=True))
    is_met = requests <= most_requests and nbytes <= most_bytes
    print(
        f"  {requests:.2f} requests and {nbytes / 1000:.0f} KB a file; "
        f"must {most_requests} and {most_bytes / 1000:.0f} KB ({'met' if is_met else 'MISSED'})"
    )
    return is_met, output


def compare(scratch):
    folder = workload("oisst", 200)
    print(f"\nhttp: 200 oisst files at {LATENCY * 1000:.0f} ms a request")
    with served(folder) as url:
        # The wait is the same whatever a peer writes, so each is tried with its quickest output only.
        peers = [f"{tool} {pool} json" for tool in ("kerchunk", "VirtualiZarr") for pool in ("threads", "spread")]
        times, outputs = race(peers, folder, scratch, url)
        check_values(folder, outputs, [peer for peer in peers if "spread" in peer], remote=True)
        is_fast = verdict(times, outputs[OURS], MUST, AIM)
        return check_traffic(folder, url, scratch, 1.2, 96_000)[0] and is_fast


def check_scattered(scratch):
    folder = workload("oisst-scattered", 50)
    print("\nscattered: 50 oisst-scattered files over HTTP")
    with served(folder) as url:
        is_met, output = check_traffic(folder, url, scratch, 8, 256_000)
        check_values(folder, {OURS: output}, [])
    print("  values agree", flush=True)
    return is_met
