"""A hook of the documentation site, which writes the reference of the commands from their code."""

from html import escape
from typing import Any

from typer.main import get_command

from chunkbook.cli import app

_PLACEHOLDER = "<!-- commands -->"


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Put a section for each command in the place of the placeholder."""
    if _PLACEHOLDER not in markdown:
        return markdown
    sections = [_section(name, command) for name, command in get_command(app).commands.items()]
    return markdown.replace(_PLACEHOLDER, "\n".join(sections))


def _section(name: str, command: Any) -> str:
    arguments = [parameter.metavar for parameter in command.params if parameter.param_type_name == "argument"]
    usage = " ".join(["chunkbook", name, *arguments, "[OPTIONS]"])
    lines = [f"## {name}", "", command.help, "", "```text", usage, "```", "", "| Argument | Meaning |", "|---|---|"]
    for parameter in command.params:
        lines.append(f"| <code>{_cell(_spelling(parameter))}</code> | {_cell(_meaning(parameter))} |")
    return "\n".join(lines) + "\n"


def _spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return parameter.metavar
    return f"{', '.join(parameter.opts)} {parameter.metavar or ''}".strip()


def _meaning(parameter: Any) -> str:
    if parameter.default in (None, False, ()):
        return parameter.help
    return f"{parameter.help} The default is {parameter.default}."


def _cell(text: str) -> str:
    """Keep Markdown from reading a help text's own punctuation."""
    text = escape(text, quote=False)
    for character in "|*_[":
        text = text.replace(character, f"&#{ord(character)};")
    return text
