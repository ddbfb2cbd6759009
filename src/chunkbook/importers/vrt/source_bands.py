"""Which map of which array GDAL shows as a band of a file, and which way up."""

from math import prod
from typing import NamedTuple

import numpy as np

from chunkbook.cf.packing import physical
from chunkbook.cf.roles import find_roles
from chunkbook.errors import FormatError
from chunkbook.importers.vrt.source_elements import SourceElement
from chunkbook.inputs.gdal_names import WHOLE_FILE
from chunkbook.model import paths
from chunkbook.model.part import Part
from chunkbook.model.source import Source
from chunkbook.storage import locations
from chunkbook.zarr_view.axes import axis_of

TIFF_BANDS = "/band_data"

_NETCDF_ENDINGS = (".nc", ".nc2", ".nc3", ".nc4", ".cdf")
_HDF5_ENDINGS = (".h5", ".hdf5", ".he5")


class Band(NamedTuple):
    """One map of an array."""

    path: str
    position: tuple[int, ...]
    """Where it lies along all axes but the last two."""
    is_flipped: bool = False
    """Whether GDAL's first row is the last one that is stored."""

    @property
    def view(self) -> str:
        """The view that makes the band of the array."""
        rows = "::-1" if self.is_flipped else ":"
        return f"[{','.join([*map(str, self.position), rows, ':'])}]"


def find_band(part: Part, element: SourceElement) -> Band:
    """Return the band of a file that an element with a <SourceBand> names. Raises FormatError if there is none."""
    number = int(element.array)
    kind = part.origin.kind if isinstance(part.origin, Source) else ""
    if kind == "tiff" and element.variable == WHOLE_FILE:
        return Band(TIFF_BANDS, _position(part, TIFF_BANDS, number))
    if kind not in ("netcdf3", "hdf5"):
        raise FormatError("<SourceBand> is supported only for TIFFs, and for variables of netCDF and HDF5 files")
    driver = element.driver or _driver_for(part.location, kind)
    path = _only_raster(part) if element.variable == WHOLE_FILE else _spelled_as_in_file(part, element.variable)
    rank = len(part.headers[path].shape)
    if rank < 2 or (driver != "NETCDF" and rank > 3):
        raise FormatError(f"its {paths.shown(path)!r} has {rank} dimensions, which GDAL does not show as bands of maps")
    return Band(path, _position(part, path, number), is_flipped=driver == "NETCDF" and _has_rising_rows(part, path))


def _position(part: Part, path: str, number: int) -> tuple[int, ...]:
    leading_shape = part.headers[path].shape[:-2]
    if not 1 <= number <= prod(leading_shape):
        raise FormatError(f"it has no band {number}")
    return tuple(map(int, np.unravel_index(number - 1, leading_shape)))


def _driver_for(location: str, kind: str) -> str:
    """Two of GDAL's drivers read HDF5, and only one of them turns maps over. The file's name decides between them."""
    name = locations.file_name(location).lower()
    if kind == "netcdf3" or name.endswith(_NETCDF_ENDINGS):
        return "NETCDF"
    if name.endswith(_HDF5_ENDINGS):
        return "HDF5"
    raise FormatError(
        "its name does not say which way up GDAL reads it; write NETCDF:file:variable or HDF5:file://path"
    )


def _only_raster(part: Part) -> str:
    roles = find_roles(part.headers, part.groups)
    rasters = [path for path, header in part.headers.items() if len(header.shape) > 1 and roles.is_data(path)]
    if len(rasters) != 1:
        raise FormatError("it has no single variable to take bands from; write NETCDF:file:variable")
    return rasters[0]


def _spelled_as_in_file(part: Part, variable: str) -> str:
    """GDAL's HDF5 driver writes an underscore for each space."""
    if variable in part.headers:
        return variable
    if variable in part.unsupported:
        raise FormatError(part.unsupported[variable])
    matches = [path for path in part.headers if path.replace(" ", "_") == variable]
    if len(matches) != 1:
        raise FormatError(f"it has no array {paths.shown(variable)!r}")
    return matches[0]


def _has_rising_rows(part: Part, path: str) -> bool:
    """GDAL's netCDF driver puts north at the top. Without a y and an x it guesses, in ways that vary by version."""
    rows, columns = part.headers[path].dims[-2:]
    axes = [axis_of(part.headers[dim].attrs) if dim in part.values else "" for dim in (rows, columns)]
    if axes != ["y", "x"] or part.values[rows].ndim != 1:
        raise FormatError(f"the last dimensions of its {paths.shown(path)!r} are not y and x, so GDAL may turn it over")
    y = physical(part.values[rows], part.headers[rows].attrs)
    return bool(len(y) > 1 and y[0] < y[1])
