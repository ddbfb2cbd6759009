"""Refusing a period that two files hold under different stamps, such as the 15th and the middle of one month."""

from collections.abc import Mapping

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.packing import physical
from chunkbook.combine.arrange import Arrangement, Axis
from chunkbook.combine.collection import ABSENT
from chunkbook.errors import BuildError, Problem
from chunkbook.model import paths
from chunkbook.model.attrs import Array, text
from chunkbook.model.dataset import Variable
from chunkbook.spelling import option


def require_each_period_once(arrangement: Arrangement, variables: Mapping[str, Variable]) -> None:
    """Refuse files that have one variable for the same time cell at two steps. A sum would count that cell twice."""
    collection = arrangement.collection
    for path, owner in collection.roles.bounds.items():
        axis = arrangement.axis_of_coordinate.get(owner)
        if not axis or not axis.join or path not in variables or "climatology" in collection.attrs_of(owner):
            continue
        cell_of_step = _repeated_cells(variables[owner], variables[path])
        if cell_of_step:
            _refuse_shared_cells(arrangement, axis, variables[owner], cell_of_step, path)


def _repeated_cells(time: Variable, bounds: Variable) -> dict[int, int]:
    """Return a number for the cell of each step that shares it with a neighbour. The usual case ends here."""
    if time.values is None or bounds.values is None or bounds.shape != (*time.shape, 2) or len(time.shape) != 1:
        return {}
    if not times.is_time(time.attrs) or bounds.values.dtype.kind not in "iuf":
        return {}
    if text(bounds.attrs, "units") != text(time.attrs, "units"):
        return {}
    stamps = physical(time.values, time.attrs, mask=True)
    starts, ends = np.sort(physical(bounds.values, bounds.attrs, mask=True)).T
    is_sound = (starts <= stamps) & (stamps <= ends)  # bounds that were never filled in say nothing
    has_same_cell: Array = (starts[1:] == starts[:-1]) & (ends[1:] == ends[:-1])
    repeats = has_same_cell & is_sound[1:] & is_sound[:-1] & (stamps[1:] != stamps[:-1])
    cell_of_step: dict[int, int] = {}
    for step in np.flatnonzero(repeats).tolist():
        cell_of_step[step + 1] = cell_of_step.setdefault(step, step)
    return cell_of_step


def _refuse_shared_cells(
    arrangement: Arrangement, axis: Axis, time: Variable, cell_of_step: Mapping[int, int], bounds_path: str
) -> None:
    """Other variables, members and tiles may stamp a cell in their own way, and so may one file."""
    collection = arrangement.collection
    other_places = [each.first_positions() for each in arrangement.joined_axes if each is not axis]
    steps_at_fault: dict[int, int] = {}
    for path in collection.data_paths:
        if axis.dim in collection.lengths and axis.dim not in collection.dims_of(path):
            continue
        first_with: dict[tuple[int, ...], tuple[int, int]] = {}
        for part in collection.variables[path].parts:
            if axis.placement_of_part[part] == ABSENT:
                continue
            place = [int(places[part]) for places in other_places]
            for step in filter(cell_of_step.__contains__, axis.positions(part).tolist()):
                other, other_step = first_with.setdefault((cell_of_step[step], *place), (part, step))
                are_established = collection.is_established(part) and collection.is_established(other)
                if other != part and other_step != step and not are_established:
                    steps_at_fault.setdefault(other, other_step)
                    steps_at_fault.setdefault(part, step)
    if not steps_at_fault:
        return

    assert time.values is not None
    stamps = physical(time.values, time.attrs).tolist()
    units, calendar = text(time.attrs, "units"), times.calendar_of(time.attrs)
    files = {
        collection.location(part): f"stamps it {times.format_time(stamps[step], units, calendar)}"
        for part, step in steps_at_fault.items()
    }
    name = paths.shown(bounds_path)
    remedy = (
        f"Leave one of each pair out with {option('exclude')}.\n"
        f"If they are different observations, leave out the bounds with {option('drop', name)}."
    )
    raise BuildError(Problem(f"by {name!r}, files hold the same period under different times", files, remedy))
