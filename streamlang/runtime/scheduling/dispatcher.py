"""Hands one stage's batches to its nodes, and passes their outputs on in order."""

import contextlib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from ...ir.graph import Operator
from ...plan.plan import AHEAD
from ...plan.strategies import Dispatch
from ..actors.actor import RecordError
from ..actors.stages import Batch, KernelActor, Output
from ..backend import Call, Cancellation, Cancelled
from .whereabouts import Contents, Parcel, Whereabouts


@dataclass(eq=False)
class Firing:
    dispatcher: "Dispatcher"
    batch: Batch
    node: int
    cancellation: Cancellation
    done: bool = False
    output: Output = None
    fault: RecordError | None = None
    reads: Contents = field(default_factory=dict)
    parcels: dict[Operator, Parcel] = field(default_factory=dict)

    def work(self, call: Call) -> None:
        try:
            with contextlib.suppress(Cancelled):
                self.output = self.batch.work(call)
        except RecordError as fault:
            # Its traceback leads back here, and as a cycle would keep the arguments alive.
            self.output, self.fault = fault.output, RecordError(fault.record, fault.error)


class Dispatcher:
    def __init__(self, actor: KernelActor, whereabouts: Whereabouts | None) -> None:
        self.actor, self._whereabouts = actor, whereabouts
        self.nodes, self.dispatch = actor.stage.place
        self.firings: deque[Firing] = deque()  # those not yet passed on, in order
        self.stopped = False
        self.count = 0
        self.processor_seconds = 0.0
        self._own = frozenset(self.nodes)
        self._queued: dict[int, deque[Firing]] = {}  # cut for a node that has not come for them
        self._dealt = dict.fromkeys(self.nodes, 0)
        self._paces: dict[int, float] = {}
        self._timed: dict[int, tuple[int, float]] = {}

    def has_work(self) -> bool:
        return bool(self._queued) or self._can_cut()

    def takers(self, busy: set[int]) -> Iterator[int]:
        """The nodes to wake. One that comes for a batch wakes the next, if there are more."""
        yield from (node for node in self._queued if node not in busy)
        if self._can_cut():
            idle = next((node for node in self.nodes if node not in busy), None)
            if idle is not None and (owner := self._owner(idle)) not in busy:
                yield owner
            elif idle is not None and self.actor.can_queue:
                yield idle

    def _can_cut(self) -> bool:
        actor = self.actor
        if self.stopped or len(self.firings) >= AHEAD * len(self.nodes):
            return False
        return actor.has_batch() and actor.can_run() and actor.has_room(len(self.firings))

    def firing_for(self, node: int) -> Firing | None:
        """Cuts batches, for whichever nodes are due them, until one is for `node`."""
        while node not in self._queued and node in self._own and self._can_cut():
            owner = self._owner(node)
            if owner != node and not self.actor.can_queue:
                break
            batch = self.actor.cut()
            owner = owner if batch.node is None else batch.node
            self.firings.append(Firing(self, batch, owner, batch.cancellation or Cancellation()))
            if self._whereabouts:
                self.firings[-1].reads = self._whereabouts.note_read(self.actor, batch)
            self._queued.setdefault(owner, deque()).append(self.firings[-1])
            self.actor.unfinished = len(self.firings)
            self._dealt[owner] += batch.records
            self.count += 1
        if not (own := self._queued.get(node)):
            return None
        if len(own) == 1:
            del self._queued[node]
        return own.popleft()

    def _owner(self, asking: int) -> int:
        if self.dispatch is Dispatch.IN_TURN:
            return self.nodes[self.count % len(self.nodes)]
        if self.dispatch is not Dispatch.BY_RATE:
            return asking
        unknown = max(self._paces.values(), default=1)
        return min(self.nodes, key=lambda node: self._dealt[node] * self._paces.get(node, unknown))

    def complete(self, firing: Firing, seconds: float) -> list[RecordError]:
        """Notes that a batch is done. Gives its faults once all before it have been passed on."""
        firing.done, faults = True, []
        count, total = self._timed.get(firing.node, (0, 0.0))
        count, total = self._timed[firing.node] = count + firing.batch.records, total + seconds
        if count:
            self._paces[firing.node] = total / count
        if firing.fault and firing in self.firings:
            self.stop(after=firing)
        while self.firings and self.firings[0].done:
            first = self.firings.popleft()
            self.actor.unfinished = len(self.firings)
            faults += self.actor.retire(first.output)
            if self._whereabouts:
                self._whereabouts.note_given(self.actor, first.node, first.parcels)
            if first.fault:
                return [first.fault]
            self.actor.passed += first.batch.records
        return faults

    def stop(self, after: Firing | None = None) -> None:
        """Cuts no more batches, and gives up all of them, or those `after` one."""
        self.stopped = True
        while self.firings and self.firings[-1] is not after:
            (last := self.firings.pop()).cancellation.cancel()
            if own := self._queued.get(last.node):
                own.pop()
                if not own:
                    del self._queued[last.node]
