"""A file that is in another folder than the rest."""

import shutil
from pathlib import Path

Path("late").mkdir()
shutil.copy("sst/sst_20250131.nc", "late")
