"""A plan: the transformed graph, what runs where, and why."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

from ..ir import graph
from ..ir.graph import Graph, Operator
from ..ir.types import holds_arrays
from ..regions.periods import Period
from ..regions.region import Region
from .costs import Grain
from .rates import solve_rates
from .strategies import Dispatch, Place
from .workload import can_be_copied

# A parallel prefix finds each batch's total first, so it does this much more than a plain scan.
PREFIX_WORK = 1.5
# A batch grows by up to this factor rather than leave a few records for one of their own.
STRETCH = 1.125
# How many batches a node may fall behind the others before they wait for it.
AHEAD = 4
_COARSE_PARTS = 2  # of a node's share
_HANDOVER = 3  # in the shortest batches, once a kernel has pushed Python out of the caches
_GUIDED_PARTS = 3  # of a node's share of what is left, one of which a grown batch may be


class Stage(NamedTuple):
    place: Place
    parts: Mapping[Operator, float]  # the kernels that it stands for, and its share of each
    records: float
    seconds: float
    parallel_share: float
    batches_per_copy: int  # how finely its records are cut, given enough of them
    smallest_batch: int
    largest_batch: int
    grain: Grain
    operations: float  # for a record
    period: int = 1  # records, of which a batch is a multiple
    # However little work it seems to have, so many batches may be made of it.
    batches_allowed: float = math.inf

    @property
    def least_batch(self) -> int:
        """Fewer records take less time than it takes to hand them to a node."""
        each = self.seconds / self.records if self.records else 0
        least = math.ceil(self.grain.least_seconds / each) if each else 1
        return max(least, math.ceil(self.records / self._most_batches(self.seconds)))

    def _most_batches(self, seconds: float) -> float:
        """Many nodes wait on the handing over of batches, which is done one at a time.

        So B batches take B handovers and 1/B of the work, whose sum is least where they are equal.
        """
        handover = _HANDOVER * self.grain.least_seconds
        return max(math.sqrt(seconds / handover), self.batches_allowed) if handover else math.inf

    @property
    def lanes(self) -> int:
        """A batch takes as long as if its records were rounded up to a multiple of this."""
        return self.grain.lanes if self.smallest_batch > 1 else 1

    @property
    def usual_batch(self) -> int:
        size = self.batch(self.records)
        return max(min(size + -size % self.period, math.ceil(self.records)), 1)

    def shared_out(self, share: int) -> int:
        """The batch for one of several idle nodes, whose fair `share` is so many records."""
        whole = share + -share % self.lanes if share > self.lanes else share
        return max(whole, self.least_batch, self.period)

    def guided(self, usual: int, waiting: int, made: int) -> int:
        """Guided self-scheduling: only the last batches need be short, for nodes to end level.

        The first are short too, as the costliest records often come first.
        """
        (nodes, dispatch), most = self.place, min(self.grain.growth, self.largest_batch // usual)
        if dispatch is Dispatch.IN_TURN or len(nodes) == 1:
            return usual
        most = min(most, 1 + made // len(nodes), waiting // (_GUIDED_PARTS * len(nodes) * usual))
        return usual * max(most, 1)

    def coarse(self, usual: int, records: float) -> int:
        """For nodes that need not end level, as other calls keep the cores busy."""
        parts = _COARSE_PARTS * max(len(self.place.nodes), 2)
        most = min(self.grain.growth**2, self.largest_batch // usual, records / (parts * usual))
        return usual * max(round(most), 1)

    def batches(self, records: float) -> int:
        """How many batches to make of `records`, which may be far from the number planned for."""
        copies = len(self.place.nodes)
        records = self.records if abs(records - self.records) < self.records / 16 else records
        seconds = self.seconds * records / self.records if self.records else math.inf
        most = min(seconds / self.grain.seconds, records / self.smallest_batch) // copies
        wanted = copies * int(max(1, min(self.batches_per_copy, most)))
        if wanted > (worthwhile := self._most_batches(seconds)):
            wanted = int(worthwhile // copies * copies or worthwhile)
        fewest = records / self.largest_batch
        return wanted if wanted >= fewest else copies * math.ceil(fewest / copies)

    def batch(self, records: float) -> int:
        copies, batches = len(self.place.nodes), self.batches(records)
        if copies == self.batches_per_copy == 1:
            return self.largest_batch
        size = (
            max(1, math.ceil(records / batches))
            if records >= 1.5 * batches or batches == copies
            else 1
        )
        is_equal_share = batches == copies or (
            copies > 1 and self.place.dispatch is Dispatch.IN_TURN
        )
        lanes = self.grain.lanes
        if self.grain.is_exact and self.smallest_batch > 1:
            return size + -size % lanes
        return size if is_equal_share or size < lanes else size - size % lanes


class RegionStage(NamedTuple):
    """A region's stage counts the records of its longest input."""

    stage: Stage
    period: Period | None  # if it is run in pieces, each on any of the stage's nodes


@dataclass(frozen=True, repr=False)
class Plan:
    """What runs where. It prints as text, and shows in a notebook as a picture."""

    _graph: Graph
    _stages: Mapping[Operator, Stage]  # of every kernel, whether in a region or not
    _regions: Mapping[Region, RegionStage]
    nodes: int
    strategy: str  # never "auto": that gives the strategy that it chose
    predicted_seconds: float
    _notes: tuple[str, ...] = ()

    @cached_property
    def _region_of(self) -> dict[Operator, Region]:
        return {op: region for region in self._regions for op in (*region.kernels, *region.outputs)}

    @cached_property
    def _ranks(self) -> dict[Operator, int]:
        """Of faults at one record, that of the lowest rank is reported."""
        return {op: k for k, op in enumerate(self._graph.operators)}

    @cached_property
    def _units(self) -> list[Operator | Region]:
        """What runs: the regions, and the operators that are needed outside them."""
        program = self._graph
        found: dict[Operator | Region, int] = {}
        pending: list[Operator] = [*program.params, *program.outputs]
        while pending:
            op = pending.pop()
            if (unit := self._region_of.get(op, op)) not in found:
                found[unit] = self._ranks[unit.outputs[-1] if isinstance(unit, Region) else op]
                pending += unit.sources
        return sorted(found, key=found.__getitem__)

    @cached_property
    def _placement(self) -> Hashable:
        """Equal for plans of one graph that run alike."""
        return tuple(
            (tuple((op, round(share, 2)) for op, share in stage.parts.items()), stage.place)
            for stage in self._stages.values()
        )

    @property
    def _serial_share(self) -> float:
        """Of the work, that of the heaviest kernel or feedback loop that no plan can copy."""
        loops, own = self._graph.loops, Counter[Hashable]()
        for op, stage in self._stages.items():
            if op in loops or not all(map(can_be_copied, stage.parts)):
                own.update({loops.get(op, op): stage.seconds})
        return max(own.values(), default=0) / (sum(x.seconds for x in self._stages.values()) or 1)

    @cached_property
    def _unit_stages(self) -> dict[Operator | Region, Stage]:
        """Of the units, in order, but for those that only route records."""
        found = (
            (x, self._regions[x].stage if isinstance(x, Region) else self._stages.get(x))
            for x in self._units
        )
        return {unit: stage for unit, stage in found if stage}

    @cached_property
    def _used(self) -> list[int]:
        return sorted({node for stage in self._stages.values() for node in stage.place.nodes})

    @property
    def _all_nodes(self) -> int:
        """The count with the host, where that works too."""
        return max(self.nodes, max(self._used, default=0) + 1)

    def __str__(self) -> str:
        where = f"{_nodes(len(self._used) or 1)} of {self._all_nodes}"
        predicted = duration(self.predicted_seconds)
        lines = [f"{self._graph.name}: {self.strategy} on {where}, predicted {predicted}"]
        for op, stage in self._stages.items():
            nodes, dispatch = stage.place
            facts = [f"{stage.records:,.0f} records", f"{duration(stage.seconds)} of work"]
            if isinstance(op, graph.Scan) and op.partition and not op.is_linear:
                facts.append("in parts")
            elif isinstance(op, graph.Scan) and op.partition:
                facts.append(f"partitioned in parts of {op.partition.part_size(stage.records):,}")
            elif isinstance(op, graph.Scan) and op.is_linear:
                facts.append("sequential")
            if len(nodes) > 1:
                region = self._region_of.get(op)
                cut = self._regions[region].stage if region else stage
                facts.append(f"batches of {cut.batch(cut.records):,} {dispatch.value}")
                if isinstance(op, graph.Scan):
                    facts.append("as a parallel prefix")
            if isinstance(op, graph.Apply) and op.is_keyed and op not in self._region_of:
                facts.append(
                    "keys over the nodes and lanes" if nodes[1:] else "keys over the lanes"
                )
            lines.append(f"  {listed_nodes(nodes)}: {op!r} ({', '.join(facts)})")
        lines += [
            f"These are compiled as one region: {_listed(region.operators)}."
            for region in self._regions
            if len(region.operators) > 1
        ]
        return "\n".join([*lines, *self._notes])

    __repr__ = __str__

    def _repr_svg_(self) -> str:
        from ..pictures.graph_picture import to_svg

        return to_svg(self.describe())

    def describe(self) -> dict[str, Any]:
        """The plan in a form that JSON can hold, as reports have it."""
        program = self._graph
        rates, loops = solve_rates(program), program.loops
        shown = [op for op in program.operators if not isinstance(op, graph.Constant)]
        number = {op: k for k, op in enumerate(shown)}
        stages = [self._describe(number[op], repr(op), op) for op in shown]
        links = [(source, number[op], op) for op in shown for source in op.sources]
        for k, output in enumerate(program.outputs, 1):
            label = f"output {k}" if program.gives_tuple else "output"
            links.append((output, len(stages), output))
            stages.append(self._describe(len(stages), label, None))
        edges = [
            {
                "source": number[source],
                "target": target,
                "type": str(source.type),
                "rate": str(rates[source].multiple) if source.is_stream else "",
                "feedback": isinstance(reader, graph.Feedback) and source in loops,
                "fixed": not source.is_stream,
            }
            for source, target, reader in links
            if source in number
        ]
        header = {"program": program.name, "text": str(self), "nodes": self.nodes}
        return header | {"stages": stages, "edges": edges}

    def _describe(self, number: int, label: str, op: Operator | None) -> dict[str, Any]:
        stage = self._stages.get(op) if op else None
        kind = "kernel" if stage else "input" if isinstance(op, graph.Parameter) else "routing"
        return {
            "id": number,
            "label": label,
            "kind": kind if op else "output",
            "nodes": list(stage.place.nodes) if stage else [],
            "predicted_seconds": stage.seconds if stage else 0.0,
        }


def queue_capacity(nodes: int) -> int:
    """In batches, at first, on a plan that uses so many nodes."""
    return 2 * nodes + 2


def scans_twice(op: Operator, stage: Stage) -> bool:
    is_prefix = isinstance(op, graph.Scan) and op.associative and len(stage.place.nodes) > 1
    return is_prefix and op.is_stream


def is_ragged(stream: Operator) -> bool:
    """Whether its records may differ in size. Windows do not."""
    if isinstance(stream, graph.Zip):
        return any(map(is_ragged, stream.inputs))
    is_framed = isinstance(stream, graph.Framing)
    return holds_arrays((stream.inputs[0] if is_framed else stream).type)


def shares_loops(stage: Stage) -> bool:
    return stage.place.dispatch is Dispatch.MULTIGRAIN and stage.parallel_share > 0


def _listed(ops: Sequence[Operator], most: int = 12) -> str:
    rest = f" and {len(ops) - most:,} more" if len(ops) > most else ""
    return ", ".join(map(repr, ops[:most])) + rest


def listed_nodes(nodes: Sequence[int]) -> str:
    """As in "nodes 0-3, 6"."""
    runs = ([x for _, x in run] for _, run in groupby(enumerate(nodes), lambda x: x[1] - x[0]))
    listed = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"node{'s' * (len(nodes) > 1)} {listed}"


def _nodes(count: int) -> str:
    return f"{count} node{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}" if seconds < 999 else f"{seconds:,.0f} s"
    return f"{seconds * 1e6:.3g} us"
