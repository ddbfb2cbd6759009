"""The places in a case where fuzzed bytes can go: a file, or the inside of one, behind its checksum or compression."""

import io
import json
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import pyarrow as pa
import pyarrow.parquet as pq

_ICECHUNK_HEADER = 39


class Slot(NamedTuple):
    input: Path
    file: Path
    seed: bytes
    wrap: Callable[[bytes], bytes]
    """From fuzzed bytes to the file's."""


def slots_of(target):
    slots = []
    for case in sorted(target.iterdir()):
        entry = max(case.glob("input.*"), key=lambda path: path.suffix not in (".hdr", ".xml"))
        files = [path for path in case.rglob("*") if path.is_file() and not path.name.startswith("data")]
        # Icechunk's names are random, so its files are told apart by folder and size.
        for file in sorted(files, key=lambda path: (path.parent, path.stat().st_size, path.name)):
            slots += [Slot(entry, file, seed, wrap) for seed, wrap in _layers(file.name, file.read_bytes())]
    return slots


def _layers(name, data):
    """Pairs of bytes to mutate, and the function that makes `data` of them."""
    yield data, bytes
    if name.endswith(".recipe"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {member: archive.read(member) for member in archive.namelist()}
        for member, content in members.items():
            for seed, wrap in list(_layers(member, content)) * (4 if member.endswith(".json") else 1):
                yield seed, lambda new, member=member, wrap=wrap: _zipped(members | {member: wrap(new)})
    elif data.startswith(b"PAR1"):
        table = pq.read_table(io.BytesIO(data))
        yield json.dumps(table.to_pydict(), default=bytes.hex).encode(), lambda new: _parquet(new, table.schema)
    elif name.endswith(".zst"):
        yield imagecodecs.zstd_decode(data), imagecodecs.zstd_encode
    elif data.startswith(b"ICE"):
        header, body = data[:_ICECHUNK_HEADER], data[_ICECHUNK_HEADER:]
        yield bytes(imagecodecs.zstd_decode(body, out=1 << 20)), lambda new: header + imagecodecs.zstd_encode(new)


def _zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def _parquet(text, schema):
    binary = {field.name for field in schema if "binary" in str(field.type)}
    try:
        columns = {
            name: [value and bytes.fromhex(value) for value in values] if name in binary else values
            for name, values in json.loads(text).items()
        }
        try:
            table = pa.table(columns, schema)
        except (pa.ArrowException, KeyError, TypeError):  # columns of other types are worth trying too
            table = pa.table(columns)
        pq.write_table(table, file := io.BytesIO(), use_dictionary=False, compression="zstd")
    except (pa.ArrowException, ValueError, TypeError, AttributeError, OverflowError):
        return text
    return file.getvalue()
