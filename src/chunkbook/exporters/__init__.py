"""Exports: what xarray, GDAL, R and Icechunk open without chunkbook."""

import json
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from chunkbook.describe.text import Facts, joined, size, table
from chunkbook.errors import ChunkbookWarning, ExportError, UsageError
from chunkbook.exporters import icechunk, kerchunk, kerchunk_files, stac, vrt
from chunkbook.exporters.addresses import Addresses
from chunkbook.exporters.geography import unscaled_units
from chunkbook.exporters.icechunk_places import library
from chunkbook.exporters.job import Job, Request
from chunkbook.exporters.misfits import Misfits, refusal
from chunkbook.model import paths
from chunkbook.model.attrs import text
from chunkbook.model.dataset import Dataset
from chunkbook.progress import progress_bar
from chunkbook.storage import locations, trees
from chunkbook.storage.write.atomic import check_writable
from chunkbook.storage.write.folders import check_folder
from chunkbook.storage.write.guard import check_not_read
from chunkbook.terminal import counted
from chunkbook.zarr_view.attributes import is_zarr_name

_ENDINGS = {stac.ENDING: "stac", ".parquet": "parquet", ".parq": "parquet", ".json": "json"}
_ENDINGS |= {".icechunk": "icechunk", ".vrt": "vrt"}
_NAMES = {"parquet": "kerchunk", "json": "kerchunk", "icechunk": "Icechunk", "vrt": "a VRT", "stac": "kerchunk"}
_FIT = "fit"
_PLANS: dict[str, Callable[[Job], object]] = {
    "parquet": kerchunk.plan,
    "json": kerchunk.plan,
    "icechunk": icechunk.plan,
    "vrt": vrt.plan,
}
_WRITERS = {"parquet": kerchunk_files.write_parquet, "json": kerchunk_files.write_json, "vrt": vrt.write}


def make_request(
    output: str | os.PathLike[str],
    target: str | None,
    reencode: bool,
    rewrite: Mapping[str, str],
    store: str | None,
    overwrite: bool,
    quiet: bool,
    inputs: Sequence[str] = (),
) -> Request:
    """Checks all that can be checked before the inputs are looked at."""
    path = locations.canonical(locations.from_user(output)).rstrip("/")
    name, by_ending = locations.shown(path), next((t for e, t in _ENDINGS.items() if path.lower().endswith(e)), None)
    if target is not None and target not in _NAMES:
        raise UsageError(f"--format cannot be {target!r}\nChoose from: {', '.join(_NAMES)}.")
    if (target := target or by_ending) is None:
        raise UsageError(
            f"{name}: the ending names no format\nA recipe must end in .recipe, and an export in .parquet, .json, "
            ".icechunk, .vrt or .stac.json, unless --format is given. Zarr is written by `chunkbook convert`."
        )
    if store is not None and target != "stac":
        raise UsageError("--store is for STAC items")
    if locations.is_url(path) and not (path.startswith("s3://") if target == "icechunk" else locations.is_object(path)):
        raise UsageError(f"{name}: this export cannot be written to this URL\nWrite it locally and upload the result.")
    if target == "icechunk":
        library()
        icechunk.exists(path)
    elif target != "parquet":
        check_writable(path, overwrite)
    elif check_folder(path, (kerchunk_files.PARQUET_MARK,), "a kerchunk store") and not overwrite:
        raise UsageError(f"{name}: already exists\nReplace it with --overwrite, or choose another name.")
    elif ".json" in path:
        raise UsageError(f"{name}: fsspec takes any path with '.json' in it for JSON\nChoose another name or folder.")
    return Request(path, target, reencode, rewrite, store, overwrite, quiet, inputs)


def export(dataset: Dataset, request: Request) -> dict[str, Any]:
    """Return the report, as JSON values."""
    job = Job(dataset, request, Addresses(dataset.sources, request.rewrite))
    _check_sources(job)
    if request.target != "stac":
        _write(job)
    elif request.store:
        store = locations.canonical(locations.from_user(request.store))
        if not locations.is_url(store) and not os.path.exists(store):
            job.warnings.append(f"it points to {locations.shown(store)}, which does not exist yet")
        stac.write(job, store)
    else:
        store = request.output.removesuffix(stac.ENDING) + ".parquet"
        if check_folder(store, (kerchunk_files.PARQUET_MARK,), "a kerchunk store"):
            _check_not_stale(dataset, store)
            job.notes.append(f"it points to {locations.shown(store)}, which was there already")
        else:
            job.request = make_request(store, None, request.reencode, request.rewrite, None, False, request.quiet)
            job.request = job.request._replace(inputs=request.inputs)
            _check_sources(job)
            _write(job)
            job.notes.append(f"it points to {locations.shown(store)}, which was written too")
        stac.write(job := replace(job, request=request), store)
    for message in job.warnings:
        warnings.warn(message, ChunkbookWarning, stacklevel=3)
    return {
        "output": request.output,
        "format": request.target,
        "references": job.references,
        "reencoded_bytes": {paths.shown(path): nbytes for path, nbytes in job.reencoded.items()},
        "warnings": job.warnings,
        "notes": job.notes,
        "open": job.openers,
    }


def _check_sources(job: Job) -> None:
    read = [*job.request.inputs, *[source.location for source in job.addresses.sources]]
    side_files = {"json": [".chunks"], "vrt": [".json", ".json.chunks"]}.get(job.request.target, [])
    for ending in ("", *side_files):
        check_not_read(job.request.output + ending, read)


def _check_not_stale(dataset: Dataset, store: str) -> None:
    """An item must not describe more than its store holds, as it would after `update`."""
    try:
        documents = json.loads(trees.read_key(store, kerchunk_files.PARQUET_MARK) or "")["metadata"]
        shapes = {path: sorted(documents[f"{path[1:]}/.zarray"]["shape"]) for path in kerchunk.filled(dataset)}
    except (ValueError, LookupError, TypeError):
        shapes = {}
    if shapes != {path: sorted(dataset.variables[path].shape) for path in kerchunk.filled(dataset)}:
        name = locations.shown(store)
        raise UsageError(
            f"{name}: the item would point to it, but it holds other data than the recipe\n"
            f"Export to {name} again with --overwrite, or name another store with --store."
        )


def _write(job: Job) -> None:
    dataset, target = job.dataset, job.request.target
    if problem := _impossible(dataset):
        raise ExportError(problem)
    _warn(job)
    stamps = job.addresses.checked_stamps()
    total = sum(variable.nbytes for variable in dataset.variables.values())
    try:
        with progress_bar("Exporting", total, job.request.quiet, in_bytes=True) as job.advance:
            if target == "icechunk":
                icechunk.write(job, stamps)
            else:
                _WRITERS[target](job)
    except Misfits as error:
        plan = _PLANS[target]
        failed = [name for name in _PLANS if (name == "vrt") == (plan is vrt.plan)] if not _misses(job, plan) else []
        others = [
            f".{name}"
            for name, verdict in verdicts(dataset).items()
            if verdict == _FIT and name not in (target, *failed)
        ]
        raise refusal(dataset, error.misfits, _NAMES[target], others) from None


def _impossible(dataset: Dataset) -> str:
    for path in [*dataset.groups, *dataset.variables]:
        if not is_zarr_name(path):
            return f"{paths.shown(path)!r} cannot be a name in an export\nRename it or drop it."
    if odd := [
        paths.shown(path) for path, variable in dataset.variables.items() if variable.encoding.dtype.kind == "V"
    ]:
        return (
            f"no export can hold the compound or opaque type of {', '.join(map(repr, odd))}\n"
            f"Leave it out with --drop {','.join(odd)}, or write Zarr with `chunkbook convert`."
        )
    return ""


def _warn(job: Job) -> None:
    is_local = (job.addresses.schemes == "file") & ~job.addresses.is_inline
    if locations.is_url(job.request.output) and is_local.any():
        job.warnings.append("it names files on this computer, which others cannot read; --rewrite gives their address")
    if job.request.target == "icechunk":
        return
    if job.request.target != "vrt" and (units := unscaled_units(job.dataset)):
        job.warnings.append(
            f"GDAL and R will misplace the pixels: they take x and y, which are in {units}, for metres; "
            "a .vrt export has them right"
        )
    for path, variable in job.dataset.variables.items():
        if not variable.dims and text(variable.attrs, "GeoTransform") and "/x" not in job.dataset.variables:
            job.warnings.append(
                f"GDAL will not know where the pixels are: it ignores the rotation in {paths.shown(path)}"
            )


def _misses(job: Job, plan: Callable[[Job], object]) -> bool:
    try:
        plan(job)
    except Misfits:
        return True
    return False


def verdicts(dataset: Dataset) -> dict[str, str]:
    """Whether each target can refer to every variable, as far as that shows without the chunk table."""
    if _impossible(dataset):
        return dict.fromkeys(_PLANS, "need --drop")
    job = Job(dataset, Request("", "", False, {}, None, False, True), Addresses(dataset.sources, {}))
    fits = {plan: not _misses(job, plan) for plan in dict.fromkeys(_PLANS.values())}
    return {target: _FIT if fits[plan] else "need --reencode" for target, plan in _PLANS.items()}


def summary(facts: Facts) -> str:
    anew = facts["reencoded_bytes"]
    rows = [("References", f"{facts['references']:,}")] if facts["references"] else []
    if anew:
        rows.append(
            ("Stored anew", f"{size(sum(anew.values()))}, of {counted(len(anew), 'variable')}: {', '.join(anew)}")
        )
    rows += [("Warning", warning) for warning in facts["warnings"]] + [("Note", note) for note in facts["notes"]]
    for reader, lines in facts["open"].items():
        rows += [(reader if not n else "", line) for n, line in enumerate(lines.split("\n"))]
    return joined([f"Wrote {locations.shown(facts['output'])}", *table(rows, indent="")])
