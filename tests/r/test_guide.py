"""The examples of the manual's page on R run in one R session, and the package installs from a git URL."""

import doctest
import shutil
import subprocess
from pathlib import Path

from support import readers
from support.manual import ROOT, Reader, examples
from support.sample import copy_sample_archive

pytestmark = readers.needs_r_package


def test_the_examples_run(tmp_path, tmp_path_factory):
    copy_sample_archive(tmp_path, tmp_path_factory)
    to_run = [example for example in examples(ROOT / "docs" / "r.md") if example.is_run]
    in_r = [example for example in to_run if example.language == "r"]
    Path("guide.R").write_text("".join(example.code for example in in_r))
    shown = "".join(example.output or "" for example in in_r)
    printed = readers.run("Rscript", "guide.R")
    assert doctest.OutputChecker().check_output(shown, printed, doctest.NORMALIZE_WHITESPACE), printed
    for example in to_run:
        if example.language == "python":
            Reader().follow(example)


def test_it_installs_from_the_folder_of_a_git_url(tmp_path):
    shutil.copytree(ROOT / "r", "clone/r")
    for command in ("init", "add r", "-c user.name=test -c user.email=test@localhost commit -m test"):
        subprocess.run(["git", "-C", "clone", *command.split()], check=True, capture_output=True)
    Path("library").mkdir()
    code = f"""
        remotes::install_git(
          "{(tmp_path / "clone").as_uri()}", subdir = "r", lib = "library", dependencies = FALSE, upgrade = "never",
          repos = character(), git = "external", force = TRUE, quiet = TRUE
        )
        library(chunkbook, lib.loc = "library")
        cat(dim(cb_read(cb_open("library/chunkbook/extdata/sst.recipe"), "sst")))
    """
    assert readers.run("Rscript", "-e", code).endswith("36 18 1 5")
