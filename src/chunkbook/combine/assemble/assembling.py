"""The steps of the third stage, in their order."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chunkbook.combine.arrange import Arrangement
from chunkbook.combine.arrange.indexes import require_one_table
from chunkbook.combine.assemble.digests import Digests
from chunkbook.combine.assemble.frequencies import require_one_frequency
from chunkbook.combine.assemble.item_properties import with_item_properties
from chunkbook.combine.assemble.refusals import conflicting_values
from chunkbook.combine.assemble.repeated_cells import require_each_period_once
from chunkbook.combine.assemble.reporting import make_report
from chunkbook.combine.assemble.valid_times import valid_time_variables
from chunkbook.combine.assemble.variables import AssembledVariable, assemble_variable
from chunkbook.combine.attributes import MergedAttrs, merge_columns
from chunkbook.combine.collection import Collection
from chunkbook.combine.normalise import Normalised
from chunkbook.errors import BuildError, Problem
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, text
from chunkbook.model.dataset import Dataset, Encoding, Variable
from chunkbook.model.lazy import Lazy
from chunkbook.model.options import Options
from chunkbook.model.pieces import no_pieces
from chunkbook.storage import locations

_INHERITED_BY_BOUNDS = ("units", "calendar")


class Assembly(NamedTuple):
    """What `assemble` returns."""

    dataset: Dataset
    digests: Digests
    """The hashes by which the parts' data was compared."""
    variables: Mapping[str, AssembledVariable]


def assemble(
    normalised: Normalised,
    arrangement: Arrangement,
    options: Options,
    known: Mapping[str, AssembledVariable] | None = None,
) -> Assembly:
    """Make the dataset: every variable at its place on the axes, the groups' attributes, and the report.

    Data is read only where two files cover the same cells, in order to compare them. `known` has the variables
    that the caller has assembled already.

    Raises:
        BuildError: The files disagree about some variables. It has the problems of all variables.
    """
    collection = arrangement.collection
    assembled = _assemble_variables(arrangement, options, known or {})

    variables = {path: each.variable for path, each in assembled.items()}
    variables |= _bounds_without_inherited_units(collection, variables)
    variables |= valid_time_variables(normalised.valid_times, variables)
    variables |= _data_with_table_labels(collection, variables)
    file_dim = arrangement.file_axis.dim
    if any(file_dim in variable.dims for variable in variables.values()):
        variables[file_dim] = _file_names(collection, file_dim)

    groups = _merge_groups(collection)
    dataset = Dataset(
        groups={path: merged.attrs for path, merged in groups.items()},
        variables=variables,
        sources=collection.table.sources,
        chunks=collection.table.chunks,
        unlimited=tuple(dim for dim in arrangement.axes if dim in collection.unlimited),
        report=make_report(normalised, arrangement, assembled, groups, options.overlap),
    )
    return Assembly(with_item_properties(dataset, arrangement), _all_digests(assembled), assembled)


def _assemble_variables(
    arrangement: Arrangement, options: Options, known: Mapping[str, AssembledVariable]
) -> dict[str, AssembledVariable]:
    """Assemble every variable. A refused one does not stop the others, so that all problems are reported at once."""
    assembled = {}
    problems: list[Problem] = []
    last_pieces = no_pieces(0)
    for path in arrangement.collection.variables:
        try:
            each = known.get(path) or assemble_variable(arrangement, path, options)
        except BuildError as refusal:
            problems += refusal.problems
            continue
        if each.variable.pieces:  # the variables of a series differ in little but their addresses
            last_pieces = each.variable.pieces.get().sharing_with(last_pieces)
            each = each._replace(variable=replace(each.variable, pieces=Lazy(last_pieces)))
        assembled[path] = each

    variables = {path: each.variable for path, each in assembled.items()}
    conflicts = {path: each.conflicts for path, each in assembled.items() if each.conflicts}
    if not problems:  # these come first, since they explain any conflicts that they cause
        require_one_frequency(arrangement, variables, conflicts)
        require_each_period_once(arrangement, variables)
        require_one_table(arrangement, variables)
    if conflicts:
        problems.append(conflicting_values(arrangement, conflicts, variables))
    if problems:
        raise BuildError(*problems)
    return assembled


def _bounds_without_inherited_units(collection: Collection, variables: Mapping[str, Variable]) -> dict[str, Variable]:
    """Return the time bounds that had no units of their own without any again, if they can still inherit them."""
    restored = {}
    for path, coordinate_path in collection.roles.bounds.items():
        if not collection.variables[path].inherits_units or coordinate_path not in variables:
            continue
        bounds = variables[path]
        if _would_inherit_same_units(path, bounds.attrs, variables[coordinate_path].attrs):
            attrs = {name: value for name, value in bounds.attrs.items() if name not in _INHERITED_BY_BOUNDS}
            restored[path] = replace(bounds, attrs=attrs)
    return restored


def _would_inherit_same_units(bounds_path: str, bounds_attrs: Attrs, coordinate_attrs: Attrs) -> bool:
    named_as_bounds = text(coordinate_attrs, "bounds") or text(coordinate_attrs, "climatology")
    if paths.leaf(named_as_bounds) != paths.leaf(bounds_path):
        return False
    return all(text(bounds_attrs, name) == text(coordinate_attrs, name) for name in _INHERITED_BY_BOUNDS)


def _data_with_table_labels(collection: Collection, variables: Mapping[str, Variable]) -> dict[str, Variable]:
    """Return the data variables that a table's columns label, with those named in their `coordinates` attribute."""
    labels = [path for path in collection.table_columns if variables[path].dims != (path,)]
    labelled = {}
    for path in collection.data_paths if labels else ():
        data = variables[path]
        names = [paths.leaf(label) for label in labels if set(variables[label].dims) <= set(data.dims)]
        if names:
            coordinates = dict.fromkeys([*text(data.attrs, "coordinates").split(), *names])
            labelled[path] = replace(data, attrs={**data.attrs, "coordinates": " ".join(coordinates)})
    return labelled


def _file_names(collection: Collection, dim: str) -> Variable:
    names = np.array([locations.file_name(part.location) for part in collection.parts], object)
    return Variable((dim,), names.shape, Encoding(names.dtype), attrs={}, values=names)


def _merge_groups(collection: Collection) -> dict[str, MergedAttrs]:
    return {path: merge_columns(group.attrs) for path, group in collection.groups.items()}


def _all_digests(assembled: Mapping[str, AssembledVariable]) -> Digests:
    digests: Digests = {}
    for each in assembled.values():
        for part, of_part in each.digests.items():
            digests.setdefault(part, {}).update(of_part)
    return digests
