"""Chooses what to lay over the lanes for each batch of a task. Every backend asks here."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from streamlang.analysis.cost import count_work
from streamlang.ir.task import Task
from streamlang.passes.target import LaneMapping, Spread
from streamlang.runtime.columns import Column, NDArray

from .batches import are_long, are_regular, slides, sort_by_size
from .convention import PLAIN, Convention

WARP = 32
RECORDS, LOOPS = LaneMapping(Spread.RECORDS), LaneMapping(Spread.LOOPS)
SMALL_CODE = 24 << 10


class Lanes(NamedTuple):
    """A machine's lanes, as far as they bear on the choice."""

    width: int | None = None  # unless it depends on the kernel's types
    fewest_records: int = 4  # that are worth a lane each, where loops could fill the lanes instead
    suit_long_records: bool = False  # or do those go one at a time, with their loops in the lanes
    are_threads: bool = False  # then a kernel that asks for no lanes still has a record in each


GPU_THREADS = Lanes(WARP, are_threads=True)


class Compiled(Protocol):
    """What is known of a build once it has been made."""

    lanes: int
    slowdown: float  # the time of a step of all the lanes, in steps of scalar code
    parallel_depth: int
    size: int


class Choice(NamedTuple):
    mapping: LaneMapping
    convention: Convention = PLAIN
    order: NDArray | None = None  # in which to take the records


class Mapper:
    def __init__(self, task: Task, lanes: Lanes) -> None:
        self.lanes = lanes
        self.parallel_share = count_work(task.function).parallel_share
        self.loops_fill_lanes = self.parallel_share > 0.5
        wants_no_lanes = task.function.hints.lanes == 1
        if lanes.are_threads:
            self.is_serial = task.serial or (wants_no_lanes and self.loops_fill_lanes)
        else:
            self.is_serial = task.serial or wants_no_lanes or lanes.width == 1

    def choose(self, batches: Sequence[Column] | None = None) -> LaneMapping:
        """From the shapes alone. Given no batches, it is for a long stream of small records."""
        return LOOPS if self.is_serial or (batches and self._suit_loops(batches)) else RECORDS

    def over_records(self, batches: Sequence[Column]) -> LaneMapping:
        """For one call. Of two streams, the second takes the lanes unless the first fills more."""
        is_short = len(batches[-1]) < min(len(batches[0]), self.lanes.width or 0)
        return LaneMapping(Spread.RECORDS, side=0) if is_short else RECORDS

    def _suit_loops(self, batches: Sequence[Column]) -> bool:
        return self.loops_fill_lanes and (
            max(map(len, batches)) < self.lanes.fewest_records
            or (not self.lanes.suit_long_records and are_long(batches[-1]))
        )

    def weigh(
        self,
        batches: Sequence[Column],
        compiled: Callable[[LaneMapping], Compiled],
        spread: Spread | None = None,
    ) -> Choice:
        """`choose`, bettered by how well the builds use their lanes. A `spread` given is kept."""
        if spread and spread is not Spread.RECORDS:
            return Choice(LaneMapping(spread))
        if len(batches) == 1 and (spread or not self.is_serial) and slides(batches[0]):
            return Choice(RECORDS, Convention(sliding=True))
        if not spread and self.choose(batches) == LOOPS:
            return Choice(LOOPS)
        mapping, build = RECORDS, compiled(RECORDS)
        loops_are_open = self.loops_fill_lanes and not spread
        if len(batches) == 1 and not loops_are_open and suit_a_regular_build(batches[0], build):
            return Choice(RECORDS, Convention(regular=True))
        order, busy = sort_by_size(batches[-1], build.lanes)
        speedup = busy / build.slowdown
        wasteful = speedup < build.lanes / 5  # by idle lanes, or by gathers
        if len(batches) == 2 and len(batches[0]) > 1 and wasteful:
            other = compiled(flipped := LaneMapping(Spread.RECORDS, side=0))
            other_order, other_busy = sort_by_size(batches[0], other.lanes)
            if other_busy / other.slowdown > speedup:
                mapping, build, order = flipped, other, other_order
                speedup = other_busy / other.slowdown
        if not spread and len(batches[-1]):
            if loops_are_open and (wasteful or busy < build.lanes / 2):
                return Choice(LOOPS)
            if speedup < 0.7 or (build.parallel_depth and busy < build.lanes / 4):
                return Choice(LOOPS)
        return Choice(mapping, order=order)


def suit_a_regular_build(batch: Column, ragged: Compiled) -> bool:
    """Large code takes long to compile again, and spends little of its time on raggedness."""
    return ragged.size <= SMALL_CODE and ragged.slowdown < ragged.lanes and are_regular(batch)
