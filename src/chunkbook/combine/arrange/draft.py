"""An arrangement in the making."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from chunkbook.combine.arrange.axes import Axis
from chunkbook.combine.arrange.labels import Labels, read_labels
from chunkbook.combine.collection import Collection
from chunkbook.combine.stored_pieces import with_values


@dataclass(frozen=True, eq=False)
class Draft:
    """What has been read and decided so far. Each step of `arrange` takes a draft and returns a new one."""

    collection: Collection
    labels: Mapping[str, Labels] = field(default_factory=dict)
    """Of the variables that have been read, by path. A variable is read only once it might place the files."""
    labelled_dims: tuple[str, ...] = ()
    """The files' dimensions that have a coordinate of their own name. Their labels have been read."""
    joined: Mapping[str, Axis] = field(default_factory=dict)
    """By dimension, in the order in which they were joined."""
    has_time: bool = False
    """Whether one of the joined dimensions is time."""

    def having_read(self, paths: Iterable[str]) -> "Draft":
        """Return the draft with the labels of these variables."""
        draft = self
        for path in paths:
            if path not in draft.labels:
                collection = with_values(draft.collection, path)
                labels = {**draft.labels, path: read_labels(collection, path)}
                draft = replace(draft, collection=collection, labels=labels)
        return draft

    def having_read_coordinate(self, dim: str) -> "Draft":
        """Return the draft with the labels of a dimension's own coordinate."""
        return replace(self.having_read([dim]), labelled_dims=(*self.labelled_dims, dim))

    def with_join(self, axis: Axis, is_time: bool = False) -> "Draft":
        """Return the draft with one more joined axis."""
        return replace(self, joined={**self.joined, axis.dim: axis}, has_time=self.has_time or is_time)

    def differing_dims(self) -> list[str]:
        """Return the dimensions that are not joined, although their coordinate differs among the files."""
        return [dim for dim in self.labelled_dims if dim not in self.joined and self.labels[dim].differs]
