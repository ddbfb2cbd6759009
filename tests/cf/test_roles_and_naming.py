from types import SimpleNamespace

import pytest

from chunkbook.cf import naming
from chunkbook.cf.roles import find_roles


def variable(*dims, **attrs):
    return SimpleNamespace(dims=dims, attrs=attrs)


VARIABLES = {
    "/x": variable("/x", bounds="x_edges"),
    "/x_edges": variable("/x", "/nv"),
    "/height": variable(),
    "/station": variable(),
    "/nav_lat": variable("/x", units="degrees_N"),
    "/crs": variable(),
    "/g/tas": variable("/x", coordinates="height absent", grid_mapping="crs: x"),
    "/other": variable("/y"),
}
GROUPS = {"/": {"coordinates": "station"}, "/g": {}}


def test_roles():
    roles = find_roles(VARIABLES, GROUPS)
    assert roles.coordinates == {"/x", "/height", "/station", "/nav_lat"}
    assert (roles.bounds, roles.grid_mappings) == ({"/x_edges": "/x"}, {"/crs"})
    assert list(filter(roles.is_data, VARIABLES)) == ["/g/tas", "/other"]


def test_companions():
    kept = naming.with_companions(VARIABLES, GROUPS, {"/g/tas"})
    assert kept == {"/g/tas", "/x", "/x_edges", "/height", "/crs", "/station"}


def test_a_bare_name_matches_in_any_group():
    assert naming.matching(["/tas", "/g/tas"], ["tas"]) == {"/tas", "/g/tas"}
    assert naming.matching(["/tas", "/g/tas"], ["g/tas"]) == {"/g/tas"}
    assert naming.renamed("/g/tas", {"pr": "rain", "tas": "t2m"}) == "/g/t2m"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"coordinates": "old dropped unknown"}, {"coordinates": "new unknown"}),
        ({"grid_mapping": "old: x y"}, {"grid_mapping": "new: x y"}),
        ({"bounds": "dropped", "comment": "old"}, {"comment": "old"}),
    ],
)
def test_attributes_follow_the_variables_that_they_name(before, after):
    assert naming.relinked(before, "/g", {"/old": "/new", "/g/dropped": None}) == after


def test_of_two_dimensions_with_one_name_the_deeper_keeps_it():
    assert naming.dimension_names([variable("/x", "/g/x", "/y")]) == {"/g/x": "x", "/x": "_x", "/y": "y"}
