"""Writers of DMR++ sidecars."""

from pathlib import Path
from xml.sax.saxutils import escape

import h5py
import netCDF4
import numpy as np

PLACEHOLDER = "OPeNDAP_DMRpp_DATA_ACCESS_URL"
FILTERS = {1: "deflate", 2: "shuffle", 3: "fletcher32"}


def sidecar(body, href=PLACEHOLDER, path="a.h5.dmrpp", version='dmrpp:version="3.21.0"'):
    Path(path).write_text(
        '<?xml version="1.0"?>\n<Dataset xmlns="http://xml.opendap.org/ns/DAP/4.0#" '
        f'xmlns:dmrpp="http://xml.opendap.org/dap/dmrpp/1.0.0#" dmrpp:href="{href}" {version}>{body}</Dataset>'
    )
    return path


def dap_type(dtype):
    return {"i": "Int", "u": "UInt", "f": "Float"}[dtype.kind] + str(8 * dtype.itemsize)


def attributes(item):
    for name, value in item.__dict__.items():
        kind = "String" if isinstance(value, str) else dap_type(value.dtype)
        values = "".join(f"<Value>{escape(str(one))}</Value>" for one in np.ravel(value))
        yield f'<Attribute name="{name}" type="{kind}">{values}</Attribute>'


def chunks(dataset):
    plist, listed = dataset.id.get_create_plist(), ""
    filters = " ".join(FILTERS[plist.get_filter(n)[0]] for n in range(plist.get_nfilters()))
    if dataset.chunks:
        listed = f"<dmrpp:chunkDimensionSizes>{' '.join(map(str, dataset.chunks))}</dmrpp:chunkDimensionSizes>"
        for c in map(dataset.id.get_chunk_info, range(dataset.id.get_num_chunks())):
            at = f'chunkPositionInArray="{list(c.chunk_offset)}" fm="{c.filter_mask}"'
            listed += f'<dmrpp:chunk offset="{c.byte_offset}" nBytes="{c.size}" {at}/>'
    elif dataset.id.get_offset():
        listed = f'<dmrpp:chunk offset="{dataset.id.get_offset()}" nBytes="{dataset.nbytes}"/>'
    order = "BE" if dataset.dtype.byteorder == ">" else "LE"
    settings = f'compressionType="{filters}" fillValue="{dataset.fillvalue:g}" byteOrder="{order}"'
    return f"<dmrpp:chunks {settings}>{listed}</dmrpp:chunks>"


def describe(path, **options):
    """Write the sidecar of a file from what netCDF4 and h5py say of it."""

    def elements(group, file):
        named = {name: dim for name, dim in group.dimensions.items() if "phony" not in name}
        yield from (f'<Dimension name="{name}" size="{len(dim)}"/>' for name, dim in named.items())
        for name, variable in group.variables.items():
            yield f'<{dap_type(variable.dtype)} name="{name}">'
            for dim in variable.get_dims():
                full = f"{dim.group().path.rstrip('/')}/{dim.name}"
                yield f'<Dim size="{len(dim)}"/>' if "phony" in dim.name else f'<Dim name="{full}"/>'
            yield from (*attributes(variable), chunks(file[group.path][name]), f"</{dap_type(variable.dtype)}>")
        yield from attributes(group)
        for name, child in group.groups.items():
            yield from (f'<Group name="{name}">', *elements(child, file), "</Group>")

    with netCDF4.Dataset(path) as nc, h5py.File(path) as file:
        return sidecar("".join(elements(nc, file)), path=f"{path}.dmrpp", **options)
