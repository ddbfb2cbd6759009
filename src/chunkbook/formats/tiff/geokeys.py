"""GeoKeys, in which a GeoTIFF describes its CRS.

They come in many dialects, which GDAL knows. So GDAL is shown a TIFF of one pixel that has only these keys.
"""

import struct
import zlib
from functools import lru_cache

from chunkbook.formats.georeference import ImageCrs, crs_of, unknown_crs
from chunkbook.formats.tiff.directory import ImageDirectory, TiffFieldType, TiffTag

# The keys that are looked at here.
RASTER_TYPE = 1025
VERTICAL_CRS = 4096
_GEODETIC_CRS = 2048
_GEODETIC_DATUM = 2050
_ELLIPSOID = 2056
_PROJECTED_CRS = 3072
_PROJECTION = 3074
_PROJECTION_METHOD = 3075
_EARTH_KEYS = [_GEODETIC_CRS, _GEODETIC_DATUM, _ELLIPSOID]
_PROJECTION_KEYS = [_PROJECTED_CRS, _PROJECTION, _PROJECTION_METHOD]

PIXEL_IS_POINT = 2
"""The RASTER_TYPE of an image whose georeferencing refers to the centres of its pixels."""
_NOT_CODES = (0, 32767)
"""The values 'undefined' and 'user-defined'."""

_GUESSED_ELLIPSOID = 'SPHEROID["unretrievable - using WGS84"'
"""What GDAL puts in the WKT of a CRS whose ellipsoid it cannot find."""


def read_geokeys(image: ImageDirectory) -> dict[int, int]:
    """Return the value of each of the image's keys. For a key that holds text or a double, it is only an index."""
    return _values_by_key(image.numbers(TiffTag.GeoKeyDirectoryTag))


def read_crs(image: ImageDirectory) -> ImageCrs:
    """Return the CRS that the image's keys describe, or a stand-in if GDAL does not understand them."""
    directory = image.numbers(TiffTag.GeoKeyDirectoryTag)
    if not directory:
        return ImageCrs()
    return _crs(directory, image.numbers(TiffTag.GeoDoubleParamsTag), image.raw(TiffTag.GeoAsciiParamsTag))


def _values_by_key(directory: tuple[int, ...]) -> dict[int, int]:
    """After a header of four numbers, each key has four: its ID, the tag that holds it, a count, and its value."""
    return dict(zip(directory[4::4], directory[7::4], strict=False))


@lru_cache(64)
def _crs(directory: tuple[int, ...], doubles: tuple[float, ...], text: bytes) -> ImageCrs:
    import rasterio

    with rasterio.MemoryFile(_tiff_with_keys(directory, doubles, _as_utf8(text))) as file, file.open() as tiff:
        crs = crs_of(tiff)
    problem = _what_gdal_missed(_values_by_key(directory), crs)
    if not problem:
        return crs
    checksum = zlib.crc32(repr((directory, doubles, text)).encode())
    return unknown_crs(f"unknown GeoKeys {checksum:08x}", problem)


def _as_utf8(text: bytes) -> bytes:
    """rasterio fails on names that are not UTF-8. Each bad byte becomes one '?', since keys point into this text."""
    return text.decode(errors="surrogateescape").encode(errors="replace")


def _what_gdal_missed(keys: dict[int, int], crs: ImageCrs) -> str:
    """Compare what the keys name with what GDAL made of them, since GDAL only logs that it gave up or guessed."""
    has_no_place_on_earth = not crs.wkt or crs.wkt.startswith("LOCAL_CS")
    if has_no_place_on_earth:
        suspects = _PROJECTION_KEYS + _EARTH_KEYS
    elif _GUESSED_ELLIPSOID in crs.wkt:
        suspects = [_PROJECTED_CRS, *_EARTH_KEYS]
    else:
        return ""
    for key in suspects:
        if key in keys and keys[key] not in _NOT_CODES:
            return f"GDAL can make no CRS of its GeoKeys, which give the code {keys[key]}"
    return ""


def _tiff_with_keys(directory: tuple[int, ...], doubles: tuple[float, ...], text: bytes) -> bytes:
    """Return a little-endian GeoTIFF with these keys. Its one pixel is the first byte of the file."""
    tags = [
        _shorts(TiffTag.ImageWidth, (1,)),
        _shorts(TiffTag.ImageLength, (1,)),
        _shorts(TiffTag.BitsPerSample, (8,)),
        _shorts(TiffTag.PhotometricInterpretation, (1,)),
        _shorts(TiffTag.StripOffsets, (0,)),
        _shorts(TiffTag.StripByteCounts, (1,)),
        _doubles(TiffTag.ModelPixelScaleTag, (1, 1, 0)),  # without a place, rasterio would warn
        _doubles(TiffTag.ModelTiepointTag, (0, 0, 0, 1, 1, 0)),
        _shorts(TiffTag.GeoKeyDirectoryTag, directory),
    ]
    if doubles:
        tags.append(_doubles(TiffTag.GeoDoubleParamsTag, doubles))
    if text:
        text = text.rstrip(b"\0") + b"\0"
        tags.append((TiffTag.GeoAsciiParamsTag, TiffFieldType.ASCII, len(text), text))

    header_size = 8
    long_values = b""
    entries = b""
    for tag, field_type, count, values in tags:
        if len(values) <= 4:
            entries += struct.pack("<HHI4s", tag, field_type, count, values)
        else:
            entries += struct.pack("<HHII", tag, field_type, count, header_size + len(long_values))
            long_values += values
    header = b"II*\0" + struct.pack("<I", header_size + len(long_values))
    no_next_directory = bytes(4)
    return header + long_values + struct.pack("<H", len(tags)) + entries + no_next_directory


def _shorts(tag: TiffTag, values: tuple[int, ...]) -> tuple[TiffTag, TiffFieldType, int, bytes]:
    return tag, TiffFieldType.SHORT, len(values), struct.pack(f"<{len(values)}H", *values)


def _doubles(tag: TiffTag, values: tuple[float, ...]) -> tuple[TiffTag, TiffFieldType, int, bytes]:
    return tag, TiffFieldType.DOUBLE, len(values), struct.pack(f"<{len(values)}d", *values)
