"""Data sets from before HDF 3.3, which have no Vgroups. They get the names that the HDF4 library makes up."""

import struct
from typing import Any

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.formats.hdf4.elements import DATA, Elements
from chunkbook.formats.hdf4.records import TEXT, DataSet, RawAttrs, stored_type

_OLDEST_GROUP, _GROUP = 700, 720
_SHAPE, _SCALES, _RANGE, _SYSTEM, _TRANSPOSED, _CALIBRATION, _FILL = 701, 703, 707, 708, 709, 731, 732
_STRINGS = {704: "long_name", 705: "units", 706: "format"}
_TERMS = ("scale_factor", "scale_factor_err", "add_offset", "add_offset_err")
_DESCRIBING = (_SHAPE, _SCALES, _RANGE, _SYSTEM, _CALIBRATION, _FILL, *_STRINGS)


def old_data_sets(elements: Elements) -> list[DataSet]:
    elements.load((tag, ref) for tag in (_GROUP, _OLDEST_GROUP, *_DESCRIBING) for ref in elements.refs(tag))
    data_sets, seen, dims = list[DataSet](), set[int](), 0
    for tag in (_GROUP, _OLDEST_GROUP):  # floats are listed in both kinds of group
        for ref in elements.refs(tag):
            members = dict(struct.iter_unpack(">HH", elements.read((tag, ref))))
            if DATA in members and members[DATA] not in seen:
                seen.add(members[DATA])
                data_sets += _with_scales(elements, f"Data-Set-{ref}", members, dims)
                dims += len(data_sets[-1].dims)
    return data_sets


def _with_scales(elements: Elements, name: str, members: dict[int, int], first_dim: int) -> list[DataSet]:
    if _TRANSPOSED in members:
        raise FormatError(f"{name!r} is stored in the Fortran order of HDF 3.1, which is not read")
    parts = {tag: elements.read((tag, members[tag])) for tag in _DESCRIBING if tag in members}
    (rank,) = struct.unpack_from(">H", parts[_SHAPE])
    shape = struct.unpack_from(f">{rank}I", parts[_SHAPE], 2)
    keys = struct.iter_unpack(">HH", parts[_SHAPE][2 + 4 * rank : 6 + 8 * rank])
    own_type, *scale_types = [elements.read(key) for key in keys]
    dims = tuple(f"fakeDim{first_dim + axis}" for axis in range(rank))
    data_sets, at = [], rank  # one flag for each axis comes before the scales
    for axis, has_scale in enumerate(parts.get(_SCALES, b"")[:rank]):
        if has_scale:
            attrs, key = _strings(parts, axis + 1), (_SCALES, members[_SCALES])
            data_sets.append(DataSet(dims[axis], (dims[axis],), (shape[axis],), scale_types[axis], attrs, key, skip=at))
            at += shape[axis] * stored_type(scale_types[axis]).itemsize
    attrs = _strings(parts, 0) + _numbers(parts, stored_type(own_type))
    return [*data_sets, DataSet(name, dims, shape, own_type, attrs, (DATA, members[DATA]))]


def _strings(parts: dict[int, bytes], n: int) -> RawAttrs:
    """Each kind of string is given for the data, and then for each axis."""
    found = {name: b"".join(parts.get(tag, b"").split(b"\0")[n : n + 1]) for tag, name in _STRINGS.items()}
    found["coordsys"] = b"" if n else parts.get(_SYSTEM, b"").strip(b"\0")
    return tuple((name, TEXT, value) for name, value in found.items() if value)


def _numbers(parts: dict[int, bytes], dtype: np.dtype[Any]) -> RawAttrs:
    def split(tag: int, names: tuple[str, ...], dtype: np.dtype[Any]) -> RawAttrs:
        values = struct.unpack_from(f"{dtype.itemsize}s" * len(names), parts[tag]) if tag in parts else ()
        return tuple((name, dtype, value) for name, value in zip(names, values, strict=False))

    attrs = split(_RANGE, ("valid_max", "valid_min"), dtype) + split(_FILL, ("_FillValue",), dtype)
    if calibration := parts.get(_CALIBRATION):
        width = 8 if len(calibration) == 36 else 4
        attrs += split(_CALIBRATION, _TERMS, np.dtype(f">f{width}"))
        attrs += (("calibrated_nt", np.dtype(f">i{width // 2}"), calibration[4 * width :][: width // 2]),)
    return attrs
