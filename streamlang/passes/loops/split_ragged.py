"""Index-set splitting of loops whose bounds vary, so that every `For` left has uniform bounds.

A plain loop is run in *segments*, each to the nearest point where a lane joins or leaves. Within a
segment the counter is uniform and the mask constant, so it costs nothing per iteration. Other
loops become `While` loops that test every lane's counter each time round.
"""

from collections.abc import Callable

from ...analysis.uniformity import ParamKinds, Uniformity
from ...ir.builder import fresh, types_of
from ...ir.ops import Op
from ...ir.statements import Agree, Exit, For, Function, Operand, Operands, Statement, While
from ...ir.types import I32
from ...ir.walk import Rewriter


def split_ragged_loops(function: Function, params: ParamKinds) -> Function:
    return _Segmenter(Uniformity(function, params)).rewrite(function)


class _Segmenter(Rewriter):
    def __init__(self, kinds: Uniformity) -> None:
        super().__init__()
        self.kinds = kinds
        self.counters: dict[Statement, Operand] = {}

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, Exit) and statement in self.counters:
            condition, *values = self.all_new(statement.args)
            self.copy(statement, args=[condition, self.counters[statement], *values])
        elif not isinstance(statement, For) or not self.kinds.varies(*statement.bounds):
            self.copy(statement)
        elif self.kinds.joins_late(statement):
            self._while(statement, self._nearest(statement, self.new(statement.start)), self._join)
        elif self.kinds.varies(statement.start) or statement.exits or abs(statement.step) != 1:
            self._while(statement, self.new(statement.start), self._one_iteration)
        else:
            self._while(statement, self.new(statement.start), self._segment)

    def _while(
        self, loop: For, start: Operand, advance: Callable[[For, Operand, Operands], Operands]
    ) -> None:
        inits = [start, *self.all_new(loop.inits)]

        def body(counter: Operand, *carried: Operand) -> Operands:
            self.add(Exit, [self._reached(loop, counter, self.new(loop.stop)), counter, *carried])
            return advance(loop, counter, carried)

        block = self.block(fresh(loop.body.params), body)
        self.bind(loop.results, self.add(While, inits, types_of(inits), [block])[1:])

    def _reached(self, loop: For, counter: Operand, bound: Operand) -> Operand:
        return self.op(Op.LE, *((bound, counter) if loop.step > 0 else (counter, bound)))

    def _nearest(self, loop: For, bound: Operand) -> Operand:
        return self.value(Agree, [bound], I32, op=Op.MIN if loop.step > 0 else Op.MAX)

    def _one_iteration(self, loop: For, counter: Operand, carried: Operands) -> Operands:
        self.counters |= dict.fromkeys(loop.exits, counter)
        nexts = self.splice(loop.body, counter, *carried)
        return [self.op(Op.ADD if abs(loop.step) == 1 else Op.ADD_SAT, counter, loop.step), *nexts]

    def _run(self, loop: For, start: Operand, stop: Operand, carried: Operands) -> Operands:
        self.copy(loop, args=[start, stop, *carried])
        return self.all_new(loop.results)

    def _segment(self, loop: For, counter: Operand, carried: Operands) -> Operands:
        end = self._nearest(loop, self.new(loop.stop))
        return [end, *self._run(loop, counter, end, carried)]

    def _join(self, loop: For, counter: Operand, carried: Operands) -> Operands:
        start, stop = self.all_new(loop.bounds)
        joined = self._reached(loop, counter, start)
        waits_until = self.op(Op.MIN if loop.step > 0 else Op.MAX, start, stop)
        end = self._nearest(loop, self.op(Op.SELECT, joined, stop, waits_until))
        run = self.branch(joined, lambda: self._run(loop, counter, end, carried), lambda: carried)
        return [end, *run]
