"""An Icechunk repository with virtual references: one commit for each export."""

import os
import warnings
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from chunkbook.codecs.packing import missing_value
from chunkbook.errors import ExportError, UsageError
from chunkbook.extras import require
from chunkbook.interop.exports.addresses import scheme
from chunkbook.interop.exports.arrays import ZarrArray, make_arrays
from chunkbook.interop.exports.attributes import json_attrs
from chunkbook.interop.exports.grids import Abilities
from chunkbook.interop.exports.job import Job
from chunkbook.interop.exports.references import ANEW, GAP, UNWRITTEN, Slab
from chunkbook.model import naming, paths
from chunkbook.model.dataset import Form
from chunkbook.model.layout import native
from chunkbook.model.source import Stamp
from chunkbook.model.zarr_attrs import marker_for_xarray
from chunkbook.storage import locations
from chunkbook.storage.credentials import s3_settings
from chunkbook.storage.folders import check_folder, folder_atomically
from chunkbook.storage.threads import cores, in_threads

_OURS = {"exported_by": "chunkbook"}
_MANIFEST_CHUNKS = 100_000


def library() -> Any:
    return require("icechunk", "icechunk", "An Icechunk export")


def _is_recent() -> bool:
    return not library().__version__.startswith("1.")


def exists(output: str) -> bool:
    return check_folder(output, ("snapshots",), "an Icechunk repository")


def plan(job: Job) -> list[ZarrArray]:
    urls = [address if locations.is_url(address) else "" for address in job.addresses.published]
    barred = {"Icechunk cannot refer to a URL with a query": np.array(["?" in url for url in urls], bool)}
    if job.request.target == "icechunk" and not _is_recent():
        has_port = np.array([urlsplit(url).port is not None for url in urls], bool)
        barred["Icechunk 1 drops the port from a URL; Icechunk 2, for Python 3.12 or later, does not"] = has_port
    abilities = Abilities(imagecodecs=False, more_than_gdal=True)
    return make_arrays(job.dataset, list(job.dataset.variables), abilities, barred, job.request.reencode)


def write(job: Job, stamps: list[Stamp]) -> None:
    icechunk, arrays, output = library(), plan(job), job.request.output
    icechunk.set_logs_filter("error")
    urls = [address if locations.is_url(address) else Path(address).as_uri() for address in job.addresses.published]
    prefixes = _prefixes(url for url, inline in zip(urls, job.addresses.is_inline, strict=True) if not inline)
    now = datetime.now(UTC).timestamp()
    checks = [_check(url, stamp, now) for url, stamp in zip(urls, stamps, strict=True)]
    try:
        if exists(output):
            repository = icechunk.Repository.open(icechunk.local_filesystem_storage(output))
            latest = next(iter(repository.ancestry(branch="main")))
            if latest.parent_id and not job.request.overwrite and not _OURS.items() <= latest.metadata.items():
                raise UsageError(
                    f"{locations.shown(output)}: its latest commit is not an export\n"
                    "Add --overwrite to commit the export in its place; the history is kept."
                )
            _commit(job, repository, arrays, urls, checks, prefixes)
        else:
            with folder_atomically(output, "refs") as folder:
                repository = icechunk.Repository.create(icechunk.local_filesystem_storage(folder))
                _commit(job, repository, arrays, urls, checks, prefixes)
    except icechunk.IcechunkError as error:
        reason = str(error).strip().partition("\n")[0]
        raise ExportError(f"{locations.shown(output)}: Icechunk cannot write it ({reason})\nTry again.") from error
    job.openers = {"xarray": _opening_lines(job, prefixes)}
    job.notes.append("GDAL and R cannot open Icechunk; export .parquet or .vrt for them")


def _prefixes(urls: Iterable[str]) -> list[str]:
    """One container for each host or bucket, and for local files the folders that they share."""
    by_root: dict[str, list[str]] = {}
    for url in urls:
        parts = urlsplit(url)
        root = parts.netloc or parts.path.split("/")[1]  # Icechunk refuses a container for the whole disk
        by_root.setdefault(f"{parts.scheme} {root}", []).append(url)
    shared = [os.path.commonprefix(some) for some in by_root.values()]  # noqa: RUF071 (cut to a folder next)
    return [start[: start.rindex("/") + 1] for start in shared]


def _check(url: str, stamp: Stamp, now: float) -> dict[str, Any]:
    """Icechunk sends an ETag without its quotes, which only object stores accept."""
    if stamp.etag and scheme(url) not in ("http", "file"):
        return {"etag_checksum": stamp.etag}
    seconds = stamp.modified // 10**9 if stamp.modified else int(now)
    # It compares whole seconds with a local file's exact time.
    return {"last_updated_at_checksum": datetime.fromtimestamp(seconds + (scheme(url) == "file"), UTC)}


def _commit(
    job: Job, repository: Any, arrays: list[ZarrArray], urls: list[str], checks: list[Any], prefixes: list[str]
) -> None:
    import zarr

    icechunk, config = library(), repository.config
    for prefix in prefixes:
        config.set_virtual_chunk_container(icechunk.VirtualChunkContainer(prefix, _container_store(prefix)))
    config.manifest = _manifest_splitting(arrays)
    repository = repository.reopen(config=config)
    session = repository.writable_session("main")
    with warnings.catch_warnings(action="ignore"):  # about parts of Zarr 3 that are in use but not yet standard
        for path in sorted(job.dataset.groups):
            attrs = json_attrs(job.dataset.groups[path])
            zarr.create_group(session.store, path=path[1:], attributes=attrs, overwrite=True)
        for array in arrays:
            siblings = [other.grid.variable for other in arrays if paths.parent(other.path) == paths.parent(array.path)]
            stored = _create(session.store, array, naming.dimension_names(siblings))
            for slab in array.slabs(job.request.reencode):
                _refer(job, session.store, array, slab, urls, checks)
                _store(job, stored, array, slab)
    repository.save_config()
    snapshot = session.commit(f"Export {len(urls):,} sources", metadata=_OURS)
    job.notes.append(f"committed to the branch main as {snapshot}")


def _s3_options(url: str) -> dict[str, Any]:
    """They hold no secret. With no region, Icechunk would ask a metadata address for one."""
    endpoint, region, anonymous, _ = s3_settings(url)
    custom = (
        {"endpoint_url": endpoint, "allow_http": endpoint.startswith("http:"), "force_path_style": True}
        if endpoint
        else {}
    )
    return {"region": region or "us-east-1", "anonymous": anonymous, **custom}


def _container_store(prefix: str) -> Any:
    icechunk = library()
    match scheme(prefix):
        case "file":
            return icechunk.local_filesystem_store(locations.from_user(prefix))
        case "http":
            return icechunk.http_store()
        case "s3":
            return icechunk.s3_store(**_s3_options(prefix))
        case "gs":
            return icechunk.gcs_store()
    raise ExportError(f"{prefix}: Icechunk cannot refer to files there\nGive their https:// address with --rewrite.")


def _manifest_splitting(arrays: list[ZarrArray]) -> Any:
    """A reader loads a whole manifest for one chunk."""
    icechunk = library()
    per_step = [a.chunk_count // a.grid.counts[0] for a in arrays if a.chunk_count > _MANIFEST_CHUNKS]
    steps = max(_MANIFEST_CHUNKS // max(per_step, default=1), 1)
    sizes = {icechunk.ManifestSplitCondition.AnyArray(): {icechunk.ManifestSplitDimCondition.Axis(0): steps}}
    return icechunk.ManifestConfig(splitting=icechunk.ManifestSplittingConfig.from_dict(sizes) if per_step else None)


def _create(store: Any, array: ZarrArray, names: dict[str, str]) -> Any:
    import zarr
    from zarr.codecs import BytesCodec, TransposeCodec

    grid, dtype, attrs = array.grid, array.dtype, dict(array.attrs)
    is_text, fill = dtype.kind == "U", array.marker
    if dtype.kind in "iufc":
        if fill is not None:
            attrs["_FillValue"] = marker_for_xarray(fill)
        elif (fill := missing_value(Form(native(dtype)), {})) is None:
            fill = np.iinfo(dtype).min or np.iinfo(dtype).max  # GDAL takes it as nodata, so it is never a likely 0
    is_turned = list(grid.order) != sorted(grid.order)
    steps = [{"name": f"numcodecs.{step['id']}", "configuration": step} for step in grid.chain.steps]
    options: dict[str, Any] = {
        "filters": [TransposeCodec(order=grid.order)] if is_turned else None,
        "serializer": "auto" if is_text else BytesCodec(endian="big" if dtype.str[0] == ">" else "little"),
        "compressors": steps or None,
    }
    return zarr.create_array(
        store,
        name=array.path[1:],
        shape=grid.variable.shape,
        dtype=str if is_text else native(dtype),
        chunks=grid.chunks,
        fill_value=fill if dtype.kind in "iufc" else None,
        dimension_names=[names[dim] for dim in grid.variable.dims],
        attributes=json_attrs(attrs),
        **options,
    )


def _refer(job: Job, store: Any, array: ZarrArray, slab: Slab, urls: list[str], checks: list[Any]) -> None:
    grid, spec = array.grid, library().VirtualChunkSpec
    rows = np.flatnonzero(slab.source >= 0)
    rows = rows[~job.addresses.is_inline[slab.source[rows]]]
    positions = np.unravel_index(rows + slab.first, [1, *grid.in_order(grid.counts)])
    cells = np.column_stack(positions)[:, np.argsort(grid.order).astype(int) + 1].tolist()
    offsets = slab.offset[rows] + job.addresses.shifts[slab.source[rows]]
    columns = zip(cells, slab.source[rows].tolist(), offsets.tolist(), slab.length[rows].tolist(), strict=True)
    specs = [spec(cell, urls[source], offset, length, **checks[source]) for cell, source, offset, length in columns]
    if specs and (refused := store.set_virtual_refs(array.path, specs)):
        url = urls[slab.source[rows[cells.index(list(refused[0]))]]]
        raise ExportError(f"{url}: Icechunk refuses this address\nGive another with --rewrite.")
    job.references += len(specs)


def _store(job: Job, stored: Any, array: ZarrArray, slab: Slab) -> None:
    """The chunks that are no references, as native ones."""
    is_native = np.isin(slab.source, [ANEW, *np.flatnonzero(job.addresses.is_inline)])
    is_constant = np.isin(slab.source, [GAP, UNWRITTEN])
    for state, layout in set(zip(slab.source[is_constant].tolist(), slab.offset[is_constant].tolist(), strict=True)):
        value = array.constant(state, layout)
        if not np.array_equal(value, stored.fill_value, equal_nan=value.dtype.kind in "fc"):
            for row in np.flatnonzero((slab.source == state) & (slab.offset == layout)).tolist():
                stored[_slices(array, slab.first + row)] = value
    for size in in_threads(partial(_store_chunk, stored, array), slab.first + np.flatnonzero(is_native), cores()):
        if not array.is_held and (slab.source == ANEW).any():
            job.reencoded[array.path] = job.reencoded.get(array.path, 0) + size
        job.advance(array.grid.variable.nbytes // array.chunk_count)
    job.advance(array.grid.variable.nbytes * int((~is_native).sum()) // array.chunk_count)


def _store_chunk(stored: Any, array: ZarrArray, number: int) -> int:
    from zarr.core.buffer import default_buffer_prototype
    from zarr.core.sync import sync

    values = array.values(number)
    if values.dtype.kind == "U":  # zarr has an encoding of its own for text
        stored[_slices(array, number)] = values
        return values.nbytes
    data = array.encode(values)
    cell = tuple(cells.start // length for cells, length in zip(array.box(number), array.grid.chunks, strict=True))
    key = stored.store_path / stored.metadata.encode_chunk_key(cell)
    sync(key.set(default_buffer_prototype().buffer.from_bytes(data)))
    return len(data)


def _slices(array: ZarrArray, number: int) -> tuple[slice, ...]:
    return tuple(slice(cells.start, cells.stop) for cells in array.box(number))


def _authorization(prefix: str) -> str:
    match scheme(prefix):
        case "s3":
            source = "anonymous" if s3_settings(prefix).anonymous else "from_env"
            return f"icechunk.Credentials.S3(icechunk.s3_{source}_credentials())"
        case "gs":
            return "icechunk.Credentials.Gcs(icechunk.gcs_credentials(anonymous=True))"
        case kind:
            name = "HttpAccess" if kind == "http" else "LocalFileSystemAccess"
            return f"icechunk.credentials.{name}" if _is_recent() else "None"


def _opening_lines(job: Job, prefixes: list[str]) -> str:
    allowed = ", ".join(f"{prefix!r}: {_authorization(prefix)}" for prefix in prefixes)
    function = "open_datatree" if len(job.dataset.groups) > 1 else "open_dataset"
    return (
        f"storage = icechunk.local_filesystem_storage({locations.shown(job.request.output)!r})\n"
        f"repo = icechunk.Repository.open(storage, authorize_virtual_chunk_access={{{allowed}}})\n"
        f"xarray.{function}(repo.readonly_session('main').store, engine='zarr', consolidated=False)"
    )
