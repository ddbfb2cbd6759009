"""Finding the examples on a page of the manual, and running them as a reader would."""

import doctest
import io
import re
import runpy
import shlex
import subprocess
import sys
import warnings
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import pytest
import xarray

import chunkbook
from chunkbook.cli import app

from support import readers

ROOT = Path(__file__).parents[2]
_EXAMPLE = re.compile(
    r"(?P<not_run>^<!-- not run: [^\n]* -->\n+)?"
    r"^```(?P<language>\w+)\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)
_FILE_NAME = re.compile(r"# ([\w/-]+\.\w+)\n")
_FOR_A_CLONE = re.compile(r"(pip|make|git|cd|\S*pytest|python (fuzz|benchmarks)/\S+)( |$)")


class Example(NamedTuple):
    language: str
    code: str
    output: str | None
    """The block of text that follows it with no prose between, which is what it prints."""
    is_run: bool


def examples(page):
    matches = _EXAMPLE.finditer(page.read_text(encoding="utf-8"))
    return [Example(m["language"], m["code"], m["output"], not m["not_run"]) for m in matches]


def command_lines(code):
    lines = code.replace("\\\n", "").splitlines()
    return [line for line in lines if shlex.split(line, comments=True)]


class Reader:
    """Someone who types a page's examples in the working folder, and keeps one Python session open."""

    def __init__(self):
        self.variables = {"chunkbook": chunkbook, "xarray": xarray}

    def follow(self, example):
        """Run an example, and check what it prints. One that starts with a comment like `# a.toml` is that file."""
        if named := _FILE_NAME.match(example.code):
            Path(named[1]).write_text(example.code, encoding="utf-8")
            return
        printed = io.StringIO()
        try:
            with redirect_stdout(printed), redirect_stderr(printed), warnings.catch_warnings():
                warnings.simplefilter("ignore", chunkbook.ChunkbookWarning)
                self._run(example)
        except chunkbook.ChunkbookError as error:
            if not (example.output or "").startswith("error:"):
                raise
            printed.write(f"error: {error}\n")
        if example.output is not None:
            _check_output(example, printed.getvalue())

    def _run(self, example):
        if example.language == "python":
            exec(example.code, self.variables)
        elif example.language == "r":
            _need_readers()
            print(readers.run("Rscript", "-e", example.code))
        elif example.language == "sh":
            for line in command_lines(example.code):
                _run_command(line)


def _check_output(example, printed):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    matches = doctest.OutputChecker().check_output(example.output, printed, flags)
    assert matches, f"{example.code}\nprinted\n\n{printed}\nbut the page shows\n\n{example.output}"


def _run_command(line):
    """Python programs run in this process, which spares each the time of its imports."""
    program, *arguments = shlex.split(line, comments=True)
    if _FOR_A_CLONE.match(line):
        return
    if program == "chunkbook":
        status = app(arguments, standalone_mode=False)
        assert not status, f"{line} ended with status {status}"
    elif program == "python" and arguments[0].startswith("examples/"):
        with patch.object(sys, "argv", arguments):
            runpy.run_path(ROOT / arguments[0], run_name="__main__")
    else:
        if program.startswith("gdal"):
            _need_readers()
        done = subprocess.run(line, shell=True, env=readers.ENVIRONMENT, capture_output=True, text=True)
        assert done.returncode == 0, f"{line}\n{done.stderr}"
        print(done.stdout, end="")


def _need_readers():
    if not readers.are_installed:
        pytest.skip("GDAL and R are not installed; run `make readers`")
