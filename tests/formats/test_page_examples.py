"""The examples in the pages on netCDF, TIFF and ENVI write their own files, and assert what they show."""

import re
from pathlib import Path

import pytest

PAGES = Path(__file__).parents[2] / "docs" / "sources"


@pytest.mark.parametrize("page", ["netcdf", "tiff", "envi"])
def test_the_example_runs(page):
    text = (PAGES / f"{page}.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert "\nassert " in example
    exec(example, {})
