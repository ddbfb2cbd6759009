"""What holds for georeferenced rasters alone: one CRS, one pixel grid, one order of bands."""

from collections.abc import Hashable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from chunkbook.cf.roles import BAND_DESCRIPTION
from chunkbook.combine.attributes import require_same
from chunkbook.combine.axes import Axis, runs_of
from chunkbook.combine.collection import Collection, Members
from chunkbook.combine.labels import Labels
from chunkbook.combine.problems import leave_out_advice, most_common, odd_files
from chunkbook.errors import BuildError, Problem
from chunkbook.model import paths
from chunkbook.model.attrs import is_number, text
from chunkbook.model.dataset import Join
from chunkbook.model.index import Header
from chunkbook.spelling import option

_OF_A_PIXEL = 1e-3
_MAX_PIXELS = 1 << 26


def _warp_advice() -> str:
    return (
        "Warp the odd files to the others' grid with gdalwarp, "
        f"or leave them out with {option('exclude')} or {option('on_error', 'skip')}."
    )


def check_rasters(collection: Collection) -> None:
    """Done before coordinates are compared, whose numbers mean nothing across projections."""
    for path in sorted(collection.roles.grid_mappings):
        members = collection.members.get(path)
        if members and len(members.distinct) > 1:
            _require_same_projection(collection, members)
    if (members := collection.members.get(BAND_DESCRIPTION)) and members.is_held:
        _require_same_band_order(collection, members)


def _require_same_projection(collection: Collection, members: Members) -> None:
    distinct = members.distinct

    def require(key: dict[Header, Hashable], said: dict[Header, str]) -> None:
        require_same(collection, members, "is another projection", key.__getitem__, said.__getitem__, _warp_advice())

    if all("grid_mapping_name" in header.attrs for header in distinct):
        for name in dict.fromkeys(name for header in distinct for name in header.attrs):
            given = {header: header.attrs.get(name) for header in distinct}
            if name == "grid_mapping_name" or any(map(is_number, given.values())):
                require({h: _rounded(v) for h, v in given.items()}, {h: f"{name} = {v}" for h, v in given.items()})
    else:
        wkts = {header: text(header.attrs, "crs_wkt") or text(header.attrs, "spatial_ref") for header in distinct}
        known = list(dict.fromkeys(wkts.values()))
        if len(known) > 1:
            first_equal = {wkt: next(other for other in known if _crs(other) == _crs(wkt)) for wkt in known}
            require({h: first_equal[wkt] for h, wkt in wkts.items()}, {h: _crs_name(wkt) for h, wkt in wkts.items()})
            _respell(members, most_common([wkts[header] for header in members.headers]))
    rotated = {header: _rotated(text(header.attrs, "GeoTransform")) for header in members.distinct}
    require({**rotated}, {h: f"rotated, with the transform {t}" if t else "not rotated" for h, t in rotated.items()})


def _respell(members: Members, wkt: str) -> None:
    """One CRS under several names would otherwise be dropped as an attribute that varies."""
    respelled = {
        header: replace(header, attrs={**header.attrs, **dict.fromkeys(("crs_wkt", "spatial_ref"), wkt)})
        for header in members.distinct
    }
    members.headers = [respelled[header] for header in members.headers]


@lru_cache(64)
def _crs(wkt: str) -> Any:
    from rasterio.crs import CRS

    try:
        return CRS.from_wkt(wkt) if wkt else None
    except ValueError:
        return wkt


def _crs_name(wkt: str) -> str:
    crs = _crs(wkt)
    if crs is None or isinstance(crs, str):
        return f"CRS {wkt[:60]!r}" if wkt else "no CRS"
    return ":".join(authority) if (authority := crs.to_authority()) else crs.to_proj4()


def _rotated(transform: str) -> str:
    terms = transform.split()
    return transform if len(terms) == 6 and (terms[2] + terms[4]).strip("-+0.") else ""


def _rounded(value: Any) -> Hashable:
    """Single precision, so that a parameter's type makes no difference."""
    return np.ravel(value).astype(np.float32).tobytes() if is_number(value) else value and str(value)


def _require_same_band_order(collection: Collection, members: Members) -> None:
    """Descriptions may differ from file to file, but one must not move to another band."""
    bands = {part: np.ravel(values).tolist() for part, values in zip(members.parts, members.values, strict=True)}  # type: ignore[arg-type]
    places: dict[str, dict[int, int]] = {}
    for part, names in bands.items():
        for name in filter(None, set(names)):
            places.setdefault(name, {})[part] = names.index(name)
    for name in sorted(places):
        if len(set(places[name].values())) > 1:
            subject = f"the band {name!r} has another number"
            raise BuildError(odd_files(collection, subject, places[name], lambda part: ", ".join(bands[part])))


def pixel_axis(collection: Collection, labels: Labels, join: Join) -> Axis | None:
    """Tiles that state their resolution lie on one regular grid, gaps included. None for other tiles."""
    members = collection.members[labels.path]
    stated = {part: header.attrs.get("resolution") for part, header in zip(members.parts, members.headers, strict=True)}
    if not all(isinstance(step, np.floating) and step for step in stated.values()) or labels.values.dtype.kind != "f":
        return None
    tiles = {part: labels.values[labels.of(labels.variant[part])] for part in stated}
    steps = {part: float(step) for part, step in stated.items()}  # type: ignore[arg-type]
    if not all(len(v) and np.allclose(np.diff(v), steps[part], rtol=_OF_A_PIXEL, atol=0) for part, v in tiles.items()):
        return None

    grids: list[tuple[float, float]] = []

    def grid_of(part: int) -> int:
        for number, (origin, step) in enumerate(grids):
            ends = (tiles[part][[0, -1]] - origin) / step
            if np.abs(ends - np.rint(ends)).max() < _OF_A_PIXEL and abs(abs(steps[part] / step) - 1) < _OF_A_PIXEL:
                return number
        grids.append((tiles[part][0], steps[part]))
        return len(grids) - 1

    kinds, name = {part: grid_of(part) for part in tiles}, paths.shown(labels.path)
    if len(grids) > 1:
        said = {
            part: f"{name} starts at {v[0]:.12g}, with pixels of {abs(steps[part]):.12g}" for part, v in tiles.items()
        }
        raise BuildError(
            odd_files(collection, f"{name!r} lies on another grid", kinds, said.__getitem__, _warp_advice())
        )
    step = most_common(list(steps.values()))
    origin = labels.values[0 if step > 0 else -1]
    cells = np.rint((labels.values - origin) / step).astype(np.int64)
    if cells.max() > _MAX_PIXELS:
        raise BuildError(Problem(f"the tiles lie {cells.max():,} pixels apart along {name!r}", {}, leave_out_advice()))
    values = origin + step * np.arange(cells.max() + 1)
    values[cells] = labels.values
    runs = runs_of(cells[labels.ranks], labels.offsets)
    return Axis(join.dim, len(values), labels.variant, *runs, labels.path, join, pixels=(values, step))
