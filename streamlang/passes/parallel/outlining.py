"""Moves the body of each outermost parallel loop into a function that any node can run.

The loop is cut at the blocks of the language's reduction tree. Each block's totals are kept, and
combined in order afterwards, so the answer does not depend on who ran what.
"""

from collections import Counter
from dataclasses import replace

from ...analysis.alias import aliases_of
from ...analysis.divisibility import Divisibility
from ...analysis.invariance import LoopScope
from ...ir import statements as ir
from ...ir.arithmetic import TREE_BLOCK, identity
from ...ir.builder import fresh, i32, types_of
from ...ir.ops import Op
from ...ir.statements import Const, Function, Operand, Operands, Statement, Value
from ...ir.types import I32, I64, Buffer, scalar_of
from ...ir.walk import Relinker, Rewriter, callees_first, operands_of


def outline_parallel_loops(root: Function) -> Function:
    return callees_first(root, lambda x, done: _Outliner(done, x))


class _Outliner(Relinker):
    def __init__(self, done: dict[Function, Function], function: Function) -> None:
        super().__init__(done)
        self.divisibility, self.aliases = Divisibility(function), aliases_of(function)

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, ir.Parallel):
            self._share(statement)
        else:
            super().visit(statement)

    def _share(self, loop: ir.Parallel) -> None:
        count, *inits = self.all_new(loop.args)
        rounded_down = self.op(Op.FLOORDIV, self.op(Op.NEG, self.op(Op.MAX, count, 0)), TREE_BLOCK)
        blocks = self.op(Op.NEG, rounded_down)
        size = self.convert(blocks, I64)
        totals = [self.value(ir.Alloc, [size], Buffer(scalar_of(init.type))) for init in inits]
        body = loop.body
        used = dict.fromkeys([*operands_of(body.body), *body.results])
        inner = LoopScope(loop).changing
        captured = [x for x in used if isinstance(x, Value) and x not in inner]
        args = [i32(0), blocks, count, *totals, *self.all_new(captured)]
        callee = _outlined(loop, args, captured, self.divisibility.factor(loop.stop))
        callee = replace(callee, params_overlap=self._may_overlap(loop, captured))
        self.add(ir.Call, args, callee=callee, shared=True)

        def combine(block: Operand, *so_far: Operand) -> Operands:
            steps = zip(loop.reducers, so_far, totals, strict=True)
            return [self.op(op, total, self.load(own, block)) for op, total, own in steps]

        self.bind(loop.results, self.count(i32(0), blocks, inits, combine))

    def _may_overlap(self, loop: ir.Parallel, captured: list[Value]) -> bool:
        """Whether the loop may write through one of these buffers what it uses through another."""
        spaces = Counter(self.aliases.space(x) for x in captured if isinstance(x.type, Buffer))
        return any(spaces[x] > 1 for x in self.aliases.spaces_written(loop.body.body))


def _outlined(loop: ir.Parallel, args: Operands, captured: list[Value], factor: int) -> Function:
    """`factor` divides the loop's count."""
    b = Rewriter()
    b.position = loop.position
    types = map(scalar_of, types_of(loop.results))
    blanks = [
        Const(type, identity(op, type)) for op, type in zip(loop.reducers, types, strict=True)
    ]

    def fill(first: Operand, last: Operand, count: Operand, *rest: Operand) -> None:
        b.bind(captured, rest[len(blanks) :])
        count = b.op(Op.AND, count, -factor)  # changes nothing, but tells the vectoriser

        def run(start_block: Operand, blocks: Operand) -> Operands:
            start = b.op(Op.MUL, start_block, TREE_BLOCK)
            most = b.op(Op.MUL, b.op(Op.MIN, blocks, I32.high // TREE_BLOCK), TREE_BLOCK)
            size = b.op(Op.MIN, most, b.op(Op.SUB, count, start))
            body = b.block([Value(I32)], lambda i: b.splice(loop.body, b.op(Op.ADD, start, i)))
            return b.add(
                ir.Parallel, [size, *blanks], types_of(blanks), [body], reducers=loop.reducers
            )

        def one_block(block: Operand) -> None:
            for totals, total in zip(rest, run(block, i32(1)), strict=False):
                b.store(totals, block, total)

        if blanks:
            b.count(first, last, (), one_block)
        else:
            run(first, b.op(Op.SUB, last, first))

    return Function(
        f"{loop.position.kernel}.loop", b.block(fresh(args), fill), position=loop.position
    )
