"""Which hosts may get the user's login."""

from collections.abc import Iterable, Iterator

from chunkbook.inputs.parsing import read_list
from chunkbook.inputs.tables import rows_of
from chunkbook.model.options import LIST, TABLE, Input
from chunkbook.storage import locations


def named_urls(inputs: Iterable[Input]) -> Iterator[str]:
    """Yield the URLs that the user gave: as inputs, or in a list or table on this machine."""
    for item in inputs:
        if locations.is_url(item.location):
            yield item.location
        elif item.pattern == LIST:
            yield from named_urls(read_list(item))
        elif item.pattern == TABLE:
            yield from named_urls(rows_of(item.location))
