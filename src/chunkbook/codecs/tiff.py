"""The codecs of TIFF tiles and strips. Each takes bytes and returns bytes, like those of HDF5."""

import uuid
from typing import Any

import imagecodecs
import numpy as np

from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array
from chunkbook.model.layout import Codec


def _flat(values: Array) -> Array:
    return np.ascontiguousarray(values).reshape(-1).view(np.uint8)


def _rows(data: Any, dtype: str, *row: int) -> Array:
    """The whole rows that the data holds. Some writers pad a strip."""
    values = np.frombuffer(data, dtype, len(data) // np.dtype(dtype).itemsize)
    return values[: len(values) - len(values) % int(np.prod(row))].reshape(-1, *row)


def _short_strip(data: Any, codec: Codec, limit: int) -> Array:
    needed, whole = codec.params
    if len(data) < needed or whole > limit:
        raise FormatError(f"it holds {len(data):,} bytes where {needed:,} are expected")
    padded = np.zeros(whole, np.uint8)
    padded[:needed] = np.frombuffer(data, np.uint8, needed)
    return padded


def _bits(data: Any, codec: Codec, limit: int) -> Array:
    bits, row = codec.params
    dtype = np.dtype("<u1" if bits <= 8 else "<u2")
    if len(data) * 8 // bits * dtype.itemsize > 8 * limit:
        raise FormatError("it holds more samples than its shape allows")
    return _flat(imagecodecs.packints_decode(data, dtype, bits, runlen=row))


def _complex_integers(data: Any, codec: Codec, limit: int) -> Array:
    width, big_endian = codec.params
    return _flat(np.frombuffer(data, f"{'<>'[big_endian]}i{width}").astype(f"<f{2 * width}"))


def _differences(data: Any, codec: Codec, limit: int) -> Array:
    """Predictor 2 works on integers, whatever the samples are."""
    pixels, samples, width, big_endian = codec.params
    stored = _rows(data, f"{'<>'[big_endian]}u{width}", pixels, samples)
    summed = imagecodecs.delta_decode(stored.astype(f"=u{width}", copy=False), axis=1)
    return _flat(summed.astype(stored.dtype, copy=False))


def _float_differences(data: Any, codec: Codec, limit: int) -> Array:
    pixels, samples, width = codec.params
    return _flat(imagecodecs.floatpred_decode(_rows(data, f"<f{width}", pixels, samples), axis=-2))


def _jpeg(data: Any, codec: Codec, limit: int) -> Array:
    samples, is_ycbcr = codec.params
    if bytes(data[-16:]).rstrip(b"\0")[-2:] != b"\xff\xd9":  # the decoder would make up the rest
        raise FormatError("its JPEG stream is cut short")
    if is_ycbcr:
        return _jpeg_by_gdal(codec.tables[:-2] + bytes(data[2:]) if codec.tables else bytes(data), limit)
    # Unless it is told the colour space, the decoder guesses, and converts what it should not.
    stored = {1: "GRAYSCALE", 3: "RGB", 4: "CMYK"}.get(samples)
    options = {"colorspace": stored, "outcolorspace": stored, "tables": codec.tables or None}
    return _flat(imagecodecs.jpeg8_decode(data, out=bytearray(limit), **options))


def _jpeg_by_gdal(stream: bytes, limit: int) -> Array:
    """JPEG libraries fill in subsampled colour differently, by many levels. GDAL's is the one to agree with."""
    from rasterio import MemoryFile
    from rasterio.errors import RasterioError

    folder = uuid.uuid4().hex
    world = MemoryFile(b"2\n0\n0\n-2\n0\n0\n", folder, "tile.wld")  # without one, rasterio warns for every tile
    try:
        with world, MemoryFile(stream, folder, "tile.jpg") as file, file.open(driver="JPEG") as image:
            if image.count * image.height * image.width > limit:
                raise FormatError("it is larger than its shape allows")
            return _flat(np.moveaxis(image.read(), 0, -1))
    except RasterioError as error:
        raise FormatError("jpeg cannot decode it") from error


def _webp(data: Any, codec: Codec, limit: int) -> Array:
    return _flat(imagecodecs.webp_decode(data, hasalpha=codec.params[0] == 4, out=bytearray(limit)))


def _lerc(data: Any, codec: Codec, limit: int) -> Array:
    """libtiff keeps NaN, and an alpha band of only 0 and 255, in LERC's masks."""
    values, valid = imagecodecs.lerc_decode(data, masks=True, out=bytearray(limit))
    if values.dtype.kind == "f" and valid is not None:
        values[~valid] = np.nan
        return _flat(np.moveaxis(values, 0, -1) if valid.ndim == 3 else values)
    if np.atleast_3d(values).shape[2] == codec.params[0] - 1:
        alpha = np.full(values.shape[:2], 255, values.dtype) * (1 if valid is None else valid)
        return _flat(np.dstack([values, alpha]))
    return _flat(values)


DECODERS = {
    "lzw": lambda data, _, limit: imagecodecs.lzw_decode(data, out=limit),
    "packbits": lambda data, _, limit: imagecodecs.packbits_decode(data, out=limit),
    "lzma": lambda data, _, limit: imagecodecs.lzma_decode(data, out=limit),
    "short-strip": _short_strip,
    "bits": _bits,
    "complex-integers": _complex_integers,
    "differences": _differences,
    "float-differences": _float_differences,
    "jpeg": _jpeg,
    "webp": _webp,
    "lerc": _lerc,
}
