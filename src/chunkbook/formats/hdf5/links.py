"""A group's links: in a symbol table, in its header, or dense."""

from functools import lru_cache
from typing import NamedTuple

from chunkbook.errors import FormatError
from chunkbook.formats.hdf5.btrees import v1_entries, v2_records
from chunkbook.formats.hdf5.file import Fields, File, Sizes, expect
from chunkbook.formats.hdf5.fractal import heap_objects
from chunkbook.formats.hdf5.objects import Kind, ObjectHeader


class Link(NamedTuple):
    order: int
    name: str
    target: int | str | None
    """An address, a soft link's path, or None for a link to another file."""


def is_group(header: ObjectHeader) -> bool:
    return Kind.SYMBOL_TABLE in header.messages or Kind.LINK_INFO in header.messages


def read_links(file: File, header: ObjectHeader) -> list[Link]:
    """In the order of their creation where the file knows it, else by name."""
    if Kind.SYMBOL_TABLE in header.messages:
        table = file.fields(header.messages[Kind.SYMBOL_TABLE][0].body)
        return file.remembered(_symbol_table, table.needed_address(), table.needed_address())
    body = header.messages[Kind.LINK_INFO][0].body
    info = file.fields(body, 10 if body[1] & 1 else 2)
    if (heap := info.address()) is not None:
        return file.remembered(_dense_links, heap, info.needed_address())
    return sorted([_parse_link(message.body, file.sizes) for message in header.messages.get(Kind.LINK, ())])


def _dense_links(file: File, heap: int, tree: int) -> list[Link]:
    records, size = v2_records(file, tree)
    ids = tuple([records[at + 4 : at + size] for at in range(0, len(records), size)])
    return sorted([_parse_link(body, file.sizes) for body in heap_objects(file, heap, ids)])


@lru_cache(1024)
def _parse_link(body: bytes, sizes: Sizes) -> Link:
    fields, flags = Fields(body, sizes, 2), body[1]
    kind = fields.number(1 if flags & 8 else 0)
    order = fields.number(8 if flags & 4 else 0)
    fields.take(1 if flags & 16 else 0)
    name = _checked_name(fields.take(fields.number(1 << (flags & 3))).decode(errors="backslashreplace"))
    if kind == 0:
        return Link(order, name, fields.needed_address())
    return Link(order, name, fields.take(fields.number(2)).decode(errors="backslashreplace") if kind == 1 else None)


def _symbol_table(file: File, tree: int, heap: int) -> list[Link]:
    address, length = file.sizes
    header = file.fields(expect(file.read(heap, 8 + 2 * length + address), b"HEAP"), 8)
    size, _ = header.length(), header.length()
    names = file.read(header.needed_address(), size)
    children = v1_entries(file, tree, 0, length)
    nodes = [file.fields(children, at).needed_address() for at in range(length, len(children), length + address)]
    counts = [file.fields(expect(lead, b"SNOD"), 6).number(2) for lead in file.read_many((n, 8) for n in nodes)]
    entry = length + address + 24
    entries = b"".join(file.read_many((n + 8, count * entry) for n, count in zip(nodes, counts, strict=True)))
    links = []
    for at in range(0, len(entries), entry):
        fields = file.fields(entries, at)
        name = _checked_name(file.fields(names, fields.length()).name())
        target, cache, _, text_at = fields.address(), fields.number(4), fields.take(4), fields.number(4)
        links.append(Link(0, name, file.fields(names, text_at).name() if cache == 2 else target))
    return sorted(links)


def _checked_name(name: str) -> str:
    if not name or "/" in name:
        raise FormatError(f"damaged: {name!r} cannot be the name of an HDF5 object")
    return name
