"""Stores of references, and Zarr stores, as inputs."""

import struct

from chunkbook.errors import FormatError, SourceError
from chunkbook.model.dataset import Dataset
from chunkbook.storage import locations, members, trees

_ROOT_KEYS = ("zarr.json", ".zgroup", ".zarray", ".zmetadata")
_ENDINGS = (".zarr", ".parquet", ".parq", ".icechunk")
_MAX_NESTING = 4


def is_store(location: str) -> bool:
    """Whether a folder or URL is one input. It is asked of every URL, so those, and members, are judged by name."""
    if locations.is_url(location) or members.split(location):
        return location.partition("?")[0].rstrip("/").lower().endswith(_ENDINGS)
    return trees.is_folder(location) and (
        any(trees.is_file(trees.below(location, key)) for key in _ROOT_KEYS)
        or all(trees.is_folder(trees.below(location, key)) for key in ("snapshots", "transactions"))
        or trees.is_folder(trees.below(location, "refs/branch.main"))
    )


def claims(location: str) -> bool:
    """Whether an input is to be loaded, not scanned. It is asked of every input, so it must be cheap."""
    return is_store(location)


def load(location: str, depth: int = 0) -> Dataset:
    """`depth` counts the VRTs that led here."""
    if depth > _MAX_NESTING:
        raise FormatError("its VRTs refer to each other in a circle, or are nested too deeply")
    try:
        if locations.file_name(location) in _ROOT_KEYS:
            return _load_store(trees.above(location))
        return _load_store(location) if is_store(location) else _load_file(location, depth)
    except SourceError as error:
        if error.location == location:
            raise
        raise SourceError(location, f"{locations.shown(error.location)}: {error.cause}", error.remedy) from error
    except (struct.error, LookupError, ValueError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        # A document that lacks a field, or has one of the wrong type.
        raise FormatError(f"damaged: it cannot be parsed ({type(error).__name__}: {error})") from error


def _load_file(location: str, depth: int) -> Dataset:
    data = trees.read_file(location).removeprefix(b"\xef\xbb\xbf").lstrip()
    if data.startswith(b"<"):
        from chunkbook.importers import vrt

        return vrt.load(location, data, lambda source: load(source, depth + 1))
    from chunkbook.importers import kerchunk

    return kerchunk.load_json(location, data)


def _load_store(root: str) -> Dataset:
    import json

    from chunkbook.importers import icechunk, kerchunk, zarr

    consolidated = json.loads(trees.read_key(root, ".zmetadata") or "{}")
    if "record_size" in consolidated:
        return kerchunk.load_parquet(root, consolidated)
    if documents := zarr.find_documents(root, consolidated):
        return zarr.load(root, documents)
    if dataset := icechunk.load(root):
        return dataset
    raise FormatError("no Zarr store, kerchunk Parquet store or Icechunk repository is there")
