"""The filter pipeline message, as chunkbook's codecs."""

from functools import lru_cache

from chunkbook.errors import UnsupportedError
from chunkbook.formats.hdf5.file import FieldReader, FieldSizes
from chunkbook.model.layout import Codec

_FIRST_THIRD_PARTY_ID = 256
_CODEC_NAMES = {
    1: "deflate", 2: "shuffle", 3: "fletcher32", 4: "szip", 307: "bzip2",
    32000: "lzf", 32001: "blosc", 32004: "lz4", 32008: "bitshuffle", 32015: "zstd",
}  # fmt: skip
_UNSUPPORTED_NAMES = {5: "n-bit", 6: "scale-offset", 32013: "zfp", 32017: "SZ", 32024: "SZ3", 32026: "Blosc2"}


@lru_cache(256)
def parse_filter_pipeline(body: bytes, sizes: FieldSizes, item_size: int) -> tuple[Codec, ...]:
    """Return the codecs of a dataset whose elements have `item_size` bytes, in the order of encoding.

    `body` is empty if the dataset has no such message.
    """
    if not body:
        return ()
    fields = FieldReader(body, sizes)
    version, filter_count = fields.take(2)
    if version == 1:
        fields.skip(6)  # reserved
    codecs = []
    for _ in range(filter_count):
        filter_id = fields.number(2)
        has_name = version == 1 or filter_id >= _FIRST_THIRD_PARTY_ID
        name_length = fields.number(2) if has_name else 0
        fields.skip(2)  # flags
        value_count = fields.number(2)
        fields.skip(name_length)
        codecs.append(_codec(filter_id, fields.numbers(value_count, 4), item_size))
        if version == 1 and value_count % 2:
            fields.position += 4  # padding
    return tuple(codecs)


def _codec(filter_id: int, client_data: tuple[int, ...], item_size: int) -> Codec:
    """Keep only the parameters that decoding needs, so that deflate levels 4 and 5 are one layout."""
    if filter_id not in _CODEC_NAMES:
        name = _UNSUPPORTED_NAMES.get(filter_id, f"number {filter_id}")
        raise UnsupportedError(f"the HDF5 filter {name} is not supported; rewrite it with nccopy -d4 or h5repack")
    name = _CODEC_NAMES[filter_id]
    if name == "shuffle":
        width = client_data[0] if client_data else item_size
        return Codec(name, (width,))
    if name == "szip":
        return Codec(name, client_data[:4])
    if name == "bitshuffle":
        # The first two values are the filter's version. Of the next three, any that is absent is 0.
        width, block_size, compressor = (*client_data[2:], 0, 0, 0)[:3]
        return Codec(name, (width or item_size, block_size, compressor))
    return Codec(name)
