"""Parts for the unit tests of combine: made in memory, or indexed from real files."""

import os

import numpy as np

from chunkbook.combine.arrange import arrange
from chunkbook.combine.arrange.labels import read_labels
from chunkbook.combine.normalise import gather
from chunkbook.model.index import Header
from chunkbook.model.layout import Layout, Packing
from chunkbook.model.options import Options
from chunkbook.model.part import Part
from chunkbook.model.source import UNSEEN, Source
from chunkbook.scan.indexing import Indexer
from chunkbook.scan.preparing import Preparer

DAYS = {"units": "days since 2020-01-01"}


def part(location, **variables):
    """A file whose values are all in memory. Each variable is ("dim dim", values) or ("dim dim", values, attrs)."""
    headers = {}
    values = {}
    for name, (dims, data, *attrs) in variables.items():
        array = np.asarray(data)
        attrs = dict(*attrs)
        paths = tuple(f"/{dim}" for dim in dims.split())
        headers[f"/{name}"] = Header(paths, array.shape, Layout(array.dtype, packing=Packing(attrs)), attrs)
        values[f"/{name}"] = array
    return Part(location, Source(location, UNSEEN, 0), {"/": {}}, headers, dict.fromkeys(headers), values, {})


def parts_of(*files):
    """A part for each dict of variables, named f0.nc, f1.nc and so on."""
    return [part(f"f{number}.nc", **variables) for number, variables in enumerate(files)]


def collection_of(*files, established=()):
    return gather(parts_of(*files), established=frozenset(established))


def labels_of(*sequences, name="x", **attrs):
    """The labels of a coordinate that has one of these sequences of values in each file."""
    return read_labels(collection_of(*[{name: (name, values, attrs)} for values in sequences]), f"/{name}")


def arrangement_of(*files, dims=()):
    return arrange(collection_of(*files), given_dims={}, named_dims=dims)


def indexed(files):
    """The parts of real files."""
    indexer = Indexer(Preparer(Options()), {})
    return [indexer.index(os.path.abspath(file)) for file in files]


def positions(axis, part_number):
    """Where each cell of one part goes on an axis."""
    placement = axis.placement_of_part[part_number]
    runs = axis.runs
    position_of_cell = {}
    for run in range(runs.offsets[placement], runs.offsets[placement + 1]):
        for step in range(runs.length[run]):
            position_of_cell[runs.cell[run] + step * runs.direction[run]] = int(runs.start[run] + step)
    return [position_of_cell[cell] for cell in range(len(position_of_cell))]
