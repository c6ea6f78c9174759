"""Runs a plan's network with each node's batches computed on a worker.

The records, and the state of every operator, stay in this process. A worker is only ever asked for
a pure function of one batch, so if it dies the same question can be put to another.
"""

import copy
import threading
import time
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from streamlang.ir.task import Task
from streamlang.runtime.backend import Cancellation, Options, Runner, Team
from streamlang.runtime.columns import Column, trimmed
from streamlang.runtime.scheduling.dispatcher import Firing
from streamlang.runtime.scheduling.network import Network
from streamlang.runtime.scheduling.scheduler import Scheduler, Timing

from ..native.backend import NativeTask
from .serialisation import Argument, Copies, Held, Parcel, pack
from .worker import Code, Reply

if TYPE_CHECKING:
    from .cluster import Cluster

# A smaller value goes with each batch, which costs less than a message of its own.
_SMALLEST_TABLE = 1024
# Dask's scheduler copies each call several times, so more bytes than this are sent ahead.
_LARGEST_IN_A_CALL = 1 << 19


class RemoteTask:
    """A runner that only a `RemoteScheduler` can call."""

    def __init__(self, task: Task, options: Options) -> None:
        self.task, self.options = task, options
        self.compile_seconds = 0.0  # a worker's are left out of the times that it reports
        # What each node's latest batch used. This keeps it on the workers for the next run.
        self.held: dict[int, list[Copies]] = {}

    @cached_property
    def code(self) -> Parcel:
        return Parcel(Code(self.task, self.options))

    def __call__(
        self, batches: Sequence[Column], fixed: Sequence[Column], cancellation: Cancellation
    ) -> Column:
        raise TypeError("a remote task has no worker until a scheduler gives it one")

    def team(self) -> None:
        return None

    def listing(self, kind: str) -> str | None:
        return NativeTask(self.task, self.options).listing(kind)


class RemoteScheduler(Scheduler):
    def __init__(
        self,
        cluster: "Cluster",
        network: Network,
        nodes: Sequence[int],
        queue_limit: int,
        seconds_per_batch: float,
    ) -> None:
        super().__init__(network, nodes, queue_limit)
        self._cluster, self._seconds_per_batch = cluster, seconds_per_batch
        self._moved = {node: Counter[str]() for node in self.nodes}
        self._tables: dict[int, Argument] = {}  # by the id of their columns
        self._hashing = threading.Lock()

    def timing(self) -> Timing:
        return super().timing()._replace(moved=self._moved)

    def _caller_serves(self) -> bool:
        return False  # its threads only wait

    def _fire(self, firing: Firing) -> None:
        seconds = processor_seconds = 0.0

        def call(run: Runner | Team, batches: Sequence[Column], fixed: Sequence[Column]) -> Column:
            nonlocal seconds, processor_seconds
            assert isinstance(run, RemoteTask)
            reply = self._ask(firing, run, [*batches, *fixed])
            seconds += reply.seconds
            processor_seconds += reply.processor_seconds - reply.compile_seconds
            if isinstance(reply.outcome, Exception):
                raise copy.copy(reply.outcome)  # the original would form a cycle with this frame
            return reply.outcome

        firing.work(call)
        with self._changed:
            firing.dispatcher.processor_seconds += processor_seconds + self._seconds_per_batch
            # A node counts as busy only while its worker is in the kernel.
            self._complete(firing, self._note(firing.node, firing, time.perf_counter() - seconds))

    def _ask(self, firing: Firing, task: RemoteTask, columns: Sequence[Column]) -> Reply:
        code, others = self._cluster.hold(task.code, "code"), list(map(self._fixed, columns[1:]))
        task.held[firing.node] = [x.copies for x in (code, *others) if isinstance(x, Held)]
        name, moved = task.task.function.name, self._moved[firing.node]
        arguments = [code, _records(columns[0]), *others]
        return self._cluster.call(firing.node, name, arguments, moved, firing.cancellation)

    def _fixed(self, column: Column) -> Argument:
        """A table is hashed once for the run. A state, or a side of a cross, may never recur."""
        if not any(column is actor.value for actor in self.network.actor.values()):
            return self._table(column)
        with self._hashing:
            if id(column) not in self._tables:
                self._tables[id(column)] = self._table(column)
            return self._tables[id(column)]

    def _table(self, column: Column) -> Argument:
        parcel = Parcel(column := trimmed(column))
        is_small = parcel.size < _SMALLEST_TABLE
        return pack(column) if is_small else self._cluster.hold(parcel, "tables")


def _records(column: Column) -> Argument:
    parcel = Parcel(column := trimmed(column))
    return pack(column) if parcel.size < _LARGEST_IN_A_CALL else Held(parcel, "sent", Copies())
