"""Which code made an index. One that other code made is not trusted, so that a parser's fix reaches old recipes."""

import hashlib
import os
import time
from functools import cache

import chunkbook
from chunkbook import formats

_PACKAGE_FOLDER = os.path.dirname(chunkbook.__file__)
_DECIDING_PACKAGES = ("cf", "codecs", "combine", "formats", "model", "read", "recipefile", "scan")
"""The code that parses a file, reads its coordinates, hashes its data for comparisons, and stores all that."""

_PARSING_LIBRARIES = {
    "envi": ("rasterio",),
    "fits": ("astropy",),
    "grib": ("eccodes", "eccodeslib", "rasterio"),
    "hdf4": ("rasterio",),
    "tiff": ("rasterio",),
    "tiff overview": ("rasterio",),
}
"""For each kind of file, the libraries that decide some of its names, attributes or coordinates."""

_IMPORTED_AT = time.time()


@cache
def code_version() -> str:
    """Return chunkbook's version, with a digest of the source files that decide an index.

    The number alone would not do: it stays the same from commit to commit for those who install from git.
    """
    digest = hashlib.sha256()
    for path in _source_files():
        with open(path, "rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            digest.update(file.read(status.st_size))
        if _IMPORTED_AT < status.st_mtime <= time.time():
            # It was upgraded while this process ran, so the old code may be at work under the new code's digest.
            digest.update(str(_IMPORTED_AT).encode())
    return f"{chunkbook.__version__} {digest.hexdigest()[:16]}"


def _source_files() -> list[str]:
    paths = []
    for package in _DECIDING_PACKAGES:
        for folder, subfolders, names in os.walk(os.path.join(_PACKAGE_FOLDER, package)):
            subfolders[:] = sorted(name for name in subfolders if name != "__pycache__")
            paths += [os.path.join(folder, name) for name in sorted(names) if _is_module(name)]
    return paths


def _is_module(file_name: str) -> bool:
    return file_name.endswith(".py") and not file_name.startswith(".")  # editors leave hidden files


def outside_versions(kind: str) -> list[str]:
    """Return the versions of the plugin and the libraries that parse one kind of file, without importing them."""
    return [formats.parser_version(kind), *map(_library_version, _PARSING_LIBRARIES.get(kind, ()))]


@cache
def _library_version(name: str) -> str:
    from importlib import metadata  # slow to import

    try:
        return f"{name} {metadata.version(name)}"
    except metadata.PackageNotFoundError:
        return f"no {name}"
