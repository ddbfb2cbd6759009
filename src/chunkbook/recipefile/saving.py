"""Writing a dataset as a recipe file."""

import json
from collections.abc import Generator
from contextlib import closing

from msgspec import UNSET

from chunkbook.errors import ChunkbookError, SourceError
from chunkbook.model.dataset import Assumptions, Dataset, Variable
from chunkbook.model.options import Origin
from chunkbook.recipefile import names, tables
from chunkbook.recipefile.archive import Archive, write_archive
from chunkbook.recipefile.build_record import build_to_spec, options_to_spec, report_to_spec
from chunkbook.recipefile.layouts import layout_to_spec
from chunkbook.recipefile.requirements import reader_requirements
from chunkbook.recipefile.schema import (
    ChunkTableSpec,
    DimensionSpec,
    GroupSpec,
    LazySpec,
    PieceRowsSpec,
    RecipeSpec,
    TimeSpec,
    VariableSpec,
    to_json_values,
)
from chunkbook.recipefile.values import attrs_to_spec, type_to_spec
from chunkbook.storage.write.atomic import write_atomically


def save(dataset: Dataset, origin: Origin | None, path: str, overwrite: bool) -> int:
    """Write a dataset to a path or a bucket's URL, whole or not at all, and return the size of the file.

    `origin` says how the dataset was built. A recipe without one can be read, but not updated.
    """
    try:
        with write_atomically(path, overwrite) as file, closing(_members(dataset, origin, path)) as members:
            write_archive(file, members)
            return file.tell()
    except UnicodeEncodeError as error:
        cause = f"{error.object!r} is not valid Unicode, so a recipe cannot hold it"
        raise ChunkbookError(f"{cause}\nRename it.") from error


def holds(path: str, dataset: Dataset, origin: Origin | None) -> bool:
    """Return whether the recipe at `path` has just the contents that `save` would give it."""
    archive = Archive(path)
    try:
        return all(name in archive and archive.read(name) == data for name, data in _members(dataset, origin, path))
    except (SourceError, UnicodeEncodeError):  # saving mends a damaged member, and explains a bad name
        return False


def _members(dataset: Dataset, origin: Origin | None, path: str) -> Generator[tuple[str, bytes], None, None]:
    """Yield each member's name and bytes. What opening needs comes last, where one read of the end finds it."""
    yield from tables.dump_chunks(dataset.chunks)
    if dataset.file_attrs:
        yield names.FILE_ATTRS, tables.dump_file_attrs(dataset.file_attrs.get())
    if origin:
        if origin.files:
            yield names.FILES, tables.dump_files(origin.files.get(), path)
        if origin.indexes:
            yield names.INDEXES, origin.indexes.get()
        yield names.INPUTS, tables.dump_inputs(origin.inputs.get(), path)
    yield names.SOURCES, tables.dump_sources(dataset.sources, path)
    if dataset.assumptions:
        yield names.ANCHORS, tables.dump_sources(dataset.assumptions.anchors, path)

    variables = dataset.variables.values()
    pieces = [variable.pieces.get() for variable in variables if variable.pieces is not None]
    yield names.PIECES, tables.dump_pieces(pieces)
    arrays = [variable.values for variable in variables if variable.values is not None]
    yield names.VALUES, tables.dump_values(arrays)

    # Unlike msgspec, the json module can spell the name of a skipped file that is not valid Unicode.
    document = to_json_values(_recipe_spec(dataset, origin, path))
    yield names.DOCUMENT, json.dumps(document, allow_nan=False, separators=(",", ":")).encode()


def _recipe_spec(dataset: Dataset, origin: Origin | None, path: str) -> RecipeSpec:
    dimensions = {
        dim: DimensionSpec(size=size, unlimited=dim in dataset.unlimited) for dim, size in dataset.sizes().items()
    }
    requires = reader_requirements(dataset)
    return RecipeSpec(
        version=2 if requires else 1,
        requires=requires or UNSET,
        groups={group: GroupSpec(attributes=attrs_to_spec(attrs)) for group, attrs in dataset.groups.items()},
        dimensions=dimensions,
        variables=_variable_specs(dataset),
        sources=len(dataset.sources),
        chunks=ChunkTableSpec(rows=len(dataset.chunks), part_rows=tables.PART_ROWS),
        report=report_to_spec(dataset.report, path),
        lazy=_lazy_spec(dataset.assumptions) if dataset.assumptions else None,
        build=build_to_spec(origin) if origin else None,
    )


def _variable_specs(dataset: Dataset) -> dict[str, VariableSpec]:
    """Describe each variable, with its rows in the table of values or of pieces. Both follow the variables' order."""
    specs = {}
    next_value_row = 0
    next_piece_row = 0
    for path, variable in dataset.variables.items():
        spec = VariableSpec(
            dimensions=variable.dims,
            type=type_to_spec(variable.encoding.dtype),
            attributes=attrs_to_spec(variable.attrs),
            enum=dict(variable.enum),
        )
        if variable.pieces is None:
            spec.values = next_value_row
            next_value_row += 1
        else:
            pieces = variable.pieces.get()
            spec.pieces = PieceRowsSpec(first=next_piece_row, count=pieces.size, rank=pieces.rank)
            spec.layouts = [layout_to_spec(layout) for layout in variable.layouts]
            spec.unpack = variable.encoding.unpack
            spec.gaps = variable.has_gaps
            spec.blocks = variable.blocks
            spec.time = _time_spec(variable)
            next_piece_row += pieces.size
        specs[path] = spec
    return specs


def _time_spec(variable: Variable) -> TimeSpec | None:
    if not variable.encoding.time_units:
        return None
    return TimeSpec(units=variable.encoding.time_units, calendar=variable.encoding.calendar)


def _lazy_spec(assumptions: Assumptions) -> LazySpec:
    return LazySpec(
        anchors=len(assumptions.anchors),
        name=assumptions.name,
        step=(assumptions.step.months, assumptions.step.seconds),
        options=options_to_spec(assumptions.options),
    )
