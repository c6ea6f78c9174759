"""The builds of one task by one recipe, made as batches need them."""

import time
from collections.abc import Sequence

from streamlang.ir.task import Task
from streamlang.passes.target import LaneMapping, Spread, Tuning
from streamlang.runtime.backend import Options
from streamlang.runtime.columns import Column, NDArray

from ..common.batches import are_better_in_place, are_few_and_huge, packing, slides
from ..common.convention import PLAIN, Convention, Variant
from ..common.mapping import LOOPS, RECORDS, SMALL_CODE, Lanes, Mapper
from ..llvm import jit
from .builds import Build, Compiler
from .recipe import Recipe


class Variants:
    def __init__(
        self,
        task: Task,
        options: Options,
        recipe: Recipe,
        promised: Convention = PLAIN,
        compiler: Compiler = Build,
    ) -> None:
        """Every batch keeps what is `promised`."""
        assert recipe.spread or not promised.regular  # whose builds take no order
        self.task, self.options, self.mapper = task, options, Mapper(task, Lanes())
        self.spread = recipe.spread or (Spread.LOOPS if self.mapper.is_serial else None)
        self.promised, self.compiler, self.compile_seconds = promised, compiler, 0.0
        self.builds: dict[tuple[LaneMapping, Convention], Build] = {}
        # An author who declares parallel loops, or asks for no lanes, is taken at their word.
        # The loops of a region are the compiler's own, so it is built as `regions.py` builds it.
        has_said = self.mapper.parallel_share or task.function.hints.lanes == 1
        usual = Tuning(options.lanes, auto_parallelise=task.of_streams or not has_said)
        self.tuning = recipe.applied_to(usual)
        # Where either mapping may suit, only a batch can tell which is worth compiling.
        if self.spread or not self.mapper.loops_fill_lanes:
            self.build(LaneMapping(self.spread or Spread.RECORDS))

    def variant(self, mapping: LaneMapping, convention: Convention = PLAIN) -> Variant:
        is_regular = convention.regular or self.promised.regular
        convention = convention._replace(regular=is_regular, known=self.promised.known)
        return Variant(mapping, convention, self.tuning, self.options.checked)

    def build(self, mapping: LaneMapping, convention: Convention = PLAIN) -> Build:
        if (key := (mapping, convention)) not in self.builds:
            started = time.thread_time()
            with jit.lock:  # so that nodes that need one build at once compile it once
                if key not in self.builds:
                    self.builds[key] = self.compiler(self.task, self.variant(*key))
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
        elif (LOOPS, PLAIN) in self.builds:
            titles[Spread.LOOPS] = "one record after another, as some batches have run"
        return titles

    def choose(self, batches: Sequence[Column]) -> tuple[Build, NDArray | None]:
        """The build that keeps most lanes busy, and the order in which it takes the records."""
        if packed := self._for_short_rows(batches):
            return packed, None
        is_sliding = len(batches) == 1 and slides(batches[0])
        if self.spread and self.promised.regular and not is_sliding:
            return self.build(LaneMapping(self.spread)), None
        mapping, convention, order = self.mapper.weigh(batches, self.build, self.spread)
        return self.build(mapping, convention), order

    def _for_short_rows(self, batches: Sequence[Column]) -> Build | None:
        """The build that reads them in place, unless the code is too large to compile again."""
        if len(batches) > 1 or self.mapper.loops_fill_lanes or not (lengths := packing(batches[0])):
            return None
        mapping = LaneMapping(self.spread or Spread.RECORDS)
        if self.build(mapping).size > SMALL_CODE:
            return None
        return self.build(mapping, Convention(regular=True, packed=lengths))

    def convention_of(self, mapping: LaneMapping) -> Convention:
        """Of the build that stands for a mapping: the latest for short rows, if there is one."""
        packed = (x for own, x in reversed(self.builds.copy()) if own == mapping and x.packed)
        return next(packed, PLAIN)

    def runs_in_turn(self, batches: Sequence[Column]) -> bool:
        """Whether a whole batch is best run a record at a time, however well it fills the lanes."""
        batch, *others = batches
        if self._for_short_rows(batches):  # which has a build of its own for that
            return False
        if self.spread:
            return self.spread is Spread.LOOPS and not others
        if others or self.mapper.loops_fill_lanes or slides(batch):
            return False
        build = self.build(RECORDS)
        return are_few_and_huge(batch, build.lanes) or are_better_in_place(
            batch, build.parallel_depth
        )
