"""A TIFF image's sample format, predictor and compression, as a NumPy type and chunkbook's codecs."""

from typing import Any

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.formats.tiff.directory import ImageDirectory, TiffTag
from chunkbook.model.layout import Codec

# SampleFormat.
_UNSIGNED = 1
_SIGNED = 2
_FLOAT = 3
_UNDEFINED = 4
_COMPLEX_INTEGER = 5
_COMPLEX_FLOAT = 6
_NUMPY_KINDS = {_UNSIGNED: "u", _UNDEFINED: "u", _SIGNED: "i", _FLOAT: "f", _COMPLEX_FLOAT: "c"}
_NUMPY_BITS = {"u": (8, 16, 32, 64), "i": (8, 16, 32, 64), "f": (16, 32, 64), "c": (64, 128)}

# Compression.
_UNCOMPRESSED = 1
_JPEG = 7
_LERC = 34887
_WEBP = 50001
_COMPRESSORS = {5: "lzw", 8: "deflate", 32946: "deflate", 32773: "packbits", 34925: "lzma", 50000: "zstd"}
_COMPRESSORS_WITH_PREDICTOR = ("lzw", "deflate", "lzma", "zstd")
_COMPRESSORS_AROUND_LERC = {1: "deflate", 2: "zstd"}

# Predictor.
_NO_PREDICTOR = 1
_HORIZONTAL_DIFFERENCING = 2
_FLOATING_POINT_PREDICTOR = 3

# PhotometricInterpretation. With the first five (two greys, RGB, palette and mask), values are read as they are.
_BLACK_IS_ZERO = 1
_PLAIN_COLOUR_MODELS = (0, 1, 2, 3, 4)
_YCBCR = 6

_REWRITE = "rewrite it with gdal_translate -co COMPRESS=DEFLATE"


def read_encoding(image: ImageDirectory, chunk_width: int, chunk_bands: int) -> tuple[np.dtype[Any], tuple[Codec, ...]]:
    """Return the type that decoding a chunk gives, and the codecs in the order of encoding.

    A chunk is `chunk_width` pixels wide and holds `chunk_bands` bands.
    """
    if image.integer(TiffTag.FillOrder, default=1) != 1 or image.integer(TiffTag.ImageDepth, default=1) != 1:
        raise FormatError(f"TIFFs with reversed bits or with depth are not supported; {_REWRITE}")
    colour_model = _colour_model(image)
    is_ycbcr_jpeg = colour_model == _YCBCR and _compression(image) == _JPEG and chunk_bands == 3
    if colour_model not in _PLAIN_COLOUR_MODELS and not is_ycbcr_jpeg:
        raise FormatError(f"its colour model ({colour_model}) is not supported; {_REWRITE}")

    dtype, codecs = _sample_type(image, samples_per_row=chunk_width * chunk_bands)
    predictor = _predictor(image)
    if predictor != _NO_PREDICTOR:
        codecs.append(_predictor_codec(image, dtype, chunk_width, chunk_bands))
    if predictor == _FLOATING_POINT_PREDICTOR:
        dtype = np.dtype(f"<f{dtype.itemsize}")  # this predictor has a byte order of its own
    return dtype, (*codecs, *_compression_codecs(image, chunk_bands))


def _bits(image: ImageDirectory) -> int:
    return image.integer(TiffTag.BitsPerSample, default=1)


def _compression(image: ImageDirectory) -> int:
    return image.integer(TiffTag.Compression, default=_UNCOMPRESSED)


def _colour_model(image: ImageDirectory) -> int:
    return image.integer(TiffTag.PhotometricInterpretation, default=_BLACK_IS_ZERO)


def _predictor(image: ImageDirectory) -> int:
    """As in libtiff, the tag means nothing with other compressors."""
    if _COMPRESSORS.get(_compression(image)) not in _COMPRESSORS_WITH_PREDICTOR:
        return _NO_PREDICTOR
    return image.integer(TiffTag.Predictor, default=_NO_PREDICTOR)


def _sample_type(image: ImageDirectory, samples_per_row: int) -> tuple[np.dtype[Any], list[Codec]]:
    """Return the NumPy type of a sample, and the codec that widens a sample to it, if NumPy lacks the stored type."""
    bits = _bits(image)
    sample_format = image.integer(TiffTag.SampleFormat, default=_UNSIGNED)
    kind = _NUMPY_KINDS.get(sample_format, "")
    if bits in _NUMPY_BITS.get(kind, ()):
        return np.dtype(f"{image.byte_order}{kind}{bits // 8}"), []
    if kind == "u" and 0 < bits < 16 and _compression(image) != _JPEG:
        return np.dtype("<u1" if bits < 8 else "<u2"), [Codec("bits", (bits, samples_per_row))]
    if sample_format == _COMPLEX_INTEGER and bits in (32, 64):
        integer_size = bits // 16
        is_big_endian = image.byte_order == ">"
        return np.dtype("<c8" if bits == 32 else "<c16"), [
            Codec("complex-integers", (integer_size, int(is_big_endian)))
        ]
    raise FormatError(f"its {bits}-bit samples of format {sample_format} are not supported; {_REWRITE}")


def _predictor_codec(image: ImageDirectory, dtype: np.dtype[Any], chunk_width: int, chunk_bands: int) -> Codec:
    predictor = _predictor(image)
    bits = _bits(image)
    is_big_endian = image.byte_order == ">"
    is_big_endian_complex = is_big_endian and dtype.kind == "c"
    if predictor == _HORIZONTAL_DIFFERENCING and bits in (8, 16, 32, 64) and not is_big_endian_complex:
        return Codec("differences", (chunk_width, chunk_bands, bits // 8, int(is_big_endian)))
    if predictor == _FLOATING_POINT_PREDICTOR and dtype.kind == "f":
        return Codec("float-differences", (chunk_width, chunk_bands, bits // 8))
    raise FormatError(f"predictor {predictor} on {bits}-bit samples is not supported; {_REWRITE}")


def _compression_codecs(image: ImageDirectory, chunk_bands: int) -> list[Codec]:
    compression = _compression(image)
    if compression == _UNCOMPRESSED:
        return []
    if compression in _COMPRESSORS:
        return [Codec(_COMPRESSORS[compression])]
    if compression == _JPEG and _bits(image) == 8:
        is_ycbcr = _colour_model(image) == _YCBCR
        return [Codec("jpeg", (chunk_bands, int(is_ycbcr)), tables=image.raw(TiffTag.JPEGTables))]
    if compression == _WEBP:
        return [Codec("webp", (chunk_bands,))]
    if compression == _LERC and (image.byte_order == "<" or _bits(image) == 8):
        return _lerc_codecs(image, chunk_bands)
    raise FormatError(f"TIFF compression {compression} is not supported for its samples; {_REWRITE}")


def _lerc_codecs(image: ImageDirectory, chunk_bands: int) -> list[Codec]:
    """The tag LercParameters holds LERC's version, and then the compressor that was applied after it, if any."""
    codecs = [Codec("lerc", (chunk_bands,))]
    parameters = image.numbers(TiffTag.LercParameters)
    if len(parameters) > 1 and parameters[1] in _COMPRESSORS_AROUND_LERC:
        codecs.append(Codec(_COMPRESSORS_AROUND_LERC[parameters[1]]))
    return codecs
