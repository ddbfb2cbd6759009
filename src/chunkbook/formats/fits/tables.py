"""The columns of binary and ASCII tables. A column's TFORM card gives its type as a letter."""

import re
from collections.abc import Iterator
from math import prod
from typing import Any, NamedTuple

import numpy as np

from chunkbook.codecs.fits import INTEGER_NUMERALS
from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.fits.hdus import Hdu
from chunkbook.formats.fits.storage import FitsArray, FitsEncoding, locate_rows, number_encoding
from chunkbook.model.layout import Codec

NUMBER_TYPES = {"B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8", "C": ">c8", "M": ">c16"}
DESCRIPTOR_TYPES = {"P": ">u4", "Q": ">u8"}
"""A cell of a variable-length column is two such numbers: a count, and an offset into the heap."""

_LOGICAL = "L"
_BIT = "X"
_TEXT = "A"
_BITS_PER_VALUE = {_LOGICAL: 8, _BIT: 1, _TEXT: 8, "P": 64, "Q": 128} | {
    code: 8 * np.dtype(name).itemsize for code, name in NUMBER_TYPES.items()
}
_BINARY_FORM = re.compile(rf"(?P<repeat>\d*)(?P<code>[{''.join(_BITS_PER_VALUE)}])(?P<suffix>.*)")
_ASCII_FORM = re.compile(r"(?P<code>[AIFED])(?P<width>\d+)(\.(?P<decimals>\d+))?")
_MAX_TFIELDS = 999
_MAX_CELL_AXES = 16
_BOOLEAN_ATTRS = {"dtype": "bool"}
"""How xarray marks booleans that are stored as bytes."""


class FitsColumn(NamedTuple):
    """One column of a table, and its place in a row."""

    number: int
    """From 1, as in TFORM1."""
    offset: int
    width: int
    """In bytes."""
    type_code: str
    repeat: int
    """How many values, bits or characters a cell has."""
    form_suffix: str
    """The end of its TFORM: the type of a variable-length array, or the decimals of an ASCII number."""


def read_columns(hdu: Hdu) -> Iterator[FitsColumn]:
    """Yield the columns of a binary or ASCII table."""
    if len(hdu.shape()) != 2 or hdu.data_bytes < prod(hdu.shape()):
        raise FormatError(f"damaged: the table in FITS unit {hdu.number} has no rows and columns")
    is_ascii = _is_ascii(hdu)
    end = 0
    for number in range(1, hdu.count("TFIELDS", maximum=_MAX_TFIELDS) + 1):
        column = _ascii_column(hdu, number) if is_ascii else _binary_column(hdu, number, offset=end)
        end = column.offset + column.width
        if column.offset < 0 or end > hdu.count("NAXIS1"):
            raise FormatError(f"damaged: column {number} of FITS unit {hdu.number} lies outside its row")
        yield column


def _is_ascii(hdu: Hdu) -> bool:
    return hdu.text("XTENSION") == "TABLE"


def _parse_form(hdu: Hdu, number: int, pattern: re.Pattern[str]) -> re.Match[str]:
    form = hdu.text(f"TFORM{number}").upper()
    match = pattern.fullmatch(form)
    if not match:
        raise FormatError(f"damaged: TFORM{number} of FITS unit {hdu.number} cannot be {form!r}")
    return match


def _ascii_column(hdu: Hdu, number: int) -> FitsColumn:
    form = _parse_form(hdu, number, _ASCII_FORM)
    width = int(form["width"])
    offset = hdu.count(f"TBCOL{number}") - 1
    return FitsColumn(number, offset, width, form["code"], repeat=width, form_suffix=form["decimals"] or "0")


def _binary_column(hdu: Hdu, number: int, offset: int) -> FitsColumn:
    form = _parse_form(hdu, number, _BINARY_FORM)
    repeat = int(form["repeat"] or 1)
    width = _bytes_of(repeat, form["code"])
    return FitsColumn(number, offset, width, form["code"], repeat=repeat, form_suffix=form["suffix"])


def _bytes_of(count: int, type_code: str) -> int:
    """Return the whole bytes that this many values take in a binary table."""
    return (count * _BITS_PER_VALUE[type_code] + 7) // 8


def locate_column(hdu: Hdu, column: FitsColumn) -> FitsArray:
    """Return where a column's values lie. Raises UnsupportedError if they do not make an array."""
    if column.type_code in DESCRIPTOR_TYPES:
        raise UnsupportedError("a column of variable length has no array form")
    if not column.width:
        raise UnsupportedError("the column has no width")

    cell_shape = _cell_shape(hdu, column)
    if column.type_code == _TEXT:
        width = prod(cell_shape)
        # The fastest axis counts the characters of one string.
        encoding = _text_encoding(length=cell_shape[-1] if cell_shape else 1)
        cell_shape = cell_shape[:-1]
    elif _is_ascii(hdu):
        width = column.width
        encoding = _numeral_encoding(hdu, column)
        cell_shape = ()
    else:
        width = _bytes_of(prod(cell_shape), column.type_code)
        encoding = _binary_encoding(hdu, column, prod(cell_shape))

    row_count, row_bytes = hdu.shape()
    start = hdu.data_start + column.offset
    return locate_rows(encoding, (row_count, *cell_shape), start=start, stride=row_bytes, width=width)


def _cell_shape(hdu: Hdu, column: FitsColumn) -> tuple[int, ...]:
    """Return the shape of one cell in C order. TDIM states it the other way round, as in '(3,2)'."""
    lengths = [int(length) for length in re.findall(r"\d+", hdu.text(f"TDIM{column.number}"))]
    if not lengths:
        return (column.repeat,) if column.repeat > 1 else ()
    if not 0 < prod(lengths) <= column.repeat or len(lengths) > _MAX_CELL_AXES:
        raise UnsupportedError("its TDIM does not fit its TFORM")
    return tuple(reversed(lengths))


def _text_encoding(length: int) -> FitsEncoding:
    # Single characters are widened, or xarray would take the rows for the letters of one string.
    return FitsEncoding(np.dtype(f"S{max(length, 2)}"), (Codec("fits-text", (length,)),), {})


def _binary_encoding(hdu: Hdu, column: FitsColumn, values_per_cell: int) -> FitsEncoding:
    if column.type_code == _LOGICAL:
        return FitsEncoding(np.dtype("i1"), (Codec("fits-logical"),), _BOOLEAN_ATTRS)
    if column.type_code == _BIT:
        return FitsEncoding(np.dtype("i1"), (Codec("fits-bits", (values_per_cell,)),), _BOOLEAN_ATTRS)

    dtype = np.dtype(NUMBER_TYPES[column.type_code])
    scale = hdu.real(f"TSCAL{column.number}", 1)
    zero = hdu.real(f"TZERO{column.number}", 0)
    if dtype.kind == "c" and (scale != 1 or zero != 0):
        raise UnsupportedError("scaled complex numbers are not read")
    null = hdu.null(f"TNULL{column.number}", dtype)
    return number_encoding(dtype, scale=scale, zero=zero, null=null, precision=np.float64)


def _numeral_encoding(hdu: Hdu, column: FitsColumn) -> FitsEncoding:
    """Return the encoding of an ASCII table's numbers, where TNULL is the text of a missing one."""
    null_keyword = f"TNULL{column.number}"
    null_text = b""
    if null_keyword in hdu.cards:
        null_text = hdu.text(null_keyword).encode()[: column.width] or b" "

    dtype: np.dtype[Any]
    null = None
    if column.type_code == "I":
        dtype = np.dtype(">i4" if column.width < 10 else ">i8")
        decimals = INTEGER_NUMERALS
        if null_text:
            null = int(np.iinfo(dtype).min)  # which the codec gives for the null text
    else:
        dtype = np.dtype(">f8")
        decimals = int(column.form_suffix)

    scale = hdu.real(f"TSCAL{column.number}", 1)
    zero = hdu.real(f"TZERO{column.number}", 0)
    encoding = number_encoding(dtype, scale=scale, zero=zero, null=null, precision=np.float64)
    codec = Codec("fits-numerals", (column.width, dtype.itemsize, decimals), null_text)
    return encoding._replace(codecs=(*encoding.codecs, codec))
