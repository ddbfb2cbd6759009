"""ecCodes, shown one field at a time."""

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

END = b"7777"
HAS_GRID, HAS_BITMAP = 0x80, 0x40
"""Flags in octet 8 of GRIB 1's first section."""

_LOADING = threading.Lock()


class _Library(NamedTuple):
    api: Any
    turn: AbstractContextManager[Any]
    log: TextIO
    """Open for as long as ecCodes may write to it."""


@cache
def _library() -> _Library:
    api = require("eccodes", "grib", "reading GRIB")
    log = open(os.devnull, "w")  # noqa: SIM115
    api.codes_context_set_logging(log)  # what fails is raised as well
    is_safe = "THREADS" in api.codes_get_features(api.CODES_FEATURES_ENABLED)
    return _Library(api, nullcontext() if is_safe else threading.RLock(), log)


class Keys:
    """The keys of one open message."""

    def __init__(self, api: Any, handle: int) -> None:
        self._api, self._handle = api, handle
        self.error: type[Exception] = api.CodesInternalError

    def __contains__(self, key: str) -> bool:
        return bool(self._api.codes_is_defined(self._handle, key))

    def has_value(self, key: str) -> bool:
        return key in self and not self._api.codes_is_missing(self._handle, key)

    def integer(self, key: str) -> int:
        return self._api.codes_get_long(self._handle, key)

    def real(self, key: str) -> float:
        return self._api.codes_get_double(self._handle, key)

    def text(self, key: str, default: str = "") -> str:
        return self._api.codes_get_string(self._handle, key) if key in self else default

    def size(self, key: str) -> int:
        return self._api.codes_get_size(self._handle, key)

    def array(self, key: str) -> Array:
        return self._api.codes_get_double_array(self._handle, key)

    def set(self, key: str, value: float | str) -> None:
        self._api.codes_set(self._handle, key, value)

    def gaussian_latitudes(self, parallels: int) -> list[float]:
        return list(self._api.codes_get_gaussian_latitudes(parallels))


@contextmanager
def opened(message: bytes) -> Iterator[Keys]:
    with _LOADING:
        api, turn, _ = _library()
    try:
        with turn:
            handle = api.codes_new_from_message(message)
            try:
                yield Keys(api, handle)
            finally:
                api.codes_release(handle)
    except api.CodesInternalError as error:
        raise FormatError(f"ecCodes cannot read a GRIB message ({error})") from error


def grib2_message(discipline: int, sections: Mapping[int, Any]) -> bytes:
    body = [sections[number] for number in sorted(sections)]
    return b"".join([struct.pack(">4s2xBBQ", b"GRIB", discipline, 2, 20 + sum(map(len, body))), *body, END])


def blank_grib2(discipline: int, sections: Mapping[int, Any]) -> bytes:
    """A field of zeros under sections 1 to 4, which tells all but the values."""
    packing = struct.pack(">IB4s12x", 21, 5, bytes(sections[3][6:10]))
    return grib2_message(discipline, {**sections, 5: packing, 6: b"\0\0\0\6\6\xff", 7: b"\0\0\0\5\7"})


def blank_grib1(product: bytes, grid: bytes) -> bytes:
    body = product[:7] + bytes([product[7] & ~HAS_BITMAP]) + product[8:] + grid + b"\0\0\x0c\x08" + bytes(8)
    return b"GRIB" + (12 + len(body)).to_bytes(3) + b"\1" + body + END
