"""Creating or opening an Icechunk repository, and committing an export to it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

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
    try:
        with _repository(output, context.request.overwrite) as repository:
            snapshot = _commit(context, repository, arrays, prefixes)
    except (icechunk.IcechunkError, icechunk.ConflictError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ExportError(f"{locations.shown(output)}: Icechunk cannot write it ({reason})\nTry again.") from error
    log = context.log
    log.opening_lines = {"xarray": storage.opening_lines(output, prefixes, len(context.dataset.groups) > 1)}
    log.notes.append(f"committed to the branch main as {snapshot}")
    log.notes.append("GDAL and R cannot open Icechunk; export .parquet or .vrt for them")


@contextmanager
def _repository(output: str, overwrite: bool) -> Iterator[Any]:
    """Yield the repository to commit to. A new local one appears only if the block ends without an error."""
    create = storage.library().Repository.create
    exists = open_store(output, _REPOSITORY).exists
    if locations.is_url(output):
        # Here Icechunk itself refuses the later of two commits, and nothing that the loser wrote is ever read.
        yield _open(output, overwrite) if exists() else create(storage.repository_storage(output))
        return
    with local_turn(output) as work:  # on a disk it does not
        if exists():
            yield _open(output, overwrite)
        else:
            staged = os.path.join(work, "new")
            yield create(storage.repository_storage(staged))
            publish_folder(staged, output, work)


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


def _commit(context: ExportContext, repository: Any, arrays: Sequence[VirtualArray], prefixes: list[str]) -> str:
    config = repository.config
    for prefix in prefixes:
        config.set_virtual_chunk_container(storage.container(prefix))
    config.manifest = _manifest_config(arrays)
    repository = repository.reopen(config=config)
    session = repository.writable_session("main")
    SessionWriter(context, session.store).write(arrays)
    repository.save_config()
    return str(session.commit(f"Export {len(context.addresses.sources):,} sources", metadata=_COMMIT_METADATA))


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
