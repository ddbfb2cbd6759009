"""The combined dataset that a recipe holds: its variables, its sources, and the report of its build."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from chunkbook.model.attrs import Array, Attrs
from chunkbook.model.index import Enum
from chunkbook.model.labels import Step
from chunkbook.model.layout import Layout
from chunkbook.model.lazy import Lazy
from chunkbook.model.options import Options
from chunkbook.model.pieces import Pieces
from chunkbook.model.source import Source

Blocks: TypeAlias = tuple[tuple[tuple[int, int], ...], ...]
"""For each axis, the lengths of consecutive blocks as (length, repeats). 31, 31, 30 is ((31, 2), (30, 1))."""

FileAttrs: TypeAlias = Mapping[tuple[str, str], Sequence[str]]
"""By the path of a group or variable and the name of an attribute, its value in each source.

The values are text as `model.mends` spells it, and '' where a source has none.
"""


class ChunkTable(Protocol):
    """Where every stored chunk lies, as rows of (offset, length, filter mask).

    It is a NumPy array, or a table in a recipe file that loads only the rows that are asked for.
    """

    def __len__(self) -> int: ...
    def __getitem__(self, rows: Array, /) -> Array: ...


class Encoding(NamedTuple):
    """The type in which a variable's values are returned, whatever type each of its files stores."""

    dtype: np.dtype[Any]
    unpack: bool = False
    """Whether each file's scale, offset and fill value are applied on reading, as they must be if files differ.

    Otherwise the stored numbers are returned, and the variable's attributes tell xarray how to unpack them.
    """
    time_units: str | None = None
    """If set, each file's times are converted to these units, as int64."""
    calendar: str = "standard"


@dataclass(frozen=True, slots=True, eq=False)
class Variable:
    """One array of a dataset. It has either `values`, or `pieces` and their `layouts`."""

    dims: tuple[str, ...]
    """The path of each dimension, such as '/time'."""
    shape: tuple[int, ...]
    encoding: Encoding
    attrs: Attrs
    values: Array | None = None
    """The data, if it is stored in the recipe itself, as coordinates are."""
    pieces: Lazy[Pieces] | None = None
    """Otherwise, which box of it comes from which source."""
    layouts: tuple[Layout, ...] = ()
    has_gaps: bool = False
    """Whether some cells may lie in no piece. They read as missing values."""
    blocks: Blocks = ()
    """The blocks that are efficient to read, which become Dask's chunks."""
    enum: Enum = ()

    @property
    def nbytes(self) -> int:
        """The size of all its values, uncompressed."""
        return prod(self.shape) * self.encoding.dtype.itemsize


class Join(NamedTuple):
    """A dimension that files were joined along, and how their places on it were found."""

    dim: str
    how: str
    """In words for a person, such as 'by its coordinate'."""
    inferred: bool
    """Whether chunkbook chose the dimension, and not the user."""
    label: str | None = None
    """The path of the variable that put the files in order, if one did."""


class Report(NamedTuple):
    """What a build decided and left out."""

    joins: tuple[Join, ...] = ()
    notes: tuple[str, ...] = ()
    unsupported: Mapping[str, str] = {}
    """Why each variable ('/path') or attribute ('/path@name') was left out."""
    varying: Mapping[str, Sequence[str]] = {}
    """For each group or variable, the attributes that differ among files and so are not kept."""
    skipped: Mapping[str, str] = {}
    """Why each file, by location, was left out."""
    mends: tuple[str, ...] = ()
    """What was changed in the files' metadata, in words."""


class Assumptions(NamedTuple):
    """What a lazy recipe was made from. Each of its other files is checked against this when it is read."""

    anchors: tuple[Source, ...]
    """The few files that were read, which include the first and the last."""
    name: str
    """The name of the date or number that each file stands for, such as 'time'."""
    step: Step
    """The step from one file's date or number to the next."""
    options: Options
    """The options of the build, with which the other files are indexed too."""


@dataclass(frozen=True, slots=True, eq=False)
class Dataset:
    """Many files as one dataset. It is never changed in place: an edit returns a new one."""

    groups: Mapping[str, Attrs]
    """The attributes of each group, by its path. The global ones are under '/'."""
    variables: Mapping[str, Variable]
    """Each variable, by its path."""
    sources: Sequence[Source]
    """The files, which pieces refer to by their position here."""
    chunks: ChunkTable
    unlimited: tuple[str, ...] = ()
    """The dimensions that netCDF would call unlimited."""
    report: Report = field(default_factory=Report)
    assumptions: Assumptions | None = None
    """Only a lazy recipe has these."""
    file_attrs: Lazy[FileAttrs] | None = None
    """The attributes that differ among the files."""

    def sizes(self) -> dict[str, int]:
        """Return the length of each dimension, in the order in which the variables first use them."""
        sizes: dict[str, int] = {}
        for variable in self.variables.values():
            sizes.update(zip(variable.dims, variable.shape, strict=True))
        return sizes
