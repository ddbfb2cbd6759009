"""GDAL's multidimensional VRT."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from chunkbook.cf import naming
from chunkbook.combine import combine
from chunkbook.combine.attributes import merge_attrs
from chunkbook.edit.cutting import compact
from chunkbook.errors import FormatError, SourceError, UnsupportedError
from chunkbook.importers.vrt import restoring
from chunkbook.importers.vrt.assembling import Assembler
from chunkbook.importers.vrt.document import Block, Document, parse
from chunkbook.importers.vrt.references import Reference
from chunkbook.importers.vrt.uses import REMEDY, Use, find_use, index_sources
from chunkbook.model import paths
from chunkbook.model.attrs import text
from chunkbook.model.dataset import Dataset, Encoding, Report, Variable
from chunkbook.model.options import Options
from chunkbook.model.part import Part
from chunkbook.scan.choose import Chooser


def load(location: str, data: bytes, load_source: Callable[[str], Dataset]) -> Dataset:
    document = parse(location, data)
    named = (item.location for items in document.contents.values() for item in items if isinstance(item, Reference))
    parts = index_sources(named, load_source)
    contents, unsupported = dict[str, list[Use | Block]](), dict[str, str]()
    for path, items in document.contents.items():
        try:
            array = document.arrays[path]
            contents[path] = [c if isinstance(c, Block) else find_use(array, c, parts[c.location]) for c in items]
        except UnsupportedError as error:
            unsupported[path] = str(error)

    coordinates = restoring.coordinates(document, contents)
    if odd := restoring.counted_otherwise(coordinates):
        return _joined_anew(contents, coordinates, parts, odd)
    companions = restoring.companions(document, contents) if coordinates else {}
    arrays = {path: restoring.Restored(document.arrays[path], items) for path, items in contents.items()}
    assembler, variables = Assembler(location), {}
    for path, (array, used) in (arrays | coordinates | companions).items():
        try:
            variables[path] = assembler.variable(array, used, must_agree=path in companions)
        except UnsupportedError as error:
            unsupported[path] = str(error)
    if not variables:
        raise FormatError("; ".join(["it has no array to read", *unsupported.values()]))

    # The files' attributes may name variables that the VRT leaves out.
    moves = dict.fromkeys(path for part in parts.values() for path in part.headers) | {path: path for path in variables}
    for path, variable in variables.items():
        variables[path] = replace(variable, attrs=naming.relinked(variable.attrs, paths.parent(path), moves))
    groups = dict(document.groups)
    groups |= {group: {} for path in variables for group in paths.lineage(paths.parent(path)) if group not in groups}
    if coordinates and not groups["/"]:
        groups["/"] = dict(naming.relinked(merge_attrs(part.groups["/"] for part in parts.values())[0], "/", moves))
    _name_labels(document, groups, variables)
    _add_grid_mappings(document, variables)
    report = Report(unsupported=unsupported)
    return compact(Dataset(groups, variables, assembler.sources, np.concatenate(assembler.tables), (), report))


def _joined_anew(
    contents: restoring.Contents, coordinates: Mapping[str, object], parts: Mapping[str, Part], odd: Use
) -> Dataset:
    """GDAL placed the files by bare numbers. A VRT that only lists whole arrays is still a list of files."""
    data = {path: items for path, items in contents.items() if path not in coordinates}
    if not all(isinstance(use, Use) and _is_whole(use, path) for path, items in data.items() for use in items):
        cause = f"its {paths.shown(odd.path)!r} has other units or another scale, which the VRT's places ignore"
        raise SourceError(odd.part.location, cause, REMEDY)
    options = Options(variables=tuple(data))
    return compact(combine(list(map(Chooser(options).apply, parts.values())), [], options).dataset)


def _is_whole(use: Use, path: str) -> bool:
    shape = use.header.shape
    return (use.path, *use.window[:2]) == (path, tuple(range(len(shape))), tuple(map(range, shape)))


def _name_labels(document: Document, groups: dict[str, dict[str, Any]], variables: Mapping[str, Variable]) -> None:
    """An indexing variable that is not named as its dimension is still a coordinate."""
    for dim, path in document.labels.items():
        if path != dim and path in variables:
            _add_coordinate(groups[paths.parent(path)], paths.leaf(path))


def _add_coordinate(attrs: dict[str, Any], name: str) -> None:
    attrs["coordinates"] = " ".join(dict.fromkeys([*text(attrs, "coordinates").split(), name]))


def _add_grid_mappings(document: Document, variables: dict[str, Variable]) -> None:
    made: dict[tuple[str, str], str] = {}
    for path, array in document.arrays.items():
        if array.srs and path in variables and "grid_mapping" not in variables[path].attrs:
            group = paths.parent(path)
            if (group, array.srs) not in made:
                name, wkt = "spatial_ref", _wkt(array.srs)
                while paths.join(group, name) in variables:
                    name += "_"
                zero, described = np.zeros((), np.int64), {"crs_wkt": wkt, "spatial_ref": wkt}
                variables[paths.join(group, name)] = Variable((), (), Encoding(zero.dtype), described, zero)
                made[group, array.srs] = name
            attrs = {**variables[path].attrs, "grid_mapping": made[group, array.srs]}
            _add_coordinate(attrs, attrs["grid_mapping"])
            variables[path] = replace(variables[path], attrs=attrs)


def _wkt(srs: str) -> str:
    """GDAL would also take a file name or URL here, and fetch it."""
    if re.match(r"\w+\s*\[", srs):
        return srs
    if not (code := re.fullmatch(r"EPSG:(\d+)", srs, re.IGNORECASE)):
        raise FormatError(f"the SRS {srs[:80]!r} is not supported; give WKT or an EPSG code")
    from rasterio.crs import CRS

    return str(CRS.from_epsg(int(code[1])).to_wkt())
