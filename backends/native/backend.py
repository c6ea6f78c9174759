"""Runs a task on the host, a window of records at a time, and finds any that faults."""

import contextlib
import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from streamlang.analysis.cost import Work
from streamlang.errors import KernelError
from streamlang.ir.task import Task
from streamlang.ir.types import holds_arrays
from streamlang.passes.target import LaneMapping, Spread
from streamlang.plan.costs import Fusing, Grain
from streamlang.runtime.backend import Cancellation, Options
from streamlang.runtime.columns import Column, NDArray, concatenate
from streamlang.runtime.limits import available_cores

from ..common.batches import are_regular, slides
from ..common.launch import Deoptimise, Launcher
from ..common.listing import by_mapping
from ..common.mapping import LOOPS
from ..llvm import jit
from .builds import Build, listing
from .reordering import counted_order
from .team import NativeTeam
from .variants import Variants

if TYPE_CHECKING:
    from streamlang.regions.layout import Layout

    from .regions import NativeRegion

# Ragged records are sorted by size, and yields put back in order, within windows of this many.
_WINDOW = 1 << 16
_MOST_RECORDS = 1 << 30


class Native:
    description = "SIMD code for this machine, through LLVM"
    hosts, grain = (
        0,
        Grain(least_seconds=1e-4, shared_loop=1e-6, fusing=Fusing.EVERYTHING, shuffles=True),
    )
    # Rough figures for an AVX2 machine. A program's own first run replaces those of `seconds`.
    seconds_per_batch = 8e-5
    seconds_per_thread = 2e-4
    seconds_per_byte = 4e-10

    def __init__(self) -> None:
        self.default_nodes = self.cores = available_cores()

    def seconds(self, task: Task, work: Work) -> float:
        if task.serial:
            return 1e-9 + 1.5e-10 * work.operations
        return (2e-8 if holds_arrays(task.records[0]) else 1e-9) + 2.5e-11 * work.operations

    def load(self, task: Task, options: Options) -> "NativeTask":
        return NativeTask(task, options)

    def load_region(self, layout: "Layout", options: Options) -> "NativeRegion":
        from .regions import NativeRegion

        return NativeRegion(layout, options)


class NativeTask:
    def __init__(self, task: Task, options: Options, spread: Spread | None = None) -> None:
        """`spread` fixes the mapping, which is otherwise chosen for each batch."""
        self.task, self.variants = task, Variants(task, options, spread)
        self.launch = Launcher(task, counted_order)

    @property
    def compile_seconds(self) -> float:
        return self.variants.compile_seconds

    def team(self) -> NativeTeam:
        build = partial(self.variants.build, LaneMapping(Spread.LOOPS, shared=True))
        return NativeTeam(build, self.launch, self)

    def listing(self, kind: str) -> str | None:
        def form(spread: Spread) -> str | None:
            return listing(self.task, self.variants.variant(LaneMapping(spread)), jit.host(), kind)

        return by_mapping(self.task, self.variants.titles(), ";" if kind == "llvm" else "#", form)

    def __call__(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        def launch(build: Build, batch: Column, order: NDArray | None) -> Column:
            return self.launch(build, [batch], order, fixed, cancellation)

        first, *others = batches
        if len(first) <= _MOST_RECORDS and self.variants.runs_in_turn(batches, launch):
            with contextlib.suppress(Deoptimise):
                return launch(self.variants.build(LOOPS), first, None)
        is_sorted = holds_arrays(self.task.records[0]) and not (slides(first) or are_regular(first))
        in_windows = self.task.tags_outputs or is_sorted
        most = _WINDOW if in_windows and not others else _MOST_RECORDS
        step = max(1, most // max(1, math.prod(map(len, others))))
        return self._in_parts(batches, 0, range(0, len(first) or 1, step), fixed, cancellation)

    def _in_parts(
        self,
        batches: Sequence[Column],
        side: int,
        starts: range,
        fixed: Sequence[Column],
        cancellation: Cancellation,
    ) -> Column:
        outputs = []
        for start in starts:
            part = list(batches)
            part[side] = batches[side][start : start + starts.step]
            try:
                outputs.append(self._run(part, fixed, cancellation))
            except KernelError as error:
                raise error._moved(start * math.prod(map(len, batches[side + 1 :]))) from None
        return concatenate(outputs)

    def _run(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        """Vector code only stops. Halving the batch finds the record, which deoptimises."""
        build, order = self.variants.choose(batches)
        try:
            return self.launch(build, batches, order, fixed, cancellation)
        except Deoptimise:
            pass
        for side, batch in enumerate(batches):
            if len(batch) > 1:
                halves = range(0, len(batch), (len(batch) + 1) // 2)
                return self._in_parts(batches, side, halves, fixed, cancellation)
        build_of = self.variants.build
        if build.mapping.spread is Spread.RECORDS:
            with contextlib.suppress(Deoptimise):
                return self.launch(build_of(LOOPS), batches, None, fixed, cancellation)
        return self.launch(build_of(LaneMapping(Spread.SCALAR)), batches, None, fixed, cancellation)
