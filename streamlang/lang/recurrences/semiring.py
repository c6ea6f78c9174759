"""Semirings as users name them, and their arithmetic as IR."""

import math
from collections.abc import Callable
from typing import Any

from ...errors import CompileError, Position
from ...ir.arithmetic import meaning
from ...ir.builder import Builder, constant
from ...ir.compose import call
from ...ir.faults import Fault
from ...ir.ops import Op
from ...ir.printer import digest
from ...ir.statements import Check, Const, Function, Operand
from ...ir.types import BOOL, F64, Scalar
from ..definitions.kernel import Kernel
from ..definitions.source import refuse
from ..kernels.translate import translate

_OPS = {
    "+": Op.ADD, "*": Op.MUL, "min": Op.MIN, "max": Op.MAX, "|": Op.OR, "&": Op.AND, "^": Op.XOR
}  # fmt: skip
# The zero and the one of each. For integers, the ends of the type stand for the infinities.
_KNOWN: dict[tuple[str, str], tuple[float, float]] = {
    ("+", "*"): (0, 1),
    ("min", "+"): (math.inf, 0),
    ("max", "+"): (-math.inf, 0),
    ("min", "*"): (math.inf, 1),
    ("max", "*"): (0, 1),
    ("max", "min"): (-math.inf, math.inf),
    ("min", "max"): (math.inf, -math.inf),
}


class Semiring:
    """`join` chooses among paths or adds them up, and `extend` makes a path longer.

    Each is one of `+ * min max | & ^`, or a kernel of two numbers. Both must be associative and
    commutative, and `extend` must distribute over `join`. Other than for the seven usual pairs,
    give `zero`, which `join` ignores and `extend` keeps, and `one`, which `extend` ignores.
    """

    __module__ = "streamlang"

    def __init__(
        self,
        join: str | Callable[..., Any],
        extend: str | Callable[..., Any],
        *,
        zero: float | None = None,
        one: float | None = None,
    ) -> None:
        for given in (join, extend):
            if not isinstance(given, Kernel) and not (isinstance(given, str) and given in _OPS):
                fix = f"give a kernel of two numbers, or one of {', '.join(map(repr, _OPS))}"
                refuse(f"{given!r} cannot be an operation of a semiring", fix)
        self._pair: tuple[Any, Any] = join, extend
        if self._pair in _KNOWN:
            if (zero, one) != (None, None):
                refuse(f"{self} has its own zero and one", "leave them out")
            zero, one = _KNOWN[self._pair]
        if zero is None or one is None or not all(hasattr(x, "__float__") for x in (zero, one)):
            usual = ", ".join(f"({', '.join(pair)})" for pair in _KNOWN)
            refuse(f"{self} is not a known semiring", f"give its zero and one, or use {usual}")
        self._zero, self._one = zero, one

    def __repr__(self) -> str:
        return f"({', '.join(map(_name, self._pair))})"


def _name(operation: object) -> str:
    return operation.name if isinstance(operation, Kernel) else str(operation)


class Algebra:
    """A semiring over one type. What is known to be `zero` is folded away as the IR is built."""

    def __init__(self, semiring: Semiring, type: Scalar, position: Position) -> None:
        self.semiring, self.type, self._pair = semiring, type, semiring._pair
        self.join_name, self.extend_name = map(_name, self._pair)
        self.joining, self.extending = (_operation(x, type, position) for x in self._pair)
        self.is_ring = self._pair == ("+", "*")
        zero, one = semiring._zero, semiring._one
        self.zero, self.one = constant(type, zero), constant(type, one)
        # As a kernel captures them.
        self.zero_number, self.one_number = type(zero), type(one)
        if self._pair == ("max", "+") and not (type.is_signed or type.is_float):
            fix = "use a signed type, whose least value is minus infinity"
            raise CompileError(f"{semiring} needs numbers below zero", fix, position)
        if self._pair not in _KNOWN:
            self._require_identities(position)

    def _require_identities(self, position: Position) -> None:
        """A test of the laws on the only two numbers that are sure to be in the semiring."""
        zero, one = self.zero_number.item(), self.one_number.item()
        join, extend = (
            meaning(_OPS[x], self.type, self.type) if isinstance(x, str) else x for x in self._pair
        )
        if (join(zero, one), extend(zero, one), extend(one, one)) != (one, zero, one):
            problem = f"{zero} and {one} are not its zero and one, if {self.semiring} is a semiring"
            fix = "join(zero, x) and extend(one, x) must be x, and extend(zero, x) must be zero"
            raise CompileError(problem, fix, position)

    def is_join(self, operation: Op | Function) -> bool:
        return _are_same(self.joining, operation)

    def is_extend(self, operation: Op | Function) -> bool:
        return _are_same(self.extending, operation)

    def join(self, b: Builder, x: Operand, y: Operand) -> Operand:
        if self.zero in (x, y):
            return y if x == self.zero else x
        return self._apply(b, self.joining, x, y)

    def extend(self, b: Builder, x: Operand, term: Operand) -> Operand:
        if self.zero in (x, term):
            return self.zero
        if self.one in (x, term):
            return term if x == self.one else x
        plain = self._apply(b, self.extending, x, term)
        if self._pair == ("min", "*"):
            return b.op(Op.SELECT, self._product_is_finite(b, x, term), plain, self.zero)
        if self._pair in (("min", "+"), ("max", "+")) and self.type.is_integer:
            return b.op(Op.SELECT, self._sum_is_finite(b, x, term), plain, self.zero)
        return plain

    def require_member(self, b: Builder, x: Operand) -> None:
        """Multiplying keeps an order only among numbers of one sign."""
        if self._pair == ("max", "*"):
            b.add(Check, [b.op(Op.LE, self.zero, x)], fault=Fault.SEMIRING, wording="negative")
        elif self._pair == ("min", "*"):
            is_positive = b.op(Op.LT, constant(self.type, 0), x)
            b.add(Check, [is_positive], fault=Fault.SEMIRING, wording="not positive")

    def _apply(self, b: Builder, operation: Op | Function, x: Operand, y: Operand) -> Operand:
        if isinstance(operation, Function):
            return call(b, operation, [x, y])[0]
        return b.op(operation, x, y, fast=self.type.is_float and operation in (Op.ADD, Op.MUL))

    def _sum_is_finite(self, b: Builder, x: Operand, term: Operand) -> Operand:
        """Most of this depends on the term alone, and so is shared by all the coefficients."""
        is_max = self.joining is Op.MAX
        other_end = Const(self.type, self.type.high if is_max else self.type.low)
        limit = b.op(Op.SUB, self.zero, b.op(Op.MIN if is_max else Op.MAX, term, 0))
        limit = b.op(Op.SELECT, b.op(Op.EQ, term, self.zero), other_end, limit)
        return b.op(Op.LT, limit, x) if is_max else b.op(Op.LT, x, limit)

    def _product_is_finite(self, b: Builder, x: Operand, term: Operand) -> Operand:
        if self.type.is_float:  # the other factor may have underflowed to 0
            return b.op(Op.LT, b.op(Op.MAX, x, term), self.zero)
        product = b.op(Op.MUL, b.convert(x, F64), b.convert(term, F64))
        return b.op(Op.LT, product, self.type.high * (1 - 2**-50))


def _operation(given: object, type: Scalar, position: Position) -> Op | Function:
    if isinstance(given, Kernel):
        params, returns, _ = given.signature
        if [*(param.type for param in params), returns] != [type] * 3:
            problem = f"the recurrence is in {type}, so '{given.name}' must take two and give one"
            raise CompileError(problem, "give them all one type", position)
        return translate(given, [type, type], position)
    is_bitwise = given in ("|", "&", "^")
    if type.is_float if is_bitwise else type is BOOL:
        raise CompileError(f"{type} has no '{given}'", "use another type or semiring", position)
    return _OPS[str(given)]


def _are_same(a: Op | Function, b: Op | Function) -> bool:
    if isinstance(a, Op) or isinstance(b, Op):
        return a is b
    return a.position == b.position and digest(a) == digest(b)
