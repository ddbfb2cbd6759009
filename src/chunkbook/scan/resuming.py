"""A scan that goes on where a stopped or failed one ended."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor

from chunkbook.errors import SourceError
from chunkbook.model.options import Options
from chunkbook.model.part import Part
from chunkbook.progress import progress_bar
from chunkbook.scan import scan
from chunkbook.scan.choose import Chooser
from chunkbook.storage import access, locations
from chunkbook.storage.journal import Journal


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
        self._journal = Journal((options, _endpoints(remote)), chooser.sightings)
        self.resumed: dict[str, Part] = {}
        for parts, sightings in self._journal.load(remote) if remote else ():
            self.resumed |= parts
            chooser.note(sightings)

    def run(self, known: Mapping[str, Part]) -> dict[str, Part | SourceError]:
        return {**self.resumed, **self._scan([file for file in self._files if file not in self.resumed], known)}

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


def _endpoints(urls: set[str]) -> list[tuple[str | None, ...]]:
    """One bucket name means different things on different servers."""
    if not (buckets := {"/".join(url.split("/", 3)[:3]) for url in urls if locations.is_object(url)}):
        return []
    from chunkbook.storage.credentials import cloud_config

    configs = [cloud_config(bucket[:2], access.current().options_for(bucket)) for bucket in sorted(buckets)]
    return [tuple(map(config.get, ("endpoint", "base_url", "account_name"))) for config in configs]
