"""The examples on the manual's pages about GRIB, HDF4, FITS and DMR++ run on generated files."""

import re
import shlex
from pathlib import Path

import numpy as np
from astropy.io import fits

from support.dmrpp_files import describe
from support.grib_files import accumulated, grib, message
from support.hdf4_files import add, noise, writing
from support.helpers import cli, day, write

PAGES = Path(__file__).parents[2] / "docs" / "sources"


def run_examples(page):
    """Run a page's blocks in order, and return the variables that its Python leaves."""
    variables = {}
    text = (PAGES / f"{page}.md").read_text()
    for language, block in re.findall(r"^```(sh|python)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(block, variables)
        else:
            result = cli(*shlex.split(block)[1:])
            assert result.returncode == 0, result.stderr
    return variables


def test_grib():
    Path("gfs").mkdir()
    for start, end in ((0, 3), (0, 6), (6, 9), (6, 12)):
        aloft = [message(level=level, step=end) for level in (500, 850)]
        grib(f"gfs/f{end:03}.grib2", *aloft, accumulated(start, end), accumulated(0, end))
    variables = run_examples("grib")
    assert variables["temperature"].dims == variables["rain"].dims == ("step", "latitude", "longitude")
    assert (variables["periods"] / np.timedelta64(1, "h")).values.tolist() == [3, 6, 3, 6]


def test_hdf4():
    for number in (33, 41):
        with writing(f"MOD10A2.A2022{number:03}.h09v05.061.hdf") as file:
            add(file, "Maximum_Snow_Extent", noise((2, 3), seed=number), ["rows", "columns"])
    np.testing.assert_array_equal(run_examples("hdf4")["first_map"], noise((2, 3), seed=33))


def test_fits():
    Path("night").mkdir()
    Path("events").mkdir()
    for hour in (1, 3):
        header = fits.Header({"DATE-OBS": f"2020-01-01T0{hour}:00:00"})
        image = fits.ImageHDU(np.full((2, 3), hour, "i2"), header, "SCI")
        image.writeto(f"night/{hour}.fits")
        columns = [fits.Column("energy", "E", array=[hour])]
        fits.BinTableHDU.from_columns(columns, name="EVENTS").writeto(f"events/{hour}.fits")
    assert (run_examples("fits")["mean_image"] == 2).all()


def test_dmrpp():
    for step in (0, 1):
        describe(write(f"granules/{step}.nc", day(step)))
    np.testing.assert_array_equal(run_examples("dmrpp")["first_step"].tas, day(0).tas[0])
