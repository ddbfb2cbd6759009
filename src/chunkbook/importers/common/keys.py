"""Reading the keys of a store, where an absent key has a meaning.

An absent chunk is fill values, and absent attributes are no scale factor. So a key that is out of reach, or that was
cut short, must never pass for an absent one.
"""

import json
import os
from typing import Any

from chunkbook.errors import FormatError, SourceUnavailable
from chunkbook.storage import locations, trees


def read_optional(root: str, key: str) -> bytes | None:
    """Return the bytes of a key, or None if the store says that it has no such key."""
    data = trees.read_key(root, key)
    if data is None:
        refuse_broken_link(trees.below(root, key))
    return data


def read_json(root: str, key: str) -> dict[str, Any] | None:
    """Return the JSON object at a key, or None if there is no such key. An empty file is damaged, not absent."""
    data = read_optional(root, key)
    if data is None:
        return None
    try:
        document = json.loads(data)
    except ValueError as error:
        raise FormatError(f"damaged: {key} is not JSON ({error})") from error
    if not isinstance(document, dict):
        raise FormatError(f"damaged: {key} is not a JSON object")
    return document


def refuse_broken_link(location: str) -> None:
    """Raise SourceUnavailable if a local path, or a folder on the way to it, is a link that leads nowhere.

    The system calls such a file absent. But it was written, and lies on a disk that is not mounted, or has not been
    fetched by a tool such as git-annex.
    """
    if locations.is_url(location):
        return
    path = os.path.normpath(location)
    while not os.path.lexists(path) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    if os.path.islink(path) and not os.path.exists(path):
        remedy = "Fetch or mount what it links to, or remove the link."
        raise SourceUnavailable(path, "is a link to something that is not there", remedy)
