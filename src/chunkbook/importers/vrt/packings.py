"""Whether the packing that a VRT spells out is that of a file."""

from math import isclose
from typing import Any

import numpy as np

from chunkbook.model.attrs import Attrs, is_number
from chunkbook.model.layout import MISSING_ATTRS, Layout

SCALING = {"scale_factor": 1, "add_offset": 0}


def scales_alike(declared: Attrs, packing: Attrs) -> bool:
    return all(
        isclose(declared.get(name, usual), packing.get(name, usual), rel_tol=1e-7) for name, usual in SCALING.items()
    )


def is_marked(marker: Any, layout: Layout) -> bool:
    attrs = layout.packing.attrs
    if is_number(marker) and (layout.dtype.kind == "f" or ("_Unsigned" in attrs and marker.dtype.kind in "iu")):
        with np.errstate(over="ignore"):
            marker = marker.astype(layout.dtype)
    known = [value for name in MISSING_ATTRS if name in attrs for value in np.ravel(attrs[name])]
    return any(value == marker or (value != value and marker != marker) for value in known)
