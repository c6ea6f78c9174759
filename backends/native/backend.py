"""The backend for this machine."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import TYPE_CHECKING, Any

from streamlang.analysis.cost import Work
from streamlang.ir.source_lines import LineProfile
from streamlang.ir.statements import Function
from streamlang.ir.task import Task
from streamlang.ir.types import holds_arrays
from streamlang.passes.target import LaneMapping, Spread
from streamlang.plan.costs import Fusing, Grain
from streamlang.runtime.backend import Backend, Cancellation, Options
from streamlang.runtime.columns import Column
from streamlang.runtime.limits import available_cores

from ..common.listing import by_mapping
from ..llvm import jit
from .builds import listing
from .execution import Execution
from .recipe import Recipe
from .team import NativeTeam
from .tuner import Tuner, is_tunable
from .variants import Variants

if TYPE_CHECKING:
    from streamlang.regions.layout import Layout

    from .regions import NativeRegion


class Native:
    description = "SIMD code for this machine, through LLVM"
    hosts, grain = (
        0,
        Grain(
            least_seconds=1e-4, growth=4, shared_loop=1e-6, fusing=Fusing.EVERYTHING, shuffles=True
        ),
    )
    # Rough figures for an AVX2 machine. A program's own first run replaces those of `seconds`.
    seconds_per_batch = 8e-5
    seconds_per_thread = 2e-4
    seconds_per_byte = 4e-10

    def __init__(self) -> None:
        self.default_nodes = self.cores = available_cores()

    def seconds(self, task: Task, work: Work) -> float:
        if task.serial:
            return 1e-9 + 1.5e-10 * work.operations
        return (2e-8 if holds_arrays(task.records[0]) else 1e-9) + 2.5e-11 * work.operations

    def load(self, task: Task, options: Options) -> "NativeTask":
        return NativeTask(task, options)

    def load_region(self, layout: "Layout", options: Options) -> "NativeRegion":
        from .regions import NativeRegion

        return NativeRegion(layout, options)

    def load_function(self, function: Function, is_precise: bool) -> Callable[..., Any]:
        from .calls import load_function

        return load_function(function, is_precise)

    def for_printing(self) -> Backend:
        from .printing import Printing

        return Printing(self)

    def profile(self) -> AbstractContextManager[LineProfile]:
        from ..llvm.sampler import sampling

        return sampling()


class NativeTask:
    def __init__(self, task: Task, options: Options, spread: Spread | None = None) -> None:
        """`spread` fixes the mapping, which is otherwise chosen for each batch."""
        self.task, self.variants = task, Variants(task, options, Recipe(spread))
        self._usual = Execution(self.variants)
        self.launch = self._usual.launch
        self.tuner = Tuner(self._usual) if is_tunable(self.variants) else None

    @property
    def compile_seconds(self) -> float:
        return (self.tuner or self._usual).compile_seconds

    def team(self) -> NativeTeam:
        build = partial(self.variants.build, LaneMapping(Spread.LOOPS, shared=True))
        return NativeTeam(build, self.launch, self)

    def listing(self, kind: str) -> str | None:
        def form(spread: Spread) -> str | None:
            convention = self.variants.convention_of(mapping := LaneMapping(spread))
            return listing(self.task, self.variants.variant(mapping, convention), jit.host(), kind)

        comment = ";" if kind == "llvm" else "#"
        usual = by_mapping(self.task, self.variants.titles(), comment, form)
        if usual is None or self.tuner is None:
            return usual
        from .trial_notes import tuned_sections

        return "\n".join([usual, *tuned_sections(self.tuner, kind, comment)])

    def __call__(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        return (self.tuner or self._usual)(batches, fixed, cancellation)
