"""A task on a simulated machine: cuts a batch into strips, and runs and costs each."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from streamlang.errors import InputError, KernelError
from streamlang.ir.layout import columns_of
from streamlang.ir.task import Task
from streamlang.ir.types import MAX_LANES, Type
from streamlang.passes.target import LaneMapping, Spread, Target, Tuning
from streamlang.runtime.backend import Cancellation, Options
from streamlang.runtime.columns import Column, NDArray, Ragged, concatenate, records_in

from ..common.batches import sort_by_size
from ..common.convention import Variant
from ..common.launch import Deoptimise
from ..common.listing import lowered_form
from ..common.mapping import LOOPS, Lanes, Mapper
from ..native.backend import NativeTask
from .audit.check import audit
from .codegen.routines import fused_floats
from .description import WORD, Core, Machine
from .profile.execution import Counted, Execution, counted, leaf_bytes
from .timing.call_cost import CallCost, cost_of, lay_out
from .timing.listing import format_schedule

_LONGEST_STRIP = 1 << 16


class SimulatedTask:
    compile_seconds = 0.0  # none of it is simulated
    traces = False  # whether the lanes' addresses are sampled

    def __init__(self, machine: Machine, task: Task, options: Options) -> None:
        self.machine, self.task, self.options = machine, task, options
        self.core: Core = machine
        self._latest: CallCost | None = None

    @property
    def lanes(self) -> int:
        return self.core.lanes

    @cached_property
    def mapper(self) -> Mapper:
        if self.core.register_bytes:
            return Mapper(self.task, Lanes(self.lanes, max(self.lanes, Lanes().fewest_records)))
        return Mapper(self.task, Lanes(self.lanes, self.lanes, suit_long_records=True))

    def mapping(self, batches: Sequence[Column] | None = None) -> LaneMapping:
        return self.mapper.choose(batches)

    def tuning(self, core: Core) -> Tuning:
        lanes = None if core.register_bytes and core.lanes > 1 else core.lanes
        return Tuning(
            lanes, keeps_library=core.library_math, auto_parallelise=core.auto_parallelise
        )

    def code(self, mapping: LaneMapping, core: Core | None = None) -> Counted:
        core = core or self.core
        registers = min(core.named_registers or core.registers, 32) if core.lanes > 1 else 0
        target = Target(
            core.register_bytes or WORD * core.lanes, registers, fused=fused_floats(core)
        )
        variant = Variant(mapping, tuning=self.tuning(core), checked=self.options.checked)
        code = counted(self.task, target, variant, self.traces)
        in_a_lane = WORD // max(code.lowered.working_size, core.narrowest)
        if in_a_lane > 1 and core.lanes > 1 and not core.register_bytes:
            packed = variant.tuning._replace(lanes=min(core.lanes * in_a_lane, MAX_LANES))
            return counted(self.task, target, variant._replace(tuning=packed), self.traces)
        return code

    def begin_run(self) -> None:
        """Forgets what was assumed from the data of earlier runs."""

    def team(self) -> None:
        return None

    def listing(self, kind: str) -> str | None:
        latest = self._latest
        code = latest.code if latest else self.code(self.mapping())
        if kind != "schedule":
            return lowered_form(code.lowered, kind)
        if latest:
            return format_schedule(code, latest.placement, latest.timer, latest.counts)
        sizes = defaultdict(int, code.own_sizes())
        return format_schedule(code, *lay_out(self.core, code, sizes, None), None)

    def __call__(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        return self.simulate(batches, fixed, cancellation)[0]

    def simulate(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> tuple[Column, list[CallCost]]:
        """The output, and a kernel call for each strip."""
        first, *others = batches
        step, spread = self.strip(batches, fixed), self.mapping(batches).spread
        starts: Sequence[int] = range(0, len(first) or 1, step)
        copies = None
        if step == 1 and isinstance(first, Ragged) and not others and not self.task.function.yields:
            starts, copies = _distinct(first)
        costs, outputs = list[CallCost](), []
        for start in starts:
            try:
                strip = [first[start : start + step], *others]
                output, cost = self._run(strip, spread, fixed, cancellation)
            except KernelError as error:
                raise error._moved(start * records_in(others)) from None
            outputs.append(output)
            costs.append(cost)
            self._latest = cost
        if copies is None:
            return concatenate(outputs), costs
        return concatenate(outputs)[copies], [costs[k] for k in copies.tolist()]

    def strip(self, batches: Sequence[Column], fixed: Sequence[Column]) -> int:
        """As many records as the streams' memory holds twice, beside the tables if those fit."""
        if self.mapper.loops_fill_lanes and self.mapping(batches) == LOOPS:
            return 1
        core, pairs = self.core, records_in(batches[1:])
        room = stream_memory(core)
        held = sum(size for column in (*fixed, *batches[1:]) for size in leaf_bytes(column))
        room = room - held if held < room * 7 // 8 else room
        each = _record_bytes(self.task.records[0]) + pairs * (_record_bytes(self.task.output) + 4)
        if core.lanes == 1 or core.register_bytes:  # these copy a record's arrays in with it
            each += sum(leaf_bytes(batches[0])) // max(len(batches[0]), 1)
        records = min(room // 2 // max(each, 1), _LONGEST_STRIP // max(pairs, 1))
        if self.mapper.is_serial or pairs >= self.lanes:
            return max(records, 1)
        return max(records - records % self.lanes, self.lanes)

    def _run(
        self,
        batches: Sequence[Column],
        spread: Spread,
        fixed: Sequence[Column],
        cancellation: Cancellation,
    ) -> tuple[Column, CallCost]:
        mapping = self.mapper.over_records(batches) if spread is Spread.RECORDS else LOOPS
        with contextlib.suppress(Deoptimise):
            return self._attempt(self.code(mapping), batches, fixed, cancellation)
        # The host reports the fault. If there is none, the lanes' scratch was too much for it.
        NativeTask(self.task, self.options)(batches, fixed, cancellation)
        with contextlib.suppress(Deoptimise):
            return self._attempt(self.code(LOOPS), batches, fixed, cancellation)
        raise InputError(f"'{self.task.function.name}' needs too much scratch to be simulated")

    def _attempt(
        self,
        code: Counted,
        batches: Sequence[Column],
        fixed: Sequence[Column],
        cancellation: Cancellation,
    ) -> tuple[Column, CallCost]:
        order = None
        if code.signature.is_sorted:
            order, _ = sort_by_size(batches[code.signature.side], code.lowered.lanes)
        return self.execute(code, batches, order, fixed, cancellation)

    def execute(
        self,
        code: Counted,
        batches: Sequence[Column],
        order: NDArray | None,
        fixed: Sequence[Column],
        cancellation: Cancellation,
    ) -> tuple[Column, CallCost]:
        run = code.run(batches, order, fixed, cancellation)
        cost = self.cost(code, run)
        if self.machine.audit:
            audit(cost, batches, order, fixed, run.output)
        return run.output, cost

    def cost(self, code: Counted, run: Execution) -> CallCost:
        return cost_of(self.core, code, run)


def stream_memory(core: Core) -> int:
    """The bytes that one node has for streams, in the nearest memory that holds them."""
    holders = (x for x in core.memories.values() if "stream" in x.holds)
    memory = next(holders, core.memories[core.home])
    return memory.bytes // memory.sharers // (1 + ("code" in memory.holds))


def _distinct(records: Ragged) -> tuple[Sequence[int], NDArray | None]:
    """Where each record first comes, and which of those each is. A repeat is the same memory."""
    places = np.stack([records._starts, *records._shape], axis=1)
    _, firsts, kinds = np.unique(places, axis=0, return_index=True, return_inverse=True)
    if len(firsts) == len(records):
        return range(len(records) or 1), None
    return np.sort(firsts).tolist(), np.argsort(np.argsort(firsts))[kinds.ravel()]


def _record_bytes(type: Type) -> int:
    return sum(column.scalar.size for column in columns_of(type) if not column.in_heap)
