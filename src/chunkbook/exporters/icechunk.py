"""An Icechunk repository with virtual references: one commit for each export."""

import warnings
from contextlib import nullcontext
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from chunkbook.cf.packing import missing_value
from chunkbook.errors import ExportError, UsageError
from chunkbook.exporters import icechunk_places as places
from chunkbook.exporters.addresses import scheme
from chunkbook.exporters.arrays import ZarrArray, dimension_names, make_arrays
from chunkbook.exporters.attributes import json_attrs
from chunkbook.exporters.grids import Abilities
from chunkbook.exporters.icechunk_places import is_recent, library
from chunkbook.exporters.job import Job
from chunkbook.exporters.references import ANEW, GAP, UNWRITTEN, Slab
from chunkbook.model.dataset import Encoding
from chunkbook.model.layout import native
from chunkbook.model.source import Stamp
from chunkbook.parallel.threads import cores, in_threads
from chunkbook.storage import locations
from chunkbook.storage.write.folders import check_folder, folder_atomically
from chunkbook.zarr_view.attributes import marker_for_xarray

_OURS = {"exported_by": "chunkbook"}
_MANIFEST_CHUNKS = 100_000


def exists(output: str) -> bool:
    return check_folder(output, ("snapshots",), "an Icechunk repository")


def plan(job: Job) -> list[ZarrArray]:
    urls = [address if locations.is_url(address) else "" for address in job.addresses.published]
    barred = {"Icechunk cannot refer to a URL with a query": np.array(["?" in url for url in urls], bool)}
    if job.request.target == "icechunk" and not is_recent():
        has_port = np.array([urlsplit(url).port is not None for url in urls], bool)
        barred["Icechunk 1 drops the port from a URL; Icechunk 2, for Python 3.12 or later, does not"] = has_port
    abilities = Abilities(imagecodecs=False, more_than_gdal=True)
    return make_arrays(job.dataset, list(job.dataset.variables), abilities, barred, job.request.reencode)


def write(job: Job, stamps: list[Stamp]) -> None:
    icechunk, arrays, output = library(), plan(job), job.request.output
    icechunk.set_logs_filter("error")
    urls = list(map(places.url_of, job.addresses.published))
    prefixes = places.prefixes_of(url for url, inline in zip(urls, job.addresses.is_inline, strict=True) if not inline)
    now = datetime.now(UTC).timestamp()
    checks = [_check(url, stamp, now) for url, stamp in zip(urls, stamps, strict=True)]
    try:
        if exists(output):
            repository = icechunk.Repository.open(places.storage(output))
            latest = next(iter(repository.ancestry(branch="main")))
            if latest.parent_id and not job.request.overwrite and not _OURS.items() <= latest.metadata.items():
                raise UsageError(
                    f"{locations.shown(output)}: its latest commit is not an export\n"
                    "Add --overwrite to commit the export in its place; the history is kept."
                )
            _commit(job, repository, arrays, urls, checks, prefixes)
        else:
            # In a bucket nothing is renamed, and a reader sees no data until the commit.
            with nullcontext(output) if locations.is_url(output) else folder_atomically(output, "refs") as place:
                repository = icechunk.Repository.create(places.storage(place))
                _commit(job, repository, arrays, urls, checks, prefixes)
    except icechunk.IcechunkError as error:
        reason = str(error).strip().partition("\n")[0]
        raise ExportError(f"{locations.shown(output)}: Icechunk cannot write it ({reason})\nTry again.") from error
    job.openers = {"xarray": places.opening_lines(output, prefixes, len(job.dataset.groups) > 1)}
    job.notes.append("GDAL and R cannot open Icechunk; export .parquet or .vrt for them")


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

    config = repository.config
    for prefix in prefixes:
        config.set_virtual_chunk_container(places.container(prefix))
    config.manifest = _manifest_splitting(arrays)
    repository = repository.reopen(config=config)
    session = repository.writable_session("main")
    with warnings.catch_warnings(action="ignore"):  # about parts of Zarr 3 that are in use but not yet standard
        for path in sorted(job.dataset.groups):
            attrs = json_attrs(job.dataset.groups[path])
            zarr.create_group(session.store, path=path[1:], attributes=attrs, overwrite=True)
        for array, names in zip(arrays, dimension_names(arrays), strict=True):
            stored = _create(session.store, array, names)
            for slab in array.slabs(job.request.reencode):
                _refer(job, session.store, array, slab, urls, checks)
                _store(job, stored, array, slab)
    repository.save_config()
    snapshot = session.commit(f"Export {len(urls):,} sources", metadata=_OURS)
    job.notes.append(f"committed to the branch main as {snapshot}")


def _manifest_splitting(arrays: list[ZarrArray]) -> Any:
    """A reader loads a whole manifest for one chunk."""
    icechunk = library()
    per_step = [a.chunk_count // a.grid.counts[0] for a in arrays if a.chunk_count > _MANIFEST_CHUNKS]
    steps = max(_MANIFEST_CHUNKS // max(per_step, default=1), 1)
    sizes = {icechunk.ManifestSplitCondition.AnyArray(): {icechunk.ManifestSplitDimCondition.Axis(0): steps}}
    return icechunk.ManifestConfig(splitting=icechunk.ManifestSplittingConfig.from_dict(sizes) if per_step else None)


def _create(store: Any, array: ZarrArray, names: list[str]) -> Any:
    import zarr
    from zarr.codecs import BytesCodec, TransposeCodec

    grid, dtype, attrs = array.grid, array.dtype, dict(array.attrs)
    is_text, fill = dtype.kind == "U", array.marker
    if dtype.kind in "iufc":
        if fill is not None:
            attrs["_FillValue"] = marker_for_xarray(fill)
        elif (fill := missing_value(Encoding(native(dtype)), {})) is None:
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
        dimension_names=names,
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
    if specs:  # each lies in a container, but the check would not decode its escapes as readers do
        store.set_virtual_refs(array.path, specs, validate_containers=False)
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
