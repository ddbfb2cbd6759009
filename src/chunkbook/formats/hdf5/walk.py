"""Finding every group and dataset of a file, by following links from the root group."""

from typing import NamedTuple

from chunkbook.errors import FormatError, UnsupportedError
from chunkbook.formats.hdf5.datasets import Hdf5Dataset, read_dataset, read_shape_and_attributes
from chunkbook.formats.hdf5.file import Hdf5File
from chunkbook.formats.hdf5.links import Hdf5Link, LinkTarget, is_group, read_links
from chunkbook.formats.hdf5.object_headers import MessageType, ObjectHeader, read_object_header
from chunkbook.model import paths
from chunkbook.model.limits import MAX_NESTING, MAX_SOFT_LINKS, max_links


class Hdf5Objects(NamedTuple):
    """What a file holds, by path."""

    groups: dict[str, ObjectHeader]
    """Parents come before their children."""
    datasets: dict[str, Hdf5Dataset]
    """An unsupported dataset is here too, if its shape is known, since it may define a dimension."""
    unsupported: dict[str, str]
    """Why each of these paths cannot be read."""


def walk(file: Hdf5File, root: int) -> Hdf5Objects:
    """Return all that can be reached from the group at the address `root`."""
    walker = _GroupWalker(file, root)
    walker.visit_group("/", file.remembered(read_object_header, root), ancestors=(root,))
    return walker.found


class _GroupWalker:
    def __init__(self, file: Hdf5File, root: int) -> None:
        self.found = Hdf5Objects(groups={}, datasets={}, unsupported={})
        self._file = file
        self._resolver = _LinkResolver(file, root)
        self._links_seen = 0

    def visit_group(self, path: str, header: ObjectHeader, ancestors: tuple[int, ...]) -> None:
        """Add a group and all that is below it. `ancestors` are the addresses from the root down to this group."""
        self.found.groups[path] = header
        subgroups = []
        for link in self._read_links(header):
            child_path = paths.join(path, link.name)
            try:
                address = self._resolver.resolve(header.address, link.target)
                child = self._file.remembered(read_object_header, address)
                if is_group(child):
                    _check_nesting(address, ancestors)
                    subgroups.append((child_path, child))
                elif MessageType.DATA_LAYOUT in child.messages:
                    self._add_dataset(child_path, child)
                elif not _is_named_datatype(child):
                    raise FormatError(f"damaged: {child_path!r} is no group, dataset or named type")
            except UnsupportedError as error:
                self.found.unsupported[child_path] = str(error)
        for child_path, child in subgroups:
            self.visit_group(child_path, child, (*ancestors, child.address))

    def _read_links(self, group: ObjectHeader) -> list[Hdf5Link]:
        links = read_links(self._file, group)
        self._links_seen += len(links)
        limit = max_links(self._file.source.size)
        if self._links_seen > limit:
            raise FormatError(f"it has more than {limit:,} groups and variables, counting every link to them")
        self._file.prefetch(link.target for link in links if isinstance(link.target, int))
        return links

    def _add_dataset(self, path: str, header: ObjectHeader) -> None:
        try:
            self.found.datasets[path] = self._file.remembered(read_dataset, header)
        except UnsupportedError:
            stand_in = self._file.remembered(read_shape_and_attributes, header)
            if stand_in is not None:
                self.found.datasets[path] = stand_in
            raise


def _check_nesting(group: int, ancestors: tuple[int, ...]) -> None:
    if group in ancestors:
        raise UnsupportedError("a link back to a group that contains it")
    if len(ancestors) > MAX_NESTING:
        raise UnsupportedError(f"a group that is nested more than {MAX_NESTING} deep")


def _is_named_datatype(header: ObjectHeader) -> bool:
    return MessageType.DATATYPE in header.messages and MessageType.DATASPACE not in header.messages


class _LinkResolver:
    """Turns links into addresses. A soft link holds a path, each step of which may be a soft link again."""

    def __init__(self, file: Hdf5File, root: int) -> None:
        self._file = file
        self._root = root
        self._targets_by_group: dict[int, dict[str, LinkTarget]] = {}
        self._soft_links_left = 0

    def resolve(self, group: int, target: LinkTarget) -> int:
        """Return the address that a link leads to. `group` is the address of the group that holds the link."""
        self._soft_links_left = MAX_SOFT_LINKS
        return self._follow(group, target)

    def _follow(self, group: int, target: LinkTarget) -> int:
        if isinstance(target, int):
            return target
        if target is None:
            raise UnsupportedError("a link to another file; index that file itself")
        if self._soft_links_left == 0:
            raise UnsupportedError("a soft link that leads in a circle")
        self._soft_links_left -= 1
        address = self._root if target.startswith("/") else group
        for name in target.split("/"):
            if name in ("", "."):
                continue
            targets = self._targets_in(address)
            if name not in targets:
                raise UnsupportedError(f"a soft link to {target!r}, which does not exist")
            address = self._follow(address, targets[name])
        return address

    def _targets_in(self, group: int) -> dict[str, LinkTarget]:
        if group not in self._targets_by_group:
            header = self._file.remembered(read_object_header, group)
            links = read_links(self._file, header) if is_group(header) else []
            self._targets_by_group[group] = {link.name: link.target for link in links}
        return self._targets_by_group[group]
