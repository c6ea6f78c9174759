"""A graph as the strategies see it: units of work, and the bytes that flow between them."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from ..ir import graph
from ..ir.graph import Graph, Operator
from .costs import Costs

T = TypeVar("T")

_FAT = 4  # times the bytes of the edge beside it


class Unit(NamedTuple):
    """Kernels that go together. Units are listed so that each comes after all that it needs."""

    seconds: float
    needs: int  # a bit for each earlier unit that it depends on
    divisible: bool = False  # a fold, which can be cut anywhere along its table
    stateless: bool = True


class Workload(NamedTuple):
    """A feedback loop is one unit: it cannot be spread."""

    costs: Costs
    members: list[list[Operator]]
    units: list[Unit]
    flows: dict[tuple[int, int], float]  # the bytes from one unit straight to another

    @classmethod
    def of(cls, costs: Costs) -> "Workload":
        program = costs.program
        own = ([op for op in group if op in costs.kernels] for group in program.components)
        members = [kernels for kernels in own if kernels]
        number = {op: k for k, kernels in enumerate(members) for op in kernels}
        carried = carriers(program, number, costs.produced, costs.bytes_given)
        flows = Counter[tuple[int, int]]()
        for op, k in number.items():
            for source in dict.fromkeys(op.sources):
                flows.update({(j, k): size for j, size in carried[source].items() if j != k})
        return cls._joined(costs, members, flows)

    @classmethod
    def _joined(
        cls,
        costs: Costs,
        members: list[list[Operator]],
        flows: Mapping[tuple[int, int], float],
    ) -> "Workload":
        program, needs = costs.program, [0] * len(members)
        for j, k in sorted(flows):
            needs[k] |= needs[j] | 1 << j
        units = [
            Unit(
                max(sum(costs.kernels[op].seconds for op in kernels), 1e-12),
                own,
                all(isinstance(op, graph.Fold) and op not in program.loops for op in kernels),
                all(can_be_copied(op) and op not in program.loops for op in kernels),
            )
            for kernels, own in zip(members, needs, strict=True)
        ]
        return cls(costs, members, units, dict(flows))

    def without_fat_edges(self, keeps_copies: bool = False) -> "Workload":
        """Joins two units where a cut just beside theirs would move far less, for little imbalance.

        If it `keeps_copies`, one joins a unit with state only if copies of it could not gain.
        """
        readers = Counter(j for j, _ in self.flows)
        fat = {j: k for j, k in self.flows if readers[j] == 1 and self._is_fat(j, k, keeps_copies)}
        if not fat:
            return self
        last = list(range(len(self.units)))
        for j in sorted(fat, reverse=True):
            last[j] = last[fat[j]]
        number = {k: place for place, k in enumerate(sorted(set(last)))}
        members: list[list[Operator]] = [[] for _ in number]
        for k, kernels in zip(last, self.members, strict=True):
            members[number[k]] += kernels
        flows = Counter[tuple[int, int]]()
        for (j, k), size in self.flows.items():
            if last[j] != last[k]:
                flows.update({(number[last[j]], number[last[k]]): size})
        return self._joined(self.costs, members, flows)

    def _is_fat(self, j: int, k: int, keeps_copies: bool) -> bool:
        costs, size, pair = self.costs, self.flows[j, k], (self.units[j], self.units[k])
        if any(unit.divisible for unit in pair):
            return False
        if keeps_copies and pair[0].stateless != pair[1].stateless:
            copied = next(unit for unit in pair if unit.stateless)
            return size * costs.machine.seconds_per_byte > copied.seconds
        before = sum(map(costs.bytes_given, self.members[j][0].inputs))
        after = costs.bytes_given(self.members[k][-1])
        return any(
            size > _FAT * beside
            and 2 * (size - beside) * costs.machine.seconds_per_byte > self._least_seconds(unit)
            for unit, beside in ((j, before), (k, after))
        )

    def _least_seconds(self, k: int) -> float:
        """A kernel that was timed alone has paid for its edges."""
        own = (self.costs.kernels[op] for op in self.members[k])
        return sum(min(cost.seconds, cost.estimate) for cost in own)


def can_be_copied(op: Operator) -> bool:
    """The copies of an associative or partitioned scan form a parallel prefix. Keys are dealt."""
    if isinstance(op, graph.Apply):
        return op.is_keyed
    return not isinstance(op, graph.Scan) or op.associative or op.partition is not None


def carriers(
    program: Graph,
    makers: Mapping[Operator, T],
    counts: Mapping[Operator, float],
    bytes_given: Callable[[Operator], float],
) -> dict[Operator, dict[T, float]]:
    """For each operator, the bytes in what it gives that come from each of the `makers`."""
    carried: dict[Operator, dict[T, float]] = {}
    # What comes round a feedback loop is known only on the second pass.
    for op in program.operators * (1 + bool(program.loops)):
        if op in makers:
            carried[op] = {makers[op]: bytes_given(op)}
            continue
        own = carried[op] = dict[T, float]()
        kept = counts[op] / max(counts[op.inputs[0]], 1) if drops_records(op) else 1
        for source in dict.fromkeys(op.sources):
            for maker, size in carried.get(source, {}).items():
                own[maker] = own.get(maker, 0) + size * kept
    return carried


def drops_records(op: Operator) -> bool:
    return isinstance(op, graph.Branch | graph.Filter | graph.Take | graph.Skip | graph.Top)
