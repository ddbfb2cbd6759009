"""What is asked of an export, and what it has to tell."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from chunkbook.exporters.addresses import Addresses
from chunkbook.model.dataset import Dataset


class Request(NamedTuple):
    output: str
    target: str
    reencode: bool
    rewrite: Mapping[str, str]
    store: str | None
    overwrite: bool
    quiet: bool
    inputs: Sequence[str] = ()


@dataclass
class Job:
    dataset: Dataset
    request: Request
    addresses: Addresses
    advance: Callable[[int], None] = lambda amount: None
    """Counts bytes of values that are dealt with."""
    references: int = 0
    reencoded: dict[str, int] = field(default_factory=dict)
    """The bytes that each variable took."""
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    openers: dict[str, str] = field(default_factory=dict)
    """The lines that open the result, by the reader."""
