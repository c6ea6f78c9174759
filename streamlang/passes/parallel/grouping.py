"""Reorders a parallel loop so that iterations which take the same way at a costly branch meet.

The branch's condition is first worked out for all of them. Those for which it holds then go first,
so only one group of lanes is mixed. The price is that neighbouring lanes are no longer neighbours.
"""

from ...analysis.uniformity import Uniformity
from ...ir import statements as ir
from ...ir.builder import i32, types_of
from ...ir.operands import Effect
from ...ir.ops import Op
from ...ir.statements import Function, Operand, Operands, Statement, Value
from ...ir.types import BOOL, I32, I64, Buffer
from ...ir.walk import Rewriter, contains, walk

_REPEATABLE = Effect.READ | Effect.STOP | Effect.ASSUME


def group_iterations(function: Function) -> Function:
    return _Grouper(Uniformity(function)).rewrite(function)


class _Grouper(Rewriter):
    def __init__(self, kinds: Uniformity) -> None:
        super().__init__()
        self.kinds = kinds

    def visit(self, statement: Statement) -> None:
        is_free = isinstance(statement, ir.Parallel) and not statement.order
        for number, inner in enumerate(statement.regions[0].body if is_free else ()):
            if isinstance(inner, ir.If) and any(contains(arm, ir.Loop) for arm in inner.regions):
                if self.kinds.diverges(inner):
                    self._group(statement, number, inner.condition)
                    return
            if not all(
                x.has_only(_REPEATABLE) and not isinstance(x, ir.Loop) for x in walk([inner])
            ):
                break
        self.copy(statement)

    def _group(self, loop: Statement, branch: int, condition: Operand) -> None:
        (body,), (count, *inits) = loop.regions, self.all_new(loop.args)
        size = self.convert(self.op(Op.MAX, count, 0), I64)
        holds, order = (self.value(ir.Alloc, [size], Buffer(x), zeroed=False) for x in (BOOL, I32))

        def decide(i: Value) -> None:
            self.bind(body.params, [i])
            self.copy_unchanged(body.body[:branch])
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
        self.bind(
            loop.results, self.add(ir.Parallel, args, types, [sorted_body], **loop.attributes)
        )
