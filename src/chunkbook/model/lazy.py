"""Values that are loaded late."""

from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Lazy(Generic[T]):
    """A value that an opened recipe loads when it is first needed."""

    def __init__(self, value: T | None = None, load: Callable[[], T] | None = None) -> None:
        self._value, self._load = value, load

    def get(self) -> T:
        if self._value is None:
            assert self._load is not None
            self._value = self._load()
        return self._value

    def near(self, low: int, high: int) -> T:
        """For pieces: at least those that reach these cells of the first axis."""
        return self.get()
