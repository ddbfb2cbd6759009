"""Variables that the parser of some file could not represent."""

from chunkbook.combine.collection import Collection
from chunkbook.combine.problems import OddFiles
from chunkbook.errors import BuildError, Problem
from chunkbook.model import paths
from chunkbook.spelling import option
from chunkbook.storage import locations


def without_unsupported(collection: Collection) -> tuple[Collection, dict[str, str]]:
    """Return the collection without the variables that any one file cannot give, and the reason for each.

    Such a variable is left out whole, since a gap in it would pass for missing data.
    """
    incomplete = {number: part for number, part in enumerate(collection.parts) if part.unsupported}
    if len(collection.parts) > 1:
        for dim in collection.lengths:
            failures = {number: part.unsupported[dim] for number, part in incomplete.items() if dim in part.unsupported}
            if failures:
                raise BuildError(_unreadable_coordinate(collection, dim, failures))

    reasons: dict[str, str] = {}
    for part in incomplete.values():
        for path, reason in part.unsupported.items():
            if path in collection.variables:  # other files have it, so say which is at fault
                reason += f" (in {locations.file_name(part.location)})"
                collection = collection.without(path)
            reasons.setdefault(path, reason)
    return collection, reasons


def _unreadable_coordinate(collection: Collection, dim: str, failures: dict[int, str]) -> Problem:
    name = paths.shown(dim)
    problem_type = OddFiles if len(failures) < len(collection.parts) else Problem
    return problem_type(
        f"the coordinate {name!r} cannot be read, so the files cannot be checked against each other",
        {collection.location(part): reason for part, reason in failures.items()},
        f"Leave these files out with {option('exclude')}, or trust that they match with {option('drop', name)}.",
    )
