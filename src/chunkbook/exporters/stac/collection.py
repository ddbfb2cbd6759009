"""The JSON of the STAC collection that holds the item."""

import json
import re
from collections.abc import Mapping
from typing import Any

from chunkbook.model.attrs import Attrs, text

_GENERATOR = "chunkbook"
_WHOLE_EARTH = [-180.0, -90.0, 180.0, 90.0]
_SPDX_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9-]*-\d\.\d|MIT")
"""Such as CC-BY-4.0. Most files state their licence in prose, which STAC has no place for."""


def make_collection(item: Mapping[str, Any], global_attrs: Attrs) -> dict[str, Any]:
    """Return the collection of one item. It has no links yet."""
    properties = item["properties"]
    start = properties["datetime"] or properties["start_datetime"]
    end = properties["datetime"] or properties["end_datetime"]
    licence = text(global_attrs, "license").strip()
    collection = {
        "type": "Collection",
        "stac_version": item["stac_version"],
        "stac_extensions": item["stac_extensions"],
        "id": item["id"],
        "description": properties.get("description") or properties.get("title") or item["id"],
        "license": licence if _SPDX_IDENTIFIER.fullmatch(licence) else "other",
        "generator": _GENERATOR,
        # Unlike an item, a collection must have a box.
        "extent": {"spatial": {"bbox": [item.get("bbox", _WHOLE_EARTH)]}, "temporal": {"interval": [[start, end]]}},
        "cube:dimensions": properties["cube:dimensions"],
        "cube:variables": properties["cube:variables"],
        "links": [],
        "assets": item["assets"],
    }
    if "title" in properties:
        collection["title"] = properties["title"]
    return collection


def is_ours(content: bytes) -> bool:
    """Return whether a file is a collection that an export wrote, and so may be replaced along with its item."""
    try:
        document = json.loads(content)
    except ValueError:
        return False
    return isinstance(document, dict) and document.get("generator") == _GENERATOR
