"""Runs a plan's network in simulated time, in one thread, so that every run is the same.

A batch is computed as soon as a node starts it, but its output appears only when the machine's
processes have played its kernels and transfers. So who waits for whom comes out by itself.
"""

import traceback
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any
from weakref import WeakSet

import simpy

from streamlang.plan.plan import Plan
from streamlang.runtime.actors.actor import Actor
from streamlang.runtime.actors.scans import ScanActor
from streamlang.runtime.actors.stages import KernelActor
from streamlang.runtime.backend import Runner, Team
from streamlang.runtime.columns import Column
from streamlang.runtime.interrupt import interruptibly
from streamlang.runtime.scheduling.dispatcher import Firing
from streamlang.runtime.scheduling.network import Network
from streamlang.runtime.scheduling.scheduler import Scheduler, Timing

from ..profile.execution import leaf_bytes
from ..runner import SimulatedTask
from ..timing.call_cost import CallCost
from .ledger import Process
from .system import System


class SimulatedScheduler(Scheduler):
    def __init__(self, system: System[Any], network: Network, plan: Plan, queue_limit: int) -> None:
        super().__init__(network, plan._used, queue_limit)
        self.system, self.clock = system, system.clock
        self._free, self._plays = set(self.nodes), WeakSet[Process]()
        self._readers = {actor: dict(_kernels_after(actor, network)) for actor in network.kernels}
        self._state_known: dict[Actor, simpy.Event] = {}
        for runner in (runner for actor in network.kernels for runner in actor.runners):
            assert isinstance(runner, SimulatedTask)
            runner.begin_run()

    def timing(self) -> Timing:
        return self.system.ledger.timing()

    def _run(self) -> None:
        try:
            self._hand_out()
            self.clock.run()
        except BaseException as error:
            self._abandon(error)
            raise

    def _abandon(self, error: BaseException) -> None:
        """SimPy's cycles would keep the arguments: in processes, and in errors that it copied."""
        for play in list(self._plays):
            play.close()
        traceback.clear_frames(error.__traceback__)
        while cause := error.__cause__:
            error.__cause__, cause.__traceback__ = cause.__cause__, None

    def _hand_out(self) -> None:
        started = True
        while started:  # a node that cuts a batch may cut them for earlier nodes too
            started = False
            for node in sorted(self._free):
                if firing := self._start(node):
                    self._free.remove(node)
                    self._plays.add(play := self._play(firing, self._compute(firing)))
                    self.clock.process(play)
                    started = True

    def _compute(self, firing: Firing) -> list[list[CallCost]]:
        calls = []

        def call(run: Runner | Team, batches: Sequence[Column], fixed: Sequence[Column]) -> Column:
            assert isinstance(run, SimulatedTask)
            output, costs = interruptibly(partial(run.simulate, batches, fixed))
            calls.append(costs)
            return output

        firing.work(call)
        # A region's calls are the strips of one batch, each of which loads while the last runs.
        is_region = isinstance(firing.output, list) and calls
        return [[cost for costs in calls for cost in costs]] if is_region else calls

    def _play(self, firing: Firing, calls: list[list[CallCost]]) -> Process:
        node, actor, ledger = firing.node, firing.dispatcher.actor, self.system.ledger
        name, started, writes = actor.name, self.clock.now, []
        # In a parallel prefix, a batch's second call needs the state from the batch before.
        before, known = self._state_known.get(actor), self.clock.event()
        if isinstance(actor, ScanActor):
            self._state_known[actor] = known
        for number, costs in enumerate(calls):
            if number == 1 and before:
                yield from ledger.waiting(node, "the previous batch's state", before)
            writes += yield from self.system.play(node, name, costs)
            if number == 1:
                known.succeed()
        if not known.triggered:
            known.succeed()
        seconds = (self.clock.now - started) / self.system.machine.hertz
        ledger.span(node, name, started, firing.batch.records)
        self._free.add(node)
        self._hand_out()
        yield self.clock.all_of(writes)
        output = firing.output
        given = [x for own in output for x in own.outputs] if isinstance(output, list) else [output]
        if columns := [column for column in given if column is not None]:
            yield from self._deliver(firing, sum(sum(leaf_bytes(x)) for x in columns))
        firing.dispatcher.processor_seconds += seconds
        self._complete(firing, seconds)
        self._hand_out()

    def _deliver(self, firing: Firing, size: int) -> Process:
        actor, source = firing.dispatcher.actor, firing.node
        own, targets = actor.stage.place.nodes, set[int]()
        for reader, is_fixed in self._readers[actor].items():
            if reader is None:
                targets.add(own[-1])
            elif is_fixed:
                targets.update(reader.stage.place.nodes)
            elif (theirs := reader.stage.place.nodes) != own:
                targets.add(theirs[(own.index(source) + firing.dispatcher.count) % len(theirs)])
        sends = (self.system.send(source, target, size) for target in sorted(targets - {source}))
        yield self.clock.all_of(list(map(self.clock.process, sends)))
        if None in self._readers[actor] and len(own) > 1:
            yield from self.system.merge(own[-1], f"merge after {actor.name}", size)


def _kernels_after(start: Actor, network: Network) -> Iterator[tuple[KernelActor | None, bool]]:
    """Those that read its records, or None for the output; and whether as one fixed value."""
    pending, seen = [(start, False)], {start}
    while pending:
        actor, is_fixed = pending.pop()
        is_fixed |= not any(op.is_stream for op in actor.results)
        if any(op.is_stream and op in network.program.outputs for op in actor.results):
            yield None, is_fixed
        for reader in actor.readers:
            if isinstance(reader, KernelActor):
                yield reader, is_fixed
            elif reader not in seen:
                seen.add(reader)
                pending.append((reader, is_fixed))
