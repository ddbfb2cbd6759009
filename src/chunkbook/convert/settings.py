"""What a conversion is asked to do."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from chunkbook.convert.budget import parse_memory
from chunkbook.convert.compression import parse_codec
from chunkbook.convert.shapes import Sizes
from chunkbook.errors import UsageError
from chunkbook.parallel.clusters import check_workers
from chunkbook.storage import locations
from chunkbook.storage.write.stores import Store, open_store


@dataclass(frozen=True)
class Settings:
    chunks: Sizes = "balanced"
    shards: Sizes | None = None
    codec: str = "zstd"
    pack: Sequence[str] = ()
    memory: str | int | None = None
    zarr_format: int = 3
    workers: int | None = None
    temp_dir: str | None = None
    overwrite: bool = False
    dry_run: bool = False
    quiet: bool = False
    dask: Any = None
    """A client, or a scheduler's address."""
    inputs: Sequence[str] = ()
    """What is read besides the sources: the recipe itself, and the inputs of its build."""

    def _asdict(self) -> dict[str, Any]:
        """Return the keyword arguments of `Recipe.convert`, which works out the inputs by itself."""
        return {name: value for name, value in vars(self).items() if name != "inputs"}


def open_output(output: str | os.PathLike[str], settings: Settings) -> Store:
    """Checks all that can be checked before the inputs are looked at."""
    parse_codec(settings.codec)
    parse_memory(settings.memory or 0)
    if settings.zarr_format not in (2, 3) or (settings.shards and settings.zarr_format == 2):
        raise UsageError("--zarr-format must be 2 or 3, and --shards needs 3")
    check_workers(settings.workers)
    target = locations.canonical(locations.from_user(output))
    if not target.rstrip("/").lower().endswith(".zarr"):
        raise UsageError(
            f"{locations.shown(target)}: the name of a store must end in .zarr\nIt comes last, after the inputs."
        )
    store = open_store(target)
    store.check(settings.overwrite or settings.dry_run)
    return store
