"""The TOML of a spec file, and errors that point at one of its lines."""

import re
import tomllib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from chunkbook.errors import UsageError
from chunkbook.storage import locations, trees
from chunkbook.terminal import printable


class SpecDocument:
    """A spec file that has been read. A key is given by the `names` of the tables that it lies in, and then its own."""

    def __init__(self, location: str) -> None:
        self._name = printable(locations.shown(location))
        try:
            text = trees.read_file(location).decode("utf-8-sig")
            self.content: dict[str, Any] = tomllib.loads(text)
        except UnicodeDecodeError:
            raise UsageError(f"{self._name}: is not UTF-8 text\nSave it as UTF-8.") from None
        except tomllib.TOMLDecodeError as error:
            raise UsageError(
                f"{self._name}: is not TOML: {error}\n"
                "Put text in straight quotes, and a path or pattern with backslashes in single ones."
            ) from None
        self._lines = text.split("\n")

    def error(self, names: Sequence[str], message: str) -> UsageError:
        """Return an error about a key, with the line that it stands on."""
        return UsageError(f"{self._name}, line {self._line_of(names)}: {message}")

    @contextmanager
    def blaming(self, names: Sequence[str]) -> Iterator[None]:
        """Give a UsageError from inside the block the line of this key."""
        try:
            yield
        except UsageError as error:
            raise self.error(names, str(error)) from None

    def check_keys(self, table: dict[str, Any], known: Collection[str], within: Sequence[str] = ()) -> None:
        """Refuse an unknown key of a table, and suggest the one that was most likely meant."""
        for key in table:
            if key not in known:
                close = get_close_matches(key.lower(), known, n=1)
                hint = f"Did you mean {close[0]!r}?" if close else f"The keys here are: {', '.join(sorted(known))}."
                raise self.error([*within, key], f"there is no key {key!r}\n{hint}")

    def _line_of(self, names: Sequence[str]) -> int:
        """tomllib keeps no positions, so each name is sought from the line of the table before it."""
        position = 0
        for name in names:
            key = re.compile(rf"""^[^#]*?(?<![\w-])["']?{re.escape(name)}["']?\s*[=.\]]""")
            later_lines = range(position, len(self._lines))
            position = next((number for number in later_lines if key.match(self._lines[number])), position)
        return position + 1
