"""Types, attributes, layouts and arrays as JSON values and bytes."""

import math
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from typing import Any

import numpy as np

from chunkbook.codecs.chain import DECODERS
from chunkbook.errors import FormatError
from chunkbook.model.attrs import Array, Attrs, is_number
from chunkbook.model.layout import Codec, Layout, Packing
from chunkbook.model.limits import MAX_ITEM_BYTES, check_held
from chunkbook.recipefile.schema import LAYOUT, check, require

_SIMPLE_TYPE = re.compile(r"[<>|][iufcSUV]\d{1,9}")


def dump_type(dtype: np.dtype[Any]) -> Any:
    if not dtype.fields:
        return "text" if dtype.kind == "O" else dtype.str
    fields = [
        {"name": name, "offset": offset, "type": dump_type(member.base), "shape": member.shape}
        for name, (member, offset, *_) in dtype.fields.items()
    ]
    return {"size": dtype.itemsize, "fields": fields}


def load_type(spec: Any) -> np.dtype[Any]:
    if isinstance(spec, str):
        if spec != "text" and not _SIMPLE_TYPE.fullmatch(spec):
            raise FormatError(f"it uses the unknown type {spec!r}")
        return np.dtype(object if spec == "text" else spec)
    fields = spec["fields"]
    return np.dtype({
        "names": [field["name"] for field in fields],
        "formats": [np.dtype((load_type(field["type"]), tuple(field["shape"]))) for field in fields],
        "offsets": [field["offset"] for field in fields],
        "itemsize": spec["size"],
    })  # fmt: skip


def dump_attrs(attrs: Attrs) -> dict[str, Any]:
    return {name: value if type(value) is str else dump_value(value) for name, value in attrs.items()}


def load_attrs(specs: dict[str, Any]) -> dict[str, Any]:
    return {name: load_value(spec) for name, spec in specs.items()}


def dump_value(value: Any) -> Any:
    if isinstance(value, str | list):
        return value
    if isinstance(value, bytes):
        return {"type": "bytes", "base64": b64encode(value).decode()}
    if not is_number(value):
        data = b64encode(dump_array(value)[0]).decode()
        return {"type": dump_type(value.dtype), "shape": value.shape, "base64": data}
    numbers = [_dump_number(number) for number in value.ravel().tolist()]
    return {"type": value.dtype.str, "value": numbers if value.ndim else numbers[0]}


def load_value(spec: Any) -> Any:
    if isinstance(spec, str | list):
        return spec
    if spec["type"] == "bytes":
        return b64decode(spec["base64"])
    dtype = load_type(spec["type"])
    if "base64" in spec:
        return load_array(b64decode(spec["base64"]), [], dtype, tuple(spec["shape"]))[()]
    require(dtype.kind in "iuf", "an attribute's value is no number")
    number = float if dtype.kind == "f" else int
    if isinstance(spec["value"], list):
        return np.array([number(item) for item in spec["value"]], dtype)
    return dtype.type(number(spec["value"]))


def _dump_number(number: float) -> float | str:
    """JSON has no NaN or infinity, and most of its readers round large integers."""
    if isinstance(number, int):
        return number if abs(number) < 2**53 else str(number)
    if math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def dump_layout(layout: Layout) -> dict[str, Any]:
    spec = {
        "type": dump_type(layout.dtype),
        "chunks": layout.chunks,
        "order": layout.order,
        "codecs": [_dump_codec(codec) for codec in layout.codecs],
        "fill": b64encode(layout.fill).decode(),
        "packing": dump_attrs(layout.packing.attrs),
        "time_units": layout.time_units,
        "array": layout.array,
        "axes": layout.axes,
    }
    return {key: value for key, value in spec.items() if value}


def _dump_codec(codec: Codec) -> dict[str, Any]:
    tables = {"tables": b64encode(codec.tables).decode()} if codec.tables else {}
    return {"name": codec.name, "params": codec.params, **tables}


def load_layout(spec: dict[str, Any]) -> Layout:
    check(spec, LAYOUT, "layouts")
    codecs = tuple(
        Codec(codec["name"], tuple(codec["params"]), b64decode(codec.get("tables", "")))
        for codec in spec.get("codecs", ())
    )
    for codec in codecs:
        if codec.name not in DECODERS:
            raise FormatError(f"it needs the codec {codec.name!r}, which this chunkbook lacks")
    require(0 < (dtype := load_type(spec["type"])).itemsize <= MAX_ITEM_BYTES, "a type has an impossible size")
    return Layout(
        dtype,
        tuple(spec["chunks"]) if "chunks" in spec else None,
        codecs,
        b64decode(spec.get("fill", "")),
        Packing(load_attrs(spec.get("packing", {}))),
        tuple(spec["order"]) if "order" in spec else None,
        spec.get("time_units"),
        spec.get("array", ""),
        tuple(spec.get("axes", ())),
    )


def _leaves(values: Array) -> Iterator[Array]:
    """A compound's fields, depth first. Padding between them holds nothing and is not stored."""
    if not values.dtype.names:
        yield values
    for name in values.dtype.names or ():
        yield from _leaves(values[name])


def dump_array(values: Array) -> tuple[bytes, list[str]]:
    if not values.dtype.names and values.dtype.kind not in "OU":
        return values.tobytes(), []
    leaves = list(_leaves(np.asarray(values)))
    data = b"".join(leaf.tobytes() for leaf in leaves if leaf.dtype.kind not in "OU")
    return data, [item for leaf in leaves if leaf.dtype.kind in "OU" for item in leaf.ravel().tolist()]


def load_array(data: bytes, strings: list[str], dtype: np.dtype[Any], shape: tuple[int, ...]) -> Array:
    if not dtype.names and dtype.kind not in "OU":
        return np.frombuffer(data, dtype).reshape(shape)
    if math.prod(shape) > len(data) + len(strings):
        raise FormatError("its stored values are fewer than their shape needs")
    check_held(math.prod(shape), dtype.itemsize, len(data) + len(strings) + sum(map(len, strings)))
    values, at, taken = np.zeros(shape, dtype), 0, 0
    for leaf in _leaves(values):
        if leaf.dtype.kind in "OU":
            leaf[...] = np.array(strings[taken : taken + leaf.size], object).reshape(leaf.shape)
            taken += leaf.size
        else:
            leaf[...] = np.frombuffer(data, leaf.dtype, leaf.size, at).reshape(leaf.shape)
            at += leaf.nbytes
    return values
