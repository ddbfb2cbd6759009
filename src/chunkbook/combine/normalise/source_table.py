"""One list of sources and one chunk table for all parts.

The order is a promise to `recipefile.indexes`, which finds each file's source and chunks by it in an update:

- Sources: the files, in the order of the parts. Then the sources of each recipe.
- Chunks: those of the files, variable by variable and within a variable file by file. The variables come in the
  order in which they first occur in a file. Then the chunks of each recipe, and last any trimmed GRIB tables.
"""

from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from chunkbook.combine.collection import Fragments, SourceTable
from chunkbook.model.attrs import Array
from chunkbook.model.dataset import Dataset
from chunkbook.model.index import NOWHERE, Header, Strided
from chunkbook.model.part import Part
from chunkbook.model.sharing import Blank, Filled, runs, templates_of
from chunkbook.model.source import Source


class _Run(NamedTuple):
    """Consecutive parts that store the same variables in the same way, but for the rows of their chunk tables."""

    length: int
    are_files: bool
    headers: Mapping[str, Header]
    template: Mapping[str, Any]
    own: Array
    """What fills the template's blanks, part by part."""


def _runs(parts: Sequence[Part]) -> Iterator[_Run]:
    templates = templates_of([part.storage for part in parts])
    for span in runs([part.headers for part in parts], templates):
        run = parts[span]
        own = np.array([part.storage.own for part in run if type(part.storage) is Filled])
        yield _Run(len(run), isinstance(run[0].origin, Source), run[0].headers, templates[span.start], own)


def number_sources(
    parts: Sequence[Part], variables: Mapping[str, Fragments]
) -> tuple[SourceTable, dict[str, Fragments]]:
    """Return the table of all parts, and the variables with the `bases` that they have in it."""
    sources: list[Source] = []
    first_source = [0] * len(parts)
    part_of_source = []
    for number, part in enumerate(parts):
        if isinstance(part.origin, Source):
            part_of_source.append(number)
            first_source[number] = len(sources)
            sources.append(part.origin)

    all_runs = list(_runs(parts))
    paths_in_files = chain.from_iterable(run.headers for run in all_runs if run.are_files)
    runs_by_path: dict[str, list[_Run]] = {path: [] for path in dict.fromkeys(chain(paths_in_files, variables))}
    for run in all_runs:
        for path in run.headers:
            runs_by_path[path].append(run)
    tables = [np.empty((0, 3), np.int64)]
    row_count = 0
    located = dict(variables)
    for path, with_path in runs_by_path.items():
        bases = array("q")  # a list would hold an object for each number
        for run in with_path:
            storage = run.template[path]
            if isinstance(storage, Blank | np.ndarray):
                rows = run.own[:, storage.at] if isinstance(storage, Blank) else [storage] * run.length
                bases.frombytes((row_count + len(rows[0]) * np.arange(run.length, dtype=np.int64)).tobytes())
                tables.append(np.reshape(rows, (-1, 3)) if run.length > 1 else rows[0])
                row_count += len(tables[-1])
            else:
                bases.extend([storage.offset if isinstance(storage, Strided) else NOWHERE] * run.length)
        located[path] = replace(variables[path], bases=bases)

    first_row = [0] * len(parts)
    for number, part in enumerate(parts):
        if isinstance(part.origin, Dataset):
            first_source[number] = len(sources)
            first_row[number] = row_count
            sources += part.origin.sources
            part_of_source += [number] * len(part.origin.sources)
            tables.append(_all_chunks(part.origin))
            row_count += len(tables[-1])
    return SourceTable(sources, np.concatenate(tables), np.array(first_source), part_of_source, first_row), located


def with_trimmed_chunks(
    table: SourceTable, parsed: Mapping[str, Fragments], presented: Mapping[str, Fragments]
) -> tuple[SourceTable, dict[str, Fragments]]:
    """Give `bases` to the variables of GRIB files, which `presented_parts` has renamed and perhaps trimmed.

    The table keeps the rows of the `parsed` variables, which an update needs. A `presented` variable uses those
    same rows, unless it was trimmed. Its rows are then added at the end.
    """
    base_by_id: dict[int, int] = {}
    for fragments in parsed.values():
        base_by_id.update(zip(map(id, fragments.storage), fragments.bases, strict=True))

    tables = [table.chunks]
    row_count = len(table.chunks)
    located = {}
    for path, fragments in presented.items():
        for storage in fragments.storage:
            if isinstance(storage, np.ndarray) and id(storage) not in base_by_id:
                base_by_id[id(storage)] = row_count
                tables.append(storage)
                row_count += len(storage)
        bases = [base_by_id.get(id(storage), NOWHERE) for storage in fragments.storage]
        located[path] = replace(fragments, bases=bases)
    return table._replace(chunks=np.concatenate(tables)), located


def _all_chunks(dataset: Dataset) -> Array:
    return dataset.chunks[np.arange(len(dataset.chunks))]
