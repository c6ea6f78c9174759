"""Divides and shifts a 64-bit integer as an unsigned one, where it is sure not to be negative.

Before AVX-512, vectors of that width have no signed shift, and making one takes three steps.
"""

from ..ir.nodes import Compute, Function, Statement, constant_of
from ..ir.ops import Op
from ..ir.types import I64, U64
from .ranges import RewriterWithFacts


def drop_signs(function: Function) -> Function:
    return _Dropper(function).rewrite(function)


class _Dropper(RewriterWithFacts):
    def visit(self, statement: Statement) -> None:
        if isinstance(statement, Compute) and self._suits(statement):
            args = (self.convert(arg, U64) for arg in self.all_new(statement.args))
            self.bind(statement.results, [self.convert(self.op(statement.op, *args), I64)])
        else:
            self.copy(statement)

    def _suits(self, statement: Compute) -> bool:
        return (
            statement.op in (Op.FLOORDIV, Op.SHR)
            and statement.result.type is I64
            and (constant_of(statement.args[1]) or 0) > 0
            and self.facts.proves(self.facts.exact(statement.args[0]))
        )
