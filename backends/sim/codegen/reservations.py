"""Which cycles each unit is taken in. A set of cycles is the bits of an integer."""

from collections.abc import Mapping
from typing import NamedTuple

ISSUE = "issue"
_SHORTEST_ROUTINE = 16  # an instruction that stalls for this long stands for a library's code


class Usage(NamedTuple):
    """What an operation takes. One with no unit and no stall is free."""

    name: str = ""
    unit: str = ""
    latency: int = 0
    interval: int = 0
    stall: int = 0
    # For a call of a routine: the cycles for which that keeps each unit busy.
    work: tuple[tuple[str, int], ...] = ()

    @property
    def is_free(self) -> bool:
        return not (self.unit or self.stall)

    @property
    def is_routine(self) -> bool:
        return self.stall >= _SHORTEST_ROUTINE or bool(self.work)


FREE = Usage()


class Reservations:
    """With a `period`, a cycle stands for all that are a multiple of it apart."""

    def __init__(self, units: Mapping[str, int], period: int = 0) -> None:
        self.period = period
        self.taken = {unit: [0] * count for unit, count in units.items()}

    def _clashes(self, taken: int, length: int) -> int:
        """The cycles from which `length` in a row would meet one that is taken."""
        if self.period:
            taken |= taken << self.period | taken << 2 * self.period
        done = 1
        while done < length:
            step = min(done, length - done)
            taken, done = taken | taken >> step, done + step
        return taken

    def blocked(self, usage: Usage) -> int:
        """The cycles in which an operation cannot issue."""
        any_slot, every_slot, every_unit = 0, -1, -1 if usage.unit else 0
        for taken in self.taken[ISSUE]:
            clashes = self._clashes(taken, 1 + usage.stall)
            any_slot, every_slot = any_slot | clashes, every_slot & clashes
        for taken in self.taken.get(usage.unit, ()):
            every_unit &= self._clashes(taken, usage.interval)
        return every_unit | (any_slot if usage.stall else every_slot)

    def earliest(self, usage: Usage, ready: int) -> int | None:
        if usage.is_free:
            return ready
        free = ~self.blocked(usage)
        if self.period and usage.stall:
            # Just after something else, so as to leave no gap that is too short for its like.
            taken = self._clashes(self.taken[ISSUE][0], 1)
            after = free & (taken << 1 | taken >> (self.period - 1))
            free = after if after & ((1 << self.period) - 1) else free
        free >>= ready % self.period if self.period else ready
        wait = (free & -free).bit_length() - 1
        return None if self.period and wait >= self.period else ready + wait

    def take(self, usage: Usage, cycle: int) -> None:
        if usage.unit:
            self._take_one(usage.unit, self._span(cycle, usage.interval))
        if usage.stall:
            span = self._span(cycle, 1 + usage.stall)
            self.taken[ISSUE] = [taken | span for taken in self.taken[ISSUE]]
        elif usage.unit:
            self._take_one(ISSUE, self._span(cycle, 1))

    def _span(self, cycle: int, length: int) -> int:
        if not self.period:
            return ((1 << length) - 1) << cycle
        span = ((1 << length) - 1) << cycle % self.period
        return (span | span >> self.period) & ((1 << self.period) - 1)

    def _take_one(self, unit: str, span: int) -> None:
        own = self.taken[unit]
        own[next(k for k, taken in enumerate(own) if not taken & span)] |= span
