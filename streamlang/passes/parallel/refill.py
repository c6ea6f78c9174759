"""Refills lanes: one whose loop has ended takes the next record, and does not wait for the rest.

The loop over records becomes one group of lanes that goes on until no record is left. Its inner
loop runs with no mask, until any lane is done. It is for records that spend their time in one loop
whose count depends on data, and that keep nothing in memory.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...analysis.uniformity import Uniformity
from ...ir import statements as ir
from ...ir.builder import fresh, types_of
from ...ir.operands import Effect
from ...ir.ops import Op
from ...ir.statements import FALSE, TRUE, Const, Function, Operand, Operands, Statement
from ...ir.types import I32, I64, MAX_LANES, Buffer
from ...ir.walk import Rewriter, operands_of, walk

End = Callable[[], Operands]

_IN_REGISTERS = Effect.READ | Effect.STOP | Effect.ASSUME | Effect.JUMP


def refill_lanes(function: Function, longest_test: int) -> Function:
    """A loop's first `longest_test` statements may be run again, if they hold its exits."""
    return _Refiller(Uniformity(function), longest_test).rewrite(function)


class _Record(NamedTuple):
    before: Sequence[Statement]
    loop: ir.Loop
    after: Sequence[Statement]


def _stays_in_registers(statement: Statement) -> bool:
    if isinstance(statement, ir.Call):
        parts = (*statement.args, *statement.results)
        return not (statement.callee.yields or any(isinstance(x.type, Buffer) for x in parts))
    return statement.has_only(_IN_REGISTERS)


class _Refiller(Rewriter):
    def __init__(self, kinds: Uniformity, longest_test: int) -> None:
        super().__init__()
        self.kinds, self.longest_test = kinds, longest_test

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, ir.Parallel) and (record := self._record(statement)):
            self._refill(statement, record)
        else:
            self.copy(statement)

    def _record(self, records: ir.Parallel) -> _Record | None:
        body = records.body.body
        loops = [x for x in body if isinstance(x, ir.Loop) and self.kinds.diverges(x)]
        if len(loops) != 1 or records.results or records.order:
            return None
        (loop,), at = loops, body.index(loops[0])
        later = (x for x in walk(body[at + 1 :]) if not isinstance(x, ir.Store))
        if not all(map(_stays_in_registers, (*walk(body[: at + 1]), *later))):
            return None
        return _Record(body[:at], loop, body[at + 1 :])

    def _refill(self, records: ir.Parallel, record: _Record) -> None:
        before, loop, after = record
        count, taken = self.new(records.stop), self.value(ir.Alloc, [Const(I64, 1)], Buffer(I32))
        used = set(operands_of([loop, *after]))
        made = (records.counter, *(x for statement in before for x in statement.results))
        held = [x for x in made if x in used]
        blanks = list(map(ir.undefined, types_of([*held, *loop.body.params])))

        def begin(number: Operand) -> Operands:
            self.bind([records.counter], [number])
            self.visit_all(before)
            return [TRUE, *self.all_new([*held, *loop.bounds[:1], *loop.inits])]

        def take() -> Operands:
            number = self.value(ir.Claim, [taken], I32)
            is_one = self.op(Op.LT, number, count)
            return self.branch(is_one, lambda: begin(number), lambda: [FALSE, *blanks])

        def finish(state: Operands) -> None:
            self.bind(loop.results, state[bool(loop.bounds) :])
            self.visit_all(after)

        def work(was_busy: Operand, *kept: Operand) -> Operands:
            is_busy, *own = self.branch(was_busy, lambda: [TRUE, *kept], take)
            self.add(ir.Exit, [self.op(Op.NOT, is_busy), is_busy, *own])
            self.bind(held, own[: len(held)])
            is_done, *state = self._until_any_is_done(loop, own[len(held) :])
            self.branch(is_done, lambda: finish(state))
            return [self.op(Op.NOT, is_done), *own[: len(held)], *state]

        def lane(_: Operand) -> None:
            self._while([FALSE, *blanks], work)

        self.parallel(self.op(Op.MIN, count, MAX_LANES), lane)

    def _while(self, inits: Operands, body: Callable[..., Operands]) -> Operands:
        block = self.block(fresh(inits), body)
        return self.add(ir.While, inits, types_of(inits), [block])

    def _until_any_is_done(self, loop: ir.Loop, state: Operands) -> Operands:
        """Gives whether each lane is, and its results if so, or else what it carries."""
        body = loop.body.body
        exits = [k for k, x in enumerate(body[: self.longest_test]) if isinstance(x, ir.Exit)]
        test, rest = body[: exits[-1] + 1 if exits else 0], body[exits[-1] + 1 if exits else 0 :]

        def leave_if_any(outcome: Operands) -> None:
            anyone = self.value(ir.Agree, [self.convert(outcome[0], I32)], I32, op=Op.MAX)
            self.add(ir.Exit, [self.op(Op.NE, anyone, 0), *outcome])

        def iteration(_: Operand, *now: Operand) -> Operands:
            self.bind(loop.body.params, now)
            counter = now[: bool(loop.bounds)]

            def tested() -> Operands:
                return self._flagged(test, counter, lambda: now)

            if isinstance(loop, ir.For):
                ends = (self.new(loop.stop), *counter)[:: 1 if loop.step > 0 else -1]
                leave_if_any(self.branch(self.op(Op.LE, *ends), lambda: [TRUE, *now], tested))
                counter = (
                    self.op(Op.ADD_SAT if abs(loop.step) > 1 else Op.ADD, *counter, loop.step),
                )
            elif test:
                leave_if_any(tested())
            self.visit_all(x for x in test if not isinstance(x, ir.Exit))
            outcome = self._flagged(
                rest, counter, lambda: [*counter, *self.all_new(loop.body.results)]
            )
            if any(isinstance(x, ir.Exit) for x in rest):
                leave_if_any(outcome)
            return outcome

        return self._while([FALSE, *state], iteration)

    def _flagged(self, statements: Sequence[Statement], counter: Operands, end: End) -> Operands:
        """Whether an exit among these is taken, and its values, or else those at the `end`."""
        for done, statement in enumerate(statements, 1):
            if isinstance(statement, ir.Exit):
                return self._either(statement, statements[done:], counter, end)
            self.visit_all([statement])
        return [FALSE, *end()]

    def _either(
        self, exit: ir.Exit, rest: Sequence[Statement], counter: Operands, end: End
    ) -> Operands:
        condition, *values = self.all_new(exit.args)
        return self.branch(
            condition, lambda: [TRUE, *counter, *values], lambda: self._flagged(rest, counter, end)
        )
