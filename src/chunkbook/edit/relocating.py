"""Pointing a recipe at files that have moved."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from urllib.parse import quote, unquote

from chunkbook.errors import UsageError
from chunkbook.inputs.parsing import LIST
from chunkbook.model.dataset import Dataset
from chunkbook.model.lazy import Lazy
from chunkbook.model.options import Input, Origin
from chunkbook.model.source import Source
from chunkbook.storage import locations


def relocated(dataset: Dataset, origin: Origin | None, old: str, new: str) -> tuple[Dataset, Origin | None]:
    move = mover(old, new, [source.location for source in dataset.sources])

    def moved(sources: Iterable[Source]) -> tuple[Source, ...]:
        return tuple(source._replace(location=move(source.location)) for source in sources)

    report = dataset.report._replace(skipped={move(file): why for file, why in dataset.report.skipped.items()})
    assumed = dataset.assumptions and dataset.assumptions._replace(anchors=moved(dataset.assumptions.anchors))
    origin = origin and origin._replace(inputs=Lazy([_moved_input(item, move) for item in origin.inputs.get()]))
    return replace(dataset, sources=moved(dataset.sources), report=report, assumptions=assumed), origin


def _moved_input(item: Input, move: Callable[[str], str]) -> Input:
    """A web folder is known by its trailing slash, and a template's fields take no escapes."""
    location = re.sub("%7B.*?%7D", lambda field: unquote(field[0]), move(item.location))
    is_folder = item.pattern not in ("", LIST) or os.path.isdir(item.location)
    needs_slash = locations.is_url(location) and is_folder and not location.endswith("/")
    return item._replace(location=location + "/" * needs_slash)


def mover(old: str, new: str, sources: Sequence[str]) -> Callable[[str], str]:
    """A function that rewrites the prefix `old`: a folder if any source is in it, else the start of a name."""
    old, new = (locations.canonical(locations.from_user(prefix)) for prefix in (old, new))
    if locations.is_url(new):
        locations.refuse_credentials(new)
    old, new = old.rstrip("/" + os.sep), new.rstrip("/" + os.sep)
    separator = "/" if locations.is_url(old) else os.sep
    is_folder = any(source.startswith(old + separator) for source in sources)
    if not is_folder and not any(source.startswith(old) for source in sources):
        example = f"The first is {sources[0]}." if sources else "The recipe has none."
        raise UsageError(f"no source starts with {old}\n{example}")

    def move(location: str) -> str:
        if not (location + separator).startswith(old + separator * is_folder):
            return location
        rest = location[len(old) :]
        if locations.is_url(old) and not locations.is_url(new):
            return os.path.normpath(new + unquote(rest))
        if locations.is_url(new) and not locations.is_url(old):
            return new + quote(rest.replace(os.sep, "/"), "/!")
        return new + rest

    return move
