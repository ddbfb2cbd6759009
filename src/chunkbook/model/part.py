"""One input of a combination: an indexed file, or a whole recipe."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from chunkbook.model.attrs import Array, Attrs
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.model.index import FileIndex, Header, Storage
from chunkbook.model.labels import Label
from chunkbook.model.layout import Layout, Packing
from chunkbook.model.source import Source


@dataclass(slots=True, eq=False)
class Part:
    location: str
    origin: Source | Dataset
    groups: Mapping[str, Attrs]
    headers: Mapping[str, Header]
    storage: Mapping[str, Storage | Variable]
    values: dict[str, Array]
    unsupported: Mapping[str, str]
    digests: dict[str, str] = field(default_factory=dict)
    """Hashes of data that was read to compare files, kept so that an update need not read it again."""
    labels: Mapping[str, Label] = field(default_factory=dict)
    """What --range filled into its template."""


def file_part(source: Source, index: FileIndex) -> Part:
    return Part(source.location, source, index.groups, index.headers, index.storage, index.values, index.unsupported)


def recipe_part(location: str, dataset: Dataset) -> Part:
    """A recipe seen as one file, whose variables are stored in the form that it presents them."""
    headers = {
        path: Header(
            variable.dims,
            variable.shape,
            Layout(variable.encoding.dtype, packing=Packing(variable.attrs)),
            variable.attrs,
            enum=variable.enum,
            unlimited=tuple(dim for dim in variable.dims if dim in dataset.unlimited),
        )
        for path, variable in dataset.variables.items()
    }
    values = {path: v.values for path, v in dataset.variables.items() if v.values is not None}
    storage = {path: None if path in values else v for path, v in dataset.variables.items()}
    return Part(location, dataset, dataset.groups, headers, storage, values, dataset.report.unsupported)
