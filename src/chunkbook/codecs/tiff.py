"""The decoders of TIFF tiles and strips. What TIFF calls the "samples" of a pixel are its bands."""

import uuid
from math import prod

import imagecodecs
import numpy as np

from chunkbook.codecs.decoder import Buffer, Decoder
from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array
from chunkbook.model.layout import Codec

_JPEG_START = b"\xff\xd8"
_JPEG_END = b"\xff\xd9"
_JPEG_COLOUR_SPACES = {1: "GRAYSCALE", 3: "RGB", 4: "CMYK"}
"""By the number of samples."""
_ANY_WORLD_FILE = b"2\n0\n0\n-2\n0\n0\n"
_OPAQUE = 255


def _as_bytes(values: Array) -> Array:
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8)


def _whole_rows(data: Buffer, dtype: str, row_shape: tuple[int, int]) -> Array:
    """Return the data as (row, pixel, sample), without the bytes that some writers pad a strip with."""
    row_length = prod(row_shape)
    row_count = len(data) // (row_length * np.dtype(dtype).itemsize)
    return np.frombuffer(data, dtype, row_count * row_length).reshape(row_count, *row_shape)


def _lzw(data: Buffer, codec: Codec, limit: int) -> Buffer:
    return imagecodecs.lzw_decode(data, out=limit)


def _packbits(data: Buffer, codec: Codec, limit: int) -> Buffer:
    return imagecodecs.packbits_decode(data, out=limit)


def _lzma(data: Buffer, codec: Codec, limit: int) -> Buffer:
    return imagecodecs.lzma_decode(data, out=limit)


def _short_strip(data: Buffer, codec: Codec, limit: int) -> Buffer:
    """Pad the last strip of an image to the size of the others."""
    short_size, whole_size = codec.params
    if len(data) < short_size or whole_size > limit:
        raise FormatError(f"it holds {len(data):,} bytes where {short_size:,} are expected")
    padded = np.zeros(whole_size, np.uint8)
    padded[:short_size] = np.frombuffer(data, np.uint8, short_size)
    return padded


def _bits(data: Buffer, codec: Codec, limit: int) -> Buffer:
    """Widen samples of fewer than 16 bits to whole bytes. Each row starts on a new byte."""
    bits, samples_per_row = codec.params
    dtype = np.dtype("<u1" if bits <= 8 else "<u2")
    # The padding of rows counts here too, and can be seven times as long as a row of one bit.
    sample_count = len(data) * 8 // bits
    if sample_count * dtype.itemsize > 8 * limit:
        raise FormatError("it holds more samples than its shape allows")
    return _as_bytes(imagecodecs.packints_decode(data, dtype, bits, runlen=samples_per_row))


def _complex_integers(data: Buffer, codec: Codec, limit: int) -> Buffer:
    """NumPy has no complex integers, so each part becomes a float of twice its size."""
    size, is_big_endian = codec.params
    byte_order = ">" if is_big_endian else "<"
    return _as_bytes(np.frombuffer(data, f"{byte_order}i{size}").astype(f"<f{2 * size}"))


def _differences(data: Buffer, codec: Codec, limit: int) -> Buffer:
    """Predictor 2. It works on the samples as unsigned integers, whatever they really are."""
    pixels, samples, size, is_big_endian = codec.params
    byte_order = ">" if is_big_endian else "<"
    stored = _whole_rows(data, f"{byte_order}u{size}", (pixels, samples))
    summed = imagecodecs.delta_decode(stored.astype(f"=u{size}", copy=False), axis=1)
    return _as_bytes(summed.astype(stored.dtype, copy=False))


def _float_differences(data: Buffer, codec: Codec, limit: int) -> Buffer:
    """Predictor 3."""
    pixels, samples, size = codec.params
    return _as_bytes(imagecodecs.floatpred_decode(_whole_rows(data, f"<f{size}", (pixels, samples)), axis=-2))


def _jpeg(data: Buffer, codec: Codec, limit: int) -> Buffer:
    samples, is_ycbcr = codec.params
    stream = bytes(data)
    if not stream[-16:].rstrip(b"\0").endswith(_JPEG_END):
        raise FormatError("its JPEG stream is cut short")
    if codec.tables:
        stream = codec.tables.rstrip(b"\0").removesuffix(_JPEG_END) + stream.removeprefix(_JPEG_START)
    if is_ycbcr:
        # JPEG libraries fill in subsampled colour differently, by many levels. GDAL's is the one to agree with.
        return _as_bytes(np.moveaxis(_decode_jpeg_with_gdal(stream, limit), 0, -1))
    # GDAL cannot be told that the colours need no converting, and imagecodecs cannot be told to report damage.
    if samples in _JPEG_COLOUR_SPACES:
        _decode_jpeg_with_gdal(stream, limit)
    colours = _JPEG_COLOUR_SPACES.get(samples)
    return _as_bytes(imagecodecs.jpeg8_decode(stream, colorspace=colours, outcolorspace=colours, out=bytearray(limit)))


def _decode_jpeg_with_gdal(stream: bytes, limit: int) -> Array:
    """Return the image over (band, y, x). Where it is damaged, libjpeg would only warn and make up the pixels."""
    import rasterio
    from rasterio.errors import RasterioError

    folder = uuid.uuid4().hex
    try:
        with (
            rasterio.Env(GDAL_ERROR_ON_LIBJPEG_WARNING=True),
            rasterio.MemoryFile(_ANY_WORLD_FILE, folder, "tile.wld"),  # without one, rasterio warns for every tile
            rasterio.MemoryFile(stream, folder, "tile.jpg") as file,
            file.open(driver="JPEG") as image,
        ):
            if image.count * image.height * image.width > limit:
                raise FormatError("it is larger than its shape allows")
            return image.read()
    except RasterioError as error:
        raise FormatError("jpeg cannot decode it") from error


def _webp(data: Buffer, codec: Codec, limit: int) -> Buffer:
    samples = codec.params[0]
    return _as_bytes(imagecodecs.webp_decode(data, hasalpha=samples == 4, out=bytearray(limit)))


def _lerc(data: Buffer, codec: Codec, limit: int) -> Buffer:
    """libtiff uses LERC's masks of valid cells for two things: NaN, and an alpha band of only 0 and 255."""
    samples = codec.params[0]
    values, is_valid = imagecodecs.lerc_decode(data, masks=True, out=bytearray(limit))
    if values.dtype.kind == "f" and is_valid is not None:
        values[~is_valid] = np.nan
        has_a_mask_for_each_band = is_valid.ndim == 3
        return _as_bytes(np.moveaxis(values, 0, -1) if has_a_mask_for_each_band else values)
    stored_samples = np.atleast_3d(values).shape[2]
    if stored_samples == samples - 1:
        alpha = np.full(values.shape[:2], _OPAQUE, values.dtype)
        if is_valid is not None:
            alpha[~is_valid] = 0
        return _as_bytes(np.dstack([values, alpha]))
    return _as_bytes(values)


DECODERS: dict[str, Decoder] = {
    "lzw": _lzw,
    "packbits": _packbits,
    "lzma": _lzma,
    "short-strip": _short_strip,
    "bits": _bits,
    "complex-integers": _complex_integers,
    "differences": _differences,
    "float-differences": _float_differences,
    "jpeg": _jpeg,
    "webp": _webp,
    "lerc": _lerc,
}
