"""Chooses what to lay over the lanes for each batch of one task, and keeps the builds."""

import contextlib
import time
from collections.abc import Callable, Sequence
from typing import Any

from streamlang.analysis.cost import count_work
from streamlang.ir.task import Task
from streamlang.passes.target import Spread, Variant
from streamlang.runtime.backend import Options
from streamlang.runtime.columns import Column, NDArray

from ..common.batches import are_better_in_place, are_few_or_long, are_regular, slides, sort_by_size
from ..common.launch import Unsuitable
from ..llvm import jit
from .builds import Build
from .trial import second_is_quicker, size_class

# Where the lanes are predicted to gain less than this, they are tried against scalar code.
_SURE_SPEEDUP = 2.5
_SMALL_CODE = 24 << 10

Launch = Callable[[Build, Column, NDArray | None], object]


class Mappings:
    def __init__(self, task: Task, options: Options, spread: Spread | None) -> None:
        """`spread` fixes the mapping."""
        self.task, self.options = task, options
        no_lanes = task.function.hints.lanes == 1
        self.serial = task.serial or no_lanes
        self.spread = spread or (Spread.LOOPS if self.serial else None)
        self.compile_seconds = 0.0
        self.builds: dict[Variant, Build] = {}
        self._parallel_share = count_work(task.function).parallel_share
        # An author who declares parallel loops, or asks for no lanes, is taken at their word.
        self._finding = not self._parallel_share and not no_lanes
        self._quicker_in_turn: dict[int, bool] = {}  # what trials have found, by size of record
        # Where either mapping may suit, only a batch can tell which is worth compiling.
        self._loops_fill_lanes = self.spread is None and self._parallel_share > 0.5
        if not self._loops_fill_lanes:
            self.build(self.spread or Spread.RECORDS)

    def variant(self, spread: Spread, **settings: Any) -> Variant:
        settings["finding"] = self._finding
        return Variant(spread, lanes=self.options.lanes, checked=self.options.checked, **settings)

    def build(self, spread: Spread, **settings: Any) -> Build:
        variant = self.variant(spread, **settings)
        if variant not in self.builds:
            started = time.thread_time()
            with jit.lock:  # so that nodes that need one build at once compile it once
                self.builds[variant] = self.builds.get(variant) or Build(self.task, variant)
            self.compile_seconds += time.thread_time() - started
        return self.builds[variant]

    def titles(self) -> dict[Spread, str]:
        """The mappings that are worth showing to an author."""
        if self.serial:
            return {Spread.LOOPS: "one record after another"}
        titles = {Spread.RECORDS: "a record in each lane"}
        if self._parallel_share:
            titles[Spread.LOOPS] = "sl.parallel loops over the lanes"
        elif self.build(Spread.RECORDS).parallel_depth:
            titles[Spread.LOOPS] = "its loops over the lanes, for long or few records"
        return titles

    def runs_in_turn(self, batches: Sequence[Column], launch: Launch) -> bool:
        """Whether a whole batch is best run a record at a time, however well it fills the lanes."""
        (batch, *others), is_open = batches, self.spread is None and not self._loops_fill_lanes
        if others or not is_open or slides(batch):
            return False
        build = self.build(Spread.RECORDS)
        if are_better_in_place(batch, build.parallel_depth):
            return True
        is_doubtful = self.task.tags_outputs or build.lanes < _SURE_SPEEDUP * build.slowdown
        size = size_class(batch, build.lanes) if is_doubtful else None
        if size is not None and size not in self._quicker_in_turn:
            with contextlib.suppress(Unsuitable):
                self._quicker_in_turn[size] = self._try_both(batch, launch)
        return size is not None and self._quicker_in_turn.get(size, False)

    def _try_both(self, batch: Column, launch: Launch) -> bool:
        is_regular = self._suit_a_regular_build(batch)
        on_lanes, in_turn = self.build(Spread.RECORDS, regular=is_regular), self.build(Spread.LOOPS)

        def order(piece: Column) -> NDArray | None:
            return None if is_regular else sort_by_size(piece, on_lanes.lanes)[0]

        return second_is_quicker(
            batch,
            on_lanes.lanes,
            lambda piece: launch(on_lanes, piece, order(piece)),
            lambda piece: launch(in_turn, piece, None),
        )

    def _suit_a_regular_build(self, batch: Column) -> bool:
        """Large code takes long to compile again, and spends little of its time on raggedness."""
        build = self.build(Spread.RECORDS)
        is_light = build.size <= _SMALL_CODE and not self._loops_fill_lanes
        return is_light and build.slowdown < build.lanes and are_regular(batch)

    def choose(self, batches: Sequence[Column]) -> tuple[Build, NDArray | None]:
        """The build that keeps most lanes busy, and the order in which it takes the records."""
        if self.spread not in (None, Spread.RECORDS):
            return self.build(self.spread), None
        if len(batches) == 1 and slides(batches[0]):
            return self.build(Spread.RECORDS, sliding=True), None
        if self._loops_fill_lanes and are_few_or_long(batches):
            return self.build(Spread.LOOPS), None
        build = self.build(Spread.RECORDS)
        if len(batches) == 1 and self._suit_a_regular_build(batches[0]):
            return self.build(Spread.RECORDS, regular=True), None
        order, busy = sort_by_size(batches[-1], build.lanes)
        speedup = busy / build.slowdown
        wasteful = speedup < build.lanes / 5  # by idle lanes, or by gathers
        if len(batches) == 2 and len(batches[0]) > 1 and wasteful:
            other = self.build(Spread.RECORDS, side=0)
            other_order, other_busy = sort_by_size(batches[0], other.lanes)
            if other_busy / other.slowdown > speedup:
                build, order, speedup = other, other_order, other_busy / other.slowdown
        if self.spread is None and len(batches[-1]):
            if self._loops_fill_lanes and (wasteful or busy < build.lanes / 2):
                return self.build(Spread.LOOPS), None
            if speedup < 0.7 or (build.parallel_depth and busy < build.lanes / 4):
                return self.build(Spread.LOOPS), None
        return build, order
