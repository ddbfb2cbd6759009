"""Indexing many files: in turn when they are local, on threads when there is a network to wait for."""

from collections.abc import Callable, Mapping, Sequence
from math import prod

from chunkbook import formats
from chunkbook.errors import FormatError, SourceError
from chunkbook.formats import tiff
from chunkbook.formats.whole import read_whole
from chunkbook.model.dataset import Variable
from chunkbook.model.index import Header
from chunkbook.model.part import Part, file_part
from chunkbook.model.roles import find_roles
from chunkbook.model.source import Source
from chunkbook.scan.choose import Chooser
from chunkbook.storage import locations, open_handle
from chunkbook.storage.bytesource import ByteSource, Memo, referred_source
from chunkbook.storage.sidecars import refuse_overriding_sidecar
from chunkbook.storage.threads import REMOTE_THREADS, in_threads

_HELD_CELLS = 4096
"""Auxiliary coordinates up to this size are held as values. Larger ones stay references."""
_SAMPLES, _SAMPLE_BYTES = 8, 256
_REMEDY = "Replace the file, or leave it out with --exclude or --on-error skip."


def scan(
    files: Sequence[str],
    chooser: Chooser,
    known: Mapping[str, Part],
    workers: int | None,
    advance: Callable[[int], None],
) -> list[Part | SourceError]:
    """Index each file, or say why not. A file in `known` is not read unless it has changed."""
    scanner = _Scanner(chooser, known)
    threads = workers or (REMOTE_THREADS if any(map(locations.is_url, files)) else 1)
    results = []
    for result in in_threads(scanner.index, files, min(threads, max(len(files), 1))):
        results.append(result)
        advance(1)
    return results


class _Scanner:
    def __init__(self, chooser: Chooser, known: Mapping[str, Part]) -> None:
        self._chooser, self._known = chooser, known
        self._memo: Memo = {}
        self._held: dict[object, list[str]] = {}

    def index(self, location: str) -> Part | SourceError:
        try:
            with open_handle(location) as handle:
                old = self._known.get(location)
                if old and isinstance(old.origin, Source) and handle.stamp().vouches_for(old.origin.stamp):
                    return old
                source = ByteSource(handle, self._memo)
                kind, index = formats.parse(source, self._chooser.options.overview)
                part = self._chooser.apply(file_part(Source(location, handle.stamp(), 0), index))
                if index.data_file:
                    part.origin = referred_source(index.data_file, location)
                    return part
                self._load_coordinates(source, part)
                if not handle.readahead:
                    _sample(source, part)
                    if source.head.startswith(tiff.SIGNATURES):
                        refuse_overriding_sidecar(location)
                part.origin = source.describe()._replace(kind=kind)
                return part
        except FormatError as error:
            return SourceError(location, str(error), _REMEDY)
        except SourceError as error:
            return error

    def _load_coordinates(self, source: ByteSource, part: Part) -> None:
        key = tuple(part.headers.items())
        if key not in self._held:
            roles = find_roles(part.headers, {})
            self._held[key] = [
                path
                for path, header in part.headers.items()
                if _is_held(roles.bounds.get(path, path), part.headers, roles.coordinates) or not header.dims
            ]
        for path in self._held[key]:
            storage = part.storage[path]
            if path not in part.values and not isinstance(storage, Variable):
                try:
                    part.values[path] = read_whole(source, part.headers[path], storage)
                except FormatError as error:
                    raise FormatError(f"damaged: {path[1:]!r} cannot be read, as {error}") from error


def _is_held(path: str, headers: Mapping[str, Header], coordinates: frozenset[str]) -> bool:
    header = headers[path]
    return header.dims == (path,) or (path in coordinates and prod(header.shape) <= _HELD_CELLS)


def _sample(source: ByteSource, part: Part) -> None:
    """New compressed values show in the chunk index; new plain ones only in the data itself."""
    if source.size > len(source.head):
        for path, header in part.headers.items():
            if not header.layout.codecs and path not in part.values:
                for n in range(1, _SAMPLES + 1):
                    source.read(source.size * n // _SAMPLES - _SAMPLE_BYTES, _SAMPLE_BYTES)
                return
