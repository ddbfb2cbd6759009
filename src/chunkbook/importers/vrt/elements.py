"""Strict reading of a VRT's XML: what is not understood is refused, not passed over."""

from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from chunkbook.errors import FormatError


def parse_xml(data: bytes | str) -> Element:
    try:
        return fromstring(data)
    except DefusedXmlException as error:
        raise FormatError("it declares XML entities, which are never expanded") from error
    except ParseError as error:
        raise FormatError(f"damaged: its XML cannot be parsed ({error})") from error


def only(element: Element, *tags: str) -> Element:
    for child in element:
        if child.tag not in tags:
            raise FormatError(f"<{child.tag}> in <{element.tag}> is not supported; write it out with gdal mdim convert")
    return element


def integers(element: Element | None, name: str) -> tuple[int, ...]:
    return tuple(map(int, ("" if element is None else element.get(name, "")).replace(",", " ").split()))
