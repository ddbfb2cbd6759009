"""The attributes that differ among the files. The dataset cannot carry them, so the recipe keeps each file's own."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from chunkbook.cf.valid_ranges import VALID_RANGE_ATTRS
from chunkbook.combine.attributes import merge_columns
from chunkbook.combine.collection import Collection
from chunkbook.model.dataset import Dataset, FileAttrs
from chunkbook.model.mends import format_attr_value
from chunkbook.model.part import Part
from chunkbook.model.sharing import AttrColumns


def varying_file_attrs(collection: Collection) -> FileAttrs:
    """Return each source's value of every attribute that is not the same in all the files."""
    inherited = {part: _attrs_in_recipe(each.origin) for part, each in enumerate(collection.parts) if _is_recipe(each)}
    columns: dict[tuple[str, str], list[str]] = {}
    for owner, parts, all_attrs in _attrs_by_owner(collection, has_recipes=bool(inherited)):
        kept, names = merge_columns(all_attrs)
        if "scale_factor" in names or "add_offset" in names:  # equal stored numbers then stand for other values
            names += [name for name in VALID_RANGE_ATTRS if name in kept]
        names += [name for of_recipe in inherited.values() for path, name in of_recipe if path == owner]
        position_of_source = _position_of_each_source(collection, parts) if names else []
        for name in dict.fromkeys(names):
            texts = [*_as_texts(name, all_attrs.column(name)), ""]
            column = columns[owner, name] = [texts[position] for position in position_of_source]
            for part, of_recipe in inherited.items():
                if (owner, name) in of_recipe:
                    sources = _source_numbers(collection, part)
                    column[sources.start : sources.stop] = of_recipe[owner, name]
    return columns


def _position_of_each_source(collection: Collection, parts: Sequence[int]) -> list[int]:
    """Return where the part of each source stands in `parts`, or the position after the last if it is not there."""
    position_of_part = np.full(len(collection.parts), len(parts))
    position_of_part[parts] = np.arange(len(parts))
    return position_of_part[collection.table.part_of_source].tolist()


def _is_recipe(part: Part) -> bool:
    return isinstance(part.origin, Dataset)


def _source_numbers(collection: Collection, part: int) -> range:
    origin = collection.parts[part].origin
    first = int(collection.table.first_source[part])
    return range(first, first + (len(origin.sources) if isinstance(origin, Dataset) else 1))


def _attrs_in_recipe(origin: object) -> FileAttrs:
    return origin.file_attrs.get() if isinstance(origin, Dataset) and origin.file_attrs else {}


def _attrs_by_owner(collection: Collection, has_recipes: bool) -> Iterator[tuple[str, Sequence[int], AttrColumns]]:
    """Yield the path of each group and variable, the parts that have it, and its attributes in each of them."""
    for path, group in collection.groups.items():
        yield path, group.parts, group.attrs
    for path, fragments in collection.variables.items():
        if has_recipes or AttrColumns([header.attrs for header in fragments.distinct_headers]).unshared_names():
            yield path, fragments.parts, AttrColumns([header.attrs for header in fragments.headers])


def _as_texts(name: str, values: Sequence[Any]) -> list[str]:
    """Return one attribute of each file as text. Files often share the very object, which is then spelled once."""
    texts = []
    last, text = None, ""
    for value in values:
        if value is not last:
            last, text = value, format_attr_value(name, value)
        texts.append(text)
    return texts
