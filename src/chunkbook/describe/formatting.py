"""Laying out sizes, lists and tables as lines for a terminal."""

from collections.abc import Sequence
from typing import TypeAlias

from chunkbook.terminal import printable

Row: TypeAlias = Sequence[str]
"""The cells of one line of a table."""


def size(nbytes: float) -> str:
    """Return a number of bytes to three digits, as in '1.25 GB'."""
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if nbytes < 999.5:
            return f"{nbytes:.3g} {unit}"
        nbytes /= 1000
    return f"{nbytes:,.3g} PB"


def list_names(names: Sequence[str], limit: int = 12) -> str:
    """Return the names separated by commas. Those beyond `limit` are only counted."""
    if not names:
        return "none"
    listed = ", ".join(names[:limit])
    if len(names) > limit:
        listed += f" and {len(names) - limit:,} more"
    return listed


def from_to(first: str, last: str) -> str:
    """Return 'first to last', or just one of them if they are the same."""
    return first if first == last else f"{first} to {last}"


def table(rows: Sequence[Row], indent: str = "  ") -> list[str]:
    """Return a line for each row, with the cells padded into columns."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        padded = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append(indent + "  ".join(padded).rstrip())
    return lines


def titled_table(title: str, rows: Sequence[Row]) -> list[str]:
    """Return a blank line, a title and a table, or no lines at all if there are no rows."""
    return ["", title, *table(rows)] if rows else []


def joined(lines: Sequence[str]) -> str:
    """Return the lines as one text, with any control characters in them spelled out."""
    return "\n".join(map(printable, lines))
