"""Globs over a web server's directory listings and an object store's prefixes."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin

from chunkbook.errors import SourceError
from chunkbook.parallel.threads import REMOTE_THREADS, in_threads
from chunkbook.storage import locations
from chunkbook.storage.remote import objects
from chunkbook.storage.remote.clients import client_for
from chunkbook.storage.remote.failures import login_remedy
from chunkbook.storage.remote.files import read_page

_DEEPEST = 32
"""A linked folder can contain itself."""


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.targets: list[str] = []
        self.asks_for_password = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.targets += [value.strip() for name, value in attrs if (tag, name) == ("a", "href") and value]
        self.asks_for_password |= tag == "input" and ("type", "password") in attrs


def children(folder: str) -> list[str]:
    """The URLs directly inside a folder. Those of folders end in a slash."""
    if locations.is_object(folder):
        return objects.children(folder)
    page, (data, found_at) = _Links(), read_page(folder)
    page.feed(data.decode(errors="replace"))
    base, names = urljoin(found_at, "."), dict[str, str]()
    for url in [urljoin(found_at, target) for target in page.targets if "?" not in target and "#" not in target]:
        name = unquote(url).removeprefix(unquote(base))
        if name.strip("/") and "/" not in name.removesuffix("/") and name != unquote(url):
            names[name] = "/".join(url.split("/")[-1 - name.count("/") :])
    if page.asks_for_password and (base != folder or not names):
        raise SourceError(folder, "a login page, not a listing", login_remedy(client_for(folder)))
    return [folder + name for name in names.values()]


def match_pages(
    folder: str, patterns: Sequence[str], is_store: Callable[[str], bool], listed: dict[str, list[str]]
) -> list[str]:
    """The files and stores that match, with all folders of one depth listed at once. '**' stands for any depth.

    `listed` keeps the folders' contents from one call to the next.
    """
    patterns = [unquote(pattern) for pattern in patterns] + ["*"] * (patterns[-1] in ("**", ""))
    patterns = [pattern for pattern in patterns if pattern]
    level, files = {folder: _reached(patterns, {0})}, list[str]()
    for _ in range(_DEEPEST):
        below, new = {}, [parent for parent in level if parent not in listed]
        listed.update(zip(new, in_threads(children, new, REMOTE_THREADS if len(new) > 1 else 1), strict=True))
        for parent, steps in level.items():
            for url in listed[parent]:
                name = unquote(url.removesuffix("/").rpartition("/")[2])
                matched = [n for n in steps if fnmatchcase(name, patterns[n]) and not name.startswith(".")]
                after = {n if patterns[n] == "**" else n + 1 for n in matched}
                if not url.endswith("/") or is_store(url):
                    files += [url.removesuffix("/")] * (len(patterns) in after)
                elif onward := _reached(patterns, after - {len(patterns)}):
                    below[url] = onward
        if not (level := below):
            return files
    raise SourceError(folder, f"its folders are more than {_DEEPEST} deep", "Give a pattern without '**'.")


def _reached(patterns: Sequence[str], steps: set[int]) -> set[int]:
    """The parts of the pattern that a name may match next, given that '**' may match no folder."""
    for n, pattern in enumerate(patterns):
        if n in steps and pattern == "**":
            steps = steps | {n + 1}
    return steps
