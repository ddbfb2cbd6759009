"""Inputs such as 'https://host/{time:%Y%m%d}.nc', filled in from ranges."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import product
from math import prod
from typing import TypeAlias

from chunkbook.errors import SourceError, SourceNotFound, UsageError
from chunkbook.inputs.ranges import LabelRange, parse_range
from chunkbook.model.labels import Label
from chunkbook.model.options import Input
from chunkbook.spelling import option
from chunkbook.storage import locations, trees

Labels: TypeAlias = Mapping[str, Label]
"""What was filled into one template, by the name of the field."""

_MAX_FILES = 10_000_000
_FIELD = re.compile(r"\{(?P<name>[A-Za-z_]\w*)(?::(?P<format>[^{}]*))?\}")


def fill_templates(inputs: Sequence[Input], specs: Sequence[str]) -> tuple[list[Input], dict[Input, Labels]]:
    """Return the inputs with each template replaced by all that it gives, and the labels of those new inputs.

    `specs` are the ranges, as NAME=START/END/STEP.
    """
    ranges = [parse_range(spec) for spec in specs]
    unused = {one.name for one in ranges}
    filled = []
    labels: dict[Input, Labels] = {}
    for item in inputs:
        fields = _fields(item.location + item.pattern)
        unused.difference_update(fields)
        used_ranges = [one for one in ranges if one.name in fields]
        if not used_ranges:
            _refuse_unfilled(item, fields)
            filled.append(item)
            continue
        for combination in _combinations(used_ranges):
            new = item._replace(location=_fill(item.location, combination), pattern=_fill(item.pattern, combination))
            if new not in labels:  # the step may be finer than the names
                filled.append(new)
                labels[new] = combination
    if unused:
        name = min(unused)
        raise UsageError(
            f"{option('range')} is given, but no input holds {{{name}}}\n"
            f"Write a quoted template, such as 'sst.{{{name}:%Y%m%d}}.nc'."
        )
    return filled, labels


def as_gap(error: SourceError) -> SourceError:
    """Return the error with the advice that suits a template, whose files may be absent with nothing mistyped."""
    if not isinstance(error, SourceNotFound):
        return error
    remedy = f"Check the template and the ends of the range, or allow gaps with {option('on_error', 'skip')}."
    return type(error)(error.location, error.cause, remedy)


def _fields(template: str) -> list[str]:
    return [field["name"] for field in _FIELD.finditer(template)]


def _refuse_unfilled(item: Input, fields: Sequence[str]) -> None:
    if not fields:
        return
    exists = trees.is_file(item.location) or trees.is_folder(item.location)
    if exists and not _fields(item.pattern):  # a real name may hold braces too
        return
    raise UsageError(
        f"{locations.shown(item.location + item.pattern)}: nothing fills in {{{fields[0]}}}\n"
        f"Add {option('range', {fields[0]: 'START/END/STEP'})}."
    )


def _combinations(ranges: Sequence[LabelRange]) -> Iterator[Labels]:
    if prod(one.rough_steps + 1 for one in ranges) > _MAX_FILES:
        raise UsageError(f"{option('range')} gives more than {_MAX_FILES:,} files\nCheck its step.")
    names = [one.name for one in ranges]
    for labels in product(*[one.labels() for one in ranges]):
        yield dict(zip(names, labels, strict=True))


def _fill(template: str, labels: Labels) -> str:
    def format_field(field: re.Match[str]) -> str:
        if field["name"] not in labels:
            return field[0]
        label = labels[field["name"]]
        default_format = "%Y-%m-%d" if isinstance(label, datetime) else ""
        try:
            return format(label, field["format"] or default_format)
        except ValueError:
            raise UsageError(
                f"{field[0]} does not suit the number {label}\nFor dates, give a step such as 1D."
            ) from None

    return _FIELD.sub(format_field, template)
