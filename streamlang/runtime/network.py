"""A plan's actors, joined by channels, with the questions that need the whole graph."""

import math
from collections.abc import Callable, Mapping, Sequence

from ..ir import graph
from ..ir.graph import Node
from ..plan.plan import Plan
from ..plan.rates import edge_name
from .actor import Actor
from .backend import Runner
from .channel import Channel
from .columns import Column, empty
from .routing import ROUTERS
from .stages import KernelActor, kernel_actor


class Network:
    def __init__(
        self,
        plan: Plan,
        runners: Mapping[Node, Sequence[Runner]],
        fixed_value: Callable[[Node], Column],
    ) -> None:
        program = self.program = plan._graph
        self.actor: dict[Node, Actor] = {}
        for node in program.nodes:
            if node in plan._stages:
                self.actor[node] = kernel_actor(node, plan._stages[node], runners[node])
            else:
                self.actor[node] = ROUTERS.get(type(node), Actor)(node)
            if isinstance(node, graph.Parameter | graph.Constant) and not node.is_stream:
                self.actor[node].finish(fixed_value(node))
        self.actors = list(self.actor.values())
        self.kernels = [actor for actor in self.actors if isinstance(actor, KernelActor)]
        self.sources = [self.actor[param] for param in program.params if param.is_stream]
        self.channels: dict[Channel, Actor] = {}  # and the reader of each
        for node, actor in self.actor.items():
            for source in node.sources:
                self._connect(source, actor, capacity=2 * len(plan._used) + 2)
        self.sinks = [Channel("output", math.inf) for _ in program.outputs]
        for node, sink in zip(program.outputs, self.sinks, strict=True):
            self.actor[node].outputs.append(sink)

    def _connect(self, source: Node, reader: Actor, capacity: int) -> None:
        self.actor[source].readers.append(reader)
        if not source.is_stream:
            reader.fixed.append(self.actor[source])
            return
        channel = Channel(edge_name(source, reader.node), capacity)
        self.channels[channel] = reader
        self.actor[source].outputs.append(channel)
        reader.inputs.append(channel)
        if source in self.program.loops.get(reader.node, ()):
            reader.looped.add(channel)

    def take_outputs(self) -> list[Column | None]:
        """The records that have reached each output. A fixed value is None until it is known."""
        return [
            (sink.take(sink.records) if sink.records else empty(node.type))
            if node.is_stream
            else self.actor[node].value
            for node, sink in zip(self.program.outputs, self.sinks, strict=True)
        ]

    def downstream(self, starts: Sequence[Actor]) -> set[Actor]:
        found, pending = set(), [reader for actor in starts for reader in actor.readers]
        while pending:
            if (actor := pending.pop()) not in found:
                found.add(actor)
                pending += actor.readers
        return found

    def backlog(self, source: Actor) -> int:
        """The records after `source` that are waiting for some other stream."""
        channels = (x for actor in {source, *self.downstream([source])} for x in actor.outputs)
        return sum(
            x.records for x in channels if x in self.channels and not self.channels[x].wants(x)
        )

    def could_fault_before(self, record: float, rank: int) -> set[Actor]:
        """The actors that must go on, to be sure that no fault precedes the one that was found."""
        needed = {
            actor
            for own_rank, actor in enumerate(self.actors)
            if actor.can_fault
            and not (actor.finished or actor.failed)
            and (actor.passed, own_rank) < (record, rank)
        }
        while feeders := {
            actor
            for actor in self.actors
            if actor not in needed and not actor.failed and not needed.isdisjoint(actor.readers)
        }:
            needed |= feeders
        return needed
