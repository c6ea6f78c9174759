"""The builds of one task, made as batches need them, and the trials between them."""

import contextlib
import time
from collections.abc import Callable, Sequence

from streamlang.ir.task import Task
from streamlang.ir.types import holds_arrays
from streamlang.ir.walk import functions_of, walk_with_depth
from streamlang.passes.target import LaneMapping, Spread, Tuning
from streamlang.runtime.backend import Options
from streamlang.runtime.columns import Column, NDArray

from ..common.batches import are_better_in_place, slides, sort_by_size
from ..common.convention import PLAIN, Convention, Variant
from ..common.launch import Deoptimise
from ..common.mapping import LOOPS, RECORDS, Lanes, Mapper, suit_a_regular_build
from ..llvm import jit
from .builds import Build
from .trial import second_is_quicker, size_class

# Where the lanes are predicted to gain less than this, they are tried against scalar code.
_SURE_SPEEDUP = 2.5

Launch = Callable[[Build, Column, NDArray | None], object]


class Variants:
    def __init__(self, task: Task, options: Options, spread: Spread | None) -> None:
        """`spread` fixes the mapping."""
        self.task, self.options, self.mapper = task, options, Mapper(task, Lanes())
        self.spread = spread or (Spread.LOOPS if self.mapper.is_serial else None)
        self.compile_seconds = 0.0
        self.builds: dict[tuple[LaneMapping, Convention], Build] = {}
        # An author who declares parallel loops, or asks for no lanes, is taken at their word.
        has_said = self.mapper.parallel_share or task.function.hints.lanes == 1
        self.tuning = Tuning(options.lanes, auto_parallelise=not has_said)
        # Interleaving may cost more than the lanes gain, if each element is then read only once.
        bodies = (function.body.body for function in functions_of(task.function))
        depth = max((depth for body in bodies for _, depth in walk_with_depth(body)), default=0)
        self._reads_once = depth == 1 and holds_arrays(task.records[0])
        self._quicker_in_turn: dict[int, bool] = {}  # what trials have found, by size of record
        # Where either mapping may suit, only a batch can tell which is worth compiling.
        if self.spread or not self.mapper.loops_fill_lanes:
            self.build(LaneMapping(self.spread or Spread.RECORDS))

    def variant(self, mapping: LaneMapping, convention: Convention = PLAIN) -> Variant:
        return Variant(mapping, convention, self.tuning, self.options.checked)

    def build(self, mapping: LaneMapping, convention: Convention = PLAIN) -> Build:
        if (key := (mapping, convention)) not in self.builds:
            started = time.thread_time()
            with jit.lock:  # so that nodes that need one build at once compile it once
                self.builds[key] = self.builds.get(key) or Build(self.task, self.variant(*key))
            self.compile_seconds += time.thread_time() - started
        return self.builds[key]

    def titles(self) -> dict[Spread, str]:
        """The mappings that are worth showing to an author."""
        if self.mapper.is_serial:
            return {Spread.LOOPS: "one record after another"}
        titles = {Spread.RECORDS: "a record in each lane"}
        if self.mapper.parallel_share:
            titles[Spread.LOOPS] = "sl.parallel loops over the lanes"
        elif self.build(RECORDS).parallel_depth:
            titles[Spread.LOOPS] = "its loops over the lanes, for long or few records"
        return titles

    def choose(self, batches: Sequence[Column]) -> tuple[Build, NDArray | None]:
        """The build that keeps most lanes busy, and the order in which it takes the records."""
        mapping, convention, order = self.mapper.weigh(batches, self.build, self.spread)
        return self.build(mapping, convention), order

    def runs_in_turn(self, batches: Sequence[Column], launch: Launch) -> bool:
        """Whether a whole batch is best run a record at a time, however well it fills the lanes."""
        batch, *others = batches
        if others or self.spread or self.mapper.loops_fill_lanes or slides(batch):
            return False
        build = self.build(RECORDS)
        if are_better_in_place(batch, build.parallel_depth):
            return True
        is_doubtful = self.task.tags_outputs or build.lanes < _SURE_SPEEDUP * build.slowdown
        size = size_class(batch, build.lanes) if is_doubtful or self._reads_once else None
        if size is not None and size not in self._quicker_in_turn:
            with contextlib.suppress(Deoptimise):
                self._quicker_in_turn[size] = self._try_both(batch, launch)
        return size is not None and self._quicker_in_turn.get(size, False)

    def _try_both(self, batch: Column, launch: Launch) -> bool:
        is_regular = suit_a_regular_build(batch, self.build(RECORDS))
        on_lanes, in_turn = self.build(RECORDS, Convention(regular=is_regular)), self.build(LOOPS)

        def order(piece: Column) -> NDArray | None:
            return None if is_regular else sort_by_size(piece, on_lanes.lanes)[0]

        return second_is_quicker(
            batch,
            on_lanes.lanes,
            lambda piece: launch(on_lanes, piece, order(piece)),
            lambda piece: launch(in_turn, piece, None),
        )
