"""From a recipe to the spec file that would build it again."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import tomli_w

from chunkbook.errors import UsageError
from chunkbook.model.mends import parse_attr_mend
from chunkbook.model.options import FLAGS, LIST, TABLE, Input, Options, Origin, Section, Takes

_HEADING = "# A build of chunkbook. Relative paths count from the folder of this file.\n"


def spec_text(origin: Origin | None, is_lazy: bool) -> str:
    """Return the TOML of a spec file, given how a recipe was made."""
    if origin is None or origin.edits_of_inputs is not None:
        raise UsageError("a recipe from concat or merge has no spec\nEach of its parts has one.")
    content = _inputs_and_table(origin.inputs.get())
    if is_lazy:
        content["lazy"] = True
    if origin.options.preprocess:
        content["preprocess"] = origin.options.preprocess
    content |= _changed_options(origin.options)
    if origin.options.sections:
        content["files"] = {section.glob: _section_table(section) for section in origin.options.sections}
    if origin.edits:
        content["edits"] = [{"method": edit.method, "arguments": json.dumps(edit.arguments)} for edit in origin.edits]
    return _HEADING + tomli_w.dumps(content)


def _inputs_and_table(inputs: Sequence[Input]) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for item in inputs:
        if item.pattern == TABLE:
            content["table"] = item.location
        elif item.row:
            labels = {name: cell for name, cell in json.loads(item.row).items() if cell is not None}
            content.setdefault("table", []).append({"path": item.location, **labels})
        else:
            content.setdefault("inputs", []).append(_as_typed(item))
    return content


def _as_typed(item: Input) -> str:
    if item.pattern == LIST:
        return LIST + item.location
    return f"{item.location.rstrip('/')}/{item.pattern}" if item.pattern else item.location


def _section_table(section: Section) -> dict[str, Any]:
    return _changed_options(Options().with_sections([section]))


def _changed_options(options: Options) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for name, flag in FLAGS.items():
        value = getattr(options, name)
        if value == Options._field_defaults[name]:
            continue
        if flag.takes is Takes.ATTRS:
            table[name] = _attrs_table(value)
        elif flag.takes in (Takes.PAIRS, Takes.NAME_PAIRS):
            table[name] = dict(spec.split("=", 1) for spec in value)
        else:
            table[name] = value
    return table


def _attrs_table(specs: Sequence[str]) -> Any:
    """Return the mends as a table for each variable, unless one has a type that TOML lacks, such as float32."""
    table: dict[str, dict[str, Any]] = {}
    for owner, name, value in map(parse_attr_mend, specs):
        if isinstance(value, np.ndarray | np.generic):
            if value.dtype not in (np.int64, np.float64):
                return list(specs)
            value = value.tolist()
        table.setdefault(owner, {})[name] = "" if value is None else value
    return table
