"""Names of files that are not ASCII, or not even Unicode, in any locale."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import xarray as xr

import chunkbook

from support.helpers import day, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, file names are always Unicode")

NOT_UTF8 = os.fsdecode(b"caf\xe9.nc")


def run_in_ascii_locale(*arguments):
    environment = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run = subprocess.run([sys.executable, "-m", "chunkbook", *arguments], env=environment, capture_output=True)
    assert run.returncode == 0, run.stderr.decode(errors="replace")
    return run.stderr.decode()


def test_a_recipe_is_the_same_and_is_usable_in_the_c_locale():
    write("données/été 0.nc", day(0))
    write("données/été 1.nc", day(1))
    write("données/été à part.nc", day(1, salt=1))
    Path("données/été vide.nc").touch()
    with pytest.warns(chunkbook.ChunkbookWarning):
        chunkbook.build("données/é*.nc", exclude="*à*", on_error="skip").save("utf8.recipe")

    run_in_ascii_locale("build", "données/é*.nc", "--exclude", "*à*", "--on-error", "skip", "-o", "ascii.recipe")
    assert Path("ascii.recipe").read_bytes() == Path("utf8.recipe").read_bytes()

    run_in_ascii_locale("verify", "utf8.recipe", "--deep")
    write("données/été 2.nc", day(2))
    assert "1 new, 0 changed, 0 gone" in run_in_ascii_locale("update", "utf8.recipe")
    xr.testing.assert_identical(xr.load_dataset("utf8.recipe"), xr.decode_cf(day(0, 1, 2)))


def test_a_source_whose_name_is_not_unicode_is_refused_by_name():
    os.rename(write("f.nc", day(0)), NOT_UTF8)
    with pytest.raises(chunkbook.ChunkbookError, match=r"caf\\udce9\.nc' is not valid Unicode"):
        chunkbook.build("*.nc").save("r.recipe")
    assert os.listdir() == [NOT_UTF8]


def test_such_a_name_may_be_skipped_or_lie_above_the_recipe():
    write("folder/f.nc", day(0))
    Path("folder", NOT_UTF8).touch()
    folder = Path("folder").rename(os.fsdecode(b"\xff"))
    with pytest.warns(chunkbook.ChunkbookWarning):
        chunkbook.build(folder / "*.nc", on_error="skip").save(folder / "r.recipe")
    recipe = chunkbook.load(folder / "r.recipe")
    assert [os.path.basename(file) for file in recipe.info()["skipped"]] == [NOT_UTF8]
    xr.testing.assert_identical(recipe.to_xarray(), xr.decode_cf(day(0)))


def test_a_variable_whose_name_is_not_unicode_is_saved_and_updated():
    chunkbook.build(write("f.nc", day(0)), rename={"tas": "t\udce9"}).save("r.recipe")
    assert list(chunkbook.update("r.recipe").to_xarray()) == ["t\udce9"]
