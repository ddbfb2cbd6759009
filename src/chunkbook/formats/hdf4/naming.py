"""Paths for data sets and dimensions. HDF4 lets names repeat and hold slashes, and one dimension have many lengths."""

from collections.abc import Container, Iterable, Sequence
from itertools import count

from chunkbook.model import paths


def free_path(group: str, name: str, taken: Container[str]) -> str:
    """The name, else the first of name_2, name_3... that is not taken."""
    path = paths.join(group, name.replace("/", "_") if name.strip(".") else "unnamed")
    return path if path not in taken else next(p for n in count(2) if (p := f"{path}_{n}") not in taken)


class Dimensions:
    """Gives each dimension of each group one path for each length that it has. The longest keeps the name."""

    def __init__(self, uses: Iterable[tuple[str, str, int]], reserved: Iterable[str]) -> None:
        self.taken = set(reserved)
        self._paths: dict[tuple[str, str, int, int], str] = {}
        for group, name, length in sorted(set(uses), key=lambda use: (-use[2], use)):
            self._path(group, name, length, 0)

    def of(self, group: str, names: Sequence[str], shape: Sequence[int], axis: int) -> str:
        """xarray cannot index an array that has one dimension twice, so a repeat is another dimension."""
        return self._path(group, names[axis], shape[axis], names[:axis].count(names[axis]))

    def _path(self, group: str, name: str, length: int, repeat: int) -> str:
        if (key := (group, name, length, repeat)) not in self._paths:
            self._paths[key] = free_path(group, name, self.taken)
            self.taken.add(self._paths[key])
        return self._paths[key]
