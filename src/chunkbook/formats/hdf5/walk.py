"""Finding every group and dataset."""

from collections.abc import Iterator

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.hdf5.datasets import Dataset, read_dataset, read_outline
from chunkbook.formats.hdf5.file import File
from chunkbook.formats.hdf5.links import is_group, read_links
from chunkbook.formats.hdf5.objects import Kind, ObjectHeader, read_header
from chunkbook.model import paths
from chunkbook.model.limits import MAX_NESTING, MAX_SOFT_LINKS, max_links

_Targets = dict[int, dict[str, int | str | None]]
"""Each group's links, by its address and their names."""


def walk(file: File, root: int) -> tuple[dict[str, ObjectHeader], dict[str, Dataset], dict[str, str]]:
    """Return the groups (parents first), the datasets, and why some paths cannot be read."""
    groups: dict[str, ObjectHeader] = {}
    datasets: dict[str, Dataset] = {}
    unsupported: dict[str, str] = {}
    targets: _Targets = {}
    followed, most = 0, max_links(file.source.size)

    def visit(path: str, header: ObjectHeader, ancestors: tuple[int, ...]) -> None:
        nonlocal followed
        groups[path] = header
        children, links = [], read_links(file, header)
        if (followed := followed + len(links)) > most:
            raise FormatError(f"it has more than {most:,} groups and variables, counting every link to them")
        file.prefetch(link.target for link in links if isinstance(link.target, int))
        for link in links:
            child_path = paths.join(path, link.name)
            try:
                address = _follow(file, root, header.address, link.target, iter(range(MAX_SOFT_LINKS)), targets)
                if address in ancestors:
                    raise UnsupportedError("a link back to a group that contains it")
                child = file.remembered(read_header, address)
                if is_group(child):
                    if len(ancestors) > MAX_NESTING:
                        raise UnsupportedError(f"a group that is nested more than {MAX_NESTING} deep")
                    children.append((child_path, child, (*ancestors, address)))
                elif Kind.LAYOUT in child.messages:
                    try:
                        datasets[child_path] = file.remembered(read_dataset, child)
                    except UnsupportedError:
                        if outline := file.remembered(read_outline, child):
                            datasets[child_path] = outline
                        raise
                elif Kind.DATASPACE in child.messages or Kind.DATATYPE not in child.messages:
                    raise FormatError(f"damaged: {child_path!r} is no group, dataset or named type")
            except UnsupportedError as error:
                unsupported[child_path] = str(error)
        for arguments in children:
            visit(*arguments)

    visit("/", file.remembered(read_header, root), (root,))
    return groups, datasets, unsupported


def _follow(file: File, root: int, group: int, target: int | str | None, hops: Iterator[int], targets: _Targets) -> int:
    """The address that a link in `group` leads to. All the soft links on the way share `hops`."""
    if isinstance(target, int):
        return target
    if target is None:
        raise UnsupportedError("a link to another file; index that file itself")
    if next(hops, None) is None:
        raise UnsupportedError("a soft link that leads in a circle")
    address = root if target.startswith("/") else group
    for name in target.split("/"):
        if name not in ("", "."):
            if address not in targets:
                header = file.remembered(read_header, address)
                targets[address] = (
                    {link.name: link.target for link in read_links(file, header)} if is_group(header) else {}
                )
            if name not in targets[address]:
                raise UnsupportedError(f"a soft link to {target!r}, which does not exist")
            address = _follow(file, root, address, targets[address][name], hops, targets)
    return address
