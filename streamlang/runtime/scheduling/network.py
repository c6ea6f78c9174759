"""A plan's actors, joined by channels, with the questions that need the whole graph."""

import math
from collections.abc import Callable, Mapping, Sequence

from ...ir import graph
from ...ir.graph import Node
from ...ir.types import holds_arrays
from ...plan.plan import Plan, Stage
from ...plan.rates import edge_name
from ...plan.strategies import Dealing
from ..actors.actor import Actor
from ..actors.balanced import BalancedActor
from ..actors.channel import Channel
from ..actors.recurrences import DeclaredScanActor, PartitionedActor, Tally
from ..actors.routing import ROUTERS
from ..actors.scans import RecurrenceActor, ScanActor
from ..actors.stages import CrossActor, KernelActor, MapActor
from ..backend import Runner, RunnerWithHost
from ..columns import Column, detached, empty


def _actor(node: Node, plan: Plan, runners: Mapping[Node, Sequence[Runner]]) -> Actor:
    if isinstance(node, graph.Tally):
        return Tally(node)
    if node not in plan._stages:
        return ROUTERS.get(type(node), Actor)(node)
    stage, own = plan._stages[node], runners[node]
    return _kind_of_kernel(node, stage, own[0])(node, stage, own)


def _kind_of_kernel(node: Node, stage: Stage, runner: Runner) -> Callable[..., KernelActor]:
    if isinstance(node, graph.Scan) and node.is_linear:
        return PartitionedActor if node.partition else DeclaredScanActor
    if not isinstance(node, graph.Map):
        return ScanActor if isinstance(node, graph.Scan) else RecurrenceActor
    if len(node.inputs) == 2:
        return CrossActor
    is_balanced = stage.place.dealing is Dealing.BY_RATE and len(stage.place.nodes) > 1
    return BalancedActor if is_balanced and isinstance(runner, RunnerWithHost) else MapActor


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
            self.actor[node] = _actor(node, plan, runners)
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

    def __del__(self) -> None:
        """Frees the arguments now. As a cycle, the actors would keep them until a collection."""
        for actor in self.actor.values():
            actor.readers.clear()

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

    def take_outputs(self, is_last: bool = True) -> list[Column | None]:
        """The records that have reached each output. A fixed value is None until the last time."""
        pairs = zip(self.program.outputs, self.sinks, strict=True)
        return [self._take(x, sink) if x.is_stream or is_last else None for x, sink in pairs]

    def _take(self, node: Node, sink: Channel) -> Column | None:
        actor = self.actor[node]
        if not node.is_stream:
            return None if actor.value is None else detached(actor.value)
        is_joined = len(sink.chunks) > 1 and not holds_arrays(node.type)
        column = sink.take(sink.records) if sink.records else empty(node.type)
        # The caller may write to it, so it must be no view of an input, a queue or another output.
        return column if is_joined or self._alone_holds_output(node) else detached(column)

    def _alone_holds_output(self, node: Node) -> bool:
        actor = self.actor[node]
        is_item = isinstance(node, graph.Item) and self._alone_holds_output(node.inputs[0])
        return (is_item or isinstance(actor, KernelActor)) and len(actor.outputs) == 1

    def open_sources(self) -> list[Actor]:
        """The sources to read on from: none, once every output is complete."""
        if all(self.actor[node].finished for node in self.program.outputs):
            return []
        return [source for source in self.sources if not source.finished]

    def around(self, actors: Sequence[Actor]) -> list[Actor]:
        """These and their neighbours: all that a move of theirs can have let go on."""
        found = list(actors)
        for actor in actors:
            found += [*actor.readers, *map(self.actor.__getitem__, actor.node.sources)]
        return list(dict.fromkeys(found))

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
