"""The memory that is left for copying, once the process itself has been counted."""

import re
from typing import NamedTuple

import psutil

from chunkbook.errors import UsageError
from chunkbook.spelling import option

_DEFAULT_GROWTH_BYTES = 2 * 10**9
_RESERVE_BYTES = 24 << 20
"""For thread stacks, tables that load late, and what the allocator holds back."""
_USABLE_FRACTION = 0.9
_SIZE = re.compile(r"(?P<number>\d+(?:\.\d+)?)\s*(?:(?P<prefix>[kmgt])(?P<binary>i?))?b?")
_POWERS = {None: 0, "k": 1, "m": 2, "g": 3, "t": 4}


class Budget(NamedTuple):
    """A bound on one process's memory.

    Attributes:
        limit: The bytes that the whole process may take.
        in_use: The bytes that it takes before copying starts.
        copiers: How many blocks it copies side by side, as a Dask worker's threads do.
    """

    limit: int
    in_use: int
    copiers: int = 1

    @property
    def free(self) -> int:
        """The bytes that one copier may use."""
        return int((self.limit - self.in_use - _RESERVE_BYTES) * _USABLE_FRACTION / self.copiers)

    def limit_for(self, needed: int) -> int:
        """Return the limit under which `needed` bytes would be free."""
        return int(needed * self.copiers / _USABLE_FRACTION) + self.in_use + _RESERVE_BYTES + 1


def parse_memory(given: str | int) -> int:
    """Return the bytes in a size such as '500MB' or '2GiB'."""
    match = _SIZE.fullmatch(str(given).strip().lower())
    if not match:
        raise UsageError(f"{option('memory')} cannot be {given!r}\nGive a size such as 500MB or 2GiB.")
    base = 1024 if match["binary"] else 1000
    return int(float(match["number"]) * base ** _POWERS[match["prefix"]])


def process_budget(limit: int | None, still_to_load: int) -> Budget:
    """Return the budget of this process, which will grow by `still_to_load` bytes whatever is copied."""
    in_use = psutil.Process().memory_info().rss + still_to_load
    if limit is None:
        limit = in_use + min(_DEFAULT_GROWTH_BYTES, psutil.virtual_memory().available // 2)
    return Budget(limit, in_use)
