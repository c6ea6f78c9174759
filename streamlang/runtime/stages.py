"""The actors that run kernels. Each cuts its input into batches of work for the nodes."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from threading import Event
from typing import NamedTuple, TypeAlias

import numpy as np

from ..errors import KernelError
from ..ir import graph
from ..ir.graph import Node
from ..ir.types import tuple_of
from ..plan.plan import Stage, shares_loops
from ..plan.strategies import Dealing
from .actor import Actor, Fault
from .backend import Cancelled, Runner, RunnerWithHost, Team
from .channel import Channel
from .columns import Column, Fields, NDArray, as_array, compact, concatenate, elements, sizes_of
from .routing import HeldSide
from .samples import predicted_work

# Runs a runner, or a team, on batches and fixed values in a way that can be cancelled.
Call: TypeAlias = Callable[[Runner | Team, Sequence[Column], Sequence[Column]], Column]

# What a record costs besides its elements, in elements.
_RECORD_WEIGHT = 8
_MOST_WEIGHED = 4096
# A batch grows by up to this factor rather than leave a few records for one of their own.
_STRETCH = 1.125
_SAMPLED = 32  # records, from which the rates of unlike nodes are found
_STRETCHES = 4


class Batch(NamedTuple):
    """`work` runs outside the scheduler's lock. It gives the output, or raises a `Fault`."""

    records: int
    work: Callable[[Call], Column | None]
    team: Team | None = None
    node: int | None = None  # where it must run


class KernelActor(Actor):
    can_fault = True
    # Whether a batch may be cut before its node is free to start it.
    can_queue = True

    def __init__(self, node: Node, stage: Stage, runners: Sequence[Runner]) -> None:
        super().__init__(node)
        self.stage, self.runners = stage, runners
        self.taken = self.unfinished = self._last_share = 0
        self.expect(0)

    def expect(self, records: float) -> None:
        """More input is coming. What arrives corrects the guess at how many `records`."""
        self._expected, self._taken_before = records, self.taken
        self._batches, self._mean_weight = 0, 0.0

    def has_batch(self) -> bool:
        return self.inputs[0].records > 0

    def cut(self) -> Batch:
        raise NotImplementedError

    def step(self) -> bool:
        done = self.inputs[0].closed and not self.has_batch() and not self.unfinished
        return done and self.finish(self.result())

    def result(self) -> Column | None:
        return None

    def _batch_size(self, waiting: int) -> int:
        self._expected = max(self._expected, self.taken - self._taken_before + waiting)
        self._batches += 1
        size, copies = self.stage.batch(self._expected), len(self.stage.place.nodes)
        # Far fewer may come than were expected, and idle copies should share those.
        idle = copies - self.unfinished
        share = math.ceil(waiting / max(idle, 1))
        if self.inputs[0].closed:  # shared once, or the end would be halved down to one record
            self._last_share = share = self._last_share or share
        elif self._batches >= copies:
            return size
        return min(size, share)

    def _count(self, batch: float) -> tuple[int, float]:
        """How many records weigh as much as `batch` average ones; and the first, in batches."""
        channel = self.inputs[0]
        ahead = channel.chunks[0][: max(2 * math.ceil(batch), 1024) if self._mean_weight else None]
        # The other nodes wait for the lock meanwhile, so a long chunk is only sampled.
        stride = min(len(ahead), math.ceil(batch)) // _MOST_WEIGHED + 1
        sizes = sizes_of(ahead[::stride]) if len(self.stage.place.nodes) > 1 else None
        if sizes is None:
            handy = channel.handy()
            return handy if handy <= _STRETCH * batch else math.ceil(batch), 1 / batch
        ends = np.cumsum(sizes + _RECORD_WEIGHT, dtype=float)
        self._mean_weight = self._mean_weight or ends[-1] / len(ends)
        ends *= stride / (batch * self._mean_weight)
        count = len(ends) if ends[-1] <= _STRETCH else int(np.searchsorted(ends, 1 - 1e-9)) + 1
        overshoots = 1 < count <= len(ends) and ends[count - 1] > 1.5
        return min((count - overshoots) * stride, len(ahead)), ends[0] / stride


class MapActor(KernelActor):
    def cut(self) -> Batch:
        channel, (runner,) = self.inputs[0], self.runners
        count, _ = self._count(self._batch_size(channel.records))
        team = None
        if shares_loops(self.stage):
            share = channel.records // len(self.stage.place.nodes)
            count, team = min(count, share or count), None if share else runner.team()
        return self._batch_of([channel.take(count)], team)

    def _batch_of(
        self, columns: list[Column], team: Team | None = None, on: Runner | None = None
    ) -> Batch:
        start, fixed, runner = self.taken, self.fixed_values(), on or self.runners[0]
        records = math.prod(map(len, columns))
        self.taken += records

        def work(call: Call) -> Column:
            try:
                return call(team or runner, columns, fixed)
            except KernelError as error:
                before = [call(runner, part, fixed) for part in _first(error.record, columns)]
                moved = error._moved(start)
                raise Fault(moved.record, moved, concatenate(before)) from None

        return Batch(records, work, team)


def _first(count: int, columns: list[Column]) -> list[list[Column]]:
    """Batches that make up the first `count` records, or pairs."""
    if len(columns) == 1:
        return [[columns[0][:count]]]
    (xs, ys), (rows, rest) = columns, divmod(count, len(columns[1]))
    return [[xs[:rows], ys], [xs[rows : rows + 1], ys[:rest]]]


class BalancedActor(MapActor):
    """Cuts what is waiting into a part for each card and one for the host, by predicted work."""

    def __init__(self, node: Node, stage: Stage, runners: Sequence[Runner]) -> None:
        super().__init__(node, stage, runners)
        self.parts: list[tuple[int, Column]] = []

    def has_batch(self) -> bool:
        return bool(self.parts) or super().has_batch()

    def cut(self) -> Batch:
        (runner,), nodes = self.runners, self.stage.place.nodes
        assert isinstance(runner, RunnerWithHost)
        if not self.parts:
            records = self.inputs[0].take(min(self.inputs[0].records, self.stage.largest_batch))
            work = predicted_work(runner.task, records, self.fixed_values())
            for stretch in _like_stretches(work):
                self.parts += self._split(runner, records[stretch], work[stretch])
        node, part = self.parts.pop(0)
        on = runner.on_host() if node == nodes[-1] else runner
        return self._batch_of([part], on=on)._replace(node=node)

    def _split(
        self, runner: RunnerWithHost, records: Column, work: NDArray
    ) -> list[tuple[int, Column]]:
        nodes, fixed, ends = self.stage.place.nodes, self.fixed_values(), np.cumsum(work)
        cards = len(nodes) - 1
        # Records are sampled in proportion to their work, since the large ones set the rates.
        typical = np.searchsorted(ends, (np.arange(_SAMPLED) + 0.5) / _SAMPLED * ends[-1])
        share = runner.host_share(records[np.unique(typical)], fixed, cards)
        wanted = np.arange(cards + 1) * (1 - share) / cards * ends[-1]
        cuts = [*np.searchsorted(ends - work / 2, wanted).tolist(), len(records)]
        pairs = zip(nodes, pairwise(cuts), strict=True)
        return [(node, records[low:high]) for node, (low, high) in pairs if low < high]


def _like_stretches(work: NDArray) -> list[slice]:
    """The nodes' rates depend on size, so a stream whose sizes drift is shared a part at a time."""
    parts = [part for part in np.array_split(work, _STRETCHES) if len(part)]
    means = [part.mean() for part in parts]
    if len(parts[-1]) < _SAMPLED or max(means) < 1.5 * min(means):
        return [slice(None)]
    return [slice(*bounds) for bounds in pairwise(accumulate(map(len, parts), initial=0))]


class CrossActor(MapActor):
    """A batch is some records of the first stream with all of the second, or one with a part."""

    def __init__(self, node: Node, stage: Stage, runners: Sequence[Runner]) -> None:
        super().__init__(node, stage, runners)
        self.held = HeldSide()
        self.parts: list[list[Column]] = []

    def wants(self, channel: Channel) -> bool:
        return self.can_run() and channel is self.inputs[self.held.whole is None]

    def has_batch(self) -> bool:
        return self.held.whole is not None and (bool(self.parts) or super().has_batch())

    def step(self) -> bool:
        if self.held.whole is None:
            return self.held.absorb(self.inputs[1], self.node.inputs[1])
        return super().step()

    def cut(self) -> Batch:
        channel, ys, copies = self.inputs[0], self.held.whole, len(self.stage.place.nodes)
        assert ys is not None
        if not self.parts:
            width = max(len(ys), 1)
            count, weight = self._count(self._batch_size(channel.records * width) / width)
            xs, pieces = channel.take(count), 1
            if weight > 1.5:
                most = max(1, min(weight, width / self.stage.smallest_batch) / copies)
                pieces = copies * round(most)
            step = math.ceil(width / pieces)
            self.parts = [[xs, ys[start : start + step]] for start in range(0, width, step)]
        columns = self.parts.pop(0)
        is_alone = len(columns[0]) * len(ys) + channel.records == 1 and shares_loops(self.stage)
        return self._batch_of(columns, self.runners[0].team() if is_alone else None)


class State:
    """The state after one batch, for the next to wait on. None if that batch failed."""

    def __init__(self, value: Column | None = None) -> None:
        self.value, self.known = value, Event()
        if value is not None:
            self.known.set()

    def set(self, value: Column | None) -> None:
        if not self.known.is_set():
            self.value = value
            self.known.set()

    def get(self) -> Column:
        self.known.wait()
        if self.value is None:
            raise Cancelled
        return self.value


class ScanActor(KernelActor):
    """Runs a scan or a reduction, handing the state from batch to batch.

    Copies on several nodes form a parallel prefix. Each first finds its batch's total, with no
    state; passes the state on at once by combining that; and only then scans its own batch.
    """

    can_queue = False  # a batch waits only for one that has started, so waits cannot form a cycle
    _state: State | None = None

    def result(self) -> Column | None:
        if self.node.is_stream:
            return None
        return self._state.get() if self._state else self._first_state()

    def cut(self) -> Batch:
        records, start = self.inputs[0].take(self._batch_records()), self.taken
        before, after = self._state or State(self._first_state()), State()
        self._state, self.taken = after, start + len(records)
        return self._batch_for(records, before, after, start)

    def _batch_records(self) -> int:
        return self._count(self._batch_size(self.inputs[0].records))[0]

    def _batch_for(self, records: Column, before: State, after: State, start: int) -> Batch:
        def work(call: Call) -> Column | None:
            try:
                if len(self.stage.place.nodes) > 1:
                    if self._pass_on(call, records, before, after) and not self.node.is_stream:
                        return None
                output, state = self._advance(call, records, before.get(), start)
                after.set(state)
                return output
            finally:
                after.set(None)

        return Batch(len(records), work)

    def _pass_on(self, call: Call, records: Column, before: State, after: State) -> bool:
        rest, totalling = self.fixed_values()[1:], self.runners[-1]
        try:
            total = call(totalling, [as_array(records[1:])], [records[:1], *rest])
            after.set(call(totalling, [as_array(total)], [before.get(), *rest]))
        except KernelError:  # only the plain order says whether a fault is real, and where
            return False
        return True

    def _advance(
        self, call: Call, records: Column, state: Column, start: int
    ) -> tuple[Column | None, Column]:
        """The output and the new state. Halving a batch that faults finds the record."""
        try:
            output = call(self.runners[0], [as_array(records)], self._fixed_with(state))
        except KernelError as error:
            if len(records) == 1:
                raise Fault(start, error._moved(start)) from None
        else:
            return output if self.node.is_stream else None, self._state_after(output, state)
        half = len(records) // 2
        first, state = self._advance(call, records[:half], state, start)
        try:
            self._advance(call, records[half:], state, start + half)
        except Fault as fault:
            pieces = [piece for piece in (first, fault.output) if piece is not None]
            raise Fault(
                fault.record, fault.error, concatenate(pieces) if pieces else None
            ) from None
        raise AssertionError("a fault did not happen again")

    def _first_state(self) -> Column:
        return self.fixed_values()[0]

    def _fixed_with(self, state: Column) -> list[Column]:
        return [state, *self.fixed_values()[1:]]

    def _state_after(self, output: Column, state: Column) -> Column:
        return compact(output[-1:])


class RecurrenceActor(ScanActor):
    """Its state is a tuple: for each feedback stream, the records that are on their way round."""

    node: graph.Recurrence

    def _first_state(self) -> Column:
        count = self.node.feedbacks
        type = tuple_of(*(source.type for source in self.node.fixed[:count]))
        return Fields(type, self.fixed_values()[:count])

    def _fixed_with(self, state: Column) -> list[Column]:
        assert isinstance(state, Fields)
        return [*state.columns, *self.fixed_values()[self.node.feedbacks :]]

    def _state_after(self, output: Column, state: Column) -> Column:
        assert isinstance(output, Fields) and isinstance(state, Fields)
        pairs = zip(
            map(elements, state.columns), output.columns[-self.node.feedbacks :], strict=True
        )
        lines = [concatenate([old, new[-len(old) :]])[-len(old) :] for old, new in pairs]
        return Fields(state.type, list(map(as_array, lines)))


def kernel_actor(node: Node, stage: Stage, runners: Sequence[Runner]) -> KernelActor:
    if isinstance(node, graph.Map):
        is_balanced = stage.place.dealing is Dealing.BY_RATE and len(stage.place.nodes) > 1
        if is_balanced and len(node.inputs) == 1 and isinstance(runners[0], RunnerWithHost):
            return BalancedActor(node, stage, runners)
        return (CrossActor if len(node.inputs) == 2 else MapActor)(node, stage, runners)
    return (ScanActor if isinstance(node, graph.Scan) else RecurrenceActor)(node, stage, runners)
