"""Further counters for machines whose time depends on what the lanes of a warp do together.

Besides the active lanes and the slowest group of each parallel loop, the addresses of some windows
of consecutive accesses are kept. The windows are a uniform sample of the whole run.
"""

from streamlang.ir import lane_statements as simd
from streamlang.ir import statements as ir
from streamlang.ir.builder import i32
from streamlang.ir.ops import Op
from streamlang.ir.statements import Block, Const, Function, Operand, Statement
from streamlang.ir.types import BOOL, I32, I64, Vector, scalar_of
from streamlang.ir.walk import definitions

from .counting import SPACE, Counter, Counters

WINDOW, WINDOWS = 512, 8  # accesses in a window; windows
_HASH = 0x9E3779B1
_FAR_APART = 1 << 20  # elements; for lanes that have addresses of their own from elsewhere
_TRACED = (simd.VectorLoad, simd.VectorStore, simd.Gather, simd.Scatter)


class Tracers(Counters):
    """A row of the trace is an access's number, from 1, and each lane's offset in bytes, or -1."""

    def __init__(self, root: Function, lanes: int, position: int) -> None:
        self.traced: list[Statement] = []
        self.windows = WINDOWS
        super().__init__(root, lanes, position)

    @property
    def trace_shape(self) -> tuple[int, int]:
        return self.windows * WINDOW, 1 + self.lanes

    def counter(self, function: Function) -> Counter:
        return _Tracer(self, function)


class _Tracer(Counter):
    owner: Tracers

    def __init__(self, owner: Tracers, function: Function) -> None:
        super().__init__(owner)
        self.definition = definitions(function.body)
        self.masks: dict[Block, Operand] = {}
        self.loops: dict[Block, ir.For] = {}

    def entered(self, block: Block, times: Operand | int = 1) -> None:
        super().entered(block, times)
        size = len(block.body)
        self.note("steps", None, size if isinstance(times, int) else self.op(Op.MUL, times, size))
        if block in self.masks:
            self._note_active(block, self.masks[block])

    def copy_block(self, block: Block) -> Block:
        if not (loop := self.loops.get(block)):
            return super().copy_block(block)
        with self.region() as body:
            before = self.note("steps", None, len(block.body))
            inner = super().copy_block(block)
            body += inner.body
            spent = self.op(Op.SUB, self.note("steps", None, 0), before)
            self.note("work", loop, spent)
            self.note("peak", loop, spent, Op.MAX)
        return Block(inner.params, tuple(body), inner.results)

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, ir.If) and (mask := self._voted(statement.condition)):
            self.masks[statement.regions[0]] = mask
        if isinstance(statement, _TRACED):
            self._sample(statement)
        if isinstance(statement, ir.For) and statement.was_parallel and statement.step > 1:
            start, stop = map(self.wide, self.all_new(statement.bounds))
            count = self.op(Op.MAX, self.op(Op.SUB, stop, start), 0)
            self.note("active", statement.body, count)
            self.note("widest", statement, count, Op.MAX)
            self.loops[statement.body] = statement
            super().visit(statement)
            self.note("slowest", statement, self.note("peak", statement, 0, Op.MUL))
            return
        super().visit(statement)
        if isinstance(statement, ir.Exit) and (mask := self._voted(statement.condition)):
            self._note_active(statement, mask)

    def _voted(self, condition: Operand) -> Operand | None:
        source = self.definition.get(condition)
        if isinstance(source, ir.Compute) and source.op is Op.NOT:
            source = self.definition.get(source.left)
        return source.vector if isinstance(source, simd.ReduceLanes) else None

    def _note_active(self, site: object, mask: Operand) -> None:
        ones = self.convert(self.new(mask), I32)
        self.note("active", site, self.value(simd.ReduceLanes, [ones], I32, op=Op.ADD))

    def _sample(self, access: simd.LaneAccess) -> None:
        lanes, mask = self.owner.lanes, self.new(access.mask)
        if mask.type != Vector(BOOL, lanes):
            return
        self.owner.traced.append(access)
        number = self.note("accesses", None)
        window = self.op(Op.FLOORDIV, number, WINDOW)
        # Reservoir sampling: window w takes the place of a kept one with the chance kept / (w + 1).
        random = self.op(Op.AND, self.op(Op.MUL, window, _HASH), 0xFFFFFFFF)
        drawn = self.op(Op.SHR, self.op(Op.MUL, random, self.op(Op.ADD, window, 1)), 32)
        place = self.op(Op.SELECT, self.op(Op.LT, window, self.owner.windows), window, drawn)

        def record() -> None:
            row = self.op(Op.ADD, self.op(Op.MUL, place, WINDOW), self.op(Op.MOD, number, WINDOW))
            trace = self.view(self.counters, self.get(i32(self.owner.slots["trace", None])))
            start = self.view(trace, row, Const(I64, 1 + lanes))
            mark = Const(I64, len(self.owner.traced))
            self.add(ir.Store, [start, i32(0), ir.NO_EXTENT, mark, ir.TRUE], space=SPACE)
            if isinstance(access, simd.Gather | simd.Scatter):
                own = self._spread(self.new(access.offsets))
            else:
                own = self._spread(self._lane_numbers())
            offsets = self.op(Op.ADD, self._offsets(access.buffer), own)
            offsets = self.op(Op.MUL, offsets, scalar_of(access.buffer.type).size)
            kept = self.op(Op.SELECT, mask, offsets, Const(offsets.type, -1))
            args = [self.view(start, i32(1)), kept, Const(mask.type, True)]
            self.add(simd.VectorStore, args, space=SPACE)

        self.branch(self.op(Op.LT, place, self.owner.windows), record)

    def _lane_numbers(self) -> Operand:
        return self.value(simd.LaneNumbers, [], Vector(I32, self.owner.lanes))

    def _spread(self, operand: Operand) -> Operand:
        wide, type = self.wide(operand), Vector(I64, self.owner.lanes)
        return wide if wide.type == type else self.value(simd.Splat, [wide], type)

    def _offsets(self, pointer: Operand) -> Operand:
        """From the start of its array, so that they do not depend on where the host put that."""
        source = self.definition.get(pointer)
        if isinstance(source, simd.Splat):
            return self._offsets(source.scalar)
        if isinstance(source, ir.View):
            index, stride = (self._spread(self.new(arg)) for arg in (source.index, source.stride))
            return self.op(Op.ADD, self._offsets(source.buffer), self.op(Op.MUL, index, stride))
        apart = _FAR_APART if isinstance(pointer.type, Vector) else 0
        return self.op(Op.MUL, self._spread(self._lane_numbers()), apart)
