"""Variables whose numbers refer to the cells of other dimensions: in ragged arrays, meshes and gathered grids."""

from collections.abc import Container, Mapping

from chunkbook.cf.roles import Described, referred
from chunkbook.model import paths
from chunkbook.model.attrs import text

_MESH_ELEMENTS = ("node", "edge", "face", "volume")


def index_targets(variables: Mapping[str, Described], dims: Container[str]) -> dict[str, list[str]]:
    """Return the dimensions that each index variable points into, by its path.

    That is one dimension for a ragged array's index and for UGRID's connectivity. A gathered grid has several, whose
    cells are counted through as if they were flattened.
    """
    targets = {}
    for path, variable in variables.items():
        attrs = variable.attrs
        for attribute in ("instance_dimension", "compress"):
            named = referred(path, attrs, attribute, dims)
            if named and len(named) == len(text(attrs, attribute).split()):
                targets[path] = named
        if text(attrs, "cf_role") == "mesh_topology":
            targets |= _connectivity_targets(variables, dims, path)
        elif text(attrs, "cf_role") == "location_index_set":
            for mesh in referred(path, attrs, "mesh", variables):
                targets[path] = _element_dims(variables, dims, mesh, text(attrs, "location"))
    return {path: named for path, named in targets.items() if named}


def count_targets(variables: Mapping[str, Described], dims: Container[str]) -> dict[str, str]:
    """Return, for each variable that counts off the cells of another dimension in turn, that dimension.

    These are the row sizes of contiguous ragged arrays, and the node counts of geometries.
    """
    targets = {}
    for path, variable in variables.items():
        for dim in referred(path, variable.attrs, "sample_dimension", dims):
            targets[path] = dim
        if "geometry_type" in variable.attrs:
            counts = referred(path, variable.attrs, "node_count", variables)
            counts += referred(path, variable.attrs, "part_node_count", variables)
            for dim in _first_dim(variables, referred(path, variable.attrs, "node_coordinates", variables)):
                targets |= dict.fromkeys(counts, dim)
    return {path: dim for path, dim in targets.items() if len(variables[path].dims) == 1}


def _connectivity_targets(variables: Mapping[str, Described], dims: Container[str], mesh: str) -> dict[str, list[str]]:
    """A mesh names its tables in attributes such as `face_node_connectivity`, which holds numbers of nodes."""
    attrs = variables[mesh].attrs
    targets = {}
    for attribute in attrs:
        words = attribute.split("_")
        if len(words) == 3 and words[1] in _MESH_ELEMENTS and words[2] == "connectivity":
            for path in referred(mesh, attrs, attribute, variables):
                targets[path] = _element_dims(variables, dims, mesh, words[1])
    return targets


def _element_dims(variables: Mapping[str, Described], dims: Container[str], mesh: str, element: str) -> list[str]:
    """Return the dimension that counts a mesh's nodes, edges or faces, in a list that is empty if there is none."""
    attrs = variables[mesh].attrs
    stated = paths.resolve(text(attrs, f"{element}_dimension"), paths.parent(mesh), dims)
    if stated:
        return [stated]
    along_it = referred(mesh, attrs, f"{element}_coordinates", variables)
    along_it += referred(mesh, attrs, f"{element}_node_connectivity", variables)
    return _first_dim(variables, along_it)


def _first_dim(variables: Mapping[str, Described], candidates: list[str]) -> list[str]:
    return list(variables[candidates[0]].dims[:1]) if candidates else []
