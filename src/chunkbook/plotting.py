"""Drawing one variable as a labelled map or line, for a quick look."""

import os
import re
from collections.abc import Callable, Hashable, Mapping
from datetime import timedelta
from math import ceil
from typing import Any

import numpy as np
import xarray as xr

from chunkbook.cf import times
from chunkbook.edit.lookup import find_paths
from chunkbook.errors import FormatError, UsageError
from chunkbook.extras import require
from chunkbook.model import paths
from chunkbook.model.attrs import Array, text
from chunkbook.model.dataset import Dataset
from chunkbook.spelling import option
from chunkbook.storage import locations
from chunkbook.storage.write.atomic import check_writable, write_atomically
from chunkbook.terminal import printable

_ENDINGS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_MAX_PIXELS = 1500
"""A map with more cells than this along a side is thinned."""
_MAX_DRAWABLE = np.float64(1e300)
"""Matplotlib's arithmetic overflows beyond this."""
_STYLE = {"text.parse_math": False, "date.converter": "concise"}  # a $ in a name is just a $

_NUMBER_WITH_UNIT = re.compile(r"\s*(?P<number>[-+]?\d*\.?\d+)\s*(?P<unit>[A-Za-z]+)\s*")
_SECONDS_IN = {"h": 3600, "min": 60, "s": 1}
"""The units in which durations are shown, as in `info`."""


def plot(
    dataset: Dataset,
    to_xarray: Callable[..., xr.Dataset],
    name: str,
    sel: Mapping[str, Any],
    output: str,
    overwrite: bool,
) -> None:
    """Write a picture of the variable `name` to `output`, whose ending picks the format.

    `to_xarray` opens a group of the dataset, given xarray's options. `sel` has a label for some dimensions. If one
    dimension is left the picture is a line. Otherwise it is a map of the last two, at the first cell of any others.
    """
    path = min(find_paths(name, dataset.variables), key=len)  # of namesakes in several groups, the outermost
    matplotlib = require("matplotlib", "plot", "A plot")
    target = locations.canonical(locations.from_user(output))
    if not target.lower().endswith(_ENDINGS):
        raise UsageError(f"{output}: the name of a picture must end in one of {', '.join(_ENDINGS)}")
    check_writable(target, overwrite)

    try:
        array = _open_array(dataset, path, to_xarray, decode_times=True)
    except ValueError:  # times that xarray cannot decode, such as months, are drawn as numbers
        array = _open_array(dataset, path, to_xarray, decode_times=False)
    _check_plottable(array, path)
    array, choices = _select_line_or_map(array, sel)
    array = _load_real_values(array, path)

    with matplotlib.rc_context(_STYLE):
        figure = _draw_figure(array, title=", ".join([paths.shown(path), *choices]))
        file_format = os.path.splitext(target)[1].removeprefix(".").lower()
        with write_atomically(target, overwrite) as file:
            figure.savefig(file, format=file_format, bbox_inches="tight")


def _open_array(dataset: Dataset, path: str, to_xarray: Callable[..., xr.Dataset], decode_times: bool) -> xr.DataArray:
    """Open a variable with the coordinate of each of its dimensions, even where that is in a group above it."""

    def open_variable(path: str) -> xr.DataArray:
        group = to_xarray(group=paths.parent(path), decode_times=decode_times, decode_timedelta=False)
        return group[paths.leaf(path)]

    array = open_variable(path)
    for dim in dataset.variables[path].dims:
        has_coordinate = dim in dataset.variables and dataset.variables[dim].dims == (dim,)
        if has_coordinate and paths.leaf(dim) not in array.coords:
            array[paths.leaf(dim)] = open_variable(dim).variable
    return array


def _check_plottable(array: xr.DataArray, path: str) -> None:
    if array.dtype.kind not in "iufc":
        raise UsageError(f"{paths.shown(path)!r} does not hold numbers\nChoose another variable.")
    if len(set(array.dims)) < array.ndim:
        raise UsageError(f"{paths.shown(path)!r} uses one dimension twice\nChoose another variable.")
    if array.size == 0:
        raise UsageError(f"{paths.shown(path)!r} has no values\nChoose another variable.")


def _load_real_values(array: xr.DataArray, path: str) -> xr.DataArray:
    values = np.abs(array.values) if array.dtype.kind == "c" else array.values
    if (np.abs(values[np.isfinite(values)]) > _MAX_DRAWABLE).any():
        raise UsageError(f"{paths.shown(path)!r} has values too large to draw\nIs its fill value missing?")
    return array.copy(data=values)


# Choosing the cells


def _select_line_or_map(array: xr.DataArray, sel: Mapping[str, Any]) -> tuple[xr.DataArray, list[str]]:
    """Return the one or two dimensions to draw, and for the title which cell of each other dimension was taken."""
    selected: dict[Hashable, int] = {}
    for name, value in sel.items():
        if name not in array.dims:
            raise UsageError(f"there is no dimension {name!r}\nThe variable has: {', '.join(map(str, array.dims))}.")
        selected[name] = _position(array[name], value)
    free_dims = [dim for dim, size in array.sizes.items() if dim not in selected and size > 1]
    if not free_dims:
        raise UsageError(f"there is at most one value to plot\nLeave a dimension out of {option('sel')}.")
    drawn_dims = free_dims[-2:]

    cells = {dim: selected.get(dim, 0) for dim in array.dims if dim not in drawn_dims}
    choices = [f"{dim} = {_label_at(array[dim], cell)}" for dim, cell in cells.items()]
    array = array.isel(cells)
    if len(drawn_dims) == 2:
        array = array.isel({dim: slice(None, None, ceil(array.sizes[dim] / _MAX_PIXELS)) for dim in drawn_dims})
    return array, choices


def _position(coordinate: xr.DataArray, value: Any) -> int:
    """Return the position of a date or a name, or of the number or duration that is nearest to `value`."""
    labels = coordinate.values
    seconds_per_unit = _duration_unit(coordinate)
    try:
        if seconds_per_unit is not None:
            return _position_of_duration(coordinate, seconds_per_unit, value)
        if labels.dtype.kind in "iuf":
            return _nearest(labels, float(value))
        positions = xr.DataArray(np.arange(len(labels)), coords={"label": labels})
        return int(np.ravel(positions.sel(label=value))[0])  # a day or a month may match several times
    except UsageError:
        raise
    except (LookupError, ValueError, TypeError, OverflowError):
        raise UsageError(f"{coordinate.name} has no value at {value!r}\nIt runs {_extent(coordinate)}.") from None


def _nearest(labels: Array, number: float) -> int:
    """Return the position of the nearest label. Raise KeyError if it is further away than any two neighbours are."""
    distances = np.abs(labels - number)
    position = int(np.nanargmin(distances))
    widest_spacing = np.abs(np.diff(labels[np.isfinite(labels)].astype(float))).max(initial=0)
    if distances[position] > widest_spacing:
        raise KeyError(number)
    return position


def _position_of_duration(coordinate: xr.DataArray, seconds_per_unit: float, value: Any) -> int:
    """Return the position of a duration such as '6h', or of a bare number if that can mean only one."""
    seconds = coordinate.values * seconds_per_unit
    wanted_seconds = _as_seconds(value)
    if wanted_seconds is not None:
        return _nearest(seconds, wanted_seconds)

    # A forecast's steps are stored in seconds and shown in hours, so a bare number could count either.
    number = float(value)
    shown_unit = _shown_unit(seconds)
    is_shown_as_stored = seconds_per_unit >= _SECONDS_IN[shown_unit] and not _is_timedelta(coordinate)
    if is_shown_as_stored:
        return _nearest(coordinate.values, number)
    matches = np.flatnonzero(np.isin(seconds, [number * seconds_per_unit, number * _SECONDS_IN[shown_unit]]))
    if len(matches) == 1:
        return int(matches[0])
    example = option("sel", {str(coordinate.name): _label_at(coordinate, -1).replace(" ", "")})
    raise UsageError(
        f"{coordinate.name} is a duration, and {value!r} without a unit does not name one of its values\n"
        f"Give the unit, as in {example}. It runs {_extent(coordinate)}."
    )


def _as_seconds(value: Any) -> float | None:
    """Return a timedelta, or text such as '6h' or '1.5 days', in seconds. Anything else gives None."""
    if isinstance(value, timedelta | np.timedelta64):
        return float(np.timedelta64(value, "ns") / np.timedelta64(1, "s"))
    match = _NUMBER_WITH_UNIT.fullmatch(value) if isinstance(value, str) else None
    if match is None:
        return None
    seconds_per_unit = _seconds_in(match["unit"])
    return None if seconds_per_unit is None else float(match["number"]) * seconds_per_unit


def _duration_unit(coordinate: xr.DataArray) -> float | None:
    """Return the seconds in a coordinate's unit, or None if it does not hold durations."""
    units = text(coordinate.attrs, "units").strip()
    return _seconds_in(units) if coordinate.dtype.kind in "iuf" and units.isalpha() else None


def _seconds_in(unit: str) -> float | None:
    """Return the length of a unit of time in any of CF's spellings, or None if it is another unit."""
    try:
        return times.parse_units(f"{unit} since 1970-01-01", "standard").tick / 1e9
    except FormatError:
        return None


def _is_timedelta(coordinate: xr.DataArray) -> bool:
    """Return whether xarray shows a coordinate as timedeltas, so that users never see its stored unit."""
    return text(coordinate.attrs, "dtype").startswith("timedelta64")


def _shown_unit(seconds: Array) -> str:
    """Return the largest of the units for showing durations that counts all these in whole numbers."""
    for unit, length in _SECONDS_IN.items():
        if not (seconds[np.isfinite(seconds)] % length).any():
            return unit
    return "s"


# Wording the labels


def _as_shown(coordinate: xr.DataArray) -> tuple[Array, str]:
    """Return a coordinate's values and units. Durations in small units are brought to hours or minutes if they fit."""
    values = coordinate.values
    seconds_per_unit = _duration_unit(coordinate)
    if seconds_per_unit is not None:
        unit = _shown_unit(values * seconds_per_unit)
        if _SECONDS_IN[unit] > seconds_per_unit >= 1:
            return values * seconds_per_unit / _SECONDS_IN[unit], unit
    return values, str(coordinate.attrs.get("units", ""))


def _label_at(coordinate: xr.DataArray, cell: int) -> str:
    """Return one of a coordinate's values as text. A duration comes with its unit."""
    values, units = _as_shown(coordinate)
    label = _format_label(values[cell])
    return label if _duration_unit(coordinate) is None else f"{label} {units}"


def _extent(coordinate: xr.DataArray) -> str:
    return f"from {_label_at(coordinate, 0)} to {_label_at(coordinate, -1)}"


def _format_label(value: Any) -> str:
    if isinstance(value, np.floating):
        return f"{value:.8g}"
    if isinstance(value, np.datetime64):
        value = str(value.astype("datetime64[s]")).replace("T", " ")
    return str(value).removesuffix(" 00:00:00")


def _with_units(name: object, units: object) -> str:
    return printable(f"{name} [{units}]" if units else str(name))


# Drawing


def _draw_figure(array: xr.DataArray, title: str) -> Any:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 5.5), dpi=110, layout="compressed")
    axes = figure.add_subplot(title=printable(title))
    quantity = _with_units(array.attrs.get("long_name", array.name), array.attrs.get("units"))
    if array.ndim == 1:
        _draw_line(axes, array, quantity)
    else:
        figure.colorbar(_draw_map(axes, array), label=quantity, extend="both", extendfrac=0.03)
    if array.isnull().all():
        axes.text(0.5, 0.5, "all values are missing", ha="center", transform=axes.transAxes)
    return figure


def _draw_line(axes: Any, array: xr.DataArray, quantity: str) -> None:
    positions = _prepare_axis(axes.xaxis, array[array.dims[0]])
    axes.plot(positions, array.values, marker="." if array.size < 100 else None)
    axes.set(ylabel=quantity, xlim=(positions.min(), positions.max()))
    axes.grid(alpha=0.3)


def _draw_map(axes: Any, array: xr.DataArray) -> Any:
    """Draw a map, and return what its colour bar needs."""
    if str(array.dims[0]).lower() in ("x", "lon", "longitude"):
        array = array.T
    y_name, x_name = (str(dim) for dim in array.dims)
    x = _prepare_axis(axes.xaxis, array[x_name])
    y = _prepare_axis(axes.yaxis, array[y_name])
    if y_name.lower().startswith(("y", "lat", "rlat")) and x_name.lower().startswith(("x", "lon", "rlon")):
        axes.set_aspect("equal")
    if array.name == "band_data" and "y" not in array.coords:
        axes.invert_yaxis()  # an image's first row is its top
    axes.set_facecolor("0.85")  # missing values show as grey
    return axes.pcolormesh(x, y, array.values, shading="nearest", rasterized=True, **_colour_limits(array.values))


def _colour_limits(values: Array) -> dict[str, float]:
    """Span the 1st to the 99th percentile, since a few outliers would wash out the rest."""
    finite = values[np.isfinite(values)]
    if not finite.size:
        return {}
    low, high = np.percentile(finite, [1, 99])
    return {"vmin": low, "vmax": high} if low < high else {}


def _prepare_axis(axis: Any, coordinate: xr.DataArray) -> Array:
    """Label one of Matplotlib's axes with a coordinate, and return where along it each cell is drawn."""
    values, units = _as_shown(coordinate)
    axis.set_label_text(_with_units(coordinate.name, units))
    if values.dtype.kind not in "iufM" or coordinate.isnull().any():
        # Names, dates of other calendars and labels with holes cannot be placed by value, so they are evenly spaced.
        ticks = np.unique(np.linspace(0, len(values) - 1, 6).astype(int))
        axis.set_ticks(ticks, [printable(_format_label(values[cell])) for cell in ticks])
        return np.arange(len(values))
    if values.dtype.kind != "M":
        axis.get_major_formatter().set_powerlimits((-4, 9))
        axis.get_major_formatter().set_useOffset(False)
        axis.get_major_locator().set_params(nbins=4 if np.abs(values).max() > 1e5 else 8)  # long numbers collide
    return values
