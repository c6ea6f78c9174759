"""Hands one stage's batches to its nodes, and passes their outputs on in order."""

import contextlib
from collections import deque
from dataclasses import dataclass, field

from ...plan.strategies import Dispatch
from ..actors.actor import RecordError
from ..actors.stages import Batch, Call, KernelActor
from ..backend import Cancellation, Cancelled
from ..columns import Column

# How many batches a node may fall behind the others before they wait for it.
_AHEAD = 4


@dataclass(eq=False)
class Firing:
    dispatcher: "Dispatcher"
    batch: Batch
    node: int
    started: bool = False
    done: bool = False
    output: Column | None = None
    fault: RecordError | None = None
    cancellation: Cancellation = field(default_factory=Cancellation)

    def work(self, call: Call) -> None:
        try:
            with contextlib.suppress(Cancelled):
                self.output = self.batch.work(call)
        except RecordError as fault:
            # Its traceback leads back here, and as a cycle would keep the arguments alive.
            self.output, self.fault = fault.output, RecordError(fault.record, fault.error)


class Dispatcher:
    def __init__(self, actor: KernelActor) -> None:
        self.actor = actor
        self.nodes, self.dispatch = actor.stage.place
        self.firings: deque[Firing] = deque()  # those not yet passed on, in order
        self.stopped = False
        self.count = self.produced = 0
        self.processor_seconds = 0.0
        self._dealt = dict.fromkeys(self.nodes, 0)
        self._timed = dict.fromkeys(self.nodes, (0, 0.0))

    def has_work(self) -> bool:
        return self._can_cut() or any(not firing.started for firing in self.firings)

    def _can_cut(self) -> bool:
        actor = self.actor
        if self.stopped or len(self.firings) >= _AHEAD * len(self.nodes):
            return False
        return actor.has_batch() and actor.can_run() and actor.has_room(len(self.firings))

    def firing_for(self, node: int) -> Firing | None:
        """Cuts batches, for whichever nodes are due them, until one is for `node`."""
        found = next((x for x in self.firings if x.node == node and not x.started), None)
        while not found and node in self.nodes and self._can_cut():
            owner = self._owner(node)
            if owner != node and not self.actor.can_queue:
                break
            batch = self.actor.cut()
            owner = owner if batch.node is None else batch.node
            self.firings.append(Firing(self, batch, owner))
            self.actor.unfinished = len(self.firings)
            self._dealt[owner] += self.firings[-1].batch.records
            self.count += 1
            found = self.firings[-1] if owner == node else None
        return found

    def _owner(self, asking: int) -> int:
        if self.dispatch is Dispatch.IN_TURN:
            return self.nodes[self.count % len(self.nodes)]
        if self.dispatch is not Dispatch.BY_RATE:
            return asking
        paces = {node: seconds / count for node, (count, seconds) in self._timed.items() if count}
        unknown = max(paces.values(), default=1)
        return min(self.nodes, key=lambda node: self._dealt[node] * paces.get(node, unknown))

    def complete(self, firing: Firing, seconds: float) -> RecordError | None:
        """Notes that a batch is done. Gives a fault once all before it have been passed on."""
        firing.done = True
        count, total = self._timed[firing.node]
        self._timed[firing.node] = count + firing.batch.records, total + seconds
        if firing.fault and firing in self.firings:
            self.stop(after=firing)
        while self.firings and self.firings[0].done:
            first = self.firings.popleft()
            self.actor.unfinished = len(self.firings)
            if first.output is not None:
                self.actor.emit(first.output)
                self.produced += len(first.output)
            if first.fault:
                return first.fault
            self.actor.passed += first.batch.records
        return None

    def stop(self, after: Firing | None = None) -> None:
        """Cuts no more batches, and gives up all of them, or those `after` one."""
        self.stopped = True
        while self.firings and self.firings[-1] is not after:
            self.firings.pop().cancellation.cancel()
