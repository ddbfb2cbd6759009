"""Where a TIFF image's samples lie, and how they are encoded."""

from math import prod
from typing import Any

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.formats.tiff.directory import Tags
from chunkbook.model.attrs import Array
from chunkbook.model.index import Storage, Strided
from chunkbook.model.layout import Codec, Layout, c_strides, chunk_grid
from chunkbook.storage.bytesource import ByteSource

_UNSIGNED, _SIGNED, _FLOAT, _UNTYPED, _COMPLEX_INTEGER, _COMPLEX = range(1, 7)
_JPEG, _LERC, _WEBP = 7, 34887, 50001
_COMPRESSORS = {5: "lzw", 8: "deflate", 32946: "deflate", 32773: "packbits", 34925: "lzma", 50000: "zstd"}
_TAKE_A_PREDICTOR = ("lzw", "deflate", "lzma", "zstd")
_YCBCR = 6
_REWRITE = "rewrite it with gdal_translate -co COMPRESS=DEFLATE"


def locate(tags: Tags, source: ByteSource) -> tuple[tuple[int, ...], Layout, Storage]:
    """The shape is (band, y, x), or (y, x) for one band."""
    bands, height, width = tags.number("SamplesPerPixel", 1), tags.number("ImageLength"), tags.number("ImageWidth")
    samples = bands if tags.number("PlanarConfiguration", 1) == 1 else 1
    tiled = "TileWidth" in tags
    rows = tags.number("TileLength") if tiled else min(tags.number("RowsPerStrip", height), height)
    shape, chunks = (bands, height, width), (samples, rows, tags.number("TileWidth", width))
    dtype, codecs = _encoding(tags, chunks[2], samples)
    grid = chunk_grid(shape, chunks)
    table = _table(tags, "Tile" if tiled else "Strip", prod(grid), source.size)
    first = 0 if bands > 1 else 1

    if not tiled:
        row_bytes = width * samples * dtype.itemsize
        whole, last = rows * row_bytes, (height - (grid[1] - 1) * rows) * row_bytes
        if not codecs and _is_contiguous(table, np.tile([whole] * (grid[1] - 1) + [last], grid[0])):
            by_pixel = (dtype.itemsize, row_bytes, samples * dtype.itemsize)
            strides = by_pixel if samples > 1 else c_strides(shape, dtype.itemsize)
            return shape[first:], Layout(dtype), Strided(int(table[0, 0]), strides[first:])
        if last < whole:
            codecs = (Codec("short-strip", (last, whole)), *codecs)
            table.reshape(grid[0], -1, 3)[:, :-1, 2] = 1  # the other strips skip that step
    return shape[first:], Layout(dtype, chunks[first:], codecs, order=(1, 2, 0) if samples > 1 else None), table


def _table(tags: Tags, kind: str, count: int, size: int) -> Array:
    offsets, lengths = (np.array(tags.numbers(kind + name), np.uint64) for name in ("Offsets", "ByteCounts"))
    if len(offsets) != count or len(lengths) != count:
        raise FormatError(f"damaged: it lists {len(offsets):,} {kind.lower()}s where its size needs {count:,}")
    lengths[offsets == 0] = 0  # sparse
    if max(offsets.max(), lengths.max(), (offsets + lengths).max()) > size:
        raise FormatError(f"truncated: a {kind.lower()} lies past the end of its {size:,} bytes")
    return np.column_stack([offsets, lengths, np.zeros_like(offsets)]).astype(np.int64)


def _is_contiguous(table: Array, needed: Array) -> bool:
    return bool((table[:, 1] >= needed).all() and (np.diff(table[:, 0]) == needed[:-1]).all())


def _encoding(tags: Tags, pixels: int, samples: int) -> tuple[np.dtype[Any], tuple[Codec, ...]]:
    """The type that decoding gives, and the steps of encoding in their order."""
    bits, kind, order = tags.number("BitsPerSample", 1), tags.number("SampleFormat", _UNSIGNED), tags.byte_order
    compression, photometric = tags.number("Compression", 1), tags.number("PhotometricInterpretation", 1)
    if tags.number("FillOrder", 1) != 1 or tags.number("ImageDepth", 1) != 1:
        raise FormatError(f"TIFFs with reversed bits or with depth are not supported; {_REWRITE}")
    if photometric > 4 and not (photometric == _YCBCR and compression == _JPEG and samples == 3):
        raise FormatError(f"its colour model ({photometric}) is not supported; {_REWRITE}")

    letter = {_UNSIGNED: "u", _UNTYPED: "u", _SIGNED: "i", _FLOAT: "f", _COMPLEX: "c"}.get(kind, "")
    codecs: list[Codec] = []
    if bits in {"u": (8, 16, 32, 64), "i": (8, 16, 32, 64), "f": (16, 32, 64), "c": (64, 128)}.get(letter, ()):
        code = f"{order}{letter}{bits // 8}"
    elif letter == "u" and 0 < bits < 16 and compression != _JPEG:
        code, codecs = "<u1" if bits < 8 else "<u2", [Codec("bits", (bits, pixels * samples))]
    elif kind == _COMPLEX_INTEGER and bits in (32, 64):
        code, codecs = f"<c{bits // 4}", [Codec("complex-integers", (bits // 16, int(order == ">")))]
    else:
        raise FormatError(f"its {bits}-bit samples of format {kind} are not supported; {_REWRITE}")

    name, predictor = _COMPRESSORS.get(compression), tags.number("Predictor", 1)
    if name in _TAKE_A_PREDICTOR and predictor != 1:
        if predictor == 2 and bits in (8, 16, 32, 64) and not (order == ">" and "c" in code):
            codecs.append(Codec("differences", (pixels, samples, bits // 8, int(order == ">"))))
        elif predictor == 3 and letter == "f":
            code = f"<{code[1:]}"  # this predictor has a byte order of its own
            codecs.append(Codec("float-differences", (pixels, samples, bits // 8)))
        else:
            raise FormatError(f"predictor {predictor} on {bits}-bit samples is not supported; {_REWRITE}")
    if name:
        codecs.append(Codec(name))
    elif compression == _JPEG and bits == 8:
        codecs.append(Codec("jpeg", (samples, int(photometric == _YCBCR)), bytes(tags.get("JPEGTables", b""))))
    elif compression == _WEBP:
        codecs.append(Codec("webp", (samples,)))
    elif compression == _LERC and (order == "<" or bits == 8):
        outer = {1: [Codec("deflate")], 2: [Codec("zstd")]}.get((*tags.numbers("LercParameters"), 0, 0)[1], [])
        codecs += [Codec("lerc", (samples,)), *outer]
    elif compression != 1:
        raise FormatError(f"TIFF compression {compression} is not supported for its samples; {_REWRITE}")
    return np.dtype(code), tuple(codecs)
