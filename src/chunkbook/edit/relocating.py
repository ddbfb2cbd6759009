"""Pointing a recipe at files that have moved."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from urllib.parse import quote, unquote

from chunkbook.errors import UsageError
from chunkbook.model.dataset import Dataset
from chunkbook.model.lazy import Lazy
from chunkbook.model.options import LIST, TABLE, Input, Origin
from chunkbook.model.source import Source
from chunkbook.storage import locations

_ESCAPED_TEMPLATE_FIELD = re.compile("%7B.*?%7D")
"""A field such as {time:%Y%m%d}, after its path was escaped for a URL."""


def relocated(dataset: Dataset, origin: Origin | None, old: str, new: str) -> tuple[Dataset, Origin | None]:
    """Return a recipe's dataset and origin with every location that starts with `old` starting with `new`."""
    move = mover(old, new, [source.location for source in dataset.sources])
    skipped = {move(file): why for file, why in dataset.report.skipped.items()}
    report = dataset.report._replace(skipped=skipped)
    assumptions = dataset.assumptions
    if assumptions is not None:
        assumptions = assumptions._replace(anchors=_moved_sources(assumptions.anchors, move))
    if origin is not None:
        origin = origin._replace(inputs=Lazy([_moved_input(item, move) for item in origin.inputs.get()]))
        if origin.files:
            origin = origin._replace(files=Lazy([move(file) for file in origin.files.get()]))
    sources = _moved_sources(dataset.sources, move)
    return replace(dataset, sources=sources, report=report, assumptions=assumptions), origin


def _moved_sources(sources: Iterable[Source], move: Callable[[str], str]) -> tuple[Source, ...]:
    return tuple(source._replace(location=move(source.location)) for source in sources)


def _moved_input(item: Input, move: Callable[[str], str]) -> Input:
    location = _ESCAPED_TEMPLATE_FIELD.sub(lambda field: unquote(field[0]), move(item.location))
    is_folder = item.pattern not in ("", LIST, TABLE) or os.path.isdir(item.location)
    if is_folder and locations.is_url(location) and not location.endswith("/"):
        location += "/"  # which is all that tells a folder on a server from a file
    return item._replace(location=location)


def mover(old: str, new: str, sources: Sequence[str]) -> Callable[[str], str]:
    """Return a function that replaces the start `old` of a location by `new`, and leaves other locations alone.

    If any of `sources` lies in the folder `old`, only what is in that folder moves. Otherwise `old` may end in the
    middle of a name. UsageError is raised if no source starts with it.
    """
    old = locations.canonical(locations.from_user(old))
    new = locations.canonical(locations.from_user(new))
    if locations.is_url(new):
        locations.refuse_credentials(new)
    old = old.rstrip("/" + os.sep)
    new = new.rstrip("/" + os.sep)

    folder = old + ("/" if locations.is_url(old) else os.sep)
    prefix = folder if any(source.startswith(folder) for source in sources) else old
    if not any(source.startswith(prefix) for source in sources):
        example = f"The first is {sources[0]}." if sources else "The recipe has none."
        raise UsageError(f"no source starts with {old}\n{example}")

    def move(location: str) -> str:
        if location != old and not location.startswith(prefix):
            return location
        rest = location.removeprefix(old)
        if locations.is_url(old) and not locations.is_url(new):
            return os.path.normpath(new + unquote(rest))
        if locations.is_url(new) and not locations.is_url(old):
            return new + quote(rest.replace(os.sep, "/"), safe="/!")
        return new + rest

    return move
