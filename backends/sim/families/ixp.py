"""The IXP network processors: microengines that fetch from shared memories by commands.

Each call's commands set a pace, which a sample played through the queues turns into a slowdown.
That is found again whenever an engine starts or ends a call.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from streamlang.ir.task import Task
from streamlang.plan.plan import Plan
from streamlang.runtime.backend import Options

from ..effort import Effort
from ..ledger import Process
from ..runner import SimulatedTask
from ..system import Port, System
from ..timing import Tally
from ..transfers import Flow, flows_of
from .ixp_queues import Demand, IxpMachine, Wait, slowdown

_WORD = 4
_RING = "scratch"  # the memory through which engines that are not neighbours send
# Paces that are this close share one sample: finely for most kinds of command, coarsely for those
# with a minor share. Those with a negligible one are left out.
_FINE, _COARSE, _MINOR, _NEGLIGIBLE = 1.03, 1.6, 0.05, 0.002


class _Kind(NamedTuple):
    memory: str
    writes: bool
    wait: Wait
    size: int
    stream: int = 0  # tells apart arrays that are fetched side by side


@dataclass(eq=False)
class _Job:
    pace: Counter[_Kind]  # commands, in the whole call
    computing: int
    threads: int


def _contexts(machine: IxpMachine) -> int:
    """The registers are always cut in four or in eight, however few threads are in use."""
    return 4 if machine.threads <= 4 else 8


@lru_cache(maxsize=64)
def _thread_of(machine: IxpMachine) -> IxpMachine:
    """Its share of the registers and of each memory."""

    def sharers(name: str) -> int:
        return machine.threads * (machine.most_nodes if name in machine.controllers else 1)

    memories = {name: replace(x, sharers=sharers(name)) for name, x in machine.memories.items()}
    return replace(
        machine, registers=max(4, machine.registers // _contexts(machine)), memories=memories
    )


class Ixp(System[IxpMachine]):
    machine_type = IxpMachine

    def __init__(self, machine: IxpMachine, plan: Plan) -> None:
        super().__init__(machine, plan)
        self.xscale = Port(self.clock, 1, 0)
        self.neighbours = [Port(self.clock, _WORD, 0) for _ in range(plan.nodes)]
        ring = machine.controllers.get(_RING) or machine.controllers[machine.home]
        rate = ring.megabytes_per_second / machine.clock_mhz / 2  # each word is put and then got
        self.rings = Port(self.clock, rate, 2 * self._cycles(ring.latency_ns))
        self._jobs: list[_Job] = []
        self._changed = self.clock.event()
        self._crowding: float | None = None

    @classmethod
    def load(cls, machine: IxpMachine, task: Task, options: Options) -> SimulatedTask:
        return SimulatedTask(_thread_of(machine), task, options)

    @classmethod
    def cycles_per_batch(cls, machine: IxpMachine) -> float:
        return machine.dispatch_ns * machine.clock_mhz / 1000

    def _cycles(self, nanoseconds: float) -> float:
        return nanoseconds * self.machine.clock_mhz / 1000

    def play(self, node: int, name: str, efforts: Sequence[Effort]) -> Process:
        dispatched = self.xscale.transfer(self.cycles_per_batch(self.machine))
        yield from self.ledger.waiting(node, "the XScale", dispatched)
        job = _Job(Counter(), 0, min(self.machine.threads, sum(x.records for x in efforts)) or 1)
        for effort in efforts:
            tally, commands = Tally(), Counter[_Kind]()
            for kind, count in self._commands(effort):
                commands[kind] += count
            tally.add(effort.tally)
            tally.limits["issuing commands"] = commands.total() * self.machine.command_cycles
            self.ledger.ran(node, name, tally, effort)
            job.pace.update(commands)
            job.computing += tally.cycles
        alone = job.computing * slowdown(self.machine, _demands([job]), 1, job.threads)
        started = self.clock.now
        yield from self._share(job, alone)
        self.ledger.stalled(node, "memory", alone - job.computing)
        self.ledger.stalled(node, "the memories' queues", self.clock.now - started - alone)
        return []

    def _share(self, job: _Job, left: float) -> Process:
        self._jobs.append(job)
        self._announce()
        while left >= 1:
            yield self.clock.timeout(0)  # others may start or end at this same moment
            crowding, since = self._crowding_now(), self.clock.now
            yield self.clock.timeout(left * crowding) | self._changed
            left -= (self.clock.now - since) / crowding
        self._jobs.remove(job)
        self._announce()

    def _announce(self) -> None:
        self._changed.succeed()
        self._changed, self._crowding = self.clock.event(), None

    def _crowding_now(self) -> float:
        """How much slower the engines are together than each would be alone."""
        if self._crowding is None:
            demands, threads = _demands(self._jobs), max(job.threads for job in self._jobs)
            alone, together = (
                slowdown(self.machine, demands, engines, threads)
                for engines in (1, len(self._jobs))
            )
            self._crowding = max(1, together / alone)
        return self._crowding

    def _commands(self, effort: Effort) -> Iterator[tuple[_Kind, int]]:
        machine = self.machine
        flows = [flow for flow in flows_of(effort) if flow.memory in machine.controllers]
        for number, flow in enumerate(flows):
            beside = [x for x in flows if flow.loop and x.loop is flow.loop]
            yield from self._commands_for(flow, beside, flows[:number])
        for array, memory in effort.placement.memory_of.items():
            found = effort.code.arrays.all[array]
            if memory != machine.home and found.role in ("stream", "record"):
                for end, writes in ((machine.home, found.is_output), (memory, not found.is_output)):
                    if own := machine.controllers.get(end):
                        copies = math.ceil(effort.sizes[array] / own.largest)
                        yield _Kind(end, writes, Wait.NEXT, own.largest), copies

    def _commands_for(
        self, flow: Flow, beside: Sequence[Flow], earlier: Sequence[Flow]
    ) -> Iterator[tuple[_Kind, int]]:
        """`beside` are the flows of its loop, which share the transfer registers."""
        machine, memory, writes = self.machine, flow.memory, flow.writes
        commands, rivals = flow.accesses, [x for x in beside if x[:2] == flow[:2]]
        if flow.loop and machine.bursts:
            room = (
                _WORD
                * machine.transfer_registers
                // _contexts(machine)
                // (1 + machine.issue_ahead)
            )
            iterations = max(1, int(room * flow.iterations / sum(x.bytes for x in rivals)))
            most = min(
                iterations * flow.bytes / flow.iterations, machine.controllers[memory].largest
            )
            commands = min(commands, flow.runs * math.ceil(flow.bytes / flow.runs / most - 1e-9))
        size = _WORD * math.ceil(flow.bytes / commands / _WORD)
        waited = 0 if writes else commands
        if flow.loop and machine.issue_ahead and not writes:
            # A loop's first reads are all issued together, and the slowest is waited for.
            reads = (x for x in beside if not x.writes)
            is_slowest = flow is max(reads, key=lambda x: machine.controllers[x.memory].latency_ns)
            waited = flow.runs * is_slowest
        stream = sum(x in rivals for x in earlier)
        yield _Kind(memory, writes, Wait.NOW, size), waited
        yield _Kind(memory, writes, Wait.NEXT, size, stream), commands - waited

    def send(self, source: int, target: int, size: int) -> Process:
        is_next = target == source + 1
        self.ledger.nodes[source].moved["next-neighbour ring" if is_next else "scratch ring"] += (
            size
        )
        yield (self.neighbours[source] if is_next else self.rings).transfer(size)


def _demands(jobs: Sequence[_Job]) -> tuple[Demand, ...]:
    """Their mean pace. Commands that differ only in size count as one kind, of their mean size."""
    rates: dict[_Kind, list[float]] = {}
    for job in jobs:
        for kind, count in job.pace.items():
            rate, own = (
                count / max(job.computing, 1),
                rates.setdefault(kind._replace(size=0), [0, 0]),
            )
            own[0], own[1] = own[0] + rate, own[1] + rate * kind.size
    total, found = sum(rate for rate, _ in rates.values()), []
    for kind, (rate, size) in rates.items():
        if rate > _NEGLIGIBLE * total:
            grain = _FINE if rate > _MINOR * total else _COARSE
            words, gap = _rounded(size / rate / _WORD, grain), _rounded(len(jobs) / rate, grain)
            found.append(Demand(*kind[:3], _WORD * round(words), gap))
    return tuple(sorted(found, key=repr))


def _rounded(value: float, grain: float) -> float:
    return float(grain ** round(math.log(value, grain)))
