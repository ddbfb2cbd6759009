"""A DMR++ document: its groups, dimensions and enums, and the reading of one variable among them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.dmrpp.attributes import StatedAttrs, attribute_values, stated_attributes, texts_of
from chunkbook.formats.dmrpp.datatypes import variable_type
from chunkbook.formats.dmrpp.inline import inline_values
from chunkbook.formats.dmrpp.storage import chunk_elements, chunk_settings, locate_variable, stored_string_dtype
from chunkbook.formats.hdf4.calibration import ScalingRule, find_scaling_rule, with_cf_packing
from chunkbook.formats.hdf4.conventions import with_decodable_attrs
from chunkbook.model import paths
from chunkbook.model.attrs import Array, text
from chunkbook.model.index import Enum, Header, Storage
from chunkbook.model.layout import Layout, Packing
from chunkbook.model.limits import MAX_AXES, check_shape

_MAX_CELLS = (1 << 56) - 1


class DmrppVariable(NamedTuple):
    """All that a sidecar says of one variable."""

    header: Header
    storage: Storage
    values: Array | None
    """Its values, if the sidecar holds them itself."""
    why_unscaled: str
    """Empty, unless it is HDF4 data whose scaling is in doubt."""


def name_of(element: Element) -> str:
    """Return the name of a group, dimension or variable, in a form that fits into a path."""
    name = element.get("name", "").replace("/", "_")
    if not name:
        raise FormatError(f"damaged: a {element.tag} in it has no name")
    return name


class DmrppDocument:
    """What the variables of one sidecar share.

    Attributes:
        groups: The element of each group, by path. Children come before their parents.
        data_href: The address of the data file, as the sidecar states it.
    """

    def __init__(self, root: Element) -> None:
        self.groups = dict(_children_first(root, "/"))
        self._lengths = {path: int(dim.attrib["size"]) for path, dim in self._declared("Dimension").items()}
        self._enums = self._declared("Enumeration")
        self._states_filter_order = "version" in root.attrib

        # Each chunk may name its own file. If all name the same, that counts more than the root's.
        self._root_href = root.get("href", "")
        hrefs = {chunk.get("href", self._root_href) for tag in ("chunk", "block") for chunk in root.iter(tag)}
        self.data_href = hrefs.pop() if len(hrefs) == 1 else self._root_href

        self._unlimited: set[str] = set()
        for attribute in root.iterfind("Attribute[@name='DODS_EXTRA']/Attribute[@name='Unlimited_Dimension']"):
            self._unlimited.update(paths.absolute(name) for name in texts_of(attribute))

        self._hdf4_scaling_rule = None
        if root.find(".//Attribute[@name='dmr_sds_ref']") is not None:  # only sidecars of HDF4 files have it
            self._hdf4_scaling_rule = find_scaling_rule(attribute_values(stated_attributes(root)))

    def _declared(self, tag: str) -> dict[str, Element]:
        """Return the elements with this tag in all groups, by path."""
        elements = {}
        for group, group_element in self.groups.items():
            for element in group_element.iterfind(tag):
                elements[paths.join(group, name_of(element))] = element
        return elements

    def read_variable(self, variable: Element, group: str) -> DmrppVariable:
        """Read the element of a variable in `group`. Raises UnsupportedError if its values cannot be read."""
        dims = self._dims_of(variable, group)
        shape = tuple(self._lengths[dim] for dim in dims)
        if len(shape) > MAX_AXES or min(shape, default=0) < 0 or prod(n for n in shape if n) > _MAX_CELLS:
            raise FormatError(f"damaged: {variable.get('name')!r} has an impossible shape")
        stated = stated_attributes(variable)
        dtype, enum = variable_type(variable, chunk_settings(variable), group, self._enums)
        check_shape(shape, dtype.itemsize)
        if any(chunk.get("href", self._root_href) != self.data_href for chunk in chunk_elements(variable)):
            raise UnsupportedError("its data is in another file than the rest; index that file")

        values = inline_values(variable, shape, dtype)
        if values is None:
            layout, storage = self._locate(variable, shape, dtype, stated)
        else:
            layout = Layout(dtype)
            storage = None
        header, why_unscaled = _shared_header(
            group=group,
            dims=dims,
            shape=shape,
            layout=layout,
            stated=stated,
            enum=enum,
            unlimited=tuple(dim for dim in dims if dim in self._unlimited),
            hdf4_scaling_rule=self._hdf4_scaling_rule,
        )
        return DmrppVariable(header, storage, values, why_unscaled)

    def _locate(
        self, variable: Element, shape: tuple[int, ...], dtype: np.dtype[Any], stated: StatedAttrs
    ) -> tuple[Layout, Storage]:
        if dtype.hasobject:
            dtype = stored_string_dtype(variable, shape)
            check_shape(shape, dtype.itemsize)
        fill_value = attribute_values(stated).get("_FillValue")
        return locate_variable(variable, shape, dtype, fill_value, states_filter_order=self._states_filter_order)

    def _dims_of(self, variable: Element, group: str) -> tuple[str, ...]:
        """Return the paths of a variable's dimensions, and declare those that the sidecar does not."""
        elements = variable.findall("Dim")
        names = [re.sub(r"\\(.)", r"\1", element.get("name", "")) for element in elements]  # without DAP's escapes
        declared = [paths.resolve(name, group, self._lengths) if name else None for name in names]
        in_use = {path for path in declared if path}
        dims = []
        for element, name, path in zip(elements, names, declared, strict=True):
            if path is None:
                path = self._undeclared_dim(element, name, group, in_use)
                in_use.add(path)
            dims.append(path)
        return tuple(dims)

    def _undeclared_dim(self, element: Element, name: str, group: str, in_use: set[str]) -> str:
        """As in netCDF, an unnamed axis takes a free dimension of its length in its group, or starts a new one."""
        if "size" not in element.attrib:
            raise FormatError(f"damaged: it does not declare the dimension {name!r}")
        length = int(element.attrib["size"])
        if not name:
            for path, known_length in self._lengths.items():
                if known_length == length and paths.parent(path) == group and path not in in_use:
                    return path
        path = paths.join(group, paths.leaf(name) or f"phony_dim_{len(self._lengths)}")
        self._lengths.setdefault(path, length)
        return path


def _children_first(group: Element, path: str) -> Iterator[tuple[str, Element]]:
    """Yield each group's path and element, in the order in which netCDF numbers phony dimensions."""
    for child in group.iterfind("Group"):
        yield from _children_first(child, paths.join(path, name_of(child)))
    yield path, group


@lru_cache(4096)
def _shared_header(
    *,
    group: str,
    dims: tuple[str, ...],
    shape: tuple[int, ...],
    layout: Layout,
    stated: StatedAttrs,
    enum: Enum,
    unlimited: tuple[str, ...],
    hdf4_scaling_rule: ScalingRule | None,
) -> tuple[Header, str]:
    """Return a variable's header, and why its values are left unscaled if they are.

    The cache gives all files of a series the same header object, so that later stages look at it once.
    """
    attrs = attribute_values(stated)
    why_unscaled = ""
    # OPeNDAP adds orig_scale_factor where it has restated the scale in CF's terms itself.
    if hdf4_scaling_rule and "orig_scale_factor" not in attrs:
        attrs, why_unscaled = with_cf_packing(with_decodable_attrs(attrs, layout.dtype), hdf4_scaling_rule)
    if layout.dtype.kind == "S" and isinstance(attrs.get("_FillValue"), str):
        attrs["_FillValue"] = attrs["_FillValue"].encode()
    if "/" in text(attrs, "coordinates"):
        attrs["coordinates"] = " ".join(_name_within(group, name) for name in attrs["coordinates"].split())
    layout = replace(layout, packing=Packing(attrs))
    return Header(dims, shape, layout, attrs, enum=enum, unlimited=unlimited), why_unscaled


def _name_within(group: str, path: str) -> str:
    """Shorten the path of a variable in `group` to its name. The writer adds paths, which xarray does not follow."""
    name = paths.leaf(path)
    return name if path == paths.join(group, name) else path
