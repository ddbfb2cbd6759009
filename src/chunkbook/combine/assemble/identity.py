"""Refusing files whose attributes say that a variable is another channel, or lies elsewhere, when no axis says so."""

from collections.abc import Hashable, Mapping
from functools import partial

from chunkbook.cf import meanings
from chunkbook.cf.roles import is_geographic, referred
from chunkbook.combine import dim_kinds
from chunkbook.combine.arrange import Arrangement
from chunkbook.combine.collection import Collection, Fragments
from chunkbook.combine.meanings import quoted_attr
from chunkbook.combine.mend_advice import AttrsByPart, attrs_by_part, relabel_advice
from chunkbook.combine.problems import Offer, odd_files, warp_advice
from chunkbook.errors import BuildError
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs


def require_same_identity(arrangement: Arrangement, path: str, varying: list[str]) -> None:
    """Check the data variable at `path`, whose attributes `varying` differ among the files."""
    collection = arrangement.collection
    fragments = collection.variables[path]
    for name in filter(meanings.names_channel, varying):
        if not _has_axis_for_channels(arrangement):
            _require_same_channel(collection, fragments, name)
    if _is_placed_by_attributes_alone(arrangement, fragments):
        for owner in [path, *referred(path, collection.attrs_of(path), "grid_mapping", collection.variables)]:
            if len(collection.variables[owner].distinct_headers) > 1:
                _require_same_transform(collection, path, attrs_by_part(collection.variables[owner]))
        if any(map(meanings.is_geotransform, collection.parts[fragments.parts[0]].groups.get("/", {}))):
            global_attrs = {part: collection.parts[part].groups.get("/", {}) for part in fragments.parts}
            _require_same_transform(collection, path, global_attrs)


def _has_axis_for_channels(arrangement: Arrangement) -> bool:
    """Return whether the files have labels that are neither times nor places, such as the numbers of bands."""
    collection = arrangement.collection
    labelled = [axis.dim for axis in arrangement.joined_axes if axis.coordinate]
    return any(
        not dim_kinds.is_time(collection, dim) and not dim_kinds.is_horizontal(collection, dim) for dim in labelled
    )


def _require_same_channel(collection: Collection, fragments: Fragments, name: str) -> None:
    all_attrs = attrs_by_part(fragments)
    by_header = {header: meanings.channel(name, header.attrs.get(name)) for header in fragments.distinct_headers}
    pairs = list(zip(fragments.parts, fragments.headers, strict=True))
    for topic in dict.fromkeys(topic for stated in by_header.values() for topic in stated):
        kinds = {part: by_header[header][topic] for part, header in pairs if topic in by_header[header]}
        if len(set(kinds.values())) > 1:
            shown = paths.shown(fragments.path)
            offer = Offer("To keep them apart, use", coord={name: f"attr:{shown}/{name}"})
            problem = odd_files(
                collection,
                f"{shown!r} has another {name}",
                kinds,
                describe=partial(_describe, name, all_attrs),
                remedy=relabel_advice(collection, fragments.path, all_attrs, name),
                offers=partial(list, [offer]),
            )
            raise BuildError(problem)


def _is_placed_by_attributes_alone(arrangement: Arrangement, fragments: Fragments) -> bool:
    """Return whether an image is stacked pixel on pixel, with no coordinate by which its place was compared."""
    collection = arrangement.collection
    dims = collection.dims_of(fragments.path)[-2:]
    if len(dims) < 2 or any(dim in collection.variables or arrangement.axes[dim].join for dim in dims):
        return False
    geographic = [path for path in collection.roles.coordinates if is_geographic(collection.attrs_of(path))]
    return all(set(dims).isdisjoint(collection.dims_of(path)) for path in geographic)


def _require_same_transform(collection: Collection, path: str, all_attrs: Mapping[int, Attrs]) -> None:
    for name in filter(meanings.is_geotransform, next(iter(all_attrs.values()))):
        kinds: dict[int, Hashable] = {
            part: meanings.geotransform_key(attrs[name]) for part, attrs in all_attrs.items() if name in attrs
        }
        if len(set(kinds.values())) > 1:
            subject = f"{paths.shown(path)!r} has no coordinates, and by its {name} it lies elsewhere"
            describe = partial(_describe, name, all_attrs)
            raise BuildError(odd_files(collection, subject, kinds, describe=describe, remedy=warp_advice()))


def _describe(name: str, all_attrs: AttrsByPart, part: int) -> str:
    return quoted_attr(name, all_attrs[part])
