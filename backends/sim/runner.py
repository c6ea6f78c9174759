"""A task on a simulated machine: cuts a batch into strips, and runs and costs each."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Sequence

from streamlang.errors import InputError, KernelError
from streamlang.ir.layout import columns_of
from streamlang.ir.printer import format_function
from streamlang.ir.task import Task
from streamlang.ir.types import Type
from streamlang.passes.driver import is_sorted
from streamlang.passes.notes import format_notes
from streamlang.passes.target import Spread, Target, Variant
from streamlang.passes.weights import count_work
from streamlang.runtime.backend import Cancellation, Options
from streamlang.runtime.columns import Column, concatenate

from ..native.backend import NativeTask
from ..native.launch import Unsuitable
from ..native.ordering import sort_by_size
from .audit import audit
from .description import Machine
from .effort import Effort, effort_of, lay_out
from .execution import Counted, counted, leaf_bytes
from .listing import format_schedule

_LONGEST_STRIP = 1 << 16
_USUAL_LANES = 4  # where the count follows the type


class SimulatedTask:
    compile_seconds = 0.0  # none of it is simulated

    def __init__(self, machine: Machine, task: Task, options: Options) -> None:
        self.machine, self.task, self.options = machine, task, options
        self.lanes = _USUAL_LANES if machine.register_bytes else machine.lanes
        self.is_serial = task.serial or task.function.hints.lanes == 1 or self.lanes == 1
        self.has_parallel_loops = count_work(task.function).parallel_share > 0.5
        self._latest: Effort | None = None

    def code(self, spread: Spread, side: int = -1) -> Counted:
        machine = self.machine
        target = Target(machine.register_bytes or 4 * machine.lanes, min(machine.registers, 32))
        lanes = None if machine.register_bytes else machine.lanes
        return counted(self.task, target, Variant(spread, side, lanes, self.options.checked))

    def team(self) -> None:
        return None

    def listing(self, kind: str) -> str | None:
        latest = self._latest
        code = latest.code if latest else self.code(self._spread(_LONGEST_STRIP))
        if kind == "ir":
            return format_function(code.lowered.function)
        if kind == "notes":
            return format_notes(code.lowered)
        if kind != "schedule":
            return None
        if latest:
            return format_schedule(code, latest.placement, latest.timer, latest.counts)
        sizes = defaultdict(int, code.own_sizes(None))
        return format_schedule(code, *lay_out(self.machine, code, sizes, None), None)

    def __call__(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        return self.simulate(batches, fixed, cancellation)[0]

    def simulate(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> tuple[Column, list[Effort]]:
        """The output, and a kernel call for each strip."""
        first, *others = batches
        step, efforts, outputs = self._strip(batches, fixed), list[Effort](), []
        for start in range(0, len(first) or 1, step):
            try:
                strip = [first[start : start + step], *others]
                outputs.append(self._run(strip, fixed, cancellation, efforts))
            except KernelError as error:
                raise error._moved(start * math.prod(map(len, others))) from None
        return concatenate(outputs), efforts

    def _strip(self, batches: Sequence[Column], fixed: Sequence[Column]) -> int:
        """As many records as the streams' memory holds twice, beside the tables if those fit."""
        machine, pairs = self.machine, math.prod(map(len, batches[1:]))
        holders = (x for x in machine.memories.values() if "stream" in x.holds)
        room = next(holders, machine.memories[machine.home]).bytes
        held = sum(size for column in (*fixed, *batches[1:]) for size in leaf_bytes(column))
        room = room - held if held < room * 7 // 8 else room
        each = _record_bytes(self.task.records[0]) + pairs * (_record_bytes(self.task.output) + 4)
        records = min(room // 2 // max(each, 1), _LONGEST_STRIP // max(pairs, 1))
        if self.is_serial or pairs >= self.lanes:
            return max(records, 1)
        return max(records - records % self.lanes, self.lanes)

    def _spread(self, records: int) -> Spread:
        few = self.has_parallel_loops and records < self.lanes
        return Spread.LOOPS if self.is_serial or few else Spread.RECORDS

    def _run(
        self,
        batches: Sequence[Column],
        fixed: Sequence[Column],
        cancellation: Cancellation,
        efforts: list[Effort],
    ) -> Column:
        spread = self._spread(max(map(len, batches)))
        is_first_longer = len(batches[-1]) < min(len(batches[0]), self.lanes)
        side = 0 if is_first_longer and spread is Spread.RECORDS else -1
        with contextlib.suppress(Unsuitable):
            return self._attempt(self.code(spread, side), batches, fixed, cancellation, efforts)
        # The host names the fault. If there is none, the lanes' scratch was too much for it.
        NativeTask(self.task, self.options)(batches, fixed, cancellation)
        with contextlib.suppress(Unsuitable):
            return self._attempt(self.code(Spread.LOOPS), batches, fixed, cancellation, efforts)
        raise InputError(f"'{self.task.function.name}' needs too much scratch to be simulated")

    def _attempt(
        self,
        code: Counted,
        batches: Sequence[Column],
        fixed: Sequence[Column],
        cancellation: Cancellation,
        efforts: list[Effort],
    ) -> Column:
        order = None
        if is_sorted(self.task, code.variant):
            order, _, _ = sort_by_size(batches[code.variant.side], code.lowered.lanes)
        run = code.run(batches, order, fixed, cancellation)
        effort = self._latest = effort_of(self.machine, code, run)
        if self.machine.audit:
            audit(effort, batches, order, fixed, run.output)
        efforts.append(effort)
        return run.output


def _record_bytes(type: Type) -> int:
    return sum(column.scalar.size for column in columns_of(type) if not column.in_heap)
