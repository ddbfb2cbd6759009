"""GeoTIFF tags as x and y at pixel centres, and a CRS."""

import io
import warnings
from functools import lru_cache
from typing import Any

import numpy as np

from chunkbook.formats.georeference import Crs, Held, crs_of, placed_variables
from chunkbook.formats.tiff.directory import Tags

_RASTER_TYPE, _PIXEL_IS_POINT = 1025, 2


def grid_variables(tags: Tags, shape: tuple[int, ...]) -> tuple[Held, dict[str, str]]:
    """The coordinates of the image, or of its overview of this shape; and what is left out."""
    keys = tags.numbers("GeoKeyDirectoryTag")
    if (transform := _transform(tags, keys)) is None:
        has_points = len(tags.numbers("ModelTiepointTag")) > 6
        return {}, {
            "/gcps": "ground control points place no regular grid, so there is no x and y"
        } if has_points else {}
    across, down = tags.number("ImageWidth") / shape[1], tags.number("ImageLength") / shape[0]
    scaled = tuple(term * factor for term, factor in zip(transform, (1, across, down) * 2, strict=True))
    crs = _crs(keys, tags.numbers("GeoDoubleParamsTag"), tags.get("GeoAsciiParamsTag", "")) if keys else None
    return placed_variables(scaled, shape, crs), {}


def _transform(tags: Tags, keys: tuple[int, ...]) -> tuple[float, ...] | None:
    """In GDAL's order, from the corner of the first pixel."""
    scale, tie = tags.numbers("ModelPixelScaleTag"), tags.numbers("ModelTiepointTag")
    matrix = np.ravel(tags.get("ModelTransformationTag", ())).tolist()
    if len(scale) >= 2 and all(scale[:2]) and len(tie) >= 6:
        dx, skew_x, skew_y, dy = scale[0], 0.0, 0.0, -abs(scale[1])  # as GDAL reads a negative scale
        x0, y0 = tie[3] - tie[0] * dx, tie[4] - tie[1] * dy
    elif len(matrix) == 16:
        dx, skew_x, _, x0, skew_y, dy, _, y0 = matrix[:8]
    else:
        return None
    if any(keys[at] == _RASTER_TYPE and keys[at + 3] == _PIXEL_IS_POINT for at in range(4, len(keys) - 3, 4)):
        x0, y0 = x0 - (dx + skew_x) / 2, y0 - (skew_y + dy) / 2
    return tuple(map(float, (x0, dx, skew_x, y0, skew_y, dy)))


@lru_cache(64)
def _crs(keys: tuple[int, ...], doubles: tuple[float, ...], text: str | bytes) -> Crs | None:
    """GDAL knows the many dialects of GeoKeys. It is shown a one-pixel TIFF that has only these."""
    import rasterio
    import tifffile

    ascii_params = text.encode() if isinstance(text, str) else text
    given: list[Any] = [(34735, "H", keys), (34736, "d", doubles), (34737, "s", ascii_params)]
    given += [(33550, "d", (1.0, 1.0, 0.0)), (33922, "d", (0.0, 0.0, 0.0, 1.0, 1.0, 0.0))]
    extra = [(code, kind, 0 if kind == "s" else len(value), value, True) for code, kind, value in given if value]
    tifffile.imwrite(stub := io.BytesIO(), np.zeros((1, 1), np.uint8), extratags=extra, metadata=None)
    with warnings.catch_warnings(action="ignore"), rasterio.MemoryFile(stub.getvalue()) as file, file.open() as tiff:
        return crs_of(tiff)
