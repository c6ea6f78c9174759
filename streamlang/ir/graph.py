"""The stream graph: immutable operators, each of which gives one stream or one fixed value."""

import math
from collections import defaultdict
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from ..errors import Position
from .process import Process
from .statements import Function
from .task import Task
from .types import Type

if TYPE_CHECKING:
    import networkx


class Operator:
    """`inputs` are the streams that it consumes, and `fixed` the values that it only reads.

    Subclasses declare further attributes as annotated class variables.
    """

    is_stream = True
    name = ""

    def __init__(
        self,
        type: Type,
        position: Position,
        inputs: tuple["Operator", ...] = (),
        fixed: tuple["Operator", ...] = (),
        **attributes: Any,
    ) -> None:
        self.type = type
        self.position = position
        self.inputs = inputs
        self.fixed = fixed
        self.__dict__.update(attributes)

    def __repr__(self) -> str:
        return self.name or type(self).__name__.lower()

    @property
    def sources(self) -> tuple["Operator", ...]:
        """Every operator that this one hears from, along a feedback edge too."""
        return (*self.inputs, *self.fixed)

    def but(self, **changes: Any) -> Self:
        changed = copy(self)
        changed.__dict__.update(changes)
        return changed


class Parameter(Operator):
    size: int | None = None  # the one value, or an array's one length, that the graph is made for
    varies = False  # whether that has changed too often to compile each
    is_count = False  # of records, and so never negative


class Constant(Operator):
    """A Python value that the program passes to a kernel."""

    is_stream = False
    value: Any


class KernelOperator(Operator):
    """An operator that runs the user's code, and that a plan places."""


class Map(KernelOperator):
    """Runs `task` on each record of one input, or on each pair from two.

    For a table, a plan may take `wavefront` instead, which lays each record's cells over the lanes.
    """

    task: Task
    wavefront: Task | None = None


class Fold(KernelOperator):
    """For each record, `step(state, record, entry)` over a table. `fixed` starts: table, state."""

    step: Function
    exchange: bool


class Partition(NamedTuple):
    """How a scan that is linear over a semiring runs in parts."""

    # For each part's coefficients, for resolving those in order and, perhaps, for all the states.
    tasks: Callable[[], tuple[Task, ...]]
    parts: int | None
    unknowns: int | None  # None for as many as the state has elements

    def part_size(self, records: float) -> int:
        return max(1, math.ceil(records / self.parts if self.parts else math.sqrt(records)))


class Scan(KernelOperator):
    """`step(state, record)` along a stream. `fixed` starts with the first state.

    It gives each state as a stream, or else the last as a fixed value.
    """

    step: Function
    associative: bool
    is_linear = False
    partition: Partition | None = None
    may_choose = False  # whether a plan may drop the partition


class Stepping(Operator):
    """An operator that a region runs as a `process`, whose fixed values are its own."""

    process: Process
    is_keyed = False


class Apply(Stepping, KernelOperator):
    """A stream kernel. If it `is_keyed`, its input is pairs of a record and a key.

    Each key then has an instance of its own, and a result is given as a pair of the key and that.
    """


class Take(Stepping):
    """The first `fixed[0]` records."""


class Skip(Stepping):
    """All but the first `fixed[0]` records."""


class Enumerate(Stepping):
    """Pairs of a position and a record."""


class Flatten(Stepping):
    """The elements of each array, in row-major order."""


class Filter(Operator):
    """The records of the first input for which the second is true."""


class Zip(Operator):
    """Tuples of the inputs' records, in step."""


class Tally(Operator):
    """The first item of each pair. The second is what a recurrence counted, for the report."""

    recurrence: str


class Cross(Operator):
    """All pairs from two inputs, the first varying slowest."""


class Framing(Operator):
    """Arrays of `size` records, which start `step` records apart."""

    size: int
    step: int
    varies = False  # whether it has had too many sizes, from call to call, to compile each


class Window(Framing):
    pass


class Blocks(Framing):
    """Its step is its size. The last array is whatever is left."""


class Branch(Operator):
    """One output of a weighted round-robin split."""

    weights: tuple[int, ...]
    number: int


class Join(Operator):
    """A weighted round-robin join. An input that has ended is passed over."""

    weights: tuple[int, ...]


class Feedback(Operator):
    """The records of the array `fixed[0]`, then those of `source`, which comes later."""

    delay: int
    source: Operator | None = None

    @property
    def sources(self) -> tuple[Operator, ...]:
        return (*self.fixed, self.source) if self.source else self.fixed


class Delay(Operator):
    """The records of the array `fixed[0]`, then the input's, cut to the input's length."""

    delay: int


class Prepend(Operator):
    """The records of the array `fixed[0]`, then the input's."""

    delay: int | None  # their number, unless only a run can tell


class Top(Operator):
    """The `count` records of the first input that have the largest keys in the second."""

    count: int


class Collect(Operator):
    """A whole stream as a fixed array."""

    is_stream = False


class Scatter(Operator):
    """A copy of the array `fixed[0]`, with the first input stored at the second's indices."""

    is_stream = False


class TablePart(Operator):
    """The rows of the array `fixed[0]` between two fractions of its length."""

    is_stream = False
    low: Fraction
    high: Fraction


@dataclass(frozen=True)
class Graph:
    name: str
    params: tuple[Parameter, ...]
    outputs: tuple[Operator, ...]
    gives_tuple: bool

    @cached_property
    def operators(self) -> list[Operator]:
        """The parameters and what the outputs need, each after its inputs but for feedback."""
        ordered: dict[Operator, None] = dict.fromkeys(self.params)
        pending = list(reversed(self.outputs))
        while pending:
            needs = (*pending[-1].inputs, *pending[-1].fixed)
            if missing := [op for op in needs if op not in ordered]:
                pending += reversed(missing)
            elif (op := pending.pop()) not in ordered:
                ordered[op] = None
                if isinstance(op, Feedback) and op.source:
                    pending.insert(0, op.source)
        return list(ordered)

    @cached_property
    def consumers(self) -> dict[Operator, list[Operator]]:
        found = defaultdict(list)
        for op in self.operators:
            for source in op.sources:
                found[source].append(op)
        return found

    @cached_property
    def loops(self) -> dict[Operator, frozenset[Operator]]:
        """For each operator that lies on a cycle, all the operators of its feedback loop."""
        if not any(isinstance(op, Feedback) for op in self.operators):
            return {}
        import networkx

        parts = map(frozenset, networkx.strongly_connected_components(self.to_networkx()))
        cycles = [part for part in parts if any(set(op.sources) & part for op in part)]
        return {op: cycle for cycle in cycles for op in cycle}

    @cached_property
    def components(self) -> list[list[Operator]]:
        """Each feedback loop, and each other operator alone, after all that it hears from."""
        if not self.loops:
            return [[op] for op in self.operators]
        import networkx

        number = {op: k for k, op in enumerate(self.operators)}
        parts = networkx.condensation(self.to_networkx())
        groups = {k: sorted(parts.nodes[k]["members"], key=number.__getitem__) for k in parts}
        order = networkx.lexicographical_topological_sort(parts, lambda k: number[groups[k][0]])
        return [groups[k] for k in order]

    def to_networkx(self) -> "networkx.MultiDiGraph[Operator]":
        # Importing networkx takes longer than a whole small run, so only cycles need it.
        import networkx

        made: networkx.MultiDiGraph[Operator] = networkx.MultiDiGraph(name=self.name)
        for op in self.operators:
            operator = type(op).__name__.lower()
            made.add_node(op, label=repr(op), operator=operator, line=op.position.line)
            for source in op.sources:
                made.add_edge(source, op, type=str(source.type), stream=source.is_stream)
        return made

    def rebuilt(
        self, change: Callable[[Operator, Callable[[Operator], Operator]], Operator | None]
    ) -> "Graph":
        """A copy, with `change(op, new)` for each operator where that is not None.

        `new` gives what an earlier operator has become.
        """
        new: dict[Operator, Operator] = {}
        for op in self.operators:
            kept = op if isinstance(op, Parameter | Constant) else None
            new[op] = change(op, new.__getitem__) or kept or rewired(op, new.__getitem__)
        for op, made in new.items():
            if isinstance(made, Feedback) and isinstance(op, Feedback) and op.source:
                made.source = new[op.source]
        return replace(self, outputs=tuple(new[op] for op in self.outputs))


def rewired(op: Operator, new: Callable[[Operator], Operator]) -> Operator:
    return op.but(inputs=tuple(map(new, op.inputs)), fixed=tuple(map(new, op.fixed)))
