"""The first sum of a run, which is both a running total and a bucket.

HRRR, for one, has the rain since the start of the run and the rain of the last hour. In the first hour the two are
the same, and it writes only one message.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress

from chunkbook.formats.grib.stacking import FieldSet
from chunkbook.formats.grib.traits import BOOKKEEPING_KEYS, Traits

_IGNORED_TRAITS = {"bucket", "period_seconds", *BOOKKEEPING_KEYS}


def with_first_buckets(variables: Mapping[str, list[FieldSet]]) -> dict[str, list[FieldSet]]:
    """Return the variables, with each variable of buckets given the totals that are as long as its own periods."""
    totals: dict[tuple[str, Traits], list[FieldSet]] = {}
    for field_sets in variables.values():
        if not any(map(_is_bucket, field_sets)):
            for field_set in field_sets:
                totals.setdefault(_quantity_and_period(field_set), []).append(field_set)

    completed = {}
    for name, field_sets in variables.items():
        kinds = dict.fromkeys(_quantity_and_period(field_set) for field_set in field_sets if _is_bucket(field_set))
        matching = [total for kind in kinds for total in totals.get(kind, [])]
        completed[name] = field_sets + _not_yet_in(field_sets, matching) if matching else field_sets
    return completed


def _is_bucket(field_set: FieldSet) -> bool:
    return ("bucket", "bucket") in field_set.traits


def _quantity_and_period(field_set: FieldSet) -> tuple[str, Traits]:
    return field_set.name, frozenset(trait for trait in field_set.traits if trait[0] not in _IGNORED_TRAITS)


def _not_yet_in(buckets: list[FieldSet], totals: list[FieldSet]) -> list[FieldSet]:
    """Return copies of the totals, without the fields whose place a bucket has."""
    taken = {place for field_set in buckets for place in field_set.places}
    copies = []
    for total in totals:
        is_free = [place not in taken for place in total.places]
        if any(is_free):
            places = list(compress(total.places, is_free))
            copies.append(replace(total, places=places, chunks=list(compress(total.chunks, is_free))))
    return copies
