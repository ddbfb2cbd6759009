"""Giving a variable the CRS that its file lacks or has wrong, by a mend of the attribute `crs` or `crs_wkt`."""

from collections.abc import Mapping
from typing import Any

from chunkbook.errors import FormatError, UsageError
from chunkbook.formats.georeference import spatial_ref, wkt_of
from chunkbook.model import paths
from chunkbook.model.attrs import Array, Attrs, text
from chunkbook.model.index import Header
from chunkbook.scan.mends.headers import Changes

_CRS_ATTRS = ("crs", "crs_wkt")
_NEW_GRID_MAPPING = "spatial_ref"


def given_crs(changes: Changes) -> str:
    """Return the well-known text of the CRS that these changes set, or '' if they set none."""
    definition = next((str(changes[name]) for name in _CRS_ATTRS if changes.get(name) is not None), "")
    if not definition:
        return ""
    try:
        wkt = wkt_of(definition)
    except (FormatError, ValueError):
        raise UsageError(
            f"{definition[:80]!r} is not a CRS\nGive a code such as EPSG:4326, well-known text, or a PROJ string."
        ) from None
    return definition if definition.endswith("]") else wkt  # well-known text is kept letter for letter


def grid_mapping_changes(wkt: str, changes: Changes) -> dict[str, Any]:
    """Return the changes to a grid mapping, with the CRS in the two attributes that readers look for it in."""
    return {**_without_crs(changes), "crs_wkt": wkt, "spatial_ref": wkt}


def grid_mapping_of(path: str, headers: Mapping[str, Header]) -> str:
    """Return the path of the variable that holds, or is to hold, the CRS of a data variable."""
    group = paths.parent(path)
    named = paths.resolve(text(headers[path].attrs, "grid_mapping"), group, headers)
    return named or paths.join(group, _NEW_GRID_MAPPING)


def new_grid_mapping(wkt: str, old: Header | None) -> tuple[Header, Array]:
    """Return a grid mapping of this CRS. An old one's parameters could contradict it, so only its transform stays."""
    return spatial_ref(wkt, text(old.attrs, "GeoTransform") if old else "")


def linking_changes(mapping: str, attrs: Attrs, changes: Changes) -> dict[str, Any]:
    """Return the changes to a data variable, which names its grid mapping in the way that every reader follows."""
    name = paths.leaf(mapping)
    coordinates = dict.fromkeys([*text(attrs, "coordinates").split(), name])
    links = {"grid_mapping": name, "coordinates": " ".join(coordinates)}
    return links | dict.fromkeys(_CRS_ATTRS) | _without_crs(changes)


def _without_crs(changes: Changes) -> dict[str, Any]:
    return {name: value for name, value in changes.items() if name not in _CRS_ATTRS}
