"""Indexing over HTTP, from a server in a process of its own that delays every request."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

from contenders import Server
from indexing import OURS, check_values, race, race_again, verdict
from workloads import HERE, workload

import chunkbook

LATENCY = 0.03
MUST, AIM = 25, 60
SERVER_SCRIPT = HERE.parent / "tests" / "support" / "servers.py"


@contextmanager
def served(folder):
    """Serve a folder, and yield its URL."""
    with _running_server(folder) as urls:
        yield urls[0]


@contextmanager
def _running_server(folder, *mode):
    """Yield the server's URL, followed by that of its login host if it has one."""
    command = [sys.executable, SERVER_SCRIPT, folder, str(LATENCY), *mode]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()
        finally:
            process.kill()


def counts(url):
    """Return how many requests the server has had, and how many bytes of files it has sent."""
    with urlopen(f"{url}/.counts") as response:
        return json.load(response)


def check_traffic(folder, url, scratch, max_requests, max_bytes):
    """Build a recipe. Return whether each file took no more requests and bytes than this, and the recipe's path."""
    files = [f"{url}/{path.name}" for path in sorted(folder.glob("*.nc"))]
    output = Path(scratch, f"{folder.name}.recipe")
    requests_before, bytes_before = counts(url)
    chunkbook.build(files, quiet=True).save(output)
    requests_after, bytes_after = counts(url)

    requests = (requests_after - requests_before) / len(files)
    nbytes = (bytes_after - bytes_before) / len(files)
    is_met = requests <= max_requests and nbytes <= max_bytes
    print(
        f"  {requests:.2f} requests and {nbytes / 1000:.0f} KB a file; "
        f"must {max_requests} and {max_bytes / 1000:.0f} KB ({'met' if is_met else 'MISSED'})"
    )
    return is_met, output


def compare(scratch):
    """Race the peers on a server that is open to all."""
    folder = workload("oisst", 200)
    print(f"\nhttp: 200 oisst files at {LATENCY * 1000:.0f} ms a request")
    with served(folder) as url:
        # The wait is the same whatever a peer writes, so each is tried with its quickest output only.
        peers = [f"{tool} {pool} json" for tool in ("kerchunk", "VirtualiZarr") for pool in ("threads", "spread")]
        times, outputs = race(peers, folder, scratch, Server(url))
        check_values(folder, outputs, [peer for peer in peers if "spread" in peer], remote=True)
        is_fast = verdict(times, outputs[OURS], MUST, AIM)
        is_fast_again = race_again(times, folder, scratch, MUST, AIM, Server(url))
        is_frugal, _ = check_traffic(folder, url, scratch, max_requests=1.2, max_bytes=96_000)
    return is_fast and is_fast_again and is_frugal


def compare_with_login(scratch):
    """Race VirtualiZarr on a server that is guarded as NASA's are.

    VirtualiZarr always sends a token, which costs it no request. chunkbook is timed with that token, and with a
    password, for which the server sends it to a login host and back.
    """
    folder = workload("oisst", 200)
    print(f"\nlogin: 200 oisst files at {LATENCY * 1000:.0f} ms a request, behind a login")
    with _running_server(folder, "login") as (url, login_host):
        with_token = Server(url, {"bearer_token": "hush-token"})
        with_password = Server(url, {"username": "me", "password": "hush-password", "login_host": login_host})
        are_met = []
        for name, ours in (("token", with_token), ("password", with_password)):
            print(f"  chunkbook with a {name}:")
            times, outputs = race(["VirtualiZarr spread json"], folder, scratch, ours, peers_server=with_token)
            check_values(folder, outputs, peers=[], storage_options={url: ours.login})
            are_met.append(verdict(times, outputs[OURS], MUST, AIM))
        # The warm-up logs in, and its cookie serves the second build too.
        are_met.append(race_again(times, folder, scratch, MUST, AIM, with_password, peers_server=with_token))
    return all(are_met)


def check_scattered(scratch):
    """Count the traffic for files whose headers are spread through them."""
    folder = workload("oisst-scattered", 50)
    print("\nscattered: 50 oisst-scattered files over HTTP")
    with served(folder) as url:
        is_met, output = check_traffic(folder, url, scratch, max_requests=8, max_bytes=256_000)
        check_values(folder, {OURS: output}, [])
    print("  values agree", flush=True)
    return is_met
