"""The audit: runs the scheduled operations cycle by cycle, trusting nothing that the scheduler did.

A result can be read only after its latency, a store is seen only then, and units are counted anew.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from streamlang.ir import statements as ir
from streamlang.ir.statements import Const, Function, Operand, Statement
from streamlang.ir.types import Vector

from ..codegen import operations as code
from ..codegen.operations import Operation, PipelinedLoop, Straight
from ..codegen.reservations import ISSUE, Usage
from ..description import Core
from ..timing.timer import fork_misses
from .meanings import AuditError, Write, blank, value_of, writes_of

Values = dict[Operand, Any]


class _Left(Exception):
    def __init__(self, results: list[Any]) -> None:
        self.results = results


class Stepper:
    def __init__(self, core: Core, program: code.Program, lanes: int, cursors: int) -> None:
        self.core, self.program, self.lanes = core, program, lanes
        self.cursors = [0] * cursors
        self._clock = self._loops_left = 0
        self._arms: dict[code.Fork, list[int]] = defaultdict(lambda: [0, 0])

    @property
    def cycles(self) -> int:
        misses = sum(fork_misses(self.core, *taken) for taken in self._arms.values())
        return self._clock + (misses + self._loops_left) * self.core.branch_miss

    def call(self, function: Function, args: Sequence[Any]) -> list[Any]:
        values: Values = dict(zip(function.body.params, args, strict=True))
        self._body(self.program[function], values)
        return _all(function.body.results, values)

    def _body(self, body: code.Body, values: Values) -> None:
        for item in body:
            match item:
                case PipelinedLoop(site=Statement() as statement):
                    self._pipeline(item, statement, values)
                case Straight():
                    values.update(self._step(item, values, [{}])[0])
                case code.Fork(statement=branch):
                    arm = 0 if _get(branch.condition, values) else 1
                    self._arms[item][arm] += 1
                    self._body(item.arms[arm], values)
                    _bind(branch.results, _all(branch.regions[arm].results, values), values)
                case code.Repeat(statement=loop):
                    _bind(loop.results, self._repeat(item, values), values)
                case code.Leave(statement=exit) if _get(exit.condition, values):
                    raise _Left(_all(exit.values, values))
                case code.Invoke(statement=call):
                    untimed = Stepper(self.core, self.program, self.lanes, 0)
                    runner = untimed if item.is_library else self
                    _bind(call.results, runner.call(call.callee, _all(call.args, values)), values)

    def _repeat(self, item: code.Repeat, values: Values) -> list[Any]:
        loop, state = item.statement, _all(item.statement.inits, values)
        counters = _counters(loop, values) if isinstance(loop, ir.For) else range(1 << 62)
        self._loops_left += bool(counters)
        try:
            for counter in counters:
                _bind(loop.body.params, [counter][: bool(loop.bounds)] + state, values)
                self._body(item.body, values)
                state = _all(loop.body.results, values)
        except _Left as left:
            return left.results
        return state

    def _pipeline(self, block: PipelinedLoop, statement: Statement, values: Values) -> None:
        args = _all(statement.args, values)
        if isinstance(statement, ir.For):
            starts: list[Values] = [{statement.counter: k} for k in _counters(statement, values)]
            _bind(statement.carried, args[2:], starts[0] if starts else {})
            last = self._step(block, values, starts)[-1] if starts else None
            results = [last[x] for x in block.handed_on.values()] if last else args[2:]
            _bind(statement.results, results, values)
        else:
            is_alloc = isinstance(statement, ir.Alloc)
            starts = [{} for _ in range(math.ceil(args[0] / self.lanes) if is_alloc else args[3])]
            self._step(block, values, starts)
            if is_alloc:
                values[statement.result] = value_of(statement, args, self.cursors)
            else:
                _store(writes_of(statement, args))
        self._loops_left += bool(starts)

    def _step(self, block: Straight, outside: Values, iterations: list[Values]) -> list[Values]:
        """Runs a block from its first cycle until its last result has appeared."""
        issues: dict[int, list[tuple[int, Operation]]] = defaultdict(list)
        for number in range(len(iterations)):
            for operation, time in zip(block.operations, block.schedule.times, strict=True):
                issues[number * block.schedule.interval + time].append((number, operation))
        run = _Run(self, block, outside, iterations)
        for cycle in sorted(issues):
            for number, operation in issues[cycle]:
                run.land(cycle)
                run.issue(cycle, number, operation)
        run.land(run.end)
        # A loop ends only when its last iteration has had its whole interval.
        least = len(iterations) * block.schedule.interval if isinstance(block, PipelinedLoop) else 0
        self._clock += max(run.end, least)
        return iterations


class _Run:
    """The state of the processor within one block."""

    def __init__(
        self, stepper: Stepper, block: Straight, outside: Values, iterations: list[Values]
    ) -> None:
        self.stepper, self.outside, self.iterations = stepper, outside, iterations
        self.handed_on = block.handed_on if isinstance(block, PipelinedLoop) else {}
        self.own = {operation.result for operation in block.operations}
        self.landing: dict[int, list[tuple[Values, Operand, Any, list[Write]]]] = defaultdict(list)
        counts = {**stepper.core.units, ISSUE: stepper.core.issue_width}
        self.free_at = {unit: [0] * count for unit, count in counts.items()}
        self.end = 0

    def land(self, cycle: int) -> None:
        """Shows the results that are due by then."""
        while self.landing and (due := min(self.landing)) <= cycle:
            for values, result, value, writes in self.landing.pop(due):
                values[result] = value
                _store(writes)

    def issue(self, cycle: int, number: int, operation: Operation) -> None:
        self._take_units(cycle, operation.usage)
        for operand in operation.reads:
            self._read(number, operand)
        value, writes, statement = None, [], operation.meaning
        if statement:
            args = [self._read(number, arg) for arg in statement.args]
            if operation.guard and not self._read(number, operation.guard):
                value = blank(statement.result.type) if statement.results else None
            elif statement.results:
                value = value_of(statement, args, self.stepper.cursors)
            else:
                writes = writes_of(statement, args)
        lands = cycle + operation.usage.latency
        self.landing[lands].append((self.iterations[number], operation.result, value, writes))
        self.end = max(self.end, lands)

    def _take_units(self, cycle: int, usage: Usage) -> None:
        wanted = [(usage.unit, usage.interval)] * bool(usage.unit)
        slots = len(self.free_at[ISSUE]) if usage.stall else len(wanted)
        for unit, cycles in wanted + [(ISSUE, 1 + usage.stall)] * slots:
            own = self.free_at[unit]
            if (soonest := min(own)) > cycle:
                raise AuditError(f"'{usage.name}' found no {unit} free")
            own[own.index(soonest)] = cycle + cycles
            self.end = max(self.end, cycle + cycles)

    def _read(self, number: int, operand: Operand) -> Any:
        if operand in self.handed_on and number:
            number, operand = number - 1, self.handed_on[operand]
        if operand in self.iterations[number]:
            return self.iterations[number][operand]
        if operand in self.own:
            raise AuditError(f"{operand!r} was read before its latency had passed")
        return _get(operand, self.outside)


def _get(operand: Operand, values: Values) -> Any:
    if not isinstance(operand, Const):
        return values[operand]
    if operand.value is None:
        return blank(operand.type)
    return (
        [operand.value] * operand.type.lanes if isinstance(operand.type, Vector) else operand.value
    )


def _all(operands: Sequence[Operand], values: Values) -> list[Any]:
    return [_get(operand, values) for operand in operands]


def _bind(names: Sequence[Operand], given: Sequence[Any], values: Values) -> None:
    values.update(zip(names, given, strict=True))


def _counters(loop: ir.For, values: Values) -> range:
    start, stop = _all(loop.bounds, values)
    return range(start, stop, loop.step)


def _store(writes: Sequence[Write]) -> None:
    for place, value in writes:
        place.array[place.place()] = value
