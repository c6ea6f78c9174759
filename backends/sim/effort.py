"""What one kernel call asks of a machine: its execution, placed, scheduled and timed."""

from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from streamlang.ir.nodes import Operand
from streamlang.passes.target import Spread

from .counting import Counts
from .description import Core
from .execution import Counted, Execution
from .lowering import lower_to_machine
from .placement import Placement, place
from .timing import Tally, Timer


class Effort(NamedTuple):
    core: Core
    code: Counted
    records: int
    counts: Counts
    sizes: Mapping[Operand, int]
    placement: Placement
    timer: Timer
    tally: Tally

    def staged(self, *roles: str, outputs: bool = False) -> int:
        """The bytes in these roles that are copied between a nearer memory and the last."""
        return sum(
            self.sizes[array]
            for array, memory in self.placement.memory_of.items()
            if memory != self.core.home
            and self.code.arrays.all[array].role in roles
            and self.code.arrays.all[array].is_output == outputs
        )


def lay_out(
    core: Core,
    code: Counted,
    sizes: Mapping[Operand, int],
    counts: Counts | None,
    reserved: Mapping[str, int] | None = None,
) -> tuple[Placement, Timer]:
    is_shared = code.variant.spread is not Spread.RECORDS and core.lanes > 1
    placement = place(core, code.arrays, sizes, counts, is_shared, reserved or Counter())
    return placement, _timer(core, code, frozenset(placement.memory_of.items()))


def effort_of(core: Core, code: Counted, run: Execution) -> Effort:
    placement, timer = lay_out(core, code, run.sizes, run.counts)
    tally = timer.tally(run.counts)
    return Effort(core, code, run.records, run.counts, run.sizes, placement, timer, tally)


@lru_cache(maxsize=64)
def _timer(core: Core, code: Counted, memories: frozenset[tuple[Operand, str]]) -> Timer:
    return Timer(core, lower_to_machine(core, code.lowered, code.arrays, dict(memories)))


def placement_by_name(code: Counted, placement: Placement) -> dict[str, str]:
    found: dict[str, dict[str, None]] = {}
    for array, memory in placement.memory_of.items():
        found.setdefault(code.arrays.all[array].name, {})[memory] = None
    return {name: " and ".join(memories) for name, memories in found.items()}
