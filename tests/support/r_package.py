"""Running R code against the installed R package, with testthat's expectations and the package's own test helpers."""

import json
from pathlib import Path

import numpy as np
import xarray as xr

from support import readers
from support.expected import as_expected

HELPERS = Path(__file__).parents[2] / "r" / "tests" / "testthat" / "helper-expected.R"
_CELLS_PER_AXIS = 5


def in_r(code, **values):
    """Run code in which each of the `values` is an R variable. A failed expectation fails the test."""
    Path("values.json").write_text(json.dumps(values, default=str))
    Path("script.R").write_text(
        f"""
        suppressPackageStartupMessages({{library(testthat); library(chunkbook)}})
        source({json.dumps(str(HELPERS))})
        invisible(list2env(jsonlite::read_json("values.json", simplifyVector = TRUE), globalenv()))
        with_reporter(StopReporter$new(praise = FALSE), test_that("it", {{ local_edition(3); {code} }}))
        """,
        encoding="utf-8",
    )
    return readers.run("Rscript", "script.R")


def write_expected(folder, recipe, rng):
    """Save a recipe as a conformance case, with what xarray reads from it in some random cells of each variable."""
    recipe.save(folder / "case.recipe")
    tree = recipe.to_datatree(decode_times=xr.coders.CFDatetimeCoder(use_cftime=True), decode_timedelta=False)
    variables = {}
    for node in tree.subtree:
        for name, variable in node.to_dataset(inherit=False).variables.items():
            if variable.dtype.kind in "cV" or len(set(variable.dims)) < variable.ndim or not variable.size:
                continue
            cells = {dim: rng.integers(size, size=min(size, _CELLS_PER_AXIS)) for dim, size in variable.sizes.items()}
            expected = as_expected(variable.isel(cells))
            expected["cells"] = {dim: (picked + 1).tolist() for dim, picked in cells.items()}
            # R unpacks in doubles, and so differs by the rounding of the larger term.
            expected["scale"] = float(np.abs(variable.encoding.get("add_offset", 0)).max())
            variables[f"{node.path.rstrip('/')}/{name}"] = expected
    (folder / "expected.json").write_text(json.dumps({"variables": variables}))
