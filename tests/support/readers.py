"""GDAL and R as `make readers` installs them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

PREFIX = Path(os.environ.get("CHUNKBOOK_READERS") or Path(__file__).parents[2] / "build" / "readers")
are_installed = (PREFIX / "bin" / "Rscript").exists()
needs_readers = pytest.mark.skipif(not are_installed, reason="GDAL and R are not installed; run `make readers`")
R_LIBRARY = os.environ.get("CHUNKBOOK_R_LIBRARY", "")
needs_r_package = pytest.mark.skipif(not R_LIBRARY, reason="these run in `make test-r`, which installs the R package")
ENVIRONMENT = {
    "PATH": os.pathsep.join([str(PREFIX / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]),
    "R_LIBS": R_LIBRARY,
    "PROJ_DATA": str(PREFIX / "share" / "proj"),
    "GDAL_DATA": str(PREFIX / "share" / "gdal"),
    "GDAL_DRIVER_PATH": str(PREFIX / "lib" / "gdalplugins"),
    "GDAL_PAM_ENABLED": "NO",
    "LANG": "C.UTF-8",
    "TZ": "UTC",
}


def run(program, *arguments):
    done = subprocess.run(
        [PREFIX / "bin" / program, *map(str, arguments)], env=ENVIRONMENT, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr
    return done.stdout
