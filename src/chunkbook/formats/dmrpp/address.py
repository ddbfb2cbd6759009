"""Finding the file that a sidecar's offsets are in."""

import os
import re
from urllib.parse import urlsplit

from chunkbook.errors import FormatError
from chunkbook.storage import locations

_PLACEHOLDER = re.compile(r"OPeNDAP_DMRpp_\w*URL|^\$?\{.*\}$")
"""What writers put in place of an address that the server is to fill in."""
_ENDING = ".dmrpp"


def data_location(href: str, sidecar: str) -> str:
    """Return the path or URL of the data file, given the `href` that the sidecar states and the sidecar's location.

    A stated URL is trusted. A stated path is often that of the server which wrote the sidecar, so it counts only
    if there is such a file. Otherwise the data file is taken to lie beside the sidecar.
    """
    stated = "" if _PLACEHOLDER.search(href) else href.strip()
    if locations.is_url(stated):
        if not stated.startswith("file://"):
            return stated
        stated = locations.from_user(stated)

    neighbours = _names_of_neighbours(stated, locations.file_name(sidecar))
    if not neighbours:
        raise FormatError("it states no data file, and its own name does not end in .dmrpp")
    if locations.is_url(sidecar):
        without_query = urlsplit(sidecar)._replace(query="").geturl()
        return locations.resolve(without_query, neighbours[0])

    for candidate in (stated, *neighbours):
        if candidate and os.path.isfile(locations.resolve(sidecar, candidate)):
            return locations.resolve(sidecar, candidate)
    return locations.resolve(sidecar, neighbours[0])


def _names_of_neighbours(stated_path: str, sidecar_name: str) -> list[str]:
    """Return the names that the data file may have in the sidecar's folder, the likeliest first."""
    names = []
    if "/" not in stated_path:
        names.append(stated_path)
    if sidecar_name.lower().endswith(_ENDING):
        names.append(sidecar_name[: -len(_ENDING)])
    names.append(stated_path.rpartition("/")[2])
    return [name for name in names if name]
