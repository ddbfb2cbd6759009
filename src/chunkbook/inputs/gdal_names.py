"""GDAL's names for a variable in a file, such as NETCDF:"a.nc":sst, which it calls subdatasets."""

import re
from typing import NamedTuple

from chunkbook.errors import FormatError
from chunkbook.model import paths
from chunkbook.model.options import LIST, Input

WHOLE_FILE = "/"
"""In place of a variable's path, where no variable is named."""

_WITH_DRIVER = re.compile(r"(?P<driver>NETCDF|HDF5|ZARR):(?P<rest>.+)", re.IGNORECASE | re.DOTALL)
_QUOTED = re.compile(r'"(?P<file>[^"]+)"(?::(?P<variable>.*))?', re.DOTALL)
# Without quotes the variable follows the last colon, unless that belongs to a URL, a drive or a template.
_UNQUOTED = re.compile(r"(?P<file>.+):(?P<variable>(?!\d+/|\\)[^:{}]*)", re.DOTALL)
_SCHEME_OR_DRIVE = re.compile(r"(/vsi\w+/)?(https?|s3|gs|az|file|[A-Za-z])")
_VRT_PREFIX = "vrt://"


class GdalName(NamedTuple):
    """What such a name says."""

    driver: str
    """'NETCDF', 'HDF5' or 'ZARR', or '' if GDAL is left to choose."""
    file: str
    """As it was written."""
    variable: str = WHOLE_FILE
    """Its path in the file."""


def parse_gdal_name(text: str) -> GdalName | None:
    """Return what a name with a driver's prefix or with vrt:// says, or None for any other.

    Raises:
        FormatError: It asks GDAL to change the values or their place.
    """
    if text.lower().startswith(_VRT_PREFIX):
        return _parse_vrt_name(text[len(_VRT_PREFIX) :])
    prefixed = _WITH_DRIVER.fullmatch(text)
    if not prefixed:
        return None
    driver = prefixed["driver"].upper()
    rest = prefixed["rest"]
    if quoted := _QUOTED.fullmatch(rest):
        return GdalName(driver, quoted["file"], paths.absolute(quoted["variable"] or ""))
    unquoted = _UNQUOTED.fullmatch(rest)
    if not unquoted or (_SCHEME_OR_DRIVE.fullmatch(unquoted["file"]) and unquoted["variable"].startswith("/")):
        return GdalName(driver, rest)
    return GdalName(driver, unquoted["file"], paths.absolute(unquoted["variable"]))


def _parse_vrt_name(text: str) -> GdalName:
    file, _, query = text.partition("?")
    if not file:
        raise FormatError("it names no file")
    name = parse_gdal_name(file) or GdalName("", file)
    for parameter in filter(None, query.split("&")):
        key, _, value = parameter.partition("=")
        if key.lower() != "sd_name":
            raise FormatError(f"of the options of vrt://, only sd_name is supported, and not {key!r}")
        name = name._replace(variable=paths.absolute(value))
    return name


def with_variable(item: Input, variable: str) -> Input:
    """Return an input that stands for one variable of each of its files.

    The path is kept in `start`, which only a list has another use for. A recipe never stores it there: a build
    turns it into the option `variables`, and stores the input as `without_variable` returns it.
    """
    return item if variable == WHOLE_FILE else item._replace(start=variable)


def variable_of(item: Input) -> str:
    """Return the path of the variable that an input names, or WHOLE_FILE."""
    return item.start if item.start and item.pattern != LIST else WHOLE_FILE


def without_variable(item: Input) -> Input:
    """Return the input that stands for the same files as a whole."""
    return item if variable_of(item) == WHOLE_FILE else item._replace(start="")
