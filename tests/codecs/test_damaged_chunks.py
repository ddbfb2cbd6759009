"""A decoder that meets damage raises an error. It never makes up the rest of the chunk."""

import os
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest

from chunkbook import formats
from chunkbook.codecs.chain import ChunkDecoder
from chunkbook.errors import FormatError, SourceError
from chunkbook.storage.bytesource import ByteSource
from chunkbook.storage.opening import open_handle

from support import grib_files
from support.helpers import opened, refusal
from support.tiff_files import image, write_tiff

HDF5_FILTERS = {
    "deflate": {"compression": "gzip", "shuffle": True},
    "lzf": {"compression": "lzf"},
    "szip": {"compression": "szip"},
    "fletcher32": {"fletcher32": True},
    "zstd": hdf5plugin.Zstd(),
    "bzip2": hdf5plugin.BZip2(),
    "lz4": hdf5plugin.LZ4(nbytes=256),
    "blosc": hdf5plugin.Blosc(),
    "bitshuffle": hdf5plugin.Bitshuffle(nelems=64),
}


def only_chunk(path, variable):
    """The decoder of a file's variable, and the stored bytes of its one chunk."""
    with open_handle(os.path.abspath(path)) as handle:
        _, index = formats.parse(ByteSource(handle, {}))
    ((offset, length, mask),) = index.storage[variable].tolist()
    assert mask == 0
    return ChunkDecoder(index.headers[variable].layout), Path(path).read_bytes()[offset : offset + length]


def assert_every_cut_is_right_or_refused(decoder, data):
    whole = decoder.decode(data).copy()
    for length in range(1, len(data)):
        try:
            values = decoder.decode(data[:length])
        except FormatError:
            continue
        np.testing.assert_array_equal(values, whole, f"cut to {length} of {len(data)} bytes")


@pytest.mark.parametrize("name", HDF5_FILTERS)
def test_a_cut_hdf5_chunk(name):
    values = image("i4", shape=(15, 17), top=9)[0]
    with h5py.File("f.h5", "w") as file:
        file.create_dataset("v", data=values, chunks=values.shape, **HDF5_FILTERS[name])
    decoder, data = only_chunk("f.h5", "/v")
    np.testing.assert_array_equal(decoder.decode(data), values)
    assert_every_cut_is_right_or_refused(decoder, data)


@pytest.mark.parametrize("dtype", ["u1", ">i2", "<i2", "f4", ">f8"])
@pytest.mark.parametrize("shape", [(9, 21), (3, 1100), (40, 3)])
def test_szip_lines_that_are_not_whole_blocks(shape, dtype):
    values = image(dtype, shape=shape, top=3)[0]
    with h5py.File("f.h5", "w") as file:
        file.create_dataset("v", data=values, chunks=shape, compression="szip")
    decoder, data = only_chunk("f.h5", "/v")
    np.testing.assert_array_equal(decoder.decode(data), values)
    with pytest.raises(FormatError):
        decoder.decode(data[: len(data) // 2])


@pytest.mark.parametrize("compress", ["lzw", "lzma", "packbits", "jpeg", "webp", "lerc"])
def test_a_cut_tiff_strip(compress):
    write_tiff("f.tif", image("u1", 3, (16, 16)), compress=compress)
    assert_every_cut_is_right_or_refused(*only_chunk("f.tif", "/band_data"))


@pytest.mark.parametrize(("bands", "options"), [(1, {}), (3, {}), (4, {}), (3, {"photometric": "ycbcr"})], ids=str)
def test_a_jpeg_with_a_piece_missing(bands, options):
    """libjpeg only warns of this, and paints the rest grey."""
    write_tiff("f.tif", image("u1", bands, (32, 32)), compress="jpeg", blockysize=32, **options)
    decoder, data = only_chunk("f.tif", "/band_data")
    decoder.decode(data)
    with pytest.raises(FormatError, match="jpeg cannot decode it"):
        decoder.decode(data[: len(data) // 2] + data[-2:])


@pytest.mark.parametrize("length", [0, 5, 9999])
@pytest.mark.parametrize("section", ["bitmap", "data"])
def test_a_grib1_section_of_an_impossible_length(section, length):
    """For a bitmap of length 0, ecCodes ends the process."""
    data = grib_files.message(1, values=[9999, *range(11)], bitmapPresent=1)
    start = 8
    for _ in range(["product", "grid", "bitmap", "data"].index(section)):
        start += int.from_bytes(data[start : start + 3])
    path = grib_files.grib("f.grib", data[:start] + length.to_bytes(3) + data[start + 3 :])
    with pytest.raises(SourceError, match=r"f\.grib: .* do not fit"):
        opened(path).load()


def test_a_grib1_grid_that_points_beyond_its_own_end():
    """ecCodes would end the process."""
    data = bytearray(grib_files.message(1))
    grid_start = 8 + int.from_bytes(data[8:11])
    data[grid_start + 4] = 48
    assert "f.grib  damaged" in refusal(grib_files.grib("f.grib", bytes(data)))
