"""Passing each file through the user's own function before the files are combined."""

from collections.abc import Sequence
from dataclasses import replace

from chunkbook.building.options import Preprocess
from chunkbook.combine import LoneFiles
from chunkbook.errors import BuildError, ChunkbookError, SourceError
from chunkbook.model.attrs import Array, value_key
from chunkbook.model.dataset import Dataset
from chunkbook.model.index import Header
from chunkbook.model.part import Part, recipe_part
from chunkbook.progress import progress_bar
from chunkbook.spelling import option
from chunkbook.storage import locations


def preprocessed(parts: Sequence[Part], preprocess: Preprocess, quiet: bool) -> list[Part | SourceError]:
    """Return what the function makes of each part, or the error of a file that it could not be applied to.

    The function runs in this process, on one file after another, so it need not be picklable or thread-safe.
    """
    lone_files = LoneFiles()
    headers: dict[object, Header] = {}
    arrays: dict[object, Array] = {}
    results: list[Part | SourceError] = []
    with progress_bar("Preprocessing", len(parts), quiet) as advance:
        for part in parts:
            try:
                edited = recipe_part(part.location, _call(preprocess, lone_files.dataset(part), part.location))
            except ChunkbookError as error:
                results.append(_error_of_file(part.location, error))
            else:
                results.append(_sharing(edited, headers, arrays))
            advance(1)
    return results


def _sharing(part: Part, headers: dict[object, Header], arrays: dict[object, Array]) -> Part:
    """Return the part with the equal headers and arrays of earlier ones, since combining works once for each object."""
    return replace(
        part,
        headers={path: headers.setdefault(_key(header), header) for path, header in part.headers.items()},
        values={path: arrays.setdefault(value_key(values), values) for path, values in part.values.items()},
    )


def _call(preprocess: Preprocess, dataset: Dataset, location: str) -> Dataset:
    try:
        return preprocess.function(dataset)
    except Exception as error:
        error.add_note(f"raised by preprocess, for {locations.shown(location)}")
        raise


def _error_of_file(location: str, error: ChunkbookError) -> SourceError:
    """An edit that one file refuses makes that file an odd one, which is reported with all others like it."""
    if isinstance(error, SourceError):
        return type(error)(location, error.cause, error.remedy)
    problem = BuildError(str(error)).problems[0]
    remedy = f"Let preprocess allow for such files, or leave them out with {option('exclude')}."
    return SourceError(location, f"in preprocess, {problem.cause}", f"{problem.remedy}\n{remedy}".strip())


def _key(header: Header) -> object:
    attrs = tuple([(name, value_key(value)) for name, value in header.attrs.items()])
    return header.dims, header.shape, header.layout.dtype, header.enum, header.unlimited, attrs
