"""A dataset's description as JSON values. No source is read."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.forecasts import GRIB_COORDINATE
from chunkbook.cf.packing import physical
from chunkbook.cf.roles import find_roles
from chunkbook.codecs.chain import fill_value
from chunkbook.describe.steps import lead_times, time_steps
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, text
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.model.index import DEFERRED, NOWHERE
from chunkbook.model.layout import Layout


def facts(dataset: Dataset, size: int | None) -> dict[str, Any]:
    sources, report = list(dataset.sources), dataset.report
    files = [source.location for source in sources]
    roles = find_roles(dataset.variables, dataset.groups)
    joins = {join.dim: join for join in report.joins}
    dimensions = {}
    for dim, length in dataset.sizes().items():
        join = joins.get(dim)
        label = dataset.variables.get((join and join.label) or dim)
        dimensions[paths.shown(dim)] = {
            "size": length,
            "joined": join and {"how": join.how, "inferred": join.inferred},
            **(_extent(label) if label and label.dims == (dim,) else {}),
        }
    return {
        "recipe_bytes": size,
        "data_bytes": sum(variable.nbytes for variable in dataset.variables.values()),
        "chunks": len(dataset.chunks),
        "sources": {
            "count": len(sources),
            "bytes": sum(max(source.stamp.size, 0) for source in sources),
            "prefix": _shared_folder(files),
            "first": files[0] if files else None,
            "last": files[-1] if files else None,
        },
        "lazy": _lazy(dataset),
        "dimensions": dimensions,
        "variables": {
            paths.shown(path): _variable(variable, not roles.is_data(path), files)
            for path, variable in dataset.variables.items()
        },
        "attributes": {paths.shown(path): _plain_attrs(attrs) for path, attrs in dataset.groups.items()},
        "varying_attributes": {paths.shown(path): list(names) for path, names in report.varying.items()},
        "unsupported": {paths.shown(path): why for path, why in report.unsupported.items()},
        "skipped": dict(report.skipped),
        "notes": list(report.notes),
    }


def _lazy(dataset: Dataset) -> dict[str, Any] | None:
    if dataset.assumptions is None:
        return None
    joined = {join.dim for join in dataset.report.joins}
    continued = [p for p, v in dataset.variables.items() if v.pieces is None and joined.intersection(v.dims)]
    return {
        "indexed": [source.location for source in dataset.assumptions.anchors],
        "assumed": list(map(paths.shown, continued)),
    }


def _shared_folder(files: Sequence[str]) -> str:
    shared = os.path.commonprefix(files)  # noqa: RUF071 (cut back to a whole folder next, which suits URLs too)
    return shared[: max(shared.rfind("/"), shared.rfind(os.sep)) + 1]


def _extent(coordinate: Variable) -> dict[str, Any]:
    if coordinate.values is None or not coordinate.values.size or coordinate.values.dtype.kind not in "iufOU":
        return {}
    attrs = coordinate.attrs
    ends = physical(coordinate.values[[0, -1]], attrs)
    if text(attrs, GRIB_COORDINATE) == "step" and text(attrs, "units") == "seconds":
        return dict(zip(("first", "last"), lead_times(ends.tolist()), strict=True))
    if not times.is_time(attrs) or ends.dtype.kind not in "iuf":
        return {"first": str(ends[0]), "last": str(ends[1])}
    first, last = (times.format_time(end, attrs["units"], times.calendar_of(attrs)) for end in ends.tolist())
    return {"first": first, "last": last, **time_steps(coordinate.values, attrs)}


def _variable(variable: Variable, is_coordinate: bool, files: Sequence[str]) -> dict[str, Any]:
    return {
        "dimensions": list(map(paths.shown, variable.dims)),
        "shape": list(variable.shape),
        "type": _type_name(variable.encoding.dtype),
        "bytes": variable.nbytes,
        "units": text(variable.attrs, "units"),
        "is_coordinate": is_coordinate,
        "stored_in_recipe": variable.pieces is None,
        "encodings": _encodings(variable, files),
        "attributes": _plain_attrs(variable.attrs),
    }


def _encodings(variable: Variable, files: Sequence[str]) -> list[dict[str, Any]]:
    """Each run of files that store the variable alike, in the dataset's order."""
    if variable.pieces is None:
        return []
    pieces = variable.pieces.get()
    pieces = pieces.take(pieces.base != DEFERRED)
    written = pieces.base != NOWHERE
    pieces = pieces.take(written) if written.any() else pieces
    described = [_layout(layout, len(variable.dims)) for layout in variable.layouts]
    runs, kinds = [], np.array([described.index(traits) for traits in described], np.int64)[pieces.layout]
    for some in np.split(np.arange(pieces.size), np.flatnonzero(np.diff(kinds)) + 1) if pieces.size else ():
        sources = pieces.source[some].tolist()
        run = {"files": len(set(sources)), "first": files[sources[0]], "last": files[sources[-1]]}
        runs.append({**run, "encoding": described[pieces.layout[some[0]]]})
    return runs


def _layout(layout: Layout, rank: int) -> list[str]:
    traits = [_type_name(layout.dtype) + (" big-endian" if layout.dtype.str[0] == ">" else "")]
    traits.append("contiguous" if layout.chunks is None else f"chunks ({', '.join(map(str, layout.chunks[:rank]))})")
    traits.append("+".join(codec.name for codec in layout.codecs) or "uncompressed")
    traits += [f"{name} {value!s}" for name, value in layout.packing.attrs.items()]
    if layout.dtype.kind in "iuf":
        traits.append(f"storage fill {fill_value(layout)[()]!s}")
    return traits + ([layout.time_units] if layout.time_units else [])


def _type_name(dtype: np.dtype[Any]) -> str:
    if dtype.kind in "OUS":
        return "char" if dtype == "S1" else "text"
    return "compound" if dtype.names else dtype.name


def _plain_attrs(attrs: Attrs) -> dict[str, Any]:
    return {name: _plain(value) for name, value in attrs.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | list):
        return [_plain(item) for item in value]
    if isinstance(value, np.integer):
        return int(value)
    if isinstance(value, np.floating) and np.isfinite(value):
        return float(str(value))
    return str(value)
