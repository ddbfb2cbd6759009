"""The sample month in a zip and in a tar."""

import shutil
import zipfile
from pathlib import Path

shutil.make_archive("years/2025", "tar", "sst")
with zipfile.ZipFile("2025.zip", "w") as archive:
    for file in Path("sst").iterdir():
        archive.write(file, file.name)
