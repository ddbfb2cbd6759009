"""Applying --group, --variables, --drop and --rename to each input before it is combined."""

from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

from chunkbook.cf import naming, times
from chunkbook.errors import FormatError, UsageError
from chunkbook.model import paths
from chunkbook.model.attrs import Attrs, text
from chunkbook.model.index import Header
from chunkbook.model.options import Options
from chunkbook.model.part import Part


class Sightings(NamedTuple):
    """The names that files were seen to have."""

    paths: frozenset[str]
    groups: frozenset[str]


class _Choice(NamedTuple):
    moves: dict[str, str | None]
    headers: dict[str, Header]


class Chooser:
    def __init__(self, options: Options) -> None:
        self.options = options
        self._renames = dict(pair.split("=", 1) for pair in options.rename)
        self._choices: dict[object, _Choice] = {}
        self._seen: set[str] = set()
        self._groups: set[str] = set()

    def apply(self, part: Part) -> Part:
        options = self.options
        if not (options.variables or options.drop or options.rename or options.group != "/"):
            return part
        self._groups.update(part.groups)
        self._seen.update(part.unsupported)
        if options.group not in part.groups:
            raise FormatError(f"it has no group {paths.shown(options.group)!r}")
        key = *part.headers.items(), *[text(attrs, "coordinates") for attrs in part.groups.values()]
        if key not in self._choices:
            self._choices[key] = self._choose(part.headers, part.groups)
        moves, headers = self._choices[key]
        used = {group for path in headers for group in paths.lineage(paths.parent(path))} | {"/"}
        groups = {
            self._rerooted(group): naming.relinked(attrs, group, moves)
            for group, attrs in part.groups.items()
            if paths.is_within(group, options.group) and (not options.variables or self._rerooted(group) in used)
        }
        return replace(
            part,
            groups=groups,
            headers=headers,
            storage={new: part.storage[old] for old, new in moves.items() if new},
            values={new: values for old, values in part.values.items() if (new := moves[old])},
            unsupported={self._rerooted(p): why for p, why in part.unsupported.items() if self._is_asked(p, moves)},
        )

    def sightings(self) -> Sightings:
        return Sightings(frozenset(self._seen), frozenset(self._groups))

    def note(self, sightings: Sightings) -> None:
        """What another process or an earlier run saw."""
        self._seen.update(sightings.paths)
        self._groups.update(sightings.groups)

    def check_names(self) -> None:
        """A name that no file has is a slip, and would otherwise be ignored in silence."""
        options = self.options
        if self._groups and options.group not in self._groups:
            raise _unknown("--group", paths.shown(options.group), {paths.shown(group) for group in self._groups})
        known = self._seen | {self._rerooted(path) for path in self._seen}
        known |= {naming.renamed(path, self._renames) for path in known}
        for flag, names in (("--variables", options.variables), ("--drop", options.drop), ("--rename", self._renames)):
            for name in names:
                if known and not naming.matching(known, [name]):
                    raise _unknown(flag, name, {paths.shown(path) for path in self._seen if "@" not in path})

    def _choose(self, headers: Mapping[str, Header], groups: Mapping[str, Attrs]) -> _Choice:
        options = self.options
        self._seen.update(headers, *[header.dims for header in headers.values()])
        kept = {path for path in headers if paths.is_within(path, options.group)}
        if options.variables:
            # What places a file in the series is needed whether or not any attribute refers to it.
            placing = ("time", *options.dim, *[spec.partition("=var:")[2] for spec in options.coord])
            dates = {path for path in kept if not headers[path].dims and times.is_time(headers[path].attrs)}
            kept = dates | {path for path in kept if self._is_named(path, options.variables + placing)}
        kept = naming.with_companions(headers, groups, kept)
        kept -= {path for path in kept if self._is_named(path, options.drop)}
        moves = {path: self._moved(path) if path in kept else None for path in headers}
        chosen: dict[str, Header] = {}
        for old, new in moves.items():
            if new in chosen:
                raise FormatError(f"--rename or --group gives two of its variables the name {paths.shown(new)!r}")
            if new:
                header = headers[old]
                chosen[new] = replace(
                    header,
                    renamed_from=header.renamed_from or old,
                    dims=tuple(map(self._moved, header.dims)),
                    unlimited=tuple(map(self._moved, header.unlimited)),
                    attrs=naming.relinked(header.attrs, paths.parent(old), moves),
                )
        dims = {dim for path in kept for dim in headers[path].dims}
        if len(set(map(self._moved, dims))) < len(dims):
            raise FormatError("--rename or --group gives two of its dimensions one name")
        return _Choice(moves, chosen)

    def _rerooted(self, path: str) -> str:
        """The path once --group is the root. Coordinates from above it move down into it."""
        group = self.options.group
        if paths.is_within(path.partition("@")[0], group):
            return paths.absolute(path.removeprefix(group))
        return paths.join("/", paths.leaf(path))

    def _moved(self, path: str) -> str:
        return naming.renamed(self._rerooted(path), self._renames)

    def _is_named(self, path: str, names: tuple[str, ...]) -> bool:
        return bool(naming.matching((path, self._rerooted(path), self._moved(path)), names))

    def _is_asked(self, unsupported: str, moves: Mapping[str, str | None]) -> bool:
        options, path = self.options, unsupported.partition("@")[0]
        if path in moves:
            return moves[path] is not None
        wanted = not options.variables or self._is_named(path, options.variables)
        return wanted and paths.is_within(path, options.group) and not self._is_named(path, options.drop)


def _unknown(flag: str, name: str, known: set[str]) -> UsageError:
    close = get_close_matches(name, known, 1)
    choices = f"Did you mean {close[0]!r}?" if close else f"The files have: {', '.join(sorted(known)[:40])}."
    return UsageError(f"{flag}: no file has {name!r}\n{choices}")
