"""A scan that goes on where a stopped or failed one ended."""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from chunkbook.building.journal import Journal
from chunkbook.errors import SourceError
from chunkbook.model.dataset import Dataset
from chunkbook.model.options import Options
from chunkbook.model.part import Part
from chunkbook.model.source import Source, Stamp
from chunkbook.progress import progress_bar
from chunkbook.recipefile.indexes import dump_indexes, load_indexes
from chunkbook.scan.choose import Chooser, Sightings
from chunkbook.scan.scanning import scan
from chunkbook.storage import access, locations


class ResumingScan:
    """Only remote files are journalled: local ones are as quickly indexed again."""

    def __init__(
        self, files: Sequence[str], chooser: Chooser, workers: int | None, quiet: bool, executor: Executor | None
    ) -> None:
        self._files, self._chooser = files, chooser
        self._workers, self._quiet, self._executor = workers, quiet, executor
        usual = Options()
        # These three act after the scan, and are just what people change before they try again.
        options = chooser.options._replace(exclude=usual.exclude, overlap=usual.overlap, on_error=usual.on_error)
        remote = {file for file in files if locations.is_url(file)}
        self._journal = Journal((options, _endpoints(remote)), lambda parts: _dump(parts, chooser.sightings()))
        self.resumed: dict[str, Part] = {}
        for parts, sightings in map(_load, self._journal.load(remote) if remote else ()):
            self.resumed |= {file: part for file, part in parts.items() if file in remote}
            chooser.note(sightings)

    def run(self, known: Mapping[str, Part] | None) -> dict[str, Part | SourceError]:
        """An update, which has `known` files, asks of each whether it has changed."""
        if known is not None:
            known, self.resumed = {**known, **self.resumed}, {}
        left = [file for file in self._files if file not in self.resumed]
        return {**self.resumed, **self._scan(left, known or {})}

    def recheck(self) -> dict[str, Part | SourceError]:
        """The resumed files that have changed since."""
        resumed, self.resumed = self.resumed, {}
        return {file: new for file, new in self._scan(list(resumed), resumed).items() if new is not resumed[file]}

    def discard(self) -> None:
        self._journal.discard()

    def _scan(self, files: Sequence[str], known: Mapping[str, Part]) -> dict[str, Part | SourceError]:
        try:
            with progress_bar("Indexing", len(files), self._quiet) as advance:
                results = scan(files, self._chooser, known, self._workers, advance, self._executor, self._journal.add)
        finally:
            self._journal.save()
        return dict(zip(files, results, strict=True))


def _dump(parts: Mapping[str, Part], sightings: Sightings) -> bytes:
    """A line of JSON with what a recipe would hold elsewhere, then the indexes in the form that it has them."""
    files, bare = {}, []
    for file, part in parts.items():
        assert isinstance(part.origin, Source)
        tables = {path: table for path, table in part.storage.items() if isinstance(table, np.ndarray)}
        files[file] = (
            part.origin[:5],
            {path: b64encode(t.astype("<i8").tobytes()).decode() for path, t in tables.items()},
        )
        bare.append(replace(part, storage={**part.storage, **dict.fromkeys(tables)}))
    return json.dumps([files, *map(sorted, sightings)]).encode() + b"\n" + dump_indexes(bare)


def _load(data: bytes) -> tuple[dict[str, Part], Sightings]:
    line, _, indexes = data.partition(b"\n")
    files, *seen = json.loads(line)
    sources = [
        Source(location, Stamp(*stamp), checksum, tuple(ranges), kind)
        for (location, stamp, checksum, ranges, kind), _ in files.values()
    ]
    bare = load_indexes(indexes, Dataset({}, {}, sources, np.empty((0, 3), np.int64)))
    parts = {}
    for (file, (_, stored)), part in zip(files.items(), bare, strict=False):  # there are none of another version
        tables = {path: np.frombuffer(b64decode(text), "<i8").reshape(-1, 3) for path, text in stored.items()}
        parts[file] = replace(part, location=file, storage={**part.storage, **tables})
    return parts, Sightings(*map(frozenset, seen))


def _endpoints(urls: set[str]) -> list[tuple[str | None, ...]]:
    """One bucket name means different things on different servers."""
    if not (buckets := {"/".join(url.split("/", 3)[:3]) for url in urls if locations.is_object(url)}):
        return []
    from chunkbook.storage.remote.credentials import cloud_config

    configs = [cloud_config(bucket[:2], access.current().options_for(bucket)) for bucket in sorted(buckets)]
    return [tuple(map(config.get, ("endpoint", "base_url", "account_name"))) for config in configs]
