"""What `gdal mdim mosaic` drops: the units of coordinates, their bounds, and other companions of the data.

A coordinate is taken from the files only where the VRT gives it no unit and has the files' own numbers.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from chunkbook.cf import naming, times
from chunkbook.importers.vrt.document import Block, Document, VrtArray
from chunkbook.importers.vrt.uses import Use
from chunkbook.importers.vrt.windows import Window
from chunkbook.model.index import Header
from chunkbook.model.layout import Packing

Contents: TypeAlias = Mapping[str, Sequence[Use | Block]]


class Restored(NamedTuple):
    array: VrtArray
    contents: Sequence[Use | Block]


def _uses(document: Document, contents: Contents) -> Iterator[tuple[VrtArray, Use]]:
    return ((document.arrays[path], use) for path, some in contents.items() for use in some if isinstance(use, Use))


def _distinct(uses: Iterable[Use]) -> list[Use]:
    """Files of a series share the very same array for a fixed coordinate."""
    return list({(use.header, id(use.part.values[use.path]), use.window): use for use in uses}.values())


def coordinates(document: Document, contents: Contents) -> dict[str, Restored]:
    restored = {}
    for dim, path in document.labels.items():
        array, blocks = document.arrays.get(path), contents.get(path, ())
        if not array or array.dims != (dim,) or "units" in array.attrs or len(blocks) != 1:
            continue
        if not isinstance(block := blocks[0], Block) or block.values.shape != array.shape:
            continue
        found = [
            _coordinate(use, axis)
            for other, use in _uses(document, contents)
            for axis, name in enumerate(other.dims)
            if name == dim
        ]
        uses = _distinct(use for use in found if use)
        if uses and all(found) and all(_agrees(block, use) for use in uses):
            restored[path] = Restored(array._replace(dtype=None), [block, *uses])
    return restored


def _coordinate(use: Use, axis: int) -> Use | None:
    if (own := use.window.axes[axis]) is None:
        return None
    dim = use.header.dims[own]
    if dim not in use.part.values or use.part.headers[dim].dims != (dim,):
        return None
    return Use(use.part, dim, Window((0,), (use.window.cells[axis],), (use.window.at[axis],)))


def _agrees(block: Block, use: Use) -> bool:
    said, stored = block.values[use.window.box], use.window.of(use.part.values[use.path])
    if said.dtype.kind not in "iuf" or stored.dtype.kind not in "iuf":
        return False
    rounding = max(float(np.finfo(a.dtype).eps) if a.dtype.kind == "f" else 0 for a in (said, stored))
    return bool(np.isclose(said, stored, rtol=2 * rounding, atol=block.tolerance).all())


def counted_otherwise(restored: Mapping[str, Restored]) -> Use | None:
    """A file whose coordinate has another epoch or scale than the first's, so that the VRT has it misplaced."""

    def counting(header: Header) -> object:
        scaling = Packing({name: header.attrs[name] for name in ("scale_factor", "add_offset") if name in header.attrs})
        return scaling, times.is_time(header.attrs) and (header.attrs["units"], times.calendar_of(header.attrs))

    for _, contents in restored.values():
        first, *others = [use for use in contents if isinstance(use, Use)]
        if odd := next((use for use in others if counting(use.header) != counting(first.header)), None):
            return odd
    return None


def companions(document: Document, contents: Contents) -> dict[str, Restored]:
    """Bounds, small coordinates and grid mappings that the files have and the VRT lacks."""
    found: dict[str, list[tuple[VrtArray, Use] | None]] = {}
    named: dict[tuple[Header, str], list[str]] = {}
    for array, use in _uses(document, contents):
        part = use.part
        if (key := (use.header, use.path)) not in named:
            known = naming.with_companions(part.headers, part.groups, {use.path})
            named[key] = [path for path in part.headers if path in known and path not in (use.path, *use.header.dims)]
        for path in named[key]:
            if path not in document.arrays:
                found.setdefault(path, []).append(_companion(document, array, use, path))
    restored = {}
    for path, placed in found.items():
        pairs = [pair for pair in placed if pair]
        if len(pairs) == len(placed) and len({(array.dims, array.shape) for array, _ in pairs}) == 1:
            restored[path] = Restored(pairs[0][0], _distinct(use for _, use in pairs))
    return restored


def _companion(document: Document, array: VrtArray, use: Use, path: str) -> tuple[VrtArray, Use] | None:
    if path not in use.part.values:
        return None
    header, window = use.part.headers[path], use.window
    rows = []
    for dim, length in zip(header.dims, header.shape, strict=True):
        axis = window.axes.index(use.header.dims.index(dim)) if dim in use.header.dims else None
        if axis is None and document.sizes.get(dim, length) == length and dim not in array.dims:
            rows.append((dim, length, range(length), 0))
        elif axis is not None and axis < len(array.dims):
            rows.append((array.dims[axis], array.shape[axis], window.cells[axis], window.at[axis]))
        else:
            return None
    dims, shape, cells, at = zip(*rows, strict=True) if rows else [()] * 4
    return VrtArray(path, dims, shape, None, {}), Use(use.part, path, Window(tuple(range(len(dims))), cells, at))
