"""Deciding whether a bucket's 'access denied' means that a file is not there.

To those who may not list it, a bucket answers 403 for an absent key, just as for a forbidden one. An absent chunk
or file becomes fill values, so a refused login must never pass for one. A key counts as absent only if:

1. the answer's code is AccessDenied, and not one that blames the credentials;
2. the bucket does hide absent keys from us; and
3. the same client reads a *neighbour* just before and just after the key is refused once more.

A neighbour is a file that any policy would treat alike: another file of the same series, the data file of a
sidecar, or the metadata of the same Zarr array or store.
"""

import re
import time
from collections.abc import Iterator
from functools import partial
from http import HTTPStatus
from itertools import islice

from chunkbook.storage.remote import network
from chunkbook.storage.remote.failures import Failure, StatusFailure, is_absence
from chunkbook.storage.remote.interface import Bucket, Client, key_of

_STORE_DOCUMENTS = (".zmetadata", "zarr.json", ".zarray", ".zgroup", "repo", "refs/branch.main/ref.json")
"""One of these is in the folder of every Zarr group or array, and of every Icechunk repository."""
_ARRAY_DOCUMENTS = (".zarray", "zarr.json")
_CHUNK_KEY = re.compile(r"(?P<array>.+?://.+?)/(?:c|(?:c[./])?[0-9]+(?:[./][0-9]+)*)")
_SIDECAR_ENDINGS = (".hdr", ".idx", ".index", ".aux.xml")
_DATE_OR_NUMBER = re.compile(r"[0-9]+|(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?![a-z])", re.I)

_NEIGHBOURS_TRIED = 3
_LEAST_WAIT = 0.25
_LONGEST_WAIT = 2.0
"""For how many seconds a refused file waits for one of the files that are being read with it to arrive."""
_CHECK_EVERY = 0.05


def may_hide_absence(failure: Failure) -> bool:
    """Return whether this is the answer that a bucket also gives for an absent key."""
    if not isinstance(failure, StatusFailure):
        return False
    return failure.status == HTTPStatus.FORBIDDEN and failure.code == "AccessDenied"


def is_absent(client: Client, url: str) -> bool:
    """Return whether a file that was answered with AccessDenied is not there.

    Raises:
        Failure: One of the requests that this takes has failed in some other way.
    """
    verdict = _verdict_of_listing(client, url) if isinstance(client, Bucket) else _verdict_of_made_up_name(client, url)
    if verdict is not None:
        return verdict
    for neighbour in _neighbours(client, url):
        if _is_readable(client, neighbour):
            return not _is_readable(client, url) and _is_readable(client, neighbour)
    return False


def _verdict_of_listing(bucket: Bucket, url: str) -> bool | None:
    """Return whether the listing lacks the key, or None if listing is denied."""
    key = key_of(url)
    try:
        # Keys come in order, so this one would be the first.
        return key not in network.request(bucket, partial(bucket.list_page, key, False, "")).sizes
    except Failure as failure:
        if may_hide_absence(failure):
            return None
        raise


def _verdict_of_made_up_name(client: Client, url: str) -> bool | None:
    """For a bucket behind an https URL: return False if it says 404 for an absent key, since it then meant its 403."""
    path, question_mark, query = url.partition("?")
    folder, _, name = path.rpartition("/")
    made_up = f"{folder}/chunkbook-absent-{name}{question_mark}{query}"
    try:
        network.request(client, partial(client.read_range, made_up, 0, 1))
    except Failure as failure:
        if may_hide_absence(failure):
            return None
        if not is_absence(failure):
            raise
    return False


def _is_readable(client: Client, url: str) -> bool:
    try:
        network.request(client, partial(client.read_range, url, 0, 1))
    except Failure as failure:
        if may_hide_absence(failure) or is_absence(failure):
            return False
        raise
    return True


def _neighbours(client: Client, url: str) -> Iterator[str]:
    """Yield the URLs that may be neighbours of this one, the likeliest first."""
    path, question_mark, query = url.partition("?")
    documents = _store_documents(path)
    for document in documents:
        if document != path:
            yield document + question_mark + query
    if documents:  # other arrays, such as 'band1' beside 'band2', do not speak for this one
        return

    started = time.monotonic()
    while not (found := _recent_neighbours(client, path)):
        waited = time.monotonic() - started
        if waited > (_LONGEST_WAIT if network.is_busy(client) else _LEAST_WAIT):
            return
        time.sleep(_CHECK_EVERY)
    yield from found


def _store_documents(path: str) -> list[str]:
    """Return the metadata that goes with a key of a store, or nothing if the URL does not look like such a key."""
    for name in (*_STORE_DOCUMENTS, ".zattrs"):
        if path.endswith(f"/{name}"):
            folder = path.removesuffix(name)
            return [folder + document for document in _STORE_DOCUMENTS]
    if chunk := _CHUNK_KEY.fullmatch(path):
        # An array may itself be called '0', so every folder up to the first with another kind of name may be it.
        folders = [path.rpartition("/")[0]]
        while len(folders[-1]) > len(chunk["array"]):
            folders.append(folders[-1].rpartition("/")[0])
        return [f"{folder}/{document}" for folder in reversed(folders) for document in _ARRAY_DOCUMENTS]
    return []


def _recent_neighbours(client: Client, path: str) -> list[str]:
    newest_first = dict.fromkeys(reversed(client.recently_read.copy()))
    neighbours = (url for url in newest_first if _are_neighbours(path, url.partition("?")[0]))
    return list(islice(neighbours, _NEIGHBOURS_TRIED))


def _are_neighbours(path: str, other: str) -> bool:
    if path == other:
        return False
    for ending in _SIDECAR_ENDINGS:
        if path.lower().endswith(ending):
            stem = path[: -len(ending)]
            if stem in (other, other.rpartition(".")[0]):  # a.grib2.idx or a.idx, for a.grib2
                return True
    return _DATE_OR_NUMBER.sub("0", path) == _DATE_OR_NUMBER.sub("0", other)
