"""Turning a DMR++ sidecar into the index of its data file."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.dmrpp.address import data_location
from chunkbook.formats.dmrpp.attributes import attribute_values, stated_attributes, texts_of
from chunkbook.formats.dmrpp.datatypes import VARIABLE_TAGS
from chunkbook.formats.dmrpp.document import DmrppDocument, name_of
from chunkbook.formats.dmrpp.staleness import checked_against_data_file
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.index import FileIndex, Header, Storage
from chunkbook.storage import locations
from chunkbook.storage.bytesource import ByteSource

_DATASET_START = re.compile(
    rb"""
    (\xef\xbb\xbf)? \s*                   # a byte order mark
    (<\?xml[^>]*> \s*)?                   # the XML declaration
    (<!(--.*?--|DOCTYPE.*?)> \s*)?        # a comment or document type
    <(\w+:)?Dataset\s
    """,
    re.DOTALL | re.VERBOSE,
)
_DIMENSION_ONLY = "This is a netCDF dimension but not a netCDF variable"
_NON_COORDINATE_PREFIX = "_nc4_non_coord_"
"""netCDF-4 puts this before a variable that has the name of a dimension but is not its coordinate."""


def recognise(source: ByteSource) -> bool:
    """Return whether the file starts as a DMR++ document does."""
    return _DATASET_START.match(source.head) is not None and b"dmrpp" in source.head


def parse(source: ByteSource) -> FileIndex:
    """Return the index that a sidecar states. Its addresses are in `data_file`, not in the sidecar."""
    index = _stated_index(source)
    if source.is_remote or locations.is_url(index.data_file):
        return index
    return checked_against_data_file(index)


def _stated_index(source: ByteSource) -> FileIndex:
    document = DmrppDocument(_read_xml(source.read(0, source.size)))
    headers: dict[str, Header] = {}
    storage: dict[str, Storage] = {}
    values: dict[str, Array] = {}
    unsupported: dict[str, str] = {}
    for path, element in _variable_elements(document):
        if path in headers:
            raise FormatError(f"damaged: it lists {paths.shown(path)!r} twice")
        try:
            variable = document.read_variable(element, paths.parent(path))
        except UnsupportedError as error:
            unsupported[path] = str(error)
            continue
        headers[path] = variable.header
        storage[path] = variable.storage
        # Declaring an array costs the sidecar a few bytes, however large it is, so its memory is counted.
        if isinstance(variable.storage, np.ndarray):
            source.spend(variable.storage.nbytes)
        if variable.values is not None:
            source.spend(variable.values.nbytes)
            values[path] = variable.values
        if variable.why_unscaled:
            unsupported[f"{path}@scale_factor"] = variable.why_unscaled

    groups = {path: attribute_values(stated_attributes(document.groups[path])) for path in sorted(document.groups)}
    data_file = data_location(document.data_href, source.location)
    return FileIndex(groups, headers, storage, values, unsupported, data_file)


def _variable_elements(document: DmrppDocument) -> Iterator[tuple[str, Element]]:
    """Yield the path and the element of each variable that netCDF would show."""
    for group, group_element in document.groups.items():
        for element in group_element:
            if element.tag in VARIABLE_TAGS and not _is_only_a_dimension(element):
                yield paths.join(group, name_of(element).removeprefix(_NON_COORDINATE_PREFIX)), element


def _is_only_a_dimension(variable: Element) -> bool:
    """netCDF-4 stores a dimension that has no coordinate as an empty HDF5 dataset, and marks it so."""
    name = variable.find("Attribute[@name='NAME']")
    return name is not None and "".join(texts_of(name)).startswith(_DIMENSION_ONLY)


def _read_xml(data: bytes) -> Element:
    """Parse the document and drop its namespaces, which writers spell in several ways."""
    from defusedxml import DefusedXmlException, ElementTree

    try:
        root: Element = ElementTree.fromstring(data)
    except DefusedXmlException as error:
        raise FormatError("it declares XML entities, which are never expanded") from error
    except ParseError as error:
        raise FormatError(f"truncated or damaged: the DMR++ is not XML ({error})") from error
    for element in root.iter():
        element.tag = _without_namespace(element.tag)
    root.attrib = {_without_namespace(name): value for name, value in root.attrib.items()}
    return root


def _without_namespace(name: str) -> str:
    """Return 'chunk' for '{http://...}chunk'."""
    return name.rpartition("}")[2]
