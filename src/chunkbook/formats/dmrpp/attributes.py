"""The attributes of a DMR++ document's groups and variables."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TypeAlias
from xml.etree.ElementTree import Element

import numpy as np

from chunkbook.formats.dmrpp.datatypes import NUMBER_TYPES, parse_numbers
from chunkbook.model.attrs import from_array

StatedAttrs: TypeAlias = tuple[tuple[str, str, tuple[str, ...]], ...]
"""The name, type and values of each attribute, all as text. Unlike arrays, these can be the key of a cache."""

_HIDDEN = {
    "CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST", "_Netcdf4Dimid", "_Netcdf4Coordinates", "_NCProperties",
    "_nc3_strict", "origname", "fullnamepath", "dmr_sds_ref", "build_dmrpp_metadata", "DODS_EXTRA",
}  # fmt: skip
"""The bookkeeping of netCDF, and of the program that wrote the sidecar."""
_GLOBAL_CONTAINERS = ("NC_GLOBAL", "HDF5_GLOBAL", "HDF_GLOBAL", "H5_GLOBAL")


def stated_attributes(element: Element) -> StatedAttrs:
    """Return the attributes of a group or variable as text. One in a container is named 'container.name'."""
    return tuple(_flattened(element, prefix=""))


def _flattened(element: Element, prefix: str) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    for attribute in element.iterfind("Attribute"):
        name = attribute.attrib["name"]
        if name in _HIDDEN:
            continue
        type_name = attribute.get("type", "String")
        if type_name != "Container":
            yield prefix + name, type_name, texts_of(attribute)
        elif name in _GLOBAL_CONTAINERS:
            yield from _flattened(attribute, prefix)
        else:
            yield from _flattened(attribute, f"{prefix}{name}.")


def texts_of(attribute: Element) -> tuple[str, ...]:
    """Return each value of an Attribute element as text. DAP4 has three ways to write them."""
    if "value" in attribute.attrib:
        return (attribute.attrib["value"],)
    return tuple([value.get("value", value.text or "") for value in attribute.iterfind("Value")])


def attribute_values(stated: StatedAttrs) -> dict[str, Any]:
    """Convert stated attributes to the text and numbers that netCDF4 would give."""
    return {name: _value(type_name, texts) for name, type_name, texts in stated}


@lru_cache(8192)
def _value(type_name: str, texts: tuple[str, ...]) -> Any:
    if type_name in NUMBER_TYPES:
        return from_array(parse_numbers(texts, np.dtype(NUMBER_TYPES[type_name])))
    return list(texts) if len(texts) > 1 else "".join(texts)
