"""Where a variable's bytes lie in the data file, and how they are encoded."""

from itertools import accumulate
from math import gcd, prod
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.dmrpp.types import to_numbers
from chunkbook.formats.linked import linked_table
from chunkbook.model.attrs import Attrs
from chunkbook.model.index import Storage, Strided
from chunkbook.model.layout import Codec, Layout, c_strides, chunk_grid
from chunkbook.model.limits import MAX_CHUNKS, check_chunk_count

DIRECTLY = "; index the data file itself"

_FILTERS = ("shuffle", "deflate", "fletcher32")
_NETCDF_FILL = 9.969209968386869e36

Span = tuple[int, int]


def references(variable: Element) -> list[Element]:
    return [*variable.iterfind("chunk"), *variable.iterfind("chunks/chunk"), *variable.iterfind("chunks/block")]


def locate(
    variable: Element, shape: tuple[int, ...], dtype: np.dtype[Any], attrs: Attrs, is_ordered: bool
) -> tuple[Layout, Storage]:
    if 0 in shape:
        return Layout(dtype), None
    settings = found.attrib if (found := variable.find("chunks")) is not None else {}
    listed = [reference for reference in references(variable) if int(reference.attrib["nBytes"])]
    chunks = tuple(map(int, variable.findtext("chunks/chunkDimensionSizes", "").split())) or shape
    if len(chunks) != len(shape) or min(chunks, default=1) < 1:
        raise FormatError(f"damaged: the chunks of {variable.get('name')!r} do not fit its shape")
    fill, size = _fill(settings.get("fillValue"), dtype, attrs), prod(chunks) * dtype.itemsize
    codecs = _codecs(settings.get("compressionType", "").split(), dtype.itemsize, size, is_ordered)
    if not listed:
        if fill is None or found is None:
            raise UnsupportedError(f"the sidecar gives neither its bytes nor a fill value{DIRECTLY}")
        return Layout(dtype, fill=fill), None
    if not codecs and chunks == shape and not any("chunkPositionInArray" in item.attrib for item in listed[1:]):
        return _plain(_joined(listed), shape, dtype, fill or b"")
    check_chunk_count(count := prod(chunk_grid(shape, chunks)), MAX_CHUNKS + len(listed))
    by_row = _by_row(listed, shape, chunks)
    spans = {row: _joined(blocks) for row, blocks in by_row.items()}
    layout, table = linked_table(Layout(dtype, chunks, codecs, fill or b""), count, spans)
    masks = [int(blocks[0].get("fm", 0)) % (1 << len(codecs)) for blocks in by_row.values()]
    table[list(by_row), 2] |= np.array(masks, np.int64)
    if fill is None and not table[:, 1].all():
        raise UnsupportedError(f"the sidecar gives no fill value for its unwritten chunks{DIRECTLY}")
    if any(masks) and not is_ordered:
        raise UnsupportedError(f"the sidecar masks filters whose order it does not give{DIRECTLY}")
    return layout, table


def _codecs(names: list[str], item: int, size: int, is_ordered: bool) -> tuple[Codec, ...]:
    if unknown := [name for name in names if name not in _FILTERS]:
        raise UnsupportedError(f"the filter {unknown[0]} is not read through a sidecar{DIRECTLY}")
    names = names if is_ordered else sorted(names, key=_FILTERS.index)
    codecs = tuple(Codec(name, (item,) if name == "shuffle" else ()) for name in names)
    if not is_ordered and len(names) > 1 and names[-1] == "fletcher32":
        # netCDF applies the checksum first and h5py last. Early sidecars do not tell the two apart.
        either = Codec("fletcher32-if-present", (size,))
        return either, *codecs[:-1], either
    return codecs


def _fill(text: str | None, dtype: np.dtype[Any], attrs: Attrs) -> bytes | None:
    """Empty for zeros, and None if it is not known."""
    marker = attrs.get("_FillValue")
    if dtype.kind == "S":
        is_known = text is not None and not text.startswith("unsupported")
        return np.array(text.encode(), dtype).tobytes() if text and is_known else b""
    if text is None or text.startswith("unsupported") or not text.strip():
        if not isinstance(marker, np.number) or dtype.names:
            return None
        value = np.array(marker).astype(dtype)
    elif dtype.names:
        return _structure_fill(text.split(), dtype)
    else:
        value = to_numbers((text,), dtype)
        # It is printed with six digits or six decimals. The exact value is one that rounds to those.
        for exact in (marker, _NETCDF_FILL) if dtype.kind == "f" else ():
            if isinstance(exact, float | np.floating) and text in (f"{exact:g}", f"{exact:f}") and float(text):
                value = np.array(exact).astype(dtype)
                break
    return value.tobytes() if any(value.tobytes()) else b""


def _structure_fill(texts: list[str], dtype: np.dtype[Any]) -> bytes | None:
    if texts == ["0"]:
        return b""
    counts = [prod(dtype[name].shape) for name in dtype.names or ()]
    if len(texts) != sum(counts):
        return None
    value = np.zeros((), dtype)
    for name, end, count in zip(dtype.names or (), accumulate(counts), counts, strict=True):
        value[name] = to_numbers(tuple(texts[end - count : end]), dtype[name].base).reshape(dtype[name].shape)
    return value.tobytes()


def _joined(blocks: list[Element]) -> list[Span]:
    """HDF4's linked blocks, with neighbours made one."""
    spans: list[Span] = []
    for block in blocks:
        offset, length = int(block.attrib["offset"]), int(block.attrib["nBytes"])
        if offset < 0 or length < 0 or offset + length >> 62:
            raise FormatError("damaged: the sidecar holds an impossible address")
        if spans and sum(spans[-1]) == offset:
            spans[-1] = spans[-1][0], spans[-1][1] + length
        else:
            spans.append((offset, length))
    return spans


def _plain(spans: list[Span], shape: tuple[int, ...], dtype: np.dtype[Any], fill: bytes) -> tuple[Layout, Storage]:
    """Scattered blocks are cut into the largest chunks that never span two of them."""
    size, item = prod(shape) * dtype.itemsize, dtype.itemsize
    starts = [0, *accumulate(length for _, length in spans)]
    if starts[-1] < size:
        raise UnsupportedError(f"the sidecar gives it {starts[-1]:,} bytes where {size:,} are needed{DIRECTLY}")
    if starts[1] >= size:
        return Layout(dtype, fill=fill), Strided(spans[0][0], c_strides(shape, item))
    common = gcd(size, *[start for start in starts if start < size])
    cells, chunks = common // item, list[int]()
    for length in reversed(shape):
        chunks.insert(0, gcd(cells, length))
        cells = cells // length if chunks[0] == length else 1
    step = prod(chunks) * item
    if common % item or size // step > MAX_CHUNKS:
        raise UnsupportedError(f"its linked blocks do not divide into chunks{DIRECTLY}")
    places = np.arange(0, size, step)
    block = np.searchsorted(starts, places, "right") - 1
    table = np.zeros((len(places), 3), np.int64)
    table[:, 0], table[:, 1] = np.array(spans)[block, 0] + places - np.array(starts)[block], step
    return Layout(dtype, tuple(chunks), fill=fill), table


def _by_row(listed: list[Element], shape: tuple[int, ...], chunks: tuple[int, ...]) -> dict[int, list[Element]]:
    """Each chunk's blocks in order, by its row in the chunk table."""
    strides, by_row = c_strides(chunk_grid(shape, chunks)), dict[int, list[Element]]()
    for reference in sorted(listed, key=lambda block: int(block.get("LinkedBlockIndex", 0))):
        stated = reference.get("chunkPositionInArray", "").strip("[] ")
        position = [int(index) for index in stated.split(",")] if stated and shape else [0] * len(shape)
        if len(position) != len(shape) or any(i < 0 or i % n for i, n in zip(position, chunks, strict=True)):
            raise FormatError(f"damaged: no chunk can start at [{stated}]")
        if all(i < n for i, n in zip(position, shape, strict=True)):
            row = sum(i // n * stride for i, n, stride in zip(position, chunks, strides, strict=True))
            if row in by_row and reference.tag != "block" and "LinkedBlockIndex" not in reference.attrib:
                raise FormatError("damaged: the sidecar lists one chunk twice")
            by_row.setdefault(row, []).append(reference)
    return by_row
