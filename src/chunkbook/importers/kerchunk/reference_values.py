"""What a kerchunk reference holds: the path of a file, or the bytes themselves."""

import json
import os
import re
from base64 import b64decode
from collections.abc import Sequence
from typing import Any

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.importers.common.references import ReferredFile
from chunkbook.storage import locations, trees

_CHAINED_URL = re.compile(r"(^\w+|://[^\[]*)::")
"""fsspec's way to nest file systems, as in 'zip://a::b.zip'. The '::' of an IPv6 address is not one."""
_BASE64 = b"base64:"


def inline_bytes(value: str | bytes | dict[str, Any]) -> bytes:
    """Return the bytes of a reference that holds them itself, as text, as base64 or as a JSON object."""
    if isinstance(value, dict):
        value = json.dumps(value)
    data = value if isinstance(value, bytes) else value.encode()
    if data.startswith(_BASE64):
        return b64decode(data.removeprefix(_BASE64))
    return data


def referred_file(path: str, referrers: Sequence[str]) -> ReferredFile:
    """Return the file that a path or URL in the references means.

    Readers disagree on where a relative path starts, so it is looked for beside each of `referrers`, and in the
    working folder. If it is found nowhere, the first of these counts.
    """
    if _CHAINED_URL.search(path):
        raise UnsupportedError(f"its chunks are in {path!r}, and chained URLs are not supported")
    if path.startswith("file://"):
        # Some writers percent-encode these, and some do not.
        spellings = [path.removeprefix("file://"), locations.from_user(path)]
        return ReferredFile(_find_local_file(path, spellings, referrers))
    if locations.is_url(path):
        return ReferredFile(trees.from_literal(path))
    if locations.is_url(referrers[0]):
        return ReferredFile(locations.resolve(referrers[0], path))
    return ReferredFile(_find_local_file(path, [path], referrers))


def _find_local_file(path: str, spellings: Sequence[str], referrers: Sequence[str]) -> str:
    candidates = []
    for spelling in spellings:
        candidates += [locations.resolve(referrer, spelling) for referrer in referrers]
    candidates += [os.path.abspath(spelling) for spelling in spellings]
    existing = [candidate for candidate in dict.fromkeys(candidates) if trees.is_file(candidate)]
    distinct_files = dict.fromkeys(map(locations.canonical, existing))
    if len(distinct_files) > 1:
        raise FormatError(f"its path {path!r} could mean {' or '.join(distinct_files)}; build from its own folder")
    return existing[-1] if existing else candidates[0]
