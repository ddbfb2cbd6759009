"""What the parser tells the join about each variable, so that the join can name and stack all files' fields anew.

It travels in two attributes, because those survive the user's choices and renamings, and are kept in a recipe for
an update. The join removes them.
"""

import json
from typing import Any, NamedTuple

import numpy as np

from chunkbook.formats.grib.traits import Traits
from chunkbook.model.attrs import Attrs

_IDENTITY = "_grib_identity"
_TRAITS_BY_CELL = "_grib_traits_by_cell"


class GribIdentity(NamedTuple):
    """The facts about one parsed variable."""

    level_type: str
    grid_name: str
    parsed_name: str
    """The name that the parser gave it. If it has another now, the user has renamed it."""
    plain_name: str
    """Its name without suffixes."""
    axes: tuple[int, ...]
    """Which of the stacking axes its first dimensions are."""
    distinct_traits: tuple[Traits, ...]
    traits_by_cell: tuple[int, ...]
    """For each row of its chunk table, an index into `distinct_traits`. Empty if there is only one."""


def identity_attrs(identity: GribIdentity) -> dict[str, Any]:
    """Return the attributes that carry an identity."""
    traits = [dict(sorted(traits)) for traits in identity.distinct_traits]
    described = identity._asdict() | {"distinct_traits": traits, "traits_by_cell": []}
    attrs: dict[str, Any] = {_IDENTITY: json.dumps(described)}
    if identity.traits_by_cell:
        attrs[_TRAITS_BY_CELL] = np.array(identity.traits_by_cell, np.int32)
    return attrs


def has_identity(attrs: Attrs) -> bool:
    """Return whether these are the attributes of a variable of fields, and not those of a coordinate."""
    return _IDENTITY in attrs


def read_identity(attrs: Attrs) -> GribIdentity:
    """Return the identity that `identity_attrs` stored."""
    stored = GribIdentity(**json.loads(attrs[_IDENTITY]))
    return stored._replace(
        axes=tuple(stored.axes),
        distinct_traits=tuple(frozenset(dict(traits).items()) for traits in stored.distinct_traits),
        traits_by_cell=tuple(np.ravel(attrs.get(_TRAITS_BY_CELL, ())).tolist()),
    )


def without_identity(attrs: Attrs) -> dict[str, Any]:
    """Return the attributes that users are to see."""
    return {name: value for name, value in attrs.items() if name not in (_IDENTITY, _TRAITS_BY_CELL)}
