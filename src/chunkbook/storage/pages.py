"""Globs over a web server's directory listings."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin

from chunkbook.storage.http import read_page


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.targets: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.targets += [value for name, value in attrs if (tag, name) == ("a", "href") and value]


def match_pages(folder: str, patterns: list[str]) -> Iterator[str]:
    """Follow a web server's directory listings, one level of the pattern at a time."""
    page = _Links()
    page.feed(read_page(folder).decode(errors="replace"))
    for url in {urljoin(folder, target) for target in page.targets if "?" not in target and "#" not in target}:
        name = unquote(url).removeprefix(unquote(folder)).removesuffix("/")
        if name and "/" not in name and not name.startswith(".") and fnmatchcase(name, unquote(patterns[0])):
            if url.endswith("/") and patterns[1:]:
                yield from match_pages(url, patterns[1:])
            elif not url.endswith("/") and not patterns[1:]:
                yield url
