"""A build as a TOML file, with its inputs and all its options. docs/specs.md describes the file."""

from chunkbook.building.spec.reading import Spec, read_spec
from chunkbook.building.spec.writing import spec_text

__all__ = ["Spec", "read_spec", "spec_text"]
