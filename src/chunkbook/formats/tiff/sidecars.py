"""The files beside a TIFF that GDAL reads it with: an .aux.xml, and a world file.

As in GDAL, the .aux.xml comes before the TIFF's own tags, and a world file counts only if nothing else gives a place.
"""

import os
from collections.abc import Iterable
from typing import NamedTuple

from chunkbook.errors import FormatError, SourceUnavailable
from chunkbook.formats.georeference import GeoTransform
from chunkbook.formats.tiff.aux_xml import AuxXml, parse_aux_xml
from chunkbook.storage import locations, members
from chunkbook.storage.bytesource import ByteSource

AUX_XML = ".aux.xml"


class Sidecars(NamedTuple):
    """What a TIFF's sidecars say."""

    aux: AuxXml = AuxXml()
    world_transform: GeoTransform | None = None
    left_out: dict[str, str] = {}  # noqa: RUF012 (a tuple's default, which is never changed)


def possible_sidecars(location: str) -> list[str]:
    """Return where a TIFF's sidecars would be: the .aux.xml, and then the world files in GDAL's order."""
    path, mark, query = location.partition("?") if locations.is_web(location) else (location, "", "")
    stem, ending = os.path.splitext(path)
    world_endings = [".tfw", f"{ending.lower()}w", ".wld"] if ending else [".wld"]
    names = [path + AUX_XML]
    for world_ending in world_endings:
        names += [stem + world_ending, stem + world_ending.upper()]
    return [name + mark + query for name in names]


def local_sidecars(location: str) -> list[str]:
    """Return the sidecars of a TIFF on disk. Any other has none here."""
    if locations.is_url(location):
        return []
    return [path for path in possible_sidecars(location) if os.access(path, os.F_OK)]


def read_sidecars(source: ByteSource, has_transform: bool, has_crs: bool) -> Sidecars:
    """Return what the sidecars say, given what the TIFF says of its own place.

    On a server each look costs a request. So unless the build has named sidecars for it, only a TIFF that lacks its
    place or its CRS is searched for any.
    """
    if source.listed_sidecars is not None:
        # A build that only suspects sidecars names all the possible ones.
        are_guesses = list(source.listed_sidecars) == possible_sidecars(source.location)
        return _read(source, source.listed_sidecars, has_transform, may_be_refused=are_guesses)
    if not source.is_remote:
        find = possible_sidecars if members.split(source.location) else local_sidecars
        return _read(source, find(source.location), has_transform, may_be_refused=False)
    if has_transform and has_crs:
        return Sidecars()
    return _read(source, possible_sidecars(source.location), has_transform, may_be_refused=True)


def _read(source: ByteSource, candidates: Iterable[str], has_transform: bool, *, may_be_refused: bool) -> Sidecars:
    """Some servers refuse whatever they do not have. With `may_be_refused`, that ends the search with a remark."""
    aux = AuxXml()
    for location in candidates:
        name = locations.file_name(location)
        is_aux_xml = name.endswith(AUX_XML)
        if not is_aux_xml and (has_transform or aux.transform):
            break
        try:
            data = source.sidecar(location)
        except SourceUnavailable as error:
            from chunkbook.storage.remote.failures import AccessRefused

            if not (may_be_refused and isinstance(error, AccessRefused)):
                raise
            doubt = "the server does not tell whether an .aux.xml or a world file describes it"
            return Sidecars(aux, left_out={"/sidecars": doubt})
        if data is None:
            continue
        try:
            if not is_aux_xml:
                return Sidecars(aux, _parse_world_file(data))
            aux = parse_aux_xml(data)
        except FormatError as error:  # GDAL passes over such a file without a sign
            what = "hold its scale" if is_aux_xml else "give its place"
            raise FormatError(f"{name}, which may {what}, is damaged: {error}") from None
    return Sidecars(aux)


def _parse_world_file(data: bytes) -> GeoTransform:
    """Its last two numbers are the centre of the first pixel, and not its corner."""
    lines = [line for line in data.decode("utf-8-sig", errors="replace").splitlines() if line.strip()]
    try:
        numbers = [float(line.split()[0].replace(",", ".")) for line in lines[:6]]
        x_per_column, y_per_column, x_per_row, y_per_row, x, y = numbers
    except ValueError:
        raise FormatError("it does not have six lines with a number on each") from None
    return GeoTransform(x, x_per_column, x_per_row, y, y_per_column, y_per_row).from_centre_to_corner()
