"""Dropping and renaming variables, and setting attributes."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from chunkbook.cf import naming, times
from chunkbook.cf.roles import find_roles
from chunkbook.edit.cutting import compact
from chunkbook.errors import UsageError
from chunkbook.model import paths
from chunkbook.model.dataset import Dataset, Variable


def drop_vars(dataset: Dataset, names: Collection[str]) -> Dataset:
    _require(names, [*dataset.variables, *dataset.report.unsupported])
    dropped = naming.matching(dataset.variables, names)
    variables = dict(dataset.variables)
    for path, owner in find_roles(variables, dataset.groups).bounds.items():
        if owner in dropped and times.is_time(attrs := variables[owner].attrs):  # they counted by its units
            variables[path] = replace(variables[path], attrs={**times.clock_attrs(attrs), **variables[path].attrs})
    left = {
        p: why for p, why in dataset.report.unsupported.items() if not naming.matching([p.partition("@")[0]], names)
    }
    dataset = replace(dataset, variables=variables, report=dataset.report._replace(unsupported=left))
    return compact(_moved(dataset, {path: None if path in dropped else path for path in variables}, {}))


def rename(dataset: Dataset, renames: Mapping[str, str]) -> Dataset:
    """A dimension and its coordinate are renamed together."""
    sizes = dataset.sizes()
    _require(renames, [*dataset.variables, *sizes])
    for new in renames.values():
        if not isinstance(new, str) or not new or "/" in new:
            raise UsageError(f"{new!r} cannot be a name\nUse text without a slash.")
    for old_paths in (dataset.variables, sizes):
        new_paths = [naming.renamed(path, renames) for path in old_paths]
        if twice := [path for path in new_paths if new_paths.count(path) > 1]:
            raise UsageError(f"the name {paths.shown(twice[0])!r} is taken\nChoose another, or rename that too.")
    return _moved(dataset, {path: naming.renamed(path, renames) for path in dataset.variables}, renames)


def assign_attrs(dataset: Dataset, attrs: Mapping[str, Any]) -> Dataset:
    varying = dict(dataset.report.varying)
    varying["/"] = [name for name in varying.get("/", ()) if name not in attrs]
    report = dataset.report._replace(varying={path: names for path, names in varying.items() if names})
    return replace(dataset, groups={**dataset.groups, "/": {**dataset.groups["/"], **attrs}}, report=report)


def _moved(dataset: Dataset, moves: Mapping[str, str | None], renames: Mapping[str, str]) -> Dataset:
    def follow(variable: Variable, path: str) -> Variable:
        dims = tuple(naming.renamed(dim, renames) for dim in variable.dims)
        return replace(variable, dims=dims, attrs=naming.relinked(variable.attrs, paths.parent(path), moves))

    variables = {new: follow(dataset.variables[old], old) for old, new in moves.items() if new}
    report = dataset.report
    joins = [j._replace(dim=naming.renamed(j.dim, renames), label=moves.get(j.label or "")) for j in report.joins]
    return replace(
        dataset,
        groups={path: naming.relinked(attrs, path, moves) for path, attrs in dataset.groups.items()},
        variables=variables,
        unlimited=tuple(naming.renamed(dim, renames) for dim in dataset.unlimited),
        report=report._replace(
            joins=tuple(join for join in joins if any(join.dim in v.dims for v in variables.values())),
            varying={new: names for old, names in report.varying.items() if (new := moves.get(old, old))},
        ),
    )


def _require(names: Iterable[str], known: list[str]) -> None:
    for name in names:
        if not naming.matching(known, [name]):
            choices = ", ".join(dict.fromkeys(map(paths.shown, known)))
            raise UsageError(f"the recipe has no {name!r}\nIt has: {choices}.")
