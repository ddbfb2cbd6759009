"""The maps and strings of a FlexBuffer, in which Icechunk saves a repository's configuration.

A FlexBuffer is read from its end. A map or a string is given by the distance back to it, and by a *packed type*: one
byte that says what it is, and how wide the numbers inside it are.
"""

from typing import Any

from chunkbook.errors import FormatError

_TYPE_KEY = 4
_TYPE_STRING = 5
_TYPE_MAP = 9
_MAX_WIDTH = 8


def parse_flexbuffer(data: bytes, max_depth: int) -> Any:
    """Return maps as dicts and strings as text. Any other value is None, as are maps deeper than `max_depth`."""
    packed_type, width = data[-2:]
    return _FlexReader(data).value(len(data) - 2 - width, width, packed_type, max_depth)


class _FlexReader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._values_left = len(data)
        """Each value takes at least a byte, unless a damaged buffer refers to the same ones again and again."""

    def value(self, address: int, width: int, packed_type: int, max_depth: int) -> Any:
        """Return the value whose distance is the number of `width` bytes at `address`."""
        self._values_left -= 1
        if self._values_left < 0:
            raise FormatError("damaged: its configuration refers to itself")
        value_type, width_exponent = divmod(packed_type, 4)
        start = self._follow(address, width)
        if value_type in (_TYPE_KEY, _TYPE_STRING):
            return self._text(start)
        if value_type == _TYPE_MAP and max_depth > 0:
            return self._map(start, 2**width_exponent, max_depth - 1)
        return None

    def _map(self, start: int, width: int, max_depth: int) -> dict[str, Any]:
        """Before a map's values stand the distance to its keys, their width and its length. After them, their types."""
        keys_start = self._follow(start - 3 * width, width)
        key_width = min(self._number(start - 2 * width, width), _MAX_WIDTH)
        length = self._number(start - width, width)
        types_start = start + length * width
        items = {}
        for n in range(length):
            key = self._text(self._follow(keys_start + n * key_width, key_width))
            items[key] = self.value(start + n * width, width, self._data[types_start + n], max_depth)
        return items

    def _text(self, start: int) -> str:
        return self._data[start : self._data.index(0, start)].decode()

    def _follow(self, address: int, width: int) -> int:
        return address - self._number(address, width)

    def _number(self, address: int, width: int) -> int:
        return int.from_bytes(self._data[address : address + width], "little")
