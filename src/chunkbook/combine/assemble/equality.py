"""Whether two arrays hold the same values, and where they differ most if they do not."""

from collections.abc import Callable

import numpy as np

from chunkbook.cf.longitudes import nearest_spelling
from chunkbook.combine.arrange.rounding import EVEN_SPACING, GRID_NOISE, MAX_NOISE
from chunkbook.combine.assemble.digests import canonical_bytes
from chunkbook.model.attrs import Array


def are_equal(a: Array, b: Array) -> bool:
    """Return whether two arrays, broadcast together, are exactly equal. NaN equals NaN."""
    a, b = np.broadcast_arrays(a, b)
    if a.dtype.kind not in "iufc":
        return canonical_bytes(a) == canonical_bytes(b)
    return np.array_equal(a, b, equal_nan=True)


def are_same_coordinates(a: Array, b: Array) -> bool:
    """Return whether two arrays of a coordinate differ by no more than rounding.

    The rule is that for a dimension's own coordinate: a thousandth of a grid's spacing, or the rounding of single
    precision as long as that is well within the spacing.
    """
    if are_equal(a, b):
        return True
    if "f" not in (a.dtype.kind, b.dtype.kind):
        return False
    a, b = np.broadcast_arrays(a, b)
    with np.errstate(invalid="ignore", over="ignore"):
        is_same = (a == b) | (np.isnan(a) & np.isnan(b))
        steps = [np.abs(np.diff(a, axis=axis)) for axis in range(a.ndim) if a.shape[axis] > 1]
        spacing = max([np.median(along[along > 0]) for along in steps if (along > 0).any()], default=0.0)
        if spacing == 0:  # with no neighbour to judge by, only a value and its own rounding are the same
            return bool((is_same | (a.astype(np.float32) == b) | (a == b.astype(np.float32))).all())

        single_noise = 2.0 * np.spacing(np.abs(a).astype(np.float32))
        tolerance = np.minimum(single_noise, MAX_NOISE * spacing)
        is_grid = a.ndim > 1 or steps[0].max() < EVEN_SPACING * steps[0].min()  # and not a list of stations
        if is_grid:
            tolerance = np.maximum(tolerance, GRID_NOISE * spacing)
        return bool((is_same | (np.abs(a - b) <= tolerance)).all())


def are_same_bounds(a: Array, b: Array) -> bool:
    """Do as `are_same_coordinates` for cell bounds, which a file with a flipped axis may list in the other order."""
    a, b = np.broadcast_arrays(a, b)
    if a.ndim and a.dtype.kind in "iufc":
        return are_same_coordinates(np.sort(a), np.sort(b))
    return are_same_coordinates(a, b)


def modulo_360(are_same: Callable[[Array, Array], bool]) -> Callable[[Array, Array], bool]:
    """Return a comparison like `are_same`, for which the longitudes 270 and -90 are the same."""

    def are_same_meridians(a: Array, b: Array) -> bool:
        if are_same(a, b):
            return True
        if a.dtype.kind not in "iuf":
            return False
        # The greater number is the more coarsely rounded, so it is the other that is moved.
        a, b = np.broadcast_arrays(a, b)
        a_is_greater = np.abs(a) > np.abs(b)
        return are_same(
            np.where(a_is_greater, a, nearest_spelling(a, b)), np.where(a_is_greater, nearest_spelling(b, a), b)
        )

    return are_same_meridians


@np.errstate(invalid="ignore", over="ignore")
def greatest_difference(a: Array, b: Array) -> tuple[int, ...] | None:
    """Return the index at which two arrays of one shape differ most, or None if they are equal.

    For types other than floats, it is the first index at which they differ.
    """
    both_nan = (a != a) & (b != b)
    differs = np.asarray((a != b) & ~np.asarray(both_nan))
    if not differs.any():
        return None
    if a.dtype.kind == "f":
        distance = np.where(differs, np.nan_to_num(np.abs(a - b), nan=np.inf), 0)
        flat_index = np.nan_to_num(distance).argmax()
    else:
        flat_index = differs.argmax()
    return tuple(map(int, np.unravel_index(flat_index, a.shape)))
