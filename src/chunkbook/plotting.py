"""A labelled map or line of one variable."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from chunkbook.cf import naming
from chunkbook.errors import UsageError
from chunkbook.extras import require
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset
from chunkbook.storage import locations
from chunkbook.storage.write.atomic import check_writable, write_atomically
from chunkbook.terminal import printable

_ENDINGS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_MAX_PIXELS = 1500


def plot(
    dataset: Dataset,
    to_xarray: Callable[..., xr.Dataset],
    name: str,
    sel: Mapping[str, Any],
    output: str,
    overwrite: bool,
) -> None:
    if not (found := sorted(naming.matching(dataset.variables, [name]), key=len)):
        raise UsageError(f"the recipe has no {name!r}\nIt has: {', '.join(map(paths.shown, dataset.variables))}.")
    try:
        array = _with_coordinates(dataset, found[0], partial(to_xarray, decode_times=True))
    except ValueError:  # times that xarray cannot decode, such as months, are drawn as numbers
        array = _with_coordinates(dataset, found[0], partial(to_xarray, decode_times=False))
    _draw(array, found[0], sel, output, overwrite)


def _with_coordinates(dataset: Dataset, path: str, to_xarray: Callable[..., xr.Dataset]) -> xr.DataArray:
    """Those of the groups above it too."""

    def opened(path: str) -> xr.DataArray:
        return to_xarray(group=paths.parent(path), decode_timedelta=False)[paths.leaf(path)]

    array, variables = opened(path), dataset.variables
    for dim in variables[path].dims:
        if dim in variables and variables[dim].dims == (dim,) and paths.leaf(dim) not in array.coords:
            array[paths.leaf(dim)] = opened(dim).variable
    return array


def _draw(array: xr.DataArray, path: str, sel: Mapping[str, Any], output: str, overwrite: bool) -> None:
    matplotlib = require("matplotlib", "plot", "A plot")
    from matplotlib.figure import Figure

    target = locations.canonical(locations.from_user(output))
    if not target.lower().endswith(_ENDINGS):
        raise UsageError(f"{output}: the name of a picture must end in one of {', '.join(_ENDINGS)}")
    check_writable(target, overwrite)
    if array.dtype.kind not in "iufc":
        raise UsageError(f"{paths.shown(path)!r} does not hold numbers\nChoose another variable.")
    if len(set(array.dims)) < array.ndim:
        raise UsageError(f"{paths.shown(path)!r} uses one dimension twice\nChoose another variable.")
    array, chosen = _reduced(array, sel)
    label = " ".join(filter(None, [str(array.attrs.get("long_name", array.name)), _units(array)]))
    array = abs(array) if array.dtype.kind == "c" else array.load()

    if (abs(array.where(np.isfinite(array))) > np.float64(1e300)).any():
        raise UsageError(f"{paths.shown(path)!r} has values too large to draw\nIs its fill value missing?")

    with matplotlib.rc_context({"text.parse_math": False, "date.converter": "concise"}):  # a name's $ is just a $
        figure = Figure(figsize=(9, 5.5), dpi=110, layout="compressed")
        axes = figure.add_subplot(title=printable(", ".join([paths.shown(path), *chosen])))
        if array.ndim == 1:
            positions = _positions(array, 0, axes.xaxis)
            axes.plot(positions, array.values, marker="." if array.size < 100 else None)
            axes.set(ylabel=printable(label), xlim=(positions.min(), positions.max()))
            axes.grid(alpha=0.3)
        else:
            figure.colorbar(_draw_map(axes, array), label=printable(label), extend="both", extendfrac=0.03)
        if array.isnull().all():
            axes.text(0.5, 0.5, "all values are missing", ha="center", transform=axes.transAxes)
        with write_atomically(target, overwrite) as file:
            figure.savefig(file, format=os.path.splitext(target)[1][1:].lower(), bbox_inches="tight")


def _reduced(array: xr.DataArray, sel: Mapping[str, Any]) -> tuple[xr.DataArray, list[str]]:
    """Select, then take the first cell of leading dimensions until two are left. Says what was taken."""
    sizes, taken = dict(array.sizes), dict[Any, int]()
    for dim, value in sel.items():
        if dim not in sizes:
            raise UsageError(f"--sel: there is no dimension {dim!r}\nThe variable has: {', '.join(map(str, sizes))}.")
        taken[dim] = _position(array, dim, value)
    left = [dim for dim in sizes if dim not in taken and sizes[dim] > 1]
    if not left or not array.size:
        raise UsageError("there is at most one value to plot\nLeave a dimension out of --sel.")
    taken = {dim: taken.get(dim, 0) for dim in sizes if dim not in left[-2:]}
    chosen = [f"{dim} = {_label(array[dim].values[cell])}" for dim, cell in taken.items()]
    steps = {dim: slice(None, None, -(-sizes[dim] // _MAX_PIXELS)) for dim in left[-2:] if len(left) > 1}
    return array.isel({**taken, **steps}), chosen


def _position(array: xr.DataArray, dim: str, value: Any) -> int:
    """The nearest label, as long as the value lies within the coordinate."""
    labels = array[dim].values
    try:
        if labels.dtype.kind in "iuf":
            distances = np.abs(labels - float(value))
            if distances.min() > np.abs(np.diff(labels.astype(float))).max(initial=0):
                raise KeyError(value)
            return int(distances.argmin())
        return int(np.ravel(xr.DataArray(np.arange(len(labels)), {dim: labels}).sel({dim: value}))[0])
    except (LookupError, ValueError, TypeError):
        extent = f"{_label(labels[0])} to {_label(labels[-1])}"
        raise UsageError(f"--sel: {dim} has no value at {value!r}\nIt runs from {extent}.") from None


def _label(value: Any) -> str:
    if isinstance(value, np.datetime64):
        value = str(value.astype("datetime64[s]")).replace("T", " ")
    return f"{value:.8g}" if isinstance(value, np.floating) else str(value).removesuffix(" 00:00:00")


def _units(array: xr.DataArray) -> str:
    return f"[{array.attrs['units']}]" if array.attrs.get("units") else ""


def _positions(array: xr.DataArray, axis: int, ruler: Any) -> Any:
    """Where the cells lie along one axis of the plot, which also gets its label."""
    coordinate = array[array.dims[axis]]
    values = coordinate.values.astype(object) if coordinate.isnull().any() else coordinate.values
    ruler.set_label_text(printable(f"{coordinate.name} {_units(coordinate)}".strip()))
    if values.dtype.kind in "iuf":
        ruler.get_major_formatter().set_powerlimits((-4, 9))
        ruler.get_major_formatter().set_useOffset(False)
        ruler.get_major_locator().set_params(nbins=4 if np.abs(values).max() > 1e5 else 8)  # long numbers collide
    if values.dtype.kind in "iufM":
        return values
    ticks = np.unique(np.linspace(0, len(values) - 1, 6).astype(int))  # names, or dates of another calendar
    ruler.set_ticks(ticks, [printable(_label(values[n])) for n in ticks])
    return np.arange(len(values))


def _draw_map(axes: Any, array: xr.DataArray) -> Any:
    if str(array.dims[0]).lower() in ("x", "lon", "longitude"):
        array = array.T
    values = array.values
    x, y = _positions(array, 1, axes.xaxis), _positions(array, 0, axes.yaxis)
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite, [1, 99]) if finite.size else (0, 0)  # a few outliers would wash out the rest
    limits = {"vmin": low, "vmax": high} if low < high else {}
    names = [str(dim).lower() for dim in array.dims]
    if names[0].startswith(("y", "lat", "rlat")) and names[1].startswith(("x", "lon", "rlon")):
        axes.set_aspect("equal")
    if array.name == "band_data" and "y" not in array.coords:
        axes.invert_yaxis()  # an image's first row is its top
    axes.set_facecolor("0.85")
    return axes.pcolormesh(x, y, values, shading="nearest", rasterized=True, **limits)
