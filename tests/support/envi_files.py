"""A writer of ENVI rasters."""

from pathlib import Path

import numpy as np

RNG = np.random.default_rng(0)
CODES = {"u1": 1, "i2": 2, "i4": 3, "f4": 4, "f8": 5, "c8": 6, "c16": 9, "u2": 12, "u4": 13, "i8": 14, "u8": 15}
ORDERS = {"bsq": (0, 1, 2), "bil": (1, 0, 2), "bip": (1, 2, 0)}
UTM = "map info = {UTM, 1, 1, 500000, 4000000, 30, 30, 33, North, WGS-84}"


def write(path="a.img", more=UTM, dtype="<i2", interleave="bil", shape=(3, 5, 7), header=None):
    """Write random values over (band, y, x), and return them. `more` is added to the end of the header."""
    data = RNG.integers(0, 120, shape).astype(dtype)
    Path(path).write_bytes(b"skipped" + data.transpose(ORDERS[interleave]).tobytes())
    Path(header or Path(path).with_suffix(".hdr")).write_text(
        f"ENVI\ndescription = {{\n a = b}}\nsamples = {shape[2]}\nlines   = {shape[1]}\nbands = {shape[0]}\n"
        f"header offset = 7\ndata type = {CODES[dtype[1:]]}\nInterleave = {interleave}\n"
        f"byte order = {int(dtype[0] == '>')}\n; lines = 1\n{more}\n"
    )
    return data
