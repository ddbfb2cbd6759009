"""Creating or opening an Icechunk repository, and committing an export to it."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from chunkbook.errors import ExportError, UsageError
from chunkbook.exporters.context import ExportContext
from chunkbook.exporters.icechunk import storage
from chunkbook.exporters.icechunk.chunks import SessionWriter, plan
from chunkbook.spelling import option
from chunkbook.storage import locations
from chunkbook.storage.write.local_turns import local_turn, publish_folder
from chunkbook.storage.write.opening import open_store
from chunkbook.storage.write.store import StoreKind
from chunkbook.zarr_view import VirtualArray

_REPOSITORY = StoreKind("an Icechunk repository", ("snapshots",))
_COMMIT_METADATA = {"exported_by": "chunkbook"}
_CHUNKS_PER_MANIFEST = 100_000


class _PendingCommit(NamedTuple):
    """An export that is written, but that no reader sees yet."""

    repository: Any
    session: Any
    message: str

    def commit(self) -> str:
        """Save the repository's configuration and commit. Return the snapshot's id."""
        self.repository.save_config()
        return str(self.session.commit(self.message, metadata=_COMMIT_METADATA))


def check_output(output: str) -> None:
    """Raise if Icechunk is not installed, or if something other than a repository is there."""
    storage.library()
    open_store(output, _REPOSITORY).exists()


def write(context: ExportContext) -> None:
    """Commit the export to the branch `main`, in a new repository or in the one that is there."""
    icechunk = storage.library()
    icechunk.set_logs_filter("error")
    output = context.request.output
    addresses = context.addresses
    in_files = [address for address, inline in zip(addresses.published, addresses.is_inline, strict=True) if not inline]
    prefixes = storage.container_prefixes(map(storage.url_of, in_files))
    arrays = plan(context)
    write_to = _write_to_bucket if locations.is_url(output) else _write_to_disk
    try:
        snapshot = write_to(context, arrays, prefixes)
    except (icechunk.IcechunkError, icechunk.ConflictError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ExportError(f"{locations.shown(output)}: Icechunk cannot write it ({reason})\nTry again.") from error
    log = context.log
    log.opening_lines = {"xarray": storage.opening_lines(output, prefixes, len(context.dataset.groups) > 1)}
    log.notes.append(f"committed to the branch main as {snapshot}")
    log.notes.append("GDAL and R cannot open Icechunk; export .parquet or .vrt for them")


def _write_to_disk(context: ExportContext, arrays: Sequence[VirtualArray], prefixes: list[str]) -> str:
    """Return the new snapshot's id. A new repository appears only once it has the commit."""
    output = context.request.output
    with local_turn(output) as work:
        if open_store(output, _REPOSITORY).exists():
            return _fill_session(context, _open(output, context.request.overwrite), arrays, prefixes).commit()
        staged = os.path.join(work, "new")
        snapshot = _fill_session(context, _create(staged), arrays, prefixes).commit()
        publish_folder(staged, output, work)
        return snapshot


def _write_to_bucket(context: ExportContext, arrays: Sequence[VirtualArray], prefixes: list[str]) -> str:
    """Return the new snapshot's id.

    Icechunk refuses the later of two commits, but the loser's configuration could still replace the winner's and
    leave its references without containers. So writers take turns here too.
    """
    from chunkbook.storage.write.bucket_turns import bucket_turn_beside

    output = context.request.output
    with bucket_turn_beside(output) as turn:
        if open_store(output, _REPOSITORY).exists():
            repository = _open(output, context.request.overwrite)
        else:
            with turn.replacing():
                repository = _create(output)
        pending = _fill_session(context, repository, arrays, prefixes)  # new chunks have random names, and harm nobody
        with turn.replacing():
            return pending.commit()


def _create(location: str) -> Any:
    return storage.library().Repository.create(storage.repository_storage(location))


def _open(output: str, overwrite: bool) -> Any:
    repository = storage.library().Repository.open(storage.repository_storage(output))
    latest = next(iter(repository.ancestry(branch="main")))
    is_empty = latest.parent_id is None
    is_export = _COMMIT_METADATA.items() <= latest.metadata.items()
    if not (is_empty or is_export or overwrite):
        raise UsageError(
            f"{locations.shown(output)}: its latest commit is not an export\n"
            f"Add {option('overwrite', True)} to commit the export in its place; the history is kept."
        )
    return repository


def _fill_session(
    context: ExportContext, repository: Any, arrays: Sequence[VirtualArray], prefixes: list[str]
) -> _PendingCommit:
    config = repository.config
    for prefix in prefixes:
        config.set_virtual_chunk_container(storage.container(prefix))
    config.manifest = _manifest_config(arrays)
    repository = repository.reopen(config=config)
    session = repository.writable_session("main")
    SessionWriter(context, session.store).write(arrays)
    return _PendingCommit(repository, session, f"Export {len(context.addresses.sources):,} sources")


def _manifest_config(arrays: Sequence[VirtualArray]) -> Any:
    """A reader loads a whole manifest for one chunk, so large ones are split along the first axis."""
    icechunk = storage.library()
    large = [array for array in arrays if array.chunk_count > _CHUNKS_PER_MANIFEST]
    if not large:
        return icechunk.ManifestConfig(splitting=None)
    chunks_per_step = max(array.chunk_count // array.grid.counts[0] for array in large)
    steps = max(_CHUNKS_PER_MANIFEST // chunks_per_step, 1)
    sizes = {icechunk.ManifestSplitCondition.AnyArray(): {icechunk.ManifestSplitDimCondition.Axis(0): steps}}
    return icechunk.ManifestConfig(splitting=icechunk.ManifestSplittingConfig.from_dict(sizes))
