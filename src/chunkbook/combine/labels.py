"""A coordinate across all parts, as ranks: equal values, up to rounding noise, get the same rank."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import physical
from chunkbook.combine.collection import Collection
from chunkbook.combine.forms import presented, unify
from chunkbook.combine.placing import hold
from chunkbook.model.attrs import Array, Attrs, is_number, text
from chunkbook.model.dataset import Encoding
from chunkbook.model.index import Header

_OF_SPACING = 1e-3
"""Values this close, as a share of the distance to their neighbours, differ by rounding alone."""
_UNWRITTEN = 9.969209968386869e36
"""netCDF's default fill for floats, which a step has that was never written."""
_TIME_NOISE = 10_000
"""Nanoseconds. Float days from a distant epoch are no finer."""


@dataclass(frozen=True, eq=False)
class Labels:
    path: str
    attrs: Attrs
    variant: Array
    """Per part, which sequence of ranks it has; -1 if it lacks the coordinate."""
    ranks: Array
    """Of all variants, one after another."""
    offsets: Array
    values: Array
    """Per rank."""
    missing: Array
    """Per rank, whether it is a fill value."""
    has_noise: bool

    def of(self, variant: int) -> Array:
        return self.ranks[self.offsets[variant] : self.offsets[variant + 1]]

    @cached_property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    @cached_property
    def owner(self) -> Array:
        """The variant of each entry of `ranks`."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @cached_property
    def extents(self) -> tuple[Array, Array]:
        """The lowest and highest rank of each variant that has any."""
        heads = self.offsets[:-1][self.lengths > 0]
        return np.minimum.reduceat(self.ranks, heads), np.maximum.reduceat(self.ranks, heads)

    @cached_property
    def repeats(self) -> bool:
        """Whether a value occurs twice in one part."""
        return len(np.unique(self.owner * len(self.values) + self.ranks)) < len(self.ranks)

    @cached_property
    def differs(self) -> bool:
        """Whether the parts hold different values, and not just the same ones in another order."""
        if len(self.lengths) == 1:
            return False
        if self.repeats:
            return len(self.lengths) > 2 or not np.array_equal(self.of(0), self.of(1)[::-1])
        return bool((self.lengths != len(self.values)).any())

    @property
    def is_time(self) -> bool:
        return times.is_time(self.attrs)

    def shown(self, rank: int) -> str:
        value = self.values[rank]
        if self.is_time and value == value and value != times.NOT_A_TIME:
            return times.format_time(value.item(), text(self.attrs, "units"), times.calendar_of(self.attrs))
        return f"{value:.10g}" if self.values.dtype.kind == "f" else str(value)


def read_labels(collection: Collection, path: str) -> Labels:
    members = collection.members[path]
    hold(collection, members)
    encoding, attrs, _ = unify(collection, members)
    # Parts with the same bytes share one array, so a fixed coordinate is looked at once.
    keys = list(zip(members.headers, map(id, members.values), strict=True))
    one_each = {key: n for n, key in enumerate(keys)}
    arrays = [presented(collection, members, n, encoding).ravel() for n in one_each.values()]
    offsets = np.cumsum([0, *map(len, arrays)])
    values = np.concatenate(arrays).astype(encoding.dtype if encoding.dtype.kind in "iuf" else str)
    missing = _is_missing(values, encoding, attrs)
    values = physical(values, attrs)

    distinct, ranks = np.unique(values, return_inverse=True)
    exact = len(distinct)
    if len(arrays) > 1 and exact > 1 and (values.dtype.kind == "f" or encoding.time_units):
        owner = np.repeat(np.arange(len(arrays)), np.diff(offsets))
        with np.errstate(invalid="ignore", over="ignore"):
            spacing = _spacing(values, owner)
            if not times.is_time(attrs):
                noise = _rounding(values, owner, spacing)
                distinct, ranks = _merge_noise(distinct, ranks, noise, noise, is_time=False)
            elif encoding.time_units or len({header.layout.dtype.itemsize for header in members.distinct}) > 1:
                each = [_time_noise(members.headers[n], members.values[n], encoding) for n in one_each.values()]
                distinct, ranks = _merge_noise(distinct, ranks, np.concatenate(each), spacing / 4, is_time=True)
            else:
                noise = 4 * np.spacing(np.abs(values.astype(float)))
                distinct, ranks = _merge_noise(distinct, ranks, noise, spacing / 4, is_time=True)

    variants: dict[bytes, int] = {}
    bounds = offsets.tolist()
    numbered = {
        key: variants.setdefault(ranks[bounds[n] : bounds[n + 1]].tobytes(), len(variants))
        for n, key in enumerate(one_each)
    }
    variant = np.full(len(collection.parts), -1)
    variant[members.parts] = [numbered[key] for key in keys]
    joined = np.frombuffer(b"".join(variants), ranks.dtype)
    starts = np.cumsum([0, *map(len, variants)]) // ranks.itemsize
    unusable = np.bincount(ranks[missing], minlength=len(distinct)) > 0
    return Labels(path, attrs, variant, joined, starts, distinct, unusable, len(distinct) < exact)


def _is_missing(values: Array, encoding: Encoding, attrs: Attrs) -> Array:
    if values.dtype.kind not in "iuf":
        return np.zeros(values.shape, bool)
    if encoding.time_units:
        return values == times.NOT_A_TIME
    missing = values != values
    for name in ("_FillValue", "missing_value"):
        if is_number(attrs.get(name)):
            missing |= np.isin(values, attrs[name])
    if values.dtype.kind == "f" and values.dtype.itemsize > 2:
        missing |= values == _UNWRITTEN
    return missing


def _time_noise(header: Header, stored: Array | None, encoding: Encoding) -> Array:
    """How far a time may be from the instant that was meant, in the common units."""
    assert stored is not None
    tick = times.parse_units(encoding.time_units, encoding.calendar).tick if encoding.time_units else 0
    noise = np.full(stored.size, _TIME_NOISE / tick if tick else 0.0)
    if stored.dtype.kind != "f" or header.layout.packing.is_scaled:
        return noise
    ulps = np.spacing(np.abs(stored.ravel())).astype(float) * (4 if stored.dtype.itemsize == 8 else 0.51)
    own_tick = times.parse_units(header.attrs["units"], encoding.calendar).tick if tick else 0
    return np.maximum(noise, ulps * (own_tick / tick if tick else 1))


def _spacing(values: Array, owner: Array) -> Array:
    """From each value to its nearest neighbour in the same file."""
    order, spacing = np.lexsort((values, owner)), np.empty(len(values))
    gaps = np.where(np.diff(owner[order]) == 0, np.diff(values[order]).astype(float), np.inf)
    spacing[order] = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    return spacing


def _rounding(values: Array, owner: Array, spacing: Array) -> Array:
    """How far each float may lie from another file's and still be the same."""
    single = values.astype(np.float32)
    rounded, noise = 2.0 * np.spacing(np.abs(single)), 4 * np.spacing(np.abs(values.astype(float)))
    # A value may have been through single precision if all of one file's values fit it.
    through_single = (np.bincount(owner, single != values)[np.bincount(owner) > 0] == 0).any()
    # Only a grid's spacing says what precision is meant. That of a list of stations does not.
    widest, narrowest = np.zeros(owner[-1] + 1), np.full(owner[-1] + 1, np.inf)
    np.maximum.at(widest, owner, spacing)
    np.minimum.at(narrowest, owner, spacing)
    is_grid = (widest < 1.05 * narrowest)[owner]
    spaced = np.maximum(_OF_SPACING * spacing * is_grid, np.minimum(rounded * through_single, 0.1 * spacing))
    # With no neighbour to judge by, only a value and its own float32 rounding are the same.
    twins = np.isin(values, single[single != values]) | (np.isin(single, values) & (single != values))
    return np.where(
        np.isfinite(spacing), np.maximum(spaced, noise), np.where(twins & (single % 1 != 0), rounded, noise)
    )


def _merge_noise(distinct: Array, ranks: Array, noise: Array, limit: Array, is_time: bool) -> tuple[Array, Array]:
    """Neighbours are one if they lie within the noise of either, and within the limit of both."""
    loosest, tightest = np.zeros(len(distinct)), np.full(len(distinct), np.inf)
    np.maximum.at(loosest, ranks, np.nan_to_num(noise))
    np.minimum.at(tightest, ranks, np.nan_to_num(limit))
    gaps, whole = np.diff(distinct), (distinct % 1 == 0) & (not is_time)  # whole numbers may be identifiers
    allowed = np.minimum(np.maximum(loosest[1:], loosest[:-1]), np.minimum(tightest[1:], tightest[:-1]))
    begins = np.append(True, ~((gaps > 0) & (gaps <= allowed)) | (whole[1:] & whole[:-1]))
    heads = np.flatnonzero(begins)
    widths = np.maximum.reduceat(distinct, heads) - distinct[heads]
    if (widths > 2 * np.maximum.reduceat(loosest, heads)).any():  # a steady drift is not noise
        return distinct, ranks
    return distinct[heads], (np.cumsum(begins) - 1)[ranks]
