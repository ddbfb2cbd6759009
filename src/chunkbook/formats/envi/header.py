"""The text of an ENVI header: lines of `name = value`, where a value in braces is a list and may span lines."""

import re

from chunkbook.errors import FormatError

_SIGNATURE = re.compile(rb"(\xef\xbb\xbf)?ENVI[ \t]*([\r\n]|description)")
_ITEM = re.compile(
    r"""
    ^([^=;\n]+)           # a name; a semicolon starts a comment
    =[ \t]*
    (\s*\{[^}]*\}? | .*)  # a list, whose closing brace may have been cut off, or else the rest of the line
    """,
    re.MULTILINE | re.VERBOSE,
)


def is_header(data: bytes) -> bool:
    """Return whether a file that starts with these bytes is an ENVI header."""
    return _SIGNATURE.match(data) is not None


def parse_items(data: bytes) -> dict[str, str]:
    """Return a header's values by name, in lower case and with spaces for underscores. Lists keep their braces."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = data.removeprefix(b"\xef\xbb\xbf").decode("latin-1")
    text = re.sub(r"\r\n?", "\n", text).removeprefix("ENVI")
    items = {}
    for written_name, written_value in _ITEM.findall(text):
        name = " ".join(written_name.lower().replace("_", " ").split())
        value = written_value.strip()
        if value.startswith("{") and not value.endswith("}"):
            raise FormatError(f"truncated or damaged: its ENVI header ends inside {name!r}")
        items[name] = value
    return items


def without_braces(value: str) -> str:
    """Return the text inside a value's braces, or the value itself if it has none."""
    return value.strip("{}").strip()


def list_item(items: dict[str, str], name: str) -> list[str]:
    """Return the entries of the list with this name. There are none if the header lacks it."""
    text = without_braces(items.get(name, ""))
    return [entry.strip() for entry in text.split(",")] if text else []


def integer_item(items: dict[str, str], name: str, default: int | None = None) -> int:
    """Return the whole number with this name. It is an error if the header lacks it and there is no `default`."""
    if name not in items and default is not None:
        return default
    if not items.get(name, "").isdecimal():
        raise FormatError(f"damaged: its ENVI header gives no whole number for {name!r}")
    return int(items[name])
