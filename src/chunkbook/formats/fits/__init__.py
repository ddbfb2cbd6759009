"""FITS. An image is a variable, and a table is a group with a variable for each column."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from chunkbook.errors import UnsupportedError
from chunkbook.formats.fits.fields import Stored
from chunkbook.formats.fits.images import locate_image, locate_tiles
from chunkbook.formats.fits.tables import locate_column, read_columns
from chunkbook.formats.fits.units import Unit, read_units
from chunkbook.model.index import FileIndex, Header, Storage
from chunkbook.model.layout import Packing
from chunkbook.storage.bytesource import ByteSource

_AXES = ("x", "y", "z")
_ROW = "row"
_DATE = "DATE-OBS"


@dataclass
class _Found:
    groups: dict[str, dict[str, Any]]
    headers: dict[str, Header] = field(default_factory=dict)
    storage: dict[str, Storage] = field(default_factory=dict)
    unsupported: dict[str, str] = field(default_factory=dict)
    image_dims: dict[tuple[int, ...], tuple[str, ...]] = field(default_factory=dict)

    def add(self, path: str, dims: tuple[str, ...], stored: Stored, attrs: dict[str, Any], units: str) -> None:
        attrs = attrs | ({"units": units} if units else {}) | stored.attrs
        self.headers[path] = Header(dims, stored.shape, replace(stored.layout, packing=Packing(attrs)), attrs)
        self.storage[path] = stored.storage


def recognise(source: ByteSource) -> bool:
    return source.head.startswith(b"SIMPLE  =")


def parse(source: ByteSource) -> FileIndex:
    units = list(read_units(source))
    # Compressing an image moves its date out of the primary header, where --coord attr: looks.
    dates = [{_DATE: unit.text(_DATE)} for unit in units if _DATE in unit.cards]
    found = _Found({"/": units[0].attrs() | (dates[0] if dates else {})})
    for unit, name in zip(units, _names(units), strict=True):
        try:
            _add_unit(found, unit, f"/{name}", source)
        except UnsupportedError as error:
            found.unsupported[f"/{name}"] = str(error)
    return FileIndex(found.groups, found.headers, found.storage, unsupported=found.unsupported)


def _names(units: list[Unit]) -> list[str]:
    stated = [unit.text("EXTNAME").replace("/", "_") or f"hdu{unit.number}" for unit in units]
    counts, taken, names = Counter(stated), set(_AXES), []
    for unit, name in zip(units, stated, strict=True):
        if counts[name] > 1 and (version := unit.text("EXTVER")) not in ("", "1"):
            name = f"{name}_{version}".replace("/", "_")
        names.append(_unique(name, f"_hdu{unit.number}", taken))
    return names


def _unique(name: str, suffix: str, taken: set[str]) -> str:
    while name in taken:
        name += suffix
    taken.add(name)
    return name


def _add_unit(found: _Found, unit: Unit, path: str, source: ByteSource) -> None:
    kind = unit.text("XTENSION") if unit.number else "IMAGE"
    is_tiled = kind == "BINTABLE" and unit.cards.get("ZIMAGE") is True
    if unit.has_groups:
        raise UnsupportedError("random groups are not read")
    if unit.cards.get("ZTABLE") is True:
        raise UnsupportedError("a compressed table; unpack the file with funpack")
    if not unit.shape("Z" if is_tiled else ""):
        if unit.number:
            found.groups[path] = unit.attrs()
    elif is_tiled or kind in ("IMAGE", "IUEIMAGE"):
        stored = locate_tiles(unit, source) if is_tiled else locate_image(unit)
        # Images of one shape share their dimensions. The first shape has the short names.
        prefix = f"{path}_" if found.image_dims else "/"
        axes = [_AXES[n] if n < len(_AXES) else f"axis{n + 1}" for n in reversed(range(len(stored.shape)))]
        dims = found.image_dims.setdefault(stored.shape, tuple(prefix + axis for axis in axes))
        found.add(path, dims, stored, unit.attrs(), unit.text("BUNIT"))
    elif kind in ("TABLE", "BINTABLE", "A3DTABLE"):
        _add_table(found, unit, path)
    else:
        raise UnsupportedError(f"FITS extensions of type {kind!r} are not read")


def _add_table(found: _Found, unit: Unit, group: str) -> None:
    found.groups[group], taken = unit.attrs(), {_ROW}
    for column in read_columns(unit):
        n = column.number
        path = f"{group}/" + _unique(unit.text(f"TTYPE{n}").replace("/", "_") or f"col{n}", f"_col{n}", taken)
        try:
            stored = locate_column(unit, column)
        except UnsupportedError as error:
            found.unsupported[path] = str(error)
            continue
        dims = f"{group}/{_ROW}", *[f"{path}_axis{axis}" for axis in range(len(stored.shape) - 1, 0, -1)]
        found.add(path, dims, stored, {}, unit.text(f"TUNIT{n}"))
