"""The second stage as a build runs it: `arrange`, with the mends of axes before it and the checks of axes after."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from chunkbook.cf.longitudes import is_longitude
from chunkbook.cf.naming import matching
from chunkbook.combine.arrange.arranging import Arrangement, arrange
from chunkbook.combine.arrange.assumed_same import with_usual_coordinates
from chunkbook.combine.arrange.indexes import with_true_indexes
from chunkbook.combine.arrange.longitudes import (
    Wrapped,
    as_if_sorted,
    axis_of_unsorted_cells,
    in_one_convention,
    require_one_turn,
)
from chunkbook.combine.arrange.padding import as_if_padded
from chunkbook.combine.arrange.pixel_attributes import with_true_pixel_attrs
from chunkbook.combine.collection import Collection
from chunkbook.errors import UsageError
from chunkbook.model.options import VALID_WINS, Options
from chunkbook.model.part import Part
from chunkbook.scan.choose import did_you_mean
from chunkbook.spelling import option


def check_mended_names(parts: Sequence[Part], options: Options) -> None:
    """Refuse a name in `pad`, `wrap` or `assume_same` that no file has, since it is most likely a slip."""
    if not (parts and (options.pad or options.wrap or options.assume_same)):
        return
    headers = {path: header for part in parts for path, header in part.headers.items()}
    dims = {dim for part in parts for header in part.headers.values() for dim in header.dims}
    longitudes = [path for path, header in headers.items() if is_longitude(path, header.attrs)]
    wrapped = [spec.partition("=")[0] for spec in options.wrap]
    for keyword, what, names, known, likely in (
        ("pad", "dimension", options.pad, dims, dims),
        ("wrap", "coordinate", wrapped, set(headers), set(longitudes or headers)),
        ("assume_same", "variable", options.assume_same, set(headers), set(headers)),
    ):
        for name in names:
            if not matching(known, [name]):
                cause = f"no file has the {what} {name!r}, which was given in {option(keyword)}"
                raise UsageError(f"{cause}\n{did_you_mean(name, likely)}")


def arrange_mended(collection: Collection, given_dims: Mapping[str, str], options: Options) -> Arrangement:
    """Do as `arrange`, with the options that mend axes applied, and with longitudes in one convention.

    Raises:
        BuildError: The files cannot be arranged, or an axis would make no sense.
    """
    collection, notes = with_usual_coordinates(collection, options.assume_same)
    collection = as_if_padded(collection, options.pad, options.dim)
    wrapped = in_one_convention(collection, options.wrap)
    arrangement = arrange(as_if_sorted(wrapped), given_dims, options.dim, is_mosaic=options.overlap in VALID_WINS)
    for axis in arrangement.joined_axes:
        require_one_turn(arrangement.collection, axis)
    arrangement = with_true_indexes(_with_real_cells(arrangement, wrapped))
    return replace(arrangement, notes=[*notes, *wrapped.notes, *arrangement.notes])


def _with_real_cells(arrangement: Arrangement, wrapped: Wrapped) -> Arrangement:
    """Undo `as_if_sorted`: the longitudes are again as their files order them, and the axes do the sorting."""
    collection = arrangement.collection
    axes = dict(arrangement.axes)
    for dim, orders in wrapped.orders.items():
        coordinate = wrapped.collection.variables[dim]
        axes[dim] = axis_of_unsorted_cells(axes[dim], coordinate.parts, orders)
        collection = with_true_pixel_attrs(collection.with_variable(coordinate), axes[dim])
    return replace(arrangement, collection=collection, axes=axes)
