"""GRIB files as the join sees them: with the names, groups and dimensions that all of them together need."""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from chunkbook.combine.collection import is_grib
from chunkbook.formats.grib.naming import IDENTITY, Cell, Claim, Traits, group_names, variable_names
from chunkbook.model import paths
from chunkbook.model.attrs import Array, text
from chunkbook.model.index import Header
from chunkbook.model.part import Part

_HEIGHT, _LEVEL = "heightAboveGround", "GRIB_level"
_METRES = re.compile(r"\b(\d+(?:\.\d+)?) ?(?:metres?|m)\b")


class _Group(NamedTuple):
    """One group of one file."""

    number: int
    part: Part
    path: str
    kind: tuple[str, str]
    """Its level type and grid."""
    fields: list[str]
    coordinates: list[str]


def presented_parts(parts: Sequence[Part], wanted_dims: Sequence[str]) -> list[Part]:
    """Parts of other formats come back as they are. `wanted_dims` stay dimensions even with one label."""
    found = {number: _groups(number, part) for number, part in enumerate(parts) if is_grib(part)}
    names = group_names([group.kind for group in groups] for groups in found.values())
    by_name: dict[str, list[_Group]] = {}
    is_flat = len(set(names.values())) == 1
    for groups in found.values():
        for group in groups:
            by_name.setdefault("/" if is_flat else names[group.kind], []).append(_trimmed(group))
    views: dict[int, Any] = {
        # Hashes are kept by variable name, and a name may pass to another variable as files are added.
        n: replace(parts[n], groups={"/": parts[n].groups["/"]}, headers={}, storage={}, values={}, digests={})
        for n in found
    }
    for name, groups in by_name.items():
        _present(name, _without_named_heights(groups, wanted_dims), views, wanted_dims)
    return [views.get(number, part) for number, part in enumerate(parts)]


def _groups(number: int, part: Part) -> list[_Group]:
    fields, coordinates = dict[str, list[str]](), dict[str, list[str]]()
    for path, header in part.headers.items():
        (fields if IDENTITY in header.attrs else coordinates).setdefault(paths.parent(path), []).append(path)
    return [
        _Group(number, part, path, tuple(part.headers[own[0]].attrs[IDENTITY][:2]), own, coordinates.get(path, []))
        for path, own in fields.items()
    ]


def _label_dims(header: Header) -> tuple[str, ...]:
    """A field's dimensions before those of its grid, whose shape the codec holds."""
    return header.dims[: -len(header.layout.codecs[0].params)]


def _table(part: Part, path: str) -> Array:
    """The chunk table, with an axis for each label."""
    header, table = part.headers[path], part.storage[path]
    assert isinstance(table, np.ndarray)
    return table.reshape(*header.shape[: len(_label_dims(header))], 3)


def _used(part: Part, path: str) -> dict[str, Array]:
    """Along each of a field's label dimensions, where it has anything."""
    present = _table(part, path)[..., 1] > 0
    if present.size == 1:
        return dict.fromkeys(_label_dims(part.headers[path]), present.ravel())
    return {
        dim: np.bincount(np.nonzero(present)[axis], minlength=present.shape[axis]) > 0
        for axis, dim in enumerate(_label_dims(part.headers[path]))
    }


def _trimmed(group: _Group) -> _Group:
    """Without the labels that only variables had which --variables or --drop left out."""
    part, used = group.part, dict[str, Any]()
    for path in group.fields:
        for dim, mask in _used(part, path).items():
            used[dim] = used.get(dim, False) | mask
    if all(mask.all() for mask in used.values()):
        return group
    headers, storage, values = dict(part.headers), dict(part.storage), dict(part.values)
    for path in (*group.fields, *group.coordinates):
        header = headers[path]
        if not used.keys().isdisjoint(header.dims):
            cut = values[path] if path in values else _table(part, path)
            for axis, dim in enumerate(header.dims):
                cut = cut.compress(used[dim], axis) if dim in used else cut
            shape = [int(used[d].sum()) if d in used else n for d, n in zip(header.dims, header.shape, strict=True)]
            headers[path] = replace(header, shape=tuple(shape))
            if path in values:
                values[path] = cut
            else:
                storage[path] = cut.reshape(-1, 3)
    return group._replace(part=replace(part, headers=headers, storage=storage, values=values))


def _without_named_heights(groups: list[_Group], wanted_dims: Sequence[str]) -> list[_Group]:
    """Among several heights, a parameter that names its own, such as 2 metre temperature, needs no axis for it."""
    if any(group.kind[0] != _HEIGHT for group in groups) or _HEIGHT in map(paths.leaf, wanted_dims):
        return groups
    heights: dict[str, set[float]] = {}
    for group in groups:
        for path in group.fields:
            header = group.part.headers[path]
            if (dim := _label_dims(header)[-1]) not in group.part.values:  # dropped or renamed
                return groups
            heights.setdefault(_long_name(header), set()).update(
                group.part.values[dim][_used(group.part, path)[dim]].tolist()
            )
    stated = {name: float(match[1]) for name in heights if (match := _METRES.search(name))}
    named = {name: height for name, height in stated.items() if heights[name] == {height}}
    if not named or len(set().union(*heights.values())) == 1:
        return groups
    lowered = cache(_at_height)
    return [_trimmed(_at_heights(group, named, lowered)) for group in groups]


def _long_name(header: Header) -> str:
    return text(header.attrs, "GRIB_name")


def _at_heights(group: _Group, named: dict[str, float], lowered: Callable[[Header, float], Header]) -> _Group:
    part = group.part
    headers, storage = dict(part.headers), dict(part.storage)
    dim = _label_dims(headers[group.fields[0]])[-1]
    for path in group.fields:
        if (height := named.get(_long_name(headers[path]))) is not None:
            headers[path] = lowered(headers[path], height)
            storage[path] = _table(part, path)[..., part.values[dim].tolist().index(height), :].reshape(-1, 3)
    is_needed = any(dim in headers[path].dims for path in group.fields)
    coordinates = [path for path in group.coordinates if is_needed or path != dim]
    return group._replace(part=replace(part, headers=headers, storage=storage), coordinates=coordinates)


def _at_height(header: Header, height: float) -> Header:
    dim = _label_dims(header)[-1]
    others = " ".join(name for name in header.attrs["coordinates"].split() if name != paths.leaf(dim))
    attrs = {**header.attrs, "coordinates": others, _LEVEL: np.float64(height)}
    return replace(_without(header, {paths.leaf(dim)}), attrs=attrs)


def _present(name: str, groups: list[_Group], views: dict[int, Any], wanted_dims: Sequence[str]) -> None:
    """Add one group of the dataset to the files that have it."""
    labels, members = dict[str, set[float]](), set[str]()
    for group in groups:
        headers = [group.part.headers[path] for path in group.fields]
        members.update(paths.leaf(header.dims[0]) for header in headers if _traits(header).members)
        for dim, length in {d: n for h in headers for d, n in zip(_label_dims(h), h.shape, strict=False)}.items():
            labels.setdefault(paths.leaf(dim), set()).update(_labels(group.part, dim, length))
    wanted = {paths.leaf(dim) for dim in wanted_dims}
    distinct = {group.part.headers[path] for group in groups for path in group.fields}
    if any(_LEVEL in header.attrs for header in distinct):  # as a scalar, the others' height would pass for theirs too
        wanted |= {paths.leaf(_label_dims(header)[-1]) for header in distinct if _LEVEL not in header.attrs}
    single = frozenset(dim for dim, values in labels.items() if len(values) == 1 and dim not in wanted)
    claims = [_claim(group, path) for group in groups for path in group.fields]
    names = iter(variable_names(claims, has_members=any(labels[dim] != {0} or dim not in single for dim in members)))
    moved = cache(partial(_moved, name, single))
    one_grid = len({group.kind for group in groups}) == 1
    for group in groups:
        part, view = group.part, views[group.number]
        view.groups[name] = part.groups[group.path]
        leaves = {path: next(names) for path in group.fields} | {path: paths.leaf(path) for path in group.coordinates}
        for path, leaf in leaves.items():
            if one_grid and group is not groups[0] and path not in group.fields and path not in part.values:
                continue  # latitudes that are known to be the first file's need not be fetched and compared
            new = paths.join(name, leaf)
            view.headers[new], view.storage[new] = (header := moved(part.headers[path])), part.storage[path]
            if (values := part.values.get(path)) is not None:
                view.values[new] = values if values.shape == header.shape else values.reshape(header.shape)


def _labels(part: Part, dim: str, length: int) -> list[Any]:
    return part.values[dim].tolist() if dim in part.values else list(range(length))


def _traits(header: Header) -> Traits:
    return Traits(*header.attrs[IDENTITY][4:])


def _claim(group: _Group, path: str) -> Claim:
    header = group.part.headers[path]
    parsed, plain = header.attrs[IDENTITY][2:4]
    is_own = paths.leaf(path) == parsed and not any(paths.leaf(other) == plain for other in group.coordinates)
    return Claim(
        plain if is_own else paths.leaf(path), _traits(header), partial(_cells, group.part, path), group.number
    )


def _cells(part: Part, path: str) -> Iterator[Cell]:
    header = part.headers[path]
    labels = [_labels(part, dim, length) for dim, length in zip(_label_dims(header), header.shape, strict=False)]
    for index in np.argwhere(_table(part, path)[..., 1]).tolist():
        cell = [0] * (not _traits(header).members) + [along[n] for along, n in zip(labels, index, strict=True)] + [0]
        yield cell[0], cell[1], cell[2], cell[3]


def _moved(group: str, single: frozenset[str], header: Header) -> Header:
    """The header in another group, without the dimensions that have one label."""
    header = _without(header, single)
    dims = tuple(map(paths.leaf, header.dims))
    attrs = {name: value for name, value in header.attrs.items() if name != IDENTITY}
    if "coordinates" in attrs:
        attrs["coordinates"] = " ".join(name for name in attrs["coordinates"].split() if name not in dims)
    return replace(header, dims=tuple(paths.join(group, dim) for dim in dims), attrs=attrs)


def _without(header: Header, dropped: Container[str]) -> Header:
    axes = [axis for axis, dim in enumerate(header.dims) if paths.leaf(dim) not in dropped]
    chunks = header.layout.chunks and tuple(header.layout.chunks[axis] for axis in axes)
    return replace(
        header,
        dims=tuple(header.dims[axis] for axis in axes),
        shape=tuple(header.shape[axis] for axis in axes),
        layout=replace(header.layout, chunks=chunks),
    )
