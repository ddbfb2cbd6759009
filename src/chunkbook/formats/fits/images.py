"""Images, plain and tile-compressed.

A compressed image is stored as a binary table with a row for each tile. The row points to the tile's bytes in the
heap that follows the table. The image's own keywords have a Z before them, as in ZNAXIS and ZBITPIX.
"""

from math import prod
from typing import Any

import numpy as np

from chunkbook.codecs import fits_tiles as tiles
from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.fits.hdus import Hdu
from chunkbook.formats.fits.storage import FitsArray, FitsEncoding, locate_rows, number_encoding
from chunkbook.formats.fits.tables import DESCRIPTOR_TYPES, NUMBER_TYPES, FitsColumn, read_columns
from chunkbook.model.attrs import Array
from chunkbook.model.layout import Codec, Layout, chunk_grid
from chunkbook.storage.bytesource import ByteSource

_ALGORITHMS = {
    "NOCOMPRESS": tiles.NOCOMPRESS,
    "GZIP_1": tiles.GZIP_1,
    "GZIP_2": tiles.GZIP_2,
    "RICE_1": tiles.RICE_1,
    "RICE_ONE": tiles.RICE_1,
    "PLIO_1": tiles.PLIO_1,
    "HCOMPRESS_1": tiles.HCOMPRESS_1,
}
_FOR_INTEGERS_ONLY = (tiles.RICE_1, tiles.PLIO_1, tiles.HCOMPRESS_1)
_QUANTISING = {
    "": tiles.NO_DITHER,
    "NONE": tiles.NOT_QUANTISED,
    "NO_DITHER": tiles.NO_DITHER,
    "SUBTRACTIVE_DITHER_1": tiles.SUBTRACTIVE_DITHER_1,
    "SUBTRACTIVE_DITHER_2": tiles.SUBTRACTIVE_DITHER_2,
}
_MAX_AXES = 30
_MAX_TILE_CELLS = 1 << 30
_UNPACK = "unpack the file with funpack"


def locate_image(hdu: Hdu) -> FitsArray:
    """Return where the values of a plain image lie."""
    shape = _image_shape(hdu, "NAXIS")
    dtype = hdu.dtype()
    if hdu.data_bytes != prod(shape) * dtype.itemsize:
        raise FormatError(f"damaged: the image in FITS unit {hdu.number} has parameters or groups")
    # A row is a line of the image, or a single value if the image has one axis.
    row_axes = max(len(shape) - 1, 1)
    row_bytes = prod(shape[row_axes:]) * dtype.itemsize
    encoding = _image_encoding(hdu, dtype, "BLANK")
    return locate_rows(encoding, shape, start=hdu.data_start, stride=row_bytes, width=row_bytes, row_axes=row_axes)


def locate_tiled_image(hdu: Hdu, source: ByteSource) -> FitsArray:
    """Return where the tiles of a compressed image lie. This reads the table that lists them."""
    shape = _image_shape(hdu, "ZNAXIS")
    dtype = hdu.dtype("ZBITPIX")
    encoding = _image_encoding(hdu, dtype, "ZBLANK" if "ZBLANK" in hdu.cards else "BLANK")
    if 0 in shape:
        return FitsArray(shape, Layout(encoding.dtype), None, encoding.attrs)

    tile_shape = _tile_shape(hdu, shape)
    row_count = hdu.count("NAXIS2")
    row_bytes = hdu.count("NAXIS1")
    if not 0 < prod(tile_shape) <= _MAX_TILE_CELLS or prod(chunk_grid(shape, tile_shape)) != row_count or not row_bytes:
        raise FormatError(f"damaged: the tiles of FITS unit {hdu.number} do not cover its image")
    columns = {hdu.text(f"TTYPE{column.number}").upper(): column for column in read_columns(hdu)}
    settings = _tile_settings(hdu, columns, dtype)

    rows = np.frombuffer(source.read(hdu.data_start, row_count * row_bytes), np.uint8).reshape(row_count, row_bytes)
    scales = b"" if settings.quantising == tiles.NOT_QUANTISED else _tile_scales(hdu, columns, rows)
    codec = Codec("fits-tile", (*settings, *shape, *tile_shape), scales)
    layout = Layout(encoding.dtype, tile_shape, (*encoding.codecs, codec))
    return FitsArray(shape, layout, _chunk_table(hdu, columns, rows), encoding.attrs)


def _image_shape(hdu: Hdu, keyword: str) -> tuple[int, ...]:
    shape = hdu.shape(keyword)
    if len(shape) > _MAX_AXES:
        raise UnsupportedError(f"it has {len(shape)} axes")
    return shape


def _image_encoding(hdu: Hdu, dtype: np.dtype[Any], null_keyword: str) -> FitsEncoding:
    return number_encoding(
        dtype,
        scale=hdu.real("BSCALE", 1),
        zero=hdu.real("BZERO", 0),
        null=hdu.null(null_keyword, dtype),
        precision=np.float32 if np.can_cast(dtype, np.float32) else np.float64,  # as in astropy
    )


def _tile_shape(hdu: Hdu, image_shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the shape of a whole tile in C order. By default a tile is one line of the image."""
    lengths = []
    for axis, image_length in enumerate(reversed(image_shape), start=1):
        default = image_length if axis == 1 else 1
        lengths.append(min(hdu.count(f"ZTILE{axis}", default), image_length))
    return tuple(reversed(lengths))


def _tile_settings(hdu: Hdu, columns: dict[str, FitsColumn], dtype: np.dtype[Any]) -> tiles.TileSettings:
    """Return how the tiles are compressed. Raises UnsupportedError for a way that is not read."""
    algorithm_name = hdu.text("ZCMPTYPE")
    quantising_name = hdu.text("ZQUANTIZ")
    is_scaled = "ZSCALE" in columns or "ZSCALE" in hdu.cards
    if algorithm_name not in _ALGORITHMS or (is_scaled and quantising_name not in _QUANTISING):
        described = f"{algorithm_name} {quantising_name}".rstrip()
        raise UnsupportedError(f"the compression {described} is not known; {_UNPACK}")
    if "NULL_PIXEL_MASK" in columns:
        raise UnsupportedError(f"its undefined pixels are in a separate mask; {_UNPACK}")
    if dtype.kind != "f" and (is_scaled or "ZBLANK" in columns):
        raise UnsupportedError(f"its integers are scaled or blanked tile by tile; {_UNPACK}")

    algorithm = _ALGORITHMS[algorithm_name]
    quantising = _QUANTISING[quantising_name] if is_scaled else tiles.NOT_QUANTISED
    parameters = _algorithm_parameters(hdu)
    bytepix = int(parameters.get("BYTEPIX", 4))
    if algorithm == tiles.PLIO_1 and hdu.real("BZERO", 0) == 1 << 15:
        raise UnsupportedError(f"writers differ on how PLIO holds unsigned integers; {_UNPACK}")
    if algorithm == tiles.RICE_1 and bytepix not in (1, 2, 4):
        raise UnsupportedError(f"Rice coding of {bytepix} bytes a pixel is not read; {_UNPACK}")
    if dtype.kind == "f" and quantising == tiles.NOT_QUANTISED and algorithm in _FOR_INTEGERS_ONLY:
        raise UnsupportedError(f"its floats are coded as integers, but have no scale; {_UNPACK}")

    is_dithered = quantising in (tiles.SUBTRACTIVE_DITHER_1, tiles.SUBTRACTIVE_DITHER_2)
    return tiles.TileSettings(
        algorithm=algorithm,
        bitpix=int(hdu.real("ZBITPIX")),
        blocksize=int(parameters.get("BLOCKSIZE", 32)),
        bytepix=bytepix,
        smooth=int(parameters.get("SMOOTH", 0)),
        quantising=quantising,
        dither_seed=hdu.count("ZDITHER0", 1) if is_dithered else 0,
    )


def _algorithm_parameters(hdu: Hdu) -> dict[str, Any]:
    """Return the settings that are given as pairs of cards: a name in ZNAMEn, and its value in ZVALn."""
    return {hdu.text(f"ZNAME{n}").upper(): hdu.cards[f"ZVAL{n}"] for n in range(1, 10) if f"ZVAL{n}" in hdu.cards}


def _column_values(rows: Array, column: FitsColumn, dtype: str) -> Array:
    """Return one column of the table's bytes, with a row of numbers for each tile."""
    return rows[:, column.offset : column.offset + column.width].copy().view(dtype)


def _tile_scales(hdu: Hdu, columns: dict[str, FitsColumn], rows: Array) -> bytes:
    """Return each tile's ZSCALE, ZZERO and ZBLANK as doubles. Each is a column, or one card for all tiles."""
    defaults = {"ZSCALE": 1, "ZZERO": 0, "ZBLANK": hdu.real("BLANK", np.nan)}
    scales = np.empty((len(rows), len(defaults)), ">f8")
    for position, (name, default) in enumerate(defaults.items()):
        if name in columns:
            scales[:, position] = _column_values(rows, columns[name], NUMBER_TYPES[columns[name].type_code])[:, 0]
        else:
            scales[:, position] = float(hdu.real(name, default))
    return scales.tobytes()


def _chunk_table(hdu: Hdu, columns: dict[str, FitsColumn], rows: Array) -> Array:
    """Return the offset, length and mask of each tile. A tile is in the first column that has bytes for it."""
    heap_offset = hdu.count("THEAP", rows.size, maximum=hdu.data_bytes)
    heap_bytes = hdu.data_bytes - heap_offset
    table = np.zeros((len(rows), 3), np.int64)
    for column_index, name in enumerate(tiles.DATA_COLUMNS):
        column = columns.get(name)
        if column is None or column.type_code not in DESCRIPTOR_TYPES:
            continue
        counts, offsets = _column_values(rows, column, DESCRIPTOR_TYPES[column.type_code]).T
        item_size = np.dtype(NUMBER_TYPES[column.form_suffix[:1]]).itemsize
        numbers = np.flatnonzero((table[:, 1] == 0) & (counts > 0))
        ends = offsets[numbers] + counts[numbers] * float(item_size)  # as floats, which cannot wrap around
        if (ends > heap_bytes).any():
            raise FormatError(f"damaged: a tile of FITS unit {hdu.number} lies outside its heap")
        table[numbers, 0] = hdu.data_start + heap_offset + offsets[numbers].astype(np.int64)
        table[numbers, 1] = counts[numbers].astype(np.int64) * item_size
        # The upper half of the mask tells the decoder which tile it has, and from which column.
        table[numbers, 2] = (numbers * len(tiles.DATA_COLUMNS) + column_index) << 32
    if not table[:, 1].all():
        raise FormatError(f"damaged: a tile of FITS unit {hdu.number} has no data")
    return table
