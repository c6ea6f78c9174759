"""Turns lane IR into the program of one thread: a block of threads is one group of lanes.

A vector becomes the thread's own element, and a uniform value is worked out by every thread. So
all the threads of a block take the same branches, and may meet at a barrier anywhere.
"""

from dataclasses import replace

from streamlang.ir import lane_statements as simd
from streamlang.ir import statements as ir
from streamlang.ir.operands import ADDRESS, COUNT, NUMBER, Effect, operand
from streamlang.ir.ops import Op
from streamlang.ir.statements import Block, Const, Function, Operand, Operands, Statement, Value
from streamlang.ir.types import I32, Vector, one_lane, scalar_of
from streamlang.ir.walk import Rewriter, callees_first


class ThreadNumber(Statement, effects=Effect.NONE):
    """Gives this thread's place in its block."""


class Interleave(Statement, effects=Effect.NONE):
    """Copies this thread's array to its places in interleaved scratch."""

    target: Operand = operand(ADDRESS, Effect.WRITE)
    source: Operand = operand(ADDRESS, Effect.READ)
    count: Operand = operand(COUNT)


class ReduceThreads(Statement, effects=Effect.CONVERGE):
    """Gives the values of each run of `threads` threads, combined by `op`. Floats are halved."""

    value: Operand = operand(NUMBER)
    op: Op
    threads: int


def per_thread(root: Function, threads: int) -> Function:
    return callees_first(root, lambda _, done: _OneThread(done, threads))


def _lanes(vector: Operand) -> int:
    assert isinstance(vector.type, Vector)
    return vector.type.lanes


def _own(value: Value) -> Value:
    return Value(one_lane(value.type), value.name)


class _OneThread(Rewriter):
    def __init__(self, done: dict[Function, Function], threads: int) -> None:
        super().__init__()
        self.done, self.threads = done, threads

    def operands(self, old: Operands) -> tuple[Operand, ...]:
        return tuple(
            Const(x.type.element, x.value)
            if isinstance(x, Const) and isinstance(x.type, Vector)
            else self.new(x)
            for x in old
        )

    def copy_block(self, block: Block) -> Block:
        params = [*map(_own, block.params)]
        copied = self.block(params, lambda *own: self.splice(block, *own))
        return replace(copied, results=self.operands(copied.results))

    def visit(self, statement: Statement) -> None:
        args = self.operands(statement.args)
        match statement:
            case simd.Splat():
                self.bind(statement.results, args)
            case simd.LaneNumbers():
                self.bind(statement.results, [self._number()])
            case simd.ReduceLanes(op=op):
                threads, type = _lanes(statement.vector), statement.result.type
                total = self.value(ReduceThreads, args, type, op=op, threads=threads)
                self.bind(statement.results, [total])
            case simd.VectorLoad():
                # A float reduction's block of terms may be narrower than the block of threads.
                lane = self.op(Op.MOD, self._number(), _lanes(statement.result))
                self._load(statement, args[0], lane, args[1])
            case simd.Gather():
                self._load(statement, *args)
            case simd.VectorStore():
                self._store(statement, args[0], self._number(), *args[1:])
            case simd.Scatter():
                self._store(statement, *args)
            case ir.Store():
                address, index, _, value, when = args
                is_first = self.op(Op.EQ, self._number(), 0)
                self._store(statement, address, index, value, self.op(Op.AND, when, is_first))
            case simd.Transpose():
                self.add(Interleave, args[:3])
            case _:
                self._copy(statement, args)

    def _copy(self, statement: Statement, args: tuple[Operand, ...]) -> None:
        results, regions = tuple(map(_own, statement.results)), self.copy_regions(statement)
        attributes = statement.attributes
        if isinstance(statement, ir.Call):
            attributes = attributes | {"callee": self.done[statement.callee]}
        self.append(type(statement)(args, results, tuple(regions), statement.position, attributes))
        self.bind(statement.results, results)

    def _number(self) -> Operand:
        return self.value(ThreadNumber, [], I32)

    def _load(self, access: ir.Access, address: Operand, index: Operand, mask: Operand) -> None:
        type = scalar_of(address.type)

        def load() -> Operands:
            return self.add(ir.Load, [address, index, ir.NO_EXTENT], [type], space=access.space)

        found = load() if mask == ir.TRUE else self.branch(mask, load, lambda: [ir.undefined(type)])
        self.bind(access.results, found)

    def _store(
        self, access: ir.Access, address: Operand, index: Operand, value: Operand, mask: Operand
    ) -> None:
        self.add(ir.Store, [address, index, ir.NO_EXTENT, value, mask], space=access.space)
