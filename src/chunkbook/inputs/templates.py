"""Inputs such as 'https://host/{time:%Y%m%d}.nc', filled in from --range."""

from collections.abc import Sequence

from chunkbook.errors import SourceError, SourceNotFound, UsageError
from chunkbook.inputs import ranges
from chunkbook.model.labels import Label
from chunkbook.model.options import Input
from chunkbook.storage import locations, trees


def fill_templates(inputs: Sequence[Input], specs: Sequence[str]) -> tuple[list[Input], dict[Input, dict[str, Label]]]:
    """The inputs, and the labels of those that came from a template."""
    given, unused = list(map(ranges.parse_range, specs)), {spec.partition("=")[0] for spec in specs}
    filled, labels = [], dict[Input, dict[str, Label]]()
    for item in inputs:
        names = ranges.fields(item.location + item.pattern) if "{" in item.location + item.pattern else []
        own = [one for one in given if one.name in names]
        lacking = [name for name in names if not any(one.name == name for one in own)]
        if lacking and not own and not _is_plain_name(item):
            raise UsageError(
                f"{locations.shown(item.location + item.pattern)}: nothing fills in {{{lacking[0]}}}\n"
                f"Add --range {lacking[0]}=START/END/STEP."
            )
        unused -= set(names)
        for combination in ranges.combinations(own) if own else ():
            one = Input(ranges.filled(item.location, combination), ranges.filled(item.pattern, combination), item.start)
            if one not in labels:  # a step may be finer than the names
                filled.append(one)
                labels[one] = combination
        if not own:
            filled.append(item)
    if unused:
        name = min(unused)
        raise UsageError(
            f"--range: no input holds {{{name}}}\nWrite a quoted template, such as 'sst.{{{name}:%Y%m%d}}.nc'."
        )
    return filled, labels


def as_gap(error: SourceError) -> SourceError:
    """A file of a template may be absent with nothing mistyped."""
    remedy = "Check the template and the ends of --range, or allow gaps with --on-error skip."
    return SourceNotFound(error.location, error.cause, remedy) if trees.is_absence(error) else error


def _is_plain_name(item: Input) -> bool:
    """A real name may hold braces too."""
    is_there = trees.is_file(item.location) or trees.is_folder(item.location)
    return is_there and not ranges.fields(item.pattern)
