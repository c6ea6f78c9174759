"""The changes to a recipe that a kernel's code makes worth a trial, the likeliest first."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from streamlang.ir import statements as ir
from streamlang.ir.task import Task
from streamlang.ir.types import MAX_LANES, holds_arrays
from streamlang.ir.walk import reaches
from streamlang.passes.narrowing.speculation import narrow_tables
from streamlang.passes.target import Spread

from ..llvm import jit
from .builds import Build
from .recipe import Recipe
from .speculation import with_void_flag

# Where the lanes are predicted to gain this much, scalar code is not worth compiling.
_SURE_SPEEDUP = 6


class Proposal(NamedTuple):
    recipe: Recipe
    change: str


class Proposer:
    """Each proposal changes the recipe that is best by then, which `best` gives with its build."""

    def __init__(
        self, task: Task, best: Callable[[], tuple[Recipe, Build]], checked: bool | None
    ) -> None:
        self._task, self._best, self._checked = task, best, checked

    def _with(self, change: str, **choices: object) -> Proposal:
        return Proposal(self._best()[0]._replace(**choices), change)  # type: ignore[arg-type]

    @property
    def _build(self) -> Build:
        return self._best()[1]

    @property
    def _is_on_lanes(self) -> bool:
        return self._build.mapping.spread is Spread.RECORDS

    def proposals(self, knows_shapes: bool, records: int, is_large: bool) -> Iterator[Proposal]:
        function = self._task.function
        if knows_shapes and reaches(function, ir.For):
            yield self._with(
                "a build for these shapes, with small nests unrolled", specialises=True
            )
        if self._build.gathers and jit.host().has("avx2"):
            yield self._with("the processor's own gathers", hardware_gathers=True)
        yield from self._other_mappings(records)
        if reaches(function, ir.Alloc) and not function.yields and self._checked is not False:
            yield from self._narrowings()
        has_arrays = holds_arrays(self._task.records[0])
        if self._is_on_lanes and self._build.masked_loops and not (has_arrays or function.yields):
            yield self._with("lanes refilled as their loops end", refills=True)
        if not self._is_on_lanes and self._build.parallel_loops:
            yield self._with("loops peeled to align their stores", aligns=True)
        if is_large:
            yield self._with("prefetching", prefetches=True)
        if self._is_on_lanes or self._build.parallel_loops:
            yield from self._lane_counts(records)

    def _other_mappings(self, records: int) -> Iterator[Proposal]:
        task, build = self._task, self._build
        if not self._is_on_lanes:
            if records >= build.lanes:
                yield self._with("a record in each lane", spread=Spread.RECORDS)
        elif holds_arrays(task.records[0]) or build.lanes < _SURE_SPEEDUP * build.slowdown:
            yield self._with("one record after another", spread=Spread.LOOPS)
        if task.function.yields or (not self._is_on_lanes and reaches(task.function, ir.If)):
            change = "one record after another, with selects for short branches"
            yield self._with(change, spread=Spread.LOOPS, branchless=True)

    def _narrowings(self) -> Iterator[Proposal]:
        flagged = with_void_flag(self._task).function
        for bits in 16, 8:
            if narrow_tables(flagged, bits) is not flagged:
                yield self._with(f"tables in {bits} bits", bits=bits)
                if self._best()[0].bits != bits:
                    return

    def _lane_counts(self, records: int) -> Iterator[Proposal]:
        usual = self._build.lanes
        most = min(MAX_LANES, records) if self._is_on_lanes else MAX_LANES
        for counts in (usual // 2, usual // 4), (2 * usual, 4 * usual):
            for lanes in (x for x in counts if 2 <= x <= most):
                yield self._with(f"{lanes} lanes", lanes=lanes)
                if self._build.lanes != lanes:
                    break
            if self._build.lanes != usual:
                return
