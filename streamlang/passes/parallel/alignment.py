"""Loop peeling for alignment: a few iterations go first, so that the rest store whole cache lines.

A stencil starts at its second column, so that nearly all its accesses would otherwise span two.
Scratch is aligned. For any other array the guess may be wrong, which costs only time.
"""

from ...analysis.invariance import LoopScope
from ...ir import statements as ir
from ...ir.builder import i32
from ...ir.ops import Op
from ...ir.statements import Function, Operand, Statement, Value
from ...ir.types import I32, scalar_of
from ...ir.walk import Rewriter, contains, definitions


def peel_to_align(function: Function, vector_bytes: int) -> Function:
    return _Peeler(function, vector_bytes).rewrite(function)


class _Peeler(Rewriter):
    def __init__(self, function: Function, vector_bytes: int) -> None:
        super().__init__()
        self.definition, self.vector_bytes = definitions(function.body), vector_bytes

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, ir.Parallel) and (store := _leading_store(statement)):
            self._peel(statement, store)
        else:
            self.copy(statement)

    def _peel(self, loop: ir.Parallel, store: ir.Store) -> None:
        offset = LoopScope(loop).evaluate(self, store.index, i32(0))
        buffer = store.buffer
        while isinstance(view := self.definition.get(buffer), ir.View):
            index, stride = (self.convert(self.new(x), I32) for x in (view.index, view.stride))
            offset, buffer = self.op(Op.ADD, offset, self.op(Op.MUL, index, stride)), view.buffer
        across = self.vector_bytes // scalar_of(buffer.type).size
        count = self.op(Op.MAX, self.new(loop.stop), 0)
        peeled = self.op(Op.MIN, self.op(Op.AND, self.op(Op.NEG, offset), across - 1), count)
        self._piece(loop, i32(0), peeled)
        self._piece(loop, peeled, self.op(Op.SUB, count, peeled))

    def _piece(self, loop: ir.Parallel, first: Operand, count: Operand) -> None:
        body = self.block(
            [Value(I32, "i")], lambda i: self.splice(loop.body, self.op(Op.ADD, i, first))
        )
        self.add(ir.Parallel, [count], [], [body], **loop.attributes)


def _leading_store(loop: ir.Parallel) -> ir.Store | None:
    if loop.results or loop.order < 0 or contains(loop.body, ir.Loop):
        return None
    scope = LoopScope(loop)
    stores = (x for x in loop.body.body if isinstance(x, ir.Store) and x.index.type is I32)
    return next(
        (x for x in stores if scope.is_invariant(x.buffer) and scope.follows_counter(x.index)), None
    )
