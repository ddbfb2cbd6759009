"""An Icechunk repository with virtual references. Each export is one commit."""

from chunkbook.exporters.icechunk.chunks import plan
from chunkbook.exporters.icechunk.repository import check_output, write

__all__ = ["check_output", "plan", "write"]
