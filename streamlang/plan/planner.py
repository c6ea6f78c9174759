"""Applies a strategy to a graph, and lets `auto` choose."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from fractions import Fraction

from ..ir import graph
from ..ir.graph import Graph, Operator
from ..ir.types import holds_arrays
from ..regions.periods import Period
from ..regions.region import Region
from .costs import NOMINAL_RECORDS, Costs
from .fusion import fuse
from .plan import Plan, RegionStage, Stage, duration
from .prediction import predict, record_counts
from .recurrences import choose_method
from .regions import find_regions
from .strategies import BY_NAME, Assignment, Dispatch, Place, Workload, can_be_copied, with_host
from .tasks import cut_fold

# A later strategy must be predicted to beat an earlier one by this much.
_MARGIN = 0.97
_LARGEST_BATCH = 1 << 18
_LARGEST_BATCH_OF_KEYS = 1 << 16  # it is sorted, and so should stay in the cache
_HALOS_IN_A_BATCH = 32  # as the work on a halo may be done twice
# Each state that a scan gives is a copy, which stays until its batch has been read.
_LARGEST_BATCH_OF_ARRAY_STATES = 1 << 10


def make_plan(
    program: Graph, costs: Costs, nodes: int, strategy: str, pins: Mapping[str, int]
) -> Plan:
    work = Workload(program, costs)
    applied: list[tuple[Assignment, Plan]] = []  # as strategies often agree

    def attempt(name: str) -> Plan:
        assignment = BY_NAME[name](work, nodes)
        if name == "balanced" and costs.machine.hosts:
            assignment = with_host(assignment, program, nodes)
        if name != "single" and nodes > 1 and pins:
            for op in assignment:
                # A loop follows any of its kernels that is pinned.
                own = (op.name, *sorted(x.name for x in program.loops.get(op, ())))
                if pinned := next((x for x in own if x in pins), None):
                    assignment[op] = [(Fraction(1), Place((pins[pinned],)))]
        for earlier, plan in applied:
            if earlier == assignment:
                return replace(plan, strategy=name)
        plan = apply(program, costs, assignment, nodes, name)
        applied.append((assignment, plan))
        return plan

    notes = []
    if strategy != "auto":
        plan = attempt(strategy)
    elif nodes == 1:
        plan = attempt("single")
        notes.append("auto chose single, as there is one node.")
    else:
        # The costs are those of like nodes, so a host joins in only when it is asked to.
        unfit = {"single": bool(pins), "balanced": bool(costs.machine.hosts)}
        plans = [attempt(name) for name in BY_NAME if not unfit.get(name)]
        plan = plans[0]
        for rival in plans:
            plan = rival if rival.predicted_seconds < _MARGIN * plan.predicted_seconds else plan
        listed = ", ".join(f"{x.strategy} {duration(x.predicted_seconds)}" for x in plans)
        notes.append(
            f"auto chose {plan.strategy}, as none is predicted to be clearly faster: {listed}."
        )
    return replace(plan, _notes=(*notes, *_explain(plan, costs, pins)))


def apply(
    program: Graph,
    costs: Costs,
    assignment: Assignment,
    nodes: int,
    strategy: str,
    fusing: bool = True,
) -> Plan:
    """Cuts folds, fuses what runs together, finds the regions, and sizes the batches."""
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

    cut = program.rebuilt(change)
    fused, origins = fuse(cut, {x: place if fusing else x for x, (_, _, place) in pieces.items()})
    used = {node for _, _, place in pieces.values() for node in place.nodes}
    stages = {}
    for op in filter(origins.__contains__, fused.operators):
        parts: dict[Operator, float] = {}
        for kernel, share, _ in map(pieces.__getitem__, origins[op]):
            parts[kernel] = parts.get(kernel, 0) + float(share) * work.get(kernel, 1)
        place = pieces[origins[op][0]][2]
        stages[op] = _stage(fused, op, parts, place, costs, alone=len(used) == 1)
    found = find_regions(fused, stages, costs.machine.grain, only_loops=not fusing)
    counts = record_counts(fused, costs, stages)
    anywhere = Place(tuple(sorted(used)) or (0,), Dispatch.ON_DEMAND)
    regions = {
        region: RegionStage(
            _region_stage(fused, region, place or anywhere, period, stages, counts, costs), period
        )
        for region, (place, period) in found.items()
    }
    plan = Plan(fused, stages, regions, nodes, strategy, 0)
    return replace(plan, predicted_seconds=predict(plan, counts, costs))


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
    grain = costs.machine.grain
    is_sorted = grain.lanes > 1 and share <= 0.5
    ragged = is_sorted and any(holds_arrays(source.type) for source in op.inputs)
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
    if share > 0.5 or not isinstance(op, graph.Map):  # records are not laid over the lanes
        smallest = 1
    elif len(place.nodes) == 1:  # stages overlap only if there are several batches
        smallest = grain.lanes * (1 + ragged)
    else:
        smallest = grain.lanes * (64 if ragged else 8 if place.dispatch is Dispatch.IN_TURN else 1)
    records, operations = own[0][0].records, sum(cost.operations * part for cost, part in own)
    sizes = batches, smallest, largest
    return Stage(place, parts, records, seconds, share, *sizes, grain, operations)


def _region_stage(
    program: Graph,
    region: Region,
    place: Place,
    period: Period | None,
    stages: Mapping[Operator, Stage],
    counts: Mapping[Operator, float],
    costs: Costs,
) -> Stage:
    own, grain = [stages[op] for op in region.kernels], costs.machine.grain
    parts = {kernel: share for stage in own for kernel, share in stage.parts.items()}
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
    return Stage(place, parts, records, seconds, 0, batches, smallest, largest, grain, operations)


def _explain(plan: Plan, costs: Costs, pins: Mapping[str, int]) -> list[str]:
    notes = []
    if plan.strategy != "single" and plan.nodes > 1:
        stages = plan._stages
        stateful = [repr(x) for x in stages if not can_be_copied(x) or x in plan._graph.loops]
        if len(plan._used) < plan.nodes:
            reason = "no cut into more stages has a smaller bottleneck"
            if plan.strategy not in ("pipelined", "hybrid") or not costs.kernels:
                reason = "there is no kernel that may be copied"
            if pins:
                reason = "kernels are pinned"
            notes.append(f"It runs on fewer nodes than it was given, because {reason}.")
        if stateful and plan.strategy != "pipelined":
            names = ", ".join(dict.fromkeys(stateful))
            notes.append(f"These keep state or feed back, so each stays on one node: {names}.")
        notes += [f"'{name}' is pinned to node {node}." for name, node in pins.items()]
    if plan._all_nodes > plan.nodes:
        notes.append(f"Node {plan.nodes} is the host, whose share is set by predicted work.")
    if plan.nodes > costs.machine.cores and len(plan._used) > 1:
        notes.append(f"Only {costs.machine.cores} of the nodes can work at once here.")
    if costs.is_nominal:
        notes.append(f"Costs are estimated for streams of {NOMINAL_RECORDS:,} records.")
    else:
        notes.append(
            f"Costs are {'measured' if costs.measured.seconds else 'estimated'} for the last input."
        )
    return notes
