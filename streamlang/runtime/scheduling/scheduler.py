"""Runs a network on threads, one for each node, until it can do no more with the input it has.

Batches are large, so one lock can guard every queue. That makes a deadlock plain to see: no batch
is running and none can start. Threads exist only within one `drain`, which is safe across a fork.
"""

import math
import threading
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from ...errors import Error
from ...plan.plan import shares_loops
from ..actors.actor import Actor, RecordError
from ..actors.channel import Channel
from ..backend import Cancellation, Runner, Team
from ..columns import Column
from ..interrupt import WAKE_SECONDS, interruptibly
from .dispatcher import Dispatcher, Firing
from .network import Network

MAX_SPANS = 10_000


class Span(NamedTuple):
    node: int
    stage: str
    start: float
    end: float
    records: int


class Timing(NamedTuple):
    """How a run went. `details` are a simulator's further entries for the report."""

    seconds: float
    busy: Mapping[int, float]
    spans: Sequence[Span]
    details: Mapping[str, Any] | None = None
    moved: Mapping[int, Mapping[str, int]] | None = None  # on a cluster: each node's bytes, by kind


class Scheduler:
    def __init__(self, network: Network, nodes: Sequence[int], queue_limit: int) -> None:
        self.network, self.nodes, self.queue_limit = network, nodes or [0], queue_limit
        self.dispatchers = [Dispatcher(actor) for actor in network.kernels]
        self.busy = dict.fromkeys(self.nodes, 0.0)
        self.spans: list[Span] = []
        self.origin = time.perf_counter()
        self._changed = threading.Condition()
        self._running: set[Firing] = set()
        self._idle = threading.Event()
        self._needed: set[Actor] | None = None  # once there is a fault: who must still go on
        self._first: tuple[float, int, BaseException] | None = None

    def drain(self) -> None:
        self._idle.clear()
        try:
            self._settle(self.network.actors)
            self._run()
            if self._first:
                raise self._first[2]
        except BaseException:
            self._let_go()
            raise
        if all(source.finished for source in self.network.sources):
            self._require_finished()

    def timing(self) -> Timing:
        return Timing(time.perf_counter() - self.origin, self.busy, self.spans)

    def _let_go(self) -> None:
        """The error's traceback leads here, so to keep it would keep the arguments in a cycle."""
        self._stop()
        self._first = None
        self._running.clear()

    def _run(self) -> None:
        if len(self.nodes) == 1 or self._idle.is_set():
            self._serve(self.nodes[0])
            return
        # With a thread for every node, the caller would be one more than there are cores.
        serves = self._caller_serves()
        threads = [
            threading.Thread(target=self._serve, args=[k], name=f"streamlang-{k}", daemon=True)
            for k in self.nodes[serves:]
        ]
        try:
            for thread in threads:
                thread.start()
            if serves:
                self._serve(self.nodes[0])
            while not self._idle.wait(WAKE_SECONDS):
                pass
        except BaseException:
            self._stop()
            raise
        finally:
            for thread in filter(threading.Thread.is_alive, threads):
                thread.join()

    def _caller_serves(self) -> bool:
        """A node that helps with another's loops could not hear Ctrl-C."""
        return not any(shares_loops(actor.stage) for actor in self.network.kernels)

    def _serve(self, node: int) -> None:
        try:
            while work := self._wait_for_work(node):
                if work.node == node:
                    self._fire(work)
                elif work.batch.team:
                    started = time.perf_counter()
                    work.batch.team.help(work.cancellation)
                    with self._changed:
                        self._note(node, work, started)
        except BaseException as error:
            self._abort(error)

    def _wait_for_work(self, node: int) -> Firing | None:
        with self._changed:
            while not self._idle.is_set():
                if firing := self._start(node, self.dispatchers):
                    return firing
                for firing in self._running:
                    team = firing.batch.team
                    if team and team.wants_help and node in firing.dispatcher.nodes:
                        return firing
                if not self._idle.is_set():
                    self._changed.wait(WAKE_SECONDS)
        return None

    def _start(self, node: int, dispatchers: Sequence[Dispatcher]) -> Firing | None:
        """The next batch for `node`, if one can be had now."""
        while not self._idle.is_set():
            cutters = []
            for dispatcher in reversed(dispatchers):  # later stages first, to keep queues short
                count, firing = dispatcher.count, dispatcher.firing_for(node)
                if dispatcher.count != count:
                    cutters.append(dispatcher.actor)
                if firing:
                    firing.started = True
                    self._running.add(firing)
                    self._settle(self.network.around(cutters))
                    return firing
            if not cutters:
                break
            # It has cut batches for others, and so made room in a queue.
            self._settle(self.network.around(cutters))
        return None

    def _fire(self, firing: Firing) -> None:
        started, processor = time.perf_counter(), time.thread_time()
        firing.work(partial(self._call, firing.cancellation))
        with self._changed:
            firing.dispatcher.processor_seconds += time.thread_time() - processor
            self._complete(firing, self._note(firing.node, firing, started))

    def _complete(self, firing: Firing, seconds: float) -> None:
        self._running.discard(firing)
        if found := firing.dispatcher.complete(firing, seconds):
            self._fail(firing.dispatcher.actor, found)
        self._settle(self.network.around([firing.dispatcher.actor]))

    def _call(
        self,
        cancellation: Cancellation,
        run: Runner | Team,
        batches: Sequence[Column],
        fixed: Sequence[Column],
    ) -> Column:
        return interruptibly(partial(run, batches, fixed), cancellation)

    def _note(self, node: int, firing: Firing, started: float) -> float:
        ended = time.perf_counter()
        self.busy[node] += ended - started
        if len(self.spans) < MAX_SPANS:
            times = started - self.origin, ended - self.origin
            self.spans.append(
                Span(node, repr(firing.dispatcher.actor.operator), *times, firing.batch.records)
            )
        return ended - started

    def _settle(self, stirred: Sequence[Actor]) -> None:
        """Routes all that can be routed, starting from the `stirred`, and wakes the nodes."""
        everyone = self.network.actors
        while not self._idle.is_set():
            self._stop_the_needless()
            stirred = everyone if self._first else stirred
            if moved := [actor for actor in stirred if self._step(actor)]:
                stirred = self.network.around(moved)
            elif self._running or any(dispatcher.has_work() for dispatcher in self.dispatchers):
                break
            elif not self._first and self._grow_a_queue():
                stirred = everyone
            else:
                self._idle.set()
        with self._changed:
            self._changed.notify_all()

    def _step(self, actor: Actor) -> bool:
        if not actor.can_run() or (self._needed is not None and actor not in self._needed):
            return False
        try:
            return actor.has_room() and actor.step()
        except RecordError as fault:
            self._fail(actor, fault)
            return True

    def _grow_a_queue(self) -> bool:
        """All are blocked. If a full queue could be the cause, the smallest is let grow."""
        full = [channel for channel in self.network.channels if channel.is_full()]
        if not full:
            return False
        smallest = min(full, key=lambda channel: channel.capacity)
        largest = max(full, key=Channel.size_in_bytes)
        if largest.size_in_bytes() > self.queue_limit:
            raise Error(
                f"the queue on edge {largest.name} has grown past {self.queue_limit:,} bytes, "
                "because its reader is waiting for another stream; make the branches' rates "
                "match, or raise queue_limit"
            )
        smallest.capacity += max(1, smallest.capacity // 4)
        return True

    def _fail(self, actor: Actor, fault: RecordError) -> None:
        """Of several faults, the one with the lowest record number is reported, on any plan."""
        actor.failed = True
        found = fault.record, self.network.actors.index(actor), fault.error
        if self._first is None or found[:2] < self._first[:2]:
            self._first = found

    def _stop_the_needless(self) -> None:
        if self._first:
            self._needed = self.network.could_fault_before(*self._first[:2])
            for channel, reader in self.network.channels.items():
                if reader not in self._needed:
                    channel.abandon()
            for dispatcher in self.dispatchers:
                if dispatcher.actor not in self._needed:
                    dispatcher.stop()

    def _abort(self, error: BaseException) -> None:
        with self._changed:
            if self._first is None or self._first[0] >= 0:
                self._first = -math.inf, 0, error
            self._stop()

    def _stop(self) -> None:
        with self._changed:
            self._idle.set()
            for dispatcher in self.dispatchers:
                dispatcher.stop()
            self._changed.notify_all()

    def _require_finished(self) -> None:
        stuck = [actor for actor in self.network.actors if not actor.finished]
        starved = [
            x for actor in stuck for x in actor.inputs if x in actor.looped and actor.wants(x)
        ]
        meeting = [x for x in starved if len(self.network.channels[x].inputs) > 1]
        if stuck:
            raise Error(
                f"a feedback loop is waiting for ever on edge {(meeting or starved)[0].name}: "
                "fewer records come round it than it takes; give it more initial records"
            )
