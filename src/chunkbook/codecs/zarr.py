"""Codecs of zarr chunks."""

from typing import Any

DECODERS: dict[str, Any] = {}
