"""Variables that a target cannot refer to, in words that name the files."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from chunkbook.combine.problems import Problem
from chunkbook.errors import ExportError
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset
from chunkbook.storage import locations
from chunkbook.terminal import counted


class Misfit(NamedTuple):
    path: str
    files: Mapping[int, str]
    """Why not, by the number of the source."""


class Misfits(Exception):
    def __init__(self, misfits: Sequence[Misfit]) -> None:
        self.misfits = misfits


def refusal(dataset: Dataset, misfits: Sequence[Misfit], target: str, fitting: Sequence[str]) -> ExportError:
    """Variables that fail in the same files for the same reasons are listed together."""
    alike: dict[tuple[tuple[int, str], ...], list[str]] = {}
    for path, files in misfits:
        alike.setdefault(tuple(sorted(files.items())), []).append(repr(paths.shown(path)))
    problems = [
        Problem(
            f"{target} cannot refer to {', '.join(names)} in {len(files):,} of {counted(len(dataset.sources), 'file')}",
            {locations.shown(dataset.sources[number].location): why for number, why in files},
            "",
        )
        for files, names in alike.items()
    ]
    others = f"These targets fit as it is: {', '.join(fitting)}." if fitting else "No other target fits as it is."
    return ExportError("".join(map(str, problems)) + f"Add --reencode to store only those parts anew. {others}")
