"""The command line's whole-process times."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from workloads import workload

# An installed package has its bytecode; an editable one gets it in the first run.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def seconds(*arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True, env=ENVIRONMENT)
    return time.perf_counter() - start


def report(scratch):
    folder, recipe = workload("oisst", 200), Path(scratch, "command.recipe")
    commands = {
        "--help": ["-m", "chunkbook", "--help"],
        "build, 3 files": ["-m", "chunkbook", "build", *sorted(folder.glob("*.nc"))[:3], "-o", recipe, "--overwrite"],
        "build, 200 files": ["-m", "chunkbook", "build", folder, "-o", recipe, "--overwrite"],
        "info": ["-m", "chunkbook", "info", recipe],
        "python -c 'import xarray'": ["-c", "import xarray"],
    }
    print("\ncommands: whole processes")
    for name, arguments in commands.items():
        print(f"  {name:28}{median(seconds(*arguments) for _ in range(7)):.2f} s", flush=True)
    return True
