"""The codecs that a converted store can have."""

from typing import Any, NamedTuple

import imagecodecs

from chunkbook.errors import UsageError
from chunkbook.spelling import option
from chunkbook.zarr_view import ZarrCodec

_SHUFFLES = ("noshuffle", "shuffle", "bitshuffle")
"""In the order of Blosc's numbers for them."""
_THROUGH_BLOSC = ("zstd", "lz4")
_DEFAULT_LEVELS = {"zstd": 1, "lz4": 5, "plain-zstd": 3, "gzip": 4, "none": 0}
_HIGHEST_LEVELS = {"zstd": 9, "lz4": 9, "plain-zstd": 22, "gzip": 9, "none": 0}


class Compression(NamedTuple):
    """A codec with its settings. As text it is what `parse_codec` takes.

    Attributes:
        name: "zstd", "lz4", "plain-zstd", "gzip" or "none".
        level: The level of compression, or 0 for "none".
        shuffle: How Blosc shuffles, or None for a codec that does not go through Blosc.
    """

    name: str
    level: int
    shuffle: str | None

    def __str__(self) -> str:
        if self.name == "none":
            return self.name
        if self.shuffle in (None, "shuffle"):
            return f"{self.name}:{self.level}"
        return f"{self.name}:{self.level}:{self.shuffle}"

    def encode(self, data: Any, itemsize: int) -> Any:
        """Return the compressed bytes of a buffer whose values each have `itemsize` bytes."""
        if self.shuffle:
            shuffle = _SHUFFLES.index(self.shuffle)
            return imagecodecs.blosc_encode(
                data, self.level, compressor=self.name, shuffle=shuffle, typesize=itemsize, numthreads=1
            )
        if self.name == "plain-zstd":
            return imagecodecs.zstd_encode(data, self.level)
        if self.name == "gzip":
            return imagecodecs.gzip_encode(data, self.level)
        return data

    def decode(self, data: Any) -> Any:
        """Undo `encode`."""
        if self.shuffle:
            return imagecodecs.blosc_decode(data, numthreads=1)
        if self.name == "plain-zstd":
            return imagecodecs.zstd_decode(data)
        if self.name == "gzip":
            return imagecodecs.gzip_decode(data)
        return bytes(data)

    def for_zarr(self, itemsize: int) -> tuple[ZarrCodec, ...]:
        """Return the codec as the metadata of an array with values of `itemsize` bytes spells it."""
        if self.name == "none":
            return ()
        v2: dict[str, Any]
        v3: dict[str, Any]
        if self.shuffle:
            name = "blosc"
            v2 = {"cname": self.name, "clevel": self.level, "shuffle": _SHUFFLES.index(self.shuffle), "blocksize": 0}
            v3 = {**v2, "shuffle": self.shuffle, "typesize": itemsize}
        elif self.name == "plain-zstd":
            name = "zstd"
            v2 = {"level": self.level}
            v3 = {"level": self.level, "checksum": False}
        else:
            name = "gzip"
            v2 = v3 = {"level": self.level}
        return (ZarrCodec(v2={"id": name, **v2}, v3={"name": name, "configuration": v3}),)


def parse_codec(text: str) -> Compression:
    """Return the codec that text such as 'zstd:5:bitshuffle' names, or raise UsageError."""
    name, *details = text.lower().removeprefix("blosc-").split(":")
    if name not in _DEFAULT_LEVELS:
        raise _unknown_codec(text)
    level = _DEFAULT_LEVELS[name]
    shuffle = "shuffle" if name in _THROUGH_BLOSC else None
    for detail in details:
        if shuffle and detail in _SHUFFLES:
            shuffle = detail
        elif detail.isdecimal() and 1 <= int(detail) <= _HIGHEST_LEVELS[name]:
            level = int(detail)
        else:
            raise _unknown_codec(text)
    return Compression(name, level, shuffle)


def _unknown_codec(text: str) -> UsageError:
    return UsageError(
        f"{option('codec')} cannot be {text!r}\nUse zstd or lz4 (both through Blosc, with a level of 1 to 9 and "
        "optionally bitshuffle or noshuffle, as in zstd:5:bitshuffle), plain-zstd, gzip or none."
    )
