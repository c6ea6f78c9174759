"""The cycles of one kernel call: each block's schedule, as often as the run says that it ran."""

from collections import Counter
from dataclasses import dataclass, field

from streamlang.ir.nodes import Function

from .counting import Counts
from .description import Core
from .operations import (
    Body,
    Fork,
    Invoke,
    Pipeline,
    Program,
    Repeat,
    Straight,
    bodies_of,
    code_size,
    items_of,
)
from .schedule import unit_cycles

PRIMING, MISSES, OVERLAYS = "priming and draining loops", "branch misses", "loading code"


@dataclass
class Tally:
    limits: Counter[str] = field(default_factory=Counter)  # cycles, by what they went on
    units: Counter[str] = field(default_factory=Counter)  # the cycles that each kind was busy
    traffic: Counter[str] = field(default_factory=Counter)  # bytes, by memory
    routines: Counter[str] = field(default_factory=Counter)  # how often each ran

    @property
    def cycles(self) -> int:
        return self.limits.total()

    def add(self, other: "Tally", times: int = 1) -> None:
        for name, own in vars(self).items():
            for key, count in getattr(other, name).items():
                own[key] += times * count


class Timer:
    def __init__(self, core: Core, program: Program) -> None:
        self.core, self.program = core, program
        self.items = {function: items_of(body) for function, body in program.items()}
        self.code_size = code_size(program, list(program.values())[-1])
        self._once: dict[Straight, Tally] = {}
        self._sizes: dict[object, int] = {}

    def tally(self, counts: Counts) -> Tally:
        total = Tally()
        for function in self.program:
            total.add(self.of_function(function, counts))
        if self.code_size > self.core.code_store:
            loaded = self._code_loaded(list(self.program.values())[-1], counts, set())
            total.limits[OVERLAYS] = loaded * self.core.code_load_cycles
        return total

    def of_function(self, function: Function, counts: Counts) -> Tally:
        """Without its callees."""
        total, misses = Tally(), 0
        for item in self.items[function]:
            if isinstance(item, Straight) and (times := counts.times(item.site)):
                total.add(self._one_pass(item), times)
            if isinstance(item, Pipeline):
                entries, plan = counts.entries(item.site), item.schedule
                total.limits[PRIMING] += entries * (plan.length - plan.interval)
                misses += entries
            elif isinstance(item, Repeat):
                misses += counts.entries(item.statement)
            elif isinstance(item, Fork):
                misses += fork_misses(self.core, *map(counts.times, item.statement.regions))
        total.limits[MISSES] += misses * self.core.branch_miss
        return total

    def _one_pass(self, block: Straight) -> Tally:
        if block not in self._once:
            once = self._once[block] = Tally(routines=Counter(block.routines))
            once.limits[block.schedule.limit] = block.schedule.interval
            once.units = unit_cycles([operation.usage for operation in block.operations])
            for touch in block.touches:
                if touch.memory:
                    once.traffic[touch.memory] += touch.bytes
        return self._once[block]

    def _code_loaded(self, body: Body, counts: Counts, seen: set[Function]) -> int:
        """A loop or a callee that fits is loaded as it is entered; other code, whenever it runs."""
        total = 0
        for item in body:
            if isinstance(item, Straight):
                fits = isinstance(item, Pipeline) and item.bundles <= self.core.code_store
                loads = counts.entries(item.site) if fits else counts.times(item.site)
                total += loads * item.bundles
            elif isinstance(item, Repeat | Invoke) and self._size(item) <= self.core.code_store:
                total += counts.of(item.statement) * self._size(item)
            elif isinstance(item, Invoke) and (callee := item.statement.callee) not in seen:
                seen.add(callee)
                total += self._code_loaded(self.program[callee], counts, seen)
            else:
                total += sum(self._code_loaded(inner, counts, seen) for inner in bodies_of(item))
        return total

    def _size(self, item: Repeat | Invoke) -> int:
        if item not in self._sizes:
            self._sizes[item] = code_size(self.program, [item])
        return self._sizes[item]


def fork_misses(core: Core, held: int, failed: int) -> int:
    return min(held, failed) if core.learns_branches else failed
