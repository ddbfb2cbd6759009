"""A TIFF's image file directories, each of which lists the tags of one image.

TIFF libraries pass over a tag that is cut off, and only log that. The image would then lose its scale or its nodata
value without a sign. So the directories are read here, where every tag must lie inside the file.
"""

import struct
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array
from chunkbook.storage.bytesource import ByteSource

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
"""Little-endian and big-endian TIFF, and then the same for BigTIFF."""

_MAX_IMAGES = 10_000
_MAX_TAGS = 4096

_ByteOrder: TypeAlias = Literal["<", ">"]


class TiffTag(IntEnum):
    """The tags that are used, under the names that the TIFF and GeoTIFF specifications and GDAL give them."""

    NewSubfileType = 254
    ImageWidth = 256
    ImageLength = 257
    BitsPerSample = 258
    Compression = 259
    PhotometricInterpretation = 262
    FillOrder = 266
    ImageDescription = 270
    StripOffsets = 273
    SamplesPerPixel = 277
    RowsPerStrip = 278
    StripByteCounts = 279
    PlanarConfiguration = 284
    Software = 305
    DateTime = 306
    Artist = 315
    Predictor = 317
    TileWidth = 322
    TileLength = 323
    TileOffsets = 324
    TileByteCounts = 325
    SampleFormat = 339
    JPEGTables = 347
    ImageDepth = 32997
    Copyright = 33432
    ModelPixelScaleTag = 33550
    ModelTiepointTag = 33922
    ModelTransformationTag = 34264
    GeoKeyDirectoryTag = 34735
    GeoDoubleParamsTag = 34736
    GeoAsciiParamsTag = 34737
    GDAL_METADATA = 42112
    GDAL_NODATA = 42113
    LercParameters = 50674


class TiffFieldType(IntEnum):
    """The types that a tag's values can have."""

    BYTE = 1
    ASCII = 2
    SHORT = 3
    LONG = 4
    RATIONAL = 5
    SBYTE = 6
    UNDEFINED = 7
    SSHORT = 8
    SLONG = 9
    SRATIONAL = 10
    FLOAT = 11
    DOUBLE = 12
    IFD = 13
    LONG8 = 16
    SLONG8 = 17
    IFD8 = 18


_DTYPES: dict[int, np.dtype[Any]] = {
    TiffFieldType.BYTE: np.dtype("u1"),
    TiffFieldType.ASCII: np.dtype("u1"),
    TiffFieldType.SHORT: np.dtype("u2"),
    TiffFieldType.LONG: np.dtype("u4"),
    TiffFieldType.RATIONAL: np.dtype(("u4", 2)),
    TiffFieldType.SBYTE: np.dtype("i1"),
    TiffFieldType.UNDEFINED: np.dtype("u1"),
    TiffFieldType.SSHORT: np.dtype("i2"),
    TiffFieldType.SLONG: np.dtype("i4"),
    TiffFieldType.SRATIONAL: np.dtype(("i4", 2)),
    TiffFieldType.FLOAT: np.dtype("f4"),
    TiffFieldType.DOUBLE: np.dtype("f8"),
    TiffFieldType.IFD: np.dtype("u4"),
    TiffFieldType.LONG8: np.dtype("u8"),
    TiffFieldType.SLONG8: np.dtype("i8"),
    TiffFieldType.IFD8: np.dtype("u8"),
}
_TEXT_TYPES = (TiffFieldType.ASCII, TiffFieldType.BYTE, TiffFieldType.UNDEFINED)
_USED_TAGS = frozenset(TiffTag)


@dataclass(frozen=True)
class ImageDirectory:
    """The tags of one image. A tag that the image lacks reads as empty, unless a method says otherwise."""

    byte_order: _ByteOrder
    tags: dict[int, tuple[int, bytes]]
    """The field type and the stored values of each tag, by the tag's number."""

    def __contains__(self, tag: TiffTag) -> bool:
        return tag in self.tags

    @property
    def band_count(self) -> int:
        return self.integer(TiffTag.SamplesPerPixel, default=1)

    def raw(self, tag: TiffTag) -> bytes:
        return self.tags[tag][1] if tag in self.tags else b""

    def array(self, tag: TiffTag) -> Array:
        if tag not in self.tags:
            return np.empty(0, np.uint8)
        field_type, data = self.tags[tag]
        if field_type == TiffFieldType.ASCII:
            raise FormatError(f"damaged: its TIFF tag {tag.name} holds text instead of numbers")
        values = np.frombuffer(data, _DTYPES[field_type].newbyteorder(self.byte_order))
        if values.ndim == 2:  # fractions
            return np.array([numerator / denominator for numerator, denominator in values.tolist()])
        return values

    def numbers(self, tag: TiffTag) -> tuple[Any, ...]:
        return tuple(self.array(tag).tolist()) if tag in self.tags else ()

    def integer(self, tag: TiffTag, default: int | None = None) -> int:
        """Return the value of a tag that may be repeated for each band, but must not vary.

        A tag that is absent and has no `default` is an error.
        """
        if tag not in self.tags and default is not None:
            return default
        values = set(self.numbers(tag))
        if len(values) != 1:
            raise FormatError(f"its TIFF tag {tag.name} is missing, or differs from band to band")
        return int(values.pop())

    def text(self, tag: TiffTag) -> str:
        if tag in self.tags and self.tags[tag][0] not in _TEXT_TYPES:
            return " ".join(map(str, self.numbers(tag)))
        return decode_text(self.raw(tag).strip(b"\0")).strip()


def decode_text(data: bytes) -> str:
    """Decode text that should be ASCII. In practice it is UTF-8, or else comes from a Windows program."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


class _DirectoryFormat(NamedTuple):
    """How a directory is stored, which depends on the byte order and on whether the file is a BigTIFF."""

    byte_order: _ByteOrder
    header_size: int
    """The header ends with the offset of the first directory."""
    offset: struct.Struct
    entry_count: struct.Struct
    entry: struct.Struct
    """A tag's number, its field type, its count of values, and the values or else their offset."""


def _directory_format(signature: bytes) -> _DirectoryFormat:
    order: _ByteOrder = "<" if signature.startswith(b"II") else ">"
    is_bigtiff = b"+" in signature
    return _DirectoryFormat(
        byte_order=order,
        header_size=16 if is_bigtiff else 8,
        offset=struct.Struct(order + ("Q" if is_bigtiff else "I")),
        entry_count=struct.Struct(order + ("Q" if is_bigtiff else "H")),
        entry=struct.Struct(order + ("HHQ8s" if is_bigtiff else "HHI4s")),
    )


def read_directories(source: ByteSource) -> list[ImageDirectory]:
    """Return the directory of each image in a TIFF, in the file's order. There is at least one."""
    layout = _directory_format(source.head[:4])
    (offset,) = layout.offset.unpack(source.read(layout.header_size - layout.offset.size, layout.offset.size))
    directories: dict[int, ImageDirectory] = {}
    while offset:
        if offset in directories:
            raise FormatError("damaged: its TIFF directories form a loop")
        if len(directories) == _MAX_IMAGES:
            raise FormatError(f"it has more than {_MAX_IMAGES:,} images")
        directory, next_offset = _read_directory(source, layout, offset)
        directories[offset] = directory
        offset = next_offset
    if not directories:
        raise FormatError("truncated or damaged: it is a TIFF with no image")
    return list(directories.values())


def _read_directory(source: ByteSource, layout: _DirectoryFormat, offset: int) -> tuple[ImageDirectory, int]:
    """Return the directory at this offset, and the offset of the next one, which is 0 after the last."""
    what = "a TIFF directory"
    (count,) = layout.entry_count.unpack(_read_inside(source, layout, offset, layout.entry_count.size, what))
    if count > _MAX_TAGS:
        raise FormatError(f"damaged: a TIFF directory lists {count:,} tags")
    entries_size = count * layout.entry.size
    data = _read_inside(source, layout, offset + layout.entry_count.size, entries_size + layout.offset.size, what)

    tags: dict[int, tuple[int, bytes]] = {}
    for tag, field_type, value_count, values_or_offset in layout.entry.iter_unpack(data[:entries_size]):
        if field_type not in _DTYPES:
            if tag in _USED_TAGS:
                raise FormatError(f"damaged: its TIFF tag {TiffTag(tag).name} has the unknown type {field_type}")
            continue  # the specification tells readers to skip it
        size = value_count * _DTYPES[field_type].itemsize
        if size <= len(values_or_offset):
            values = values_or_offset[:size]
        else:
            (values_offset,) = layout.offset.unpack(values_or_offset)
            values = _read_inside(source, layout, values_offset, size, f"its TIFF tag {tag}")
        # Some writers give two descriptions. The first counts, as in GDAL.
        _, first_values = tags.setdefault(tag, (field_type, values))
        if values != first_values and tag in _USED_TAGS and field_type != TiffFieldType.ASCII:
            raise FormatError(f"damaged: it has the TIFF tag {TiffTag(tag).name} twice")
    (next_offset,) = layout.offset.unpack(data[entries_size:])
    return ImageDirectory(layout.byte_order, tags), next_offset


def _read_inside(source: ByteSource, layout: _DirectoryFormat, offset: int, size: int, what: str) -> bytes:
    if offset < layout.header_size:
        raise FormatError(f"damaged: {what} lies inside the file's header")
    if offset + size > source.size:
        raise FormatError(f"truncated or damaged: {what} ends at byte {offset + size:,} of {source.size:,}")
    return source.read(offset, size)
