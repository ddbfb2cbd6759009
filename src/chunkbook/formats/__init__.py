"""Parsers, which take the bytes of one file and return its index: its variables, and where their bytes lie.

Each format has a module or a folder here. `dispatch` chooses among them.
"""

from chunkbook.formats.dispatch import SIGNATURES, HoldsReferences, has_known_ending, has_sidecar, parse
from chunkbook.formats.plugins import parser_version

__all__ = ["SIGNATURES", "HoldsReferences", "has_known_ending", "has_sidecar", "parse", "parser_version"]
