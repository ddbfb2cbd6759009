"""The sources as an export names them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from urllib.parse import quote

import numpy as np

from chunkbook.edit.relocating import mover
from chunkbook.errors import SourceChanged, SourceError
from chunkbook.model.attrs import Array
from chunkbook.model.source import UNSEEN, Source, Stamp
from chunkbook.parallel.threads import REMOTE_THREADS, in_threads
from chunkbook.read.versions import CHANGED
from chunkbook.spelling import command, option
from chunkbook.storage import locations, members, trees
from chunkbook.storage.bytesource import is_unchanged
from chunkbook.storage.opening import open_handle

_URL_PUNCTUATION = "%/:?&=@+$,;!*'()[]~"


class SourceAddresses:
    """Where readers of an export will find each source.

    Attributes:
        sources: The dataset's sources.
        published: The address of each one's file, after any rewrite. For a member of an archive it is the archive's.
        is_inline: Whether the recipe holds each one's bytes. An export then holds them too.
        stamps: What is known of each published file. `check_unchanged` or `assume_unchanged` sets it.
    """

    def __init__(self, sources: Sequence[Source], rewrite: Mapping[str, str]) -> None:
        self.sources = list(sources)
        files = [source.location for source in self.sources]
        self._moves = [mover(old, new, files) for old, new in rewrite.items()]
        self.published = [self.publish(_outer_file(file)) for file in files]
        self.is_inline = np.array([bool(source.data) for source in self.sources], bool)
        self.stamps: list[Stamp] = []
        self._protocols = np.array([protocol_of(address) for address in self.published], object)

    def publish(self, location: str) -> str:
        """Return the address of a file under the first rewrite that applies to it."""
        address = location
        for move in self._moves:
            address = move(location)
            if address != location:
                break
        return quote(address, _URL_PUNCTUATION) if protocol_of(address) == "http" else address

    @cached_property
    def starts(self) -> Array:
        """The offset of each source in its published file, which is 0 unless that is an archive."""
        return np.array([_start_in_archive(source) for source in self.sources], np.int64)

    @property
    def has_local_files(self) -> bool:
        """Whether the export names any file by its path."""
        return bool(((self._protocols == "file") & ~self.is_inline).any())

    @property
    def main_protocol(self) -> str:
        """The protocol by which most files are reached."""
        protocols, counts = np.unique(self._protocols[~self.is_inline], return_counts=True)
        return str(protocols[counts.argmax()]) if len(protocols) else "file"

    @property
    def has_other_protocol(self) -> Array:
        """Whether each source is reached by another protocol than the main one."""
        return (self._protocols != self.main_protocol) & ~self.is_inline

    def check_unchanged(self) -> None:
        """Raise SourceError if a source is gone or has changed, since the export would point to the wrong bytes."""
        is_remote = any(source.can_change and locations.is_url(source.location) for source in self.sources)
        threads = REMOTE_THREADS if is_remote else 1
        self.stamps = list(in_threads(self._checked_stamp, range(len(self.sources)), threads))

    def assume_unchanged(self) -> None:
        """Take the recipe's word for each source, so that Icechunk still notices one that has changed since."""
        self.stamps = [UNSEEN if self._is_moved(number) else source.stamp for number, source in enumerate(self.sources)]

    def _is_moved(self, number: int) -> bool:
        file = _outer_file(self.sources[number].location)
        return self.published[number] not in (file, quote(file, _URL_PUNCTUATION))

    def _checked_stamp(self, number: int) -> Stamp:
        source = self.sources[number]
        file = _outer_file(source.location)
        if not self._is_moved(number):
            return _present_stamp(source) if source.can_change else source.stamp
        if source.can_change and trees.is_file(file):  # the published file is likely a copy of this one
            _present_stamp(source)
        return UNSEEN


def protocol_of(address: str) -> str:
    """Return 'file', 'http' for any web address, or the scheme of a bucket."""
    if not locations.is_url(address):
        return "file"
    scheme = address.partition("://")[0]
    return "http" if scheme == "https" else scheme


def unescaped(address: str) -> str:
    """Return an address as fsspec and GDAL want it. They take an object's key letter for letter."""
    return f"{locations.place(address)}/{locations.object_key(address)}" if locations.is_object(address) else address


def _outer_file(location: str) -> str:
    member = members.split(location)
    return member[0] if member else location


def _start_in_archive(source: Source) -> int:
    if source.data or not members.split(source.location):
        return 0
    with open_handle(source.location) as handle:
        assert isinstance(handle, members.MemberHandle)
        return handle.whereabouts(None)[0]


def _present_stamp(source: Source) -> Stamp:
    try:
        with open_handle(source.location) as handle:
            if handle.stamp().vouches_for(source.stamp) or is_unchanged(handle, source):
                return handle.stamp()
    except SourceError as error:
        remedy = f"If it has moved, run {command('relocate')}, or give {option('rewrite')}."
        raise type(error)(source.location, error.cause, remedy) from error
    raise SourceChanged(source.location, CHANGED, f"Run {command('update')} on the recipe.")
