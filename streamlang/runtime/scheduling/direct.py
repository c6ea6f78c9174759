"""Runs a plan that is nothing but regions in this process, with no actors, queues or locks."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...ir.graph import Operator
from ...regions.steps import stop_flag
from ..columns import Column
from ..regions.code import RegionCode, launch_briefly, launch_here
from ..regions.progress import Progress
from ..regions.run import RegionRun
from .loaded import Loaded, Timed
from .scheduler import MAX_SPANS, Span, Timing

_COLD_SECONDS = 1e-3  # that a first run may spend on fresh pages and cold caches


class DirectRun:
    """Of a whole call. Its regions run one after another."""

    def __init__(
        self, loaded: Loaded, columns: Mapping[Operator, Column], queue_limit: int
    ) -> None:
        self._loaded, self._queue_limit, self._known = loaded, queue_limit, {**columns}
        self._timed: list[Timed] = []
        self._spans: list[Span] = []
        self._origin = time.perf_counter()

    def drain(self) -> Sequence[Column | None]:
        loaded, known = self._loaded, self._known
        for region, code in loaded.regions.items():
            inputs = [known[op] for op in region.inputs]
            outputs = self._in_pieces(code, inputs) or self._alone(code, inputs)
            known |= {op: x for op, x in zip(region.outputs, outputs, strict=True) if x is not None}
        if not loaded.phase:
            loaded.learn(self._timed)
        return [known[op] for op in loaded.plan._graph.outputs]

    def _alone(self, code: RegionCode, inputs: list[Column]) -> Sequence[Column | None]:
        run = RegionRun(code, code.first_arrays(self._known), self._queue_limit)
        for k, column in enumerate(inputs):
            run.feed(k, column)
            run.closed[k] = True
        started, (outputs, timed) = time.perf_counter(), _timed(run, self._loaded)
        node = self._loaded.plan._regions[code.region].stage.place.nodes[0]
        self._note(code, node, started, time.perf_counter(), max(map(len, inputs)))
        self._timed += [timed()] if not self._loaded.phase else []
        return outputs

    def _in_pieces(self, code: RegionCode, inputs: list[Column]) -> list[Column] | None:
        together = self._loaded.together
        if not (
            found := together
            and together(code.first_arrays(self._known), inputs, False, is_timed=True)
        ):
            return None
        outputs, controls, worked = found
        for part in worked:
            self._note(code, part.node, part.start, part.end, part.records)
        if not self._loaded.phase:
            seconds = sum(part.processor_seconds for part in worked)
            self._timed.append(
                _as_warm(seconds, Progress(code.layout, controls.sum(axis=0)), self._loaded)
            )
        return outputs

    def _note(self, code: RegionCode, node: int, start: float, end: float, records: int) -> None:
        self._spans.append(Span(node, code.name, start - self._origin, end - self._origin, records))

    def timing(self) -> Timing:
        busy: dict[int, float] = {}
        for span in self._spans:
            busy[span.node] = busy.get(span.node, 0) + span.end - span.start
        return Timing(time.perf_counter() - self._origin, busy, self._spans[:MAX_SPANS])

    def counts(self) -> list[dict[str, Any]]:
        return []


class DirectStream:
    """Of one region on one node, a chunk at a time."""

    def __init__(
        self, loaded: Loaded, columns: Mapping[Operator, Column], queue_limit: int
    ) -> None:
        ((region, code),) = loaded.regions.items()
        self._loaded, self._ranks = loaded, loaded.plan._ranks
        self._run = RegionRun(code, code.first_arrays(columns), queue_limit)
        self._numbers = {op: k for k, op in enumerate(region.inputs)}
        self._outputs = [(region.outputs.index(x), x.is_stream) for x in loaded.plan._graph.outputs]
        self._read = [0] * len(region.inputs)
        self._wanted: Operator | None = None
        stops = any(stop_flag(op) is not None for op in region.operators)
        self._reads_to_the_end = len(region.inputs) == 1 and not (region.loops or stops)

    def feed(self, source: Operator, records: Column | None, is_last: bool) -> None:
        if (k := self._numbers.get(source)) is not None:
            self._run.closed[k] = is_last
            if records is not None:
                self._run.feed(k, records, is_borrowed=True)
                self._read[k] += len(records)

    def drain(self) -> Sequence[Column | None]:
        loaded, run = self._loaded, self._run
        waiting = sum([len(x.records) for x in run.waiting if x.records is not None])
        if loaded.phase and waiting <= loaded.brief_records:
            outputs = run.to_the_end(launch_briefly, self._ranks)
        else:
            outputs, timed = _timed(run, loaded)
            if not loaded.phase:
                loaded.learn([timed()])
        for backlog in run.waiting:
            backlog.keep()
        self._wanted = self._choose_source()
        return [
            outputs[k] if is_stream or not self._wanted else None for k, is_stream in self._outputs
        ]

    def next_source(self) -> Operator | None:
        return self._wanted

    def _choose_source(self) -> Operator | None:
        run, inputs = self._run, self._run.code.region.inputs
        if self._reads_to_the_end:
            return None if run.closed[0] else inputs[0]
        if all(map(run.is_closed, run.code.layout.outputs)):
            return None
        awaited, live = run.progress.awaited(), (k for k, x in enumerate(run.closed) if not x)
        if not awaited:
            raise run.progress.starved()
        first = min(live, key=lambda k: (k not in awaited, self._read[k]), default=None)
        return None if first is None else inputs[first]


def _timed(run: RegionRun, loaded: Loaded) -> tuple[list[Column | None], Callable[[], Timed]]:
    host = run.code.host
    before = time.thread_time() - host.compile_seconds
    outputs = run.to_the_end(launch_here, loaded.plan._ranks)
    seconds = time.thread_time() - host.compile_seconds - before
    return outputs, lambda: _as_warm(seconds, run.progress, loaded)


def _as_warm(seconds: float, progress: Progress, loaded: Loaded) -> Timed:
    warm = max(seconds - _COLD_SECONDS * (not loaded.is_warm), seconds / 10, 1e-9)
    return Timed(warm, progress.passed(), progress.produced())
