"""Deals the entries of a fold over the lanes, for the work that depends on the entry alone.

Otherwise every lane repeats that work. Here each lane does it for one entry of a block, and the
results are then broadcast, an entry at a time, to the part that needs the record too.
"""

from collections.abc import Sequence

from ...analysis.alias import aliases_of
from ...analysis.uniformity import Uniformity
from ...ir import statements as ir
from ...ir.builder import i32
from ...ir.operands import Effect
from ...ir.ops import Op
from ...ir.statements import Const, Function, Operand, Operands, Statement, Value
from ...ir.types import I64, Buffer, scalar_of
from ...ir.walk import Rewriter, operands_of, walk

_MOVABLE = Effect.READ | Effect.STOP | Effect.JUMP | Effect.ASSUME


def exchange_entries(function: Function, block: int) -> Function:
    if not any(isinstance(x, ir.For) and x.exchange for x in walk(function.body.body)):
        return function
    return _Exchanger(function, block).rewrite(function)


class _Exchanger(Rewriter):
    def __init__(self, function: Function, block: int) -> None:
        super().__init__()
        self.kinds, self.aliases, self.size = Uniformity(function), aliases_of(function), block
        self.off_the_lanes: list[Statement] | None = None

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, ir.Parallel):
            self.off_the_lanes = self.statements
            self.copy(statement)
            self.off_the_lanes = None
        elif isinstance(statement, ir.For) and statement.exchange and self._suits(statement):
            self._exchange(statement)
        else:
            self.copy(statement)

    def _suits(self, loop: ir.For) -> bool:
        is_plain = loop.step == 1 and not loop.exits and not self.kinds.diverges(loop)
        return is_plain and self.off_the_lanes is not None

    def _entry_only(self, loop: ir.For) -> list[Statement]:
        """The statements of the body that use neither the record nor the state."""
        found, tainted = [], set[Operand](loop.carried)
        for statement in loop.body.body:
            used = list(operands_of([statement]))
            if (
                tainted.isdisjoint(used)
                and not self.kinds.varies(*used, *statement.results)
                and all(map(self._is_movable, walk([statement])))
                and (_is_address(statement) or not _gives_buffer(statement))
            ):
                found.append(statement)
            else:
                tainted.update(statement.results)
        return found

    def _is_movable(self, statement: Statement) -> bool:
        touched = self.aliases.reads(statement) | self.aliases.writes(statement).keys()
        is_movable = statement.has_only(_MOVABLE) or isinstance(statement, ir.Call)
        return is_movable and touched.isdisjoint(self.aliases.written)

    def _exchange(self, loop: ir.For) -> None:
        dealt = self._entry_only(loop)
        # An address is not sent: the rest works it out again.
        rest = [x for x in loop.body.body if x not in dealt or _is_address(x)]
        used = {*operands_of(rest), *loop.body.results}
        sent = [x for s in dealt if not _is_address(s) for x in s.results if x in used]
        if not sent:
            self.copy(loop)
            return
        with self.region(self.off_the_lanes):
            slots = [self._slots(value) for value in sent]
        start, stop, *inits = self.all_new(loop.args)

        def block(first: Operand, *state: Operand) -> Operands:
            count = self.op(Op.MIN, self.op(Op.SUB, stop, first), self.size)

            def deal(lane: Value) -> None:
                self._run(loop, dealt, self.op(Op.ADD, first, lane))
                for own, value in zip(slots, sent, strict=True):
                    self.store(own, lane, self.new(value), i32(self.size))

            def broadcast(lane: Operand, *now: Operand) -> Operands:
                self.bind(sent, [self.load(own, lane, i32(self.size)) for own in slots])
                self.bind(loop.carried, now)
                self._run(loop, rest, self.op(Op.ADD, first, lane))
                return self.all_new(loop.body.results)

            self.parallel(count, deal)
            return self.count(i32(0), count, state, broadcast)

        self.bind(loop.results, self.count(start, stop, inits, block, step=self.size))

    def _slots(self, value: Value) -> Operand:
        type = Buffer(scalar_of(value.type))
        return self.value(ir.Alloc, [Const(I64, self.size)], type, zeroed=False, exchanged=True)

    def _run(self, loop: ir.For, statements: Sequence[Statement], counter: Operand) -> None:
        self.bind([loop.counter], [counter])
        self.copy_unchanged(statements)


def _is_address(statement: Statement) -> bool:
    return isinstance(statement, ir.View | ir.Table)


def _gives_buffer(statement: Statement) -> bool:
    return any(isinstance(result.type, Buffer) for result in statement.results)
