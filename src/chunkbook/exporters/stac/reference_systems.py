"""The reference system of each horizontal dimension. STAC takes one that states none for degrees of WGS 84."""

from chunkbook.cf.crs import ReferenceSystem
from chunkbook.cf.roles import is_geographic
from chunkbook.exporters.context import ExportContext
from chunkbook.exporters.crs import crs_of
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, text
from chunkbook.model.dataset import Dataset
from chunkbook.zarr_view.axes import axes_of

_UNKNOWN = (
    'ENGCRS["unknown",EDATUM["unknown"],CS[Cartesian,2],AXIS["x",unspecified,ORDER[1]],AXIS["y",unspecified,ORDER[2]],'
    'LENGTHUNIT["unknown",1]]'
)
"""A system that lies nowhere on Earth."""


def reference_systems(context: ExportContext) -> dict[str, int | str]:
    """Return an EPSG code or WKT for each x and y dimension, but for plain longitudes and latitudes that have none."""
    dataset = context.dataset
    systems: dict[str, int | str] = {}
    for dim, axis in axes_of(dataset).items():
        if axis not in ("x", "y"):
            continue
        found = _systems_along(dataset, dim)
        if len(found) == 1:
            systems[dim] = found.pop()
        elif not is_geographic(dataset.variables[dim].attrs):
            systems[dim] = _UNKNOWN
    unknown = [paths.shown(dim) for dim, system in systems.items() if system == _UNKNOWN]
    if unknown:
        context.log.warnings.append(
            f"the item calls the reference system of {', '.join(unknown)} unknown, as the files state no single one"
        )
    return systems


def _systems_along(dataset: Dataset, dim: str) -> set[int | str]:
    """Return the systems of the variables that have this dimension, if its coordinate can be in them."""
    stated = {crs_of(dataset, path) for path, variable in dataset.variables.items() if dim in variable.dims}
    attrs = dataset.variables[dim].attrs
    return {crs.epsg_code() or crs.wkt for crs in stated if crs and _can_be_in(attrs, crs)}


def _can_be_in(attrs: Attrs, crs: ReferenceSystem) -> bool:
    """A file may name the grid mapping of its auxiliary longitudes, or of the grid that it was regridded from."""
    if crs.is_lon_lat:
        units = text(attrs, "units").lower()
        return is_geographic(attrs) or not units or units.startswith("deg")
    return not (is_geographic(attrs) and crs.is_projected_in_metres)
