"""Which operators of a placed graph may be in a region, and which are better left outside."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache

from ..errors import CompileError
from ..ir import graph
from ..ir.graph import Graph, Operator
from ..ir.layout import columns_of
from ..ir.statements import Alloc, For, Function, Loop, constant_of
from ..ir.types import holds_arrays
from ..ir.walk import functions_of, walk
from ..regions.in_place import in_place
from ..regions.region import LINES, VIEWS, Region
from ..regions.steps import (
    FEW_YIELDS,
    Step,
    exact_yields,
    follows_data,
    most_yields,
    schedule,
    yields,
    yields_in_order,
)
from .costs import Fusing, Grain
from .plan import Stage, shares_loops
from .rates import solve_rates, static_ratio
from .strategies import Dispatch

_LARGEST_TOP = 1 << 16  # its heap is copied for each call
_LARGEST_SCRATCH = 1 << 16  # elements for a record
_HEAVY_YIELD = 400  # operations, from which lanes repay putting their outputs back in order
_HEAVY_LOOP, _TUNED_WORK = 200, 3e6  # operations: for a record, and in all
_SLOW_RECORD, _TUNED_SECONDS = 3e-8, 1e-3  # the same in seconds, as a first run finds them
_SHORT_ROUND = 1024  # records
_HEAVY_RECORD = 100_000  # operations
# The operations from which lanes repay sorting records by key, and the more for each element that a
# state has to take into them.
_HEAVY_STEP, _HEAVIER_FOR_AN_ELEMENT, _LIKELY_ELEMENTS = 1500, 50, 100


class Membership:
    def __init__(
        self, program: Graph, stages: Mapping[Operator, Stage], grain: Grain, only_loops: bool
    ) -> None:
        self.program, self.stages, self.grain = program, stages, grain
        self.outputs = set(program.outputs)
        # A piece of a copied region is whole rounds of its splits, and every copy should have one.
        shares = (x.records / len(x.place.nodes) for x in stages.values() if x.place.nodes[1:])
        self._longest_round = max(max(shares, default=math.inf), _SHORT_ROUND)
        self.varies: Callable[[Operator], bool] = follows_data  # whether its rate is unknown
        try:
            self.rates = solve_rates(program, lambda op: exact_yields(op) or static_ratio(op))
        except CompileError:  # the language lets streams that yield meet at any rates
            self.rates, self.varies = solve_rates(program), yields
        self.order = [
            sorted(group, key=lambda op: isinstance(op, graph.Feedback))
            for group in program.components
        ]
        self._known_reads: dict[Operator, tuple[list[Operator], list[Operator]]] = {}
        self.members: set[Operator] = set()  # with the views that are stored
        for group in self.order:
            if group[0] in program.loops:
                self.members.update(group if self._loop_fits(group) else ())
            elif not only_loops and not self._is_view(group[0]) and self._fits(group[0]):
                self.members.add(group[0])
        for op in () if only_loops else reversed(program.operators):
            if self._is_view(op) and self._is_stored(op):
                self.members.add(op)

    def _is_view(self, op: Operator) -> bool:
        """Whether every region that reads it can have a copy of it."""
        is_free = isinstance(op, VIEWS) and not isinstance(op, LINES)
        return is_free and op not in self.program.loops and self._can_route(op)

    def _is_stored(self, view: Operator) -> bool:
        """A zip costs nothing outside a region, so it is brought in only to end the program."""
        if holds_arrays(view.type) or view in self.outputs:
            return not holds_arrays(view.type)
        consumers = self.program.consumers[view]
        return isinstance(view, graph.Branch) and not all(map(self._is_compiled, consumers))

    def _is_compiled(self, op: Operator) -> bool:
        if op in self.members or not self._is_view(op):
            return op in self.members
        return op not in self.outputs and all(map(self._is_compiled, self.program.consumers[op]))

    def _can_route(self, op: Operator) -> bool:
        if isinstance(op, graph.Zip | graph.Scatter):
            return True
        kinds = VIEWS | graph.Join | graph.Feedback | graph.Top
        if not isinstance(op, kinds) or getattr(op, "count", 0) > _LARGEST_TOP:
            return False
        if isinstance(op, graph.Branch | graph.Join) and op not in self.program.loops:
            if sum(op.weights) > self._longest_round:
                return False
        if isinstance(op, graph.Prepend | graph.Blocks) and op in self.program.loops:
            return False
        if isinstance(op, graph.Prepend) and op.delay is None:
            return False
        if isinstance(op, graph.Framing) and op.varies and op.step > 1:  # its code is for one step
            return False
        return not holds_arrays(op.inputs[0].type if op.inputs else op.type)

    def _can_step(self, op: graph.Stepping) -> bool:
        (source,), is_host = op.inputs, self.grain.fusing is Fusing.EVERYTHING
        is_stored = any(holds_arrays(x.type) for x in self.leaves(op))
        if op not in self.stages:  # outside a region, these copy no arrays
            is_flat = isinstance(op, graph.Flatten) or not holds_arrays(source.type)
            return is_flat and not (is_stored or holds_arrays(op.type))
        if op.is_keyed:  # only there does a table stay where it is from call to call
            stage, state = (
                self.stages[op],
                (x.length or _LIKELY_ELEMENTS for x in op.process.blocks),
            )
            is_light = stage.operations < _HEAVY_STEP + _HEAVIER_FOR_AN_ELEMENT * sum(state)
            return is_host and len(stage.place.nodes) == 1 and is_light
        return is_host or not is_stored

    def _can_run(self, op: Operator) -> bool:
        if not all(columns_of(x.type) for x in (op, *op.inputs)):
            return False
        if isinstance(op, graph.Scan):
            is_plain = not op.is_linear and len(self.stages[op].place.nodes) == 1
            return is_plain and in_place(op) is not None
        if isinstance(op, graph.Stepping):
            return self._can_step(op)
        return len(op.inputs) == 1 if isinstance(op, graph.Map) else self._can_route(op)

    def _loop_fits(self, loop: list[Operator]) -> bool:
        places = {self.stages[op].place for op in loop if op in self.stages}
        if len(places) > 1 or not all(map(self._can_run, loop)):
            return False
        members = Region(tuple(loop), self._seen_outside(loop), self.program.loops).members
        steps = (x for x in schedule(members, self.grain.shuffles) if isinstance(x, Step))
        read = (port.source for step in steps for port in step.ports)
        return not any(op in loop and holds_arrays(op.type) for op in read)

    def _seen_outside(self, ops: list[Operator]) -> tuple[Operator, ...]:
        inside, consumers = set(ops), self.program.consumers
        return tuple(x for x in ops if x in self.outputs or not inside.issuperset(consumers[x]))

    def _fits(self, op: Operator) -> bool:
        """Some kernels do better as stages of their own, whose mapping is chosen for each batch."""
        if not self._can_run(op):
            return False
        if not isinstance(op, graph.Map):
            return not self.grain.in_pieces or (isinstance(op, graph.Join) and self.is_static(op))
        stage, function, source = self.stages[op], op.task.function, op.inputs[0]
        if stage.operations > self.grain.heaviest_member or shares_loops(stage):
            return False
        if self.grain.in_pieces and stage.place.dispatch is Dispatch.BY_RATE:  # the host joins in
            return False
        if source in self.members and holds_arrays(source.type):
            return self.follows(op, source) and self.stages[source].place == stage.place
        windows = [x for x in self.views(op) if isinstance(x, graph.Framing)]
        if any(holds_arrays(x.type) for x in (op, *self.leaves(op))):
            return False
        if not windows and stage.parallel_share > 0.5:
            return False
        if self.grain.in_pieces and follows_data(op) and (most_yields(op) or math.inf) > FEW_YIELDS:
            return False
        if yields_in_order(op) and stage.operations > _HEAVY_YIELD:
            return False
        if (
            self.grain.fusing is Fusing.EVERYTHING
            and not windows
            and _is_worth_tuning(stage, function)
        ):
            return False
        if stage.records < self.grain.lanes and stage.operations > _HEAVY_RECORD:
            return False
        # Scratch whose size is not a constant is taken to be as long as a window.
        guess = max((x.size for x in windows), default=_LARGEST_SCRATCH + 1)
        sizes, exchanges = _scratch_of(function)
        return not exchanges and all((guess if x is None else x) <= _LARGEST_SCRATCH for x in sizes)

    def follows(self, op: Operator, source: Operator) -> bool:
        """Whether the two are sure to share a step, as they must if arrays pass between them."""
        is_next = isinstance(op, graph.Map | graph.Scan) and op.inputs[0] is source
        return is_next and not yields(source) and source not in self.program.loops

    def is_static(self, op: Operator) -> bool:
        """Whether it has no state but its place in a period."""
        if isinstance(op, graph.Join):
            bases = {self.rates[x].base for x in op.inputs}
            return len(bases) == 1 and op not in self.program.loops
        return (isinstance(op, graph.Map) or self._is_view(op)) and op not in self.program.loops

    def _reads(self, op: Operator) -> tuple[list[Operator], list[Operator]]:
        """The views that it reads, and the streams that it reads directly or through those."""
        if op not in self._known_reads:
            views: dict[Operator, None] = {}
            leaves: dict[Operator, None] = {}
            pending = [x for x in reversed(op.sources) if x.is_stream]
            while pending:
                if not self._is_view(source := pending.pop()):
                    leaves[source] = None
                elif source not in views:
                    views[source] = None
                    pending += reversed(source.inputs)
            self._known_reads[op] = [*views], [*leaves]
        return self._known_reads[op]

    def views(self, op: Operator) -> list[Operator]:
        return self._reads(op)[0]

    def leaves(self, op: Operator) -> list[Operator]:
        return self._reads(op)[1]

    def is_worthwhile(self, ops: list[Operator]) -> bool:
        kernels = [op for op in ops if op in self.stages]
        routed = [x for op in ops for x in self.views(op) if not isinstance(x, graph.Zip)]
        routed += [op for op in ops if op not in self.stages and not isinstance(op, graph.Zip)]
        if any(op in self.program.loops for op in ops) or (kernels and len(kernels + routed) > 1):
            return True
        copies = not all(
            isinstance(x, graph.Stepping | graph.Prepend | graph.Framing) for x in routed
        )
        if self.grain.fusing is not Fusing.EVERYTHING or not (kernels or copies):
            return False
        # Alone, a map that may gather keeps its timed trial between the lanes and scalar code.
        return not any(
            isinstance(op, graph.Map)
            and (
                not most_yields(op)
                or _scratch_of(op.task.function)[0]
                or any(holds_arrays(x.type) for x in op.fixed)
            )
            for op in kernels
        )


def _is_worth_tuning(stage: Stage, function: Function) -> bool:
    """Trials may refill lanes whose loops end apart, and a heavy map gains little from a region."""
    is_heavy = stage.operations >= _HEAVY_LOOP and stage.operations * stage.records >= _TUNED_WORK
    if not is_heavy and stage.seconds < max(_TUNED_SECONDS, _SLOW_RECORD * stage.records):
        return False
    statements = (x for callee in functions_of(function) for x in walk(callee.body.body))
    return any(isinstance(x, Loop) and x.exits for x in statements)


@lru_cache(maxsize=64)
def _scratch_of(function: Function) -> tuple[list[int | None], bool]:
    """The size of each allocation, and whether it deals a fold's entries over the lanes."""
    statements = [x for callee in functions_of(function) for x in walk(callee.body.body)]
    sizes = [constant_of(x.count) for x in statements if isinstance(x, Alloc)]
    return sizes, any(isinstance(x, For) and x.exchange for x in statements)
