"""Datatype and dataspace messages."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.hdf5.file import Fields, Sizes, width_of
from chunkbook.model.layout import native
from chunkbook.model.limits import MAX_NESTING

(_INTEGER, _FLOAT, _TIME, _STRING, _BITS, _OPAQUE, _COMPOUND, _REFERENCE, _ENUM, _VARIABLE, _ARRAY, _COMPLEX) = range(
    12
)
# Bit offset, precision, exponent position and size, mantissa position and size, exponent bias.
_IEEE = {2: (0, 16, 10, 5, 0, 10, 15), 4: (0, 32, 23, 8, 0, 23, 127), 8: (0, 64, 52, 11, 0, 52, 1023)}


@dataclass(frozen=True, slots=True, eq=False)
class Datatype:
    stored: np.dtype[Any]
    """As in the file. A variable-length string is the raw bytes of its pointer."""
    value: np.dtype[Any]
    """In native byte order, with objects for variable-length strings."""
    members: tuple[tuple[str, int], ...] = ()
    """An enum's names and numbers."""


class Dataspace(NamedTuple):
    shape: tuple[int, ...]
    limits: tuple[int | None, ...]
    """None for an unlimited axis."""


@lru_cache(1024)
def parse_dataspace(body: bytes, sizes: Sizes) -> Dataspace | None:
    """None for the null dataspace, which has no elements at all."""
    version, rank, flags, kind = body[:4]
    if version not in (1, 2) or rank > 32:
        raise FormatError("damaged: an HDF5 dataspace has an impossible version or rank")
    if version == 2 and kind == 2:
        return None
    fields = Fields(body, sizes, 8 if version == 1 else 4)
    shape = tuple([fields.length() for _ in range(rank)])
    limits = [fields.length() for _ in range(rank)] if flags & 1 else shape
    if any(length > limit for length, limit in zip(shape, limits, strict=True)):
        raise FormatError("damaged: an HDF5 dataspace is larger than its own limit")
    return Dataspace(shape, tuple([None if n + 1 == 1 << 8 * sizes.length else n for n in limits]))


@lru_cache(1024)
def parse_datatype(body: bytes, sizes: Sizes) -> Datatype:
    return _datatype(Fields(body, sizes))


def _plain(code: Any) -> Datatype:
    dtype = np.dtype(code)
    return Datatype(dtype, native(dtype))


def _datatype(fields: Fields, depth: int = 0) -> Datatype:
    if (depth := depth + 1) > MAX_NESTING:
        raise UnsupportedError(f"its type is nested more than {MAX_NESTING} deep")
    version, kind = divmod(fields.number(1), 16)
    bits, size = fields.number(3), fields.number(4)
    order = ">" if bits & 1 else "<"
    if not 1 <= version <= 5 or size == 0:
        raise FormatError("damaged: an HDF5 datatype has an impossible version or size")
    if kind in (_INTEGER, _BITS):
        offset, precision = fields.number(2), fields.number(2)
        if size not in (1, 2, 4, 8) or (offset, precision) != (0, 8 * size):
            raise UnsupportedError(f"{precision}-bit integers in {size} bytes have no NumPy type")
        return _plain(f"{order}{'i' if kind == _INTEGER and bits & 8 else 'u'}{size}")
    if kind == _FLOAT:
        parts = tuple([fields.number(width) for width in (2, 2, 1, 1, 1, 1, 4)])
        if parts != _IEEE.get(size) or bits & 0x40 or bits >> 8 & 0xFF != 8 * size - 1:
            raise UnsupportedError(f"its {parts[1]}-bit floats are not IEEE half, single or double precision")
        return _plain(f"{order}f{size}")
    if kind == _STRING:
        return _plain(f"S{size}")
    if kind == _OPAQUE:
        fields.take(bits & 0xFF)
        return _plain(f"V{size}")
    if kind == _VARIABLE and bits & 15 == 1:
        _datatype(fields, depth)
        if size != 8 + fields.sizes.address:
            raise FormatError("damaged: an HDF5 string type has an impossible size")
        return Datatype(np.dtype(f"V{size}"), np.dtype(object))
    if kind == _COMPOUND:
        return _compound(fields, version, bits & 0xFFFF, size, depth)
    if kind == _ENUM:
        return _enum(fields, version, bits & 0xFFFF, depth)
    if kind == _ARRAY:
        return _array(fields, version, depth)
    if kind == _COMPLEX and bits & 7 == 1 and size in (8, 16):
        return _plain(f"{_datatype(fields, depth).stored.str[0]}c{size}")
    reasons = {_VARIABLE: "ragged arrays have no array form", _REFERENCE: "HDF5 references have no array form"}
    raise UnsupportedError(reasons.get(kind, f"HDF5 datatype class {kind} has no NumPy type"))


def _enum(fields: Fields, version: int, count: int, depth: int) -> Datatype:
    base = _datatype(fields, depth)
    if base.stored.kind not in "iu":
        raise UnsupportedError("its enum is not of integers")
    names = [fields.name(8 if version < 3 else 1) for _ in range(count)]
    numbers = np.frombuffer(fields.take(count * base.stored.itemsize), base.stored).tolist()
    return Datatype(base.stored, base.value, tuple(zip(names, numbers, strict=True)))


def _array(fields: Fields, version: int, depth: int) -> Datatype:
    rank = fields.number(1)
    fields.take(3 if version < 3 else 0)
    shape = tuple([fields.number(4) for _ in range(rank)])
    fields.take(4 * rank if version < 3 else 0)
    return _repeated(_datatype(fields, depth), shape)


def _repeated(base: Datatype, shape: tuple[int, ...]) -> Datatype:
    stored, value = (np.dtype((dtype.base, shape + dtype.shape)) for dtype in (base.stored, base.value))
    return Datatype(stored, value, base.members)


def _compound(fields: Fields, version: int, count: int, size: int, depth: int) -> Datatype:
    names, offsets, types = [], [], []
    for _ in range(count):
        names.append(fields.name(8 if version < 3 else 1))
        offsets.append(fields.number(4 if version < 3 else width_of(size)))
        shape: tuple[int, ...] = ()
        if version == 1:
            rank = fields.take(12)[0]
            shape = tuple([fields.number(4) for _ in range(4)][:rank])
        types.append(_repeated(_datatype(fields, depth), shape))
    formats = [member.stored for member in types]
    # This pair of names is how h5py writes complex numbers.
    pair = names == ["r", "i"] and offsets == [0, size // 2] and size in (8, 16)
    if pair and formats[0] == formats[1] and formats[0].str[1:] == f"f{size // 2}":
        return _plain(f"{formats[0].str[0]}c{size}")
    plain = _plain({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})
    if not any(member.value.hasobject for member in types):
        return plain
    return Datatype(plain.stored, np.dtype({"names": names, "formats": [member.value for member in types]}))
