"""A FITS header: a list of 80-character cards, each with a keyword and a value."""

import re
import threading
import warnings
from functools import lru_cache
from typing import Any

from chunkbook.errors import FormatError
from chunkbook.extras import require
from chunkbook.storage.bytesource import ByteSource

BLOCK_BYTES = 2880
"""Headers and data are both padded to a multiple of this."""

_CARD_LENGTH = 80
_KEYWORD_LENGTH = 8
_MAX_HEADER_BYTES = 32 << 20
_COMMENTARY_KEYWORDS = ("COMMENT", "HISTORY")
_KEYWORD_AND_VALUE = re.compile(r"(?P<keyword>[\w-]{1,8}) *= *(?P<value>.*)")
_WARNINGS_LOCK = threading.Lock()
"""The filters of warnings belong to the process. Two threads that both change them may leave all warnings off."""


def read_header(source: ByteSource, start: int) -> tuple[dict[str, Any], int]:
    """Return the values of the header at `start` by keyword, and the address at which the header ends."""
    cards, end = _read_cards(source, start)
    values: dict[str, Any] = {}
    commentary: dict[str, list[str]] = {}
    for card in cards:
        keyword = card[:_KEYWORD_LENGTH].rstrip()
        if keyword in _COMMENTARY_KEYWORDS:
            commentary.setdefault(keyword, []).append(card[_KEYWORD_LENGTH:].rstrip())
        elif keyword:
            keyword, value = _parse_card(card)
            if value is not None:
                values.setdefault(keyword, value)  # as in astropy, the first of two counts
    for keyword, lines in commentary.items():
        values[keyword] = "\n".join(lines)
    return values, end


def _read_cards(source: ByteSource, start: int) -> tuple[list[str], int]:
    """Return the text of each card with its continuations, and the address at which the header ends."""
    cards: list[list[str]] = []
    stop = min(source.size - BLOCK_BYTES + 1, start + _MAX_HEADER_BYTES)
    for offset in range(start, stop, BLOCK_BYTES):
        block = _as_ascii(source.read(offset, BLOCK_BYTES))
        for position in range(0, BLOCK_BYTES, _CARD_LENGTH):
            card = block[position : position + _CARD_LENGTH]
            if card.startswith("END     "):
                return ["".join(lines) for lines in cards], offset + BLOCK_BYTES
            if card.startswith("CONTINUE") and cards and "&" in cards[-1][-1]:
                cards[-1].append(card)
            elif cards and card.startswith("XTENSION="):
                raise FormatError("damaged: a FITS header has no END")
            else:
                cards.append([card])
    raise FormatError("truncated or damaged: it ends inside a FITS header")


def _as_ascii(block: bytes) -> str:
    """Headers must be ASCII. As in astropy, any other byte reads as a question mark."""
    return block.decode("ascii", "replace").replace("\N{REPLACEMENT CHARACTER}", "?").replace("\0", " ")


@lru_cache(8192)  # the files of a series share most of their cards
def _parse_card(card: str) -> tuple[str, Any]:
    """Return a card's keyword and value, which is None if it is left blank. One that breaks the rules is text."""
    fits = require("astropy.io.fits", "fits", "Reading FITS")
    card = _with_equals_sign_in_place(card)
    # astropy warns of cards that it can read only as text. Where a number is needed, `Hdu` refuses such a card.
    with _WARNINGS_LOCK, warnings.catch_warnings(action="ignore"):
        try:
            parsed = fits.Card.fromstring(card)
            value = None if isinstance(parsed.value, fits.Undefined) else parsed.value
            return parsed.keyword, value
        except (fits.VerifyError, ValueError):
            text, _, _comment = card[_KEYWORD_LENGTH + 1 :].partition(" / ")
            return card[:_KEYWORD_LENGTH].strip(), text.strip()


def _with_equals_sign_in_place(card: str) -> str:
    """Straighten a card such as 'BSCALE=2.0', which astropy would read under another keyword."""
    if card[_KEYWORD_LENGTH:].startswith("= ") or card.startswith(("HIERARCH", "CONTINUE")):
        return card
    match = _KEYWORD_AND_VALUE.match(card)
    if not match:
        return card
    return f"{match['keyword']:{_KEYWORD_LENGTH}}= {match['value'].rstrip()}".ljust(_CARD_LENGTH)
