"""The files and folders that a web server's index page links to."""

import re
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin, urlsplit

from chunkbook.storage import locations
from chunkbook.storage.remote.failures import PageInstead

_INDEX_WORDS = re.compile(r"index of|directory listing|parent directory", re.I)
_INDEX_NAMES = ("", "index", "contents", "default")
"""What the page of a folder may be called, without its ending."""


class _ParsedPage(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.links: list[str] = []
        self.texts: list[str] = []
        self.asks_for_password = False
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value.strip() for name, value in attrs if value}
        if tag == "a" and "href" in attributes:
            self.links.append(attributes["href"])
        if tag == "input" and attributes.get("type", "").lower() == "password":
            self.asks_for_password = True

    def handle_data(self, data: str) -> None:
        self.texts.append(data)

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Pass over '<![', on which Python's parser may raise."""
        return i + len("<![")


def entries(folder: str, html: bytes, found_at: str) -> list[str]:
    """Return the URLs directly inside a folder, from its index page. Those of folders end in a slash.

    `found_at` is the page's URL after any redirects. The results are below `folder` all the same, since a mirror's
    address may not last.

    Raises:
        PageInstead: It is a login page, or some other page that would pass for an empty folder.
    """
    page = _ParsedPage(html.decode(errors="replace"))
    page_folder = urljoin(found_at, ".")
    links: dict[str, list[str]] = {}
    for link in page.links:
        if child := _child_link(link, found_at, page_folder):
            name = unquote(child.partition("?")[0])
            links.setdefault(name, []).append(child)

    was_sent_elsewhere = page_folder != folder
    host = locations.place(found_at)
    if page.asks_for_password and (was_sent_elsewhere or not links):
        raise PageInstead("a login page, not a listing", host=host)
    is_another_page = was_sent_elsewhere and locations.file_name(found_at).partition(".")[0] not in _INDEX_NAMES
    if is_another_page or (not links and not _is_empty_index(page, page_folder)):
        raise PageInstead("a page that lists no files (a server's error or login page?)", host=host)
    return [folder + min(candidates, key=_preference) for candidates in links.values()]


def _child_link(link: str, page_url: str, page_folder: str) -> str | None:
    """Return a link as 'name/', 'name' or 'name?query', or None unless it leads directly into the folder."""
    try:
        url = urljoin(page_url, link).partition("#")[0]
    except ValueError:
        return None
    path, _, query = url.partition("?")
    if path == page_url.partition("?")[0]:  # such as the links that sort the page
        return None
    is_folder = path.endswith("/")
    parent, _, name = path.removesuffix("/").rpartition("/")
    if not name or unquote(parent + "/") != unquote(page_folder):
        return None
    if is_folder:
        return f"{name}/"
    return f"{name}?{query}" if query else name


def _preference(link: str) -> int:
    """Rank the links to one file: the plain one, then one that downloads it, then any other, such as a preview."""
    query = link.partition("?")[2].lower()
    if not query:
        return 0
    return 1 if "download" in query or "dl=1" in query else 2


def _is_empty_index(page: _ParsedPage, page_folder: str) -> bool:
    """Return whether a page with no entries still shows itself to be a folder's index."""
    text = " ".join(page.texts)
    path = unquote(urlsplit(page_folder).path).rstrip("/")
    is_headed_by_path = bool(path) and path in [line.strip().rstrip("/") for line in page.texts]
    return "../" in page.links or ".." in page.links or is_headed_by_path or bool(_INDEX_WORDS.search(text))
