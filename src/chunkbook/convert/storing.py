"""What a variable's values are stored as: unchanged, unpacked or packed anew."""

import re
from collections.abc import Sequence
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from chunkbook.cf import naming, times
from chunkbook.cf.packing import physical, unpacked_dtype
from chunkbook.errors import ChunkbookError, UsageError
from chunkbook.model import paths
from chunkbook.model.attrs import Array, Attrs
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.model.layout import IN_STORED_UNITS, PACKING_ATTRS, Packing

KEEP = "keep"
_PACK = re.compile(r"(?:(?P<name>.+)=)?(?:keep|(?P<type>u?int(?:8|16|32)):(?P<scale>[^:]+)(?::(?P<offset>[^:]+))?)")


class Pack(NamedTuple):
    dtype: np.dtype[Any]
    scale: float
    offset: float

    @property
    def fill(self) -> int:
        limits = np.iinfo(self.dtype)
        return limits.min or limits.max

    @property
    def usable(self) -> tuple[int, int]:
        """The lowest and highest count, leaving out the fill."""
        limits = np.iinfo(self.dtype)
        return limits.min + (limits.min < 0), limits.max - (limits.min == 0)


class Overflow(ChunkbookError):
    def __init__(self, cell: Sequence[int], value: float, path: str = "") -> None:
        super().__init__(cell, value, path)
        self.cell, self.value, self.path = cell, value, path


class Storing(NamedTuple):
    dtype: np.dtype[Any]
    attrs: Attrs
    source_attrs: Attrs | None = None
    """Set if the source's packing is undone first."""
    pack: Pack | None = None

    def convert(self, values: Array) -> tuple[Array, float]:
        """The values to store, and the largest error made."""
        if self.source_attrs is None:
            return values, 0.0
        values = physical(values, self.source_attrs, mask=True)
        if self.pack is None:
            return values, 0.0
        dtype, scale, offset = self.pack
        (lowest, highest), missing = self.pack.usable, np.isnan(values)
        with np.errstate(invalid="ignore", over="ignore"):
            counts = np.array(values, np.float64, ndmin=1)
            counts -= offset
            counts /= scale
            np.rint(counts, out=counts)
            if (outside := (counts < lowest) | (counts > highest)).any():
                cell = np.unravel_index(outside.argmax(), values.shape)
                raise Overflow(list(map(int, cell)), float(values[cell]))
            packed = counts.astype(dtype).reshape(values.shape)
        packed[missing] = self.pack.fill
        counts *= scale
        counts += offset
        counts -= values
        return packed, float(np.fmax.reduce(np.abs(counts, out=counts), axis=None, initial=0.0))


def parse_packs(specs: Sequence[str], dataset: Dataset, data: Sequence[str]) -> dict[str, Pack | str]:
    """How each variable is to be packed. One that is named overrides what is said of all."""
    packs: dict[str, Pack | str] = {}
    real = [path for path, variable in dataset.variables.items() if _is_real(variable)]
    for spec in sorted(specs, key=lambda spec: "=" in spec):
        try:
            match = _PACK.fullmatch(spec)
            pack = (
                match
                and match["type"]
                and Pack(np.dtype(match["type"]), float(match["scale"]), float(match["offset"] or 0))
            )
        except ValueError:
            match = None
        if not match or (pack and not (pack.scale > 0 and isfinite(pack.scale + pack.offset))):
            raise UsageError(
                f"--pack cannot be {spec!r}\nUse TYPE:SCALE or TYPE:SCALE:OFFSET as in int16:0.0001, or keep; "
                "put NAME= before it for one variable."
            )
        chosen = naming.matching(real, [match["name"]]) if match["name"] else set(real) & set(data) if pack else real
        if not chosen and pack:
            names = ", ".join(map(paths.shown, real)) or "none"
            raise UsageError(f"--pack: {spec!r} fits no variable\nThose with fractional values are: {names}.")
        packs |= dict.fromkeys(chosen, pack or KEEP)
    return packs


def storing_of(variable: Variable, pack: Pack | str | None) -> Storing:
    dtype, packing = variable.encoding.dtype, Packing(variable.attrs)
    if pack == KEEP or (pack is None and _survives_json(dtype, packing)):
        return Storing(dtype, variable.attrs)
    attrs = {name: value for name, value in variable.attrs.items() if name not in PACKING_ATTRS + IN_STORED_UNITS}
    if not isinstance(pack, Pack):
        unpacked = unpacked_dtype(dtype, packing)
        return Storing(unpacked, {**attrs, "_FillValue": unpacked.type(np.nan)}, variable.attrs)
    attrs |= {"scale_factor": np.float64(pack.scale), "add_offset": np.float64(pack.offset)}
    return Storing(pack.dtype, {**attrs, "_FillValue": pack.dtype.type(pack.fill)}, variable.attrs, pack)


def _is_real(variable: Variable) -> bool:
    packing, kind = Packing(variable.attrs), variable.encoding.dtype.kind
    return (
        (kind == "f" or (kind in "iu" and packing.is_scaled))
        and packing.is_usable
        and not times.is_time(variable.attrs)
    )


def _survives_json(dtype: np.dtype[Any], packing: Packing) -> bool:
    """Zarr's attributes have no float32. With such a scale xarray would decode to other numbers than here."""
    if dtype.kind not in "iuf" or not packing.is_scaled or not packing.is_usable:
        return True
    if unpacked_dtype(dtype, packing) == np.float64:
        return True
    if dtype.kind == "f" or dtype.itemsize > 2:
        return dtype == np.float32 and (packing.attrs.get("scale_factor"), packing.attrs.get("add_offset", 0)) == (1, 0)
    every = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)
    widened = {k: np.float64(v) if k in ("scale_factor", "add_offset") else v for k, v in packing.attrs.items()}
    return np.array_equal(physical(every, packing.attrs), physical(every, widened), equal_nan=True)
