"""Making the XML of a VRT."""

import re
from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

_LEADING_SPACE = re.compile("<Value>([ \t\r\n])")
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_TYPE_NAMES = {"i": "Int", "u": "UInt", "f": "Float"}


def add_child(parent: Element, tag: str, text: str | None = None, /, **attributes: str) -> Element:
    """Append an element, and return it."""
    element = SubElement(parent, tag, attributes)
    element.text = text
    return element


def gdal_type(dtype: np.dtype[Any]) -> str:
    """Return GDAL's name for a type. All that is no number is text."""
    bits = 8 * dtype.itemsize
    if dtype == np.uint8:
        return "Byte"
    if dtype.kind == "c":
        return f"CFloat{bits // 2}"
    if dtype.kind in _TYPE_NAMES:
        return f"{_TYPE_NAMES[dtype.kind]}{bits}"
    return "String"


def number_text(value: Any) -> str:
    """Return a number with the digits of a double. The shortest digits of a float32 would be read as another one."""
    return repr(value.item() if isinstance(value, np.generic | np.ndarray) else value)


def with_commas(items: Iterable[Any]) -> str:
    """Return the items as one text, as in '0,0,5'."""
    return ",".join(map(str, items))


def document_bytes(root: Element) -> bytes:
    """Return the whole document. Characters that XML cannot hold are replaced."""
    indent(root)
    xml = _NOT_XML.sub("\ufffd", tostring(root, "unicode"))
    # GDAL drops white space at the start of a text, unless it is escaped.
    xml = _LEADING_SPACE.sub(lambda space: f"<Value>&#{ord(space[1])};", xml)
    return xml.encode() + b"\n"
