"""Finding what a user's names mean in a dataset, and seeing its variables as xarray shows them."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from chunkbook.cf import naming
from chunkbook.cf.roles import referred
from chunkbook.errors import UsageError
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset, Variable
from chunkbook.model.index import DEFERRED
from chunkbook.read.reader import Reader
from chunkbook.spelling import command

if TYPE_CHECKING:
    import xarray as xr


def find_paths(name: str, known: Collection[str]) -> list[str]:
    """Return the known paths that a user's name means, or raise a UsageError that lists the choices."""
    found = naming.matching(known, [name]) if isinstance(name, str) else set()
    if not found:
        choices = ", ".join(dict.fromkeys(map(paths.shown, known)))
        raise UsageError(f"the recipe has no {name!r}\nIt has: {choices}.")
    return sorted(found)


def find_dims(name: str, dims: Collection[str]) -> list[str]:
    """Return the dimensions that a user's name means, or raise a UsageError that lists the choices."""
    found = naming.matching(dims, [name]) if isinstance(name, str) else set()
    if not found:
        raise UsageError(f"there is no dimension {name!r}\nThe recipe has: {', '.join(map(paths.shown, dims))}.")
    return sorted(found)


def check_new_name(name: object) -> None:
    """Raise a UsageError unless a variable or dimension can have this name within its group."""
    if not isinstance(name, str) or not name or "/" in name:
        raise UsageError(f"{name!r} cannot be a name\nUse text without a slash.")


def new_path(name: object, dataset: Dataset) -> str:
    """Return the path for a new 'name' in the root group, or for 'group/name' in a group that exists."""
    check_new_name(paths.leaf(name) if isinstance(name, str) else name)
    path = paths.absolute(str(name))
    if paths.parent(path) not in dataset.groups:
        groups = ", ".join(map(paths.shown, dataset.groups))
        raise UsageError(f"the recipe has no group {paths.shown(paths.parent(path))!r}\nIt has: {groups}.")
    return path


def check_scalars(dataset: Dataset) -> None:
    """Raise a UsageError if a scalar has the name of a dimension, since xarray could not open such a dataset."""
    for dim in dataset.sizes():
        if dim in dataset.variables and not dataset.variables[dim].dims:
            raise UsageError(
                f"{paths.shown(dim)!r} would be both a dimension and a single value\nChoose another name for one."
            )


def character_dims(dataset: Dataset) -> set[str]:
    """Return the dimensions that only count the characters of netCDF3 text. xarray hides them, making strings."""
    last_of_text: set[str] = set()
    used_otherwise = set(dataset.variables)  # a dimension that has a coordinate is a real one
    for variable in dataset.variables.values():
        if variable.encoding.dtype == "S1":
            last_of_text.update(variable.dims[-1:])
            used_otherwise.update(variable.dims[:-1])
        else:
            used_otherwise.update(variable.dims)
    return last_of_text - used_otherwise


def visible_dims(dataset: Dataset) -> dict[str, tuple[str, ...]]:
    """Return the dimensions that xarray shows for each variable. Any other comes last, and must stay there."""
    hidden = character_dims(dataset)
    return {
        path: tuple(dim for dim in variable.dims if dim not in hidden) for path, variable in dataset.variables.items()
    }


def visible_sizes(dataset: Dataset) -> dict[str, int]:
    """Return the length of each dimension that xarray shows."""
    hidden = character_dims(dataset)
    return {dim: size for dim, size in dataset.sizes().items() if dim not in hidden}


def coordinate_paths(dataset: Dataset) -> set[str]:
    """Return the variables that xarray lists as coordinates. By default it counts bounds and grid mappings as data."""
    variables = dataset.variables
    found = {path for path, variable in variables.items() if paths.leaf(path) in map(paths.leaf, variable.dims)}
    for path, variable in variables.items():
        found.update(referred(path, variable.attrs, "coordinates", variables))
    for group, attrs in dataset.groups.items():
        any_member = paths.join(group, "_")  # a group's attribute names variables as its members' attributes do
        found.update(referred(any_member, attrs, "coordinates", variables))
    return found


def is_deferred(variable: Variable) -> bool:
    """Return whether the variable of a lazy recipe lies in files that are not indexed yet."""
    return variable.pieces is not None and bool((variable.pieces.get().base == DEFERRED).any())


def lazy_refusal(what: str) -> UsageError:
    """Return the error for an edit that needs every file's index. `what` follows 'a lazy recipe cannot'."""
    return UsageError(f"a lazy recipe cannot {what}\nSave it, and index all its files with {command('update')} first.")


def decoded_labels(dataset: Dataset, path: str) -> "xr.Variable":
    """Return a variable of one visible dimension as xarray decodes it, with that dimension named 'label'.

    Coordinates are stored in the recipe. Any other variable is read from the files.
    """
    import xarray as xr

    variable = dataset.variables[path]
    if is_deferred(variable):
        raise lazy_refusal(f"look up labels in {paths.shown(path)!r}")
    values = Reader(dataset.sources, dataset.chunks).whole(variable)
    dims = ("label", "characters")[: values.ndim]
    stored = xr.Dataset({"labels": (dims, values, dict(variable.attrs))})
    try:
        return xr.decode_cf(stored, decode_coords=False).variables["labels"].load()
    except (ValueError, OverflowError):  # such times as 'months since' can only be opened as numbers
        return xr.decode_cf(stored, decode_coords=False, decode_times=False).variables["labels"].load()
