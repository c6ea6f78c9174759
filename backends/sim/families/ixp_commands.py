"""The memory commands that a kernel call issues on the IXP, in bursts and ahead if it may."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..description import WORD
from ..timing.call_cost import CallCost
from ..timing.transfers import Flow, flows_of
from .ixp_queues import IxpMachine


class Group(NamedTuple):
    """Commands that are issued together and waited for together: one for each array of a loop."""

    memory: str
    writes: bool
    is_awaited: bool
    commands: int
    size: int  # of them all


@lru_cache(maxsize=512)
def groups_of(cost: CallCost, machine: IxpMachine) -> Counter[Group]:
    found: Counter[Group] = Counter()
    loops: dict[object, list[Flow]] = defaultdict(list)
    for flow in (flow for flow in flows_of(cost) if flow.memory in machine.controllers):
        if flow.loop:
            loops[flow.loop].append(flow)
        else:
            size = _whole_words(flow.bytes / flow.runs)
            found[Group(flow.memory, flow.writes, not flow.writes, 1, size)] += flow.runs
    for flows in loops.values():
        for group, count in _loop(machine, flows):
            found[group] += count
    for group, count in _copies(machine, cost):
        found[group] += count
    return +found


def _whole_words(size: float) -> int:
    return WORD * math.ceil(size / WORD - 1e-9)


def _loop(machine: IxpMachine, flows: Sequence[Flow]) -> Iterator[tuple[Group, int]]:
    """A burst is for as many iterations as the transfer registers hold: twice, to issue ahead."""
    read = [flow.memory for flow in flows if not flow.writes]
    slowest = max(read, key=lambda name: machine.controllers[name].latency_ns, default=None)
    for memory, writes in dict.fromkeys((flow.memory, flow.writes) for flow in flows):
        own = [flow for flow in flows if (flow.memory, flow.writes) == (memory, writes)]
        runs, iterations = max(x.runs for x in own), own[0].iterations
        size, accesses = sum(x.bytes for x in own), sum(x.accesses for x in own)
        if machine.bursts:
            buffers = machine.contexts * (1 + machine.issue_ahead)
            covered = max(1, WORD * machine.transfer_registers // buffers * iterations // size)
            count = min(accesses, runs * math.ceil(iterations / runs / covered - 1e-9))
            largest = machine.controllers[memory].largest
            commands = sum(math.ceil(flow.bytes / count / largest) for flow in own)
        else:
            count = min(iterations, accesses)
            commands = math.ceil(accesses / count)
        awaited = 0 if writes else runs * (memory == slowest) if machine.issue_ahead else count
        each = max(_whole_words(size / count), commands * WORD)
        yield Group(memory, writes, True, commands, each), awaited
        yield Group(memory, writes, False, commands, each), count - awaited


def _copies(machine: IxpMachine, cost: CallCost) -> Iterator[tuple[Group, int]]:
    """Records move between the last memory and the one in which they are placed."""
    for array, memory in cost.placement.memory_of.items():
        found = cost.code.arrays.all[array]
        if memory != machine.home and found.role in ("stream", "record") and not found.stays:
            for end, writes in ((machine.home, found.is_output), (memory, not found.is_output)):
                if own := machine.controllers.get(end):
                    copies = math.ceil(cost.sizes[array] / own.largest)
                    yield Group(end, writes, False, 1, own.largest), copies
