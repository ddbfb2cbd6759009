"""A combined dataset: what a recipe holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple, Protocol

import numpy as np

from chunkbook.model.attrs import Array, Attrs
from chunkbook.model.blocks import Blocks
from chunkbook.model.index import Enum
from chunkbook.model.labels import Step
from chunkbook.model.layout import Layout
from chunkbook.model.lazy import Lazy
from chunkbook.model.options import Options
from chunkbook.model.pieces import Pieces
from chunkbook.model.source import Source


class ChunkTable(Protocol):
    """Rows of (offset, length, mask), in memory or in a recipe file."""

    def __len__(self) -> int: ...
    def __getitem__(self, rows: Array, /) -> Array: ...


class Encoding(NamedTuple):
    """The one form that all pieces of a variable are brought to."""

    dtype: np.dtype[Any]
    unpack: bool = False
    """Whether each piece's packing is applied on reading, as it must be when they differ."""
    time_units: str | None = None
    """If set, times are counted anew in these units, as int64."""
    calendar: str = "standard"


@dataclass(frozen=True, slots=True, eq=False)
class Variable:
    dims: tuple[str, ...]
    shape: tuple[int, ...]
    encoding: Encoding
    attrs: Attrs
    values: Array | None = None
    """The data, if the recipe holds it. Otherwise the pieces say where it is."""
    pieces: Lazy[Pieces] | None = None
    layouts: tuple[Layout, ...] = ()
    has_gaps: bool = False
    """Whether some cells may lie in no piece."""
    blocks: Blocks = ()
    enum: Enum = ()

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.encoding.dtype.itemsize


class Join(NamedTuple):
    """A dimension that files were joined along, and how their places on it were found."""

    dim: str
    how: str
    inferred: bool
    label: str | None = None
    """The variable that put the files in order."""


class Report(NamedTuple):
    """What a build decided and left out."""

    joins: tuple[Join, ...] = ()
    notes: tuple[str, ...] = ()
    unsupported: Mapping[str, str] = {}
    varying: Mapping[str, Sequence[str]] = {}
    """Per group or variable, the attributes that differ among files and so are not kept."""
    skipped: Mapping[str, str] = {}
    """Why each file, by location, was left out."""


class Assumptions(NamedTuple):
    """What a lazy recipe was made from, and each of its other files is checked against."""

    anchors: tuple[Source, ...]
    """The files that were read."""
    name: str
    step: Step
    """Of the sources' labels."""
    options: Options


@dataclass(frozen=True, slots=True, eq=False)
class Dataset:
    groups: Mapping[str, Attrs]
    variables: Mapping[str, Variable]
    sources: Sequence[Source]
    chunks: ChunkTable
    unlimited: tuple[str, ...] = ()
    report: Report = field(default_factory=Report)
    assumptions: Assumptions | None = None

    def sizes(self) -> dict[str, int]:
        return {dim: n for v in self.variables.values() for dim, n in zip(v.dims, v.shape, strict=True)}
