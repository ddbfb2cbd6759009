"""Writing the item and its collection, and linking each to the other."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from chunkbook.errors import SourceNotFound
from chunkbook.exporters.context import ExportContext
from chunkbook.exporters.stac.assets import href_beside
from chunkbook.exporters.stac.collection import is_ours, make_collection
from chunkbook.exporters.stac.item import make_item
from chunkbook.storage import locations, trees
from chunkbook.storage.write.staging import staged_files

ENDING = ".stac.json"

_COLLECTION_ENDING = ".collection.json"
_MEDIA_TYPES = {"Feature": "application/geo+json", "Collection": "application/json"}


def write(context: ExportContext, find_store: Callable[[], str]) -> None:
    """Write the item, and beside it the collection. `find_store` gives the path or URL that they point to."""
    output = context.request.output
    log = context.log
    beside = output.removesuffix(ENDING) + _COLLECTION_ENDING
    # Neither file is published until both have been made. The collection appears first, as the item names it.
    with ExitStack() as staging:
        item_path = staging.enter_context(staged_files(output, context.request.overwrite))
        existing = _content(beside)
        item = make_item(context, locations.file_name(output).removesuffix(ENDING), find_store())
        if existing is None or is_ours(existing):
            collection = make_collection(item, context.dataset.groups["/"])
            _link(context, item, collection, beside)
            _dump(collection, staging.enter_context(staged_files(beside, overwrite=existing is not None)))
            log.notes.append(f"its collection is {locations.shown(beside)}")
        else:
            log.warnings.append(
                f"the item has no collection, as {locations.shown(beside)} is some other file; "
                "move that, or give the item another name"
            )
        _dump(item, item_path)
    log.opening_lines = {"pystac": f"pystac.Item.from_file({locations.shown(output)!r})", **log.opening_lines}


def _content(location: str) -> bytes | None:
    try:
        return trees.read_file(location)
    except SourceNotFound:
        return None


def _link(context: ExportContext, item: dict[str, Any], collection: dict[str, Any], beside: str) -> None:
    """The item gets no root link. pystac follows that to save an item, which would fail for one that was moved."""
    output = context.request.output
    item["collection"] = collection["id"]
    for relation in ("collection", "parent"):
        _add_link(item, relation, href_beside(beside), collection)
    _add_link(collection, "root", href_beside(beside), collection)
    _add_link(collection, "item", href_beside(output), item)
    for document, location in ((item, output), (collection, beside)):
        address = context.addresses.publish(location)
        if locations.is_url(address):  # a link to itself must be absolute
            _add_link(document, "self", address, document)


def _add_link(document: dict[str, Any], relation: str, href: str, target: dict[str, Any]) -> None:
    document["links"].append({"rel": relation, "href": href, "type": _MEDIA_TYPES[target["type"]]})


def _dump(document: dict[str, Any], path: str) -> None:
    Path(path).write_bytes(json.dumps(document, indent=2, allow_nan=False).encode() + b"\n")
