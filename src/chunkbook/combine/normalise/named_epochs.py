"""Time units that name their epoch and do not spell it, as CfRadial's 'seconds since time_reference' does."""

from dataclasses import replace

from chunkbook.cf import times
from chunkbook.cf.epochs import parse_epoch
from chunkbook.combine.collection import Collection, Fragments
from chunkbook.combine.normalise.label_types import texts_in
from chunkbook.combine.stored_pieces import with_values
from chunkbook.model import paths
from chunkbook.model.attrs import text
from chunkbook.model.index import Header


def with_named_epochs(collection: Collection) -> Collection:
    """Write into such units the date that each file holds under that name, in a text variable or a global attribute."""
    for path in list(collection.variables):
        headers = collection.variables[path].distinct_headers
        names = {times.epoch_text(header.attrs) for header in headers}
        for name in sorted(filter(str.isidentifier, names)):
            source = paths.resolve(name, paths.parent(path), collection.variables)
            if source and _holds_text(collection.variables[source]):
                collection = with_values(collection, source)
                epochs = _single_texts(collection.variables[source])
            else:
                epochs = {number: text(part.groups.get("/", {}), name) for number, part in enumerate(collection.parts)}
            collection = collection.with_variable(_with_epochs(collection.variables[path], name, epochs))
    return collection


def _holds_text(fragments: Fragments) -> bool:
    return all(header.layout.dtype.kind in "SUOT" for header in fragments.distinct_headers)


def _single_texts(fragments: Fragments) -> dict[int, str]:
    """Return the text of each part that has just one."""
    found = {}
    for part, values in zip(fragments.parts, fragments.loaded_values(), strict=True):
        texts = texts_in(values)
        if len(texts) == 1:
            found[part] = texts[0]
    return found


def _with_epochs(fragments: Fragments, name: str, epochs: dict[int, str]) -> Fragments:
    dated: dict[tuple[Header, str], Header] = {}
    headers = []
    for part, header in zip(fragments.parts, fragments.headers, strict=True):
        epoch = epochs.get(part, "").strip()
        if (header, epoch) not in dated:
            dated[header, epoch] = header
            if times.epoch_text(header.attrs) == name and parse_epoch(epoch):
                units = text(header.attrs, "units").rstrip().removesuffix(name) + epoch
                dated[header, epoch] = replace(header, attrs={**header.attrs, "units": units})
        headers.append(dated[header, epoch])
    return replace(fragments, headers=headers)
