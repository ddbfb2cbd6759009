"""The ecCodes library, which decodes GRIB. It is shown one field at a time, as a message in memory."""

import os
import struct
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, NamedTuple, TextIO

from chunkbook.errors import FormatError
from chunkbook.extras import require
from chunkbook.model.attrs import Array

END_MARKER = b"7777"

GRIB1_FLAGS_OCTET = 7
"""The index, in GRIB 1's product definition section, of the flags below."""
GRIB1_HAS_GRID = 0x80
GRIB1_HAS_BITMAP = 0x40

# The sections of a GRIB 2 message
IDENTIFICATION = 1
LOCAL_USE = 2
GRID_DEFINITION = 3
PRODUCT_DEFINITION = 4
DATA_REPRESENTATION = 5
BITMAP = 6
DATA = 7

_GRIB2_INDICATOR = struct.Struct(">4s2xBBQ")
"""'GRIB', the discipline, the edition and the total length."""
_NO_BITMAP = 255
_LOADING_LOCK = threading.Lock()


class _EccodesLibrary(NamedTuple):
    api: Any
    lock: AbstractContextManager[Any]
    """A real lock only if the library was built without support for threads."""
    log: TextIO
    """Kept open for as long as ecCodes may write to it."""


@cache
def _load_library() -> _EccodesLibrary:
    api = require("eccodes", "grib", "reading GRIB")
    log = open(os.devnull, "w")  # noqa: SIM115
    api.codes_context_set_logging(log)  # what matters in it is raised as well, or checked by us
    is_thread_safe = "THREADS" in api.codes_get_features(api.CODES_FEATURES_ENABLED)
    return _EccodesLibrary(api, nullcontext() if is_thread_safe else threading.RLock(), log)


class GribKeys:
    """The keys of one open message, under ecCodes' names. `key in keys` says whether the message has one.

    Attributes:
        error: The class of ecCodes' errors, for callers that expect a key to fail.
    """

    def __init__(self, api: Any, handle: int) -> None:
        self._api = api
        self._handle = handle
        self.error: type[Exception] = api.CodesInternalError

    def __contains__(self, key: str) -> bool:
        return bool(self._api.codes_is_defined(self._handle, key))

    def has_value(self, key: str) -> bool:
        """Return whether the message has the key, and does not mark it as missing."""
        return key in self and not self._api.codes_is_missing(self._handle, key)

    def integer(self, key: str) -> int:
        return self._api.codes_get_long(self._handle, key)

    def real(self, key: str) -> float:
        return self._api.codes_get_double(self._handle, key)

    def text(self, key: str, default: str = "") -> str:
        return self._api.codes_get_string(self._handle, key) if key in self else default

    def size(self, key: str) -> int:
        """Return how many values the key has."""
        return self._api.codes_get_size(self._handle, key)

    def array(self, key: str) -> Array:
        """Return all values of the key, as floats."""
        return self._api.codes_get_double_array(self._handle, key)

    def set(self, key: str, value: float | str) -> None:
        """Change a key in ecCodes' own copy of the message."""
        self._api.codes_set(self._handle, key, value)

    def gaussian_latitudes(self, parallels: int) -> list[float]:
        """Return the latitudes, from north to south, of a Gaussian grid with this many rows in each hemisphere."""
        return list(self._api.codes_get_gaussian_latitudes(parallels))


@contextmanager
def open_message(message: bytes) -> Iterator[GribKeys]:
    """Give the keys of a whole GRIB message. Any error of ecCodes inside the block becomes a FormatError."""
    with _LOADING_LOCK:
        library = _load_library()
    api = library.api
    try:
        with library.lock:
            handle = api.codes_new_from_message(message)
            try:
                keys = GribKeys(api, handle)
                _check_parsed_to_the_end(keys)
                yield keys
            finally:
                api.codes_release(handle)
    except api.CodesInternalError as error:
        raise FormatError(f"ecCodes cannot read a GRIB message ({error})") from error


def _check_parsed_to_the_end(keys: GribKeys) -> None:
    """If a section is too short for its template, ecCodes only logs that, and takes keys from the next section."""
    if keys.integer("editionNumber") == 2 and keys.text("7777") != END_MARKER.decode():
        raise FormatError("damaged: a GRIB message has a section that does not fit its template")


def grib2_message(discipline: int, sections: Mapping[int, Any]) -> bytes:
    """Return the GRIB 2 message that consists of these sections, given by their numbers."""
    body = [sections[number] for number in sorted(sections)]
    length = _GRIB2_INDICATOR.size + sum(map(len, body)) + len(END_MARKER)
    return b"".join([_GRIB2_INDICATOR.pack(b"GRIB", discipline, 2, length), *body, END_MARKER])


def blank_grib2(discipline: int, sections: Mapping[int, Any]) -> bytes:
    """Return a message with these sections 1 to 4 and a field of zeros. It tells ecCodes all but the values."""
    point_count = bytes(sections[GRID_DEFINITION][6:10])
    # Each section starts with its length and its number. Simple packing with 0 bits a value needs no data.
    zeros = {
        DATA_REPRESENTATION: struct.pack(">IB4s12x", 21, DATA_REPRESENTATION, point_count),
        BITMAP: struct.pack(">IBB", 6, BITMAP, _NO_BITMAP),
        DATA: struct.pack(">IB", 5, DATA),
    }
    return grib2_message(discipline, {**sections, **zeros})


def blank_grib1(product: bytes, grid: bytes) -> bytes:
    """Return a GRIB 1 message with these two sections and a field of zeros."""
    without_bitmap = bytearray(product)
    without_bitmap[GRIB1_FLAGS_OCTET] &= ~GRIB1_HAS_BITMAP
    zeros = b"\0\0\x0c\x08" + bytes(8)  # a data section of 12 bytes, with 8 unused bits and 0 bits a value
    body = bytes(without_bitmap) + grid + zeros + END_MARKER
    return b"GRIB" + (8 + len(body)).to_bytes(3) + b"\1" + body
