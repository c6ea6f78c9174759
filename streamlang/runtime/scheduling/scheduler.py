"""Runs a network on threads, one for each node, until it can do no more with the input it has.

Batches are large, so one lock can guard every queue. That makes a deadlock plain to see: no batch
is running and none can start. A node has a thread of the pool only while there is work for it.
"""

import contextlib
import math
import threading
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from ...plan.plan import shares_loops
from ...plan.rates import overgrown_queue
from .. import pool
from ..actors.actor import Actor, RecordError
from ..actors.channel import Channel
from ..backend import Cancellation, Runner, Team
from ..columns import Column
from ..crowding import SHARING
from ..interrupt import interruptibly
from .dispatcher import Dispatcher, Firing
from .network import Network
from .whereabouts import Whereabouts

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
    between_nodes: int = 0  # bytes that one node has made and another has read


class Scheduler:
    def __init__(
        self,
        network: Network,
        nodes: Sequence[int],
        queue_limit: int,
        whereabouts: Whereabouts | None = None,
    ) -> None:
        self.network, self.nodes, self.queue_limit = network, nodes or [0], queue_limit
        self.whereabouts = whereabouts
        self.dispatchers = [Dispatcher(actor, whereabouts) for actor in network.kernels]
        self.busy = dict.fromkeys(self.nodes, 0.0)
        self.spans: list[Span] = []
        self.origin = time.perf_counter()
        self._changed = threading.Condition()  # only the caller waits on it
        # A node first does what no other can and, of that, the later stages: queues stay short.
        by_urgency = sorted(self.dispatchers, key=lambda x: len(x.nodes) == 1)
        self._dispatcher_of: dict[Actor, tuple[int, Dispatcher]] = {
            x.actor: (k, x) for k, x in enumerate(by_urgency)
        }
        self._ready: dict[int, Dispatcher] = {}  # those that may have work, by their urgency
        self._running: set[Firing] = set()
        self._idle = False
        self._awake: set[int] = set()  # the nodes that will look for work without being asked
        self._jobs: list[pool.Job] = []
        self._callers_node: int | None = None
        self._needed: set[Actor] | None = None  # once there is a fault: who must still go on
        self._first: tuple[float, int, BaseException] | None = None

    def drain(self) -> None:
        self._idle = False
        try:
            self._settle(self.network.actors)
            with SHARING.joined() if len(self.nodes) > 1 else contextlib.nullcontext():
                self._run()
            if self._first:
                raise self._first[2]
        except BaseException:
            self._let_go()
            raise
        if all(source.finished for source in self.network.sources):
            self._require_finished()

    def timing(self) -> Timing:
        moved = round(self.whereabouts.moved) if self.whereabouts else 0
        return Timing(time.perf_counter() - self.origin, self.busy, self.spans, between_nodes=moved)

    def _let_go(self) -> None:
        """The error's traceback leads here, so to keep it would keep the arguments in a cycle."""
        self._stop()
        self._first = None
        self._running.clear()

    def _run(self) -> None:
        # With a thread for every node, the caller would be one more than there are cores.
        own = self._callers_node = self.nodes[0] if self._caller_serves() else None
        try:
            with self._changed:
                self._awake = set() if own is None else {own}
                self._wake_if_worthwhile()
            while not self._idle:
                if own is not None:
                    self._serve(own)
                with self._changed:
                    if not self._idle and own not in self._awake:
                        self._changed.wait(pool.WAKE_SECONDS)
        except BaseException:
            self._stop()
            raise
        finally:
            while self._jobs:
                self._jobs[-1].wait()
                self._jobs.pop()

    def _caller_serves(self) -> bool:
        """A node that helps with another's loops could not hear Ctrl-C."""
        is_alone = len(self.nodes) == 1
        return is_alone or not any(shares_loops(actor.stage) for actor in self.network.kernels)

    def _serve(self, node: int) -> None:
        """Works until there is nothing for this node."""
        try:
            while work := self._next_work(node):
                if work.node == node:
                    self._fire(work)
                elif work.batch.team:
                    started = time.perf_counter()
                    work.batch.team.help(work.cancellation)
                    with self._changed:
                        self._note(node, work, started)
        except BaseException as error:
            self._abort(error)

    def _next_work(self, node: int) -> Firing | None:
        with self._changed:
            self._awake.add(node)
            found = self._start(node)
            if found and found.batch.team:
                self._wake(found.dispatcher.nodes)
            if not (found or self._idle) and self._callers_node is None:
                wanting = (x for x in self._running if x.batch.team and x.batch.team.wants_help)
                found = next((x for x in wanting if node in x.dispatcher.nodes), None)
            if not found:
                self._awake.discard(node)
            self._wake_if_worthwhile()
            return found

    def _wake_if_worthwhile(self) -> None:
        if len(self._awake) < len(self.nodes):
            for dispatcher in self._ready.values():
                self._wake([*dispatcher.takers(self._awake)])

    def _wake(self, nodes: Sequence[int]) -> None:
        for node in () if self._idle else nodes:
            if node not in self._awake:
                self._awake.add(node)
                if node == self._callers_node:
                    self._changed.notify()
                    continue
                if len(self._jobs) > 2 * len(self.nodes):
                    self._jobs = [job for job in self._jobs if not job.is_done]
                self._jobs.append(pool.start(partial(self._serve, node)))

    def _start(self, node: int) -> Firing | None:
        """The next batch for `node`, if one can be had now."""
        while not self._idle:
            cutters = []
            for number in sorted(self._ready, reverse=True):
                dispatcher = self._ready[number]
                count, firing = dispatcher.count, dispatcher.firing_for(node)
                if firing or dispatcher.count != count:
                    cutters.append(dispatcher.actor)
                if firing:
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
            if self.whereabouts:
                self.whereabouts.fetch(firing.reads, firing.node)
            self._complete(firing, self._note(firing.node, firing, started))

    def _complete(self, firing: Firing, seconds: float) -> None:
        self._running.discard(firing)
        for fault in firing.dispatcher.complete(firing, seconds):
            self._fail(firing.dispatcher.actor, fault)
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
                Span(node, firing.dispatcher.actor.name, *times, firing.batch.records)
            )
        return ended - started

    def _settle(self, stirred: Sequence[Actor]) -> None:
        """Routes all that can be routed, starting from the `stirred`, and sees who has work."""
        everyone = self.network.actors
        while not self._idle:
            self._stop_the_needless()
            stirred = everyone if self._first else stirred
            moved = [actor for actor in stirred if self._step(actor)]
            for number, dispatcher in (
                self._dispatcher_of[x] for x in stirred if x in self._dispatcher_of
            ):
                if dispatcher.has_work():
                    self._ready[number] = dispatcher
                else:
                    self._ready.pop(number, None)
            if moved:
                stirred = self.network.around(moved)
            elif self._running or self._ready:
                break
            elif hurried := [actor for actor in self.network.kernels if actor.hurry()]:
                stirred = hurried
            elif not self._first and self._grow_a_queue():
                stirred = everyone
            else:
                self._rest()

    def _rest(self) -> None:
        with self._changed:
            self._idle = True
            self._changed.notify()

    def _step(self, actor: Actor) -> bool:
        if not actor.can_run() or (self._needed is not None and actor not in self._needed):
            return False
        try:
            has_moved = actor.has_room() and actor.step()
        except RecordError as fault:
            self._fail(actor, fault)
            return True
        if has_moved and self.whereabouts and actor not in self._dispatcher_of:
            self.whereabouts.note_routed(actor)
        return has_moved

    def _grow_a_queue(self) -> bool:
        """All are blocked. If a full queue could be the cause, the smallest is let grow."""
        full = [channel for channel in self.network.channels if channel.is_full()]
        if not full:
            return False
        smallest = min(full, key=lambda channel: channel.capacity)
        largest = max(full, key=Channel.size_in_bytes)
        if largest.size_in_bytes() > self.queue_limit:
            raise overgrown_queue(largest.name, self.queue_limit)
        # A reader that waits for a fixed value will need all of it, and each stop drains the nodes.
        is_awaited = not self.network.channels[smallest].can_run()
        growth = (
            min(self.queue_limit / max(smallest.size_in_bytes(), 1) - 1, 15) if is_awaited else 0
        )
        smallest.capacity += max(1, int(smallest.capacity * max(growth, 1 / 4)))
        return True

    def _fail(self, actor: Actor, fault: RecordError) -> None:
        """Of several faults, the one with the lowest record number is reported, on any plan."""
        actor.failed |= fault.op is None
        found = fault.record, self.network.ranks[fault.op or actor.operator], fault.error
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
            self._rest()
            for dispatcher in self.dispatchers:
                dispatcher.stop()

    def _require_finished(self) -> None:
        stuck = [actor for actor in self.network.actors if not actor.finished]
        meetings_first = sorted(stuck, key=lambda actor: len(actor.inputs) < 2)
        for error in filter(None, (actor.starved() for actor in meetings_first)):
            raise error
        assert not stuck
