"""The sources as an export names them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from urllib.parse import quote

import numpy as np

from chunkbook.edit.relocating import mover
from chunkbook.errors import SourceError
from chunkbook.model.attrs import Array
from chunkbook.model.source import UNSEEN, Source, Stamp
from chunkbook.parallel.threads import REMOTE_THREADS, in_threads
from chunkbook.read.reader import CHANGED
from chunkbook.storage import locations, members, trees
from chunkbook.storage.bytesource import is_unchanged
from chunkbook.storage.opening import open_handle

_URL_PUNCTUATION = "%/:?&=@+$,;!*'()[]~"


class Addresses:
    def __init__(self, sources: Sequence[Source], rewrite: Mapping[str, str]) -> None:
        self.sources = list(sources)
        files = [source.location for source in self.sources]
        self._moves: list[Callable[[str], str]] = [mover(old, new, files) for old, new in rewrite.items()]
        self.published = [self.publish((members.split(file) or [file])[0]) for file in files]
        self.is_inline = np.array([bool(source.data) for source in self.sources], bool)
        """Sources whose bytes the recipe holds. An export holds them too."""
        self.schemes = np.array([scheme(address) for address in self.published], object)

    @cached_property
    def shifts(self) -> Array:
        """Where each source starts in its published file, which may be an archive. The last is the side file's."""
        return np.array([*[_start(source) for source in self.sources], 0], np.int64)

    @property
    def literal(self) -> list[str]:
        return list(map(literal, self.published))

    def publish(self, location: str) -> str:
        """By the first rewrite that applies."""
        address = next((moved for move in self._moves if (moved := move(location)) != location), location)
        return quote(address, _URL_PUNCTUATION) if scheme(address) == "http" else address

    @property
    def main_scheme(self) -> str:
        names, counts = np.unique(self.schemes[~self.is_inline], return_counts=True)
        return str(names[counts.argmax()]) if len(names) else "file"

    def elsewhere(self) -> dict[str, Array]:
        """fsspec reads one store through one protocol."""
        odd = (self.schemes != self.main_scheme) & ~self.is_inline
        return {f"most sources are reached by {self.main_scheme}, and kerchunk cannot mix protocols": odd}

    def checked_stamps(self) -> list[Stamp]:
        """What is known of each published file. No export may point into one that has changed."""
        is_remote = any(source.can_change and locations.is_url(source.location) for source in self.sources)
        return list(in_threads(self._checked_stamp, range(len(self.sources)), REMOTE_THREADS if is_remote else 1))

    def _checked_stamp(self, number: int) -> Stamp:
        source = self.sources[number]
        file = (members.split(source.location) or [source.location])[0]
        if self.published[number] in (file, quote(file, _URL_PUNCTUATION)):
            return _present_stamp(source) if source.can_change else source.stamp
        if source.can_change and trees.is_file(file):  # the published file is likely a copy of this one
            _present_stamp(source)
        return UNSEEN


def literal(address: str) -> str:
    """fsspec and GDAL take an object's key letter for letter."""
    return f"{locations.place(address)}/{locations.object_key(address)}" if locations.is_object(address) else address


def _start(source: Source) -> int:
    if source.data or not members.split(source.location):
        return 0
    with open_handle(source.location) as handle:
        assert isinstance(handle, members.MemberHandle)
        return handle.whereabouts(None)[0]


def scheme(address: str) -> str:
    return address.partition("://")[0].replace("https", "http") if locations.is_url(address) else "file"


def _present_stamp(source: Source) -> Stamp:
    name = locations.shown(source.location)
    try:
        with open_handle(source.location) as handle:
            if handle.stamp().vouches_for(source.stamp) or is_unchanged(handle, source):
                return handle.stamp()
    except SourceError as error:
        raise SourceError(name, error.cause, "If it has moved, run `chunkbook relocate`, or give --rewrite.") from error
    raise SourceError(name, CHANGED, "Run `chunkbook update` on the recipe.")
