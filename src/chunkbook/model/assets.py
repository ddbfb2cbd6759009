"""What a catalogue, or a file's name, says that a file holds: which variable, and how its numbers are packed."""

from collections.abc import Mapping, Set
from typing import NamedTuple

import msgspec

# A file's row of labels may hold these notes besides its columns. No column's name has a slash.
ASSET = "stac/asset"
"""The file's `Asset`, as JSON. The other cells of such a row are its item's time and properties."""
DATED_BY = "time/from"
"""Words for where the row's time came from, if that is not a table."""
GRID = "scene/grid"
"""For a scene, the name of its CRS and resolution. The scenes of one grid are a mosaic, wherever each of them lies."""

TIME = "time"
"""The column that dates a scene."""

BIT_FLAGS = "bit_flags"
"""A variable's attribute. If it is 'true', xarray gets the fill value as 'nodata', and so keeps the integers."""


def is_column(name: str) -> bool:
    """Return whether a key of a row is a label, and not one of the notes above."""
    return "/" not in name


class Band(msgspec.Struct, frozen=True, omit_defaults=True):
    """How the numbers of a band are to be read. What is not given is as the file says."""

    scale: float | None = None
    offset: float | None = None
    nodata: str = ""
    """A number, 'nan', 'inf' or '-inf'."""
    units: str = ""


class Asset(msgspec.Struct, frozen=True, omit_defaults=True):
    """One file of a scene."""

    name: str = ""
    """The variable that it becomes. Without one, its variables keep their own names."""
    title: str = ""
    bands: tuple[Band, ...] = ()
    """One for each band, or one for all."""


def dump_asset(asset: Asset) -> str:
    """Return an asset as the text of a cell."""
    return msgspec.json.encode(asset).decode()


def load_asset(text: str) -> Asset:
    """The inverse of `dump_asset`. Raises ValueError for any other text."""
    try:
        return msgspec.json.decode(text, type=Asset)
    except msgspec.DecodeError as error:
        raise ValueError(error) from None


class Foreknowledge(NamedTuple):
    """What is known of the files before any is opened, and goes into their indexes."""

    assets: Mapping[str, str] = {}
    """The asset that each file is, as JSON, by location."""
    sidecars: Mapping[str, tuple[str, ...]] = {}
    """For each remote TIFF whose folder was listed, the sidecars that the listing showed.

    A TIFF whose neighbours were found to have sidecars has all its possible ones here.
    """
    names: Set[str] = frozenset()
    """Those of all assets and properties, also of the ones that the options leave out."""

    def about(self, files: Set[str]) -> "Foreknowledge":
        """Return only what concerns these files."""
        return Foreknowledge(
            assets={file: self.assets[file] for file in files if file in self.assets},
            sidecars={file: self.sidecars[file] for file in files if file in self.sidecars},
        )
