"""The strategies. Each only says where every kernel goes; `planner.py` transforms the graph."""

from collections.abc import Callable, Sequence
from enum import Enum
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from ..ir import graph
from ..ir.graph import Graph, Operator
from .costs import Costs
from .cuts import Unit, bottleneck_cut, replicated_cut


class Dispatch(Enum):
    """How the copies of a stage come by their batches."""

    IN_TURN = "dealt in turn"
    ON_DEMAND = "taken from a queue"
    BY_RATE = "dealt by the nodes' rates"
    MULTIGRAIN = "taken from a queue, or sharing sl.parallel loops when records are few"


class Place(NamedTuple):
    nodes: tuple[int, ...]
    dispatch: Dispatch = Dispatch.IN_TURN


# For each kernel, its shares and their places. Only a fold has more than one.
Assignment: TypeAlias = dict[Operator, list[tuple[Fraction, Place]]]


class Workload:
    """The kernels of a graph as units. A feedback loop is one unit: it cannot be spread."""

    def __init__(self, program: Graph, costs: Costs) -> None:
        self.members: list[list[Operator]] = []
        self.units: list[Unit] = []
        self.costs = costs
        upstream: dict[Operator, int] = {}
        for group in program.components:
            needs = 0
            for source in (source for op in group for source in op.sources):
                needs |= upstream.get(source, 0)
            if kernels := [op for op in group if op in costs.kernels]:
                seconds = max(sum(costs.kernels[op].seconds for op in kernels), 1e-12)
                free = group[0] not in program.loops
                divisible = free and isinstance(group[0], graph.Fold)
                self.units.append(Unit(seconds, needs, divisible, free and can_be_copied(group[0])))
                self.members.append(kernels)
                needs |= 1 << len(self.units) - 1
            upstream |= dict.fromkeys(group, needs)

    def whole(self, places: Sequence[Place]) -> Assignment:
        pairs = zip(self.members, places, strict=True)
        return {op: [(Fraction(1), place)] for kernels, place in pairs for op in kernels}


def can_be_copied(op: Operator) -> bool:
    """The copies of an associative or partitioned scan form a parallel prefix. Keys are dealt."""
    if isinstance(op, graph.Apply):
        return op.is_keyed
    return not isinstance(op, graph.Scan) or op.associative or op.partition is not None


def single(work: Workload, nodes: int) -> Assignment:
    return work.whole([Place((0,))] * len(work.units))


def _copied(dispatch: Dispatch) -> Callable[[Workload, int], Assignment]:
    """Stateless kernels go on every node. Each of the others goes where there is least of those."""

    def assign(work: Workload, nodes: int) -> Assignment:
        loads = [0.0] * nodes
        places = [Place(tuple(range(nodes)), dispatch)] * len(work.units)
        for k, unit in sorted(enumerate(work.units), key=lambda pair: -pair[1].seconds):
            if not unit.stateless:
                node = loads.index(min(loads))
                places[k] = Place((node,))
                loads[node] += unit.seconds
        return work.whole(places)

    return assign


def with_host(assignment: Assignment, program: Graph, cards: int) -> Assignment:
    """Each map or fold over one stream also goes on the host, which is numbered after the cards."""
    everywhere = [(Fraction(1), Place(tuple(range(cards + 1)), Dispatch.BY_RATE))]

    def is_shared(op: Operator) -> bool:
        is_plain = isinstance(op, graph.Map | graph.Fold) and len(op.inputs) == 1
        return is_plain and op not in program.loops

    return {op: everywhere if is_shared(op) else own for op, own in assignment.items()}


def pipelined(work: Workload, nodes: int) -> Assignment:
    assignment: Assignment = {op: [] for kernels in work.members for op in kernels}
    for unit, stage, share in bottleneck_cut(work.units, nodes) if work.units else ():
        for op in work.members[unit]:
            assignment[op].append((Fraction(share).limit_denominator(10_000), Place((stage,))))
    for op, pieces in assignment.items():
        *first, (_, last) = [piece for piece in pieces if piece[0]]
        assignment[op] = [*first, (1 - sum((share for share, _ in first), Fraction()), last)]
    return assignment


def hybrid(work: Workload, nodes: int) -> Assignment:
    places, used = [], 0
    for units, copies in replicated_cut(work.units, nodes) if work.units else ():
        places += [Place(tuple(range(used, used + copies)), Dispatch.ON_DEMAND)] * len(units)
        used += copies
    return work.whole(places)


# Of two that are predicted to do equally well, `auto` takes the earlier.
BY_NAME = {
    "single": single,
    "dynamic": _copied(Dispatch.ON_DEMAND),
    "parallel": _copied(Dispatch.IN_TURN),
    "pipelined": pipelined,
    "hybrid": hybrid,
    "multigrain": _copied(Dispatch.MULTIGRAIN),
    "balanced": _copied(Dispatch.BY_RATE),
}
STRATEGIES = (
    "single",
    "parallel",
    "pipelined",
    "dynamic",
    "hybrid",
    "multigrain",
    "balanced",
    "auto",
)
