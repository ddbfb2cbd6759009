"""A layout's codecs as Zarr's, and which readers have them."""

from typing import Any, NamedTuple

import numpy as np

from chunkbook.model.layout import Codec, Layout

SHORT_STRIP = "short-strip"

# The levels matter only to chunks that are stored anew.
_PLAIN: dict[str, dict[str, Any]] = {
    "deflate": {"id": "zlib", "level": 4},
    "gzip": {"id": "gzip", "level": 4},
    "zstd": {"id": "zstd", "level": 3},
    "blosc": {"id": "blosc", "cname": "zstd", "clevel": 3, "shuffle": 1, "blocksize": 0},
    "lzma": {"id": "lzma"},
    "bzip2": {"id": "bz2", "level": 9},
    "lzw": {"id": "imagecodecs_lzw"},
    "packbits": {"id": "imagecodecs_packbits"},
}
_IN_GDAL = ("zlib", "gzip", "zstd", "blosc", "lzma")


class Chain(NamedTuple):
    steps: tuple[dict[str, Any], ...] = ()
    """Configurations for numcodecs, in the order of encoding."""
    trailer: int = 0
    """The bytes of checksum at the end of each chunk, which a reference leaves out."""
    mask: int = 0
    """The filter mask of the chunks that these steps decode."""

    @property
    def names(self) -> list[str]:
        return [step["id"] for step in self.steps]

    @property
    def needs_imagecodecs(self) -> bool:
        return any(name.startswith("imagecodecs_") for name in self.names)

    @property
    def unknown_to_gdal(self) -> list[str]:
        """GDAL takes a shuffle only as the first step."""
        names = self.names[self.names[:1] == ["shuffle"] :]
        return [name.removeprefix("imagecodecs_") for name in names if name not in _IN_GDAL]

    def encode(self, values: Any) -> bytes:
        import numcodecs

        data = values.reshape(-1).view(np.uint8)
        for step in self.steps:
            if step["id"].startswith("imagecodecs_"):
                import imagecodecs.numcodecs

                imagecodecs.numcodecs.register_codecs([step["id"]], verbose=False)
            data = numcodecs.get_codec(step).encode(data)
        return data if isinstance(data, bytes) else np.asarray(data).tobytes()


def fresh_chain(dtype: np.dtype[Any]) -> Chain:
    """For an array that refers to no file. Every reader has these."""
    shuffle = [{"id": "shuffle", "elementsize": dtype.itemsize}] * (dtype.kind in "iufc" and dtype.itemsize > 1)
    return Chain((*shuffle, _PLAIN["deflate"]))


def chain_of(layout: Layout) -> Chain | str:
    """The chain, or the name of a codec that Zarr's readers lack."""
    codecs, trailer, mask = list(layout.codecs), 0, 0
    if codecs and codecs[0].name == SHORT_STRIP:
        codecs, mask = codecs[1:], 1
    if codecs and codecs[-1].name == "fletcher32":
        codecs, trailer = codecs[:-1], 4
    steps = []
    for n, codec in enumerate(codecs):
        if (step := _step(codec, [earlier.name for earlier in codecs[:n]], layout.dtype)) is None:
            return "shuffle after another filter" if codec.name == "shuffle" else codec.name
        steps.append(step)
    return Chain(tuple(steps), trailer, mask)


def _step(codec: Codec, earlier: list[str], dtype: np.dtype[Any]) -> dict[str, Any] | None:
    match codec.name, codec.params:
        case "fletcher32", _:
            return {"id": "fletcher32"}
        case "shuffle", (width,) if width > 0:
            # numcodecs cannot shuffle bytes that are left over.
            is_whole = dtype.itemsize % width == 0 and (not earlier or (earlier == ["fletcher32"] and 4 % width == 0))
            return {"id": "shuffle", "elementsize": width} if is_whole else None
        case "differences", (pixels, samples, width, 0):
            return {"id": "imagecodecs_delta", "shape": [-1, pixels, samples], "dtype": f"<u{width}", "axis": -2}
        case "float-differences", (pixels, samples, width):
            return {"id": "imagecodecs_floatpred", "shape": [-1, pixels, samples], "dtype": f"<f{width}", "axis": -2}
    return _PLAIN.get(codec.name)
