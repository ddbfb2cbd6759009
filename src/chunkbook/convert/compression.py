"""The codecs of a converted store: --codec."""

from typing import Any, NamedTuple

import imagecodecs

from chunkbook.errors import UsageError

_SHUFFLES = ("noshuffle", "shuffle", "bitshuffle")
# The default and the highest level.
_LEVELS = {"zstd": (1, 9), "lz4": (5, 9), "plain-zstd": (3, 22), "gzip": (4, 9), "none": (0, 0)}


class Compression(NamedTuple):
    name: str
    level: int
    shuffle: str | None
    """Set for Blosc."""

    def __str__(self) -> str:
        shuffle = [self.shuffle] if self.shuffle not in (None, "shuffle") else []
        return ":".join(map(str, [self.name, self.level, *shuffle])) if self.level else self.name

    def encode(self, data: Any, item: int) -> Any:
        if self.shuffle:
            options = {"compressor": self.name, "shuffle": _SHUFFLES.index(self.shuffle), "typesize": item}
            return imagecodecs.blosc_encode(data, self.level, numthreads=1, **options)
        encode = {"plain-zstd": imagecodecs.zstd_encode, "gzip": imagecodecs.gzip_encode}.get(self.name)
        return encode(data, self.level) if encode else data

    def decode(self, data: Any) -> Any:
        if self.shuffle:
            return imagecodecs.blosc_decode(data, numthreads=1)
        return {"plain-zstd": imagecodecs.zstd_decode, "gzip": imagecodecs.gzip_decode}.get(self.name, bytes)(data)

    def for_zarr(self, zarr_format: int, item: int) -> dict[str, Any] | None:
        """Its entry in an array's metadata."""
        if self.name == "none":
            return None
        name, config = self.name.removeprefix("plain-"), dict[str, Any](level=self.level)
        if self.shuffle:
            shuffle = self.shuffle if zarr_format == 3 else _SHUFFLES.index(self.shuffle)
            name, config = "blosc", {"cname": self.name, "clevel": self.level, "shuffle": shuffle, "blocksize": 0}
            config |= {"typesize": item} if zarr_format == 3 else {}
        elif name == "zstd" and zarr_format == 3:
            config["checksum"] = False
        return {"name": name, "configuration": config} if zarr_format == 3 else {"id": name, **config}


def parse_codec(text: str) -> Compression:
    name, *details = text.lower().removeprefix("blosc-").split(":")
    level, highest = _LEVELS.get(name, (0, -1))
    shuffle = "shuffle" if name in ("zstd", "lz4") else None
    for detail in details:
        if shuffle and detail in _SHUFFLES:
            shuffle = detail
        else:
            level = int(detail) if detail.isdecimal() and int(detail) else highest + 1
    if level > highest:
        raise UsageError(
            f"--codec cannot be {text!r}\nUse zstd or lz4 (both through Blosc, with a level of 1 to 9 and "
            "optionally bitshuffle or noshuffle, as in zstd:5:bitshuffle), plain-zstd, gzip or none."
        )
    return Compression(name, level, shuffle)
