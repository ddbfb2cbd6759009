"""The templates and generated references of kerchunk JSON, version 1.

The specification says Jinja. What is understood here is names, integer arithmetic and calls of other
templates, so that a stranger's file can run nothing.
"""

import ast
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product
from math import prod
from typing import Any

from chunkbook.errors import FormatError

_FIELD = re.compile(r"\{\{([^{}]*)\}\}")
_PADDED = re.compile(r"%0?\d?[ds]")
_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}  # fmt: skip
_MAX_GENERATED, _LONGEST, _LONGEST_FIELD = 5_000_000, 4096, 256


def render(template: str, names: Mapping[str, Any]) -> str:
    text = "".join([part if isinstance(part, str) else str(_value(part, names)) for part in _parts(template)])
    if len(text) > _LONGEST:
        raise FormatError(f"a template gives more than {_LONGEST} characters")
    return text


@lru_cache(256)
def _parts(template: str) -> list[str | ast.expr]:
    parts = _FIELD.split(template[: _LONGEST + 1])
    if len(template) > _LONGEST or any(len(field) > _LONGEST_FIELD for field in parts[1::2]):
        raise FormatError(f"the template {template[:60]!r} is too long")
    try:
        if not any(mark in text for text in parts[::2] for mark in ("{%", "{#", "{{")):
            return [ast.parse(part.strip(), mode="eval").body if n % 2 else part for n, part in enumerate(parts)]
    except SyntaxError:
        pass
    raise _unsupported(template)


def _value(node: ast.expr, names: Mapping[str, Any]) -> int | str:
    match node:
        case ast.Constant(int() | str() as value):
            return value
        case ast.Name(name):
            if not isinstance(names.get(name), int | str):
                raise FormatError(f"a template uses {name!r}, which is not defined")
            return names[name]
        case ast.UnaryOp(ast.USub(), operand):
            return -int(_value(operand, names))
        case ast.BinOp(ast.Constant(str() as encoding), ast.Mod(), right) if _PADDED.fullmatch(encoding):
            return encoding % _value(right, names)
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            terms = _value(left, names), _value(right, names)
            if all(isinstance(term, int) and abs(term) < 2**63 for term in terms):
                return _OPERATORS[type(op)](*terms)
        case ast.Call(ast.Name(name), [], keywords) if isinstance(names.get(name), str):
            # A called template sees only its arguments, and those cannot be templates in turn.
            arguments = {str(keyword.arg): _value(keyword.value, names) for keyword in keywords}
            if not any("{{" in str(argument) for argument in arguments.values()):
                return render(names[name], arguments)
    raise _unsupported(ast.unparse(node))


def _unsupported(text: str) -> FormatError:
    return FormatError(f"the template {text[:80]!r} is not supported: only names and integer arithmetic are")


def generated(rules: Sequence[Mapping[str, Any]], templates: Mapping[str, str]) -> Iterator[tuple[str, list[Any]]]:
    steps = [{name: _steps(spec) for name, spec in rule["dimensions"].items()} for rule in rules]
    if (count := sum(prod(max(len(some), 1) for some in each.values()) for each in steps)) > _MAX_GENERATED:
        raise FormatError(f"its 'gen' makes {count:,} references, and at most {_MAX_GENERATED:,} are supported")
    for rule, dimensions in zip(rules, steps, strict=True):
        fields = ("offset", "length") if "offset" in rule or "length" in rule else ()
        names: dict[str, Any] = dict(templates)
        for values in product(*dimensions.values()):
            names.update(zip(dimensions, values, strict=True))
            span = [int(render(str(rule[field]), names)) for field in fields]
            yield render(rule["key"], names), [render(rule["url"], names), *span]


def _steps(spec: Any) -> Sequence[Any]:
    return spec if isinstance(spec, list) else range(spec.get("start", 0), spec["stop"], spec.get("step", 1))
