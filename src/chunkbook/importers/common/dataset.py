"""From Zarr's metadata documents, and the references to each array's chunks, to a dataset."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from chunkbook.edit.cutting import compact
from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.importers.common.arrays import ZarrArray
from chunkbook.importers.common.coordinates import with_coordinates_read
from chunkbook.importers.common.hierarchy import Documents, StoreDimensions, find_nodes, parse_array
from chunkbook.importers.common.pieces import NO_SOURCE, to_pieces
from chunkbook.importers.common.references import ChunkReferences
from chunkbook.importers.common.sources import StoreSources
from chunkbook.importers.common.strings import read_strings
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset, Encoding, Report, Variable
from chunkbook.model.layout import value_dtype
from chunkbook.model.lazy import Lazy

_LONE_ARRAY = "/data"
"""The variable of a store that is one array, with no group around it."""
_CAUSES_SHOWN = 3


def make_dataset(store: str, documents: Documents, find_references: Callable[[ZarrArray], ChunkReferences]) -> Dataset:
    """Return the dataset that the documents of the store at a location describe.

    `find_references` says where an array's chunks are. An array that cannot be read is left out, and is named in the
    dataset's report with the cause. If that leaves none, a FormatError is raised.
    """
    groups, prefixes = find_nodes(documents)
    if not prefixes:
        raise FormatError("it describes no Zarr array")
    dimensions = StoreDimensions({paths.absolute(prefix) for prefix in prefixes})
    maker = _VariableMaker(store)
    variables = {}
    unsupported = {}
    for prefix in prefixes:
        path = paths.absolute(prefix) if prefix else _LONE_ARRAY
        try:
            array = parse_array(documents, prefix)
            dims = dimensions.of_array(array, paths.parent(path))
            variables[path] = maker.variable(array, dims, find_references(array))
        except UnsupportedError as error:
            unsupported[path] = str(error)
    if not variables:
        causes = [f"{paths.shown(path)!r}: {cause}" for path, cause in unsupported.items()]
        raise FormatError("; ".join(causes[:_CAUSES_SHOWN]))

    dataset = Dataset(
        groups=groups,
        variables=variables,
        sources=maker.store_sources.sources,
        chunks=maker.chunk_table(),
        report=Report(unsupported=unsupported),
    )
    return compact(with_coordinates_read(dataset))


class _VariableMaker:
    """Makes variables whose pieces all refer to one list of sources and one chunk table."""

    def __init__(self, store: str) -> None:
        self.store_sources = StoreSources(store)
        self._tables = [np.empty((0, 3), np.int64)]
        self._row_count = 0

    def variable(self, array: ZarrArray, dims: tuple[str, ...], references: ChunkReferences) -> Variable:
        rows = self.store_sources.locate_chunks(array, references)
        variable = Variable(dims, array.shape, Encoding(value_dtype(array.layout.dtype)), array.attrs)
        if array.text_codec:
            return replace(variable, values=read_strings(array, rows, self.store_sources.sources))
        pieces, table = to_pieces(array.shape, array.chunks, rows, first_row=self._row_count)
        pieces.source[pieces.source == NO_SOURCE] = self.store_sources.placeholder()
        self._tables.append(table)
        self._row_count += len(table)
        return replace(variable, pieces=Lazy(pieces), layouts=(array.layout,))

    def chunk_table(self) -> Array:
        return np.concatenate(self._tables)
