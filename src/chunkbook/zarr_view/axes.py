"""Which coordinates are x, y, height and time."""

from chunkbook.cf import times
from chunkbook.model.attrs import Attrs, text
from chunkbook.model.dataset import Dataset

_AXIS_OF_STANDARD_NAME = {
    "longitude": "x",
    "grid_longitude": "x",
    "projection_x_coordinate": "x",
    "projection_x_angular_coordinate": "x",
    "latitude": "y",
    "grid_latitude": "y",
    "projection_y_coordinate": "y",
    "projection_y_angular_coordinate": "y",
}


def axis_of(attrs: Attrs) -> str:
    """Return 'x', 'y', 'z' or 't' for a coordinate with these attributes, or '' if they do not tell."""
    if times.is_time(attrs):
        return "t"
    units = text(attrs, "units").lower()
    if units.startswith("degree"):
        direction = units.removeprefix("degree").lstrip("s_")
        if direction.startswith("e"):
            return "x"
        if direction.startswith("n"):
            return "y"
    stated = _AXIS_OF_STANDARD_NAME.get(text(attrs, "standard_name"), text(attrs, "axis").lower())
    if stated in ("x", "y", "z"):
        return stated
    return "z" if "positive" in attrs else ""


def axes_of(dataset: Dataset) -> dict[str, str]:
    """Return the axis of each dimension that has a coordinate."""
    return {path: axis_of(variable.attrs) for path, variable in dataset.variables.items() if variable.dims == (path,)}
