"""TIFF, BigTIFF and GeoTIFF, as `band_data` over (band, y, x)."""

from chunkbook.errors import FormatError
from chunkbook.formats.bands import BAND_DATA, band_header, band_variables
from chunkbook.formats.tiff.directory import read_directories
from chunkbook.formats.tiff.georeferencing import grid_variables
from chunkbook.formats.tiff.metadata import read_metadata
from chunkbook.formats.tiff.storage import locate
from chunkbook.model.index import FileIndex, Storage
from chunkbook.model.limits import MAX_BANDS, check_held
from chunkbook.storage.bytesource import ByteSource

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_OVERVIEW, _MASK = 1, 4


def parse(source: ByteSource, overview: int) -> FileIndex:
    full, *others = read_directories(source)
    kinds = [tags.number("NewSubfileType", 0) for tags in others]
    overviews = [tags for tags, kind in zip(others, kinds, strict=True) if kind & (_OVERVIEW | _MASK) == _OVERVIEW]
    overviews.sort(key=lambda tags: -tags.number("ImageWidth"))
    if overview > len(overviews):
        raise FormatError(f"it has no overview {overview}, only {len(overviews)}")
    image = [full, *overviews][overview]
    if image.number("SamplesPerPixel", 1) != full.number("SamplesPerPixel", 1):
        raise FormatError(f"its overview {overview} is a thumbnail with other bands")

    if image.number("SamplesPerPixel", 1) > MAX_BANDS:
        raise FormatError(f"damaged: it claims more than {MAX_BANDS:,} bands")

    shape, layout, storage = locate(image, source)
    check_held(sum(shape), 8, source.size // 8)  # its x and y
    attrs, bands = read_metadata(full, layout.dtype)
    held, unsupported = grid_variables(full, shape[-2:])
    held = {**held, **band_variables(bands.descriptions)}
    if any(kind & _MASK for kind in kinds):
        unsupported["/mask"] = "the TIFF's internal mask is not applied; only its nodata value is"
    if pages := sum(not kind & (_OVERVIEW | _MASK) for kind in kinds):
        unsupported["/pages"] = f"only the first of the TIFF's {pages + 1} images is read"
    headers = {BAND_DATA: band_header(shape, layout, bands, tuple(held))}
    headers |= {path: header for path, (header, _) in held.items()}
    stored: dict[str, Storage] = {**dict.fromkeys(held), BAND_DATA: storage}
    return FileIndex({"/": attrs}, headers, stored, {path: values for path, (_, values) in held.items()}, unsupported)
