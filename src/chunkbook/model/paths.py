"""Paths of groups, variables and dimensions inside a dataset: '/', '/sst', '/science/tas'."""

from collections.abc import Container, Iterator


def join(group: str, name: str) -> str:
    return f"/{name}" if group == "/" else f"{group}/{name}"


def parent(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def leaf(path: str) -> str:
    return path.rpartition("/")[2]


def absolute(name: str) -> str:
    return "/" + name.strip("/")


def shown(path: str) -> str:
    """The path as users write it: 'sst' or 'science/tas'."""
    return path[1:] or "/"


def lineage(group: str) -> Iterator[str]:
    """The group, then each of its ancestors up to the root."""
    yield group
    while group != "/":
        group = parent(group)
        yield group


def is_within(path: str, group: str) -> bool:
    return group in ("/", path) or path.startswith(group + "/")


def matches(path: str, name: str) -> bool:
    """Whether a user's name means this path. A bare name matches in any group."""
    return path == absolute(name) if "/" in name else leaf(path) == name


def resolve(name: str, group: str, known: Container[str]) -> str | None:
    """Find what an attribute in `group` refers to, looking upward as CF does."""
    if name.startswith("/"):
        return name if name in known else None
    while name.startswith("../"):
        name, group = name[3:], parent(group)
    return next((path for above in lineage(group) if (path := join(above, name)) in known), None)
