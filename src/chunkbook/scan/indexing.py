"""Indexing one file after another, each helped by those before it."""

from collections import deque
from collections.abc import Mapping
from math import prod
from typing import TypeAlias

from chunkbook import formats
from chunkbook.cf.aggregation import is_aggregation_file
from chunkbook.cf.roles import find_roles
from chunkbook.errors import FormatError, SourceError, SourceNotFound
from chunkbook.formats.whole import read_whole
from chunkbook.model import paths
from chunkbook.model.dataset import Variable
from chunkbook.model.index import Header
from chunkbook.model.limits import check_shape
from chunkbook.model.part import SIDECARS, Part, file_part
from chunkbook.model.source import Source, Stamp
from chunkbook.scan.compacting import Compactor
from chunkbook.scan.preparing import Preparer
from chunkbook.spelling import option
from chunkbook.storage import locations
from chunkbook.storage.bytesource import ByteSource, Memo, referred_source
from chunkbook.storage.handle import Handle
from chunkbook.storage.opening import open_handle

_MAX_INLINED_CELLS = 4096
"""Auxiliary coordinates up to this size are copied into the recipe. Larger ones stay references."""
_SAMPLES = 8
_SAMPLE_BYTES = 256
_MAX_PREFETCHED_RANGES = 32
_MIN_PREFETCHED_BYTES = 4 << 10

Result: TypeAlias = Part | SourceError | None
"""A file's index, or why it has none. None stands for a file that is as it was."""


class IsReferenceFile(SourceError):
    """The file is no data file: it refers to others, as kerchunk's JSON and a VRT do. An importer can load it."""


def leave_out_advice() -> str:
    """Return what to do about a file that cannot be indexed."""
    return f"Replace the file, or leave it out with {option('exclude')} or {option('on_error', 'skip')}."


class Indexer:
    """Turns files into parts. It remembers what it has parsed, since the next file is most likely much the same.

    `stamps` are those of the files that have an index already. With `aggregations_as_data`, a CF aggregation
    file is indexed as the netCDF file that it is, and not left to its importer. Threads may share one indexer.
    """

    def __init__(self, preparer: Preparer, stamps: Mapping[str, Stamp], aggregations_as_data: bool = False) -> None:
        self._aggregations_as_data = aggregations_as_data
        self._preparer = preparer
        self._stamps = stamps
        self._memo: Memo = {}
        self._compactor = Compactor()
        self._inlined_by_headers: dict[object, list[str]] = {}
        self._last_two_files_ranges = deque[dict[int, int]]([{}, {}], maxlen=2)

    def index(self, location: str) -> Result:
        """Return the file's index. Its error is returned and not raised, so that a scan finds all bad files."""
        try:
            with open_handle(location, cached=True) as handle:
                if location in self._stamps and handle.stamp().vouches_for(self._stamps[location]):
                    return None
                return self._compactor.compact(self._parse(location, handle))
        except formats.HoldsReferences as error:
            return IsReferenceFile(location, str(error), leave_out_advice())
        except FormatError as error:
            return SourceError(location, str(error), leave_out_advice())
        except SourceError as error:
            # It may be about an archive or a sidecar, but it is this file that has no index.
            return error if error.location == location else _about(location, error)

    def _parse(self, location: str, handle: Handle) -> Part:
        source = ByteSource(handle, self._memo)
        source.listed_sidecars = self._preparer.foreknowledge.sidecars.get(location)
        if source.is_remote:
            self._prefetch_usual_ranges(source)
        kind, index = formats.parse(source, self._preparer.options.overview)
        if is_aggregation_file(index.headers) and not self._aggregations_as_data:
            raise formats.HoldsReferences("is an aggregation of other files")
        part = self._preparer.prepare(file_part(Source(location, handle.stamp(), 0), index))
        if index.data_file:  # this file is itself a sidecar
            part.context += f"{SIDECARS}{source.describe().checksum}"
            part.origin = referred_source(index.data_file, location)
            return self._preparer.finish(part)
        if source.sidecar_checksum is not None:  # they may change while the file does not
            part.context += f"{SIDECARS}{source.sidecar_checksum}"
        self._load_coordinates(source, part)
        if not source.is_remote:
            _sample_uncompressed_values(source, part)
        part.origin = source.describe()._replace(kind=kind)
        handle.confirm()
        if source.is_remote:
            ranges = part.origin.ranges[: 2 * _MAX_PREFETCHED_RANGES]
            self._last_two_files_ranges.append(dict(zip(ranges[::2], ranges[1::2], strict=True)))
        return self._preparer.finish(part)

    def _prefetch_usual_ranges(self, source: ByteSource) -> None:
        """Fetch the places that the last two files both needed, in one round trip instead of one each."""
        second_last, last = tuple(self._last_two_files_ranges)
        shared = [offset for offset in last if offset in second_last]
        source.prefetch((offset, max(last[offset], _MIN_PREFETCHED_BYTES)) for offset in shared)

    def _load_coordinates(self, source: ByteSource, part: Part) -> None:
        """Read the values that the recipe is to hold itself into `part.values`."""
        headers_key = tuple(part.headers.items())
        if headers_key not in self._inlined_by_headers:
            _check_shapes(part.headers)
            self._inlined_by_headers[headers_key] = _variables_to_inline(part.headers)
        for path in self._inlined_by_headers[headers_key]:
            storage = part.storage[path]
            if path in part.values or isinstance(storage, Variable):
                continue
            try:
                part.values[path] = read_whole(source, part.headers[path], storage)
            except FormatError as error:
                raise FormatError(f"damaged: {paths.shown(path)!r} cannot be read, as {error}") from error


def _about(location: str, error: SourceError) -> SourceError:
    cause = f"{locations.file_name(error.location) or error.location}: {error.cause}"
    if isinstance(error, SourceNotFound) and not location.startswith(error.location):
        return SourceError(location, cause, error.remedy)  # the file is there, unlike a member of an absent archive
    return type(error)(location, cause, error.remedy)


def _check_shapes(headers: Mapping[str, Header]) -> None:
    for path, header in headers.items():
        try:
            check_shape(header.shape, header.layout.dtype.itemsize)
        except FormatError as error:
            raise FormatError(f"{paths.shown(path)!r} cannot be indexed, as {error}") from error


def _variables_to_inline(headers: Mapping[str, Header]) -> list[str]:
    """Return the scalars, the dimension coordinates and the small other coordinates, each with its bounds."""
    roles = find_roles(headers, {})
    inlined = []
    for path, header in headers.items():
        coordinate = roles.bounds.get(path, path)
        is_dimension_coordinate = headers[coordinate].dims == (coordinate,)
        is_small_coordinate = coordinate in roles.coordinates and prod(headers[coordinate].shape) <= _MAX_INLINED_CELLS
        if is_dimension_coordinate or is_small_coordinate or not header.dims:
            inlined.append(path)
    return inlined


def _sample_uncompressed_values(source: ByteSource, part: Part) -> None:
    """Bring some data into the file's checksum. New compressed values show in the chunk index, but plain ones don't."""
    if source.size <= len(source.head):
        return
    for path, header in part.headers.items():
        if not header.layout.codecs and path not in part.values:
            for sample in range(1, _SAMPLES + 1):
                source.read(source.size * sample // _SAMPLES - _SAMPLE_BYTES, _SAMPLE_BYTES)
            return
