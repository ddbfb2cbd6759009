"""A dataset as Zarr arrays whose chunks are references, constants or stored anew."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from chunkbook.cf import naming
from chunkbook.cf.packing import from_stored, missing_value
from chunkbook.codecs.chain import fill_value
from chunkbook.exporters.attributes import exported
from chunkbook.exporters.grids import Abilities, Grid, is_bare_float, make_grid
from chunkbook.exporters.misfits import Misfit, Misfits
from chunkbook.exporters.references import ANEW, GAP, Slab, fit, slabs
from chunkbook.model import paths
from chunkbook.model.attrs import Array, is_number
from chunkbook.model.dataset import Dataset, Encoding, Variable
from chunkbook.model.layout import MISSING_ATTRS, native
from chunkbook.read.reader import Reader


class ZarrArray:
    def __init__(self, dataset: Dataset, path: str, grid: Grid, barred: Mapping[str, Array]) -> None:
        self.path, self.grid, self._dataset = path, grid, dataset
        self.is_held = grid.variable.pieces is None or grid.is_copied
        """Whether the export holds the values without being asked to."""
        self._fitting = None if self.is_held else fit(grid, barred)
        self.dtype, self.marker, self.attrs = exported(dataset, path, grid.dtype, grid.attrs)

    def misfit(self) -> Misfit | None:
        """As far as the pieces tell. A chunk that skipped a filter shows only in `slabs`."""
        if not self._fitting or not self._fitting.reasons:
            return None
        files: dict[int, str] = {}
        for which, why in reversed(self._fitting.reasons):
            files |= dict.fromkeys(self._fitting.pieces.source[which].tolist(), why)
        return Misfit(self.path, files)

    def slabs(self, reencode: bool) -> Iterator[Slab]:
        for slab in slabs(self.grid, self._fitting, self._dataset.chunks):
            if not reencode and not self.is_held and (blamed := slab.offset[slab.source == ANEW].tolist()):
                raise Misfits([Misfit(self.path, dict.fromkeys(blamed, "some of its chunks skipped a filter"))])
            yield slab

    def box(self, number: int) -> list[range]:
        """The cells of a chunk, on the variable's axes."""
        grid = self.grid
        position = np.unravel_index(number, grid.in_order(grid.counts))
        starts = [int(position[grid.order.index(axis)]) * length for axis, length in enumerate(grid.chunks)]
        return [range(n)[at : at + c] for n, at, c in zip(grid.variable.shape, starts, grid.chunks, strict=True)]

    def values(self, number: int) -> Array:
        """What a chunk is to hold, read through the recipe."""
        stored, missing = self._read(self.box(number))
        return self._as_stored(stored, missing)

    def constant(self, state: int, layout: int) -> Array:
        """The one value of a chunk that is a GAP or UNWRITTEN."""
        variable = self.grid.variable
        if state == GAP:
            missing = missing_value(variable.encoding, variable.attrs)
            stored = shown = np.array(0 if missing is None else missing, variable.encoding.dtype)
        else:
            stored = fill_value(variable.layouts[layout])
            shown = from_stored(stored, variable.layouts[layout], variable.encoding)
        if not self._is_repacked:
            return self._as_stored(shown, None)
        is_missing = np.isnan(shown)
        return self._as_stored(shown if self._is_bare else np.where(is_missing, 0, stored), is_missing)

    def encode(self, values: Array) -> bytes:
        """One value, or a chunk's cells that lie inside the array, as a whole chunk."""
        chunk = np.zeros(self.grid.chunks, self.dtype)
        chunk[tuple(map(slice, values.shape)) or ...] = values
        return self.grid.chain.encode(np.ascontiguousarray(chunk.transpose(self.grid.order)))

    def loses_values(self) -> bool:
        """Whether another file holds the array's fill value as a real value."""
        if not self._is_repacked or not self._fitting:
            return False
        markers = [np.ravel(value) for name in MISSING_ATTRS if is_number(value := self.grid.attrs.get(name, ""))]
        variable, model = self.grid.variable, self.grid.model
        for layout in variable.layouts if markers else ():
            stored = fill_value(layout)
            shown = from_stored(stored, layout, variable.encoding)
            is_other = model is not None and layout.packing != model.packing
            if is_other and shown == shown and np.isin(shown if self._is_bare else stored, np.concatenate(markers)):
                return True
        for slab in self.slabs(reencode=True) if markers else ():
            for number in (slab.first + np.flatnonzero(slab.source == ANEW)).tolist():
                stored, missing = self._read(self.box(number))
                if missing is not None and np.isin(stored[~missing], np.concatenate(markers)).any():
                    return True
        return False

    @property
    def chunk_count(self) -> int:
        return prod(self.grid.counts)

    @cached_property
    def reader(self) -> Reader:
        return Reader(self._dataset.sources, self._dataset.chunks)

    @property
    def _is_repacked(self) -> bool:
        """Whether the recipe shows floats where the array keeps one file's packing."""
        return self.grid.model is not None and self.grid.variable.encoding.unpack

    @property
    def _is_bare(self) -> bool:
        return self.grid.model is not None and is_bare_float(self.grid.variable, self.grid.model)

    def _read(self, box: list[range]) -> tuple[Array, Array | None]:
        variable = self.grid.variable
        if variable.values is not None:
            return np.asarray(variable.values[tuple(slice(cells.start, cells.stop) for cells in box)]), None
        shown = self.reader.outer(variable, box)
        if not self._is_repacked:
            return shown, None
        if self._is_bare:
            return shown, np.isnan(shown)
        packed = replace(variable, encoding=Encoding(native(self.grid.dtype)), has_gaps=False)
        return self.reader.outer(packed, box), np.isnan(shown)

    def _as_stored(self, values: Array, missing: Array | None) -> Array:
        stored = np.array(values, self.grid.dtype).view(self.dtype)
        if missing is not None and self.marker is not None:
            stored[missing] = self.marker
        return stored


def make_arrays(
    dataset: Dataset, wanted: list[str], abilities: Abilities, barred: Mapping[str, Array], reencode: bool
) -> list[ZarrArray]:
    """Raises Misfits unless all that does not fit may be stored anew."""

    def array_of(path: str, **options: Any) -> ZarrArray:
        return ZarrArray(dataset, path, make_grid(dataset.variables[path], abilities, **options), barred)

    arrays = [array_of(path) for path in wanted]
    if not reencode and (misfits := [misfit for array in arrays if (misfit := array.misfit())]):
        raise Misfits(misfits)
    return [array_of(a.path, keep_packing=False) if reencode and a.loses_values() else a for a in arrays]


def dimension_names(arrays: list[ZarrArray]) -> list[list[str]]:
    """For each array, as they are called in its group."""
    members: dict[str, list[Variable]] = {}
    for array in arrays:
        members.setdefault(paths.parent(array.path), []).append(array.grid.variable)
    names = {group: naming.dimension_names(variables) for group, variables in members.items()}
    return [[names[paths.parent(array.path)][dim] for dim in array.grid.variable.dims] for array in arrays]
