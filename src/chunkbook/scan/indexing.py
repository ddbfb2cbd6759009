"""Indexing one file after another, each helped by those before it."""

from collections import deque
from collections.abc import Mapping
from math import prod
from typing import TypeAlias

from chunkbook import formats
from chunkbook.cf.roles import find_roles
from chunkbook.errors import FormatError, SourceError
from chunkbook.formats import tiff
from chunkbook.formats.tiff.sidecars import refuse_overriding_sidecar
from chunkbook.formats.whole import read_whole
from chunkbook.model.dataset import Variable
from chunkbook.model.index import Header
from chunkbook.model.limits import check_shape
from chunkbook.model.part import Part, file_part
from chunkbook.model.source import Source, Stamp
from chunkbook.scan.choose import Chooser
from chunkbook.storage.bytesource import ByteSource, Memo, referred_source
from chunkbook.storage.opening import open_handle

_HELD_CELLS = 4096
"""Auxiliary coordinates up to this size are held as values. Larger ones stay references."""
_SAMPLES, _SAMPLE_BYTES = 8, 256
_MAX_GUESSES, _MIN_GUESS = 32, 4 << 10
_REMEDY = "Replace the file, or leave it out with --exclude or --on-error skip."


Result: TypeAlias = Part | SourceError | None
"""None for a file that is as it was."""


class Indexer:
    """Threads may share one. `stamps` are those of files that have an index already."""

    def __init__(self, chooser: Chooser, stamps: Mapping[str, Stamp]) -> None:
        self._chooser, self._stamps = chooser, stamps
        self._lately = deque[dict[int, int]]([{}, {}], maxlen=2)
        self._memo: Memo = {}
        self._held: dict[object, list[str]] = {}

    def index(self, location: str) -> Result:
        try:
            with open_handle(location) as handle:
                if location in self._stamps and handle.stamp().vouches_for(self._stamps[location]):
                    return None
                source = ByteSource(handle, self._memo)
                if source.is_remote:
                    self._prefetch(source)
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
                handle.confirm()
                if source.is_remote:
                    ranges = part.origin.ranges[: 2 * _MAX_GUESSES]
                    self._lately.append(dict(zip(ranges[::2], ranges[1::2], strict=True)))
                return part
        except FormatError as error:
            return SourceError(location, str(error), _REMEDY)
        except SourceError as error:
            return error

    def _prefetch(self, source: ByteSource) -> None:
        """Places that the last two files both needed, in one round trip instead of one each."""
        before, last = tuple(self._lately)
        source.prefetch((at, max(length, _MIN_GUESS)) for at, length in last.items() if at in before)

    def _load_coordinates(self, source: ByteSource, part: Part) -> None:
        key = tuple(part.headers.items())
        if key not in self._held:
            _check_shapes(part.headers)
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


def _check_shapes(headers: Mapping[str, Header]) -> None:
    for path, header in headers.items():
        try:
            check_shape(header.shape, header.layout.dtype.itemsize)
        except FormatError as error:
            raise FormatError(f"{path[1:]!r} cannot be indexed, as {error}") from error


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
