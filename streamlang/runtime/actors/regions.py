"""The actors of compiled regions: one that keeps a run's state, and one that deals out pieces."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ...errors import Error
from ...ir.graph import Operator
from ...plan.plan import STRETCH, RegionStage
from ...regions.control import NEVER
from ...regions.layout import Control
from ..backend import Call, Cancellation
from ..columns import Column, NDArray
from ..regions.code import RegionCode
from ..regions.pieces import Pieces, has_bounded_pieces, limit, whole_periods
from ..regions.progress import Progress
from ..regions.run import Outcome, RegionRun
from .actor import Actor, RecordError
from .channel import Channel
from .stages import Batch, KernelActor, Output

_STRIPS_IN_A_PIECE = 4  # where a node needs many pieces to be full


class _RegionActor(KernelActor):
    """Its outputs go through `taps`, which stand for the operators that others read."""

    def __init__(
        self,
        code: RegionCode,
        planned: RegionStage,
        queue_limit: int,
    ) -> None:
        region = code.region
        super().__init__(region.outputs[0], planned.stage, [code.remote] if code.remote else [])
        self.code, self.name, self.results = code, repr(region), region.outputs
        self._taps = list(map(Actor, region.outputs))
        self._queue_limit = queue_limit
        self._is_over = False

    @property
    def taps(self) -> Sequence[Actor]:
        return self._taps

    def _first_arrays(self) -> list[NDArray]:
        pairs = zip(self.fixed, self.fixed_values(), strict=True)
        return self.code.first_arrays({source.operator: value for source, value in pairs})

    def can_run(self) -> bool:
        """It has `failed` once no output can go on, but its members may yet have earlier faults."""
        return not self.finished and all(source.value is not None for source in self.fixed)

    def step(self) -> bool:
        return self._is_over and not self.unfinished and self.finish()

    def progress(self) -> Progress:
        raise NotImplementedError

    def traffic(self) -> tuple[Mapping[Operator, int], Mapping[Operator, int]]:
        progress = self.progress()
        return progress.passed(), progress.produced()

    def _calls(self, run: RegionRun, call: Call, stop: Cancellation, records: int) -> Outcome:
        """Goes on until it has given about so many `records` or, short of all, has met a fault."""
        launch, most = (
            self.code.launcher(call, stop),
            int(min(self.code.records_in_a_call, records)),
        )
        parts, is_whole = [run.advance(launch, most)], records == NEVER
        while run.has_more and (is_whole or (len(parts) * most < records and not run.faults)):
            parts.append(run.advance(launch, most))
        return Outcome(run.joined(parts), run.arrays[0], [*run.faults], frozenset(run.dead))


class RegionActor(_RegionActor):
    can_queue = False
    _run: RegionRun | None = None
    _awaited: set[int] | None = None
    _reported = 0

    def progress(self) -> Progress:
        return self._run.progress if self._run else Progress(self.code.layout, self.code.arrays[0])

    def _waits_for(self) -> set[int]:
        if self._awaited is None:
            self._awaited = self.progress().awaited() if len(self.inputs) > 1 else {0}
        return self._awaited

    def wants(self, channel: Channel) -> bool:
        return self.can_run() and any(channel is self.inputs[k] for k in self._waits_for())

    def backlog(self, channel: Channel) -> int:
        return 0 if self.wants(channel) or self.finished else 1 + channel.records

    def has_batch(self) -> bool:
        run = self._run
        if self.unfinished or self._is_over or (run and run.has_more):
            return not (self.unfinished or self._is_over)
        return any(
            self.inputs[k].records or (self.inputs[k].closed and not (run and run.closed[k]))
            for k in self._waits_for()
        )

    def cut(self) -> Batch:
        run = self._run = self._run or RegionRun(self.code, self._first_arrays(), self._queue_limit)
        size, records = self._batch_size(max(x.records for x in self.inputs)), 0
        for k, channel in enumerate(self.inputs):
            is_due = run.waiting[k].records is None or (k in self._waits_for() and not run.has_more)
            if is_due and channel.records:
                count = channel.head_size() if channel.head_size() <= STRETCH * size else size
                run.feed(k, channel.take(count))
                records = max(records, count)
            run.closed[k] = channel.ended
        self.taken += records
        stop = Cancellation()
        return Batch(
            records,
            lambda call: [self._calls(run, call, stop, self.stage.largest_batch)],
            cancellation=stop,
        )

    def retire(self, output: Output) -> list[RecordError]:
        assert self._run and isinstance(output, list)
        (outcome,), run = output, self._run
        for tap, edge, column in zip(
            self.taps, self.code.layout.outputs, outcome.outputs, strict=True
        ):
            if column is not None and tap.operator.is_stream:
                tap.emit(column)
            if run.is_closed(edge) and not tap.finished:
                tap.finish(None if tap.operator.is_stream else column)
        self._awaited, self._is_over = None, run.is_finished and not run.faults
        self.failed = all(edge.op in outcome.dead for edge in self.code.layout.outputs)
        fresh, self._reported = outcome.faults[self._reported :], len(outcome.faults)
        return [RecordError(x.record, x.error(x.record), op=x.op) for x in fresh]

    def could_precede(self, first: tuple[float, int], ranks: Mapping[Operator, int]) -> bool:
        return not self.finished and self.progress().could_precede(first, ranks)

    def starved(self) -> Error | None:
        return self._run.progress.starved() if self._run and all(self._run.closed) else None


class PiecesActor(_RegionActor):
    """Each batch is whole periods, for an instance of its own.

    When no more input is on its way, what is left over is run too, so that its outputs need not
    wait. It is run again as the start of the next batch, and what it has given is then dropped.
    """

    def __init__(
        self,
        code: RegionCode,
        planned: RegionStage,
        queue_limit: int,
    ) -> None:
        super().__init__(code, planned, queue_limit)
        assert planned.period
        self.period = planned.period
        self._steps = [self.period.records[op] for op in code.region.inputs]
        self._left: list[tuple[int, bool]] = [(0, False)] * len(self._steps)  # after the last batch
        self._given_early = [0] * len(self.taps)
        self._periods, self._is_hurried = 0, False
        self._totals: Control = np.zeros_like(code.arrays[0])
        self._dead: set[Operator] = set()

    def progress(self) -> Progress:
        return Progress(self.code.layout, self._totals)

    def wants(self, channel: Channel) -> bool:
        k = self.inputs.index(channel)
        return self.can_run() and channel.records < self._steps[k] + self.period.halos[k]

    def _whole(self, lengths: Sequence[int]) -> int:
        return whole_periods(self.code.layout, self.period, lengths)

    def _waiting(self) -> list[tuple[int, bool]]:
        return [(channel.records, channel.closed) for channel in self.inputs]

    def has_batch(self) -> bool:
        if self._is_over or self._waiting() == self._left:
            return False
        is_closed = all(channel.closed for channel in self.inputs)
        return (
            is_closed or self._runs_the_rest() or self._whole([x.records for x in self.inputs]) > 0
        )

    def _runs_the_rest(self) -> bool:
        """A program's inputs come all at once."""
        return self._is_hurried or not any(writer.inputs for writer in self.writers)

    def hurry(self) -> bool:
        is_new = not (self._is_hurried or self._is_over) and self._waiting() != self._left
        self._is_hurried |= is_new
        return is_new

    def cut(self) -> Batch:
        inputs, step = self.inputs, max(self._steps)
        whole = periods = self._whole([channel.records for channel in inputs])
        if whole:
            size = math.ceil(self._batch_size(whole * step) / step)
            periods = self._whole([channel.head_size() for channel in inputs]) or whole
            periods = periods if periods <= STRETCH * size else size
        self._is_over = periods == whole and all(channel.closed for channel in inputs)
        columns, rests, closed = [], [], []
        for k, (channel, own, halo) in enumerate(
            zip(inputs, self._steps, self.period.halos, strict=True)
        ):
            # Of streams that are read in step, one that goes on must be seen to.
            wanted = periods * own + halo + (2 * own + halo) * (periods == whole)
            count = channel.records if self._is_over else min(wanted, channel.records)
            closed.append(channel.closed and count == channel.records)
            column = channel.take(count) if count else self.code.no_records[k]
            columns.append(column if self._is_over else column[: periods * own + halo])
            rests.append(column[periods * own :])
            channel.put_back(rests[-1])
        self.taken += periods * step
        is_all = periods == whole and (self._runs_the_rest() or not any(map(len, rests)))
        self._left, self._is_hurried = self._waiting() if is_all else [], False
        has_rest = is_all and (any(closed) or all(map(len, rests)) or len(inputs) > 1)
        is_last, stop, blank = self._is_over, Cancellation(), self._first_arrays()

        def work(call: Call) -> list[Outcome]:
            if is_last:
                return [self._instance(blank, columns, closed, None, call, stop)]
            found = [self._instance(blank, columns, [], periods, call, stop)] if periods else []
            if has_rest and any(map(len, rests)):
                found.append(self._instance(blank, rests, closed, None, call, stop))
            return found

        records = max(map(len, columns)) if is_last else periods * step
        return Batch(records, work, cancellation=stop)

    def _instance(
        self,
        blank: list[NDArray],
        columns: list[Column],
        closed: list[bool],
        periods: int | None,
        call: Call,
        stop: Cancellation,
    ) -> Outcome:
        code, grain, is_closed = self.code, self.stage.grain, bool(closed) and all(closed)
        if grain.in_pieces and (periods or is_closed) and has_bounded_pieces(code, self.period):
            size = max(_STRIPS_IN_A_PIECE * grain.strip, self.stage.smallest_batch)
            size = math.ceil(size / max(self._steps))
            pieces = Pieces(code, self.period, [*map(len, columns)], size, is_closed)
            if found := pieces.run_remotely(call, blank, columns):
                return Outcome(*found, periods=periods)
        run = RegionRun(code, [code.arrays[0].copy(), *blank[1:]], self._queue_limit)
        run.closed = closed or run.closed
        for k, column in enumerate(columns):
            run.feed(k, column)
        if periods:
            limit(run.arrays[0], code.layout, self.period, periods)
        outcome = self._calls(run, call, stop, NEVER)
        shares = (self.period.records.get(edge.op) for edge in code.layout.outputs)
        cut = [
            column[: periods * share] if column is not None and periods and share else column
            for column, share in zip(outcome.outputs, shares, strict=True)
        ]
        return outcome._replace(outputs=cut, periods=periods)

    def _passed(self) -> dict[Operator, int]:
        """Without those of the halos, which are taken twice."""
        static = {op: self._periods * count for op, count in self.period.firings.items()}
        return self.progress().passed() | static

    def retire(self, output: Output) -> list[RecordError]:
        assert isinstance(output, list)
        faults, edges = [], self.code.layout.outputs
        for outcome in output:
            for fault in (x for x in outcome.faults if x.member not in self._dead):
                record = fault.record + self._passed()[fault.member]
                faults.append(RecordError(record, fault.error(record), op=fault.op))
            for k, (tap, column) in enumerate(zip(self.taps, outcome.outputs, strict=True)):
                if column is not None and edges[k].op not in self._dead:
                    early = self._given_early[k]
                    tap.emit(column[early:] if early else column)
                    gone = max(early - len(column), 0)
                    self._given_early[k] = gone if outcome.periods else max(early, len(column))
            self._dead |= outcome.dead
            if outcome.periods or (self._is_over and not self.unfinished):
                self._totals += outcome.control
                self._periods += outcome.periods or 0
        self.failed = all(edge.op in self._dead for edge in edges)
        return faults

    def step(self) -> bool:
        if self._dead or not super().step():
            return False
        for tap in self.taps:
            tap.finish()
        return True

    def could_precede(self, first: tuple[float, int], ranks: Mapping[Operator, int]) -> bool:
        if self._is_over and not self.unfinished:
            return False
        passed = self._passed()
        alive = (x for x in self.code.region.kernels if x not in self._dead)
        return any((passed[op], ranks[op]) < first for op in alive)
