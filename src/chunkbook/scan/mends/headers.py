"""Setting attributes in the header of one variable."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, from_array, is_number
from chunkbook.model.index import Header
from chunkbook.model.layout import MISSING_ATTRS, PACKING_ATTRS, Packing, native
from chunkbook.scan.mends.refusals import CannotMend

Changes = Mapping[str, Any]
"""New values by the attribute's name. None removes an attribute."""

_SCALING_ATTRS = ("scale_factor", "add_offset")
_VALID_RANGE_ATTRS = ("valid_min", "valid_max", "valid_range")


def changed_attrs(attrs: Attrs, changes: Changes) -> dict[str, Any]:
    """Return attributes with the changes made."""
    return {name: value for name, value in {**attrs, **changes}.items() if value is not None}


def changed_header(path: str, header: Header, changes: Changes) -> Header:
    """Return the header that the variable would have if its file had these attributes."""
    changes = {name: _in_suitable_type(path, header, name, value) for name, value in changes.items()}
    packing_changes = {name: value for name, value in changes.items() if name in PACKING_ATTRS}

    def repacked(packing: Packing) -> Packing:
        return Packing(changed_attrs(packing.attrs, packing_changes))

    return replace(
        header,
        attrs=changed_attrs(header.attrs, changes),
        layout=replace(header.layout, packing=repacked(header.layout.packing)),
        packings=tuple(map(repacked, header.packings)),
    )


def _in_suitable_type(path: str, header: Header, name: str, value: Any) -> Any:
    """Return a value as netCDF would store it for this variable, or refuse one that would be ignored or misread."""
    dtype = native(header.layout.dtype)
    if value is None or dtype.kind not in "iuf":
        return value
    described = f"{paths.shown(path)}:{name}"
    if name in _SCALING_ATTRS:
        if not isinstance(value, np.integer | np.floating) or not np.isfinite(value):
            raise CannotMend(f"{described} cannot be {value!s}", "Give a single finite number.")
        return value if isinstance(value, np.floating) else np.float64(value)
    if name in MISSING_ATTRS:
        # A float64 1e20 equals no float32 value, so it would mask nothing.
        stored = _as_stored(value, dtype, is_unsigned=header.attrs.get("_Unsigned") == "true")
        if stored is None or (name == "_FillValue" and np.ndim(stored)):
            cause = f"{described} cannot be {value!s}, since the variable is stored as {dtype.name}"
            raise CannotMend(cause, "Give one number as the file stores it, before any scale or offset.")
        return stored
    if name in _VALID_RANGE_ATTRS and is_number(value) and value.dtype.kind in "iu":
        stored = _as_stored(value, dtype, is_unsigned=False)
        return value if stored is None else stored
    return value


def _as_stored(value: Any, dtype: np.dtype[Any], is_unsigned: bool) -> Any:
    """Return numbers in the variable's type, or None if that cannot hold them."""
    if not is_number(value):
        return None
    with np.errstate(invalid="ignore", over="ignore"):
        cast = np.asarray(value).astype(dtype)
    if dtype.kind == "f":
        fits = np.isfinite(cast) == np.isfinite(value)
    else:
        fits = cast == value
        if is_unsigned:  # such a variable's 65535 is stored as -1
            fits |= cast.view(f"u{dtype.itemsize}") == value
    return from_array(cast) if np.all(fits) else None
