"""Header and data units: their cards, and where their data lies."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from chunkbook.cf.roles import REFERRING_ATTRS
from chunkbook.codecs.fits_tiles import TYPES
from chunkbook.errors import FormatError
from chunkbook.extras import require
from chunkbook.model.layout import PACKING_ATTRS
from chunkbook.storage.bytesource import ByteSource

_BLOCK, _CARD = 2880, 80
_MAX_HEADER_BYTES = 32 << 20
_COMMENTARY = ("COMMENT", "HISTORY")
_STORAGE_KEYWORD = re.compile(
    r"Z?(SIMPLE|BITPIX|NAXIS\d*|EXTEND|[PG]COUNT|BLANK)|[XZ]TENSION|[BZ](SCALE|ZERO)|TFIELDS|THEAP"
    r"|T(TYPE|FORM|UNIT|SCAL|ZERO|NULL|DIM|BCOL)\d+|Z(IMAGE|CMPTYPE|QUANTIZ|DITHER0|(TILE|NAME|VAL)\d+)"
)
_RESERVED = {*PACKING_ATTRS, *REFERRING_ATTRS, "dtype", "_Encoding"}


@dataclass(frozen=True, slots=True)
class Unit:
    number: int
    cards: dict[str, Any]
    start: int
    """The address of its data."""

    def text(self, keyword: str) -> str:
        return str(self.cards.get(keyword, "")).strip()

    def real(self, keyword: str, default: float | None = None) -> Any:
        value = self.cards.get(keyword, default)
        if type(value) not in (int, float):
            raise FormatError(f"damaged: {keyword} of FITS unit {self.number} is missing or not a number")
        return value

    def count(self, keyword: str, default: int | None = None, most: int = 1 << 62) -> int:
        value = self.real(keyword, default)
        if not 0 <= value <= most or value % 1:
            raise FormatError(f"damaged: {keyword} of FITS unit {self.number} cannot be {value}")
        return int(value)

    def shape(self, prefix: str = "") -> tuple[int, ...]:
        """In C order: the first FITS axis is last."""
        return tuple(self.count(f"{prefix}NAXIS{n}") for n in range(self.count(f"{prefix}NAXIS", most=999), 0, -1))

    def dtype(self, prefix: str = "") -> np.dtype[Any]:
        if (bitpix := self.real(f"{prefix}BITPIX")) not in TYPES:
            raise FormatError(f"damaged: FITS has no BITPIX {bitpix}")
        return np.dtype(TYPES[bitpix])

    @property
    def has_groups(self) -> bool:
        return self.cards.get("GROUPS") is True and self.shape()[-1:] == (0,)

    @property
    def size(self) -> int:
        shape = self.shape()[:-1] if self.has_groups else self.shape()
        cells = self.count("GCOUNT", 1) * (self.count("PCOUNT", 0) + prod(shape)) if shape else 0
        return cells * self.dtype().itemsize

    def attrs(self) -> dict[str, Any]:
        """The cards that do not merely say how the data is stored."""
        kept = (key for key in self.cards if key not in _RESERVED and not _STORAGE_KEYWORD.fullmatch(key))
        return {key: _attribute(self.cards[key]) for key in kept}


def read_units(source: ByteSource) -> Iterator[Unit]:
    at, number = 0, 0
    # The standard allows other records after the last unit.
    while at == 0 or (at < source.size and b"XTENSION".startswith(source.read(at, min(8, source.size - at)))):
        images, start = _read_cards(source, at)
        unit = Unit(number, _parse_cards(images), start)
        if (end := start + unit.size) > source.size:
            raise FormatError(f"truncated: FITS unit {number} ends at byte {end:,} but the file has {source.size:,}")
        yield unit
        at, number = end + -end % _BLOCK, number + 1
    if (left := source.size - at) > 0 and b"XTENSION=" in source.read(at, min(left, _BLOCK)):
        raise FormatError(f"damaged: FITS unit {number} does not start where the one before it ends")


def _read_cards(source: ByteSource, start: int) -> tuple[list[str], int]:
    """Each card with its continuations, and the end of the header."""
    cards: list[list[str]] = []
    for at in range(start, min(source.size - _BLOCK + 1, start + _MAX_HEADER_BYTES), _BLOCK):
        block = source.read(at, _BLOCK).decode("ascii", "replace").replace("\ufffd", "?").replace("\0", " ")
        for card in (block[n : n + _CARD] for n in range(0, _BLOCK, _CARD)):
            if card.startswith("END     "):
                return ["".join(parts) for parts in cards], at + _BLOCK
            if card.startswith("CONTINUE") and cards and "&" in cards[-1][-1]:
                cards[-1].append(card)
            elif cards and card.startswith("XTENSION="):
                raise FormatError("damaged: a FITS header has no END")
            else:
                cards.append([card])
    raise FormatError("truncated or damaged: it ends inside a FITS header")


def _parse_cards(images: list[str]) -> dict[str, Any]:
    cards: dict[str, Any] = {}
    remarks: dict[str, list[str]] = {}
    for image in images:
        if (keyword := image[:8].rstrip()) in _COMMENTARY:
            remarks.setdefault(keyword, []).append(image[8:].rstrip())
        elif keyword and (card := _parse_card(image)):
            cards.setdefault(*card)
    return cards | {keyword: "\n".join(lines) for keyword, lines in remarks.items()}


@lru_cache(8192)
def _parse_card(image: str) -> tuple[str, Any] | None:
    """Files of a series share most cards. One that breaks the rules is kept as text."""
    fits = require("astropy.io.fits", "fits", "Reading FITS")
    with warnings.catch_warnings(action="ignore"):
        try:
            card = fits.Card.fromstring(image)
            return None if isinstance(card.value, fits.Undefined) else (card.keyword, card.value)
        except (fits.VerifyError, ValueError):
            return image[:8].strip(), image[9:].strip()


def _attribute(value: Any) -> Any:
    if isinstance(value, bool):
        return "T" if value else "F"
    if isinstance(value, int) and abs(value) < 1 << 63:
        return np.int64(value)
    return np.float64(value) if isinstance(value, float) else str(value)
