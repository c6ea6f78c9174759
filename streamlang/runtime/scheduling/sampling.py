"""The start of a call's input, on which its kernels are timed and its plans rehearsed."""

import contextlib
import math
from collections.abc import Mapping
from typing import NamedTuple

from ...errors import Error
from ...ir import graph
from ...ir.graph import Operator
from ...ir.statements import Check
from ...ir.walk import functions_of, walk
from ...passes.scalar.check_elimination import is_waived
from ...plan.costs import Costs
from ...plan.tasks import task_of
from ..columns import Column
from .network_run import NetworkRun

_MOST_RECORDS = 1 << 14
_FREE_OPERATIONS = 5e7  # so many are over in a moment, whatever share of the call they are
_PART, _UNSURE_PART, _LARGEST_PART = 1 / 32, 1 / 8, 1 / 4  # of the call
_WHOLE_GROUPS = 64  # records, which leave no lanes idle


class Input(NamedTuple):
    columns: Mapping[Operator, Column]
    is_whole: bool  # or only the first chunk of each stream
    checked: bool | None


class Start(NamedTuple):
    streams: dict[Operator, Column]
    closed: set[Operator]

    def run(self, run: NetworkRun) -> None:
        for source, column in self.streams.items():
            run.lend(source, column, source in self.closed)
        with contextlib.suppress(Error):  # the real run will report it, if it is real
            run.drain()


def start_of(given: Input, costs: Costs, wanted: float) -> Start | None:
    """As near to the `wanted` share of each stream as can be afforded. None if too little can.

    A stream that is cut short is left open, so that nothing runs which the real run would not.
    But where a kernel waits for a whole stream they are all closed, if no value can do harm.
    """
    ops, columns = costs.program.operators, given.columns
    crosses = (op for op in ops if isinstance(op, graph.Map | graph.Cross))
    held: set[Operator] = {x for op in crosses for x in op.inputs[1:] if x in columns}
    streams = {op: column for op, column in columns.items() if op.is_stream}
    longest = max((len(column) for op, column in streams.items() if op not in held), default=0)
    if not (share := _share(costs, longest, wanted)):
        return None
    wholes = (op for op in ops if op.inputs and (not op.is_stream or isinstance(op, graph.Top)))
    is_awaited = any(costs.program.consumers[op] for op in wholes)
    cut = {op: x if op in held else x[: round(share * len(x))] for op, x in streams.items()}
    closed = {op for op in streams if given.is_whole and (op in held or share == 1)}
    wanted_closed = set(streams) if is_awaited or share == 1 else held
    if wanted_closed - closed and _is_harmless(costs, given.checked):
        closed |= wanted_closed
    return Start(cut, closed)


def _is_harmless(costs: Costs, checked: bool | None) -> bool:
    """Whether every loop ends and every index is checked, whatever values the kernels are given."""
    functions = (x for op in costs.kernels for x in functions_of(task_of(op).function))
    checks = (x for own in functions for x in walk(own.body.body) if isinstance(x, Check))
    is_bounded = all(cost.is_bounded for cost in costs.kernels.values())
    return is_bounded and not any(is_waived(check, checked) for check in checks)


def _share(costs: Costs, longest: int, wanted: float) -> float:
    if not (kernels := costs.kernels.values()):
        return 0
    free = _FREE_OPERATIONS / max(sum(x.operations * x.records for x in kernels), 1)
    if not longest:
        return float(free >= 1)
    if not all(cost.is_bounded for cost in kernels):
        free = min(free, max(_UNSURE_PART, _WHOLE_GROUPS / longest))
    fewest = 1 if max(x.parallel_share for x in kernels) > 0.5 else costs.machine.grain.lanes
    records = max(round(wanted * longest), _whole_groups(_PART * longest), fewest)
    afforded = _whole_groups(min(max(free, _PART) * longest, _MOST_RECORDS))
    records = min(records, max(afforded, fewest)) + _lead(costs, longest)
    return min(records / longest, 1) if min(records / longest, 1) <= max(free, _LARGEST_PART) else 0


def _whole_groups(records: float) -> int:
    count = int(records)
    return count - count % _WHOLE_GROUPS or 1 << max(count.bit_length() - 1, 0)


def _lead(costs: Costs, longest: int) -> int:
    """The records that must come before every window is full, and every branch has had a turn."""
    leads: dict[Operator, float] = {}
    for op in costs.program.operators:
        own = op.size - 1 if isinstance(op, graph.Framing) else 0
        if isinstance(op, graph.Branch) and sum(op.weights) > _WHOLE_GROUPS:
            own = sum(op.weights[: op.number])
        before = max((leads.get(x, 0) for x in op.inputs), default=0)
        leads[op] = before + own * longest / max(costs.consumed(op), 1)
    return math.ceil(max(leads.values()))
