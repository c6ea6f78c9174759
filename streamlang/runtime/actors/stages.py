"""The actors that run kernels. Each cuts its input into batches of work for the nodes."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from ...errors import KernelError
from ...ir.graph import Operator
from ...ir.messages import printing_once
from ...ir.types import holds_arrays
from ...plan.plan import STRETCH, Stage, is_ragged, shares_loops
from ..backend import Call, Cancellation, Runner, Team
from ..columns import Column, bytes_of, concatenate, records_in, sizes_of
from ..crowding import SHARING
from .actor import Actor, RecordError
from .channel import Channel
from .routing import HeldSide

if TYPE_CHECKING:
    from ..regions.run import Outcome

Output: TypeAlias = "Column | list[Outcome] | None"

# What a record costs besides its elements, in elements.
_RECORD_WEIGHT = 8
_MOST_WEIGHED, _FEW = 4096, 64


class Batch(NamedTuple):
    """`work` runs outside the scheduler's lock. It gives the output, or raises a `RecordError`."""

    records: int
    work: Callable[[Call], Output]
    team: Team | None = None
    node: int | None = None  # where it must run
    cancellation: Cancellation | None = None  # if its work has one of its own


class KernelActor(Actor):
    can_fault = True
    # Whether a batch may be cut before its node is free to start it.
    can_queue = True
    _first_bytes = 0.0
    fixed_batch: int | None = None  # on a sample, the size that the whole input would have

    def __init__(self, op: Operator, stage: Stage, runners: Sequence[Runner]) -> None:
        super().__init__(op)
        self.stage, self.runners, self.name = stage, runners, repr(op)
        self.taken = self.unfinished = self.produced = self._last_share = 0
        self.expect(0)

    @property
    def taps(self) -> Sequence[Actor]:
        """Those that hold the channels of its results."""
        return [self]

    def expect(self, records: float) -> None:
        """More input is coming. What arrives corrects the guess at how many `records`."""
        self._expected, self._taken_before = records, self.taken
        self._batches, self._mean_weight = 0, 0.0

    def traffic(self) -> tuple[Mapping[Operator, int], Mapping[Operator, int]]:
        """The records that each of its operators has finished with, and those that it has given."""
        return {self.operator: self.passed}, {self.operator: self.produced}

    def record_bytes(self) -> dict[Operator, float]:
        """Of the first arrays that it has given."""
        return {self.operator: self._first_bytes} if self._first_bytes else {}

    def has_batch(self) -> bool:
        return self.inputs[0].records > 0

    def hurry(self) -> bool:
        """Nothing else can run. Says whether it has been holding work back."""
        return False

    def cut(self) -> Batch:
        raise NotImplementedError

    def retire(self, output: Output) -> list[RecordError]:
        """Passes on a batch's output, in its turn. Gives any faults that have not stopped it."""
        if output is not None:
            assert not isinstance(output, list)
            self.emit(output)
            if len(output) and not self.produced and holds_arrays(self.operator.type):
                self._first_bytes = bytes_of(some := output[:_FEW]) / len(some)
            self.produced += len(output)
        return []

    def step(self) -> bool:
        done = self.inputs[0].closed and not self.has_batch() and not self.unfinished
        return done and self.finish(self.result())

    def result(self) -> Column | None:
        return None

    def _batch_size(self, waiting: int) -> int:
        if self.fixed_batch:
            self._expected = max(self.stage.records, waiting)
            return self.fixed_batch
        self._expected = max(self._expected, self.taken - self._taken_before + waiting)
        self._batches += 1
        size, copies = self.stage.batch(self._expected), len(self.stage.place.nodes)
        if len(SHARING) > 1 and self.stage.grain.growth > 1:
            return self.stage.coarse(size, self._expected)
        # Far fewer may come than were expected, and idle copies should share those.
        idle = copies - self.unfinished
        share = math.ceil(waiting / max(idle, 1))
        if self.inputs[0].closed:  # shared once, or the end would be halved down to one record
            self._last_share = share = self._last_share or share
            if any(map(is_ragged, self.operator.inputs)):  # whose sizes hint at what they cost
                size = self.stage.guided(size, waiting, self._batches - 1)
        elif self._batches >= copies:
            return size
        return min(size, self.stage.shared_out(share))

    def _count(self, batch: float) -> tuple[int, float]:
        """How many records weigh as much as `batch` average ones; and the first, in batches."""
        channel = self.inputs[0]
        ahead = channel.chunks[0][: max(2 * math.ceil(batch), 1024) if self._mean_weight else None]
        # The other nodes wait for the lock meanwhile, so a long chunk is only sampled.
        stride = min(len(ahead), math.ceil(batch)) // _MOST_WEIGHED + 1
        sizes = sizes_of(ahead[::stride]) if len(self.stage.place.nodes) > 1 else None
        if sizes is None:
            head_size = channel.head_size()
            return head_size if head_size <= STRETCH * batch else math.ceil(batch), 1 / batch
        ends = np.cumsum(sizes + _RECORD_WEIGHT, dtype=float)
        self._mean_weight = self._mean_weight or ends[-1] / len(ends)
        ends *= stride / (batch * self._mean_weight)
        count = len(ends) if ends[-1] <= STRETCH else int(np.searchsorted(ends, 1 - 1e-9)) + 1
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
        records = records_in(columns)
        self.taken += records

        @printing_once()
        def work(call: Call) -> Column:
            try:
                return call(team or runner, columns, fixed)
            except KernelError as error:
                before = [call(runner, part, fixed) for part in _first(error.record, columns)]
                moved = error._moved(start)
                raise RecordError(moved.record, moved, concatenate(before)) from None

        return Batch(records, work, team)


def _first(count: int, columns: list[Column]) -> list[list[Column]]:
    """Batches that make up the first `count` records, or pairs."""
    if len(columns) == 1:
        return [[columns[0][:count]]]
    (xs, ys), (rows, rest) = columns, divmod(count, len(columns[1]))
    return [[xs[:rows], ys], [xs[rows : rows + 1], ys[:rest]]]


class CrossActor(MapActor):
    """A batch is some records of the first stream with all of the second, or one with a part."""

    def __init__(self, op: Operator, stage: Stage, runners: Sequence[Runner]) -> None:
        super().__init__(op, stage, runners)
        self.held = HeldSide()
        self.parts: list[list[Column]] = []

    def wants(self, channel: Channel) -> bool:
        return self.can_run() and channel is self.inputs[self.held.whole is None]

    def has_batch(self) -> bool:
        return self.held.whole is not None and (bool(self.parts) or super().has_batch())

    def step(self) -> bool:
        if self.held.whole is None:
            return self.held.absorb(self.inputs[1], self.operator.inputs[1])
        return super().step()

    def cut(self) -> Batch:
        channel, ys, copies = self.inputs[0], self.held.whole, len(self.stage.place.nodes)
        assert ys is not None
        if not self.parts:
            width = max(len(ys), 1)
            count, weight = self._count(self._batch_size(channel.records * width) / width)
            xs, pieces = channel.take(count), 1
            if weight > 1.5:
                # Short pieces fill the lanes badly, so only too few rows are cut for every node.
                fewest = math.ceil(copies / max(self._expected / width, 1))
                most = max(1, min(weight, width / self.stage.smallest_batch) / fewest)
                pieces = fewest * round(most)
            step = math.ceil(width / pieces)
            self.parts = [[xs, ys[start : start + step]] for start in range(0, width, step)]
        columns = self.parts.pop(0)
        is_alone = len(columns[0]) * len(ys) + channel.records == 1 and shares_loops(self.stage)
        return self._batch_of(columns, self.runners[0].team() if is_alone else None)
