"""Divides and shifts a 64-bit integer as an unsigned one, where it is sure not to be negative.

Before AVX-512, vectors of that width have no signed shift, and making one takes three steps.
"""

from typing import TypeGuard

from ...analysis.inequalities import RewriterWithFacts
from ...ir.ops import Op
from ...ir.statements import Compute, Function, Statement, constant_of
from ...ir.types import I64, U64
from ...ir.walk import walk


def unsign_divisions(function: Function) -> Function:
    if not any(map(_shifts_wide, walk(function.body.body))):
        return function
    return _Unsigner(function).rewrite(function)


def _shifts_wide(statement: Statement) -> TypeGuard[Compute]:
    return (
        isinstance(statement, Compute)
        and statement.op in (Op.FLOORDIV, Op.SHR)
        and statement.result.type is I64
        and (constant_of(statement.right) or 0) > 0
    )


class _Unsigner(RewriterWithFacts):
    def visit(self, statement: Statement) -> None:
        if _shifts_wide(statement) and self.facts.proves(self.facts.exact(statement.left)):
            args = (self.convert(arg, U64) for arg in self.all_new(statement.args))
            self.bind(statement.results, [self.convert(self.op(statement.op, *args), I64)])
        else:
            self.copy(statement)
