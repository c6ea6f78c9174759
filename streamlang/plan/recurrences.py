"""Settles the method of each recurrence, once a strategy has said where it goes."""

from typing import NamedTuple

from ..ir import graph
from ..ir.graph import Node
from .costs import Costs
from .strategies import Place

# About how much more a cell costs on a wavefront, which gathers its terms, than in a table's lane.
_WAVEFRONT_WORK = 8


class Choice(NamedTuple):
    """`work` is the time of the chosen method, as a multiple of the sequential one's."""

    node: Node
    place: Place
    work: float = 1


def choose_method(node: Node, place: Place, costs: Costs) -> Choice:
    machine = costs.machine
    records, seconds, *_ = costs.kernels[node]
    copies = min(len(place.nodes), machine.cores)
    if isinstance(node, graph.Map) and node.wavefront:
        # Tables fill the lanes at no cost, so only very few of them leave room for this.
        if records * _WAVEFRONT_WORK <= machine.grain.lanes:
            return Choice(node.but(task=node.wavefront), place)
    if not isinstance(node, graph.Scan) or not node.partition:
        return Choice(node, place)
    shared, serial = costs.partitioning(node)
    calls = len(node.partition.tasks()) + copies - 2
    groups = max(records, 1) / node.partition.part_size(records) / machine.grain.lanes
    predicted = (
        seconds * (shared / min(copies, groups) + serial) + calls * machine.seconds_per_batch
    )
    if node.may_choose and predicted >= seconds:
        return Choice(node.but(partition=None), Place(place.nodes[:1]))
    return Choice(node, place, shared + serial)
