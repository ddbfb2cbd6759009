"""What the recipe under an update knows already, which spares reading its files again."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from chunkbook import formats
from chunkbook.building.since import Settled
from chunkbook.model.dataset import Dataset
from chunkbook.model.options import Options, Origin
from chunkbook.model.part import Part, sidecar_checksum
from chunkbook.model.source import Source
from chunkbook.recipefile.indexes import load_indexes


@dataclass(frozen=True)
class Earlier:
    """What the recipe under an update knows already."""

    files: Set[str] = frozenset()
    """The files that it refers to."""
    indexed: Set[str] = frozenset()
    """Those of them that have been read, which is all of them unless the recipe is lazy."""
    indexes: Mapping[str, Part] = field(default_factory=dict)
    """The indexes that it kept, by location. A file that has one is read again only if it has changed."""
    settled: Settled | None = None
    """What is not to be looked at."""
    new_mends: Options | None = None
    """The `attrs` and `units` that the update adds, if any."""
    parts: Sequence[Part] = ()
    """All the indexes that it kept, also those that are of no further use."""

    def with_other_sidecars(self, parts: Sequence[Part]) -> set[str]:
        """Return the sources of those of these new indexes whose sidecars are not what they were."""
        if not any(part.context for part in [*self.parts, *parts]):
            return set()
        before = {part.location: sidecar_checksum(part) for part in self.parts}
        return {
            part.origin.location
            for part in parts
            if isinstance(part.origin, Source) and before.get(part.location) not in (None, sidecar_checksum(part))
        }


def what_is_known(old: Dataset, origin: Origin, settled: Settled | None) -> Earlier:
    """Return what a recipe with this dataset and origin knows."""
    sources = [source.location for source in old.sources]
    if old.assumptions:
        return Earlier(frozenset(sources), indexed=frozenset(source.location for source in old.assumptions.anchors))
    files = origin.files.get() if origin.files else sources
    parts = load_indexes(origin.indexes.get(), files, old) if origin.indexes else []
    unseen = settled.files if settled else ()
    indexes = {
        part.location: part for part in parts if part.location in unseen or _stamp_vouches_for_index(part.origin)
    }
    if not origin.files:  # a source that was never parsed came through some other input
        files = [source.location for source in old.sources if source.kind]
    known = dict.fromkeys(files).keys()  # a set that keeps their order, from which they are quickly sorted
    return Earlier(known, indexed=known, indexes=indexes, settled=settled, parts=parts)


def _stamp_vouches_for_index(source: Source | Dataset) -> bool:
    """Return whether an unchanged file has an unchanged index. That is not so if a second file describes it."""
    return isinstance(source, Source) and bool(source.kind) and not formats.has_sidecar(source.kind)


def under_mends(earlier: Earlier, stored: Options, options: Options) -> Earlier:
    """Return what still holds with the mends of `options`. An index has the `stored` ones applied to it."""
    if bool(options.forecast) != bool(stored.forecast):  # a forecast also keeps the variables that date it
        earlier = replace(earlier, indexes={})
    if (options.attrs, options.units) == (stored.attrs, stored.units):
        return earlier
    attrs = tuple(spec for spec in options.attrs if spec not in stored.attrs)
    units = tuple(spec for spec in options.units if spec not in stored.units)
    return replace(earlier, indexes={}, new_mends=Options(attrs=attrs, units=units))
