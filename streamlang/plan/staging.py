"""Turns an assignment of kernels to nodes into a plan's stages and regions."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from fractions import Fraction

from ..ir import graph
from ..ir.graph import Graph, Operator
from ..ir.types import holds_arrays
from ..regions.periods import Period
from ..regions.region import Region
from .costs import CostModel, Costs, Grain
from .fusion import fuse
from .jobs import record_counts
from .plan import Plan, RegionStage, Stage, is_ragged
from .recurrences import choose_method
from .regions import find_regions
from .strategies import Assignment, Dispatch, Place
from .tasks import cut_fold

_STARTING = 2  # what a batch costs with its kernel's own start, in the backend's figure for one
_FEW_NODES = 8  # which the handing over of batches does not hold up
_BATCHES_ON_A_GUESS = 2  # for each node, as an estimate of the work may be far too low
_LARGEST_BATCH = 1 << 18
_LARGEST_BATCH_OF_KEYS = 1 << 16  # it is sorted, and so should stay in the cache
_ROUNDS_IN_A_BATCH = 16  # of all the records that a wide node takes at once
_HALOS_IN_A_BATCH = 32  # as the work on a halo may be done twice
# Each state that a scan gives is a copy, which stays until its batch has been read.
_LARGEST_BATCH_OF_ARRAY_STATES = 1 << 10


def staged(
    costs: Costs,
    assignment: Assignment,
    nodes: int,
    strategy: str,
    apart: Mapping[Operator, Hashable] | None = None,
) -> Plan:
    """Cuts folds, fuses what runs together, finds the regions, and sizes the batches.

    To time kernels `apart`, only those with equal values there are fused.
    """
    pieces: dict[Operator, tuple[Operator, Fraction, Place]] = {}
    work: dict[Operator, float] = {}

    def change(op: Operator, new: Callable[[Operator], Operator]) -> Operator | None:
        if op not in assignment:
            return None
        if not isinstance(op, graph.Fold):
            ((share, place),) = assignment[op]
            chosen, place, work[op] = choose_method(op, place, costs)
            pieces[whole := graph.rewired(chosen, new)] = op, share, place
            return whole
        made = cut_fold(op, [share for share, _ in assignment[op]], new)
        for piece, (share, place) in zip(made, assignment[op], strict=True):
            pieces[piece] = op, share, place
        return made[-1]

    cut = costs.program.rebuilt(change)
    fused, origins = fuse(
        cut, {x: apart[op] if apart else place for x, (op, _, place) in pieces.items()}
    )
    used = {node for _, _, place in pieces.values() for node in place.nodes}
    stages = {}
    for op in filter(origins.__contains__, fused.operators):
        parts: dict[Operator, float] = {}
        for kernel, share, _ in map(pieces.__getitem__, origins[op]):
            parts[kernel] = parts.get(kernel, 0) + float(share) * work.get(kernel, 1)
        place = pieces[origins[op][0]][2]
        stages[op] = _stage(fused, op, parts, place, costs, alone=len(used) == 1)
    found = find_regions(fused, stages, costs.machine.grain, only_loops=bool(apart))
    counts = record_counts(fused, costs, stages)
    anywhere = Place(tuple(sorted(used)) or (0,), Dispatch.ON_DEMAND)
    regions = {
        region: RegionStage(
            _region_stage(fused, region, place or anywhere, period, stages, counts, costs), period
        )
        for region, (place, period) in found.items()
    }
    return _overlapping(Plan(fused, stages, regions, nodes, strategy, 0), costs.machine)


def _stage(
    program: Graph,
    op: Operator,
    parts: dict[Operator, float],
    place: Place,
    costs: Costs,
    alone: bool,
) -> Stage:
    own = [(costs.kernels[kernel], share) for kernel, share in parts.items()]
    seconds = sum(cost.seconds * share for cost, share in own)
    parallel = sum(cost.seconds * share * cost.parallel_share for cost, share in own)
    share = parallel / seconds if seconds else 0
    # Ragged records are sorted within a batch, so fewer and larger batches fill the lanes better.
    grain = _grain_for(parts, costs)
    is_sorted = grain.lanes > 1 and share <= 0.5
    ragged = is_sorted and any(map(is_ragged, op.inputs))
    if len(place.nodes) == 1:
        batches = 1 if alone else 64
    elif place.dispatch is Dispatch.IN_TURN:
        batches = 1 if ragged else 16
    else:
        batches = 4 if ragged else 32
    largest = _LARGEST_BATCH
    if isinstance(op, graph.Apply) and op.is_keyed:
        largest = _LARGEST_BATCH_OF_KEYS
    elif isinstance(op, graph.Scan) and op.is_stream and holds_arrays(op.type):
        largest = _LARGEST_BATCH if op.partition else _LARGEST_BATCH_OF_ARRAY_STATES
    elif all(
        isinstance(x, graph.Tally) and not program.consumers[x] for x in program.consumers[op]
    ):
        largest = grain.most_records  # its output is kept anyway
    if grain.in_pieces and not holds_arrays(op.type):
        largest = max(largest, _ROUNDS_IN_A_BATCH * grain.records_at_once)
    if share > 0.5 or not isinstance(op, graph.Map):  # records are not laid over the lanes
        smallest = 1
    elif len(place.nodes) == 1:  # stages overlap only if there are several batches
        smallest = grain.lanes * (1 + ragged)
    else:
        smallest = grain.lanes * (64 if ragged else 8 if place.dispatch is Dispatch.IN_TURN else 1)
    records, operations = own[0][0].records, sum(cost.operations * part for cost, part in own)
    sizes = batches, smallest, largest
    stage = Stage(place, parts, records, seconds, share, *sizes, grain, operations)
    if len(place.nodes) <= _FEW_NODES:
        return stage
    is_measured = all(kernel in costs.measured.seconds for kernel in parts)
    allowed = _FEW_NODES if is_measured else _BATCHES_ON_A_GUESS * len(place.nodes)
    return stage._replace(batches_allowed=allowed)


def _grain_for(kernels: Iterable[Operator], costs: Costs) -> Grain:
    """Where lanes follow the types, only the compiled code says how many there are."""
    grain, known = costs.machine.grain, costs.measured.lanes
    return grain._replace(lanes=max([grain.lanes, *(known.get(op, 1) for op in kernels)]))


def _region_stage(
    program: Graph,
    region: Region,
    place: Place,
    period: Period | None,
    stages: Mapping[Operator, Stage],
    counts: Mapping[Operator, float],
    costs: Costs,
) -> Stage:
    own = [stages[op] for op in region.kernels]
    parts = {kernel: share for stage in own for kernel, share in stage.parts.items()}
    grain = _grain_for(parts, costs)
    seconds, records = sum(x.seconds for x in own), max(counts[x] for x in region.inputs)
    if len(place.nodes) == 1:
        batches = max((stage.batches_per_copy for stage in own), default=1)
    else:
        batches = 16 if place.dispatch is Dispatch.IN_TURN else 32
    largest = min(
        [_LARGEST_BATCH, *(stages[x].largest_batch for x in region.outputs if x in stages)]
    )
    inside = set(region.operators)
    if all(inside.issuperset(program.consumers[op]) for op in region.outputs if op.is_stream):
        largest = grain.most_records  # its output is kept anyway
    operations = sum(stage.operations for stage in own)
    smallest = max(grain.lanes, _HALOS_IN_A_BATCH * max(period.halos) if period else 0)
    step = max(period.records[op] for op in region.inputs) if period else 1
    sizes = batches, smallest, largest
    return Stage(place, parts, records, seconds, 0, *sizes, grain, operations, step)


def _overlapping(plan: Plan, machine: CostModel) -> Plan:
    """Stages in different places overlap only as finely as the stream is cut.

    With B batches, filling the pipeline takes the work over B, and starting them B times the cost
    of a round on the node with most stages. The sum is least where those are equal.
    """
    units = plan._unit_stages
    if len({stage.place.nodes for stage in units.values()}) < 2:
        return plan
    starting = _STARTING * machine.seconds_per_batch + machine.seconds_per_thread
    rounds: dict[int, float] = defaultdict(float)
    for stage in units.values():
        for node in stage.place.nodes:
            rounds[node] += starting / len(stage.place.nodes)
    batches = math.sqrt(sum(stage.seconds for stage in units.values()) / max(rounds.values()))

    def finer(stage: Stage) -> Stage:
        seconds = max(stage.seconds / max(batches, 1), stage.grain.least_seconds, 1e-12)
        grain = stage.grain._replace(seconds=min(stage.grain.seconds, seconds), growth=1)
        return stage._replace(grain=grain)

    regions = {region: x._replace(stage=finer(x.stage)) for region, x in plan._regions.items()}
    return replace(plan, _stages={op: finer(x) for op, x in plan._stages.items()}, _regions=regions)
