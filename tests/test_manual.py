"""The manual's examples run, its commands parse, and its links lead somewhere."""

import re
import runpy
import shlex
import shutil
import sys
import zipfile
from glob import glob
from pathlib import Path

import numpy as np
import pytest
import xarray
from typer.main import get_command

import chunkbook
from chunkbook.cli import app

from support import readers
from support.tiff_files import write_tiff

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# These work on the sample archive. The others' examples name files and hosts that only their readers have.
RUNNABLE = ("README", "building", "reading", "updating", "converting", "exporting", "importing", "sources")
NEEDS_THE_OUTSIDE = re.compile(r"s3://|tcp://|^pip |^make |/archive/")


def blocks(page, languages="sh|python|r"):
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(block):
    return [shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines()]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["", str(folder / "sst")])
        runpy.run_path(ROOT / "examples" / "write_sample.py")
    (folder / "ndvi").mkdir(), (folder / "late").mkdir()
    shutil.copy(folder / "sst" / "sst_20250131.nc", folder / "late")
    for day in (1, 2):
        write_tiff(folder / "ndvi" / f"2025010{day}.tif", np.ones((1, 4, 4), "i2"))
    (recipe := chunkbook.build(folder / "sst" / "*.nc")).save(folder / "sst.recipe")
    (folder / "refs").mkdir(), (folder / "years").mkdir()
    for n, half in enumerate([recipe.isel(time=slice(15)), recipe.isel(time=slice(15, None))]):
        half.export(folder / "refs" / f"{n}.json"), half.convert(folder / "years" / f"{n}.zarr")
    shutil.make_archive(folder / "years" / "2025", "tar", folder / "sst")
    with zipfile.ZipFile(folder / "2020.zip", "w") as archive:
        archive.write(folder / "sst" / "sst_20250101.nc", "a.nc")
    return folder


EXAMPLES = [(page.stem, *block) for page in PAGES if page.stem in RUNNABLE for block in blocks(page)]


@pytest.mark.parametrize("page, language, block", EXAMPLES, ids=[f"{e[0]}-{n}" for n, e in enumerate(EXAMPLES)])
def test_examples_run(page, language, block, sample, tmp_path, serve):  # noqa: C901
    shutil.copytree(sample, tmp_path, dirs_exist_ok=True)
    recipe, block = chunkbook.load("sst.recipe"), block.replace("https://host", serve(tmp_path).url)
    if 'save("sst.recipe")' in block:
        Path("sst.recipe").unlink()
    if language == "r" or block.startswith("gdal"):
        if not readers.are_installed:
            pytest.skip("GDAL and R are not installed; run `make readers`")
        for name in ("sst.parquet", "sst.vrt") * (page == "exporting"):
            recipe.export(name)
    if language == "python":
        exec(block, {"chunkbook": chunkbook, "xarray": xarray, "recipe": recipe})
    elif language == "r":
        assert "31" in readers.run("Rscript", "-e", f"{block}cat(dim(x)[3], terra::nlyr(r))")
    for program, *arguments in commands(block) if language == "sh" else ():
        if program == "gdal":
            readers.run(program, *[name for word in arguments for name in sorted(glob(word)) or [word]])
        elif not NEEDS_THE_OUTSIDE.search(" ".join([program, *arguments])):
            if "-o sst.recipe" in " ".join(arguments):
                Path("sst.recipe").unlink()
            assert program == "chunkbook" and not app(arguments, standalone_mode=False)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_flags_and_links_exist(page):
    known = get_command(app).commands
    for program, *arguments in [command for _, block in blocks(page, "sh") for command in commands(block) if command]:
        if program == "chunkbook":
            flags = {flag for parameter in known[arguments[0]].params for flag in parameter.opts}
            assert {word for word in arguments if word.startswith("-")} <= flags
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
