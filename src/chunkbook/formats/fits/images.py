"""Images, plain and tile-compressed."""

from math import prod
from typing import Any

import numpy as np

from chunkbook.codecs import fits_tiles as tiles
from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.fits.fields import Meaning, Stored, in_rows, numbers
from chunkbook.formats.fits.tables import NUMBERS, Column, read_columns
from chunkbook.formats.fits.units import Unit
from chunkbook.model.attrs import Array
from chunkbook.model.layout import Codec, Layout, chunk_grid
from chunkbook.storage.bytesource import ByteSource

_ALGORITHMS = {
    "NOCOMPRESS": tiles.PLAIN, "GZIP_1": tiles.GZIP_1, "GZIP_2": tiles.GZIP_2, "RICE_1": tiles.RICE,
    "RICE_ONE": tiles.RICE, "PLIO_1": tiles.PLIO, "HCOMPRESS_1": tiles.HCOMPRESS,
}  # fmt: skip
_QUANTISING = {
    "": tiles.NO_DITHER, "NONE": tiles.EXACT, "NO_DITHER": tiles.NO_DITHER,
    "SUBTRACTIVE_DITHER_1": tiles.DITHER_1, "SUBTRACTIVE_DITHER_2": tiles.DITHER_2,
}  # fmt: skip
_MAX_AXES = 30
_MAX_TILE_CELLS = 1 << 30
_UNPACK = "; unpack the file with funpack"


def locate_image(unit: Unit) -> Stored:
    shape, dtype = _shape(unit, ""), unit.dtype()
    if unit.size != prod(shape) * dtype.itemsize:
        raise FormatError(f"damaged: the image in FITS unit {unit.number} has parameters or groups")
    # A row is a line of the image, or a single value if that is all there is.
    line = (shape[-1] if len(shape) > 1 else 1) * dtype.itemsize
    return in_rows(_meaning(unit, dtype, unit.cards.get("BLANK")), shape, unit.start, line, line, len(shape) - 1 or 1)


def locate_tiles(unit: Unit, source: ByteSource) -> Stored:
    shape, dtype = _shape(unit, "Z"), unit.dtype("Z")
    meaning = _meaning(unit, dtype, unit.cards.get("ZBLANK", unit.cards.get("BLANK")))
    if 0 in shape:
        return Stored(shape, Layout(meaning.dtype), None, meaning.attrs)
    stated = [unit.count(f"ZTILE{n}", shape[-1] if n == 1 else 1) for n in range(len(shape), 0, -1)]
    tile = tuple(map(min, stated, shape))
    count, stride = unit.count("NAXIS2"), unit.count("NAXIS1")
    if not 0 < prod(tile) <= _MAX_TILE_CELLS or prod(chunk_grid(shape, tile)) != count or not stride:
        raise FormatError(f"damaged: the tiles of FITS unit {unit.number} do not cover its image")
    columns = {unit.text(f"TTYPE{column.number}").upper(): column for column in read_columns(unit)}
    settings = _settings(unit, columns, dtype)
    rows = np.frombuffer(source.read(unit.start, count * stride), np.uint8).reshape(count, stride)
    scales = b""
    if settings.quantising:
        defaults = {"ZSCALE": 1, "ZZERO": 0, "ZBLANK": unit.real("BLANK", np.nan)}
        terms = [
            _cells(rows, columns[name], NUMBERS[columns[name].code])[:, 0]
            if name in columns
            else np.full(count, float(unit.real(name, default)))
            for name, default in defaults.items()
        ]
        scales = np.column_stack(terms).astype(">f8").tobytes()
    codec = Codec("fits-tile", (*settings, *shape, *tile), scales)
    layout = Layout(meaning.dtype, tile, (*meaning.codecs, codec))
    return Stored(shape, layout, _tile_table(unit, columns, rows), meaning.attrs)


def _shape(unit: Unit, prefix: str) -> tuple[int, ...]:
    if len(shape := unit.shape(prefix)) > _MAX_AXES:
        raise UnsupportedError(f"it has {len(shape)} axes")
    return shape


def _meaning(unit: Unit, dtype: np.dtype[Any], blank: Any) -> Meaning:
    """Scaled in the precision that astropy uses."""
    precision = np.float32 if np.can_cast(dtype, np.float32) else np.float64
    return numbers(dtype, unit.real("BSCALE", 1), unit.real("BZERO", 0), blank, precision)


def _settings(unit: Unit, columns: dict[str, Column], dtype: np.dtype[Any]) -> tiles.Settings:
    name, method = unit.text("ZCMPTYPE"), unit.text("ZQUANTIZ")
    is_scaled = "ZSCALE" in columns or "ZSCALE" in unit.cards
    if name not in _ALGORITHMS or (is_scaled and method not in _QUANTISING):
        raise UnsupportedError(f"the compression {name} {method}".rstrip() + f" is not known{_UNPACK}")
    if "NULL_PIXEL_MASK" in columns:
        raise UnsupportedError(f"its undefined pixels are in a separate mask{_UNPACK}")
    if dtype.kind != "f" and (is_scaled or "ZBLANK" in columns):
        raise UnsupportedError(f"its integers are scaled or blanked tile by tile{_UNPACK}")
    if name == "PLIO_1" and unit.real("BZERO", 0) == 1 << 15:
        raise UnsupportedError(f"writers differ on how PLIO holds unsigned integers{_UNPACK}")
    given = {unit.text(f"ZNAME{n}").upper(): f"ZVAL{n}" for n in range(1, 10)}
    block, bytepix, smooth = (
        int(unit.cards.get(given.get(key, ""), default))
        for key, default in (("BLOCKSIZE", 32), ("BYTEPIX", 4), ("SMOOTH", 0))
    )
    algorithm, quantising = _ALGORITHMS[name], _QUANTISING[method] if is_scaled else tiles.EXACT
    if algorithm == tiles.RICE and bytepix not in (1, 2, 4):
        raise UnsupportedError(f"Rice coding of {bytepix} bytes a pixel is not read{_UNPACK}")
    if dtype.kind == "f" and not quantising and algorithm >= tiles.RICE:
        raise UnsupportedError(f"its floats are coded as integers, but have no scale{_UNPACK}")
    seed = unit.count("ZDITHER0", 1) if quantising > tiles.NO_DITHER else 0
    return tiles.Settings(algorithm, int(unit.real("ZBITPIX")), block, bytepix, smooth, quantising, seed)


def _cells(rows: Array, column: Column, dtype: str) -> Array:
    return rows[:, column.offset : column.offset + column.width].copy().view(dtype)


def _tile_table(unit: Unit, columns: dict[str, Column], rows: Array) -> Array:
    """Each tile is in the first column that has bytes for it."""
    heap, table = unit.count("THEAP", rows.size, most=unit.size), np.zeros((len(rows), 3), np.int64)
    for which, name in enumerate(tiles.COLUMNS):
        if (column := columns.get(name)) and column.code in "PQ":
            counts, offsets = _cells(rows, column, ">u4" if column.code == "P" else ">u8").T
            item = np.dtype(NUMBERS[column.detail[:1]]).itemsize
            here = np.flatnonzero((table[:, 1] == 0) & (counts > 0))
            if (offsets[here] + counts[here] * float(item) > unit.size - heap).any():
                raise FormatError(f"damaged: a tile of FITS unit {unit.number} lies outside its heap")
            table[here, 0] = offsets[here].astype(np.int64) + unit.start + heap
            table[here, 1] = counts[here].astype(np.int64) * item
            table[here, 2] = (here * len(tiles.COLUMNS) + which) << 32
    if not table[:, 1].all():
        raise FormatError(f"damaged: a tile of FITS unit {unit.number} has no data")
    return table
