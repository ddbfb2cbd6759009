"""Writing HDF4 files with pyhdf, and with the calls of its C library that it does not wrap."""

import ctypes
from contextlib import contextmanager

import numpy as np
from pyhdf import _hdfext
from pyhdf.SD import SD, SDC

LIBRARY = ctypes.CDLL(_hdfext.__file__)
TYPES = {
    "i1": SDC.INT8, "u1": SDC.UINT8, "i2": SDC.INT16, "u2": SDC.UINT16, "i4": SDC.INT32, "u4": SDC.UINT32,
    "f4": SDC.FLOAT32, "f8": SDC.FLOAT64, "S1": SDC.CHAR8,
}  # fmt: skip
LITTLE_ENDIAN = 0x4000


class Chunking(ctypes.Structure):
    _fields_ = (("lengths", ctypes.c_int32 * 32), ("coder", ctypes.c_int32 * 2), ("details", ctypes.c_int32 * 16))


def ints(values):
    return (ctypes.c_int32 * len(values))(*values)


def call(name, *arguments):
    pointers = [a.ctypes.data_as(ctypes.c_void_p) if isinstance(a, np.ndarray) else a for a in arguments]
    assert getattr(LIBRARY, name)(*pointers) != -1, name


def set_chunks(sds, lengths, coder=0, detail=0):
    chunking = Chunking((ctypes.c_int32 * 32)(*lengths), ints([coder, 0]), (ctypes.c_int32 * 16)(detail))
    call("SDsetchunk", sds._id, chunking, 3 if coder else 1)


def put(sds, values, start=None):
    start = start or [0] * values.ndim
    call("SDwritedata", sds._id, ints(start), None, ints(values.shape), np.ascontiguousarray(values))


@contextmanager
def writing(path, **attrs):
    file = SD(str(path), SDC.WRITE | SDC.CREATE)
    for name, value in attrs.items():
        setattr(file, name, value)
    yield file
    file.end()


def add(file, name, values, dims=(), prepare=None, unlimited=False, **attrs):
    sds = file.create(name, TYPES[values.dtype.str[1:]], (0, *values.shape[1:]) if unlimited else values.shape)
    for axis, dim in enumerate(dims):
        sds.dim(axis).setname(dim)
    for key, value in attrs.items():
        setattr(sds, key, value)
    if prepare:
        prepare(sds)
    put(sds, values)
    sds.endaccess()


def noise(shape, dtype="i2", seed=0, high=100):
    return np.random.default_rng(seed).integers(0, high, shape).astype(dtype)


def inventory(product):
    return f'OBJECT = SHORTNAME\n NUM_VAL = 1\n VALUE = "{product}"\nEND_OBJECT = SHORTNAME\n'


def write_grids(path, grids, seed=0):
    """`grids` maps names to a shape and lines of metadata. Each gets a field `v`; their values are returned."""
    lines, fields = ["GROUP=SwathStructure", "END_GROUP=SwathStructure", "GROUP=GridStructure"], {}
    for n, (name, (shape, settings)) in enumerate(grids.items(), 1):
        inner = [f'GridName="{name}"', f"XDim={shape[1]}", f"YDim={shape[0]}", *settings.split()]
        inner += ["GROUP=Dimension", "END_GROUP=Dimension", "GROUP=DataField", "\tOBJECT=DataField_1"]
        inner += ['\t\tDataFieldName="v"', "\t\tDataType=DFNT_INT16", '\t\tDimList=("YDim","XDim")']
        inner += ["\tEND_OBJECT=DataField_1", "END_GROUP=DataField", "GROUP=MergedFields", "END_GROUP=MergedFields"]
        lines += [f"\tGROUP=GRID_{n}", *[f"\t\t{line}" for line in inner], f"\tEND_GROUP=GRID_{n}"]
        fields[name] = noise(shape, seed=seed)
    text = "\n".join([*lines, "END_GROUP=GridStructure", "GROUP=PointStructure", "END_GROUP=PointStructure", "END\n"])
    with writing(path, **{"StructMetadata.0": text[:170], "StructMetadata.1": text[170:] + "\0" * 9}) as file:
        for name, values in fields.items():
            add(file, "v", values, [f"YDim:{name}", f"XDim:{name}"], lambda s: s.setcompress(SDC.COMP_DEFLATE, 4))
    return fields
