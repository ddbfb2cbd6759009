"""A TIFF's image directories, read by tifffile."""

import io
import logging
import threading
from typing import Any

import numpy as np

from chunkbook.errors import FormatError
from chunkbook.storage.bytesource import ByteSource

_MAX_IMAGES = 10_000
_BYTE_ORDER = "byte order"
_parsing = threading.local()


class Tags(dict[str, Any]):
    """The values of one image's tags, by tifffile's names."""

    def numbers(self, name: str) -> tuple[Any, ...]:
        value = self.get(name, ())
        return tuple(value) if isinstance(value, tuple | list | bytes | np.ndarray) else (value,)

    def number(self, name: str, default: int | None = None) -> int:
        """A tag that may be repeated for each sample, but must not vary."""
        values = set(self.numbers(name)) or {default}
        if len(values) > 1 or (value := values.pop()) is None:
            raise FormatError(f"its TIFF tag {name} is missing, or differs from band to band")
        return int(value)

    @property
    def byte_order(self) -> str:
        return self[_BYTE_ORDER]


class _Stream(io.RawIOBase):
    def __init__(self, source: ByteSource) -> None:
        self._source, self._at = source, 0

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = offset + (0, self._at, self._source.size)[whence]
        return self._at

    def tell(self) -> int:
        return self._at

    def read(self, size: int = -1) -> bytes:
        size = min(self._source.size if size < 0 else size, self._source.size - self._at)
        data = self._source.read(self._at, size) if size > 0 else b""
        self._at += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        data = self.read(len(view))
        view[: len(data)] = data
        return len(data)


def _collect(record: logging.LogRecord) -> bool:
    """tifffile logs a broken tag and goes on without it. While we parse, that must stop us instead."""
    errors = getattr(_parsing, "errors", None)
    if errors is not None and record.levelno >= logging.ERROR:
        errors.append(record.getMessage())
    return errors is None


logging.getLogger("tifffile").addFilter(_collect)


def read_directories(source: ByteSource) -> list[Tags]:
    import tifffile

    directories: list[Tags] = []
    _parsing.errors = errors = list[str]()
    try:
        # The flags switch off the special handling of microscope formats.
        with tifffile.TiffFile(_Stream(source), is_lsm=False, is_ndpi=False, is_scanimage=False) as tiff:  # type: ignore[arg-type]
            for page in tiff.pages:
                tags = Tags({tag.name: tag.value for tag in page.aspage().tags.values()})
                tags[_BYTE_ORDER] = tiff.byteorder
                directories.append(tags)
                if len(directories) > _MAX_IMAGES:
                    raise FormatError(f"it has more than {_MAX_IMAGES:,} images")
    except tifffile.TiffFileError as error:
        errors.append(str(error))
    finally:
        _parsing.errors = None
    if errors or not directories:
        why = errors[0].rpartition("> ")[2] if errors else "it has no image"
        raise FormatError(f"truncated or damaged: its TIFF directory cannot be read ({why})")
    return directories
