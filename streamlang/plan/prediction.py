"""Predicts how long a plan takes."""

from collections.abc import Mapping

from ..ir import graph
from ..ir.graph import Graph, Operator
from ..ir.layout import columns_of
from .costs import Costs, Fusing
from .plan import PREFIX_WORK, Plan, Stage, scans_twice, shares_loops
from .rates import static_ratio
from .strategies import Dispatch

_BYTES_TO_GROUP = 100  # for a record: what it takes to sort it by its key, and to put it back


def record_counts(
    program: Graph, costs: Costs, stages: Mapping[Operator, Stage]
) -> dict[Operator, float]:
    """The records that each operator of a plan's graph is expected to give."""
    counts: dict[Operator, float] = {}
    for op in program.operators:
        known = list(stages[op].parts)[-1] if op in stages else op
        given = [counts[source] for source in op.inputs]
        if known in costs.produced:
            counts[op] = costs.produced[known]
        elif isinstance(op, graph.Join):
            counts[op] = sum(given)
        else:
            most = max((costs.produced[param] for param in program.params), default=0)
            counts[op] = min(given, default=most) * float(static_ratio(op) or 1)
    return counts


def predict(plan: Plan, counts: Mapping[Operator, float], costs: Costs) -> float:
    machine, program, used = costs.machine, plan._graph, len(plan._used)

    def moving(op: Operator) -> float:
        size = sum(column.scalar.size for column in columns_of(op.type))
        return counts[op] * size * machine.seconds_per_byte * op.is_stream

    # Each with its outputs and, if its batches can run at once, the records that they share.
    units: list[tuple[Stage, tuple[Operator, ...], int | None]] = [
        (stage, (op,), 0) for op, stage in plan._stages.items() if op not in plan._region_of
    ]
    is_direct = machine.grain.fusing is Fusing.EVERYTHING and not units and len(plan._regions) == 1
    units += [
        (x.stage, region.outputs, max(x.period.halos) if x.period else None)
        for region, x in plan._regions.items()
    ]
    loads = dict.fromkeys((node for stage, _, _ in units for node in stage.place.nodes), 0.0)
    total = longest = joining = 0.0
    fill = []
    # Work that is taken on demand goes last, and flows to wherever there is least.
    for stage, outputs, halo in sorted(units, key=lambda x: len(x[0].place.nodes)):
        nodes, dispatch = stage.place
        batches = min(stage.batches(stage.records), max(stage.records, 1))
        seconds = stage.seconds + batches * machine.seconds_per_batch * (not is_direct)
        seconds += stage.seconds * (batches - 1) * (halo or 0) / max(stage.records, 1)
        seconds += sum(moving(op) for op in outputs if program.consumers[op])
        if getattr(outputs[0], "is_keyed", False) and outputs[0] not in plan._region_of:
            seconds += stage.records * _BYTES_TO_GROUP * machine.seconds_per_byte
        if scans_twice(outputs[0], stage) and outputs[0] not in plan._region_of:
            seconds += stage.seconds * (PREFIX_WORK - 1)
        busy = min(len(nodes), batches) if halo is not None else 1
        serial = _unshared(stage, costs) if shares_loops(stage) else 1
        longest = max(longest, seconds * (serial / busy + (1 - serial) / len(nodes)))
        total += seconds
        if dispatch is Dispatch.IN_TURN:
            loads |= {k: loads[k] + seconds / len(nodes) for k in nodes}
        else:
            level = _level([loads[k] for k in nodes], seconds)
            loads |= {k: max(loads[k], level) for k in nodes}
        if len(nodes) == 1 and used > 1:
            fill.append(seconds / batches)
        if batches > 1 and not is_direct:
            joining += sum(moving(op) for op in outputs if op in program.outputs)
    working = (
        max(longest, total / machine.cores, *loads.values()) + sum(fill) - max(fill, default=0)
    )
    return working + joining + (used * machine.seconds_per_thread if used > 1 else 0)


def _unshared(stage: Stage, costs: Costs) -> float:
    """The part of a record's time that helpers cannot save."""
    shared = sum(costs.kernels[kernel].shareable * share for kernel, share in stage.parts.items())
    return 1 - shared / stage.seconds if stage.seconds else 1


def _level(loads: list[float], work: float) -> float:
    """The height to which `work`, poured over `loads`, fills the lowest of them."""
    loads = sorted(loads)
    return min((sum(loads[:count]) + work) / count for count in range(1, len(loads) + 1))
