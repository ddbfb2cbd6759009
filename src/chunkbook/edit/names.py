"""Dropping and renaming variables and dimensions, with everything that refers to them kept in step."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from chunkbook.cf import naming, times
from chunkbook.cf.roles import find_roles
from chunkbook.edit.cutting import compact, listed_as_coordinates
from chunkbook.edit.lookup import check_new_name, check_scalars, coordinate_paths, find_paths
from chunkbook.errors import UsageError
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset, Report


def drop_vars(dataset: Dataset, names: Collection[str]) -> Dataset:
    """Leave variables out. Naming one that was unsupported only takes it off the report."""
    for name in names:
        find_paths(name, [*dataset.variables, *dataset.report.unsupported])
    dropped = naming.matching(dataset.variables, names)

    still_unsupported = {}
    for item, why in dataset.report.unsupported.items():
        variable_path, _, _attribute = item.partition("@")
        if not naming.matching([variable_path], names):
            still_unsupported[item] = why
    dataset = replace(dataset, report=dataset.report._replace(unsupported=still_unsupported))

    moves = {path: None if path in dropped else path for path in dataset.variables}
    remaining = move(with_units_on_bounds(dataset, dropped), moves, dim_moves={})
    return compact(with_coordinates_kept(dataset, remaining))


def with_coordinates_kept(before: Dataset, after: Dataset) -> Dataset:
    """Return `after` with each coordinate still being one, although the variables that named it may have gone."""
    unnamed = (coordinate_paths(before) & after.variables.keys()) - coordinate_paths(after)
    return listed_as_coordinates(after, sorted(unnamed))


def with_units_on_bounds(dataset: Dataset, coordinates: Collection[str]) -> Dataset:
    """Copy the time units of coordinates that are about to go onto their bounds, which until now inherited them."""
    variables = dict(dataset.variables)
    for path, coordinate in find_roles(variables, dataset.groups).bounds.items():
        coordinate_attrs = dataset.variables[coordinate].attrs
        if coordinate in coordinates and times.is_time(coordinate_attrs):
            attrs = {**times.clock_attrs(coordinate_attrs), **variables[path].attrs}
            variables[path] = replace(variables[path], attrs=attrs)
    return replace(dataset, variables=variables)


def rename(dataset: Dataset, renames: Mapping[str, str]) -> Dataset:
    """Rename variables and dimensions within their groups. A dimension and its coordinate are renamed together."""
    dims = dataset.sizes()
    for old, new in renames.items():
        find_paths(old, [*dataset.variables, *dims])
        check_new_name(new)
    moves = {path: naming.renamed(path, renames) for path in dataset.variables}
    dim_moves = {dim: naming.renamed(dim, renames) for dim in dims}
    check_distinct(moves.values())
    check_distinct(dim_moves.values())
    renamed = move(dataset, moves, dim_moves)
    check_scalars(renamed)
    return renamed


def check_distinct(new_paths: Collection[str]) -> None:
    """Raise a UsageError if two variables, or two dimensions, would get the same path."""
    for path, count in Counter(new_paths).items():
        if count > 1:
            raise UsageError(f"the name {paths.shown(path)!r} is taken\nChoose another, or rename that too.")


def move(dataset: Dataset, moves: Mapping[str, str | None], dim_moves: Mapping[str, str]) -> Dataset:
    """Give variables and dimensions new paths, and rewrite the attributes and the report that name them.

    `moves` has the new path of every variable, or None to drop it. `dim_moves` needs only those that change.
    """
    variables = {}
    for old, new in moves.items():
        if new is not None:
            variable = dataset.variables[old]
            dims = tuple(dim_moves.get(dim, dim) for dim in variable.dims)
            variables[new] = replace(
                variable, dims=dims, attrs=naming.relinked(variable.attrs, paths.parent(old), moves)
            )
    moved = replace(
        dataset,
        groups={group: naming.relinked(attrs, group, moves) for group, attrs in dataset.groups.items()},
        variables=variables,
        unlimited=tuple(dim_moves.get(dim, dim) for dim in dataset.unlimited),
    )
    return replace(moved, report=_moved_report(dataset.report, moves, dim_moves, remaining_dims=moved.sizes()))


def _moved_report(
    report: Report, moves: Mapping[str, str | None], dim_moves: Mapping[str, str], remaining_dims: Collection[str]
) -> Report:
    joins = []
    for join in report.joins:
        dim = dim_moves.get(join.dim, join.dim)
        if dim in remaining_dims:
            joins.append(join._replace(dim=dim, label=moves.get(join.label) if join.label else None))
    varying = {}
    for old, attribute_names in report.varying.items():
        new = moves.get(old, old)  # a group's path is not among the moves
        if new is not None:
            varying[new] = attribute_names
    return report._replace(joins=tuple(joins), varying=varying)
