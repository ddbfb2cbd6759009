"""Parameters that name their own height, such as 2 metre temperature and 10 metre wind.

They share the level type 'heightAboveGround'. On a common axis each would be missing at every height but one, so
they get none, and state their height in an attribute.
"""

import re
from collections.abc import Container, Sequence

from chunkbook.combine.fields.file_groups import FileGroup
from chunkbook.formats.grib.stacking import LEVEL, FieldSet
from chunkbook.model.attrs import text

HEIGHT_ATTRIBUTE = "GRIB_level"

_LEVEL_TYPE = "heightAboveGround"
_HEIGHT_IN_NAME = re.compile(r"\b(\d+(?:\.\d+)?) ?(?:metres?|m)\b")


def named_heights(file_groups: Sequence[FileGroup], wanted_dims: Container[str]) -> dict[FieldSet, float]:
    """Return the height of each set of fields that needs no level axis.

    The result is empty if the group has only one height, which is then a scalar coordinate for all, or if the user
    asked for the dimension.
    """
    if file_groups[0].level_type != _LEVEL_TYPE or _LEVEL_TYPE in wanted_dims:
        return {}
    sets_by_parameter: dict[str, list[FieldSet]] = {}
    heights_by_parameter: dict[str, set[float]] = {}
    for group in file_groups:
        if group.dims[LEVEL] not in group.part.values:  # the user dropped the coordinate
            return {}
        for field_set in group.field_sets:
            parameter = text(group.header_of(field_set).attrs, "GRIB_name")
            sets_by_parameter.setdefault(parameter, []).append(field_set)
            heights_by_parameter.setdefault(parameter, set()).update(place[LEVEL] for place in field_set.places)
    if len(set().union(*heights_by_parameter.values())) == 1:
        return {}

    named: dict[FieldSet, float] = {}
    for parameter, heights in heights_by_parameter.items():
        match = _HEIGHT_IN_NAME.search(parameter)
        if match and heights == {float(match[1])}:
            named |= dict.fromkeys(sets_by_parameter[parameter], float(match[1]))
    return named
