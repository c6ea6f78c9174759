"""The strategies. Each only says where every kernel goes; `staging.py` transforms the graph."""

from collections.abc import Callable, Sequence
from enum import Enum
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from ..ir import graph
from ..ir.graph import Graph, Operator
from .cuts import bottleneck_cut
from .packing import pack
from .workload import Workload


class Dispatch(Enum):
    """How the copies of a stage come by their batches."""

    IN_TURN = "dealt in turn"
    ON_DEMAND = "taken from a queue"
    BY_RATE = "dealt by the nodes' rates"
    MULTIGRAIN = "taken from a queue, or sharing sl.parallel loops when records are few"


class Place(NamedTuple):
    nodes: tuple[int, ...]
    dispatch: Dispatch = Dispatch.IN_TURN


def place_on(nodes: tuple[int, ...]) -> Place:
    return Place(nodes, Dispatch.ON_DEMAND) if nodes[1:] else Place(nodes)


# For each kernel, its shares and their places. Only a fold has more than one.
Assignment: TypeAlias = dict[Operator, list[tuple[Fraction, Place]]]


# A strategy may offer several, of which the one with the best prediction is taken.
Strategy: TypeAlias = Callable[[Workload, int], list[Assignment]]


def _whole(work: Workload, places: Sequence[Place]) -> Assignment:
    pairs = zip(work.members, places, strict=True)
    return {op: [(Fraction(1), place)] for kernels, place in pairs for op in kernels}


def single(work: Workload, nodes: int) -> list[Assignment]:
    return [_whole(work, [Place((0,))] * len(work.units))]


def _copied(dispatch: Dispatch) -> Strategy:
    """Stateless kernels go on every node. Each of the others goes where there is least of those."""

    def assign(work: Workload, nodes: int) -> list[Assignment]:
        loads = [0.0] * nodes
        places = [Place(tuple(range(nodes)), dispatch)] * len(work.units)
        for k, unit in sorted(enumerate(work.units), key=lambda pair: -pair[1].seconds):
            if not unit.stateless:
                node = loads.index(min(loads))
                places[k] = Place((node,))
                loads[node] += unit.seconds
        return [_whole(work, places)]

    return assign


def with_host(assignment: Assignment, program: Graph, cards: int) -> Assignment:
    """Each map or fold over one stream also goes on the host, which is numbered after the cards."""
    everywhere = [(Fraction(1), Place(tuple(range(cards + 1)), Dispatch.BY_RATE))]

    def is_shared(op: Operator) -> bool:
        is_plain = isinstance(op, graph.Map | graph.Fold) and len(op.inputs) == 1
        return is_plain and op not in program.loops

    return {op: everywhere if is_shared(op) else own for op, own in assignment.items()}


def pipelined(work: Workload, nodes: int) -> list[Assignment]:
    work = work.without_fat_edges()
    assignment: Assignment = {op: [] for kernels in work.members for op in kernels}
    for unit, stage, share in bottleneck_cut(work.units, nodes) if work.units else ():
        for op in work.members[unit]:
            assignment[op].append((Fraction(share).limit_denominator(10_000), Place((stage,))))
    for op, pieces in assignment.items():
        *first, (_, last) = [piece for piece in pieces if piece[0]]
        assignment[op] = [*first, (1 - sum((share for share, _ in first), Fraction()), last)]
    return [assignment]


def hybrid(work: Workload, nodes: int) -> list[Assignment]:
    work = work.without_fat_edges(keeps_copies=True)
    packings = dict.fromkeys(tuple(pack(work.units, work.flows, nodes, x)) for x in (False, True))
    return [_whole(work, list(map(place_on, packing))) for packing in packings]


# Of two that are predicted to do equally well, `auto` takes the earlier.
BY_NAME: dict[str, Strategy] = {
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
