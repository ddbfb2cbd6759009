"""A file object over any function that reads byte ranges, for libraries such as zipfile."""

import io
from collections.abc import Callable


class SeekableFile(io.RawIOBase):
    """A read-only file of `size` bytes. `read_range(offset, length)` is asked only for bytes inside it."""

    def __init__(self, read_range: Callable[[int, int], bytes], size: int) -> None:
        self._read_range = read_range
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_CUR:
            offset += self._position
        elif whence == io.SEEK_END:
            offset += self._size
        if offset < 0:
            raise OSError("before the start of the file")
        self._position = offset
        return offset

    def read(self, size: int = -1) -> bytes:
        left = self._size - self._position
        length = left if size < 0 else min(size, left)
        if length <= 0:
            return b""
        data = self._read_range(self._position, length)
        self._position += len(data)
        return data
