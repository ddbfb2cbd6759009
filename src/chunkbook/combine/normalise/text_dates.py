"""Times that the files hold as text, such as WRF's `Times`, made into a time coordinate."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chunkbook.cf.roles import WRF_TIMES, dimension_dated_by
from chunkbook.combine.collection import ABSENT, Collection, Fragments
from chunkbook.combine.dates.text import DoubtfulDates, parse_dates
from chunkbook.combine.dim_kinds import has_time_units, holds_time, is_time_name
from chunkbook.combine.normalise.label_types import as_coordinate, doubtful_dates, texts_in
from chunkbook.combine.stored_pieces import with_values
from chunkbook.errors import BuildError
from chunkbook.model import paths
from chunkbook.model.index import NOWHERE, Header
from chunkbook.model.layout import Layout

_YEAR_AND_NUMBER = re.compile(r"\d{4}\D\d+")
"""Cruises and storms are named like this too."""


def with_dates_from_text(collection: Collection, given_dims: Sequence[str]) -> Collection:
    """Give a time dimension that has no coordinate the dates of a text variable along it.

    A single file stays as it is, and so do files whose time the user has given in `given_dims`.
    """
    if len(collection.parts) < 2 or any(has_time_units(collection, dim) for dim in given_dims):
        return collection
    for path, fragments in collection.variables.items():
        dim = dimension_dated_by(path, fragments.headers[0])
        if dim is None or dim in given_dims or not _needs_dates(collection, dim, fragments):
            continue
        try:
            return with_text_as_dates(collection, path, dim)
        except BuildError:
            if not holds_time(collection):
                raise
    return collection


def with_text_as_dates(collection: Collection, path: str, coordinate: str) -> Collection:
    """Return the collection with a time variable at the path `coordinate`, if the texts at `path` are dates.

    Raises:
        BuildError: They look like dates, but cannot be read for certain.
    """
    collection = with_values(collection, path)
    fragments = collection.variables[path]
    texts_by_fragment = [texts_in(values) for values in fragments.loaded_values()]
    texts = [text for of_fragment in texts_by_fragment for text in of_fragment]
    counts = [len(of_fragment) for of_fragment in texts_by_fragment]
    if not is_time_name(coordinate) and all(map(_YEAR_AND_NUMBER.fullmatch, texts)):
        return collection
    try:
        dates = parse_dates(texts, is_time_name(coordinate))
    except DoubtfulDates as doubt:
        files = [collection.location(part) for part in np.repeat(fragments.parts, counts)]
        raise BuildError(doubtful_dates(doubt, texts, files, coordinate, f"var:{paths.shown(path)}:")) from None
    if not dates:
        return collection

    values, attrs = as_coordinate(dates, is_time=True)
    layout = Layout(values.dtype)
    dated = {}
    for header in fragments.distinct_headers:
        rank = len(header.dims[:-1] if header.layout.dtype == "S1" else header.dims)
        dated[header] = Header(dims=header.dims[:rank], shape=header.shape[:rank], layout=layout, attrs=attrs)
    headers = [dated[header] for header in fragments.headers]
    arrays = np.split(values, np.cumsum(counts)[:-1])
    times = replace(
        fragments,
        path=coordinate,
        headers=headers,
        values=[array.reshape(header.shape) for array, header in zip(arrays, headers, strict=True)],
        storage=[None] * len(headers),
        bases=[NOWHERE] * len(headers),
    )
    return collection.with_coordinate(times)


def _needs_dates(collection: Collection, dim: str, text: Fragments) -> bool:
    """Return whether a dimension is an unlabelled time, and every file that has it has the text too."""
    if not is_time_name(dim) or (dim in collection.variables and dim != text.path):
        return False
    if any(dimension_dated_by(text.path, header) != dim for header in text.distinct_headers):
        return False
    if np.flatnonzero(collection.lengths[dim] != ABSENT).tolist() != sorted(text.parts):
        return False
    # WRF's text is exact, where its XTIME is in single precision. Other text may be coarser than a file's numbers.
    return paths.leaf(text.path) == WRF_TIMES or not holds_time(collection)
