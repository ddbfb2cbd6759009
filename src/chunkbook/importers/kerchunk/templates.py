"""The templates and the generated references of kerchunk JSON, version 1.

The specification says Jinja. Only names, integer arithmetic and calls of other templates are understood here, so that
a stranger's file can run nothing.
"""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product
from math import prod
from typing import Any

from chunkbook.errors import FormatError

_FIELD = re.compile(r"\{\{([^{}]*)\}\}")
_OTHER_JINJA = ("{%", "{#", "{{")
_PERCENT_FORMAT = re.compile(r"%0?\d?[ds]")
"""Such as '%03d'."""
_OPERATORS: dict[type, Callable[[Any, Any], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_MAX_GENERATED = 5_000_000
_MAX_SURPLUS = 100_000
"""How many generated references may belong to no chunk, as they do once an array has been shortened or removed."""
_MAX_TEXT_LENGTH = 4096
_MAX_FIELD_LENGTH = 256


def render(template: str, names: Mapping[str, Any]) -> str:
    """Return a template with each {{field}} replaced by its value. `names` holds the variables and other templates."""
    texts = [part if isinstance(part, str) else str(_evaluate(part, names)) for part in _parse(template)]
    text = "".join(texts)
    if len(text) > _MAX_TEXT_LENGTH:
        raise FormatError(f"a template gives more than {_MAX_TEXT_LENGTH} characters")
    return text


@lru_cache(256)
def _parse(template: str) -> list[str | ast.expr]:
    """Return a template's plain text and the expressions of its fields, in turn."""
    if len(template) > _MAX_TEXT_LENGTH:
        raise _too_long(template)
    first_text, *rest = _FIELD.split(template)
    parts: list[str | ast.expr] = [first_text]
    for field, text in zip(rest[::2], rest[1::2], strict=True):
        if len(field) > _MAX_FIELD_LENGTH:
            raise _too_long(template)
        try:
            parts += [ast.parse(field.strip(), mode="eval").body, text]
        except SyntaxError:
            raise _unsupported(template) from None
    plain_text = " ".join(part for part in parts if isinstance(part, str))
    if any(mark in plain_text for mark in _OTHER_JINJA):
        raise _unsupported(template)
    return parts


def _evaluate(node: ast.expr, names: Mapping[str, Any]) -> int | str:
    match node:
        case ast.Constant(int() | str() as value):
            return value
        case ast.Name(name):
            if not isinstance(names.get(name), int | str):
                raise FormatError(f"a template uses {name!r}, which is not defined")
            return names[name]
        case ast.UnaryOp(ast.USub(), operand):
            return -int(_evaluate(operand, names))
        case ast.BinOp(ast.Constant(str() as pattern), ast.Mod(), operand) if _PERCENT_FORMAT.fullmatch(pattern):
            return pattern % _evaluate(operand, names)
        case ast.BinOp() if type(node.op) in _OPERATORS:
            return _calculate(node, names)
        case ast.Call(ast.Name(name), []) if isinstance(names.get(name), str):
            return _call(names[name], node, names)
    raise _unsupported(ast.unparse(node))


def _calculate(node: ast.BinOp, names: Mapping[str, Any]) -> int:
    """Only 64-bit integers are taken, since text or ever longer numbers could fill the memory."""
    operands = [_evaluate(node.left, names), _evaluate(node.right, names)]
    if not all(isinstance(operand, int) and abs(operand) < 2**63 for operand in operands):
        raise _unsupported(ast.unparse(node))
    return _OPERATORS[type(node.op)](*operands)


def _call(template: str, node: ast.Call, names: Mapping[str, Any]) -> str:
    """A called template sees only its arguments, and those cannot be templates in turn, so calls cannot recur."""
    arguments = {str(keyword.arg): _evaluate(keyword.value, names) for keyword in node.keywords}
    if any("{{" in str(argument) for argument in arguments.values()):
        raise _unsupported(ast.unparse(node))
    return render(template, arguments)


def _too_long(template: str) -> FormatError:
    return FormatError(f"the template {template[:60]!r} is too long")


def _unsupported(template: str) -> FormatError:
    return FormatError(f"the template {template[:80]!r} is not supported: only names and integer arithmetic are")


def generated_references(
    rules: Sequence[Mapping[str, Any]], templates: Mapping[str, str], declared_chunks: float
) -> Iterator[tuple[str, list[Any]]]:
    """Yield each key and reference that the rules under 'gen' stand for.

    A rule has templates for a key, a URL and perhaps a byte range. They are filled in for every combination of the
    values of its dimensions. That takes time, so rules that make far more than `declared_chunks` are refused.
    """
    count = sum(map(_combination_count, rules))
    if count > _MAX_GENERATED:
        raise FormatError(f"its 'gen' makes {count:,} references, and at most {_MAX_GENERATED:,} are supported")
    if count > declared_chunks + _MAX_SURPLUS:
        raise FormatError(f"damaged: its 'gen' makes {count:,} references for arrays of {declared_chunks:,} chunks")
    for rule in rules:
        dimensions = _dimension_values(rule)
        has_byte_range = "offset" in rule or "length" in rule
        range_templates = [str(rule["offset"]), str(rule["length"])] if has_byte_range else []
        names: dict[str, Any] = dict(templates)
        for values in product(*dimensions.values()):
            names.update(zip(dimensions, values, strict=True))
            byte_range = [int(render(template, names)) for template in range_templates]
            yield render(rule["key"], names), [render(rule["url"], names), *byte_range]


def _combination_count(rule: Mapping[str, Any]) -> int:
    # An empty dimension counts as 1, because `product` holds the others' values in memory all the same.
    return prod(max(len(values), 1) for values in _dimension_values(rule).values())


def _dimension_values(rule: Mapping[str, Any]) -> dict[str, Sequence[Any]]:
    """A dimension is a list of values, or the start, stop and step of a range."""
    dimensions: dict[str, Sequence[Any]] = {}
    for name, spec in rule["dimensions"].items():
        if isinstance(spec, list):
            dimensions[name] = spec
        else:
            dimensions[name] = range(spec.get("start", 0), spec["stop"], spec.get("step", 1))
    return dimensions
