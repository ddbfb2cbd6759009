"""From inputs and options to a dataset: list, scan, combine."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

from chunkbook import formats, recipefile
from chunkbook.combine import Combined, combine
from chunkbook.combine.filenames import NamePattern
from chunkbook.errors import BuildError, FormatError, SourceError, UsageError
from chunkbook.interop import imports
from chunkbook.model import paths, ranges
from chunkbook.model.dataset import Dataset, Lazy
from chunkbook.model.options import Input, Options, Origin
from chunkbook.model.part import Part, recipe_part
from chunkbook.model.ranges import Label
from chunkbook.recipefile.indexes import dump_indexes
from chunkbook.scan.choose import Chooser
from chunkbook.scan.resuming import ResumingScan
from chunkbook.storage.clusters import check_workers
from chunkbook.storage.listing import Kinds, list_files
from chunkbook.storage.templates import fill_templates

Names = str | Iterable[str] | None
Pairs = Mapping[str, str] | Names


_TOO_FEW_TO_BE_LAZY = 3


class Built(NamedTuple):
    dataset: Dataset
    origin: Origin
    passed_over: list[str]
    """Files in the input folders that are not data."""


def make_options(
    dim: Names = None,
    coord: Pairs = None,
    variables: Names = None,
    drop: Names = None,
    rename: Pairs = None,
    group: str | None = None,
    exclude: Names = None,
    overlap: str = "error",
    on_error: str = "fail",
    overview: int = 0,
    range: Pairs = None,
) -> Options:
    """Options may be written as on the command line ('a,b', 'old=new') or as lists and dicts."""
    for flag, value, choices in (
        ("--overlap", overlap, ("error", "first", "last")),
        ("--on-error", on_error, ("fail", "skip")),
    ):
        if value not in choices:
            raise UsageError(f"{flag} cannot be {value!r}\nChoose from: {', '.join(choices)}.")
    if overview < 0:
        raise UsageError(f"--overview cannot be {overview}\nGive 1 for the largest overview, 2 for the next.")
    coords = _pairs("--coord", coord if isinstance(coord, Mapping) else _each(coord), "time=sst_%Y%m%d.nc")
    for how in [spec.partition("=")[2] for spec in coords]:
        if not how.startswith(("attr:", "var:")):
            NamePattern(how)
    renames = _pairs("--rename", rename if isinstance(rename, Mapping) else _split(rename), "old=new")
    if any("/" in spec.partition("=")[2] for spec in renames):
        raise UsageError("--rename: a new name cannot hold a slash\nVariables stay in their groups.")
    group = paths.absolute(group or "/")
    return Options(
        _split(dim),
        coords,
        _split(variables),
        _split(drop),
        renames,
        group,
        _each(exclude),
        overlap,
        on_error,
        overview,
        make_ranges(range),
    )


def make_ranges(given: Pairs) -> tuple[str, ...]:
    specs = _pairs("--range", given if isinstance(given, Mapping) else _each(given), "time=2020-01-01/2020-12-31/1D")
    if len({ranges.parse_range(spec).name for spec in specs}) < len(specs):
        raise UsageError("--range is given twice for one name")
    return specs


def _each(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(map(str, names or ()))


def _split(names: Names) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for text in _each(names) for name in text.split(",") if name.strip()))


def _pairs(flag: str, given: Mapping[str, str] | tuple[str, ...], example: str) -> tuple[str, ...]:
    specs = tuple(f"{name}={value}" for name, value in given.items()) if isinstance(given, Mapping) else given
    for spec in specs:
        if not all(spec.partition("=")):
            raise UsageError(f"{flag}: {spec!r} is not NAME=VALUE\nFor example: {flag} '{example}'.")
    return specs


def run_build(
    inputs: Sequence[Input],
    options: Options,
    known: Mapping[str, Part] | None,
    workers: int | None,
    quiet: bool,
    executor: Executor | None = None,
    lazy: bool = False,
) -> Built:
    """`known` holds the indexes of an earlier build, or is None for a first one."""
    check_workers(workers)
    filled, labels = fill_templates(inputs, options.range)
    listing = list_files(filled, options.exclude, Kinds(formats.has_known_ending, formats.SIGNATURES, imports.is_store))
    labelled = {file: labels[item] for file, item in listing.inputs.items() if item in labels}
    files = [location for location in listing.files if not (recipefile.is_recipe(location) or imports.claims(location))]
    chooser = Chooser(options)
    if lazy and len(listing.files) > _TOO_FEW_TO_BE_LAZY:
        from chunkbook.lazy.making import make_lazy

        if files != listing.files:
            raise UsageError("--lazy takes data files, not recipes or stores")
        return Built(make_lazy(files, labelled, chooser), Origin(Lazy(list(inputs)), options), listing.passed_over)
    scanning = ResumingScan(files, chooser, workers, quiet, executor)
    found = scanning.run(known or {})
    unparsed = [file for file in listing.files if file not in found or _holds_references(found[file])]
    found |= {location: _open_dataset(location, chooser) for location in unparsed}
    if known is None:
        chooser.check_names()
    dataset, used = _combined({location: found[location] for location in listing.files}, labelled, options, scanning)
    scanning.discard()
    origin = Origin(Lazy(list(inputs)), options, (), Lazy(load=partial(dump_indexes, used)))
    return Built(dataset, origin, listing.passed_over)


def _combined(
    found: dict[str, Part | SourceError],
    labels: Mapping[str, Mapping[str, Label]],
    options: Options,
    scanning: ResumingScan,
) -> Combined:
    """Files that an earlier run indexed are not refused or skipped until they are seen to be unchanged."""
    parts = [result for result in found.values() if isinstance(result, Part)]
    for part in parts:
        part.labels = labels.get(part.location, {})
    errors = [result for result in found.values() if isinstance(result, SourceError)]
    try:
        combined = combine(parts, errors, options)
    except (BuildError, SourceError):
        if (errors and options.on_error == "fail") or not (changed := scanning.recheck()):
            raise
    else:
        if scanning.resumed.keys().isdisjoint(combined.dataset.report.skipped) or not (changed := scanning.recheck()):
            return combined
    return _combined(found | changed, labels, options, scanning)


def _holds_references(result: Part | SourceError) -> bool:
    return isinstance(result, SourceError) and result.cause == formats.HOLDS_REFERENCES


def _open_dataset(location: str, chooser: Chooser) -> Part | SourceError:
    try:
        is_ours = recipefile.is_recipe(location)
        dataset = recipefile.load(location, allow_local=False).dataset if is_ours else imports.load(location)
        if dataset.assumptions:
            raise SourceError(location, "is a lazy recipe", "Complete it with `chunkbook update` first.")
        return chooser.apply(recipe_part(location, dataset))
    except FormatError as error:
        return SourceError(location, str(error), "Leave it out with --exclude or --on-error skip.")
    except SourceError as error:
        return SourceError(location, error.cause, error.remedy)
