"""Algebraic identities. Each holds for every value, wrapping and NaNs included."""

from collections.abc import Callable
from typing import TypeAlias

from ...ir.builder import Builder, constant
from ...ir.ops import REGROUPABLE, Op
from ...ir.statements import Compute, Const, Operand, Operands, constant_of, is_undefined
from ...ir.types import BOOL, I32, U32, ValueType, scalar_of

Definitions: TypeAlias = Callable[[Operand], Compute | None]

_RIGHT_IDENTITY = {Op.ADD: 0, Op.MUL: 1, Op.OR: 0, Op.XOR: 0, Op.SHL: 0, Op.SHR: 0, Op.FLOORDIV: 1}


def simpler(
    b: Builder, op: Op, args: Operands, type: ValueType, definition: Definitions
) -> Operand | None:
    """A cheaper or more canonical way to compute `op`, if there is one."""
    if op is Op.SELECT:
        return _select(b, args, definition)
    inner = definition(args[0])
    operand = scalar_of(args[0].type)
    if op is Op.NOT and inner and inner.op is Op.NOT:
        return inner.left
    if op is Op.CONVERT and inner and inner.op is Op.CONVERT:
        source, to = scalar_of(inner.left.type), scalar_of(type)
        keeps_low_bits = to.is_integer and to.bits <= operand.bits
        if source.is_integer and operand.is_integer and (operand.holds(source) or keeps_low_bits):
            return b.convert(inner.left, to)
    if operand.is_float or len(args) != 2:
        return None
    return _on_integers(b, op, args[0], args[1], definition)


def _on_integers(
    b: Builder, op: Op, x: Operand, y: Operand, definition: Definitions
) -> Operand | None:
    if op in REGROUPABLE and isinstance(x, Const) and not isinstance(y, Const):
        return b.op(op, y, x)
    if x == y and op in (Op.MIN, Op.MAX, Op.AND, Op.OR):
        return x
    inner, other, value = definition(x), definition(y), constant_of(y)
    if op is Op.WITHIN and inner and inner.op is Op.CONVERT:
        if (inner.left.type, x.type) == (I32, U32):  # it takes a negative index as unsigned itself
            return b.op(op, inner.left, y)
    if op is Op.OR and scalar_of(x.type) is BOOL:
        if (inner and inner.op is Op.NOT and inner.left == y) or (
            other and other.op is Op.NOT and other.left == x
        ):
            return constant(x.type, True)
    if value is None:
        return None
    if _RIGHT_IDENTITY.get(op) == value:
        return x
    if op is Op.SUB:
        return b.op(Op.ADD, x, -value)
    if op is Op.MUL and value == 0:
        return y
    if op is Op.ADD and inner and inner.op is Op.ADD and constant_of(inner.right) is not None:
        return b.op(Op.ADD, inner.left, constant_of(inner.right) + value)
    return None


def _select(b: Builder, args: Operands, definition: Definitions) -> Operand | None:
    condition, x, y = args
    if x == y or is_undefined(y):
        return x
    if is_undefined(x):
        return y
    if (test := definition(condition)) and test.op is Op.NOT:
        return b.op(Op.SELECT, test.left, y, x)
    if test and test.op is Op.LT and {x, y} == {*test.args}:
        return b.op(Op.MAX, *test.args) if x == test.right else b.op(Op.MIN, y, x)
    if x.type != condition.type:
        return None
    if (truth := constant_of(y)) is not None:
        return b.op(Op.OR, b.op(Op.NOT, condition), x) if truth else b.op(Op.AND, condition, x)
    if (truth := constant_of(x)) is not None:
        return b.op(Op.OR, condition, y) if truth else b.op(Op.AND, b.op(Op.NOT, condition), y)
    return None
