"""Lets the nodes that share a record's loops zero its large scratch together.

Each fresh page costs a fault, and for a quadratic table those can be much of what stays serial.
"""

from ...ir.builder import Builder, constant, fresh, i32
from ...ir.ops import Op
from ...ir.statements import Alloc, Call, Const, Function, Operand, Statement, Value
from ...ir.types import I32, I64, scalar_of
from ...ir.walk import Rewriter, walk_with_depth


def share_zeroing(function: Function, block: int) -> Function:
    """Each node takes `block` elements at a time."""
    return _Sharer(function, block).rewrite(function)


class _Sharer(Rewriter):
    def __init__(self, function: Function, block: int) -> None:
        super().__init__()
        self.size = block
        self.once_a_record = {x for x, depth in walk_with_depth(function.body.body) if depth <= 1}

    def visit(self, statement: Statement) -> None:
        if not (isinstance(statement, Alloc) and statement.zeroed and self._is_large(statement)):
            self.copy(statement)
            return
        self.copy(statement, zeroed=False)
        buffer, count = self.new(statement.result), self.new(statement.count)
        blocks = self.op(Op.FLOORDIV, self.op(Op.ADD, count, self.size - 1), self.size)
        args = [i32(0), self.convert(blocks, I32), buffer, count]
        b = Builder(self.position)
        body = b.block(fresh(args), lambda *params: _zero_blocks(b, self.size, *params))
        self.add(Call, args, callee=Function("zero", body, position=self.position), shared=True)

    def _is_large(self, alloc: Alloc) -> bool:
        is_small = isinstance(alloc.count, Const) and alloc.count.value <= self.size
        return alloc in self.once_a_record and not is_small


def _zero_blocks(
    b: Builder, most: int, first: Value, last: Value, buffer: Value, count: Value
) -> None:
    zero = constant(scalar_of(buffer.type), 0)

    def one_block(block: Operand) -> None:
        start = b.op(Op.MUL, b.convert(block, I64), most)
        size = b.convert(b.op(Op.MIN, b.op(Op.SUB, count, start), most), I32)
        part = b.view(buffer, start)
        b.parallel(size, lambda i: b.store(part, i, zero))

    b.count(first, last, (), one_block)
