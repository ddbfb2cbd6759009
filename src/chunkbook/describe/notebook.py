"""Facts as HTML for a notebook. All of the user's text is escaped."""

from collections.abc import Sequence
from html import escape

from chunkbook.describe.text import Facts, headline, sections
from chunkbook.terminal import printable

_CELL = '<td style="text-align:left;padding:1px 16px 1px 0;vertical-align:top;{}">{}</td>'
_MAX_ROWS = 200


def notebook_view(facts: Facts) -> str:
    """Structure and whatever was left out are shown; the rest is folded."""
    attributes = [(name, str(value)) for name, value in facts["attributes"].get("/", {}).items()]
    parts = [f"<p><b>chunkbook.Recipe</b>: {escape(headline(facts))}</p>"]
    for title, rows in [*sections(facts), ("Attributes", attributes)]:
        if rows:
            shown = title.startswith(("Dimensions", "Variables", "Gaps", "Not supported", "Skipped"))
            summary = f'<summary style="font-weight:600;cursor:pointer">{escape(printable(title))}</summary>'
            parts.append(f"<details{' open' * shown}>{summary}{_table(rows)}</details>")
    return f'<div style="font-family:sans-serif;font-size:13px">{"".join(parts)}</div>'


def _table(rows: Sequence[Sequence[str]]) -> str:
    more = [(f"and {len(rows) - _MAX_ROWS:,} more",)] * (len(rows) > _MAX_ROWS)
    lines = [
        "".join(_CELL.format("font-family:monospace" * (n == 0), escape(printable(cell))) for n, cell in enumerate(row))
        for row in [*rows[:_MAX_ROWS], *more]
    ]
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f'<table style="margin:2px 0 8px 16px;font-size:inherit">{body}</table>'
