"""The sample archive that the manual's and the docstrings' examples work on."""

import shutil
import subprocess
import sys
from pathlib import Path

import chunkbook

WRITER = Path(__file__).parents[2] / "examples" / "write_sample.py"


def copy_sample_archive(folder, tmp_path_factory):
    """Put the files `sst/*.nc` and their `sst.recipe` into `folder`. They are written once for each test process."""
    sample = tmp_path_factory.getbasetemp() / "sample-archive"
    if not (sample / "sst.recipe").exists():
        subprocess.run([sys.executable, WRITER, sample / "sst"], check=True, capture_output=True)
        chunkbook.build(sample / "sst" / "*.nc").save(sample / "sst.recipe")
    shutil.copytree(sample, folder, dirs_exist_ok=True)
