"""What a kernel can call: other kernels, casts, record classes and the built-in functions."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ...ir.ops import Op
from ...ir.types import BOOL, Scalar
from ..definitions import intrinsics
from ..definitions.annotations import MAX_RANK, NotAType, record_type, stored_type
from ..definitions.kernel import Kernel
from . import advice, arrays
from .calls import Keywords, call_kernel, construct
from .captures import is_table
from .coercion import cast, meet, settle
from .mathematics import ANY_NUMBER, FOLDED, FUNCTIONS, BuiltIn
from .operators import apply, fold_constants, items_of
from .terms import Context, Literal, Static, Term, Typed, as_array, describe, scalar_type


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
        return construct(cx, record, args, keywords)
    name = getattr(function, "__name__", str(function))
    if isinstance(function, Scalar) or function is bool:
        _require_count(cx, name, args, keywords, 1, 1)
        to = function if isinstance(function, Scalar) else BOOL
        value = cast(cx, args[0], to)
        if to.is_integer and to.bits <= (scalar_type(args[0]) or to).bits:
            cx.intent.meant.add(value)
        return Typed.scalar(value)
    if type(function).__hash__ is None or function not in _BUILT_INS:
        known = sorted(x.__name__ for x in FUNCTIONS if getattr(x, "__self__", None) is math)
        fix = advice.for_function(function, known)
        if name in advice.REDUCTIONS and function is getattr(np, name):
            tables = (settle(cx, x) if is_table(getattr(x, "value", None)) else x for x in args)
            fix = advice.for_reduction(name, list(tables), keywords)
        cx.fail(f"a kernel cannot call '{name}'", fix)
    least, most, build = _BUILT_INS[function]
    _require_count(cx, name, args, keywords, least, most)
    if function in FOLDED and all(isinstance(arg, Literal) for arg in args):
        return fold_constants(cx, function, *(getattr(arg, "value", None) for arg in args))
    return build(cx, *args)


def method(owner: Term, name: str) -> Static | None:
    """The function that `owner.name(...)` calls, with `owner` as its first argument."""
    if name in ("bit_count", "bit_length") and (scalar_type(owner) or isinstance(owner, Literal)):
        return Static(getattr(int, name))
    is_array = as_array(owner) or (isinstance(owner, Static) and is_table(owner.value))
    if is_array and name in advice.REDUCTIONS:  # to be refused once its arguments are known
        return Static(getattr(np, name))
    return Static(intrinsics.copy) if name == "copy" and is_array else None


def _require_count(
    cx: Context, name: str, args: Sequence[Term], keywords: Keywords, least: int, most: int
) -> None:
    if keywords:
        cx.fail(f"in a kernel, {name}() takes no keywords", "pass its arguments by position")
    if not least <= len(args) <= most:
        count = least if least == most else f"{least} to {most}"
        cx.fail(f"{name}() takes {count} arguments here, not {len(args)}", "correct the call")


def _length(cx: Context, term: Term) -> Term:
    if (items := items_of(term)) is not None:
        return Literal(len(items))
    return Typed.scalar(arrays.array_of(cx, term, "measured with len()").shape[0])


def _scratch(cx: Context, element: Term, *shape: Term) -> Term:
    try:
        type = stored_type(element.value if isinstance(element, Static) else describe(element))
    except NotAType as error:
        cx.fail(*error.args)
    return arrays.scratch(cx, type, items_of(shape[0]) or shape)


def _extreme(op: Op) -> Callable[..., Term]:
    """`min` or `max` of several numbers. `reductions.py` has those of an array."""

    def build(cx: Context, *args: Term) -> Term:
        terms = (items_of(args[0]) or args) if len(args) == 1 else args
        type = meet(cx, terms)
        return reduce(lambda best, term: apply(cx, op, [best, term], type), terms)

    return build


def _ord(cx: Context, term: Term) -> Term:
    if not isinstance(term, Static):
        cx.fail(f"ord() needs a constant letter, not {describe(term)}", "use the byte as it is")
    return fold_constants(cx, ord, term.value)


_BUILT_INS: dict[Any, BuiltIn] = {
    **FUNCTIONS,
    len: BuiltIn(1, 1, _length),
    min: BuiltIn(1, ANY_NUMBER, _extreme(Op.MIN)),
    max: BuiltIn(1, ANY_NUMBER, _extreme(Op.MAX)),
    ord: BuiltIn(1, 1, _ord),
    intrinsics.copy: BuiltIn(1, 1, arrays.copy),
    intrinsics.scratch: BuiltIn(2, 1 + MAX_RANK, _scratch),
}
