"""Paths of groups, variables and dimensions inside a dataset: '/', '/sst', '/science/tas'."""

from collections.abc import Container, Iterator


def join(group: str, name: str) -> str:
    """Return the path of `name` in a group."""
    return f"/{name}" if group == "/" else f"{group}/{name}"


def parent(path: str) -> str:
    """Return the group that a path lies in. The root is its own parent."""
    return path.rpartition("/")[0] or "/"


def leaf(path: str) -> str:
    """Return the last name of a path: 'tas' for '/science/tas'."""
    return path.rpartition("/")[2]


def absolute(name: str) -> str:
    """Return a user's 'science/tas' as the path '/science/tas'."""
    return "/" + name.strip("/")


def shown(path: str) -> str:
    """Return the path as users write it: 'sst' or 'science/tas'."""
    return path[1:] or "/"


def lineage(group: str) -> Iterator[str]:
    """Yield the group, and then each of its ancestors up to the root."""
    yield group
    while group != "/":
        group = parent(group)
        yield group


def is_within(path: str, group: str) -> bool:
    """Return whether a path is this group, or lies anywhere below it."""
    return group in ("/", path) or path.startswith(group + "/")


def matches(path: str, name: str) -> bool:
    """Return whether a user's name means this path. A name without a slash matches in any group."""
    return path == absolute(name) if "/" in name else leaf(path) == name


def resolve(name: str, group: str, known: Container[str]) -> str | None:
    """Return the known path that a name in an attribute refers to, or None if there is none.

    As CF says, a name is looked for in the attribute's own `group` first, and then in each group above it.
    """
    if name.startswith("/"):
        return name if name in known else None
    while name.startswith("../"):
        name = name.removeprefix("../")
        group = parent(group)
    for ancestor in lineage(group):
        path = join(ancestor, name)
        if path in known:
            return path
    return None
