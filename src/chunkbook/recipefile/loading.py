"""Opening a recipe file. Only its structure and coordinates are read at once, and its tables when they are needed."""

import json
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from chunkbook.errors import FormatError, SourceError
from chunkbook.model.dataset import Assumptions, Dataset, Encoding, Variable
from chunkbook.model.labels import Step
from chunkbook.model.lazy import Lazy
from chunkbook.model.limits import MAX_TABLE_VALUES
from chunkbook.model.options import Origin
from chunkbook.model.source import Stamp
from chunkbook.recipefile import consistency, names, tables
from chunkbook.recipefile.archive import Archive
from chunkbook.recipefile.build_record import edits_from_specs, options_from_spec, report_from_spec
from chunkbook.recipefile.layouts import layout_from_spec
from chunkbook.recipefile.refusals import UnknownCodec, damaged, not_a_recipe, require, too_new
from chunkbook.recipefile.requirements import OVERLAPPING_PIECES, unknown_requirements
from chunkbook.recipefile.schema import (
    FORMAT_VERSION,
    BuildSpec,
    ChunkTableSpec,
    FormatSpec,
    LazySpec,
    RecipeSpec,
    VariableSpec,
    from_json_values,
)
from chunkbook.recipefile.values import attrs_from_spec, load_array, type_from_spec
from chunkbook.storage import locations

_MALFORMED = (LookupError, TypeError, ValueError, OverflowError, RecursionError)
"""What the json module and NumPy raise for a document that the schema cannot judge."""


class LoadedRecipe(NamedTuple):
    """What a recipe file holds, and which version of the file that was."""

    dataset: Dataset
    origin: Origin | None
    """How it was built, or None if it cannot be updated."""
    stamp: Stamp


def load(location: str, allow_local: bool) -> LoadedRecipe:
    """Open the recipe at an absolute path or a URL. One from a URL reads local files only with `allow_local`.

    Raises a SourceError that names the recipe if it cannot be read, is damaged, or needs a later chunkbook.
    """
    try:
        archive = Archive(location)
    except SourceError as error:  # a signed URL must not be shown whole
        raise type(error)(locations.shown(location), error.cause, error.remedy) from error
    if names.DOCUMENT not in archive:
        raise not_a_recipe(location)
    try:
        document = json.loads(archive.read(names.DOCUMENT))
        _refuse_newer_format(location, from_json_values(document, FormatSpec))
        spec = from_json_values(document, RecipeSpec)
        origin = _origin(archive, spec.build) if spec.build else None
        return LoadedRecipe(_dataset(archive, spec, allow_local), origin, archive.stamp)
    except UnknownCodec as error:
        raise too_new(location, f"cannot be opened: {error}") from error
    except FormatError as error:
        raise damaged(location, str(error)) from error
    except _MALFORMED as error:
        raise damaged(location, f"its {names.DOCUMENT} is malformed ({error!r:.300})") from error


def _refuse_newer_format(location: str, spec: FormatSpec) -> None:
    """Refuse a recipe that needs what this version lacks. Its other keys may mean anything, so this comes first."""
    if spec.version > FORMAT_VERSION:
        raise too_new(location, f"has format version {spec.version}, and this chunkbook reads up to {FORMAT_VERSION}")
    unknown = unknown_requirements(spec.requires or [])
    if unknown:
        raise too_new(location, f"requires {unknown[0]!r}, which this chunkbook lacks")


def _dataset(archive: Archive, spec: RecipeSpec, allow_local: bool) -> Dataset:
    require(spec.sources < MAX_TABLE_VALUES, "it has too many sources")
    file_attrs = Lazy(load=partial(tables.load_file_attrs, archive, spec.sources))
    dataset = Dataset(
        groups={path: attrs_from_spec(group.attributes) for path, group in spec.groups.items()},
        variables=_variables(archive, spec),
        sources=tables.StoredSources(archive, names.SOURCES, spec.sources, allow_local),
        chunks=_chunk_table(archive, spec.chunks),
        unlimited=tuple(path for path, dimension in spec.dimensions.items() if dimension.unlimited),
        report=report_from_spec(spec.report, archive.location),
        assumptions=_assumptions(archive, spec.lazy, allow_local) if spec.lazy else None,
        file_attrs=file_attrs if names.FILE_ATTRS in archive else None,
    )
    consistency.check_names(dataset)
    return dataset


def _chunk_table(archive: Archive, spec: ChunkTableSpec) -> tables.StoredChunks:
    if spec.rows:
        last_part = names.chunk_part((spec.rows - 1) // spec.part_rows)
        require(last_part in archive, f"it lacks {last_part}")
    return tables.StoredChunks(archive, spec.rows, spec.part_rows)


def _variables(archive: Archive, recipe: RecipeSpec) -> dict[str, Variable]:
    stored_values = tables.load_values(archive, max_rows=len(recipe.variables))
    stored_pieces = _piece_table(archive, recipe)
    bounds = consistency.PieceBounds(
        source_count=recipe.sources, chunk_rows=recipe.chunks.rows, is_lazy=recipe.lazy is not None
    )
    variables = {}
    for path, spec in recipe.variables.items():
        variable = _variable_without_data(path, spec, recipe)
        if spec.values is not None:
            data, strings = stored_values[spec.values]
            values = load_array(data, strings, variable.encoding.dtype, variable.shape)
            variables[path] = replace(variable, values=values)
        else:
            variables[path] = _with_pieces(path, variable, spec, stored_pieces, bounds)
    return variables


def _piece_table(archive: Archive, recipe: RecipeSpec) -> tables.StoredPieces:
    """The table of pieces must have just the rows and axes that the variables use."""
    used = [spec.pieces for spec in recipe.variables.values() if spec.pieces and spec.values is None]
    row_count = max((rows.first + rows.count for rows in used), default=0)
    rank = max((rows.rank for rows in used), default=0)
    return tables.StoredPieces(archive, row_count, rank, has_layers=OVERLAPPING_PIECES in (recipe.requires or []))


def _variable_without_data(path: str, spec: VariableSpec, recipe: RecipeSpec) -> Variable:
    dtype = type_from_spec(spec.type)
    shape = tuple(recipe.dimensions[dim].size for dim in spec.dimensions)
    consistency.check_size(path, shape, dtype)
    consistency.check_enum(path, spec.enum, dtype)
    return Variable(
        dims=spec.dimensions,
        shape=shape,
        encoding=Encoding(dtype),
        attrs=attrs_from_spec(spec.attributes),
        enum=tuple(spec.enum.items()),
    )


def _with_pieces(
    path: str, variable: Variable, spec: VariableSpec, table: tables.StoredPieces, bounds: consistency.PieceBounds
) -> Variable:
    """Return the variable with its layouts, and with pieces that are loaded and checked when they are first used."""
    if spec.pieces is None or spec.layouts is None or spec.unpack is None or spec.gaps is None or spec.blocks is None:
        raise FormatError(f"it is malformed: {path!r} needs values, or pieces, layouts, unpack, gaps and blocks")
    encoding = variable.encoding._replace(unpack=spec.unpack)
    if spec.time:
        encoding = encoding._replace(time_units=spec.time.units, calendar=spec.time.calendar)
    layouts = tuple(map(layout_from_spec, spec.layouts))
    variable = replace(variable, encoding=encoding, layouts=layouts, has_gaps=spec.gaps, blocks=spec.blocks)
    consistency.check_variable(path, variable, spec.pieces.rank)

    rows = range(spec.pieces.first, spec.pieces.first + spec.pieces.count)
    check = partial(consistency.check_pieces, variable, bounds)
    return replace(variable, pieces=tables.VariablePieces(table, rows, spec.pieces.rank, check))


def _assumptions(archive: Archive, spec: LazySpec, allow_local: bool) -> Assumptions:
    months, seconds = spec.step
    return Assumptions(
        anchors=tuple(tables.StoredSources(archive, names.ANCHORS, spec.anchors, allow_local)),
        name=spec.name,
        step=Step(months=months, seconds=seconds),
        options=options_from_spec(spec.options),
    )


def _origin(archive: Archive, spec: BuildSpec) -> Origin:
    has_indexes = names.INDEXES in archive
    return Origin(
        inputs=Lazy(load=partial(tables.load_inputs, archive)),
        options=options_from_spec(spec.options),
        edits=edits_from_specs(spec.edits),
        indexes=Lazy(load=partial(archive.read, names.INDEXES)) if has_indexes else None,
        files=Lazy(load=partial(tables.load_files, archive)) if names.FILES in archive else None,
        edits_of_inputs=None if spec.edits_of_inputs is None else tuple(map(edits_from_specs, spec.edits_of_inputs)),
    )
