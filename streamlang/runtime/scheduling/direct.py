"""Runs a plan that is nothing but regions in this process, with no actors, queues or locks."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ...ir.graph import Operator
from ...plan.plan import RegionStage
from ..backend import NEVER_CANCELLED
from ..columns import Column, NDArray
from ..interrupt import interruptibly
from ..regions.loaded import LoadedRegion
from ..regions.progress import Progress
from ..regions.run import RegionRun
from .loaded import Loaded, Timed
from .scheduler import MAX_SPANS, Span, Timing
from .together import Together

_COLD_SECONDS = 1e-3  # that a first run may spend on fresh pages and cold caches


def is_direct(loaded: Loaded, columns: Mapping[Operator, Column], is_whole: bool) -> bool:
    """Several regions run one after another, so all that passes between them must be small."""
    if not loaded.is_all_regions:
        return False
    if len(loaded.regions) > 1:
        records = max(map(len, columns.values()))
        return is_whole and records <= loaded.brief_records and len(loaded.plan._used) <= 1
    return is_whole or len(loaded.plan._used) <= 1


class DirectRun:
    def __init__(
        self, loaded: Loaded, columns: Mapping[Operator, Column], queue_limit: int
    ) -> None:
        self._loaded, self._queue_limit = loaded, queue_limit
        self._values = {op: column for op, column in columns.items() if not op.is_stream}
        self._fed: dict[Operator, tuple[Column | None, bool]] = {}
        self._read: dict[Operator, int] = {}
        self._run: RegionRun | None = None
        self._wanted: Operator | None = None
        self._timed: list[Timed] = []
        self._spans: list[tuple[int, LoadedRegion, float, float, int]] = []
        self._origin = time.perf_counter()

    def feed(self, source: Operator, records: Column | None, is_last: bool) -> None:
        self._fed[source] = records, is_last

    def drain(self) -> Sequence[Column | None]:
        loaded, fed = self._loaded, self._fed
        for region, code in loaded.regions.items():
            planned = loaded.plan._regions[region]
            outputs = self._in_pieces(code, loaded.together) if loaded.together else None
            for op, column in zip(
                region.outputs, outputs or self._alone(code, planned), strict=True
            ):
                fed[op] = column, True
                if column is not None and not op.is_stream:
                    self._values[op] = column
        if not loaded.runs:
            loaded.learn(self._timed)
        self._fed, self._wanted = {}, self._choose_source()
        is_over = self._wanted is None
        return [
            fed[op][0] if is_over or op.is_stream else None for op in loaded.plan._graph.outputs
        ]

    def _alone(self, code: LoadedRegion, planned: RegionStage) -> Sequence[Column | None]:
        loaded, run, records = self._loaded, self._run, 0
        if not run or run.loaded is not code:
            run = self._run = RegionRun(code, code.first_arrays(self._values), self._queue_limit)
        for k, source in enumerate(code.region.inputs):
            if source in self._fed:
                column, run.closed[k] = self._fed[source]
                if column is not None:
                    run.feed(k, column)
                    records = max(records, len(column))
                    self._read[source] = self._read.get(source, 0) + len(column)
        host = code.host

        def launch(arrays: list[NDArray], precise: bool) -> list[NDArray]:
            if records <= loaded.brief_records and not precise:
                return host(arrays, precise, NEVER_CANCELLED)
            return interruptibly(partial(host, arrays, precise))

        before = 0 if loaded.runs else time.thread_time() - host.compile_seconds
        started, outputs = time.perf_counter(), run.to_the_end(launch, loaded.plan._ranks)
        if len(self._spans) < MAX_SPANS:
            node = planned.stage.place.nodes[0]
            self._spans.append((node, code, started, time.perf_counter(), records))
        if not loaded.runs:
            self._note(time.thread_time() - host.compile_seconds - before, run.progress)
        return outputs

    def _note(self, seconds: float, progress: Progress) -> None:
        seconds = max(seconds - _COLD_SECONDS, seconds / 10, 1e-9)
        self._timed.append(Timed(seconds, progress.passed(), progress.produced()))

    def _in_pieces(self, code: LoadedRegion, together: Together) -> list[Column] | None:
        inputs = [x for x, _ in map(self._fed.__getitem__, code.region.inputs) if x is not None]
        if not (found := together(code.first_arrays(self._values), inputs)):
            return None
        outputs, controls, worked = found
        self._spans += [(x.node, code, x.start, x.end, x.records) for x in worked]
        if not self._loaded.runs:
            seconds = sum(part.processor_seconds for part in worked)
            self._note(seconds, Progress(code.layout, controls.sum(axis=0)))
        return outputs

    def next_source(self) -> Operator | None:
        return self._wanted

    def _choose_source(self) -> Operator | None:
        run = self._run
        if not run or run.is_finished:
            return None
        inputs, edges = run.loaded.region.inputs, run.loaded.layout.outputs
        if len(inputs) == 1 and not run.loaded.region.loops:
            return None if run.closed[0] else inputs[0]
        if all(map(run.is_closed, edges)):
            return None
        awaited, live = run.progress.awaited(), (k for k, x in enumerate(run.closed) if not x)
        first = min(
            live, key=lambda k: (k not in awaited, self._read.get(inputs[k], 0)), default=None
        )
        return None if first is None else inputs[first]

    def timing(self) -> Timing:
        origin, busy, spans = self._origin, dict[int, float](), []
        for node, code, started, ended, records in self._spans:
            busy[node] = busy.get(node, 0) + ended - started
            spans.append(Span(node, repr(code.region), started - origin, ended - origin, records))
        return Timing(time.perf_counter() - origin, busy, spans)

    def counts(self) -> list[dict[str, Any]]:
        return []
