"""A recipe's description as HTML for a notebook. All text that comes from the user's files is escaped."""

from collections.abc import Sequence
from html import escape

from chunkbook.describe.formatting import Row
from chunkbook.describe.info_types import Info
from chunkbook.describe.sections import InfoSection, headline, sections
from chunkbook.terminal import printable

_MAX_ROWS = 200
_CELL_STYLE = "text-align:left;padding:1px 16px 1px 0;vertical-align:top;"
_NAME_STYLE = _CELL_STYLE + "font-family:monospace"


def notebook_view(info: Info) -> str:
    """Return what `Recipe.info()` gives as HTML. The structure and whatever is missing show; the rest is folded."""
    global_attrs = [(name, str(value)) for name, value in info["attributes"].get("/", {}).items()]
    html = f"<p><b>chunkbook.Recipe</b>: {escape(headline(info))}</p>"
    for section in [*sections(info), InfoSection("Attributes", global_attrs)]:
        if section.rows:
            html += _section_html(section)
    return f'<div style="font-family:sans-serif;font-size:13px">{html}</div>'


def _section_html(section: InfoSection) -> str:
    opening_tag = "<details open>" if section.is_essential else "<details>"
    title = f'<summary style="font-weight:600;cursor:pointer">{escape(printable(section.title))}</summary>'
    return f"{opening_tag}{title}{_table_html(section.rows)}</details>"


def _table_html(rows: Sequence[Row]) -> str:
    body = "".join(map(_row_html, rows[:_MAX_ROWS]))
    if len(rows) > _MAX_ROWS:
        body += _row_html([f"and {len(rows) - _MAX_ROWS:,} more"])
    return f'<table style="margin:2px 0 8px 16px;font-size:inherit">{body}</table>'


def _row_html(row: Row) -> str:
    cells = ""
    for column, cell in enumerate(row):
        style = _NAME_STYLE if column == 0 else _CELL_STYLE
        cells += f'<td style="{style}">{escape(printable(cell))}</td>'
    return f"<tr>{cells}</tr>"
