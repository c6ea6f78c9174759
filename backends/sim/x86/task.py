"""A task on a simulated x86-64 core: `native`'s builds, and its trials in simulated time."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from streamlang.ir.task import Task
from streamlang.passes.target import LaneMapping, Spread
from streamlang.runtime.backend import Cancellation, Options
from streamlang.runtime.columns import Column, NDArray

from ...common.convention import Role, Variant
from ...common.memory import address_of
from ...llvm import jit
from ...llvm.abi import PAGE, Slot, Status
from ...native import builds
from ...native.execution import Execution
from ...native.recipe import Recipe
from ...native.search import Search
from ...native.trial import Run, Trial
from ...native.tuner import REPEATED_SECONDS, Kind, is_tunable
from ...native.variants import Variants
from ...native.ways import Ways
from ..timing.timer import Tally
from . import timing
from .description import LINE, X86Machine
from .listing import format_blocks
from .tracing import TracedCode

_SORTING, _FRESH_PAGES = "sorting records", "fresh pages"
_LARGEST_REUSED = 32 << 20  # bytes; the C library maps a larger block afresh each time


class TracedCost(NamedTuple):
    build: "TracedBuild"
    timed: timing.Timed

    @property
    def tally(self) -> Tally:
        return self.timed.tally

    @property
    def records_at_once(self) -> int:
        return self.build.lanes if self.build.mapping.spread is Spread.RECORDS else 1


@lru_cache(maxsize=64)
def _loaded(listing: bytes) -> tuple[TracedCode, int]:
    return TracedCode(listing.decode()), len(jit.assembled(listing.decode(), jit.host()))


class TracedBuild(builds.Build):
    """Each call that ends well adds its cost to `costs`."""

    form = "traced"

    def __init__(
        self, machine: X86Machine, costs: list[TracedCost], task: Task, variant: Variant
    ) -> None:
        self._machine, self._costs, self.variant = machine, costs, variant
        super().__init__(task, variant, machine.cpu)

    def _generate(self, text: str, vectorises: bool) -> bytes:
        return jit.assembly(text, self.cpu, vectorises).encode()

    def _load(self, code: bytes) -> None:
        self.code, self.size = _loaded(code)

    def call(
        self, arguments: Sequence[int | NDArray], context: Any, cancellation: Cancellation
    ) -> int:
        machine, roles = self._machine, [x.role for x in self.signature.parameters]
        outputs = {k for k, role in enumerate(roles) if role in (Role.OUT, Role.SOURCES)}
        # Only this code takes another path for another alignment, and runs are to repeat.
        moved = {k: _as_malloc_aligns(arguments[k]) for k in outputs if self.variant.tuning.aligns}
        given = [moved.get(k, x) for k, x in enumerate(arguments)]
        status, trace = timing.run(machine, self.code, given, context, cancellation)
        for k, twin in moved.items():
            np.copyto(np.asarray(arguments[k]), twin)
        if status == Status.DONE:
            arrays = [
                (x, role) for x, role in zip(given, roles, strict=True) if not isinstance(x, int)
            ]
            timed = timing.timed(machine, self.code, trace, self._memories(arrays, context))
            records = [x for x in given if isinstance(x, int)]
            self._add_runtime(timed.tally, records, [given[k] for k in sorted(outputs)], context)
            self._costs.append(TracedCost(self, timed))
        return status

    def _memories(self, arrays: list[tuple[NDArray, Role]], context: Any) -> list[timing.Memory]:
        """Records start in memory. Scratch, and tables as far as they fit, in the last cache."""
        room = [*self._machine.memories.values()][-2].bytes
        tables = sum(array.nbytes for array, role in arrays if role is Role.FIXED)
        share = min(room / max(tables, 1), 1)
        scratch = range(context[Slot.SCRATCH_START], context[Slot.SCRATCH_END])
        return [
            timing.Memory(scratch, room, is_aligned=True),
            *(timing.memory_of(x, round(x.nbytes * share) * (k is Role.FIXED)) for x, k in arrays),
        ]

    def _add_runtime(
        self, tally: Tally, counts: list[int], outputs: list[Any], context: Any
    ) -> None:
        """What the runtime and the system do for a call, as it grows with the records."""
        signature, taken = self.signature, context[Slot.CURSORS :: 2]
        ordered = counts[signature.side] * signature.is_sorted
        ordered += taken[0] * (signature.is_tagged and not signature.yields_in_turn)
        tally.limits[_SORTING] = ordered * self._machine.sort_cycles
        for array, (dtype, cursor) in zip(outputs, signature.outputs, strict=True):
            grows = cursor or signature.task.function.yields
            size = dtype.itemsize * (taken[cursor] if grows else len(array))
            if size >= _LARGEST_REUSED:
                tally.limits[_FRESH_PAGES] += size // PAGE * self._machine.fresh_page_cycles


def _as_malloc_aligns(given: int | NDArray) -> NDArray:
    array = np.asarray(given)
    block = np.empty(array.nbytes + LINE, np.uint8)
    start = (timing.MALLOC - address_of(block)) % LINE
    return block[start : start + array.nbytes].view(array.dtype)


class _SimulatedTrial(Trial):
    """There is no noise, so one slice is run once in each way."""

    def __init__(self, task: "TracedTask", batches: Sequence[Column], seconds: float) -> None:
        super().__init__(batches, seconds)
        self._task, self._best = task, 0.0

    def _seconds(self, run: Run) -> float:
        with self._task.reading() as costs:
            run(self.slices[len(self.slices) // 2])
        return self._task.seconds(costs)

    def hopeless_speedup(self, in_turn: Run) -> None:
        return None

    def speedup(self, usual: Run, other: Run, wanted: float) -> float:
        self._best = self._best or self._seconds(usual)
        speedup = self._best / (seconds := self._seconds(other))
        self._best = seconds if speedup > wanted else self._best
        return speedup


class TracedTask:
    compile_seconds = 0.0  # none of it is simulated

    def __init__(self, machine: X86Machine, task: Task, options: Options) -> None:
        self.machine, self.task, self._options = machine, task, options
        self._costs: list[TracedCost] = []
        self._recipes: dict[Kind, Recipe] = {}
        self._latest: TracedCost | None = None
        self._lock = threading.RLock()

    @cached_property
    def _ways(self) -> Ways:
        compiler = partial(TracedBuild, self.machine, self._costs)
        return Ways(Execution(Variants(self.task, self._options, Recipe(), compiler=compiler)))

    def begin_run(self) -> None:
        """It keeps its recipes, as a task on the real machine does."""

    def team(self) -> None:
        return None

    def listing(self, kind: str) -> str | None:
        variants = self._ways.usual.variants
        build = (
            self._latest.build
            if self._latest
            else variants.build(LaneMapping(variants.spread or Spread.RECORDS))
        )
        assert isinstance(build, TracedBuild)
        if kind != "schedule":
            return builds.listing(self.task, build.variant, build.cpu, kind)
        timed = self._latest.timed if self._latest else None
        return format_blocks(self.machine, self.task.function.name, build.code, timed)

    def __call__(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        return self.simulate(batches, fixed, cancellation)[0]

    @contextmanager
    def reading(self) -> Iterator[list[TracedCost]]:
        """Of the calls that are made meanwhile. It is filled at the end."""
        with self._lock:
            found: list[TracedCost] = []
            self._costs.clear()
            yield found
            found += self._costs

    def seconds(self, costs: Sequence[TracedCost]) -> float:
        return max(sum(cost.tally.cycles for cost in costs), 1) / self.machine.hertz

    def simulate(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> tuple[Column, list[TracedCost]]:
        """As `native` runs a batch once its trials are over."""
        ways = self._ways
        tunes = (
            all(map(len, batches)) and is_tunable(ways.usual.variants) and not self.task.of_streams
        )
        kind = Kind.of(batches, fixed) if tunes else None
        recipe = self._recipes.get(kind, Recipe()) if kind else Recipe()
        with self.reading() as costs:
            output = ways.for_batch(recipe, batches, fixed)(batches, fixed, cancellation)
        if kind and kind not in self._recipes and self.seconds(costs) >= REPEATED_SECONDS:
            trial = _SimulatedTrial(self, batches, self.seconds(costs))
            search = Search(ways, trial, batches, fixed, cancellation)
            self._recipes[kind] = search.verdict(budget=math.inf).recipe
            if self._recipes[kind] != recipe:
                return self.simulate(batches, fixed, cancellation)
        self._latest = max(costs, key=lambda cost: cost.tally.cycles)
        return output, costs
