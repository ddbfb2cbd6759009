"""The decoders of HDF5's filters. Other formats use some of them too, above all deflate."""

import struct

import imagecodecs
import numpy as np

from chunkbook.codecs.decoder import Buffer, Decoder, check_declared_size
from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array
from chunkbook.model.layout import Codec

_FEW_BYTES = 256
_WORDS_IN_CACHE = 1 << 17
"""Unshuffling makes two passes, and the second finds a block of this size in the processor's cache."""
_BITSHUFFLE_LZ4 = 2


def _deflate(data: Buffer, codec: Codec, limit: int) -> Buffer:
    return imagecodecs.deflate_decode(data, out=np.empty(limit, np.uint8))


def _zstd(data: Buffer, codec: Codec, limit: int) -> Buffer:
    return imagecodecs.zstd_decode(data, out=np.empty(limit, np.uint8))


def _bzip2(data: Buffer, codec: Codec, limit: int) -> Buffer:
    return imagecodecs.bz2_decode(data, out=limit)


def _lzf(data: Buffer, codec: Codec, limit: int) -> Buffer:
    return imagecodecs.lzf_decode(data, out=limit)


def _unshuffle(data: Buffer, codec: Codec, limit: int) -> Buffer:
    """Shuffled data has the first byte of every element, then every second byte, and so on."""
    (element_size,) = codec.params
    stored = np.frombuffer(data, np.uint8)
    element_count = len(stored) // element_size
    if element_count == 0:
        return stored
    end = element_count * element_size
    result = np.empty_like(stored)
    interleave_planes(stored[:end].reshape(element_size, -1), result[:end].reshape(-1, element_size))
    result[end:] = stored[end:]  # bytes left over are not shuffled
    return result


def interleave_planes(planes: Array, result: Array) -> None:
    """Copy an array of bytes into `result`, with its first axis moved last, which is what undoes a shuffle."""
    if planes.size < _FEW_BYTES:
        result[...] = planes.transpose(*range(1, planes.ndim), 0)
    elif len(planes) == 2 and planes.flags.c_contiguous and result.flags.c_contiguous:
        two_planes = planes.reshape(2, -1)
        words = result.reshape(-1, 2)
        for first in range(0, len(words), _WORDS_IN_CACHE):
            block = slice(first, first + _WORDS_IN_CACHE)
            _interleave_two(two_planes[:, block], words[block].reshape(-1))
    elif len(planes) in (2, 4):  # for these, making whole words is the fastest way
        words = result.view(f"<u{len(planes)}")[..., 0]
        higher_bytes = planes[-1]
        for plane in planes[-2::-1]:
            higher_bytes = np.multiply(higher_bytes, words.dtype.type(256), out=words)
            words |= plane
    else:  # one copy for each plane is several times as fast as a transposed copy
        for byte, plane in enumerate(planes):
            result[..., byte] = plane


def _interleave_two(planes: Array, result: Array) -> None:
    """Widening the second bytes into words that start one byte late puts them in place, with zeros in between."""
    first_bytes, second_bytes = planes
    result[0] = 0
    result[1:-1].view("<u2")[...] = second_bytes[:-1]
    result[-1] = second_bytes[-1]
    words = result.view("<u2")
    words |= first_bytes


def _fletcher32(data: Buffer, codec: Codec, limit: int) -> Buffer:
    body = memoryview(data)[:-4]
    checksum = struct.pack("<I", imagecodecs.h5checksum_fletcher32(body))
    before_hdf5_1_6_3 = bytes([checksum[1], checksum[0], checksum[3], checksum[2]])
    if bytes(data[-4:]) not in (checksum, before_hdf5_1_6_3):
        raise FormatError("its Fletcher-32 checksum does not match")
    return body


def _fletcher32_if_present(data: Buffer, codec: Codec, limit: int) -> Buffer:
    """For a checksum whose place in the chain is unknown, so that this step stands in each possible place.

    A checksum that matches in no place stays in the chunk, which is then refused for being too long.
    """
    (plain_size,) = codec.params
    if len(data) == plain_size:
        return data
    try:
        return _fletcher32(data, codec, limit)
    except FormatError:
        return data


def _szip(data: Buffer, codec: Codec, limit: int) -> Buffer:
    (size,) = struct.unpack_from("<I", data)
    check_declared_size(size, limit)
    return decode_szip(data[4:], codec.params, size)


def decode_szip(stream: Buffer, params: tuple[int, ...], size: int) -> Buffer:
    """Decode a bare szip stream of `size` plain bytes. One that ends early gives fewer bytes, or an error."""
    _options, pixels_per_block, bits_per_pixel, pixels_per_line = params
    # The library divides by these.
    if not (0 < pixels_per_block <= 64 and 0 < bits_per_pixel <= 64 and 0 < pixels_per_line <= 1 << 16):
        raise FormatError("its szip parameters are impossible")
    if pixels_per_line % pixels_per_block:
        return _szip_with_padded_lines(stream, params, size)
    return imagecodecs.szip_decode(stream, *params, out=size)


def _szip_with_padded_lines(stream: Buffer, params: tuple[int, ...], size: int) -> Buffer:
    """Each line was padded to whole blocks.

    When the library removes the padding, it does not notice a stream that ends early, and returns whatever was in
    its memory. So it is asked for the lines with their padding.
    """
    options, pixels_per_block, bits_per_pixel, pixels_per_line = params
    is_shuffled = bits_per_pixel in (32, 64)  # such pixels are shuffled, and then encoded byte by byte
    bits = 8 if is_shuffled else bits_per_pixel
    pixel_size = next(width for width in (1, 2, 4, 8) if bits <= 8 * width)
    padded_pixels = pixels_per_line + -pixels_per_line % pixels_per_block
    line_size = pixels_per_line * pixel_size
    whole_lines, rest = divmod(size, line_size)

    lines = np.empty((whole_lines + 1, padded_pixels * pixel_size), np.uint8)
    needed = whole_lines * lines.shape[1] + rest
    decoded = imagecodecs.szip_decode(stream, options, pixels_per_block, bits, padded_pixels, out=lines.reshape(-1))
    if len(decoded) < needed:
        raise FormatError("its szip stream is cut short")
    plain = lines[:, :line_size].reshape(-1)[:size]
    return _unshuffle(plain, Codec("shuffle", (bits_per_pixel // 8,)), size) if is_shuffled else plain


def _blosc(data: Buffer, codec: Codec, limit: int) -> Buffer:
    size, _block_size, stored_size = struct.unpack_from("<3I", data, 4)
    if stored_size > len(data):
        raise FormatError("it is shorter than its Blosc header says")
    check_declared_size(size, limit)
    return imagecodecs.blosc_decode(data, numthreads=1, out=size)


def _lz4(data: Buffer, codec: Codec, limit: int) -> Buffer:
    (size,) = struct.unpack_from(">Q", data)
    check_declared_size(size, limit)
    return imagecodecs.lz4h5_decode(data, out=size)


def _bitshuffle(data: Buffer, codec: Codec, limit: int) -> Buffer:
    element_size, block_elements, compressor = codec.params
    if compressor:
        data, block_elements = _decompress_bitshuffle_blocks(data, element_size, compressor, limit)
    if not 0 < element_size <= limit or block_elements < 0 or block_elements % 8:
        raise FormatError("its bitshuffle parameters are impossible")
    # The library allocates a whole block, however little data there is.
    groups_of_8 = len(data) // element_size // 8
    block_elements = min(block_elements, 8 * (groups_of_8 + 1))
    return imagecodecs.bitshuffle_decode(bytes(data), itemsize=element_size, blocksize=block_elements)


def _decompress_bitshuffle_blocks(data: Buffer, element_size: int, compressor: int, limit: int) -> tuple[bytes, int]:
    """Return the bytes, which are still bitshuffled, and the number of elements in a block."""
    size, block_size = struct.unpack_from(">QI", data)
    if block_size < element_size:
        raise FormatError("its bitshuffle blocks are empty")
    check_declared_size(size, limit)
    decompress = imagecodecs.lz4_decode if compressor == _BITSHUFFLE_LZ4 else imagecodecs.zstd_decode
    # Blocks hold whole groups of 8 elements. The last few elements follow uncompressed.
    tail_size = size % (8 * element_size)
    parts = []
    position = 12
    for size_left in range(size - tail_size, 0, -block_size):
        (stored_size,) = struct.unpack_from(">I", data, position)
        position += 4
        parts.append(decompress(data[position : position + stored_size], out=min(size_left, block_size)))
        position += stored_size
    parts.append(bytes(data[position : position + tail_size]))
    return b"".join(parts), block_size // element_size


DECODERS: dict[str, Decoder] = {
    "deflate": _deflate,
    "zstd": _zstd,
    "bzip2": _bzip2,
    "lzf": _lzf,
    "shuffle": _unshuffle,
    "fletcher32": _fletcher32,
    "fletcher32-if-present": _fletcher32_if_present,
    "szip": _szip,
    "blosc": _blosc,
    "lz4": _lz4,
    "bitshuffle": _bitshuffle,
}
