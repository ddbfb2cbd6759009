"""Which inputs are stores. This is asked of every input, so it reads nothing and asks no server."""

from chunkbook.storage import locations, members, trees

ROOT_DOCUMENTS = ("zarr.json", ".zgroup", ".zarray", ".zmetadata")
"""One of these is at the root of a Zarr store, and of a kerchunk Parquet store."""
_STORE_ENDINGS = (".zarr", ".parquet", ".parq", ".icechunk")


def is_store(location: str) -> bool:
    """Return whether a folder or URL is one input, and not a collection of files.

    A local folder is judged by what it holds. A URL, or a folder inside an archive, is judged by its name.
    """
    if locations.is_url(location) or members.split(location):
        path = location.partition("?")[0]
        return path.rstrip("/").lower().endswith(_STORE_ENDINGS)
    if not trees.is_folder(location):
        return False
    has_zarr_root = any(trees.is_file(trees.below(location, name)) for name in ROOT_DOCUMENTS)
    return has_zarr_root or _is_icechunk_repository(location)


def _is_icechunk_repository(folder: str) -> bool:
    def has_folder(key: str) -> bool:
        return trees.is_folder(trees.below(folder, key))

    return has_folder("refs/branch.main") or (has_folder("snapshots") and has_folder("transactions"))


def claims(location: str) -> bool:
    """Return whether an input goes straight to an importer.

    A file of references is not among these. Only its bytes show what it is, so it goes to the parsers first.
    """
    return is_store(location)
