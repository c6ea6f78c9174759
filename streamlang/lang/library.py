"""What a kernel can call: other kernels, casts, record classes and the built-in functions."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

from ..errors import suggestion
from ..ir.builder import types_of
from ..ir.nodes import Call, Function
from ..ir.ops import Op
from ..ir.types import BOOL, Scalar, Struct, Type
from . import intrinsics
from .annotations import MAX_RANK, NotAType, record_type, stored_type
from .arrays import array_of, scratch
from .captures import capture
from .coercion import cast, coerce, meet, number, settle
from .kernel import Kernel
from .operators import apply, float_type, fold_constants, items_of
from .source import MISSING
from .values import Context, Group, Literal, Static, Term, Typed, describe

Keywords = Mapping[str, Term]
_ANY_NUMBER = 64


def call(cx: Context, target: Term, args: Sequence[Term], keywords: Keywords) -> Term:
    function = target.value if isinstance(target, Static) else None
    if not callable(function) and not isinstance(function, Kernel):
        cx.fail(f"{describe(target)} cannot be called", "call a kernel or a built-in function")
    if isinstance(function, Kernel):
        if function.signature.yields is not None:
            fix = "pass its records on with `yield from`, or give it a map of its own"
            cx.fail(f"'{function.name}' yields, so it has no value", fix)
        return call_kernel(cx, function, args, keywords)[1]
    if record := record_type(function):
        return _construct(cx, record, args, keywords)
    name = getattr(function, "__name__", str(function))
    if isinstance(function, Scalar) or function is bool:
        _require_count(cx, name, args, keywords, 1, 1)
        return Typed.scalar(cast(cx, args[0], function if isinstance(function, Scalar) else BOOL))
    if function is float and isinstance(text := getattr(args and args[0], "value", None), str):
        return fold_constants(cx, float, text)  # float("inf")
    if function.__hash__ is None or function not in _BUILT_INS:
        cx.fail(f"a kernel cannot call '{name}'", _instead_of(function))
    least, most, build = _BUILT_INS[function]
    _require_count(cx, name, args, keywords, least, most)
    if function in _FOLDED and all(isinstance(arg, Literal) for arg in args):
        return fold_constants(cx, function, *(getattr(arg, "value", None) for arg in args))
    return build(cx, *args)


def call_kernel(
    cx: Context, kernel: Kernel, args: Sequence[Term], keywords: Keywords
) -> tuple[Function, Typed]:
    params = kernel.signature.params
    defaults = {param.name: param.default for param in params}
    by_position = sum(not param.keyword_only for param in params)
    given = _bind(cx, kernel.name, defaults, by_position, args, keywords)
    values = [
        coerce(cx, term, param.type, f"parameter '{param.name}' of '{kernel.name}'")
        for param, term in zip(params, given, strict=True)
    ]
    callee = cx.translate(kernel, [value.type for value in values], cx.position)
    parts = [part for value in values for part in value.parts]
    results = cx.add(Call, parts, types_of(callee.body.results), callee=callee)
    return callee, Typed(callee.returns, results)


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


def _construct(cx: Context, record: Struct, args: Sequence[Term], keywords: Keywords) -> Typed:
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


def _require_count(
    cx: Context, name: str, args: Sequence[Term], keywords: Keywords, least: int, most: int
) -> None:
    if keywords:
        cx.fail(f"in a kernel, {name}() takes no keywords", "pass its arguments by position")
    if not least <= len(args) <= most:
        count = least if least == most else f"{least} to {most}"
        cx.fail(f"{name}() takes {count} arguments here, not {len(args)}", "correct the call")


def _instead_of(function: Any) -> str:
    if function in (int, float):
        return f"cast to a type of fixed width, as in sl.{'i32' if function is int else 'f64'}(x)"
    if function in (range, enumerate, zip, reversed, intrinsics.parallel):
        return "use it directly in a for statement"
    if function is print:
        return "return the value, and call the kernel from Python to see it"
    if function in (sum, any, all, sorted):
        return "write it as a loop"
    if getattr(function, "__module__", None) == "numpy":
        return "use sl.scratch for a new array, the math module for numbers, and loops for the rest"
    if hasattr(function, "__code__"):
        return "decorate it with @sl.kernel"
    return "kernels have min, max, abs, len, and math.sqrt, exp, log, floor and ceil"


def _type_argument(cx: Context, term: Term) -> Type:
    try:
        return stored_type(term.value if isinstance(term, Static) else describe(term))
    except NotAType as error:
        cx.fail(*error.args)


def _length(cx: Context, term: Term) -> Term:
    if (items := items_of(term)) is not None:
        return Literal(len(items))
    return Typed.scalar(array_of(cx, term, "measured with len()").shape[0])


def _scratch(cx: Context, element: Term, *shape: Term) -> Term:
    return scratch(cx, _type_argument(cx, element), items_of(shape[0]) or shape)


def _extreme(op: Op) -> Callable[..., Term]:
    def build(cx: Context, *args: Term) -> Term:
        terms = (items_of(args[0]) or ()) if len(args) == 1 else args
        if not terms:
            cx.fail(f"{op}() needs two or more numbers", "go through an array with a loop")
        type = meet(cx, terms)
        return reduce(lambda best, term: apply(cx, op, [best, term], type), terms)

    return build


def _on_numbers(op: Op) -> Callable[..., Term]:
    return lambda cx, *args: apply(cx, op, args)


def _on_floats(op: Op) -> Callable[..., Term]:
    return lambda cx, *args: apply(cx, op, args, float_type(cx, args))


def _routine(function: Callable[[float], float]) -> Callable[..., Term]:
    def build(cx: Context, term: Term) -> Term:
        from .prelude import ROUTINES

        return call_kernel(cx, ROUTINES[function, float_type(cx, [term])], [term], {})[1]

    return build


def _floor(cx: Context, term: Term) -> Term:
    return apply(cx, Op.FLOOR, [term]) if meet(cx, [term]).is_float else term


def _ceil(cx: Context, term: Term) -> Term:
    if not meet(cx, [term]).is_float:
        return term
    return apply(cx, Op.NEG, [_floor(cx, apply(cx, Op.NEG, [term]))])


def _is_infinite(cx: Context, term: Term) -> Term:
    return apply(cx, Op.EQ, [_on_floats(Op.ABS)(cx, term), Literal(math.inf)])


def _divmod(cx: Context, *args: Term) -> Term:
    return Group((apply(cx, Op.FLOORDIV, args), apply(cx, Op.MOD, args)))


def _ord(cx: Context, term: Term) -> Term:
    return fold_constants(cx, ord, getattr(term, "value", None))


def _bitcast(cx: Context, to: Term, term: Term) -> Term:
    type, value = _type_argument(cx, to), settle(cx, term)
    assert isinstance(type, Scalar) and isinstance(value.type, Scalar)
    return Typed.scalar(cx.compute(Op.BITCAST, [number(cx, value, value.type)], type))


# The least and most arguments of each function, and what builds its IR.
_BUILT_INS: dict[Any, tuple[int, int, Callable[..., Term]]] = {
    len: (1, 1, _length),
    min: (1, _ANY_NUMBER, _extreme(Op.MIN)),
    max: (1, _ANY_NUMBER, _extreme(Op.MAX)),
    abs: (1, 1, _on_numbers(Op.ABS)),
    divmod: (2, 2, _divmod),
    ord: (1, 1, _ord),
    math.sqrt: (1, 1, _on_floats(Op.SQRT)),
    math.fabs: (1, 1, _on_floats(Op.ABS)),
    math.exp: (1, 1, _routine(math.exp)),
    math.log: (1, 1, _routine(math.log)),
    math.floor: (1, 1, _floor),
    math.ceil: (1, 1, _ceil),
    math.isnan: (1, 1, lambda cx, term: apply(cx, Op.NE, [term, term])),
    math.isinf: (1, 1, _is_infinite),
    intrinsics.scratch: (2, 1 + MAX_RANK, _scratch),
    intrinsics.add_sat: (2, 2, _on_numbers(Op.ADD_SAT)),
    intrinsics.sub_sat: (2, 2, _on_numbers(Op.SUB_SAT)),
    intrinsics.popcount: (1, 1, _on_numbers(Op.POPCOUNT)),
    intrinsics.clz: (1, 1, _on_numbers(Op.CLZ)),
    intrinsics.fma: (3, 3, _on_floats(Op.FMA)),
    intrinsics.bitcast: (2, 2, _bitcast),
}
# On literals these give a literal. They are exact, so the host's Python cannot change an answer.
_FOLDED = (min, max, abs, math.sqrt, math.fabs, math.floor, math.ceil)
