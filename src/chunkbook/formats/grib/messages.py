"""Finding a file's fields from the headers of its messages."""

import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import NamedTuple, TypeAlias
from urllib.parse import urlsplit

from chunkbook.codecs.eccodes import END, HAS_BITMAP, HAS_GRID
from chunkbook.errors import FormatError
from chunkbook.storage.bytesource import ByteSource
from chunkbook.storage.handle import Range

_START = re.compile(rb"GRIB...[\x01\x02]", re.DOTALL)
_LISTED_OFFSET = re.compile(rb'^[\d.]+:(\d{1,18}):|"_offset": *(\d{1,18})', re.MULTILINE)
_WINDOW, _MARGIN = 512, 256
"""Most headers fit the window. The margin spans the padding between two messages."""
_LARGEST_HEADER, _LARGEST_SEARCH = 1 << 22, 1 << 20
_WORTH_AN_INVENTORY = 1 << 16
_MAY_FOLLOW = {0: (1,), 1: (2, 3), 2: (3,), 3: (4,), 4: (5,), 5: (6,), 6: (7,), 7: (2, 3, 4)}
_SHORTEST = {1: 21, 2: 5, 3: 14, 4: 11, 5: 11, 6: 6, 7: 5}


class Field(NamedTuple):
    start: int
    """Of its message."""
    header_length: int
    """From there to the end of the sections that describe it."""
    length: int
    """From there to the end of its data."""
    edition: int
    discipline: int
    identification: bytes
    local: bytes
    grid: bytes
    product: bytes
    """GRIB 1 has only this section and the grid."""


class _Message(NamedTuple):
    fields: list[Field]
    end: int


_Walk: TypeAlias = Generator[Range, bytes, _Message]
"""It asks for the bytes that it needs, so that many walks can share each round trip."""


def recognise(source: ByteSource) -> bool:
    if source.head.startswith(b"GRIB"):
        return True
    if found := _START.search(source.head):  # after a bulletin's header, or by chance
        with suppress(FormatError):
            return bool(_walk_one(source, found.start()))
    return False


def read_fields(source: ByteSource) -> Iterator[Field]:
    walked: dict[int, _Message] | None = None
    end = 0
    while (start := _next_start(source, end)) is not None:
        fields, end = (walked or {}).get(start) or _walk_one(source, start)
        yield from fields
        if source.is_remote and walked is None and len(source.head) < end < source.size - _WORTH_AN_INVENTORY:
            walked = _walk_all(source, [offset for offset in _listed_offsets(source) if end <= offset < source.size])


def _next_start(source: ByteSource, end: int) -> int | None:
    """Anything may lie between messages, but the remains of one mean that a field would be lost."""
    at, length, is_bufr = end, _MARGIN // 2, False
    while at < source.size:
        block = source.read(at, min(length, source.size - at))
        found = _START.search(block)
        between, is_last = block[: found.start()] if found else block, at + len(block) == source.size
        is_bufr |= b"BUFR" in between
        # A file that was written over a longer one ends in such remains, and has lost nothing.
        is_suspect = found or (is_last and _fills_the_rest(source, end))
        if is_suspect and between.rstrip(b"\0\r\n\3").endswith(END) and not is_bufr:
            raise FormatError(f"damaged: what follows byte {end:,} ends like a GRIB message but does not start as one")
        if found:
            return at + found.start()
        if is_last:
            if b"GRIB" in block[-7:] or block in (b"G", b"GR", b"GRI"):
                raise FormatError("truncated: it ends inside the start of a GRIB message")
            break
        at, length = at + length - 16, min(length * 8, _LARGEST_SEARCH)
    return None


def _fills_the_rest(source: ByteSource, start: int) -> bool:
    first = source.read(start, min(16, source.size - start))
    return source.size - start in (int.from_bytes(first[4:7]), int.from_bytes(first[8:16]))


def _listed_offsets(source: ByteSource) -> list[int]:
    """From wgrib2's inventory or ECMWF's. They only say where to look: the messages themselves are believed."""
    url = urlsplit(source.location)
    stem = re.sub(r"\.gri?b[12]?$", "", url.path)
    for path in dict.fromkeys([f"{url.path}.idx", f"{stem}.index", f"{stem}.idx"]):
        if listed := _LISTED_OFFSET.findall(source.sidecar(url._replace(path=path).geturl()) or b""):
            return sorted({int(text or json) for text, json in listed})
    return []


def _walk_one(source: ByteSource, start: int) -> _Message:
    walk = _walk(start, source.size)
    try:
        wanted = next(walk)
        while True:
            wanted = walk.send(source.read(*wanted))
    except StopIteration as stop:
        return stop.value


def _walk_all(source: ByteSource, starts: list[int]) -> dict[int, _Message]:
    """The messages that do start at these offsets."""
    lows = [max(start - _MARGIN, 0) for start in starts]
    source.read_many([(low, min(_MARGIN + _WINDOW, source.size - low)) for low in lows])
    walks = {start: _walk(start, source.size) for start in starts if start + 16 <= source.size}
    wanted, messages = {start: next(walk) for start, walk in walks.items()}, {}
    while wanted:
        answers, wanted = zip(wanted, source.read_many(list(wanted.values())), strict=True), {}
        for start, data in answers:
            try:
                wanted[start] = walks[start].send(data)
            except StopIteration as stop:
                messages[start] = stop.value
            except FormatError:
                continue  # a stale entry; true damage is met again on the way through the file
    return messages


class _Window:
    def __init__(self, start: int, size: int) -> None:
        self._start, self._size, self._at, self._data = start, size, 0, b""

    def take(self, offset: int, length: int, ahead: int = _WINDOW) -> Generator[Range, bytes, bytes]:
        if offset + length > self._size:
            raise FormatError(f"truncated: the GRIB message at byte {self._start:,} runs past the end of the file")
        if length > _LARGEST_HEADER:
            raise _damaged(self._start, f"has a header of {length:,} bytes")
        if not self._at <= offset <= self._at + len(self._data) - length:
            wanted = ahead if length <= 16 else length + ahead
            self._at, self._data = offset, (yield offset, min(wanted, self._size - offset))
        return self._data[offset - self._at : offset - self._at + length]


def _damaged(start: int, how: str) -> FormatError:
    return FormatError(f"damaged: the GRIB message at byte {start:,} {how}")


def _walk(start: int, size: int) -> _Walk:
    window = _Window(start, size)
    first = yield from window.take(start, 16)
    if not _START.match(first):
        raise _damaged(start, "is not of edition 1 or 2")
    message = yield from (_walk_grib1 if first[7] == 1 else _walk_grib2)(window, start, first)
    if (yield from window.take(message.end - 4, 4, _MARGIN)) != END:
        raise _damaged(start, "does not end where it says")
    return message


def _walk_grib1(window: _Window, start: int, first: bytes) -> _Walk:
    total, at, grid = int.from_bytes(first[4:7]), start + 8, b""
    product = yield from window.take(at, int.from_bytes(first[8:11]))
    at += len(product)
    if first[15] & HAS_GRID:
        grid = yield from window.take(at, int.from_bytes((yield from window.take(at, 3))))
        at += len(grid)
    if len(product) < 28 or (first[15] & HAS_GRID and len(grid) < 28):
        raise _damaged(start, "has a section that is too short")
    if grid and grid[3] and not (32 < grid[4] < 255 and grid[4] - 1 + 4 * grid[3] <= len(grid)):
        raise _damaged(start, "lists coefficients of levels that it has no room for")
    header_length = at - start
    if total & 0x800000:  # beyond 8 MB, ECMWF counts in 120s and puts the excess in the data's length
        if first[15] & HAS_BITMAP:
            at += int.from_bytes((yield from window.take(at, 3)))
        if (excess := int.from_bytes((yield from window.take(at, 3)))) < 120:
            total = (total & 0x7FFFFF) * 120 - excess + 4
    if start + total < at + 15:
        raise _damaged(start, "is shorter than its sections")
    return _Message([Field(start, header_length, total, 1, 0, b"", b"", grid, product)], start + total)


def _walk_grib2(window: _Window, start: int, first: bytes) -> _Walk:
    end, at, last = start + int.from_bytes(first[8:16]), start + 16, 0
    fields, sections, header_length = [], {2: b""}, 0
    while at < end - 4:
        head = yield from window.take(at, 5)
        length, number = int.from_bytes(head[:4]), head[4]
        if number not in _MAY_FOLLOW[last] or not _SHORTEST[number] <= length <= end - 4 - at:
            raise _damaged(start, "has sections that do not add up")
        if number <= 4:
            sections[number], header_length = (yield from window.take(at, length)), at + length - start
        at, last = at + length, number
        if number == 7:
            fields.append(Field(start, header_length, at - start, 2, first[6], *[sections[n] for n in (1, 2, 3, 4)]))
    if last != 7:
        raise _damaged(start, "ends without its data")
    return _Message(fields, end)
