"""Calls of kernels and of record classes."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from ...errors import suggestion
from ...ir.builder import types_of
from ...ir.statements import Call, Function
from ...ir.types import Scalar, Struct
from .. import prelude
from ..definitions.kernel import Kernel, Parameter
from ..definitions.source import MISSING
from .captures import capture
from .coercion import coerce
from .terms import Context, Term, Typed

Keywords = Mapping[str, Term]


def call_kernel(
    cx: Context, kernel: Kernel, args: Sequence[Term], keywords: Keywords
) -> tuple[Function, Typed]:
    params = kernel.signature.params
    defaults = {param.name: param.default for param in params}
    by_position = sum(not param.keyword_only for param in params)
    given = _bind(cx, kernel.name, defaults, by_position, args, keywords)
    values = [_argument(cx, kernel, *pair) for pair in zip(params, given, strict=True)]
    callee = cx.translate(kernel, [value.type for value in values], cx.position)
    parts = [part for value in values for part in value.parts]
    results = cx.add(Call, parts, types_of(callee.body.results), callee=callee)
    return callee, Typed(callee.returns, results)


def _argument(cx: Context, kernel: Kernel, param: Parameter, term: Term) -> Typed:
    """Any array will do for a stream, whose loop converts each record."""
    if param.records and isinstance(term, Typed) and getattr(term.type, "rank", 0) == 1:
        return term
    return coerce(cx, term, param.type, f"parameter '{param.name}' of '{kernel.name}'")


def _bind(
    cx: Context,
    name: str,
    defaults: Mapping[str, Any],
    by_position: int,
    args: Sequence[Term],
    keywords: Keywords,
) -> list[Term]:
    """The arguments, in the order of the parameters, which are the keys of `defaults`."""
    listed = f"its parameters are {', '.join(defaults) or 'none'}"
    if len(args) > by_position:
        cx.fail(f"'{name}' takes {by_position} arguments by position, not {len(args)}", listed)
    given = dict(zip(defaults, args, strict=False))
    for key, term in keywords.items():
        if key not in defaults:
            cx.fail(f"'{name}' has no parameter '{key}'", suggestion(key, defaults) + listed)
        if key in given:
            cx.fail(f"'{name}' is given '{key}' twice", "remove one")
        given[key] = term
    for key, default in defaults.items():
        if key not in given and default is MISSING:
            cx.fail(f"'{name}' needs a value for '{key}'", f"pass {key}=...")
    return [given[key] if key in given else capture(default) for key, default in defaults.items()]


def call_routine(cx: Context, name: str, args: Sequence[Term], type: Scalar) -> Typed:
    """A function of the prelude, on floats of `type`."""
    given = [coerce(cx, arg, type, "this value") for arg in args]
    result = call_kernel(cx, prelude.routine(name, type.bits), given, {})[1]
    return Typed.scalar(cx.convert(result.parts[0], type))


def construct(cx: Context, record: Struct, args: Sequence[Term], keywords: Keywords) -> Typed:
    assert record.python_class is not None
    defaults = {
        field.name: MISSING if field.default is dataclasses.MISSING else field.default
        for field in dataclasses.fields(record.python_class)
    }
    given = _bind(cx, str(record), defaults, len(defaults), args, keywords)
    fields = [
        coerce(cx, term, type, f"field '{name}' of {record}")
        for term, name, type in zip(given, record.names, record.fields, strict=True)
    ]
    return Typed(record, tuple(part for field in fields for part in field.parts))
