"""Reorders a parallel loop so that iterations which take the same way at a costly branch meet.

The branch's condition is first worked out for all of them. Those for which it holds then go first,
so only one group of lanes is mixed. The price is that neighbouring lanes are no longer neighbours.
"""

from collections.abc import Sequence

from ...analysis.uniformity import Uniformity
from ...ir.builder import Operands, i32, types_of
from ...ir.ops import Op
from ...ir.statements import (
    Alloc,
    AssumeLength,
    Check,
    Compute,
    Function,
    If,
    Load,
    Loop,
    Operand,
    Parallel,
    Statement,
    Table,
    Value,
    View,
)
from ...ir.types import BOOL, I32, I64, Buffer
from ...ir.walk import Rewriter, contains, walk

_REPEATABLE = (Compute, View, Table, Load, Check, AssumeLength, If)


def group_by_path(function: Function) -> Function:
    return _Grouper(Uniformity(function)).rewrite(function)


class _Grouper(Rewriter):
    def __init__(self, kinds: Uniformity) -> None:
        super().__init__()
        self.kinds = kinds

    def visit(self, statement: Statement) -> None:
        body = statement.regions[0].body if isinstance(statement, Parallel) else ()
        for number, inner in enumerate(body):
            if isinstance(inner, If) and any(contains(arm, Loop) for arm in inner.regions):
                if self.kinds.diverges(inner):
                    self._group(statement, body[:number], inner.args[0])
                    return
            if not all(isinstance(x, _REPEATABLE) for x in walk([inner])):
                break
        self.copy(statement)

    def _group(self, loop: Statement, before: Sequence[Statement], condition: Operand) -> None:
        (body,), (count, *inits) = loop.regions, self.all_new(loop.args)
        size = self.convert(self.op(Op.MAX, count, 0), I64)
        holds, order = (self.value(Alloc, [size], Buffer(x), zeroed=False) for x in (BOOL, I32))

        def decide(i: Value) -> None:
            self.bind(body.params, [i])
            self.copy_unchanged(before)
            self.store(holds, i, self.new(condition), count)

        def sort(i: Operand, front: Operand) -> Operands:
            is_first = self.load(holds, i, count)
            back = self.op(Op.SUB, self.op(Op.ADD, self.op(Op.SUB, count, 1), front), i)
            self.store(order, self.op(Op.SELECT, is_first, front, back), i, count)
            return [self.op(Op.ADD, front, self.convert(is_first, I32))]

        self.parallel(count, decide)
        self.count(i32(0), count, [i32(0)], sort)
        sorted_body = self.block(
            [Value(I32)], lambda k: self.splice(body, self.load(order, k, count))
        )
        args, types = [count, *inits], types_of(inits)
        self.bind(loop.results, self.add(Parallel, args, types, [sorted_body], **loop.attributes))
