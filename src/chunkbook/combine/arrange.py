"""Working out which dimensions the files are joined along.

Time comes first. Another dimension is joined only if files would otherwise land on top of each
other, so a file on another grid is refused instead of being taken for a tile.
"""

from collections.abc import Container
from datetime import datetime
from functools import partial

import numpy as np

from chunkbook.cf import times
from chunkbook.cf.roles import BAND_DESCRIPTION
from chunkbook.combine import aligning, forecasts, natures, obstacles
from chunkbook.combine.axes import Axis, stacked_axis, trivial_axis
from chunkbook.combine.collection import Collection
from chunkbook.combine.filenames import find_dates
from chunkbook.combine.given import apply_coord, is_time_name, set_labels
from chunkbook.combine.labels import Labels, read_labels
from chunkbook.combine.problems import leave_out_advice
from chunkbook.combine.rasters import pixel_axis
from chunkbook.errors import BuildError, Problem, UsageError
from chunkbook.model import paths
from chunkbook.model.attrs import text
from chunkbook.model.dataset import Join
from chunkbook.model.options import Options
from chunkbook.spelling import option


def arrange(collection: Collection, options: Options) -> dict[str, Axis]:
    arranger = _Arranger(collection)
    sources = {}
    for spec in options.coord:
        name, _, how = spec.partition("=")
        dim = arranger.dims_named(name)[0]
        sources[dim] = apply_coord(collection, dim, how)
    sources |= arranger.label_by_range(sources)
    if len(collection.parts) > 1 or options.dim:
        arranger.read_coordinates()
    for dim, source in sources.items():
        arranger.join(dim, dim, f"from {source}", inferred=False)
    arranger.join_forecasts()
    if options.dim:
        arranger.join_named([dim for name in options.dim for dim in arranger.dims_named(name)])
    elif len(collection.parts) > 1:
        arranger.infer()
    return arranger.finish()


class _Arranger:
    def __init__(self, collection: Collection) -> None:
        self.collection = collection
        self.joined: dict[str, Axis] = {}
        self.coordinates: dict[str, Labels] = {}
        self._labels: dict[str, Labels] = {}
        self._has_time = False

    def dims_named(self, name: str) -> list[str]:
        """Existing dimensions, else a scalar to turn into one, else a new one."""
        collection = self.collection
        variables = [path for path in collection.members if paths.matches(path, name)]
        if found := [dim for dim in collection.sizes if paths.matches(dim, name)]:
            return found
        if variables and (dims := collection.members[variables[0]].headers[0].dims):
            raise UsageError(
                f"{name!r} is a variable, not a dimension\nIts dimensions: {', '.join(map(paths.shown, dims))}."
            )
        return variables[:1] or [paths.absolute(name)]

    def labels(self, path: str) -> Labels:
        if path not in self._labels:
            self._labels[path] = read_labels(self.collection, path)
        return self._labels[path]

    def read_coordinates(self) -> None:
        collection, problems = self.collection, list[Problem]()
        for dim, lengths in collection.sizes.items():
            members = collection.members.get(dim)
            if members and all(header.dims in ((dim,), ()) for header in members.distinct):
                try:
                    self.coordinates[dim] = labels = self.labels(dim)
                except BuildError as refusal:
                    problems += refusal.problems
                    continue
                if ((labels.variant < 0) & (lengths >= 0)).any():
                    problems.append(obstacles.lacking(self.collection, dim, labels.variant >= 0, lengths >= 0))
        if problems:
            raise BuildError(*problems)

    def label_by_range(self, given: Container[str]) -> dict[str, str]:
        """What filled in a template becomes a coordinate, unless the files have their own."""
        collection, labelled = self.collection, {}
        for name, example in collection.parts[0].labels.items():
            is_own = any(paths.matches(path, name) for path in collection.members)
            is_own |= (isinstance(example, datetime) or is_time_name(name)) and self._holds_time()
            if is_own or not all(name in part.labels for part in collection.parts):
                continue
            dim = self.dims_named(name)[0]
            if dim not in given and (dim not in collection.sizes or collection.sizes[dim].max() == 1):
                set_labels(collection, dim, [[part.labels[name]] for part in collection.parts])
                labelled[dim] = "the range"
        return labelled

    def join(self, dim: str, label: str, how: str, inferred: bool) -> None:
        labels = self.labels(label)
        is_time = labels.is_time or natures.is_time(self.collection, dim)
        join = Join(dim, how, inferred, label)
        mosaic = pixel_axis(self.collection, labels, join) if natures.is_horizontal(self.collection, dim) else None
        if natures.is_horizontal(self.collection, dim) and not mosaic:
            if inferred and (problem := aligning.foreign_tiles(self.collection, dim, labels)):
                raise BuildError(problem)
            if len(aligning.interleaved(labels)):
                raise BuildError(aligning.misaligned_tile(self.collection, dim, labels))
        if dim in self.collection.sizes and ((labels.variant < 0) & (self.collection.sizes[dim] >= 0)).any():
            raise BuildError(
                obstacles.lacking(self.collection, label, labels.variant >= 0, self.collection.sizes[dim] >= 0)
            )
        axis = mosaic or aligning.joined_axis(dim, labels, join, is_time)
        if axis is None and inferred:
            raise BuildError(obstacles.unusable(self.collection, dim, labels))
        self.joined[dim] = axis or self._stacked(dim)
        self._has_time |= is_time

    def join_forecasts(self) -> None:
        for path in forecasts.stacking_labels(self.collection):
            if path not in self.joined and (labels := self.labels(path)).differs:
                self.joined[path] = forecasts.stacking_axis(labels)
                self._has_time |= labels.is_time

    def join_named(self, dims: list[str]) -> None:
        """--dim: by a coordinate where there is a usable one, else in the order given."""
        unlabelled = []
        for dim in [dim for dim in dict.fromkeys(dims) if dim not in self.joined]:
            labels = self.labels(dim) if dim in self.coordinates or dim in natures.scalars(self.collection) else None
            if labels and labels.differs and (labels.is_time or len(set(labels.extents[0].tolist())) > 1):
                self.join(dim, dim, "by its coordinate", inferred=False)
            elif not natures.is_time(self.collection, dim) or not self._join_other_time(dim, inferred=False):
                unlabelled.append((dim, labels))
        collide = bool(self._collisions())
        for dim, labels in unlabelled:
            # Labels that start alike in every file count cells; they do not place them.
            if labels and (labels.is_time or not collide):
                self.join(dim, dim, "by its coordinate", inferred=False)
            else:
                self.joined[dim] = self._stacked(dim)

    def infer(self) -> None:
        differing = [dim for dim, labels in self.coordinates.items() if labels.differs and dim not in self.joined]
        for dim in differing:
            if natures.is_time(self.collection, dim):
                self.join(dim, dim, "by its coordinate", inferred=True)
        if not self._has_time and not any(
            map(partial(natures.length_differs, self.collection), self.collection.sizes.keys() - self.coordinates)
        ):
            self._join_other_time(None, inferred=True)
        elif not self._has_time:
            for dim in filter(partial(natures.may_be_time, self.collection), self.collection.sizes):
                self._join_auxiliary_time(dim, inferred=True)

        differing = [dim for dim in differing if dim not in self.joined]
        for dim in sorted(differing, key=lambda dim: self.coordinates[dim].lengths.max()):
            if not natures.is_horizontal(self.collection, dim) and self._separates(
                self.coordinates[dim], self._collisions(overlap=True)
            ):
                self.join(dim, dim, "by its coordinate", inferred=True)
        tiled = [dim for dim in differing if natures.is_horizontal(self.collection, dim)]
        while self._join_scalar(tiled, but=BAND_DESCRIPTION):  # which may just repeat a date in the name
            pass
        if not self._has_time and not self._holds_time() and self._collisions():
            # Among tiles that need no telling apart, a number like a year is likelier a tile's.
            dim = next(filter(partial(natures.is_bare_time, self.collection), self.collection.sizes), "/time")
            self._join_names(dim, inferred=True, years=bool(self._collisions(tiled)))
        if BAND_DESCRIPTION in self.collection.members:
            self._join_scalar(tiled)
        if any(self._separates(self.coordinates[dim]) for dim in tiled):
            for dim in tiled:
                self.join(dim, dim, "as tiles", inferred=True)

    def finish(self) -> dict[str, Axis]:
        """The other dimensions must be the same in every file."""
        collection, axes, problems = self.collection, dict(self.joined), list[Problem]()
        uneven = [
            d
            for d in collection.sizes
            if d not in axes and d not in self.coordinates and natures.length_differs(self.collection, d)
        ]
        for dim, lengths in collection.sizes.items():
            labels = self.coordinates.get(dim)
            if dim in axes or dim in uneven:
                continue
            if labels and labels.differs:
                flags = option("dim", [paths.shown(name) for name in (*self.joined, dim)])
                fits = not natures.is_horizontal(self.collection, dim) or not len(aligning.interleaved(labels))
                remedy = leave_out_advice() + (
                    f"\nIf they belong together along it, say so with {flags}." if fits else ""
                )
                problems.append(aligning.differing_labels(collection, dim, labels, remedy))
            else:
                axes[dim] = aligning.fixed_axis(collection, dim, labels) if labels else trivial_axis(dim, lengths)
        if problems or uneven:
            raise BuildError(
                *problems, *[obstacles.uneven_length(collection, dim, uneven, list(self.joined)) for dim in uneven]
            )
        return axes

    # Time that is not a dimension's own coordinate.

    def _join_other_time(self, dim: str | None, inferred: bool) -> bool:
        sizes = self.collection.sizes
        if any(
            [
                self._join_auxiliary_time(d, inferred)
                for d in sizes
                if (d == dim if dim else natures.may_be_time(self.collection, d))
            ]
        ):
            return True
        scalars = [
            path
            for path in natures.scalars(self.collection)
            if times.is_time(natures.attrs_of(self.collection, path)) and self.labels(path).differs
        ]
        if scalars and (dim not in sizes or sizes[dim].max() == 1):
            label = self._best_time(scalars)
            bare = next(filter(partial(natures.is_bare_time, self.collection), sizes), label)
            self.join(dim or bare, label, f"from the scalar {paths.shown(label)}", inferred)
            return True
        return dim is not None and not self._holds_time() and self._join_names(dim, inferred)

    def _join_auxiliary_time(self, dim: str, inferred: bool) -> bool:
        candidates = [
            path
            for path, members in self.collection.members.items()
            if path != dim
            and members.headers[0].dims == (dim,)
            and times.is_time(natures.attrs_of(self.collection, path))
            if (path in self.collection.roles.coordinates or is_time_name(path)) and self.labels(path).differs
        ]
        if not natures.is_time(self.collection, dim):  # the times of a list of events repeat, and do not place them
            candidates = [p for p in candidates if not (self.labels(p).repeats or self.labels(p).missing.any())]
        if candidates:
            label = self._best_time(candidates)
            self.join(dim, label, f"by {paths.shown(label)}", inferred)
        return bool(candidates)

    def _best_time(self, candidates: list[str]) -> str:
        def merit(path: str) -> tuple[bool, ...]:
            attrs = natures.attrs_of(self.collection, path)
            named = paths.leaf(path).lower() == "time"
            coordinate = path in self.collection.roles.coordinates
            return named, coordinate, text(attrs, "standard_name") == "time", text(attrs, "axis") == "T"

        best = [path for path in candidates if merit(path) == max(map(merit, candidates))]
        obstacles.require_one(best, lambda name: option("coord", {"time": f"var:{name}"}))
        return best[0]

    def _join_names(self, dim: str, inferred: bool, years: bool = True) -> bool:
        collection = self.collection
        if dim in collection.sizes and collection.sizes[dim].max() > 1:
            return False
        if found := find_dates([part.location for part in collection.parts], years):
            set_labels(collection, dim, [[date] for date in found[0]])
            self._labels.pop(dim, None)
            example = found[0][0].isoformat().removesuffix("T00:00:00")
            reading = "" if found[1] == example else f" ({found[1]} read as {example})"
            self.join(dim, dim, f"from the file names{reading}", inferred)
        return found is not None

    def _join_scalar(self, tiled: list[str], but: str = "") -> bool:
        """A member number, a station, a level or a forecast step that tells colliding files apart."""
        collection, used = self.collection, {but, *self.joined, *[axis.label for axis in self.joined.values()]}
        scalars = [path for path in natures.scalars(self.collection) if path not in used]
        identifiers = [path for path in scalars if natures.is_identifier(path, natures.attrs_of(self.collection, path))]
        overlaps = self._collisions(tiled, overlap=True) if identifiers else []
        best = [path for path in identifiers if overlaps and self._separates(self.labels(path), overlaps)]
        others = [path for path in scalars if path in collection.roles.coordinates]
        if not best and others and (collisions := self._collisions(tiled)):
            files = max(len(collection.members[path].parts) for path in collection.data_paths)
            merits = {
                path: (
                    sum(len(parts) - len(set(labels.variant[parts].tolist())) for parts in collisions),
                    len(labels.values),
                    labels.is_time,
                )
                for path in others
                if self._separates(labels := self.labels(path), collisions)
                # Beside another dimension, a value that no two files share marks a rerun, not a new axis.
                and not (self.joined and len(labels.values) == files > max(map(len, collisions)))
            }
            best = [path for path, merit in merits.items() if merit == min(merits.values())]
        if best:
            obstacles.require_one(best, lambda name: option("dim", [*map(paths.shown, self.joined), name]))
            self.join(best[0], best[0], f"from the scalar {paths.shown(best[0])}", inferred=True)
        return bool(best)

    # Which files land on each other.

    def _collisions(self, apart: list[str] | None = None, overlap: bool = False) -> list[list[int]]:
        """Sets of parts that hold one variable and start at one place, or with `overlap`, share any.

        Parts that differ on the dimensions `apart` do not collide.
        """
        columns = [axis.stretches() if overlap else axis.starts() for axis in self.joined.values()]
        columns += [self.coordinates[dim].variant for dim in apart or ()]
        places = list(zip(*[column.tolist() for column in columns], strict=True)) or [()] * len(self.collection.parts)
        groups: dict[object, list[int]] = {}
        holders = {tuple(self.collection.members[path].parts) for path in self.collection.data_paths}
        for n, parts in enumerate(sorted(holders)):
            for part in parts:
                groups.setdefault((n, places[part]), []).append(part)
        return [parts for parts in groups.values() if len(parts) > 1]

    def _separates(self, labels: Labels, collisions: list[list[int]] | None = None) -> bool:
        """Whether some colliding files each have labels that the other lacks."""
        for parts in self._collisions() if collisions is None else collisions:
            variants = set(labels.variant[parts].tolist()) - {-1}
            if len(variants) > 1:
                sets = sorted((set(labels.of(variant).tolist()) for variant in variants), key=len)
                if not all(some <= sets[-1] for some in sets):
                    return True
        return False

    def _holds_time(self) -> bool:
        names = [
            *self.coordinates,
            *self.collection.roles.coordinates,
            *filter(is_time_name, natures.scalars(self.collection)),
        ]
        return any(times.is_time(natures.attrs_of(self.collection, path)) for path in names)

    def _stacked(self, dim: str) -> Axis:
        lengths = self.collection.sizes.get(dim, np.ones(len(self.collection.parts), np.int64))
        return stacked_axis(dim, lengths, Join(dim, "in the order given", inferred=False))
