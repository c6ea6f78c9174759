"""`==`, `<`, `is`, `in` and their kin."""

import ast
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...ir.builder import i32
from ...ir.ops import Op
from ...ir.statements import Const, Operand
from ...ir.types import BOOL, Struct
from . import arrays
from .captures import capture
from .coercion import truth
from .operators import apply, fold_constants, items_of
from .terms import Context, Literal, Static, Term, Typed, as_array

MAX_MEMBERS = 256

# The operation, whether its operands are swapped, and its meaning on constants.
_COMPARISONS: dict[type[ast.cmpop], tuple[Op, bool, Callable[[Any, Any], Any]]] = {
    ast.Eq: (Op.EQ, False, operator.eq),
    ast.NotEq: (Op.NE, False, operator.ne),
    ast.Lt: (Op.LT, False, operator.lt),
    ast.LtE: (Op.LE, False, operator.le),
    ast.Gt: (Op.LT, True, operator.gt),
    ast.GtE: (Op.LE, True, operator.ge),
}


def compare(cx: Context, kind: ast.cmpop, left: Term, right: Term) -> Operand:
    """Any comparison but `in`."""
    if isinstance(kind, ast.Is | ast.IsNot):
        if not isinstance(left, Static) and not isinstance(right, Static):
            cx.fail("kernels have no `is`", "use ==")
        same = getattr(left, "value", left) is getattr(right, "value", right)
        return Const(BOOL, same == isinstance(kind, ast.Is))
    op, swapped, fold = _COMPARISONS[type(kind)]
    if isinstance(left, Literal) and isinstance(right, Literal):
        return Const(BOOL, fold(left.value, right.value))
    if isinstance(left, Static) and isinstance(right, Static):
        return truth(cx, fold_constants(cx, fold, left.value, right.value))
    if op in (Op.EQ, Op.NE) and (differ := _differ(cx, left, right)):
        return differ if op is Op.NE else cx.op(Op.NOT, differ)
    for side, other in ((left, right), (right, left)):
        if isinstance(side, Static) and isinstance(text := side.value, str | bytes):
            if as_array(other):
                cx.fail("an array can be compared with text only as bytes, by == or !=", _BYTES)
            fix = f"use ord({text!r})" if len(text) == 1 else 'use ord("A") for a letter'
            cx.fail("a number cannot be compared with text", fix)
    return apply(cx, op, [right, left] if swapped else [left, right]).parts[0]


_BYTES = 'write, say, a[:3] == b"GET"'


def equal(cx: Context, left: Term, right: Term) -> Operand:
    return compare(cx, ast.Eq(), left, right)


def _differ(cx: Context, left: Term, right: Term) -> Operand | None:
    """`!=` for records, tuples, and an array against bytes. None for anything else."""
    for array, text in ((as_array(left), right), (as_array(right), left)):
        if array and isinstance(text, Static) and isinstance(letters := text.value, bytes):
            return _differs_from_text(cx, Typed.array(array), letters)
    if pairs := _field_pairs(left, right):
        return cx.any_of(compare(cx, ast.NotEq(), *pair) for pair in pairs)
    return None


def _differs_from_text(cx: Context, term: Term, text: bytes) -> Operand:
    array = arrays.array_of(cx, term, "compared")
    if len(text) > MAX_MEMBERS:
        cx.fail(f"this text has more than {MAX_MEMBERS} bytes", "compare it in a loop")

    def by_letters() -> list[Operand]:
        found = (arrays.read(cx, arrays.locate(cx, array, [Literal(k)])) for k in range(len(text)))
        pairs = zip(found, map(Literal, text), strict=True)
        return [cx.any_of(compare(cx, ast.NotEq(), *pair) for pair in pairs)]

    as_long = cx.op(Op.EQ, array.shape[0], i32(len(text)))
    return cx.branch(as_long, by_letters, lambda: [Const(BOOL, True)])[0]


def _field_pairs(left: Term, right: Term) -> list[tuple[Term, Term]]:
    if isinstance(left, Typed) and isinstance(right, Typed) and left.type == right.type:
        if isinstance(left.type, Struct):
            return list(zip(left.fields(), right.fields(), strict=True))
    firsts, seconds = items_of(left) or (), items_of(right) or ()
    return list(zip(firsts, seconds, strict=True)) if len(firsts) == len(seconds) else []


def few_members(container: Term) -> Sequence[Term] | None:
    """The members of a tuple or of a small constant, which `in` tests without a loop."""
    kinds = (bytes, range, set, frozenset, np.ndarray)
    if isinstance(container, Static) and isinstance(container.value, kinds):
        found: Any = container.value
        found = found.ravel() if isinstance(found, np.ndarray) else found
        if len(found) <= MAX_MEMBERS:
            return [capture(member) for member in sorted(found, key=repr)]
    members = items_of(container)
    return members if members is not None and len(members) <= MAX_MEMBERS else None
