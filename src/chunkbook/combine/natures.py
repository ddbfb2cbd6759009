"""What a dimension or variable stands for, judged by its name and attributes."""

from chunkbook.cf import times
from chunkbook.cf.roles import is_geographic
from chunkbook.combine.collection import Collection
from chunkbook.combine.given import is_time_name
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, text

_HORIZONTAL_NAMES = ("x", "y", "lat", "lon", "latitude", "longitude", "rlat", "rlon")


def attrs_of(collection: Collection, path: str) -> Attrs:
    return collection.members[path].headers[0].attrs if path in collection.members else {}


def scalars(collection: Collection) -> list[str]:
    members = collection.members
    return [p for p in members if not members[p].headers[0].dims and not any(h.dims for h in members[p].distinct)]


def is_time(collection: Collection, dim: str) -> bool:
    return (
        is_time_name(dim) or times.is_time(attrs_of(collection, dim)) or text(attrs_of(collection, dim), "axis") == "T"
    )


def may_be_time(collection: Collection, dim: str) -> bool:
    bare = dim not in collection.members
    return is_time(collection, dim) or (bare and (dim in collection.unlimited or collection.sizes[dim].max() == 1))


def is_bare_time(collection: Collection, dim: str) -> bool:
    """A dimension of length 1 that is meant for time but holds none."""
    return is_time_name(dim) and not times.is_time(attrs_of(collection, dim)) and collection.sizes[dim].max() == 1


def is_horizontal(collection: Collection, dim: str) -> bool:
    attrs = attrs_of(collection, dim)
    named = paths.leaf(dim).lower() in _HORIZONTAL_NAMES or text(attrs, "axis") in ("X", "Y")
    return named or is_geographic(attrs) or text(attrs, "standard_name").startswith(("projection_", "grid_l"))


def length_differs(collection: Collection, dim: str) -> bool:
    lengths = collection.sizes[dim]
    return bool(((lengths >= 0) & (lengths != lengths.max())).any())


def is_identifier(path: str, attrs: Attrs) -> bool:
    named = paths.leaf(path).lower() in ("member", "realization", "ensemble", "station")
    return named or "cf_role" in attrs or text(attrs, "standard_name") == "realization"
