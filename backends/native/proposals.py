"""The changes to a recipe that a kernel's code and a batch make worth a trial, likeliest first."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from streamlang.ir import statements as ir
from streamlang.ir.task import Task
from streamlang.ir.types import MAX_LANES, holds_arrays
from streamlang.ir.walk import functions_of, reaches, walk
from streamlang.passes.narrowing.speculation import narrow_tables
from streamlang.passes.pipeline import with_results_marked
from streamlang.passes.target import Spread

from ..common.convention import Convention
from ..llvm import jit
from .builds import Build
from .recipe import Recipe
from .speculation import with_void_flag

_SURE_SPEEDUP = 6  # of the lanes, as predicted, beyond which scalar code is not worth compiling
_LIGHT = 16e-9  # seconds for a value, under which it matters what it costs to bring it to the lanes
_CLEARLY, _LEVEL = 1.05, 0.95  # speedups
_FEW_TRIPS = 8
_MANY_GATHERS = 0.15  # their share of the predicted time
_LARGE_TABLE = 1 << 24  # bytes
_CACHED_BYTES = 1 << 19  # of a batch that is not worth prefetching


class Sample(NamedTuple):
    """What is known of the batch."""

    records: int
    bytes: int
    fixed_bytes: int
    seconds_for_a_value: float  # of those in its records
    shapes: Convention  # what it could promise


class Proposal(NamedTuple):
    recipe: Recipe
    change: str
    wanted: float = _CLEARLY  # the speedup for which it is kept


def _has_small_inner_loop(function: ir.Function) -> bool:
    statements = (x for own in functions_of(function) for x in walk(own.body.body))
    return any(isinstance(x, ir.For) and 1 < (x.trips or 0) <= _FEW_TRIPS for x in statements)


class Proposer:
    """Each proposal changes the recipe that is best by then, which `best` gives with its build."""

    def __init__(
        self, task: Task, sample: Sample, best: Callable[[], tuple[Recipe, Build]]
    ) -> None:
        self._task, self._sample, self._best = task, sample, best
        self._is_light = holds_arrays(task.records[0]) and sample.seconds_for_a_value < _LIGHT

    def _with(self, change: str, **choices: Any) -> Proposal:
        return Proposal(self._best()[0]._replace(**choices), change)

    @property
    def _build(self) -> Build:
        return self._best()[1]

    @property
    def _is_on_lanes(self) -> bool:
        return self._build.mapping.spread is Spread.RECORDS

    @property
    def _gathers(self) -> bool:
        return self._build.gather_share > _MANY_GATHERS

    @property
    def _refills(self) -> bool:
        """Whether lanes could be refilled."""
        function, (record,) = self._task.function, self._task.records
        keeps_memory = holds_arrays(record) or function.yields or reaches(function, ir.Alloc)
        return self._is_on_lanes and self._build.masked_loops and not keeps_memory

    def proposals(self, is_checked: bool) -> Iterator[Proposal]:
        """The lanes are mended before they are judged against scalar code, unless few are busy."""
        is_few = self._is_on_lanes and self._sample.records < 2 * self._build.lanes
        if is_few:
            yield self._in_turn()
            yield from self._lane_counts() if self._is_on_lanes else ()
        shapes_come_first = self._is_on_lanes or _has_small_inner_loop(self._task.function)
        if self._refills:
            yield self._with("lanes refilled as their loops end", refills=True)
        elif shapes_come_first:
            yield from self._shapes()
        if self._gathers and jit.host().has("avx2"):
            yield self._with("the processor's own gathers", hardware_gathers=True)
        yield from () if is_few else self._other_mappings()
        yield from () if self._is_on_lanes else self._for_one_record()
        yield from () if shapes_come_first else self._shapes()
        if self._is_on_lanes or self._build.parallel_loops:
            yield from self._narrowings() if is_checked else ()
        yield from () if self._is_on_lanes else self._for_the_caches()
        if (not is_few) if self._is_on_lanes else self._build.parallel_loops:
            yield from self._lane_counts()
        if self._build.jammed_loops:
            yield self._with("unrolled and jammed up to 8 times", most_jammed=8)

    def _in_turn(self, how: str = "", **choices: Any) -> Proposal:
        """A tie goes to scalar code, as a slice that stays in the cache flatters the lanes."""
        proposal = self._with(f"one record after another{how}", spread=Spread.LOOPS, **choices)
        return proposal._replace(wanted=_LEVEL) if self._is_on_lanes else proposal

    def _shapes(self) -> Iterator[Proposal]:
        function, shapes = self._task.function, self._sample.shapes
        has_masks = shapes.regular and self._build.signature.is_sorted
        has_masks |= self._is_on_lanes and not holds_arrays(self._task.records[0])
        is_small = bool(shapes.known) or _has_small_inner_loop(function)
        if (is_small or has_masks) and reaches(function, ir.For):
            yield self._with("a build for these shapes, small nests unrolled", specialises=True)

    def _other_mappings(self) -> Iterator[Proposal]:
        function, build = self._task.function, self._build
        is_doubtful = build.lanes < _SURE_SPEEDUP * build.slowdown or self._refills
        if not self._is_on_lanes:
            if self._sample.records >= build.lanes:
                yield self._with("a record in each lane", spread=Spread.RECORDS)
        elif is_doubtful or self._is_light or function.yields:
            yield self._in_turn()
        if self._is_on_lanes and self._gathers and self._sample.fixed_bytes > _LARGE_TABLE:
            yield self._in_turn(", prefetching from its tables", prefetches=True)
        if function.yields or (not self._is_on_lanes and self._build.scalar_branches):
            yield self._in_turn(", with selects for short branches", branchless=True)

    def _for_one_record(self) -> Iterator[Proposal]:
        function = self._task.function
        if self._build.scalar_stores and not self._build.parallel_loops:
            yield self._with("LLVM's vectoriser for its loops", leans_on_llvm=True)
        if holds_arrays(function.returns) and self._is_light and not function.yields:
            marked = with_results_marked(function).body.body
            if any(isinstance(x, ir.Alloc) and x.returned for x in marked):
                yield self._with("results made in the output", places_results=True)
        if self._build.scalar_stores and self._build.parallel_loops:
            yield self._with("LLVM's vectoriser for the loops that are left", leans_on_llvm=True)

    def _for_the_caches(self) -> Iterator[Proposal]:
        if self._sample.bytes > _CACHED_BYTES and not self._best()[0].prefetches:
            yield self._with("prefetching", prefetches=True)
        if self._build.parallel_loops:
            yield self._with("loops peeled to align their stores", aligns=True)

    def _narrowings(self) -> Iterator[Proposal]:
        if self._task.function.yields or not reaches(self._task.function, ir.Alloc):
            return
        flagged = with_void_flag(self._task).function
        for bits in 16, 8:
            if narrow_tables(flagged, bits) is not flagged:
                yield self._with(f"tables in {bits} bits", bits=bits)
                if self._best()[0].bits != bits:
                    return

    def _lane_counts(self) -> Iterator[Proposal]:
        """More hide the latency of gathers and of chains. Fewer keep scratch in the cache."""
        usual, has_scratch = self._build.lanes, reaches(self._task.function, ir.Alloc)
        most = min(MAX_LANES, self._sample.records) if self._is_on_lanes else MAX_LANES
        more, fewer = (2 * usual, 4 * usual), (usual // 2, usual // 4)
        for counts in (fewer, more) if has_scratch else (more, fewer):
            for lanes in (x for x in counts if 2 <= x <= most):
                yield self._with(f"{lanes} lanes", lanes=lanes)
                if self._build.lanes != lanes:
                    break
            if self._build.lanes != usual:
                return
