"""The columns of binary and ASCII tables."""

import re
from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.fits.fields import Meaning, Stored, in_rows, numbers
from chunkbook.formats.fits.units import Unit
from chunkbook.model.layout import Codec

NUMBERS = {"B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8", "C": ">c8", "M": ">c16"}

_BITS = {"L": 8, "X": 1, "A": 8, "P": 64, "Q": 128} | {code: 8 * np.dtype(t).itemsize for code, t in NUMBERS.items()}
_BINARY_FORM = re.compile(rf"(\d*)([{''.join(_BITS)}])(.*)")
_ASCII_FORM = re.compile(r"([AIFED])(\d+)(?:\.(\d+))?")
_AS_BOOL = {"dtype": "bool"}  # how xarray marks booleans that are stored as bytes


class Column(NamedTuple):
    number: int
    offset: int
    width: int
    code: str
    repeat: int
    detail: str
    """What follows in its TFORM: the type of a variable-length array, or the decimals of an ASCII number."""


def read_columns(unit: Unit) -> Iterator[Column]:
    is_ascii, end = unit.text("XTENSION") == "TABLE", 0
    if len(unit.shape()) != 2 or unit.size < prod(unit.shape()):
        raise FormatError(f"damaged: the table in FITS unit {unit.number} has no rows and columns")
    for n in range(1, unit.count("TFIELDS", most=999) + 1):
        form = unit.text(f"TFORM{n}").upper()
        if not (match := (_ASCII_FORM if is_ascii else _BINARY_FORM).fullmatch(form)):
            raise FormatError(f"damaged: TFORM{n} of FITS unit {unit.number} cannot be {form!r}")
        if is_ascii:
            column = Column(n, unit.count(f"TBCOL{n}") - 1, int(match[2]), match[1], int(match[2]), match[3] or "0")
        else:
            repeat = int(match[1] or 1)
            column = Column(n, end, -(-repeat * _BITS[match[2]] // 8), match[2], repeat, match[3])
        end = column.offset + column.width
        if column.offset < 0 or end > unit.count("NAXIS1"):
            raise FormatError(f"damaged: column {n} of FITS unit {unit.number} lies outside its row")
        yield column


def locate_column(unit: Unit, column: Column) -> Stored:
    if column.code in "PQ":
        raise UnsupportedError("a column of variable length has no array form")
    if not column.width:
        raise UnsupportedError("the column has no width")
    n, is_ascii = column.number, unit.text("XTENSION") == "TABLE"
    cell, width = _cell_shape(unit, column), column.width
    if column.code == "A":
        cell, length, width = cell[:-1], (cell or (1,))[-1], prod(cell)
        # Single characters are widened, or they would be taken for the letters of one string.
        meaning = Meaning(np.dtype(f"S{max(length, 2)}"), (Codec("fits-text", (length,)),), {})
    elif is_ascii:
        cell, meaning = (), _numerals(unit, column)
    else:
        width = -(-prod(cell) * _BITS[column.code] // 8)
        if column.code in "LX":
            codec = Codec("fits-logical") if column.code == "L" else Codec("fits-bits", (prod(cell),))
            meaning = Meaning(np.dtype("i1"), (codec,), _AS_BOOL)
        else:
            scaling = unit.real(f"TSCAL{n}", 1), unit.real(f"TZERO{n}", 0)
            if column.code in "CM" and scaling != (1, 0):
                raise UnsupportedError("scaled complex numbers are not read")
            meaning = numbers(np.dtype(NUMBERS[column.code]), *scaling, unit.cards.get(f"TNULL{n}"), np.float64)
    rows, stride = unit.shape()
    return in_rows(meaning, (rows, *cell), unit.start + column.offset, stride, width)


def _cell_shape(unit: Unit, column: Column) -> tuple[int, ...]:
    stated = tuple(map(int, re.findall(r"\d+", unit.text(f"TDIM{column.number}"))))[::-1]
    if not stated:
        return (column.repeat,) if column.repeat > 1 else ()
    if not 0 < prod(stated) <= column.repeat or len(stated) > 16:
        raise UnsupportedError("its TDIM does not fit its TFORM")
    return stated


def _numerals(unit: Unit, column: Column) -> Meaning:
    n, is_integer = column.number, column.code == "I"
    dtype = np.dtype(">f8" if not is_integer else ">i4" if column.width < 10 else ">i8")
    null = (unit.text(f"TNULL{n}") or " ").encode()[: column.width] if f"TNULL{n}" in unit.cards else b""
    codec = Codec("fits-numerals", (column.width, dtype.itemsize, -1 if is_integer else int(column.detail)), null)
    marker = int(np.iinfo(dtype).min) if is_integer and null else None
    meaning = numbers(dtype, unit.real(f"TSCAL{n}", 1), unit.real(f"TZERO{n}", 0), marker, np.float64)
    return meaning._replace(codecs=(*meaning.codecs, codec))
