"""The groups, arrays and dimensions that Zarr's metadata documents describe."""

from collections.abc import Collection, Mapping
from itertools import count
from typing import Any, TypeAlias

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.importers.common import attributes, format2, format3
from chunkbook.importers.common.arrays import ZarrArray
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs

Documents: TypeAlias = Mapping[str, Any]
"""Parsed JSON by its key in the store, such as 'sst/.zarray'."""

DOCUMENT_NAMES = ("zarr.json", ".zarray", ".zgroup", ".zattrs")
_UNNAMED = "phony_dim_"
"""How netCDF starts the name that it makes up for an axis."""


def prefix_of(key: str) -> str:
    """Return what stands before a document's name in its key: 'group/sst/', or '' at the root."""
    return key.removesuffix(paths.leaf(key))


def find_nodes(documents: Documents) -> tuple[dict[str, Attrs], list[str]]:
    """Return the attributes of each group by its path, and the prefixes of the arrays from the root down."""
    groups: dict[str, Attrs] = {"/": {}}
    array_prefixes = []
    for prefix in dict.fromkeys(prefix_of(key) for key in documents if _is_node_document(key)):
        format3_node = documents.get(f"{prefix}zarr.json")
        if f"{prefix}.zarray" in documents or (format3_node is not None and format3_node["node_type"] == "array"):
            array_prefixes.append(prefix)
            continue
        given = documents.get(f"{prefix}.zattrs") if format3_node is None else format3_node.get("attributes")
        groups[paths.absolute(prefix)] = attributes.typed_attrs(attributes.without_hidden(given or {}))

    # References often leave out the documents of groups that have no attributes.
    for path in [*groups, *map(paths.absolute, array_prefixes)]:
        for ancestor in paths.lineage(paths.parent(path)):
            groups.setdefault(ancestor, {})
    return groups, sorted(array_prefixes, key=lambda prefix: prefix.count("/"))


def _is_node_document(key: str) -> bool:
    """Return whether a key is that of a group's or an array's metadata. Raises if it leads out of the store."""
    *folders, name = key.split("/")
    if any(folder in ("", ".", "..") or "\\" in folder for folder in folders):
        raise FormatError(f"damaged: {key!r} is no key inside a store")
    return name in DOCUMENT_NAMES


def parse_array(documents: Documents, prefix: str) -> ZarrArray:
    """Return the array at a prefix, of either format. Raises UnsupportedError if it cannot be read."""
    if f"{prefix}zarr.json" in documents:
        return format3.parse_array(prefix, documents[f"{prefix}zarr.json"])
    return format2.parse_array(prefix, documents[f"{prefix}.zarray"], documents.get(f"{prefix}.zattrs") or {})


class StoreDimensions:
    """Decides which axes of a store's arrays are the same dimension. Zarr gives each axis only a name.

    Arrays must be given from the root down, since a name may mean a dimension of a group above.
    """

    def __init__(self, array_paths: Collection[str]) -> None:
        self._array_paths = array_paths
        self._sizes: dict[str, int] = {}

    def of_array(self, array: ZarrArray, group: str) -> tuple[str, ...]:
        """Return the path of the dimension of each axis. Raises UnsupportedError if one has another length."""
        names = array.dimension_names
        if len(names) != len(array.shape):
            names = [None] * len(array.shape)
        dims: list[str] = []
        for name, length in zip(names, array.shape, strict=True):
            dim = self._dimension(name, length, group, taken=dims)
            size = self._sizes.setdefault(dim, length)
            if size != length:
                raise UnsupportedError(f"its {name!r} has {length:,} steps, and that of other arrays {size:,}")
            dims.append(dim)
        return tuple(dims)

    def _dimension(self, name: str | None, length: int, group: str, taken: Collection[str]) -> str:
        def fits(dim: str) -> bool:
            return dim not in taken and self._sizes.get(dim, length) == length

        if name:
            dim = self._named_dimension(paths.leaf(name), length, group)
            # kerchunk numbers the unnamed axes of each array from 0, whatever their lengths.
            if fits(dim) or not name.startswith(_UNNAMED):
                return dim
        made_up = (paths.join(group, f"{_UNNAMED}{number}") for number in count())
        return next(filter(fits, made_up))

    def _named_dimension(self, name: str, length: int, group: str) -> str:
        """A name means the dimension of a group above if that is as long, and has no coordinate in this group."""
        in_this_group = paths.join(group, name)
        nearest = paths.resolve(name, group, self._sizes)
        if nearest and self._sizes[nearest] == length and in_this_group not in self._array_paths:
            return nearest
        return in_this_group
