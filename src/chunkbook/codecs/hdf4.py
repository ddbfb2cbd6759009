"""Codecs of hdf4 chunks."""

from typing import Any

DECODERS: dict[str, Any] = {}
