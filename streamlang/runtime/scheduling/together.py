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
        self, blank: Sequence[NDArray], inputs: Sequence[Column]
    ) -> tuple[list[Column], Control, list[Worked]] | None:
        """The outputs, the pieces' control blocks, and each node's part.

        None if there is too little to share, or a piece has stopped: one node then finds out why.
        """
        pieces, size = self._cut([*map(len, inputs)])
        if pieces.count < 2:
            return None
        (nodes, dispatch), arrays = self._stage.place, pieces.arrays(blank, inputs)
        nodes, in_turn = nodes[: pieces.count], dispatch is Dispatch.IN_TURN
        worked = _work(
            self._code.host.share(arrays, pieces.starts, len(nodes), in_turn), nodes, size
        )
        is_whole = sum(part.records for part in worked) == pieces.count * size
        outputs = pieces.outputs(arrays, pieces.starts) if is_whole else None
        return (outputs, arrays[0], worked) if outputs else None


def _work(share: Share, nodes: Sequence[int], size: int) -> list[Worked]:
    worked, stop, jobs = list[Worked](), Cancellation(), list[pool.Job]()

    def work(number: int, cancellation: Cancellation) -> None:
        count, started, processor = None, time.perf_counter(), time.thread_time()
        with contextlib.suppress(MemoryError):
            count = share(number, cancellation)
        if count is None:
            stop.cancel()
        times = started, time.perf_counter(), time.thread_time() - processor
        worked.append(Worked(nodes[number], (count or 0) * size, *times))

    def work_here(cancellation: Cancellation) -> None:
        """The others are woken last, as each system call here would hand one of them the GIL."""
        jobs.extend(pool.start(partial(work, k, stop)) for k in range(1 + len(jobs), len(nodes)))
        work(0, cancellation)

    try:
        with contextlib.suppress(Cancelled):
            interruptibly(work_here, stop)
        for job in jobs:
            job.wait()
    finally:
        stop.cancel()
        for job in jobs:
            job.wait()
    return worked
