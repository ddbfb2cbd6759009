"""The places in a case where damaged bytes can go: a file, or the inside of one, behind its checksum or compression."""

import io
import json
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import pyarrow as pa
import pyarrow.parquet as pq

_ICECHUNK_HEADER_BYTES = 39
_WEIGHT_OF_RECIPE_JSON = 4
"""It has far more fields than the other members of a recipe, so it fills that many slots."""


class Slot(NamedTuple):
    input: Path
    """What chunkbook is given."""
    file: Path
    """What is damaged: the input, a file in it, or its header."""
    original: bytes
    """The bytes of that file."""
    seed: bytes
    """The bytes that are changed."""
    wrap: Callable[[bytes], bytes]
    """Makes the file's bytes from the changed ones."""

    def must_be_noticed(self, data):
        """Return whether the format shows this damage, so that any result but that of the whole file is wrong."""
        if self.seed != self.original:
            return False
        if self.file.suffix == ".recipe":  # all its members have checksums
            return True
        return self.seed.startswith(data) and not _may_be_whole(self.file, data)


def _may_be_whole(file, data):
    """Return whether the start of a file is a valid file too, as it can be in formats that have no end mark."""
    if file.suffix == ".grib":
        return data.endswith(b"7777")
    if file.suffix == ".fits":
        return len(data) % 2880 == 0
    return file.suffix == ".hdr"


def slots_of(folder):
    """Return the slots of all cases in a target's folder."""
    slots = []
    for case in sorted(folder.iterdir()):
        entry = next(path for path in case.glob("input.*") if path.suffix not in (".hdr", ".xml"))
        files = [path for path in case.rglob("*") if path.is_file() and not path.name.startswith("data")]
        # Icechunk's names are random, so its files are told apart by folder and size.
        for file in sorted(files, key=lambda path: (path.parent, path.stat().st_size, path.name)):
            original = file.read_bytes()
            if file.suffix == ".img":  # ENVI's values have no structure to damage
                continue
            for seed, wrap in _layers(file.name, original):
                slots.append(Slot(entry, file, original, seed, wrap))
    return slots


def _layers(name, data):
    """Return pairs of bytes to change, and the function that makes a file like `data` from them."""
    layers = [(data, bytes)]
    if name.endswith(".recipe"):
        layers += _layers_of_recipe(data)
    elif data.startswith(b"PAR1"):
        table = pq.read_table(io.BytesIO(data), use_threads=False)
        text = json.dumps(table.to_pydict(), default=bytes.hex)
        layers.append((text.encode(), partial(_as_parquet, table.schema)))
    elif name.endswith(".zst"):
        layers.append((imagecodecs.zstd_decode(data), imagecodecs.zstd_encode))
    elif data.startswith(b"ICE"):
        body = imagecodecs.zstd_decode(data[_ICECHUNK_HEADER_BYTES:], out=1 << 20)
        layers.append((bytes(body), partial(_as_icechunk_file, data[:_ICECHUNK_HEADER_BYTES])))
    return layers


def _layers_of_recipe(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    layers = []
    for name, content in members.items():
        weight = _WEIGHT_OF_RECIPE_JSON if name.endswith(".json") else 1
        for seed, wrap in _layers(name, content):
            layers += [(seed, partial(_as_recipe, members, name, wrap))] * weight
    return layers


def _as_recipe(members, changed_name, wrap, data):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), wrap(data) if name == changed_name else content)
    return file.getvalue()


def _as_icechunk_file(header, body):
    return header + imagecodecs.zstd_encode(body)


def _as_parquet(schema, text):
    """Return the columns in this JSON as a Parquet file, or the text itself if they make no table."""
    file = io.BytesIO()
    try:
        pq.write_table(_as_table(schema, json.loads(text)), file, use_dictionary=False, compression="zstd")
    except (pa.ArrowException, ValueError, TypeError, AttributeError, OverflowError):
        return text
    return file.getvalue()


def _as_table(schema, columns):
    for field in schema:
        if "binary" in str(field.type) and field.name in columns:
            columns[field.name] = [bytes.fromhex(value) if value else value for value in columns[field.name]]
    try:
        return pa.table(columns, schema)
    except (pa.ArrowException, KeyError, TypeError):  # columns of other types are worth trying too
        return pa.table(columns)
