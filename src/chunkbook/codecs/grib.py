"""Codecs of grib chunks."""

from typing import Any

DECODERS: dict[str, Any] = {}
