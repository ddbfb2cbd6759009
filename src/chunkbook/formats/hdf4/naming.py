"""Paths for data sets and dimensions. HDF4 lets names repeat and hold slashes, and one dimension have many lengths."""

from collections.abc import Container, Iterable, Sequence

from chunkbook.model import paths


def free_path(group: str, name: str, taken: Container[str]) -> str:
    """Return the path of `name` in `group`, or if that is taken, the first of name_2, name_3... that is not."""
    leaf = name.replace("/", "_") if name.strip(".") else "unnamed"
    path = paths.join(group, leaf)
    number = 1
    while path in taken:
        number += 1
        path = paths.join(group, f"{leaf}_{number}")
    return path


class DimensionPaths:
    """Gives a dimension one path for each length that it has. The longest keeps the plain name.

    Args:
        dimensions: The group, name and length of each axis of each data set.
        reserved: Paths that no dimension may get.
    """

    def __init__(self, dimensions: Iterable[tuple[str, str, int]], reserved: Iterable[str]) -> None:
        self.taken = set(reserved)
        self._paths: dict[tuple[str, str, int, int], str] = {}
        longest_first = sorted(set(dimensions), key=lambda dimension: (-dimension[2], dimension))
        for group, name, length in longest_first:
            self._path(group, name, length, earlier_uses=0)

    def of_axis(self, group: str, names: Sequence[str], shape: Sequence[int], axis: int) -> str:
        """Return the dimension of one axis of a data set, given the names and lengths of all its axes."""
        # xarray cannot index an array that has one dimension twice, so a repeat is another dimension.
        earlier_uses = names[:axis].count(names[axis])
        return self._path(group, names[axis], shape[axis], earlier_uses)

    def _path(self, group: str, name: str, length: int, earlier_uses: int) -> str:
        key = (group, name, length, earlier_uses)
        if key not in self._paths:
            self._paths[key] = free_path(group, name, self.taken)
            self.taken.add(self._paths[key])
        return self._paths[key]
