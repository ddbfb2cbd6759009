"""What CF conventions say each variable is for."""

from collections.abc import Container, Mapping
from typing import NamedTuple, Protocol

from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, text

BOUNDS_ATTRS = ("bounds", "climatology")
REFERRING_ATTRS = ("coordinates", "grid_mapping", *BOUNDS_ATTRS)
BAND_DESCRIPTION = "/band_description"
_GEOGRAPHIC_UNITS = {f"degree{s}{end}" for s in ("", "s") for end in ("_north", "_east", "_n", "_e", "n", "e")}


class Described(Protocol):
    @property
    def dims(self) -> tuple[str, ...]: ...
    @property
    def attrs(self) -> Attrs: ...


class Roles(NamedTuple):
    coordinates: frozenset[str]
    """Dimension, auxiliary and scalar coordinates."""
    bounds: Mapping[str, str]
    """Each bounds variable's coordinate."""
    grid_mappings: frozenset[str]

    def is_data(self, path: str) -> bool:
        return not (path in self.coordinates or path in self.bounds or path in self.grid_mappings)


def referred(path: str, attrs: Attrs, attribute: str, known: Container[str]) -> list[str]:
    """The variables that one attribute of the variable at `path` names."""
    names = text(attrs, attribute).replace(":", " ").split()
    return [found for name in names if (found := paths.resolve(name, paths.parent(path), known))]


def is_geographic(attrs: Attrs) -> bool:
    units = text(attrs, "units").strip().lower()
    return units in _GEOGRAPHIC_UNITS or text(attrs, "standard_name") in ("latitude", "longitude")


def find_roles(variables: Mapping[str, Described], groups: Mapping[str, Attrs]) -> Roles:
    coordinates, bounds, mappings = set(), {}, set()
    for group, attrs in groups.items():
        coordinates.update(referred(paths.join(group, "_"), attrs, "coordinates", variables))
    for path, variable in variables.items():
        attrs = variable.attrs
        if variable.dims == (path,) or is_geographic(attrs):
            coordinates.add(path)
        if not attrs.keys().isdisjoint(REFERRING_ATTRS):
            coordinates.update(referred(path, attrs, "coordinates", variables))
            mappings.update(referred(path, attrs, "grid_mapping", variables))
            for attribute in BOUNDS_ATTRS:
                bounds.update(dict.fromkeys(referred(path, attrs, attribute, variables), path))
    return Roles(
        frozenset(coordinates - bounds.keys()),
        bounds,
        frozenset(path for path in mappings if not variables[path].dims or path not in coordinates),
    )
