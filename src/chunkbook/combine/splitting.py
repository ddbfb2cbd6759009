"""Scalar coordinates that belong to a variable, not to the dataset: tas at 2 m beside uas at 10 m."""

from dataclasses import replace

from chunkbook.cf import naming, times
from chunkbook.cf.forecasts import GRIB_COORDINATE
from chunkbook.combine.collection import Collection
from chunkbook.model import paths
from chunkbook.model.attrs import value_key


def split_scalars(collection: Collection) -> None:
    """Where one name has its own value for each variable, each gets a name of its own."""
    data_of: list[list[str]] = [[] for _ in collection.parts]
    scalars = [
        members
        for path in sorted(collection.roles.coordinates - collection.roles.grid_mappings)
        if (members := collection.members.get(path))
        and members.is_held
        and path not in collection.roles.bounds.values()
        if not any(
            header.dims or times.is_time(header.attrs) or GRIB_COORDINATE in header.attrs for header in members.distinct
        )
    ]
    for path in collection.data_paths if scalars else ():
        for part in collection.members[path].parts:
            data_of[part].append(path)
    for members in scalars:
        by_value: dict[object, list[int]] = {}
        for n, values in enumerate(members.values):
            by_value.setdefault(value_key(values), []).append(n)
        users = [sorted({path for n in which for path in data_of[members.parts[n]]}) for which in by_value.values()]
        names = [f"{members.path}_{paths.leaf(some[0])}" for some in users if some]
        is_shared = len(set().union(*users)) < sum(map(len, users))
        if len(set(names) - collection.members.keys()) < max(len(users), 2) or is_shared:
            continue
        collection.leave_out(members.path)
        for name, which, some in zip(names, by_value.values(), users, strict=True):
            collection.members[name] = replace(members.subset(which), path=name)
            for user in map(collection.members.__getitem__, some):
                group = paths.parent(user.path)
                linked = {
                    h: replace(h, attrs=naming.relinked(h.attrs, group, {members.path: name})) for h in user.distinct
                }
                user.headers = [linked[header] for header in user.headers]
        collection.roles = collection.roles._replace(coordinates=collection.roles.coordinates | set(names))
        listed = ", ".join(map(paths.shown, names))
        collection.notes.append(f"{paths.shown(members.path)} differs from variable to variable, so it is now {listed}")
