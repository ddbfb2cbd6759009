"""The .recipe file. docs/format.md is its specification."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from chunkbook.errors import ChunkbookError, FormatError, SourceError
from chunkbook.model.dataset import Assumptions, Dataset, Encoding, Join, Report, Variable
from chunkbook.model.labels import Step
from chunkbook.model.lazy import Lazy
from chunkbook.model.limits import MAX_TABLE_VALUES
from chunkbook.model.options import Edit, Options, Origin
from chunkbook.model.source import Stamp
from chunkbook.recipefile import consistency, indexes, schema, tables
from chunkbook.recipefile.archive import Archive, damaged, not_a_recipe, write_archive
from chunkbook.recipefile.parquet import Table
from chunkbook.recipefile.values import (
    dump_attrs,
    dump_layout,
    dump_type,
    load_array,
    load_attrs,
    load_layout,
    load_type,
)
from chunkbook.storage import locations
from chunkbook.storage.write.atomic import write_atomically

ENDING = ".recipe"
FORMAT_VERSION = 1

_DOCUMENT = "recipe.json"


class Loaded(NamedTuple):
    dataset: Dataset
    origin: Origin | None
    stamp: Stamp


def is_recipe(location: str) -> bool:
    return locations.file_name(location).lower().endswith(ENDING)


def save(dataset: Dataset, origin: Origin | None, path: str, overwrite: bool) -> int:
    """Return the size of the file."""
    try:
        with write_atomically(path, overwrite) as file:
            write_archive(file, _members(dataset, origin, path))
            return file.tell()
    except UnicodeEncodeError as error:
        raise ChunkbookError(
            f"{error.object!r} is not valid Unicode, so a recipe cannot hold it\nRename it."
        ) from error


def _members(dataset: Dataset, origin: Origin | None, path: str) -> Iterator[tuple[str, bytes]]:
    """What opening needs comes last, where one read finds it together with the zip's directory."""
    yield from tables.dump_chunks(dataset.chunks)
    if origin:
        if origin.indexes:
            yield indexes.NAME, origin.indexes.get()
        yield tables.INPUTS, tables.dump_inputs(origin.inputs.get(), path)
    variables = dataset.variables.values()
    yield tables.SOURCES, tables.dump_sources(dataset.sources, path)
    if dataset.assumptions:
        yield tables.ANCHORS, tables.dump_sources(dataset.assumptions.anchors, path)
    yield tables.PIECES, tables.dump_pieces([v.pieces.get() for v in variables if v.pieces])
    yield tables.VALUES, tables.dump_values([v.values for v in variables if v.values is not None])
    yield (_DOCUMENT, json.dumps(_document(dataset, origin, path), allow_nan=False, separators=(",", ":")).encode())


def _document(dataset: Dataset, origin: Origin | None, path: str) -> dict[str, Any]:
    variables, value_rows, piece_rows = {}, 0, 0
    for name, variable in dataset.variables.items():
        spec: dict[str, Any] = {
            "dimensions": variable.dims,
            "type": dump_type(variable.encoding.dtype),
            "attributes": dump_attrs(variable.attrs),
        }
        if variable.enum:
            spec["enum"] = dict(variable.enum)
        if variable.pieces is None:
            spec["values"], value_rows = value_rows, value_rows + 1
        else:
            pieces, encoding = variable.pieces.get(), variable.encoding
            spec["pieces"] = {"first": piece_rows, "count": pieces.size, "rank": pieces.rank}
            spec["layouts"] = [dump_layout(layout) for layout in variable.layouts]
            spec |= {"unpack": encoding.unpack, "gaps": variable.has_gaps, "blocks": variable.blocks}
            if encoding.time_units:
                spec["time"] = {"units": encoding.time_units, "calendar": encoding.calendar}
            piece_rows += pieces.size
        variables[name] = spec
    report, assumed = dataset.report, dataset.assumptions
    return {
        "format": "chunkbook recipe",
        "version": FORMAT_VERSION,
        "groups": {name: {"attributes": dump_attrs(attrs)} for name, attrs in dataset.groups.items()},
        "dimensions": {d: {"size": n, "unlimited": d in dataset.unlimited} for d, n in dataset.sizes().items()},
        "variables": variables,
        "sources": len(dataset.sources),
        "chunks": {"rows": len(dataset.chunks), "part_rows": tables.PART_ROWS},
        "report": {
            **report._asdict(),
            "joins": [join._asdict() for join in report.joins],
            "skipped": dict(zip(locations.relative_to(path, report.skipped), report.skipped.values(), strict=True)),
        },
        "lazy": assumed
        and {**assumed._asdict(), "anchors": len(assumed.anchors), "options": assumed.options._asdict()},
        "build": origin and {"options": origin.options._asdict(), "edits": [edit._asdict() for edit in origin.edits]},
    }


def load(location: str, allow_local: bool) -> Loaded:
    try:
        archive = Archive(location)
    except SourceError as error:
        raise type(error)(locations.shown(location), error.cause, error.remedy) from error
    if _DOCUMENT not in archive:
        raise not_a_recipe(location)
    try:
        document = json.loads(archive.read(_DOCUMENT))
        if document["version"] > FORMAT_VERSION:
            raise SourceError(
                locations.shown(location),
                f"has format version {document['version']}, and this chunkbook reads up to {FORMAT_VERSION}",
                "Upgrade chunkbook.",
            )
        schema.check(document, schema.DOCUMENT, _DOCUMENT)
        return Loaded(_dataset(archive, document, allow_local), _origin(archive, document.get("build")), archive.stamp)
    except FormatError as error:
        raise damaged(location, str(error)) from error
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise damaged(location, f"its {_DOCUMENT} is malformed ({error!r})") from error


def _dataset(archive: Archive, document: dict[str, Any], allow_local: bool) -> Dataset:
    dimensions, specs, chunks = document["dimensions"], document["variables"].values(), document["chunks"]
    spans = [spec["pieces"] for spec in specs if "values" not in spec]
    count = max((span["first"] + span["count"] for span in spans), default=0)
    pieces = tables.StoredPieces(archive, count, max((span["rank"] for span in spans), default=0))
    held = Table(archive, tables.VALUES, ("bytes", "text"), range(len(specs) + 1)).whole().to_pylist()
    last_part = tables.chunk_part_name((chunks["rows"] - 1) // chunks["part_rows"])
    schema.require(not chunks["rows"] or last_part in archive, f"it lacks {last_part}")
    schema.require(document["sources"] < MAX_TABLE_VALUES, "it has too many sources")
    totals = {"sources": document["sources"], "chunk_rows": chunks["rows"], "is_lazy": bool(document.get("lazy"))}
    variables = {}
    for name, spec in document["variables"].items():
        dims, dtype, attrs = (tuple(spec["dimensions"]), load_type(spec["type"]), load_attrs(spec["attributes"]))
        shape, enum = tuple(int(dimensions[dim]["size"]) for dim in dims), tuple(spec.get("enum", {}).items())
        consistency.check_size(name, shape, dtype)
        schema.require(not enum or dtype.kind in "iu", f"the enum {name!r} is not of integers")
        if "values" in spec:
            schema.check(spec["values"], schema.COUNT, "values")
            values = load_array(held[spec["values"]]["bytes"], held[spec["values"]]["text"], dtype, shape)
            variables[name] = Variable(dims, shape, Encoding(dtype), attrs, values, enum=enum)
            continue
        schema.check(spec, schema.REFERRING_VARIABLE, name)
        time, rows = spec.get("time", {}), spec["pieces"]
        variable = Variable(
            dims,
            shape,
            Encoding(dtype, spec["unpack"], time.get("units"), time.get("calendar", "standard")),
            attrs,
            layouts=tuple(map(load_layout, spec["layouts"])),
            has_gaps=spec["gaps"],
            blocks=tuple(tuple(map(tuple, axis)) for axis in spec["blocks"]),
            enum=enum,
        )
        consistency.check_variable(name, variable, rows["rank"])
        check = partial(consistency.check_pieces, variable=variable, **totals)
        own = range(rows["first"], rows["first"] + rows["count"])
        variables[name] = replace(variable, pieces=tables.VariablePieces(pieces, own, rows["rank"], check))
    report = document.get("report", {})
    dataset = Dataset(
        {name: load_attrs(spec["attributes"]) for name, spec in document["groups"].items()},
        variables,
        tables.StoredSources(archive, document["sources"], allow_local),
        tables.StoredChunks(archive, chunks["rows"], chunks["part_rows"]),
        tuple(dim for dim, spec in dimensions.items() if spec["unlimited"]),
        Report(
            tuple(Join(*[join[field] for field in Join._fields]) for join in report.get("joins", ())),
            tuple(report.get("notes", ())),
            dict(report.get("unsupported", {})),
            dict(report.get("varying", {})),
            {locations.resolve(archive.location, stored): why for stored, why in report.get("skipped", {}).items()},
        ),
        _assumptions(archive, document.get("lazy"), allow_local),
    )
    consistency.check_names(dataset)
    return dataset


def _assumptions(archive: Archive, spec: dict[str, Any] | None, allow_local: bool) -> Assumptions | None:
    if spec is None:
        return None
    anchors = tables.load_anchors(archive, spec["anchors"], allow_local)
    return Assumptions(anchors, spec["name"], Step(*spec["step"]), _options(spec["options"]))


def _options(spec: dict[str, Any]) -> Options:
    options: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in spec.items()}
    pairs = [pair for name in ("coord", "rename", "range") for pair in options.get(name) or ()]
    schema.require(all("=" in pair for pair in pairs), "an option is not NAME=VALUE")
    return Options(**{name: options[name] for name in Options._fields if options.get(name) is not None})


def _origin(archive: Archive, spec: dict[str, Any] | None) -> Origin | None:
    if spec is None:
        return None
    for edit in spec["edits"]:
        schema.check(edit["arguments"], schema.EDITS.get(edit["method"], dict), edit["method"])
        if edit["method"] == "assign_attrs":
            load_attrs(edit["arguments"])
    return Origin(
        Lazy(load=partial(tables.load_inputs, archive)),
        _options(spec["options"]),
        tuple(Edit(edit["method"], edit["arguments"]) for edit in spec["edits"]),
        Lazy(load=partial(archive.read, indexes.NAME)) if indexes.NAME in archive else None,
    )
