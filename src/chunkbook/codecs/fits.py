"""Codecs of fits chunks."""

from typing import Any

DECODERS: dict[str, Any] = {}
