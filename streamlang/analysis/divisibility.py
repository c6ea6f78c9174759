"""Finds powers of two that divide an integer. Wrapping keeps those, so no ranges are needed."""

import operator
from collections.abc import Callable

from ..ir.ops import Op
from ..ir.statements import Compute, For, Function, Operand, constant_of
from ..ir.types import MAX_LANES
from ..ir.walk import definitions, walk

_DEPTH = 8


class Divisibility:
    def __init__(self, function: Function) -> None:
        self._definition = definitions(function.body)
        self._loop_of: dict[Operand, For] = {
            loop.counter: loop for loop in walk(function.body.body) if isinstance(loop, For)
        }

    def factor(self, operand: Operand, depth: int = _DEPTH) -> int:
        """A power of two, up to `MAX_LANES`, that always divides `operand`."""
        if (value := constant_of(operand)) is not None:
            return _lowest_bit(value)
        if loop := self._loop_of.get(operand):
            return min(self.factor(loop.start, depth), _lowest_bit(loop.step))
        source = self._definition.get(operand)
        if not depth or not isinstance(source, Compute) or source.op not in _RULES:
            return 1
        a, b = (self.factor(arg, depth - 1) for arg in (source.left, source.right))
        if source.op is Op.SHL:
            b = 1 << min(max(constant_of(source.right) or 0, 0), MAX_LANES)
        return min(_RULES[source.op](a, b), MAX_LANES)


def _lowest_bit(value: int) -> int:
    value |= MAX_LANES
    return value & -value


_RULES: dict[Op, Callable[[int, int], int]] = {
    **dict.fromkeys([Op.ADD, Op.SUB, Op.MIN, Op.MAX, Op.SELECT], min),
    **dict.fromkeys([Op.MUL, Op.SHL], operator.mul),
    Op.AND: max,
}
