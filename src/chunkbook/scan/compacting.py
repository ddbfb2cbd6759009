"""Making each file's index small, by sharing with the file before it all that they have in common."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from chunkbook.model.attrs import Attrs
from chunkbook.model.part import NOTHING, Part
from chunkbook.model.sharing import Blank, Filled

_MAX_JOINED_ROWS = 1024
"""An array takes the memory of five rows, so longer chunk tables are not worth copying into one."""


class Compactor:
    """Remembers the templates of the last file. Threads may share one, since a template never changes."""

    def __init__(self) -> None:
        self._attr_templates: dict[str, Attrs] = {}
        self._last_storage: tuple[list[Any], Mapping[str, Any]] = ([], {})
        """What the last file stored, with only the lengths of its chunk tables, and the template for that."""

    def compact(self, part: Part) -> Part:
        """Return the part, which must be no one else's yet, with the same contents in less memory."""
        part.groups = {path: self._compact_attrs(path, attrs) for path, attrs in part.groups.items()}
        part.storage = self._compact_storage(part.storage)
        part.unsupported = part.unsupported or NOTHING
        return part

    def _compact_attrs(self, group: str, attrs: Attrs) -> Attrs:
        template = self._attr_templates.get(group)
        if template is None or list(template) != list(attrs):
            self._attr_templates[group] = template = attrs
        own_names = [name for name, value in template.items() if attrs[name] is not value]
        if not own_names:
            return template
        if any([type(template[name]) is not Blank for name in own_names]):
            blanks = {name: Blank(number) for number, name in enumerate(own_names)}
            self._attr_templates[group] = template = {**template, **blanks}
        return Filled(template, tuple([attrs[name] for name in own_names]))

    def _compact_storage(self, storage: Mapping[str, Any]) -> Mapping[str, Any]:
        """Join a file's chunk tables into one array."""
        tables = [table for table in storage.values() if isinstance(table, np.ndarray)]
        if sum(map(len, tables)) > _MAX_JOINED_ROWS:
            return storage
        outline = [(path, len(item) if isinstance(item, np.ndarray) else item) for path, item in storage.items()]
        last_outline, template = self._last_storage
        if outline != last_outline:
            template = _storage_template(storage)
            self._last_storage = outline, template
        return Filled(template, np.concatenate(tables)) if tables else template


def _storage_template(storage: Mapping[str, Any]) -> dict[str, Any]:
    """Return the storage with a blank in the place of each chunk table, for its rows of the joined table."""
    template = dict(storage)
    rows = 0
    for path, table in storage.items():
        if isinstance(table, np.ndarray):
            template[path] = Blank(slice(rows, rows + len(table)))
            rows += len(table)
    return template
