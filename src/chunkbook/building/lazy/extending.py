"""Stretching the dataset of a few files, the sample, over the whole series that they belong to."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from chunkbook.building.lazy.coordinates import comparable_values, steps_by_file, time_scale
from chunkbook.building.lazy.refusals import irregular_series
from chunkbook.building.lazy.rules import learn_rules
from chunkbook.building.lazy.series import FileSeries
from chunkbook.cf import naming
from chunkbook.cf.roles import find_roles
from chunkbook.model import paths
from chunkbook.model.attrs import Array
from chunkbook.model.blocks import preferred_blocks
from chunkbook.model.dataset import Assumptions, Dataset, Encoding, Join, Variable
from chunkbook.model.index import DEFERRED
from chunkbook.model.labels import dump_label
from chunkbook.model.layout import Layout, Packing
from chunkbook.model.lazy import Lazy
from chunkbook.model.options import Options
from chunkbook.model.pieces import zeroed_pieces
from chunkbook.model.source import UNSEEN, Source

_Predictions: TypeAlias = Mapping[str, list[Array]]
"""For the path of each coordinate that follows a rule, its values in each file of the series."""

_UNKNOWN_VALUES = "its values are known only once an update has read every file"


def extend_to_series(sample: Dataset, series: FileSeries, options: Options) -> Dataset:
    """Return the lazy dataset of a series, given the combined dataset of a few of its files.

    Coordinates are continued by the rules that the sample shows, and data gets a deferred piece for each file. A
    variable whose values cannot be foreseen is left out, and listed in the report.
    """
    if not sample.report.joins:
        raise irregular_series("the first and the last are not joined along any dimension", _anchor_files(sample))
    variables = _extend_variables(sample, series)
    unknown = {path: _UNKNOWN_VALUES for path in sample.variables if path not in variables}
    moves = {path: None if path in unknown else path for path in sample.variables}
    for path, variable in variables.items():
        variables[path] = replace(variable, attrs=naming.relinked(variable.attrs, paths.parent(path), moves))

    seen = {source.location: source for source in sample.sources}
    sources = []
    for file, label in series.labels.items():
        source = seen.get(file, Source(file, UNSEEN, 0))
        sources.append(source._replace(label=dump_label(label)))
    anchors = tuple(source for source in sources if source.location in seen)
    return replace(
        sample,
        variables=variables,
        sources=sources,
        file_attrs=None,
        report=sample.report._replace(unsupported={**sample.report.unsupported, **unknown}),
        assumptions=Assumptions(anchors, series.name, series.step, options),
    )


def _extend_variables(sample: Dataset, series: FileSeries) -> dict[str, Variable]:
    predictions = _predict_coordinates(sample, series)
    steps_per_file = {join.dim: _steps_per_file(sample, join, predictions) for join in sample.report.joins}
    position_in_series = {file: position for position, file in enumerate(series.labels)}
    new_source_numbers = np.array([position_in_series[source.location] for source in sample.sources], np.int64)
    roles = find_roles(sample.variables, sample.groups)

    variables = {}
    for path, variable in sample.variables.items():
        joined_dims = [dim for dim in variable.dims if dim in steps_per_file]
        if len(joined_dims) > 1:
            names = " and ".join(map(paths.shown, joined_dims))
            raise irregular_series(f"they are joined along both {names}", _anchor_files(sample))
        if not joined_dims:
            variables[path] = _with_renumbered_sources(variable, new_source_numbers)
        elif variable.pieces:
            variables[path] = _deferred_variable(sample, path, joined_dims[0], steps_per_file[joined_dims[0]])
        elif path in predictions and not roles.is_data(path):
            variables[path] = _continued_coordinate(sample, path, np.concatenate(predictions[path]))
    return variables


def _predict_coordinates(sample: Dataset, series: FileSeries) -> _Predictions:
    """The files that were read keep their real values. The last of them may have fewer steps than its rule says."""
    seen = {source.location for source in sample.sources}
    anchor_labels = {file: label for file, label in series.labels.items() if file in seen}
    steps = steps_by_file(sample)
    predictions: dict[str, list[Array]] = {}
    for path, rule in learn_rules(sample, anchor_labels, series.step).items():
        real_values = comparable_values(sample, path)
        real_steps = steps[sample.variables[path].dims[0]]
        predictions[path] = []
        for file, label in series.labels.items():
            values = real_values[list(real_steps[file])] if file in seen else rule.values(label, series.step)
            predictions[path].append(values)
    return predictions


def _steps_per_file(sample: Dataset, join: Join, predictions: _Predictions) -> Array:
    """Return how many steps along a joined dimension each file of the series has."""
    name = paths.shown(join.dim)
    if join.label is None or join.label not in predictions:
        why = f"the {name} of those that it read follows from their names by no rule that it knows"
        raise irregular_series(why, _anchor_files(sample))
    values_by_file = predictions[join.label]
    if (np.diff(np.concatenate(values_by_file)) <= 0).any():
        raise irregular_series(f"their {name} would overlap or run backwards", _anchor_files(sample))
    return np.array([len(values) for values in values_by_file], np.int64)


def _with_renumbered_sources(variable: Variable, new_numbers: Array) -> Variable:
    if variable.pieces is None:
        return variable
    pieces = variable.pieces.get()
    return replace(variable, pieces=Lazy(pieces._replace(source=new_numbers[pieces.source])))


def _deferred_variable(sample: Dataset, path: str, dim: str, steps_per_file: Array) -> Variable:
    """Return a data variable with one deferred piece for each file, one after the other along `dim`."""
    variable = sample.variables[path]
    if variable.has_gaps:
        raise irregular_series(f"{paths.shown(path)!r} is in only some of the files", _anchor_files(sample))
    axis = variable.dims.index(dim)
    rank = len(variable.shape)
    shape = (*variable.shape[:axis], int(steps_per_file.sum()), *variable.shape[axis + 1 :])

    pieces = zeroed_pieces(len(steps_per_file), rank)
    pieces.source[:] = np.arange(pieces.size)
    pieces.base[:] = DEFERRED
    pieces.step[:] = 1
    pieces.count[:] = shape
    pieces.count[:, axis] = steps_per_file
    pieces.start[:, axis] = np.cumsum(steps_per_file) - steps_per_file

    # The newest anchor's chunk shape is only a guess at the blocks that are efficient to read.
    layout = Layout(variable.encoding.dtype, variable.layouts[-1].chunks, array=path, axes=tuple(range(rank)))
    blocks = preferred_blocks(shape, [layout], pieces)
    return replace(variable, shape=shape, pieces=Lazy(pieces), layouts=(layout,), blocks=blocks)


def _continued_coordinate(sample: Dataset, path: str, values: Array) -> Variable:
    """Return a coordinate with the predicted values, brought back to its own units and if possible its own type."""
    variable = sample.variables[path]
    if Packing(variable.attrs).is_scaled:
        raise irregular_series(f"{paths.shown(path)!r} is packed", _anchor_files(sample))
    scale = time_scale(sample, path)
    if scale is not None:
        values = (values - scale.epoch_seconds) / scale.seconds_per_unit
    dtype = variable.encoding.dtype
    if dtype.kind == "f":
        values = values.astype(dtype)
    elif np.allclose(values, np.rint(values), rtol=0, atol=1e-6):
        values = np.rint(values).astype(dtype)
    return replace(variable, shape=values.shape, encoding=Encoding(values.dtype), values=values)


def _anchor_files(sample: Dataset) -> dict[str, str]:
    """Return the files that a refusal rests on, as a Problem lists them."""
    return {source.location: "" for source in sample.sources}
