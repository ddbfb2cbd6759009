"""What a VRT says of an array's type and packing, set against what its sources say."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from chunkbook.combine.forms import Unified
from chunkbook.errors import SourceError
from chunkbook.importers.vrt.document import VrtArray
from chunkbook.importers.vrt.packings import SCALING, is_marked, scales_alike
from chunkbook.importers.vrt.uses import REMEDY, Use
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, is_number
from chunkbook.model.dataset import Encoding
from chunkbook.model.layout import IN_STORED_UNITS, PACKING_ATTRS

_OF_THE_WHOLE_SOURCE = ("resolution", "actual_range", "GeoTransform")


def settle(array: VrtArray, uses: Sequence[Use], unified: Unified) -> tuple[Encoding, dict[str, Any]]:
    """The VRT has the last word, except where it gives all files the packing or epoch of one."""
    encoding, declared = unified.encoding, array.attrs
    attrs = {name: value for name, value in unified.attrs.items() if name not in _OF_THE_WHOLE_SOURCE}
    plain = {name: value for name, value in declared.items() if name not in PACKING_ATTRS}
    layouts = [layout for header in dict.fromkeys(use.header for use in uses) for layout in header.layouts]
    is_unscaled = any(use.is_unscaled for use in uses)
    own_scale = any(name in declared for name in SCALING) and (
        is_unscaled or not any(scales_alike(declared, layout.packing.attrs) for layout in layouts)
    )
    own_marker = "_FillValue" in declared and not any(is_marked(declared["_FillValue"], each) for each in layouts)

    if encoding.unpack or is_unscaled:
        if own_scale or (own_marker and not encoding.time_units and not np.isnan(declared["_FillValue"])):
            odd = next((use for use in uses if use.header.layouts[0].packing != layouts[0].packing), uses[0])
            raise _refused(array, odd, "the VRT's Scale, Offset or NoDataValue cannot be applied on top of the files'")
        if encoding.time_units:
            return encoding, attrs | {name: value for name, value in plain.items() if name not in ("units", "calendar")}
        dtype = array.dtype if is_unscaled and array.dtype is not None else encoding.dtype
        if dtype.kind not in "fc":
            raise _refused(array, uses[0], f"rounding unscaled values to {dtype} is not supported")
        gone = (*PACKING_ATTRS, *(IN_STORED_UNITS if any(each.packing.is_scaled for each in layouts) else ()))
        return Encoding(dtype, unpack=True), {
            name: value for name, value in (attrs | plain).items() if name not in gone
        }

    dtype = _type(array, uses[0], encoding.dtype, attrs)
    if own_scale:
        attrs = {name: value for name, value in attrs.items() if name not in SCALING}
        attrs |= {name: declared[name] for name in SCALING if name in declared}
    if "missing_value" in declared:
        attrs["missing_value"] = declared["missing_value"]
    if own_marker and dtype.kind in "iufc" and declared["_FillValue"].dtype == array.dtype:
        if "_FillValue" in attrs and attrs["_FillValue"] == attrs["_FillValue"]:
            attrs.setdefault("missing_value", attrs["_FillValue"])
        attrs["_FillValue"] = declared["_FillValue"]
    if is_number(attrs.get("_FillValue")) and (dtype != encoding.dtype or own_marker):
        attrs["_FillValue"] = attrs["_FillValue"].astype(dtype)
    return Encoding(dtype), attrs | plain


def _type(array: VrtArray, use: Use, stored: np.dtype[Any], attrs: Attrs) -> np.dtype[Any]:
    wanted = array.dtype
    if wanted is None or (wanted.kind == "O" and stored.kind in "SUO"):
        return stored
    if "_Unsigned" in attrs and stored.kind in "iu":
        if wanted.kind in "iu" and wanted.itemsize == stored.itemsize:
            return stored
    elif wanted.kind != "O" and np.can_cast(stored, wanted):
        return wanted
    raise _refused(array, use, f"converting {stored} to the DataType {wanted} is not supported")


def _refused(array: VrtArray, use: Use, cause: str) -> SourceError:
    return SourceError(use.part.location, f"for {paths.shown(array.path)!r}, {cause}", REMEDY)
