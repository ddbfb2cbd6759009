"""A variable's fragments as pieces, each still at its place in its own file."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from math import prod
from typing import NamedTuple

import numpy as np

from chunkbook.codecs import grib
from chunkbook.combine.collection import Collection, Fragments
from chunkbook.combine.time_units import with_time_units
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Encoding, Variable
from chunkbook.model.index import NOWHERE, Header, Strided
from chunkbook.model.layout import Layout, native
from chunkbook.model.lazy import Lazy
from chunkbook.model.pieces import Pieces, concat_pieces, zeroed_pieces
from chunkbook.model.sparse import sparse_pieces

_LENGTH_COLUMN = 1
"""Of the chunk table. A chunk that was never written has the length 0."""


class FragmentPieces(NamedTuple):
    """The pieces of one variable, which remember the fragment that they came from.

    The `source` column of `pieces` holds a tag, and not yet the number of a source. A piece keeps its tag when it
    is cut or moved, and the two arrays below say what each tag stands for.
    """

    pieces: Pieces
    layouts: list[Layout]
    source_of_tag: Array
    fragment_of_tag: Array

    def fragment_numbers(self) -> Array:
        """Return the number of each piece's fragment."""
        return self.fragment_of_tag[self.pieces.source]

    def untagged(self) -> Pieces:
        """Return the pieces as a dataset has them, with the numbers of their sources."""
        return self.pieces._replace(source=self.source_of_tag[self.pieces.source])

    def as_variable(self, header: Header, shape: tuple[int, ...], encoding: Encoding, has_gaps: bool) -> Variable:
        """Return a variable of these pieces, for the collection's reader to read."""
        pieces = Lazy(self.untagged())
        layouts = tuple(self.layouts)
        return Variable(header.dims, shape, encoding, header.attrs, pieces=pieces, layouts=layouts, has_gaps=has_gaps)


class _Batch(NamedTuple):
    """Pieces with the axes of one header. Their `layout` column counts in `layouts`."""

    pieces: Pieces
    layouts: Sequence[Layout]
    fragment_numbers: Array


def source_axes(header: Header, dims: Sequence[str]) -> list[int | None]:
    """Return, for each of `dims`, which of the header's axes it is, or None where the header lacks it."""
    added = len(dims) - len(header.dims)
    if tuple(dims[added:]) == header.dims:  # going by position also keeps apart a dimension that occurs twice
        return [None] * added + list(range(len(header.dims)))
    return [header.dims.index(dim) if dim in header.dims else None for dim in dims]


def stored_pieces(
    collection: Collection, fragments: Fragments, dims: Sequence[str], encoding: Encoding
) -> FragmentPieces:
    """Return the pieces of all fragments, with their axes in the order of `dims`.

    The pieces have not been moved: each fragment starts at the origin. A fragment has one cell on an axis that it
    lacks. If the fragments are in memory, each is one piece that refers to no source.
    """
    rank = _piece_rank(fragments, dims)
    layout_numbers: dict[Layout, int] = {}
    all_pieces = []
    fragment_numbers = []
    for header, numbers in fragments.numbers_by_header.items():
        for batch in _batches(collection, fragments, header, numbers):
            pieces, layouts = _with_dims(batch, header, dims, rank)
            if encoding.time_units:
                layouts = [with_time_units(layout, header) for layout in layouts]
            renumbered = [layout_numbers.setdefault(layout, len(layout_numbers)) for layout in layouts]
            all_pieces.append(pieces._replace(layout=np.array(renumbered, np.int64)[pieces.layout]))
            fragment_numbers.append(batch.fragment_numbers)

    pieces = concat_pieces(all_pieces)
    tagged = pieces._replace(source=np.arange(pieces.size))
    if not tagged.count.all():  # a file with no records, for example
        tagged = tagged.take(tagged.count.min(axis=1) > 0)
    return FragmentPieces(tagged, list(layout_numbers), pieces.source, np.concatenate(fragment_numbers))


def with_values(collection: Collection, path: str) -> Collection:
    """Return the collection with all fragments of one variable in memory. This reads those that are not yet."""
    fragments = collection.variables[path]
    if fragments.is_in_memory:
        return collection
    values = list(fragments.values)
    parts = list(collection.parts)
    for number, part in enumerate(fragments.parts):
        if values[number] is None:
            values[number] = array = _read_fragment(collection, fragments.subset([number]))
            parts[part] = replace(parts[part], values={**parts[part].values, path: array})
    return replace(collection, parts=parts).with_variable(replace(fragments, values=values))


def _read_fragment(collection: Collection, fragment: Fragments) -> Array:
    """Read the stored values of a single fragment."""
    header = fragment.headers[0]
    storage = fragment.storage[0]
    if isinstance(storage, Variable):
        encoding = storage.encoding
        has_gaps = storage.has_gaps
    else:
        encoding = Encoding(native(header.layout.dtype))
        has_gaps = False
    pieces = stored_pieces(collection, fragment, header.dims, encoding)
    return collection.reader.whole(pieces.as_variable(header, header.shape, encoding, has_gaps))


def _piece_rank(fragments: Fragments, dims: Sequence[str]) -> int:
    """Return how many axes the pieces need. Those of a recipe may have further ones, which a selection removed."""
    if fragments.is_in_memory:
        return len(dims)
    removed = [variable.pieces.get().rank - len(variable.dims) for variable in fragments.in_recipes if variable.pieces]
    return len(dims) + max(removed, default=0)


def _with_dims(batch: _Batch, header: Header, dims: Sequence[str], rank: int) -> tuple[Pieces, Sequence[Layout]]:
    """Return a batch's pieces and layouts with `rank` axes, the first of which are `dims`."""
    removed_axes = range(len(header.dims), batch.pieces.rank)
    axes = [*source_axes(header, dims), *removed_axes]
    axes += [None] * (rank - len(axes))
    if axes == list(range(batch.pieces.rank)):
        return batch.pieces, batch.layouts
    return batch.pieces.with_axes(axes), [layout.with_axes(axes) for layout in batch.layouts]


def _batches(collection: Collection, fragments: Fragments, header: Header, numbers: Array) -> list[_Batch]:
    """Return the pieces of the fragments with these numbers, all of which have this header."""
    if fragments.is_in_memory:
        return [_Batch(_whole_arrays(len(numbers), header.shape), [header.layout], numbers)]
    if isinstance(fragments.storage[numbers[0]], Variable):
        return [_recipe_batch(collection, fragments, number) for number in numbers.tolist()]

    batch = _file_batch(collection, fragments, header, numbers)
    if header.layout.codecs and header.layout.codecs[0].name == grib.FIELD:
        return [_without_absent_fields(batch, header, collection.table.chunks)]
    if header.packings:
        return _split_by_packing(batch)
    if header.written is not None:
        return [*_split_by_chunk(batch, header), *_padding(batch, header)]
    return [batch, *_padding(batch, header)]


def _split_by_chunk(batch: _Batch, header: Header) -> list[_Batch]:
    """Return a batch for each piece of a sparse array: its written chunks, and the boxes between them."""
    assert header.written is not None and header.layout.chunks is not None
    batches = []
    for source, base, number in zip(batch.pieces.source, batch.pieces.base, batch.fragment_numbers, strict=True):
        pieces = sparse_pieces(header.stored_shape, header.layout.chunks, header.written, base)
        pieces.source[:] = source
        batches.append(_Batch(pieces, batch.layouts, np.full(pieces.size, number)))
    return batches


def _split_by_packing(batch: _Batch) -> list[_Batch]:
    """Return a batch for each run of bands that are scaled alike, given one that has a layout for each band."""
    batches = []
    first_band = 0
    for layout, run in groupby(batch.layouts):
        bands = range(first_band, first_band + len(list(run)))
        batches.append(_Batch(batch.pieces.window(0, bands, first_band), [layout], batch.fragment_numbers))
        first_band = bands.stop
    return batches


def _whole_arrays(count: int, shape: Sequence[int]) -> Pieces:
    """Return `count` pieces that each cover a whole array of this shape. Their other columns are 0."""
    pieces = zeroed_pieces(count, len(shape))
    pieces.count[:] = shape
    pieces.step[:] = 1
    return pieces


def _file_batch(collection: Collection, fragments: Fragments, header: Header, numbers: Array) -> _Batch:
    """Return one piece for each of these fragments, which covers all that its file stores."""
    rank = len(header.dims)
    pieces = _whole_arrays(len(numbers), header.stored_shape)
    pieces.source[:] = collection.table.first_source[fragments.part_numbers[numbers]]
    pieces.base[:] = fragments.base_numbers[numbers]
    is_written = pieces.base != NOWHERE
    if header.layout.chunks is None:
        storages = [fragments.storage[n] for n in numbers.tolist()]
        pieces.strides[:] = [each.strides if isinstance(each, Strided) else (0,) * rank for each in storages]
    elif is_written.any():
        pieces.strides[:] = header.row_strides()
        pieces.rows[is_written] = header.chunk_count()
    array = header.renamed_from or fragments.path
    layouts = [replace(layout, array=array, axes=tuple(range(rank))) for layout in header.layouts]
    return _Batch(pieces, layouts, numbers)


def _recipe_batch(collection: Collection, fragments: Fragments, number: int) -> _Batch:
    """Return the pieces of a recipe's variable, with the collection's numbers for their sources and chunks."""
    variable = fragments.storage[number]
    assert isinstance(variable, Variable) and variable.pieces is not None
    part = fragments.parts[number]
    pieces = variable.pieces.get()
    is_chunked = pieces.rows > 0
    pieces = pieces._replace(
        source=pieces.source + collection.table.first_source[part],
        base=np.where(is_chunked, pieces.base + collection.table.first_row[part], pieces.base),
    )
    return _Batch(pieces, variable.layouts, np.full(pieces.size, number))


def _without_absent_fields(batch: _Batch, header: Header, chunks: Array) -> _Batch:
    """Cut each GRIB file that lacks some fields into a piece for each field that it has.

    The file then claims no place that it has nothing for, and another file may fill it.
    """
    grid_rank = len(header.layout.codecs[0].params)
    stack_shape = header.shape[:-grid_rank]
    rows = batch.pieces.base[:, None] + np.arange(prod(stack_shape))
    is_present = chunks[rows, _LENGTH_COLUMN] > 0
    is_complete = is_present.all(axis=1)
    if is_complete.all():
        return batch

    files, field_numbers = np.nonzero(is_present & ~is_complete[:, None])
    places = np.transpose(np.unravel_index(field_numbers, stack_shape))
    fields = batch.pieces.take(files)
    stack_axes = slice(len(stack_shape))
    fields.start[:, stack_axes] = places
    fields.origin[:, stack_axes] = places
    fields.count[:, stack_axes] = 1
    pieces = concat_pieces([batch.pieces.take(is_complete), fields])
    numbers = np.append(batch.fragment_numbers[is_complete], batch.fragment_numbers[files])
    return _Batch(pieces, batch.layouts, numbers)


def _padding(stored: _Batch, header: Header) -> list[_Batch]:
    """Return pieces of fill values for the records of an unlimited dimension that a variable never got."""
    batches = []
    for axis, (stored_length, length) in enumerate(zip(header.stored_shape, header.shape, strict=True)):
        if stored_length < length:
            pieces = Pieces(*[column.copy() for column in stored.pieces])
            pieces.base[:] = NOWHERE
            pieces.rows[:] = 0
            pieces.strides[:] = 0
            pieces.start[:, axis] = stored_length
            pieces.count[:, axis] = length - stored_length
            pieces.count[:, axis + 1 :] = header.shape[axis + 1 :]
            layout = Layout(header.layout.dtype, fill=header.padding, packing=header.layout.packing)
            batches.append(_Batch(pieces, [layout], stored.fragment_numbers))
    return batches
