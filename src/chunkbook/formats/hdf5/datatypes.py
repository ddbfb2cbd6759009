"""The datatype message, as NumPy types."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.hdf5.file import FieldReader, FieldSizes, bytes_to_hold
from chunkbook.model.index import Enum
from chunkbook.model.layout import native
from chunkbook.model.limits import MAX_NESTING

# The datatype classes.
_FIXED_POINT = 0
_FLOATING_POINT = 1
_STRING = 3
_BIT_FIELD = 4
_OPAQUE = 5
_COMPOUND = 6
_REFERENCE = 7
_ENUMERATED = 8
_VARIABLE_LENGTH = 9
_ARRAY = 10
_COMPLEX = 11

# Masks and values for the "class bit field", whose meaning depends on the class.
_BIG_ENDIAN = 0x01
_SIGNED = 0x08
_VAX_ORDER = 0x40
_OPAQUE_TAG_LENGTH = 0xFF
_MEMBER_COUNT = 0xFFFF
_VARIABLE_LENGTH_TYPE = 0x0F
_VARIABLE_LENGTH_STRING = 1
_STRING_PADDING = 0x0F
_SPACE_PADDED = 2
_COMPLEX_FORM = 0x07
_HOMOGENEOUS_RECTANGULAR = 1

# A datatype starts with a byte that has its version in the high half and its class in the low half.
FIXED_LENGTH_STRING_START = 0x10 | _STRING
_REFERENCE_START = 0x10 | _REFERENCE


class _FloatProperties(NamedTuple):
    bit_offset: int
    precision: int
    exponent_location: int
    exponent_size: int
    mantissa_location: int
    mantissa_size: int
    exponent_bias: int


_FLOAT_PROPERTY_SIZES = (2, 2, 1, 1, 1, 1, 4)
_IEEE_FLOATS = {
    2: _FloatProperties(0, 16, 10, 5, 0, 10, 15),
    4: _FloatProperties(0, 32, 23, 8, 0, 23, 127),
    8: _FloatProperties(0, 64, 52, 11, 0, 52, 1023),
}


@dataclass(frozen=True, slots=True, eq=False)
class Datatype:
    """An HDF5 type, both as it is stored and as its values are handed on."""

    stored: np.dtype[Any]
    """As in the file. A variable-length string is the raw bytes of its pointer."""
    value: np.dtype[Any]
    """In native byte order, with objects for variable-length strings."""
    enum: Enum = ()
    is_space_padded: bool = False
    """Whether it is text of a fixed length that is filled up with spaces, as Fortran writes it."""


def is_space_padded(class_bits: int) -> bool:
    """Return whether the class bits of a fixed-length string's type say that it is filled up with spaces."""
    return class_bits & _STRING_PADDING == _SPACE_PADDED


class _DatatypePrefix(NamedTuple):
    """The fields that start a datatype of any class."""

    datatype_class: int
    version: int
    class_bits: int
    size: int

    @property
    def byte_order(self) -> str:
        return ">" if self.class_bits & _BIG_ENDIAN else "<"

    @property
    def name_alignment(self) -> int:
        return 8 if self.version < 3 else 1


@lru_cache(1024)
def parse_datatype(body: bytes, sizes: FieldSizes) -> Datatype:
    """Return the type that a datatype message describes. One that NumPy cannot hold raises UnsupportedError."""
    return _read_datatype(FieldReader(body, sizes), depth=1)


def is_list_of_references(body: bytes) -> bool:
    """Return whether a datatype message describes variable-length lists of references to objects."""
    base_type_start = 8
    return body[0] & 0x0F == _VARIABLE_LENGTH and body[base_type_start] == _REFERENCE_START


def _read_datatype(fields: FieldReader, depth: int) -> Datatype:
    """`depth` is 1 for the outermost type, 2 for its members, and so on."""
    if depth > MAX_NESTING:
        raise UnsupportedError(f"its type is nested more than {MAX_NESTING} deep")
    version, datatype_class = divmod(fields.number(1), 16)
    prefix = _DatatypePrefix(datatype_class, version, class_bits=fields.number(3), size=fields.number(4))
    if not 1 <= version <= 5 or prefix.size == 0:
        raise FormatError("damaged: an HDF5 datatype has an impossible version or size")
    if datatype_class == _VARIABLE_LENGTH:
        return _read_variable_length(fields, prefix, depth)
    if datatype_class == _COMPOUND:
        return _read_compound(fields, prefix, depth)
    if datatype_class == _ENUMERATED:
        return _read_enum(fields, prefix, depth)
    if datatype_class == _ARRAY:
        return _read_array(fields, prefix, depth)
    if datatype_class == _COMPLEX:
        return _read_complex(fields, prefix, depth)
    return _read_atomic(fields, prefix)


def _read_atomic(fields: FieldReader, prefix: _DatatypePrefix) -> Datatype:
    """Read a type that has no other type inside it."""
    if prefix.datatype_class in (_FIXED_POINT, _BIT_FIELD):
        return _read_integer(fields, prefix)
    if prefix.datatype_class == _FLOATING_POINT:
        return _read_float(fields, prefix)
    if prefix.datatype_class == _STRING:
        return replace(_from_numpy(f"S{prefix.size}"), is_space_padded=is_space_padded(prefix.class_bits))
    if prefix.datatype_class == _OPAQUE:
        fields.skip(prefix.class_bits & _OPAQUE_TAG_LENGTH)
        return _from_numpy(f"V{prefix.size}")
    if prefix.datatype_class == _REFERENCE:
        raise UnsupportedError("HDF5 references have no array form")
    raise UnsupportedError(f"HDF5 datatype class {prefix.datatype_class} has no NumPy type")


def _from_numpy(description: Any) -> Datatype:
    dtype = np.dtype(description)
    return Datatype(stored=dtype, value=native(dtype))


def _read_integer(fields: FieldReader, prefix: _DatatypePrefix) -> Datatype:
    bit_offset = fields.number(2)
    precision = fields.number(2)
    if prefix.size not in (1, 2, 4, 8) or bit_offset != 0 or precision != 8 * prefix.size:
        raise UnsupportedError(f"{precision}-bit integers in {prefix.size} bytes have no NumPy type")
    is_signed = prefix.datatype_class == _FIXED_POINT and prefix.class_bits & _SIGNED
    kind = "i" if is_signed else "u"
    return _from_numpy(f"{prefix.byte_order}{kind}{prefix.size}")


def _read_float(fields: FieldReader, prefix: _DatatypePrefix) -> Datatype:
    properties = _FloatProperties._make(map(fields.number, _FLOAT_PROPERTY_SIZES))
    sign_location = (prefix.class_bits >> 8) & 0xFF
    is_ieee = properties == _IEEE_FLOATS.get(prefix.size) and sign_location == properties.precision - 1
    if not is_ieee or prefix.class_bits & _VAX_ORDER:
        raise UnsupportedError(f"its {properties.precision}-bit floats are not IEEE half, single or double precision")
    return _from_numpy(f"{prefix.byte_order}f{prefix.size}")


def _read_complex(fields: FieldReader, prefix: _DatatypePrefix, depth: int) -> Datatype:
    if prefix.class_bits & _COMPLEX_FORM != _HOMOGENEOUS_RECTANGULAR or prefix.size not in (8, 16):
        raise UnsupportedError(f"HDF5 datatype class {_COMPLEX} has no NumPy type")
    part = _read_datatype(fields, depth + 1)
    return _complex_of(part.stored, prefix.size)


def _complex_of(part: np.dtype[Any], size: int) -> Datatype:
    byte_order = part.str[0]
    return _from_numpy(f"{byte_order}c{size}")


def _read_variable_length(fields: FieldReader, prefix: _DatatypePrefix, depth: int) -> Datatype:
    if prefix.class_bits & _VARIABLE_LENGTH_TYPE != _VARIABLE_LENGTH_STRING:
        raise UnsupportedError("ragged arrays have no array form")
    _read_datatype(fields, depth + 1)  # that of one character
    pointer_size = 8 + fields.sizes.address
    if prefix.size != pointer_size:
        raise FormatError("damaged: an HDF5 string type has an impossible size")
    return Datatype(stored=np.dtype(f"V{pointer_size}"), value=np.dtype(object))


def _read_enum(fields: FieldReader, prefix: _DatatypePrefix, depth: int) -> Datatype:
    base = _read_datatype(fields, depth + 1)
    if base.stored.kind not in "iu":
        raise UnsupportedError("its enum is not of integers")
    count = prefix.class_bits & _MEMBER_COUNT
    names = [fields.name(prefix.name_alignment) for _ in range(count)]
    numbers = np.frombuffer(fields.take(count * base.stored.itemsize), base.stored).tolist()
    return Datatype(base.stored, base.value, enum=tuple(zip(names, numbers, strict=True)))


def _read_array(fields: FieldReader, prefix: _DatatypePrefix, depth: int) -> Datatype:
    rank = fields.number(1)
    if prefix.version < 3:
        fields.skip(3)  # reserved
    shape = fields.numbers(rank, 4)
    if prefix.version < 3:
        fields.skip(4 * rank)  # a permutation of the axes, which HDF5 never used
    return _array_of(_read_datatype(fields, depth + 1), shape)


def _array_of(element: Datatype, shape: tuple[int, ...]) -> Datatype:
    stored = np.dtype((element.stored.base, shape + element.stored.shape))
    value = np.dtype((element.value.base, shape + element.value.shape))
    return Datatype(stored, value, element.enum)


def _read_compound(fields: FieldReader, prefix: _DatatypePrefix, depth: int) -> Datatype:
    offset_size = 4 if prefix.version < 3 else bytes_to_hold(prefix.size)
    names = []
    offsets = []
    members = []
    for _ in range(prefix.class_bits & _MEMBER_COUNT):
        names.append(fields.name(prefix.name_alignment))
        offsets.append(fields.number(offset_size))
        shape = _read_member_shape(fields) if prefix.version == 1 else ()
        members.append(_array_of(_read_datatype(fields, depth + 1), shape))

    formats = [member.stored for member in members]
    if names == ["r", "i"] and _are_halves_of_complex(formats, offsets, prefix.size):  # as h5py writes them
        return _complex_of(formats[0], prefix.size)
    compound = _from_numpy({"names": names, "formats": formats, "offsets": offsets, "itemsize": prefix.size})
    if not any(member.value.hasobject for member in members):
        return compound
    with_text = np.dtype({"names": names, "formats": [member.value for member in members]})
    return Datatype(compound.stored, with_text)


def _read_member_shape(fields: FieldReader) -> tuple[int, ...]:
    """Before there were array types, a member of a compound could have up to four axes of its own."""
    rank = fields.number(1)
    fields.skip(11)  # reserved, and an unused permutation
    return fields.numbers(4, 4)[:rank]


def _are_halves_of_complex(formats: list[np.dtype[Any]], offsets: list[int], size: int) -> bool:
    real, imaginary = formats
    are_floats = real == imaginary and real.kind == "f" and real.itemsize == size // 2
    return are_floats and size in (8, 16) and offsets == [0, size // 2]
