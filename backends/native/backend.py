"""Runs a task on the host, choosing for each batch what to lay over the lanes."""

import contextlib
import math
import time
from collections.abc import Sequence
from typing import Any

from streamlang.errors import KernelError
from streamlang.ir.task import Task
from streamlang.ir.types import holds_arrays
from streamlang.passes.target import Spread, Variant
from streamlang.passes.weights import Work, count_work
from streamlang.plan.costs import Grain
from streamlang.runtime.backend import Cancellation, Options
from streamlang.runtime.columns import Column, NDArray, concatenate
from streamlang.runtime.limits import available_cores

from ..llvm import jit
from .builds import Build, listing
from .launch import Launcher, Unsuitable
from .ordering import are_few_or_long, slides, sort_by_size
from .team import NativeTeam

# Ragged records are sorted by size, and yields put back in order, within windows of this many.
_WINDOW = 1 << 16
_MOST_RECORDS = 1 << 30


class Native:
    description = "SIMD code for this machine, through LLVM"
    hosts, grain = 0, Grain(shared_loop=1e-6)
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


class NativeTask:
    def __init__(self, task: Task, options: Options, spread: Spread | None = None) -> None:
        """`spread` fixes the mapping, which is otherwise chosen for each batch."""
        self.task, self.options = task, options
        self.serial = task.serial or task.function.hints.lanes == 1
        self.spread = spread or (Spread.LOOPS if self.serial else None)
        self.compile_seconds = 0.0
        self.parallel_share = count_work(task.function).parallel_share
        self.launch = Launcher(task)
        self.builds: dict[Variant, Build] = {}
        # Where either mapping may suit, only a batch can tell which is worth compiling.
        self.loops_fill_lanes = self.spread is None and self.parallel_share > 0.5
        if not self.loops_fill_lanes:
            self._build(self.spread or Spread.RECORDS)

    def _variant(self, spread: Spread, **settings: Any) -> Variant:
        return Variant(spread, lanes=self.options.lanes, checked=self.options.checked, **settings)

    def _build(self, spread: Spread, **settings: Any) -> Build:
        variant = self._variant(spread, **settings)
        if variant not in self.builds:
            started = time.thread_time()
            with jit.lock:  # so that nodes that need one build at once compile it once
                self.builds[variant] = self.builds.get(variant) or Build(self.task, variant)
            self.compile_seconds += time.thread_time() - started
        return self.builds[variant]

    def team(self) -> NativeTeam:
        return NativeTeam(lambda: self._build(Spread.LOOPS, shared=True), self.launch, self)

    def listing(self, kind: str) -> str | None:
        titles = {Spread.RECORDS: "a record in each lane"}
        if self.serial:
            titles = {Spread.LOOPS: "one record after another"}
        elif self.parallel_share:
            titles[Spread.LOOPS] = "sl.parallel loops over the lanes"
        comment = ";" if kind == "llvm" else "#"
        sections = []
        for spread, title in titles.items():
            text = listing(self.task, self._variant(spread), jit.host(), kind)
            if text is None:
                return None
            sections.append(f"{comment} {self.task.function.name}: {title}\n{text}")
        return "\n".join(sections)

    def __call__(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        first, *others = batches
        is_sorted = holds_arrays(self.task.records[0]) and not slides(first)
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
        """Vector code only says that something went wrong. Halving the batch finds where."""
        build, order = self._choose(batches)
        try:
            return self.launch(build, batches, order, fixed, cancellation)
        except Unsuitable:
            pass
        for side, batch in enumerate(batches):
            if len(batch) > 1:
                halves = range(0, len(batch), (len(batch) + 1) // 2)
                return self._in_parts(batches, side, halves, fixed, cancellation)
        if build.variant.spread is Spread.RECORDS:
            with contextlib.suppress(Unsuitable):
                return self.launch(self._build(Spread.LOOPS), batches, None, fixed, cancellation)
        return self.launch(self._build(Spread.NOTHING), batches, None, fixed, cancellation)

    def _choose(self, batches: Sequence[Column]) -> tuple[Build, NDArray | None]:
        if self.spread not in (None, Spread.RECORDS):
            return self._build(self.spread), None
        if len(batches) == 1 and slides(batches[0]):
            return self._build(Spread.RECORDS, sliding=True), None
        if self.loops_fill_lanes and are_few_or_long(batches):
            return self._build(Spread.LOOPS), None
        build = self._build(Spread.RECORDS)
        order, busy = sort_by_size(batches[-1], build.lanes)
        speedup = busy / build.slowdown
        wasteful = speedup < build.lanes / 5  # by idle lanes, or by gathers
        if len(batches) == 2 and len(batches[0]) > 1 and wasteful:
            other = self._build(Spread.RECORDS, side=0)
            other_order, other_busy = sort_by_size(batches[0], other.lanes)
            if other_busy / other.slowdown > speedup:
                build, order, speedup = other, other_order, other_busy / other.slowdown
        if self.spread is None and len(batches[-1]):
            if self.loops_fill_lanes and (wasteful or busy < build.lanes / 2):
                return self._build(Spread.LOOPS), None
            if speedup < 0.7:
                return self._build(Spread.LOOPS), None
        return build, order
