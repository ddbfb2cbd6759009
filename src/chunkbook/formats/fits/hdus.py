"""The header and data units (HDUs) that a FITS file is a sequence of."""

import re
from dataclasses import dataclass
from math import isfinite, prod
from typing import Any

import numpy as np

from chunkbook.cf.roles import REFERRING_ATTRS
from chunkbook.codecs.fits_tiles import BITPIX_TYPES
from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.fits.cards import BLOCK_BYTES, read_header
from chunkbook.model.layout import PACKING_ATTRS
from chunkbook.storage.bytesource import ByteSource

_MAX_NAXIS = 999
_STORAGE_KEYWORD = re.compile(
    r"""
      Z?(SIMPLE|BITPIX|NAXIS\d*|EXTEND|[PG]COUNT|BLANK) | [XZ]TENSION | [BZ](SCALE|ZERO)  # images
    | TFIELDS | THEAP | T(TYPE|FORM|UNIT|SCAL|ZERO|NULL|DIM|BCOL)\d+                      # tables
    | Z(IMAGE|CMPTYPE|QUANTIZ|DITHER0|(TILE|NAME|VAL)\d+)                                 # tiles
    """,
    re.VERBOSE,
)
_RESERVED_BY_XARRAY = {*PACKING_ATTRS, *REFERRING_ATTRS, "dtype", "_Encoding"}


@dataclass(frozen=True, slots=True)
class Hdu:
    """One header, and where its data lies. The methods raise FormatError for a card that cannot be right."""

    number: int
    """0 for the primary HDU."""
    cards: dict[str, Any]
    data_start: int

    def text(self, keyword: str) -> str:
        """Return a card's value as text, or '' if there is no such card."""
        return str(self.cards.get(keyword, "")).strip()

    def is_true(self, keyword: str) -> bool:
        """Return whether a card has the logical value T."""
        return self.cards.get(keyword) is True

    def real(self, keyword: str, default: float | None = None) -> Any:
        """Return a card's number. An integer stays one, so that a large BZERO is exact."""
        if keyword not in self.cards and default is not None:
            return default
        value: Any = self.cards.get(keyword)
        if type(value) not in (int, float) or not isfinite(value):
            raise FormatError(f"damaged: {keyword} of FITS unit {self.number} is missing or not a number")
        return value

    def null(self, keyword: str, dtype: np.dtype[Any]) -> int | None:
        """Return the stored integer that BLANK or TNULL says is missing, or None. Floats use NaN instead.

        Some writers give it as a float or as text. Raises UnsupportedError if it is no integer in any spelling.
        """
        stated = self.text(keyword)
        if dtype.kind not in "iu" or stated.lower() in ("", "nan"):
            return None
        match = re.fullmatch(r"([+-]?\d+)(\.0*)?", stated)
        if not match:
            raise UnsupportedError(f"its {keyword} is {stated!r}, which does not say which integers are missing")
        return int(match[1])

    def count(self, keyword: str, default: int | None = None, maximum: int = 1 << 62) -> int:
        """Return a card's number, which must be whole and not negative."""
        value = self.real(keyword, default)
        if not 0 <= value <= maximum or value % 1:
            raise FormatError(f"damaged: {keyword} of FITS unit {self.number} cannot be {value}")
        return int(value)

    def shape(self, keyword: str = "NAXIS") -> tuple[int, ...]:
        """Return the shape in C order, so that the first FITS axis is last. A tiled image's is under ZNAXIS."""
        rank = self.count(keyword, maximum=_MAX_NAXIS)
        return tuple(self.count(f"{keyword}{axis}") for axis in range(rank, 0, -1))

    def dtype(self, keyword: str = "BITPIX") -> np.dtype[Any]:
        """Return the stored type. A tiled image's is under ZBITPIX."""
        bitpix = self.real(keyword)
        if bitpix not in BITPIX_TYPES:
            raise FormatError(f"damaged: FITS has no BITPIX {bitpix}")
        return np.dtype(BITPIX_TYPES[bitpix])

    @property
    def has_random_groups(self) -> bool:
        """Whether it has the old structure of radio interferometry, which is marked by an NAXIS1 of 0."""
        return self.is_true("GROUPS") and self.shape()[-1:] == (0,)

    @property
    def data_bytes(self) -> int:
        """The size of its data without padding, by the standard's formula."""
        shape = self.shape()[:-1] if self.has_random_groups else self.shape()
        cells = self.count("GCOUNT", 1) * (self.count("PCOUNT", 0) + prod(shape)) if shape else 0
        return cells * self.dtype().itemsize

    def attrs(self) -> dict[str, Any]:
        """Return as attributes the cards that do not merely say how the data is stored."""
        attrs = {}
        for keyword, value in self.cards.items():
            if keyword not in _RESERVED_BY_XARRAY and not _STORAGE_KEYWORD.fullmatch(keyword):
                attrs[keyword] = _attribute_value(value)
        return attrs


def read_hdus(source: ByteSource) -> list[Hdu]:
    """Return all HDUs of a file. Raises FormatError if it is cut short."""
    hdus: list[Hdu] = []
    offset = 0
    while not hdus or _starts_extension(source, offset):
        cards, data_start = read_header(source, offset)
        hdu = Hdu(len(hdus), cards, data_start)
        end = data_start + hdu.data_bytes
        if end > source.size:
            raise FormatError(
                f"truncated: FITS unit {hdu.number} ends at byte {end:,} but the file has {source.size:,}"
            )
        hdus.append(hdu)
        padding = -end % BLOCK_BYTES
        offset = end + padding
        # Some writers leave out the last padding. A file that ends inside it was cut, and may have lost extensions.
        if end < source.size < offset:
            raise FormatError(f"truncated: it ends inside the last block of FITS unit {hdu.number}")

    # The standard allows other records after the last HDU, but not an extension that is out of place.
    remaining = source.size - offset
    if remaining > 0 and b"XTENSION=" in source.read(offset, min(remaining, BLOCK_BYTES)):
        raise FormatError(f"damaged: FITS unit {len(hdus)} does not start where the one before it ends")
    return hdus


def _starts_extension(source: ByteSource, offset: int) -> bool:
    """Return whether an extension starts here, even one that is cut off inside its first keyword."""
    if offset >= source.size:
        return False
    return b"XTENSION".startswith(source.read(offset, min(8, source.size - offset)))


def _attribute_value(value: Any) -> Any:
    if isinstance(value, bool):
        return "T" if value else "F"
    if isinstance(value, int) and abs(value) < 1 << 63:
        return np.int64(value)
    if isinstance(value, float):
        return np.float64(value)
    return str(value)
