"""The changes to a recipe that a kernel's code and a batch make worth a trial, likeliest first."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from streamlang.ir import statements as ir
from streamlang.ir.task import Task
from streamlang.ir.types import MAX_LANES, holds_arrays
from streamlang.ir.walk import functions_of, reaches, walk
from streamlang.passes.narrowing.speculation import narrow_tables
from streamlang.passes.pipeline import could_tile, with_results_marked
from streamlang.passes.target import Spread

from ..common.convention import Convention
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

    records: int  # of the longer of two
    bytes: int
    fixed_bytes: int
    seconds_for_a_value: float  # of those in its records
    shapes: Convention  # what it could promise


class Proposal(NamedTuple):
    recipe: Recipe
    change: str
    reason: str
    wanted: float = _CLEARLY  # the speedup for which it is kept


def _has_small_inner_loop(function: ir.Function) -> bool:
    statements = (x for own in functions_of(function) for x in walk(own.body.body))
    return any(isinstance(x, ir.For) and 1 < (x.trips or 0) <= _FEW_TRIPS for x in statements)


class Proposer:
    """Each proposal changes the recipe that is best by then, which `best` gives with its build."""

    def __init__(
        self,
        task: Task,
        checked: bool | None,
        sample: Sample,
        best: Callable[[], tuple[Recipe, Build]],
    ) -> None:
        self._checked = checked
        self._task, self._sample, self._best = task, sample, best
        self._has_arrays = any(map(holds_arrays, task.records))
        self._is_light = self._has_arrays and sample.seconds_for_a_value < _LIGHT

    def _with(self, change: str, reason: str, **choices: Any) -> Proposal:
        return Proposal(self._best()[0]._replace(**choices), change, reason)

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
    def _large_tables(self) -> str | None:
        size = self._sample.fixed_bytes
        return f"its fixed arguments hold {size >> 20} MiB" if size > _LARGE_TABLE else None

    @property
    def _can_refill(self) -> bool:
        function, is_cross = self._task.function, len(self._task.records) > 1
        keeps_memory = self._has_arrays or function.yields or reaches(function, ir.Alloc)
        return self._is_on_lanes and self._build.masked_loops and not (keeps_memory or is_cross)

    def proposals(self) -> Iterator[Proposal]:
        """The lanes are mended before they are judged against scalar code, unless few are busy."""
        is_few = self._is_on_lanes and self._sample.records < 2 * self._build.lanes
        if is_few:
            yield self._in_turn(f"{self._sample.records} records hardly fill the lanes")
            yield from self._lane_counts() if self._is_on_lanes else ()
        shapes_come_first = self._is_on_lanes or _has_small_inner_loop(self._task.function)
        if self._can_refill:
            reason = "a loop runs until its last lane is done"
            yield self._with("lanes refilled as their loops end", reason, refills=True)
            shapes_come_first = False
        elif shapes_come_first:
            yield from self._tiles_and_shapes()
        began_on_lanes = self._is_on_lanes
        yield from self._narrowings() if began_on_lanes else ()
        if self._gathers and self._build.cpu.has("avx2"):
            reason = f"gathers are about {self._build.gather_share:.0%} of the work"
            yield self._with("the processor's own gathers", reason, hardware_gathers=True)
        if not is_few:
            yield from self._other_mappings()
        if self._is_on_lanes:
            yield from () if began_on_lanes else self._narrowings()
            yield from () if is_few else self._lane_counts()
        else:
            yield from self._for_one_record(shapes_come_first)
        if self._build.jammed_loops and self._best()[0].most_jammed < 8:
            reason = "a nest is jammed already"
            yield self._with("unrolled and jammed up to 8 times", reason, most_jammed=8)

    def _in_turn(self, reason: str, how: str = "", **choices: Any) -> Proposal:
        """A tie goes to scalar code, as a slice that stays in the cache flatters the lanes."""
        change = f"one record after another{how}"
        proposal = self._with(change, reason, spread=Spread.LOOPS, bits=None, **choices)
        return proposal._replace(wanted=_LEVEL) if self._is_on_lanes else proposal

    def _tiles_and_shapes(self) -> Iterator[Proposal]:
        """A nest over a short axis gains more from being unrolled whole, and then needs no tile."""
        is_any_short = bool(self._sample.shapes.known)
        yield from () if is_any_short else self._tiles()
        yield from self._shapes()
        yield from self._tiles() if is_any_short and not self._best()[0].specialises else ()

    def _tiles(self) -> Iterator[Proposal]:
        function = self._task.function
        if reaches(function, ir.Alloc) and could_tile(function, self._checked):
            yield self._with(
                "a tile of totals in registers",
                "a nest loads the same data for each total",
                tiles=True,
                most_jammed=max(self._build.cpu.target.vector_registers // 4, 4),
                specialises=self._sample.shapes.regular,
            )

    def _shapes(self) -> Iterator[Proposal]:
        function, shapes = self._task.function, self._sample.shapes
        has_masks = shapes.regular and self._build.signature.is_sorted
        has_masks |= self._is_on_lanes and not self._has_arrays
        is_small = bool(shapes.known) or _has_small_inner_loop(function)
        if (
            (is_small or has_masks)
            and reaches(function, ir.For)
            and not self._best()[0].specialises
        ):
            reason = "some loop or array is short" if is_small else "the records have one shape"
            change = "a build for these shapes, small nests unrolled"
            yield self._with(change, reason, specialises=True)

    def _other_mappings(self) -> Iterator[Proposal]:
        function, build = self._task.function, self._build
        if not self._is_on_lanes:
            if self._sample.records >= build.lanes:
                reason = "there are records enough"
                yield self._with("a record in each lane", reason, spread=Spread.RECORDS)
        else:
            if self._gathers and (large := self._large_tables):
                both = dict.fromkeys(("prefetches", "prefetches_entries"), True)
                yield self._with("prefetching from its tables", large, **both)
                yield self._in_turn(large, ", prefetching from its tables", **both)
            if self._is_on_lanes and (doubt := self._doubt_of_the_lanes()):
                yield self._in_turn(doubt)
        if function.yields or (not self._is_on_lanes and self._build.scalar_branches):
            reason = "its branches may be hard to predict"
            yield self._in_turn(reason, ", with selects for short branches", branchless=True)

    def _doubt_of_the_lanes(self) -> str | None:
        if (gain := self._build.lanes / self._build.slowdown) < _SURE_SPEEDUP:
            return f"the lanes are predicted to gain only {gain:.1f}x"
        if self._can_refill:
            return "lanes wait for each other's loops"
        if self._is_light:
            return "there is little work for each value that is interleaved"
        return "yields from the lanes must be put in order" if self._task.function.yields else None

    def _for_one_record(self, has_tried_shapes: bool) -> Iterator[Proposal]:
        """LLVM's vectoriser comes first where the passes have found no loop for the lanes."""
        is_all_scalar = not self._build.parallel_loops
        yield from self._llvm() if is_all_scalar else ()
        yield from self._placed_results()
        yield from () if is_all_scalar else self._llvm()
        yield from () if has_tried_shapes else self._tiles_and_shapes()
        # Only the loops that the compiler has found are narrowed over the lanes, or peeled.
        are_found = self._build.parallel_loops and not reaches(self._task.function, ir.Parallel)
        yield from self._narrowings() if are_found else ()
        large = self._large_tables
        if (large or self._sample.bytes > _CACHED_BYTES) and not self._best()[0].prefetches:
            yield self._with(
                "prefetching",
                large or "the batch is larger than the cache",
                prefetches=True,
                prefetches_entries=bool(large),
            )._replace(wanted=_LEVEL)  # as half of a trial's runs find their slice in the cache
        if are_found:
            reason = "a vector store may straddle cache lines"
            yield self._with("loops peeled to align their stores", reason, aligns=True)
        yield from self._lane_counts() if self._build.parallel_loops else ()

    def _llvm(self) -> Iterator[Proposal]:
        if self._build.scalar_stores:
            reason = "a loop that only stores is still scalar"
            yield self._with("LLVM's vectoriser", reason, leans_on_llvm=True)

    def _placed_results(self) -> Iterator[Proposal]:
        function = self._task.function
        if holds_arrays(function.returns) and self._is_light and not function.yields:
            marked = with_results_marked(function).body.body
            if any(isinstance(x, ir.Alloc) and x.returned for x in marked):
                reason = "copying them is much of the work"
                yield self._with("results made in the output", reason, places_results=True)

    def _narrowings(self) -> Iterator[Proposal]:
        function = self._task.function
        if self._checked is False or function.yields or not reaches(function, ir.Alloc):
            return
        flagged = with_void_flag(self._task).function
        for bits in 16, 8:
            if narrow_tables(flagged, bits) is not flagged:
                yield self._with(f"tables in {bits} bits", "an overflow would be seen", bits=bits)
                if self._best()[0].bits != bits:
                    return

    def _lane_counts(self) -> Iterator[Proposal]:
        usual, has_scratch = self._build.lanes, reaches(self._task.function, ir.Alloc)
        most = min(MAX_LANES, self._sample.records) if self._is_on_lanes else MAX_LANES
        more = (2 * usual, 4 * usual), "more hide the latency of gathers and of chains"
        fewer = (usual // 2, usual // 4), "fewer need less cache and fewer registers"
        for counts, reason in (fewer, more) if has_scratch else (more, fewer):
            for lanes in (x for x in counts if 2 <= x <= most):
                yield self._with(f"{lanes} lanes", reason, lanes=lanes)
                if self._build.lanes != lanes:
                    break
            if self._build.lanes != usual:
                return
