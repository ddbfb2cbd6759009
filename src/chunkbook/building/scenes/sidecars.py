"""Which sidecars each remote TIFF has, as far as that is known without asking its server."""

from chunkbook.formats.tiff.sidecars import possible_sidecars
from chunkbook.inputs.listing import Listing
from chunkbook.inputs.names import without_query
from chunkbook.model.assets import Foreknowledge
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.model.layout import PACKING_ATTRS
from chunkbook.storage import locations


def is_tiff(location: str) -> bool:
    """Return whether a path or URL has the ending of a TIFF."""
    return without_query(location).lower().endswith((".tif", ".tiff"))


def with_known_sidecars(listing: Listing) -> tuple[Listing, dict[str, tuple[str, ...]]]:
    """Return the listing without the sidecars that were given as inputs, and the sidecars of each remote TIFF."""
    tiffs = [file for file in listing.files if is_tiff(file)]
    given = _given_sidecars(tiffs, listing) if 0 < len(tiffs) < len(listing.files) else {}
    no_data = {sidecar for sidecars in given.values() for sidecar in sidecars}
    listing = listing._replace(files=[file for file in listing.files if file not in no_data])
    remote = {file: sidecars for file, sidecars in given.items() if locations.is_url(file)}
    return listing, remote | _listed_sidecars(tiffs, listing)


def _given_sidecars(tiffs: list[str], listing: Listing) -> dict[str, tuple[str, ...]]:
    by_name = {without_query(file): file for file in listing.files}
    given = {}
    for file in tiffs:
        if sidecars := tuple(by_name[name] for name in possible_sidecars(without_query(file)) if name in by_name):
            given[file] = sidecars
    return given


def _listed_sidecars(tiffs: list[str], listing: Listing) -> dict[str, tuple[str, ...]]:
    """Return the sidecars of each TIFF that the listing of its folder would have shown, if there were any."""
    seen = {without_query(url): url for folder in listing.remote_folders.values() for url in folder.urls}
    sidecars = {}
    for file in filter(seen.__contains__, map(without_query, tiffs)):
        folder = listing.remote_folders.get(file[: file.rindex("/") + 1])
        possible = possible_sidecars(file)
        if folder and all(locations.file_name(url).startswith(folder.name_start) for url in possible):
            sidecars[seen[file]] = tuple(seen[url] for url in possible if url in seen)
    return sidecars


def doubts_about_sidecars(dataset: Dataset, known: Foreknowledge) -> list[str]:
    """Return a note if remote TIFFs hold bare counts, whose scale may be in a sidecar that nothing has shown."""
    if dataset.assumptions:  # a lazy recipe looks at no listing
        return []
    for variable in filter(_holds_bare_counts, dataset.variables.values()):
        assert variable.pieces is not None
        source = dataset.sources[int(variable.pieces.get().source[-1])]
        is_described = source.location in known.sidecars or source.location in known.assets
        if source.kind.startswith("tiff") and locations.is_url(source.location) and not is_described:
            return ["the TIFFs state no scale or nodata; if .aux.xml files do, give their URLs too, or use a glob"]
    return []


def _holds_bare_counts(variable: Variable) -> bool:
    dtype = variable.encoding.dtype
    is_bare = not any(name in variable.attrs for name in PACKING_ATTRS)
    return is_bare and dtype.kind in "iu" and variable.pieces is not None and variable.pieces.get().size > 0
