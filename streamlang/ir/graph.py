"""The stream graph: immutable nodes, each of which gives one stream or one fixed value."""

import math
from collections import defaultdict
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from ..errors import Position
from .statements import Function
from .task import Task
from .types import Type

if TYPE_CHECKING:
    import networkx


class Node:
    """`inputs` are the streams that a node consumes, and `fixed` the values that it only reads.

    Subclasses declare further attributes as annotated class variables.
    """

    is_stream = True
    name = ""

    def __init__(
        self,
        type: Type,
        position: Position,
        inputs: tuple["Node", ...] = (),
        fixed: tuple["Node", ...] = (),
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
    def sources(self) -> tuple["Node", ...]:
        """Every node that this one hears from, along a feedback edge too."""
        return (*self.inputs, *self.fixed)

    def but(self, **changes: Any) -> Self:
        changed = copy(self)
        changed.__dict__.update(changes)
        return changed


class Parameter(Node):
    pass


class Constant(Node):
    """A Python value that the program passes to a kernel."""

    is_stream = False
    value: Any


class KernelNode(Node):
    """A node that runs the user's code, and that a plan places."""


class Map(KernelNode):
    """Runs `task` on each record of one input, or on each pair from two.

    For a table, a plan may take `wavefront` instead, which lays each record's cells over the lanes.
    """

    task: Task
    wavefront: Task | None = None


class Fold(KernelNode):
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


class Scan(KernelNode):
    """`step(state, record)` along a stream. `fixed` starts with the first state.

    It gives each state as a stream, or else the last as a fixed value.
    """

    step: Function
    associative: bool
    is_linear = False
    partition: Partition | None = None
    may_choose = False  # whether a plan may drop the partition


class Recurrence(KernelNode):
    """A whole feedback loop as one kernel. `fixed` starts with the records of each delay.

    It gives tuples whose last items are what goes round again, one for each feedback stream.
    """

    task: Task
    feedbacks: int


class Filter(Node):
    """The records of the first input for which the second is true."""


class Zip(Node):
    """Tuples of the inputs' records, in step."""


class Item(Node):
    """One item of each tuple."""

    number: int


class Tally(Item):
    """The first item of each tuple. The second is what a recurrence counted, for the report."""

    number = 0
    recurrence: str


class Cross(Node):
    """All pairs from two inputs, the first varying slowest."""


class Window(Node):
    size: int
    step: int


class Branch(Node):
    """One output of a weighted round-robin split."""

    weights: tuple[int, ...]
    number: int


class Join(Node):
    """A weighted round-robin join. An input that has ended is passed over."""

    weights: tuple[int, ...]


class Feedback(Node):
    """The records of the array `fixed[0]`, then those of `source`, which comes later."""

    delay: int
    source: Node | None = None

    @property
    def sources(self) -> tuple[Node, ...]:
        return (*self.fixed, self.source) if self.source else self.fixed


class Delay(Node):
    """The records of the array `fixed[0]`, then the input's, cut to the input's length."""


class Top(Node):
    """The `count` records of the first input that have the largest keys in the second."""

    count: int


class Collect(Node):
    """A whole stream as a fixed array."""

    is_stream = False


class Scatter(Node):
    """A copy of the array `fixed[0]`, with the first input stored at the second's indices."""

    is_stream = False


class TablePart(Node):
    """The rows of the array `fixed[0]` between two fractions of its length."""

    is_stream = False
    low: Fraction
    high: Fraction


@dataclass(frozen=True)
class Graph:
    name: str
    params: tuple[Parameter, ...]
    outputs: tuple[Node, ...]
    gives_tuple: bool

    @cached_property
    def nodes(self) -> list[Node]:
        """The parameters and what the outputs need, each after its inputs but for feedback."""
        ordered: dict[Node, None] = dict.fromkeys(self.params)
        pending = list(reversed(self.outputs))
        while pending:
            needs = (*pending[-1].inputs, *pending[-1].fixed)
            if missing := [node for node in needs if node not in ordered]:
                pending += reversed(missing)
            elif (node := pending.pop()) not in ordered:
                ordered[node] = None
                if isinstance(node, Feedback) and node.source:
                    pending.insert(0, node.source)
        return list(ordered)

    @cached_property
    def consumers(self) -> dict[Node, list[Node]]:
        found = defaultdict(list)
        for node in self.nodes:
            for source in node.sources:
                found[source].append(node)
        return found

    @cached_property
    def loops(self) -> dict[Node, frozenset[Node]]:
        """For each node that lies on a cycle, all the nodes of its feedback loop."""
        if not any(isinstance(node, Feedback) for node in self.nodes):
            return {}
        import networkx

        parts = map(frozenset, networkx.strongly_connected_components(self.to_networkx()))
        cycles = [part for part in parts if any(set(node.sources) & part for node in part)]
        return {node: cycle for cycle in cycles for node in cycle}

    def to_networkx(self) -> "networkx.MultiDiGraph[Node]":
        # Importing networkx takes longer than a whole small run, so only cycles need it.
        import networkx

        made: networkx.MultiDiGraph[Node] = networkx.MultiDiGraph(name=self.name)
        for node in self.nodes:
            operator = type(node).__name__.lower()
            made.add_node(node, label=repr(node), operator=operator, line=node.position.line)
            for source in node.sources:
                made.add_edge(source, node, type=str(source.type), stream=source.is_stream)
        return made

    def rebuilt(self, change: Callable[[Node, Callable[[Node], Node]], Node | None]) -> "Graph":
        """A copy, with `change(node, new)` for each node where that is not None.

        `new` gives what an earlier node has become.
        """
        new: dict[Node, Node] = {}
        for node in self.nodes:
            kept = node if isinstance(node, Parameter | Constant) else None
            new[node] = change(node, new.__getitem__) or kept or rewired(node, new.__getitem__)
        for node, made in new.items():
            if isinstance(made, Feedback) and isinstance(node, Feedback) and node.source:
                made.source = new[node.source]
        return replace(self, outputs=tuple(new[node] for node in self.outputs))


def rewired(node: Node, new: Callable[[Node], Node]) -> Node:
    return node.but(inputs=tuple(map(new, node.inputs)), fixed=tuple(map(new, node.fixed)))
