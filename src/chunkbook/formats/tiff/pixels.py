"""Where a TIFF image's pixels lie, and how they are encoded.

An image is cut into tiles or into strips of whole rows. Either kind becomes a chunk. What TIFF calls the "samples"
of a pixel are its bands, which are stored together or else each in chunks of its own.
"""

from math import prod
from typing import Any

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.formats.tiff.directory import ImageDirectory, TiffTag
from chunkbook.formats.tiff.encoding import read_encoding
from chunkbook.model.attrs import Array
from chunkbook.model.index import Storage, Strided
from chunkbook.model.layout import Codec, Layout, c_strides, chunk_grid

_BANDS_TOGETHER = 1
"""The PlanarConfiguration that the specification calls "chunky"."""
_BANDS_LAST = (1, 2, 0)
"""The order of (band, y, x) in memory when the bands of a pixel are together."""


def locate_pixels(image: ImageDirectory, file_size: int) -> tuple[tuple[int, ...], Layout, Storage]:
    """Return the image's shape, layout and storage, over (band, y, x), or over (y, x) if it has one band."""
    shape = (image.band_count, image.integer(TiffTag.ImageLength), image.integer(TiffTag.ImageWidth))
    if 0 in shape:
        raise FormatError("damaged: its image has no pixels")
    chunk_shape = _chunk_shape(image, shape)
    chunk_bands, _, chunk_width = chunk_shape
    dtype, codecs = read_encoding(image, chunk_width, chunk_bands)
    table = _chunk_table(image, prod(chunk_grid(shape, chunk_shape)), file_size)
    first_axis = 0 if image.band_count > 1 else 1

    if TiffTag.TileWidth not in image:
        strip_sizes = _decoded_strip_sizes(shape, chunk_shape, dtype)
        if not codecs and _are_back_to_back(table, strip_sizes):
            strides = _strides(shape, chunk_bands, dtype)
            return shape[first_axis:], Layout(dtype), Strided(int(table[0, 0]), strides[first_axis:])
        # A tile at the edge is padded to its full size, but the last strip is not.
        whole_size = int(strip_sizes[0])
        last_size = int(strip_sizes[-1])
        if last_size < whole_size:
            codecs = (Codec("short-strip", (last_size, whole_size)), *codecs)
            table[strip_sizes == whole_size, 2] = 1  # the filter mask of a whole strip skips that codec
    order = _BANDS_LAST if chunk_bands > 1 else None
    return shape[first_axis:], Layout(dtype, chunk_shape[first_axis:], codecs, order=order), table


def _chunk_shape(image: ImageDirectory, shape: tuple[int, ...]) -> tuple[int, int, int]:
    bands, height, width = shape
    if image.integer(TiffTag.PlanarConfiguration, default=_BANDS_TOGETHER) != _BANDS_TOGETHER:
        bands = 1
    if TiffTag.TileWidth in image:
        return bands, image.integer(TiffTag.TileLength), image.integer(TiffTag.TileWidth)
    return bands, min(image.integer(TiffTag.RowsPerStrip, default=height), height), width


def _chunk_table(image: ImageDirectory, count: int, file_size: int) -> Array:
    if TiffTag.TileWidth in image:
        noun = "tile"
        offsets = image.array(TiffTag.TileOffsets).astype(np.uint64)
        lengths = image.array(TiffTag.TileByteCounts).astype(np.uint64)
    else:
        noun = "strip"
        offsets = image.array(TiffTag.StripOffsets).astype(np.uint64)
        lengths = image.array(TiffTag.StripByteCounts).astype(np.uint64)
    if len(offsets) != count or len(lengths) != count:
        listed = len(lengths) if len(offsets) == count else len(offsets)
        raise FormatError(f"damaged: it lists {listed:,} {noun}s where its size needs {count:,}")
    lengths[offsets == 0] = 0  # a sparse file leaves empty chunks out
    # The sum alone could wrap around.
    if max(offsets.max(), lengths.max(), (offsets + lengths).max()) > file_size:
        raise FormatError(f"truncated: a {noun} lies past the end of its {file_size:,} bytes")
    table = np.zeros((count, 3), np.int64)
    table[:, 0] = offsets
    table[:, 1] = lengths
    return table


def _decoded_strip_sizes(shape: tuple[int, ...], chunk_shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Return the bytes that each strip decodes to, in the order of the chunk table."""
    bands, height, width = shape
    chunk_bands, rows_per_strip, _ = chunk_shape
    row_size = width * chunk_bands * dtype.itemsize
    whole_strips, rows_left_over = divmod(height, rows_per_strip)
    sizes = [rows_per_strip * row_size] * whole_strips
    if rows_left_over:
        sizes.append(rows_left_over * row_size)
    return np.tile(sizes, bands // chunk_bands)


def _are_back_to_back(table: Array, strip_sizes: Array) -> bool:
    """Return whether every strip is all there and starts where the one before it ends."""
    offsets = table[:, 0]
    lengths = table[:, 1]
    return bool((lengths >= strip_sizes).all() and (np.diff(offsets) == strip_sizes[:-1]).all())


def _strides(shape: tuple[int, ...], chunk_bands: int, dtype: np.dtype[Any]) -> tuple[int, ...]:
    if chunk_bands == 1:
        return c_strides(shape, dtype.itemsize)
    bands, height, width = shape
    y_stride, x_stride, band_stride = c_strides((height, width, bands), dtype.itemsize)
    return band_stride, y_stride, x_stride
