"""The cycles of one kernel call: each block's schedule, as often as the run says that it ran."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from streamlang.ir.statements import Function

from ..codegen import operations as code
from ..codegen.operations import Fork, PipelinedLoop, Repeat, Straight
from ..codegen.routines import library_routine
from ..codegen.schedule import unit_cycles
from ..description import Core
from ..profile.counting import Counts
from .overlays import Overlays

PRIMING, MISSES, OVERLAYS = "priming and draining loops", "branch misses", "loading code"
CACHE_MISSES = "cache misses"
# What the stepper, which knows no memory but the nearest, does not see.
UNSTEPPED = (OVERLAYS, CACHE_MISSES)


@dataclass
class Tally:
    limits: Counter[str] = field(default_factory=Counter)  # cycles, by what they went on
    units: Counter[str] = field(default_factory=Counter)  # the cycles that each kind was busy
    traffic: Counter[str] = field(default_factory=Counter)  # bytes, by memory
    routines: Counter[str] = field(default_factory=Counter)  # how often each ran

    @property
    def cycles(self) -> int:
        return self.limits.total()

    def copy(self) -> "Tally":
        return Tally(**{name: own.copy() for name, own in vars(self).items()})

    def add(self, other: "Tally", times: int = 1) -> None:
        for name, own in vars(self).items():
            for key, count in getattr(other, name).items():
                own[key] += times * count


class Timer:
    def __init__(self, core: Core, program: code.Program, entries: Sequence[Function]) -> None:
        self.core, self.program, self.entries = core, program, entries
        own = {x: body for x, body in program.items() if not library_routine(core, x)}
        self.items = {function: code.items_of(body) for function, body in own.items()}
        self.code_size = code.code_size(program, [item for x in entries for item in program[x]])
        self._once: dict[Straight, Tally] = {}
        fits = self.code_size <= core.code_store
        self._overlays = None if fits else Overlays(program, entries, core.code_store)

    def tally(self, counts: Counts) -> Tally:
        total = Tally()
        for items in self.items.values():
            total.add(self.of_items(items, counts))
        if self._overlays:
            total.limits[OVERLAYS] = self._overlays.loaded(counts) * self.core.code_load_cycles
        return total

    def of_items(self, items: Iterable[code.Item], counts: Counts) -> Tally:
        """Without what they hold or call."""
        total, misses = Tally(), 0
        for item in items:
            if isinstance(item, Straight) and (times := counts.times(item.site)):
                total.add(self._one_pass(item), times)
            if isinstance(item, PipelinedLoop):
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
            usages = [operation.usage for operation in block.operations]
            for usage in (usage for usage in usages if usage.is_routine):
                once.limits[f"the {usage.name} routine"] += 1 + usage.stall
            once.limits[block.schedule.limit] += block.schedule.interval - once.cycles
            once.units = unit_cycles(usages)
            for touch in block.touches:
                if touch.memory:
                    once.traffic[touch.memory] += touch.bytes
            once.limits[CACHE_MISSES] = round(sum(map(self._missed, block.touches)))
        return self._once[block]

    def _missed(self, touch: code.Touch) -> float:
        if not touch.memory or (touch.address and touch.address.stride == 0):
            return 0
        memory = self.core.memories[touch.memory]
        each = memory.ordered_miss_cycles if touch.is_ordered else memory.miss_cycles
        return each * touch.bytes / memory.granule


def fork_misses(core: Core, held: int, failed: int) -> int:
    return min(held, failed) if core.learns_branches else failed
