"""The short way for an input: through its parser or importer and the codecs, with no build."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from math import prod

import numpy as np

from chunkbook import importers, recipefile
from chunkbook.codecs.chain import ChunkDecoder
from chunkbook.errors import ChunkbookError, FormatError, SourceError
from chunkbook.model.options import Options
from chunkbook.read.reader import Reader
from chunkbook.recipefile.indexes import load_indexes
from chunkbook.scan.indexing import Indexer
from chunkbook.scan.preparing import Preparer
from chunkbook.storage import members
from chunkbook.storage.opening import open_handle

_IMPORTED = (".json", ".parquet", ".zarr", ".icechunk", ".vrt")
_CHUNKS_DECODED = 4
_CELLS_READ = 8
_MAX_AXES_READ = 4
_ATTRS_WITH_MEANING = {
    "_FillValue", "_Unsigned", "add_offset", "bounds", "calendar", "coordinates", "crs_wkt", "grid_mapping",
    "missing_value", "scale_factor", "units", "valid_range",
}  # fmt: skip
_PARTICULARS = re.compile(r"""'[^']*'|"[^"]*"|\(.*|\S*[\d/\\]\S*""")
_WORDS_KEPT = 7

REFUSED = "refused"
"""Stands in `Outcome.contents` for values whose reading was refused."""


@dataclass
class Outcome:
    """What came of one input."""

    is_refused: bool = False
    traits: set = field(default_factory=set)
    """Coarse facts, such as the types, codecs and kinds of refusal. A new one shows that new code may have run."""
    contents: dict = field(default_factory=dict)
    """All that was found, to compare with what the undamaged input gives."""


def parse(path):
    """Return the outcome of an input. Any exception that leaves this is a finding."""
    outcome = Outcome()
    try:
        if path.suffix == ".recipe":
            _load_recipe(str(path), outcome)
        elif path.suffix in _IMPORTED:
            add_dataset(importers.load(str(path)), outcome)
        elif path.suffix in members.ENDINGS:
            _index_archive(str(path), outcome)
        else:
            _index_file(str(path), outcome)
    except ChunkbookError as error:
        outcome.is_refused = True
        outcome.traits = {_kind_of_error(error)}
    return outcome


def differences(outcome, expected):
    """Return the keys under which two outcomes differ. A refusal differs from nothing."""
    if outcome.is_refused:
        return []
    keys = outcome.contents.keys() | expected.contents.keys()
    differing = [key for key in keys if outcome.contents.get(key) != expected.contents.get(key)]
    return sorted(key for key in differing if outcome.contents.get(key) is not REFUSED)


def _load_recipe(location, outcome):
    dataset, origin, _ = recipefile.load(location, allow_local=False)
    add_dataset(dataset, outcome)
    if dataset.file_attrs:
        dataset.file_attrs.get()
    if origin:
        origin.inputs.get()
    if origin and origin.indexes:
        files = origin.files.get() if origin.files else [source.location for source in dataset.sources]
        for part in load_indexes(origin.indexes.get(), files, dataset):
            for header in part.headers.values():
                outcome.traits |= {("cached", trait) for trait in _traits_of_variable(header, [header.layout])}


def add_dataset(dataset, outcome):
    """Add a dataset's structure to the outcome, with the values in the first corner of each variable."""
    _add_groups(dataset.groups, dataset.report.unsupported, outcome)
    reader = Reader(dataset.sources, dataset.chunks, threads=1)
    for path, variable in dataset.variables.items():
        outcome.traits |= _traits_of_variable(variable, variable.layouts)
        outcome.contents[path, "header"] = (variable.dims, variable.shape, _attrs_key(variable.attrs))
        try:
            outcome.contents[path, "values"] = _array_key(_first_corner(reader, variable))
        except ChunkbookError as error:
            outcome.contents[path, "values"] = REFUSED
            outcome.traits.add(_kind_of_error(error))


def _first_corner(reader, variable):
    if variable.values is not None:
        return variable.values
    key = []
    for axis, length in enumerate(variable.shape):
        cells = _CELLS_READ if axis < _MAX_AXES_READ else 1
        key.append(range(min(length, cells)))
    return reader.outer(variable, key)


def _index_archive(location, outcome):
    members._directories.clear()  # a rewritten archive can have the size and time of the last one
    with open_handle(location) as archive:
        names = members.names(archive)
    outcome.traits.add(("members", len(names), "".join(names).isprintable()))
    for name in names:
        _index_file(members.member_location(location, name), outcome)


def _index_file(location, outcome):
    part = Indexer(Preparer(Options()), {}).index(location)
    if isinstance(part, SourceError):
        raise part
    _add_groups(part.groups, part.unsupported, outcome)
    for path, header in part.headers.items():
        outcome.traits |= _traits_of_variable(header, [header.layout])
        outcome.contents[path, "header"] = (header.dims, header.shape, header.layout, _attrs_key(header.attrs))
        storage = part.storage[path]
        if path in part.values:
            outcome.contents[path, "values"] = _array_key(part.values[path])
        elif isinstance(storage, np.ndarray):
            outcome.contents[path, "values"] = _array_key(storage[:_CHUNKS_DECODED])
            outcome.traits |= _decode_chunks(part.origin.location, header.layout, storage[:_CHUNKS_DECODED])
        else:
            outcome.contents[path, "values"] = storage


def _decode_chunks(location, layout, rows):
    """Return the kinds of refusal that decoding these rows of a chunk table gives."""
    with open_handle(location) as handle:
        chunks = [(handle.read(offset, length), mask) for offset, length, mask in rows.tolist() if length]
    return {_refusal_of_chunk(layout, data, mask) for data, mask in chunks}


@lru_cache(1024)  # most damage leaves most chunks as they were
def _refusal_of_chunk(layout, data, mask):
    try:
        ChunkDecoder(layout).decode(data, mask, (slice(1),) * len(layout.chunks))
    except FormatError as error:
        return _kind_of_error(error)
    return None


def _add_groups(groups, unsupported, outcome):
    for path, attrs in groups.items():
        outcome.contents[path, "attributes"] = _attrs_key(attrs)
        outcome.traits |= _traits_of_attrs(attrs)
        outcome.traits.add(("group", _kind_of_name(path)))
    outcome.traits.update(map(_kind_of_message, unsupported.values()))


def _traits_of_variable(variable, layouts):
    traits = _traits_of_attrs(variable.attrs)
    traits.add(("axes", len(variable.dims), len(set(variable.dims)), _magnitude(prod(variable.shape))))
    for dim, length in zip(variable.dims, variable.shape, strict=True):
        traits.add(("axis", _kind_of_name(dim), _magnitude(length)))
    for layout in layouts:
        codecs = tuple(codec.name for codec in layout.codecs)
        traits.add(("type", layout.dtype.kind, _magnitude(layout.dtype.itemsize), codecs))
        traits.add(("chunk", _magnitude(prod(layout.chunks or ())), codecs))
    return traits


def _traits_of_attrs(attrs):
    traits = set()
    for name, value in attrs.items():
        kind_of_name = name if name in _ATTRS_WITH_MEANING else _kind_of_name(name)
        traits.add(("attribute", kind_of_name, type(value)))
    return traits


def _magnitude(number):
    """Return 0 and 1 as they are, and the same for all other numbers within a factor of 16."""
    if number < 2:
        return number
    return 2 + number.bit_length() // 4


def _kind_of_name(name):
    return (name.isascii(), name.isprintable(), name.endswith("/"), min(len(name), 2), min(name.count("/"), 3))


def _kind_of_error(error):
    return _kind_of_message(error.cause if isinstance(error, SourceError) else str(error))


def _kind_of_message(message):
    """Return the first words of a message, without its names and numbers."""
    return tuple(_PARTICULARS.sub("", message[:300]).split()[:_WORDS_KEPT])


def _attrs_key(attrs):
    return {name: _attribute_key(value) for name, value in attrs.items()}


def _attribute_key(value):
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype, repr(value.tolist())  # as text, in which all NaNs are equal
    return value


def _array_key(values):
    if values.dtype.hasobject or values.dtype.names:  # their bytes include addresses or padding
        return values.shape, repr(values.tolist())
    return values.shape, values.dtype, values.tobytes()
