"""Lets the nodes that share a record's loops zero its large scratch together.

Each fresh page costs a fault, and for a quadratic table those can be much of what stays serial.
"""

from ...ir.builder import Builder, constant, fresh, i32
from ...ir.ops import Op
from ...ir.statements import Alloc, Call, Const, Function, Operand, Statement, Value
from ...ir.types import I32, I64, scalar_of
from ...ir.walk import Rewriter, walk_with_depth

_BLOCK = 1 << 18  # elements


def share_zeroing(function: Function) -> Function:
    return _Sharer(function).rewrite(function)


class _Sharer(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.once_a_record = {x for x, depth in walk_with_depth(function.body.body) if depth <= 1}

    def visit(self, statement: Statement) -> None:
        is_zeroed = isinstance(statement, Alloc) and statement.zeroed
        if not is_zeroed or statement not in self.once_a_record or _is_small(statement.args[0]):
            self.copy(statement)
            return
        self.copy(statement, zeroed=False)
        buffer, count = self.new(statement.result), self.new(statement.args[0])
        blocks = self.op(Op.FLOORDIV, self.op(Op.ADD, count, _BLOCK - 1), _BLOCK)
        args = [i32(0), self.convert(blocks, I32), buffer, count]
        b = Builder(self.position)
        body = b.block(fresh(args), lambda *params: _zero_blocks(b, *params))
        self.add(Call, args, callee=Function("zero", body, position=self.position), shared=True)


def _is_small(count: Operand) -> bool:
    return isinstance(count, Const) and count.value <= _BLOCK


def _zero_blocks(b: Builder, first: Value, last: Value, buffer: Value, count: Value) -> None:
    zero = constant(scalar_of(buffer.type), 0)

    def one_block(block: Operand) -> None:
        start = b.op(Op.MUL, b.convert(block, I64), _BLOCK)
        size = b.convert(b.op(Op.MIN, b.op(Op.SUB, count, start), _BLOCK), I32)
        part = b.view(buffer, start)
        b.parallel(size, lambda i: b.store(part, i, zero))

    b.count(first, last, (), one_block)
