"""--memory: what is left for copying once the process itself is counted."""

import re
from typing import NamedTuple

import psutil

from chunkbook.errors import UsageError

_DEFAULT = 2 * 10**9
_RESERVE = 24 << 20
"""For thread stacks, tables that load late, and what the allocator holds back."""
_USABLE = 0.9


class Budget(NamedTuple):
    limit: int
    in_use: int
    shares: int = 1
    """How many copies run side by side in the process."""

    @property
    def free(self) -> int:
        return int((self.limit - self.in_use - _RESERVE) * _USABLE / self.shares)

    def whole(self, needed: int) -> int:
        """The limit under which `needed` bytes are free."""
        return int(needed * self.shares / _USABLE) + self.in_use + _RESERVE + 1


def parse_memory(given: str | int) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?", str(given).strip().lower())
    if not match:
        raise UsageError(f"--memory cannot be {given!r}\nGive a size such as 500MB or 2GiB.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))


def measure(limit: int | None, still_to_load: int) -> Budget:
    in_use = psutil.Process().memory_info().rss + still_to_load
    return Budget(in_use + min(_DEFAULT, psutil.virtual_memory().available // 2) if limit is None else limit, in_use)
