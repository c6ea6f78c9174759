"""A stretch of steady work on the IXP, played command by command through its queues.

A command goes from its engine's queue over its cluster's bus into a channel's queue. When that is
full the bus waits, and so do the commands behind it, whatever channels they are for.
"""

import heapq
import random
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, NamedTuple

from ..description import WORD, Count, Cycles, Few, Machine, Rate
from ..schema import WrongKey, check_names

SAMPLE = 1500  # groups of commands


@dataclass(frozen=True)
class Controller:
    """Of one kind of memory. Unless it is `interleaved`, an engine's data is in one channel."""

    channels: Few
    megabytes_per_second: Rate  # of a channel
    latency_ns: Rate  # of a lone read
    smallest: Count  # the bytes that any command costs
    largest: Count
    queue: Few
    interleaved: bool = False
    duplex: bool = False  # whether reads and writes have a bus each


@dataclass(frozen=True, eq=False, kw_only=True)
class IxpMachine(Machine):
    threads: Annotated[int, 1, 8]
    bursts: bool
    issue_ahead: bool
    transfer_registers: Count  # of an engine, for reads from each memory
    command_cycles: Cycles
    command_queue: Few
    engines_per_cluster: Few
    bus_mhz: Rate
    dispatch_ns: Rate
    controllers: dict[str, Controller]

    @property
    def contexts(self) -> int:
        """The registers are always cut in four or in eight, however few threads are in use."""
        return 4 if self.threads <= 4 else 8

    def check(self) -> None:
        check_names(("controllers",), self.controllers, "memories", self.memories)
        if self.home not in self.controllers:
            raise WrongKey(("controllers", self.home), "is missing: the last memory needs one")


class Demand(NamedTuple):
    memory: str
    writes: bool
    is_awaited: bool  # else it waits only for the one before, whose registers it needs
    commands: int
    size: float  # of them all
    gap: float  # the cycles of computing before the next such group


class _Thread:
    def __init__(self, engine: int, demands: tuple[Demand, ...], rng: random.Random) -> None:
        self.engine, self.computed = engine, 0.0
        self.due = [(rng.random() * demand.gap, k) for k, demand in enumerate(demands)]
        heapq.heapify(self.due)
        self.previous = [0.0] * len(demands)
        self.issuing: int | None = None


class _Queue(deque[float]):
    """The times at which its entries leave, and that at which what it feeds is next free."""

    free = 0.0


class _Fabric:
    def __init__(self, machine: IxpMachine, rng: random.Random) -> None:
        self.machine, self.rng = machine, rng
        self.parts: dict[object, _Queue] = defaultdict(_Queue)

    def issuer(self, engine: int, demand: Demand) -> Callable[[float], tuple[float, float]]:
        """From when a group starts, to when it is all in the engine's queue and when it ends."""
        machine, parts, draw = self.machine, self.parts, self.rng.randrange
        own, cluster = machine.controllers[demand.memory], engine // machine.engines_per_cluster
        waiting, command_bus = parts["engine", engine], parts["commands", cluster]
        data_bus = parts["data", demand.memory, cluster, demand.writes]
        side = own.duplex and demand.writes
        channels = [parts["channel", demand.memory, k, side] for k in range(own.channels)]
        size, bus_cycle = demand.size / demand.commands, machine.clock_mhz / machine.bus_mhz
        moving = max(size, own.smallest) * machine.clock_mhz / own.megabytes_per_second
        carrying, latency = size / WORD * bus_cycle, own.latency_ns * machine.clock_mhz / 1000

        def issue(now: float) -> tuple[float, float]:
            ended = now
            for _ in range(demand.commands):
                if len(waiting) >= machine.command_queue:
                    now = max(now, waiting.popleft())
                channel = channels[draw(own.channels) if own.interleaved else engine % own.channels]
                room = channel.popleft() if len(channel) >= own.queue else 0
                waiting.append(accepted := max(now, command_bus.free, room))
                channel.append(started := max(accepted, channel.free))
                command_bus.free, channel.free = accepted + bus_cycle, started + moving
                data_bus.free = max(accepted, data_bus.free) + carrying
                ended = max(ended, channel.free + latency, data_bus.free + latency)
            return now, ended

        return issue


@lru_cache(maxsize=4096)
def slowdown(
    machine: IxpMachine,
    demands: tuple[Demand, ...],
    engines: int,
    threads: int,
    sample: int = SAMPLE,
) -> float:
    """The cycles that pass for each in which an engine computes. A first part only warms up."""
    if not demands:
        return 1
    rng = random.Random(0)
    fabric, busy_until = _Fabric(machine, rng), [0.0] * engines
    everyone = [_Thread(k // threads, demands, rng) for k in range(engines * threads)]
    issuers = [[fabric.issuer(k, demand) for demand in demands] for k in range(engines)]
    events = [(0.0, k) for k in range(len(everyone))]
    sample = max(sample, 80 * len(everyone))
    warming = sample // 4 + 4 * len(everyone)
    issued, now, marked = 0, 0.0, (0.0, 0.0)
    while issued < warming + sample:
        now, number = events[0]
        thread = everyone[number]
        engine = thread.engine
        if thread.issuing is None:
            due, kind = thread.due[0]
            heapq.heapreplace(thread.due, (due + demands[kind].gap, kind))
            busy_until[engine] = max(now, busy_until[engine]) + due - thread.computed
            thread.computed, thread.issuing = due, kind
            ready = max(busy_until[engine], thread.previous[kind])
        else:
            kind, thread.issuing = thread.issuing, None
            ready, thread.previous[kind] = issuers[engine][kind](now)
            busy_until[engine] = max(busy_until[engine], ready)  # a full queue stalls every thread
            ready = thread.previous[kind] if demands[kind].is_awaited else ready
            if (issued := issued + 1) == warming:
                marked = now, sum(each.computed for each in everyone)
        heapq.heapreplace(events, (ready, number))
    computed = sum(each.computed for each in everyone) - marked[1]
    return max(1, engines * (now - marked[0]) / computed)
