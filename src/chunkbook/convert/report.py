"""What a conversion tells of its plan and its outcome."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from chunkbook.convert.budget import Budget
from chunkbook.convert.compression import parse_codec
from chunkbook.convert.planning import Plan
from chunkbook.convert.settings import Settings
from chunkbook.convert.storing import Overflow
from chunkbook.convert.targets import Target, data_variables
from chunkbook.convert.writing import Written
from chunkbook.errors import ChunkbookError
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset
from chunkbook.storage import locations
from chunkbook.storage.write.stores import Store


def overflow_error(dataset: Dataset, target: Target, overflow: Overflow) -> ChunkbookError:
    assert target.storing.pack is not None
    pack, where = target.storing.pack, ""
    if target.variable.pieces:
        pieces = target.variable.pieces.get()
        inside = np.array(overflow.cell, np.int64) - pieces.start[:, : len(overflow.cell)]
        row = ((inside >= 0) & (inside < pieces.count[:, : len(overflow.cell)])).all(axis=1).argmax()
        where = f"{locations.shown(dataset.sources[pieces.source[row]].location)}: "
    low, high = (count * pack.scale + pack.offset for count in pack.usable)
    return ChunkbookError(
        f"{where}{paths.shown(target.path)!r} has the value {overflow.value:g}, "
        f"and --pack holds only {low:g} to {high:g}\n"
        "Use a larger scale, an offset or a wider type. Nothing was kept."
    )


def report(
    dataset: Dataset,
    store: Store,
    settings: Settings,
    targets: Sequence[Target],
    plans: Sequence[Plan],
    budget: Budget,
    written: Sequence[Written] | None,
) -> dict[str, Any]:
    data, variables = data_variables(dataset), dict[str, Any]()
    for number, (target, plan) in enumerate(zip(targets, plans, strict=True)):
        done = written[number] if written else None
        variables[paths.shown(target.path)] = {
            "is_data": target.path in data,
            "type": target.storing.dtype.name,
            "unpacked": target.storing.source_attrs is not None and not target.storing.pack,
            "chunks": list(target.chunks),
            "shards": target.shards and list(target.shards),
            "passes": 2 if plan.gather else 1,
            "decodes": round(plan.decodes, 2),
            "temporary_bytes": target.variable.nbytes if plan.gather else 0,
            "stored_bytes": done and done.nbytes,
            "largest_error": done.error if done and target.storing.pack else None,
        }
    return {
        "store": store.name,
        "zarr_format": settings.zarr_format,
        "codec": str(parse_codec(settings.codec)),
        "dry_run": written is None,
        "passes": max((variable["passes"] for variable in variables.values()), default=1),
        "temporary_bytes": max((variable["temporary_bytes"] for variable in variables.values()), default=0),
        "memory_bytes": min(budget.whole(max((plan.memory for plan in plans), default=0)), budget.limit),
        "memory_limit": budget.limit,
        "data_bytes": sum(target.variable.nbytes for target in targets),
        "stored_bytes": written and sum(done.nbytes for done in written),
        "variables": variables,
    }
