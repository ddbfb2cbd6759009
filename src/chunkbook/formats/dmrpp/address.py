"""Which file a sidecar's offsets are in."""

import os
import re
from urllib.parse import urlsplit

from chunkbook.errors import FormatError
from chunkbook.storage import locations

_PLACEHOLDER = re.compile(r"OPeNDAP_DMRpp_\w*URL|^\$?\{.*\}$")


def data_location(href: str, sidecar: str) -> str:
    """The stated address, else the file beside the sidecar. A path is often that of the server which wrote it."""
    stated = "" if _PLACEHOLDER.search(href) else href.strip()
    if locations.is_url(stated) and not stated.startswith("file://"):
        return stated
    path = locations.from_user(stated) if locations.is_url(stated) else stated
    own, name = locations.file_name(sidecar), path.rpartition("/")[2]
    beside = [own[: -len(".dmrpp")]] if own.lower().endswith(".dmrpp") else []
    # The candidates are in order of trust, but one that cannot be seen to exist must be a neighbour.
    unseen = [name for name in ([path] if path == name else []) + beside + [name] if name]
    if not unseen:
        raise FormatError("it states no data file, and its own name does not end in .dmrpp")
    if locations.is_url(sidecar):
        return locations.resolve(urlsplit(sidecar)._replace(query="").geturl(), unseen[0])
    candidates = [locations.resolve(sidecar, candidate) for candidate in (path, *unseen) if candidate]
    return next(filter(os.path.isfile, candidates), locations.resolve(sidecar, unseen[0]))
