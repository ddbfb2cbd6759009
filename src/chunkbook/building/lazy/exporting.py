"""A VRT of a lazy recipe. It names arrays and holds no offsets, so in most cases only the anchors are read."""

from collections.abc import Callable, Sequence

from chunkbook.building.lazy.assuming import CannotAssume, assume_like_anchors
from chunkbook.building.lazy.checks import CombinedFiles
from chunkbook.building.lazy.reading import LazyReader, has_deferred
from chunkbook.cf.packing import missing_value
from chunkbook.edit.lookup import find_paths
from chunkbook.errors import SourceNotFound
from chunkbook.exporters import ExportReport, ExportRequest, NeedsOffsets, export
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset
from chunkbook.model.source import Source
from chunkbook.parallel.threads import REMOTE_THREADS, in_threads
from chunkbook.spelling import command
from chunkbook.storage import locations
from chunkbook.storage.opening import open_handle
from chunkbook.terminal import counted


def export_vrt(dataset: Dataset, request: ExportRequest, index_all: Callable[[], Dataset]) -> ExportReport:
    """Write a lazy dataset as a VRT. If its anchors are not enough for that, write what `index_all` returns."""
    try:
        return _export_assumed(dataset, request)
    except CannotAssume as error:
        reason = str(error)
    except NeedsOffsets:
        reason = "GDAL needs their byte offsets to read them rightly"
    return export(index_all(), request, notes=[f"the lazy recipe's files were indexed, since {reason}"])


def _export_assumed(dataset: Dataset, request: ExportRequest) -> ExportReport:
    assert dataset.assumptions is not None
    wanted = list(dataset.variables) if request.bands is None else find_paths(request.bands, dataset.variables)
    deferred = []
    for path in wanted:
        pieces = dataset.variables[path].pieces
        if pieces and has_deferred(pieces.get()):
            deferred.append(path)

    sample = LazyReader(dataset).sample()
    assumed = assume_like_anchors(dataset, sample, deferred, absent=())
    # Such a recipe expects gaps, and GDAL fails on a file that is not there.
    if request.check and dataset.assumptions.options.on_error == "skip":
        absent = _absent_sources(dataset, deferred)
        assumed = assume_like_anchors(dataset, sample, deferred, absent)
    return export(assumed, request, _notes(assumed, sample, request), _cautions(assumed, sample))


def _absent_sources(dataset: Dataset, deferred: Sequence[str]) -> list[int]:
    """Return the numbers of the files that are not there. Raises SourceNotFound if they cannot be shown as gaps."""
    sources = list(dataset.sources)
    threads = REMOTE_THREADS if any(locations.is_url(source.location) for source in sources) else 1
    absent = [number for number, is_there in enumerate(in_threads(_is_there, sources, threads)) if not is_there]
    for path in deferred:
        variable = dataset.variables[path]
        if absent and missing_value(variable.encoding, variable.attrs) is None:
            cause = f"no such file, and {paths.shown(path)!r} has no missing value to stand in its place"
            remedy = f"Restore the file, or run {command('update')} on the recipe."
            raise SourceNotFound(sources[absent[0]].location, cause, remedy)
    return absent


def _is_there(source: Source) -> bool:
    if source.can_change:  # it is an anchor
        return True
    try:
        with open_handle(source.location) as handle:
            handle.stamp()
    except SourceNotFound:
        return False
    return True


def _cautions(assumed: Dataset, sample: CombinedFiles) -> list[str]:
    unread = [source for source in assumed.sources if source.location not in sample.source_numbers]
    if not unread:
        return []
    return [
        f"{len(unread):,} of {counted(len(assumed.sources), 'file')} went unread: it is only assumed that each is "
        "there, has the times that its name implies, and has the grid, order of axes, units and packing of the "
        f"{len(sample.source_numbers)} that were read. GDAL gives wrong values for a file that differs; "
        f"to check them all, run {command('update')} on the recipe and export again"
    ]


def _notes(assumed: Dataset, sample: CombinedFiles, request: ExportRequest) -> list[str]:
    left_out = [paths.shown(path) for path in sample.dataset.variables if path in assumed.report.unsupported]
    if left_out and request.bands is None:
        return [f"like the lazy recipe, it lacks {', '.join(left_out)}"]
    return []
