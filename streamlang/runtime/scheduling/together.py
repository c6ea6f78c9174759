"""One call of a copied region. Each node takes its pieces in compiled code, without the GIL."""

import contextlib
import math
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ...plan.plan import RegionStage
from ...plan.strategies import Dispatch
from ...regions.layout import Control
from .. import pool
from ..backend import Cancellation, Cancelled, Share
from ..columns import Column, NDArray
from ..interrupt import interruptibly
from ..regions.code import RegionCode
from ..regions.pieces import Pieces, whole_periods

_PIECE_SECONDS = 4e-5  # short, so that the nodes end together
_MOST_PIECES = 64  # for a node


class Worked(NamedTuple):
    node: int
    records: int
    start: float
    end: float
    processor_seconds: float


class Together:
    def __init__(self, code: RegionCode, planned: RegionStage) -> None:
        assert planned.period
        self._code, self._stage, self._period = code, planned.stage, planned.period
        self._each = max(self._period.records[op] for op in code.region.inputs)
        self._latest: tuple[object, Pieces, int] | None = None  # as most calls are like the last

    def _cut(self, lengths: list[int]) -> tuple[Pieces, int]:
        """With the records in a piece."""
        code, stage, nodes = self._code, self._stage, len(self._stage.place.nodes)
        key = lengths, code.lessons
        if (latest := self._latest) is None or latest[0] != key:
            records = whole_periods(code.layout, self._period, lengths) * self._each
            most = min(stage.seconds / _PIECE_SECONDS, records / stage.smallest_batch) // nodes
            size = math.ceil(records / (nodes * min(max(most, 1), _MOST_PIECES)))
            size += -size % stage.grain.lanes if size > stage.grain.lanes else 0
            periods = max(1, math.ceil(size / self._each))
            pieces = Pieces(code, self._period, lengths, periods, is_closed=True)
            latest = self._latest = key, pieces, periods * self._each
        return latest[1:]

    def __call__(
        self, blank: Sequence[NDArray], inputs: Sequence[Column], is_brief: bool, is_timed: bool
    ) -> tuple[list[Column], Control, list[Worked]] | None:
        """The outputs, the pieces' control blocks, and the caller's part or, if timed, each node's.

        None if there is too little to share, or a piece has stopped: one node then finds out why.
        """
        pieces, size = self._cut([*map(len, inputs)])
        if pieces.count < 2:
            return None
        (nodes, dispatch), arrays = self._stage.place, pieces.arrays(blank, inputs)
        nodes, in_turn = nodes[: pieces.count], dispatch is Dispatch.IN_TURN
        share = self._code.host.share(arrays, pieces.starts, len(nodes), in_turn)
        crew = _Crew(share, arrays, nodes, size)
        crew.run(is_brief, waits_for_all=is_timed)
        outputs = pieces.outputs(arrays, pieces.starts) if crew.is_whole else None
        return (outputs, arrays[0], crew.worked) if outputs else None


class _Crew:
    def __init__(
        self, share: Share, arrays: list[NDArray], nodes: Sequence[int], size: int
    ) -> None:
        self._arrays = arrays  # held for as long as a node may use them, however the caller leaves
        self._share, self._nodes, self._size = share, nodes, size
        self._stop, self._jobs = Cancellation(), list[pool.Job]()
        self.worked: list[Worked] = []
        self.is_whole = False

    def run(self, is_brief: bool, waits_for_all: bool) -> None:
        """Once every piece is done, a node that is still on its way will touch nothing."""
        try:
            if is_brief:
                self._lead(self._stop)
            else:
                with contextlib.suppress(Cancelled):
                    interruptibly(self._lead, self._stop)
            for job in self._jobs if waits_for_all or not self.is_whole else ():
                job.wait()
            self._arrays = []
        except BaseException:
            self._stop.cancel()
            for job in self._jobs:
                job.wait()
            raise

    def _lead(self, cancellation: Cancellation) -> None:
        """The others are woken last, as each system call here would hand one of them the GIL."""
        for number in range(1 + len(self._jobs), len(self._nodes)):
            self._jobs.append(pool.start(partial(self._work, number, self._stop)))
        self._work(0, cancellation)

    def _work(self, number: int, cancellation: Cancellation) -> None:
        started, processor = time.perf_counter(), time.thread_time()
        try:
            found = self._share(number, cancellation)
        except MemoryError:
            found = None
        if not found:
            self._stop.cancel()
            return
        times = started, time.perf_counter(), time.thread_time() - processor
        self.worked.append(Worked(self._nodes[number], found[0] * self._size, *times))
        if found[1]:
            self.is_whole = True
