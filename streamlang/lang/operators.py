"""Python's operators on numbers."""

import ast
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..ir.builder import constant
from ..ir.faults import Fault
from ..ir.nodes import Const, Operand
from ..ir.ops import Op
from ..ir.types import BOOL, F64, Scalar, Struct
from .captures import capture
from .coercion import literals, meet, number, settle, truth
from .values import Choice, Context, Group, Literal, Static, Term, Typed, describe, scalar_type

_Fold = Callable[[Any, Any], Any]
_BINARY: dict[type[ast.operator], tuple[Op, _Fold]] = {
    ast.Add: (Op.ADD, operator.add),
    ast.Sub: (Op.SUB, operator.sub),
    ast.Mult: (Op.MUL, operator.mul),
    ast.Div: (Op.DIV, operator.truediv),
    ast.FloorDiv: (Op.FLOORDIV, operator.floordiv),
    ast.Mod: (Op.MOD, operator.mod),
    ast.BitAnd: (Op.AND, operator.and_),
    ast.BitOr: (Op.OR, operator.or_),
    ast.BitXor: (Op.XOR, operator.xor),
    ast.LShift: (Op.SHL, operator.lshift),
    ast.RShift: (Op.SHR, operator.rshift),
}
# The operation, whether its operands are swapped, and its meaning on constants.
_COMPARISONS: dict[type[ast.cmpop], tuple[Op, bool, _Fold]] = {
    ast.Eq: (Op.EQ, False, operator.eq),
    ast.NotEq: (Op.NE, False, operator.ne),
    ast.Lt: (Op.LT, False, operator.lt),
    ast.LtE: (Op.LE, False, operator.le),
    ast.Gt: (Op.LT, True, operator.gt),
    ast.GtE: (Op.LE, True, operator.ge),
}
_DIVISIONS = (Op.DIV, Op.FLOORDIV, Op.MOD)
_LOGIC = (Op.AND, Op.OR, Op.XOR)
_INTEGER_ONLY = (*_LOGIC, Op.SHL, Op.SHR, Op.NOT, Op.ADD_SAT, Op.SUB_SAT, Op.POPCOUNT, Op.CLZ)
MAX_EXPONENT = 4096
MAX_MEMBERS = 256


def apply(cx: Context, op: Op, terms: Sequence[Term], type: Scalar | None = None) -> Typed:
    """`op` on numbers, in the type where they meet."""
    type = type or meet(cx, terms, bools=op in (*_LOGIC, Op.EQ, Op.NE))
    if type.is_float and op in _INTEGER_ONLY:
        cx.fail(f"this operation needs integers, not {type}", "cast it, as in sl.i32(x)")
    args = [number(cx, term, type) for term in terms]
    if op in (Op.FLOORDIV, Op.MOD) and type.is_integer:
        cx.check(cx.op(Op.NE, args[1], 0), Fault.DIVISION)
    return Typed.scalar(cx.op(op, *args, fast=cx.kernel.fastmath and type.is_float))


def float_type(cx: Context, terms: Sequence[Term]) -> Scalar:
    type = meet(cx, terms)
    return type if type.is_float else F64


def binary(cx: Context, kind: ast.operator, left: Term, right: Term) -> Term:
    if isinstance(kind, ast.Pow):
        return _power(cx, left, right)
    if type(kind) not in _BINARY:
        cx.fail("kernels have no @ operator", "write the product as loops")
    op, fold = _BINARY[type(kind)]
    if isinstance(right, Literal | Choice) and (op not in _DIVISIONS or all(literals(right))):
        if isinstance(left, Choice) and isinstance(right, Literal):
            return _on_each(left, lambda arm: binary(cx, kind, arm, right))
        if isinstance(left, Literal) and isinstance(right, Choice):
            return _on_each(right, lambda arm: binary(cx, kind, left, arm))
    if isinstance(left, Literal) and isinstance(right, Literal):
        if op is Op.SHL and right.value > MAX_EXPONENT:
            cx.fail("this constant is too large", "shift by less")
        if op not in _DIVISIONS or right.value != 0:
            return fold_constants(cx, fold, left.value, right.value)
    if op in (Op.SHL, Op.SHR):
        right = _shift_count(cx, left, right)
    if op is Op.DIV:
        if meet(cx, [left, right]).is_integer:
            cx.check(truth(cx, right), Fault.DIVISION)
        return apply(cx, op, [left, right], float_type(cx, [left, right]))
    return apply(cx, op, [left, right])


def _on_each(choice: Choice, fold: Callable[[Term], Term]) -> Choice:
    """Arithmetic on literals alone is exact and has no type yet, whichever of them is chosen."""
    first, second = fold(choice.if_true), fold(choice.if_false)
    assert isinstance(first, Literal | Choice) and isinstance(second, Literal | Choice)
    return Choice(choice.condition, first, second)


def fold_constants(cx: Context, function: Callable[..., Any], *values: Any) -> Term:
    try:
        return capture(function(*values))
    except KeyError as error:
        cx.fail(f"this dict has no key {error}", "correct the key")
    except (ArithmeticError, TypeError, ValueError) as error:
        cx.fail(f"this constant cannot be worked out: {error}", "correct the expression")


def _shift_count(cx: Context, left: Term, right: Term) -> Term:
    """A count may be of any integer type: one that cannot meet the value takes its type."""
    value, count = scalar_type(left), scalar_type(right)
    if not (value and count and value.is_integer and count.is_integer):
        return right
    if value.holds(count) or count.holds(value):
        return right
    (amount,) = settle(cx, right).parts
    usable = cx.op(Op.WITHIN, amount, constant(meet(cx, []), value.bits))
    return Typed.scalar(
        cx.op(Op.SELECT, usable, cx.convert(amount, value), constant(value, value.bits))
    )


def _power(cx: Context, base: Term, exponent: Term) -> Term:
    if base == Literal(2) and isinstance(base, Literal) and isinstance(base.value, int):
        if (type := scalar_type(exponent)) and type.is_integer:
            return binary(cx, ast.LShift(), Literal(1), exponent)
    if not isinstance(exponent, Literal) or abs(exponent.value) > MAX_EXPONENT:
        fix = "multiply in a loop, or write math.exp(y * math.log(x))"
        cx.fail(f"an exponent must be a constant of at most {MAX_EXPONENT}", fix)
    power = exponent.value
    if isinstance(base, Literal):
        return fold_constants(cx, operator.pow, base.value, power)
    if power == 0.5:
        return apply(cx, Op.SQRT, [base], float_type(cx, [base]))
    if power != int(power):
        cx.fail("an exponent must be a whole number or 0.5", "write math.exp(y * math.log(x))")
    type = meet(cx, [base, exponent]) if power >= 0 else float_type(cx, [base])
    result: Term = Typed.scalar(constant(type, 1))
    for position, digit in enumerate(f"{abs(int(power)):b}"):
        if position:
            result = apply(cx, Op.MUL, [result, result], type)
        if digit == "1":
            result = apply(cx, Op.MUL, [result, base], type)
    return result if power >= 0 else apply(cx, Op.DIV, [Literal(1), result], type)


def unary(cx: Context, kind: ast.unaryop, term: Term) -> Term:
    if isinstance(kind, ast.Not):
        return Typed.scalar(cx.op(Op.NOT, truth(cx, term)))
    if isinstance(kind, ast.UAdd):
        meet(cx, [term])
        return term
    if isinstance(term, Choice):
        return _on_each(term, lambda arm: unary(cx, kind, arm))
    op, fold = (Op.NEG, operator.neg) if isinstance(kind, ast.USub) else (Op.NOT, operator.invert)
    if isinstance(term, Literal):
        return fold_constants(cx, fold, term.value)
    return apply(cx, op, [term])


def compare(cx: Context, kind: ast.cmpop, left: Term, right: Term) -> Operand:
    if isinstance(kind, ast.In | ast.NotIn):
        found = cx.any_of(compare(cx, ast.Eq(), left, member) for member in _members(cx, right))
        return found if isinstance(kind, ast.In) else cx.op(Op.NOT, found)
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
    if op in (Op.EQ, Op.NE) and (pairs := _field_pairs(left, right)):
        differ = cx.any_of(compare(cx, ast.NotEq(), *pair) for pair in pairs)
        return differ if op is Op.NE else cx.op(Op.NOT, differ)
    for side in (left, right):
        if isinstance(side, Static) and isinstance(side.value, str | bytes):
            cx.fail("a number cannot be compared with text", 'use ord("A") for a letter')
    return apply(cx, op, [right, left] if swapped else [left, right]).parts[0]


def items_of(term: Term) -> Sequence[Term] | None:
    """The items of a tuple, however it is held."""
    if isinstance(term, Group):
        return term.items
    if isinstance(term, Typed) and isinstance(term.type, Struct) and term.type.name is None:
        return term.fields()
    if isinstance(term, Static) and isinstance(term.value, tuple | list):
        return [capture(item) for item in term.value]
    return None


def _field_pairs(left: Term, right: Term) -> list[tuple[Term, Term]]:
    if isinstance(left, Typed) and isinstance(right, Typed) and left.type == right.type:
        if isinstance(left.type, Struct):
            return list(zip(left.fields(), right.fields(), strict=True))
    firsts, seconds = items_of(left) or (), items_of(right) or ()
    return list(zip(firsts, seconds, strict=True)) if len(firsts) == len(seconds) else []


def _members(cx: Context, container: Term) -> Sequence[Term]:
    members = items_of(container)
    kinds = (bytes, range, set, frozenset, np.ndarray)
    if isinstance(container, Static) and isinstance(container.value, kinds):
        found: Any = container.value
        found = found.ravel() if isinstance(found, np.ndarray) else found
        if len(found) <= MAX_MEMBERS:
            members = [capture(member) for member in sorted(found, key=repr)]
    if members is None or len(members) > MAX_MEMBERS:
        problem = f"`in` needs a tuple or a constant of at most {MAX_MEMBERS} items"
        cx.fail(f"{problem}, not {describe(container)}", "search it with a loop")
    return members
