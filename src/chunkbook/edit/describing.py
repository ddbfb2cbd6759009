"""Three edits under the name of the module that callers import them from."""

from chunkbook.edit.attributes import assign_attrs
from chunkbook.edit.names import drop_vars, rename

__all__ = ["assign_attrs", "drop_vars", "rename"]
