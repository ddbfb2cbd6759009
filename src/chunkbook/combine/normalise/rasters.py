"""Georeferenced files must have one projection and one order of bands.

This is checked before coordinates are compared, as their numbers mean nothing across projections.
"""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from chunkbook.cf.roles import BAND_DESCRIPTION
from chunkbook.combine.collection import Collection, Fragments
from chunkbook.combine.problems import most_common, odd_files, require_same, warp_advice
from chunkbook.errors import BuildError
from chunkbook.model.attrs import is_number, text
from chunkbook.model.index import Header


def with_one_projection(collection: Collection) -> Collection:
    """Refuse the files in another projection, and give one spelling to a CRS that the files spell differently."""
    for path in sorted(collection.roles.grid_mappings):
        mapping = collection.variables.get(path)
        if mapping is None or len(mapping.distinct_headers) == 1:
            continue
        if all("grid_mapping_name" in header.attrs for header in mapping.distinct_headers):
            _require_same_parameters(collection, mapping)
        elif len({_wkt(header) for header in mapping.distinct_headers}) > 1:
            _require_same_crs(collection, mapping)
            collection = collection.with_variable(_with_usual_wkt(mapping))
        _require_same_rotation(collection, mapping)
    return collection


def require_same_band_order(collection: Collection) -> None:
    """Refuse the files in which a named band has another number. The names themselves may change from file to file."""
    descriptions = collection.variables.get(BAND_DESCRIPTION)
    if descriptions is None or not descriptions.is_in_memory:
        return
    names_in: dict[int, list[str]] = {}
    numbers_by_name: dict[str, dict[int, int]] = {}
    for part, values in zip(descriptions.parts, descriptions.loaded_values(), strict=True):
        names_in[part] = values.ravel().tolist()
        for number, name in enumerate(names_in[part]):
            if name:
                numbers_by_name.setdefault(name, {}).setdefault(part, number)

    for name, numbers in sorted(numbers_by_name.items()):
        if len(set(numbers.values())) > 1:
            subject = f"the band {name!r} has another number"
            raise BuildError(odd_files(collection, subject, numbers, describe=lambda part: ", ".join(names_in[part])))


def _require_same_projection(
    collection: Collection, mapping: Fragments, keys: Mapping[Header, Hashable], words: Mapping[Header, str]
) -> None:
    require_same(
        collection, mapping, "is another projection", key=keys.get, describe=words.__getitem__, remedy=warp_advice()
    )


def _require_same_parameters(collection: Collection, mapping: Fragments) -> None:
    """Compare CF grid mappings by their name and their numbers. Other text may differ."""
    headers = mapping.distinct_headers
    for name in dict.fromkeys(name for header in headers for name in header.attrs):
        values = {header: header.attrs.get(name) for header in headers}
        if name == "grid_mapping_name" or any(map(is_number, values.values())):
            keys = {header: _parameter_key(value) for header, value in values.items()}
            words = {header: f"{name} = {value}" for header, value in values.items()}
            _require_same_projection(collection, mapping, keys, words)


def _parameter_key(value: Any) -> Hashable:
    if value is None:
        return None
    if is_number(value):  # in single precision, so that a parameter's type makes no difference
        return np.ravel(value).astype(np.float32).tobytes()
    return str(value)


def _require_same_crs(collection: Collection, mapping: Fragments) -> None:
    """Compare well-known texts by what they mean."""
    wkts = {header: _wkt(header) for header in mapping.distinct_headers}
    spellings = list(dict.fromkeys(wkts.values()))
    first_spelling = {}
    for wkt in spellings:
        first_spelling[wkt] = next(other for other in spellings if _parse_crs(other) == _parse_crs(wkt))
    keys = {header: first_spelling[wkt] for header, wkt in wkts.items()}
    words = {header: _crs_name(wkt) for header, wkt in wkts.items()}
    _require_same_projection(collection, mapping, keys, words)


def _require_same_rotation(collection: Collection, mapping: Fragments) -> None:
    """A rotated grid has no x and y coordinates to compare, so its whole transform must be the same."""
    keys = {}
    words = {}
    for header in mapping.distinct_headers:
        transform = text(header.attrs, "GeoTransform")
        if _is_rotated(transform):
            keys[header] = transform
            words[header] = f"rotated, with the transform {transform}"
        else:
            keys[header] = words[header] = "not rotated"
    _require_same_projection(collection, mapping, keys, words)


def _is_rotated(geo_transform: str) -> bool:
    terms = geo_transform.split()
    if len(terms) != 6:
        return False
    _, _, row_rotation, _, column_rotation, _ = terms
    return any(term.strip("-+0.") for term in (row_rotation, column_rotation))  # a zero has no other characters


def _wkt(header: Header) -> str:
    return text(header.attrs, "crs_wkt") or text(header.attrs, "spatial_ref")


def _with_usual_wkt(mapping: Fragments) -> Fragments:
    """Give all files the commonest spelling of their CRS, which would otherwise be dropped as a varying attribute."""
    wkt = most_common(map(_wkt, mapping.headers))
    respelled = {
        header: replace(header, attrs={**header.attrs, "crs_wkt": wkt, "spatial_ref": wkt})
        for header in mapping.distinct_headers
    }
    return mapping.with_headers(respelled)


@lru_cache(64)
def _parse_crs(wkt: str) -> Any:
    """Return rasterio's CRS. Text that is empty or is no CRS comes back as it is."""
    from rasterio.crs import CRS

    try:
        return CRS.from_wkt(wkt) if wkt else wkt
    except ValueError:
        return wkt


def _crs_name(wkt: str) -> str:
    """Return a short name for a message, such as EPSG:32633."""
    if not wkt:
        return "no CRS"
    crs = _parse_crs(wkt)
    if isinstance(crs, str):
        return f"CRS {wkt[:60]!r}"
    authority = crs.to_authority()
    return ":".join(authority) if authority else crs.to_proj4()
