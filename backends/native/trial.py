"""Times two ways to run a task against each other, on slices of a real batch."""

import math
import statistics
import time
from collections.abc import Callable

from streamlang.runtime.columns import Column

_SLICE_SECONDS = 5e-3
FEWEST_RECORDS = 512  # which fill the widest lanes a few times over
_ROUNDS, _LONG_SLICE = 5, 0.06
_PLAIN = 1.15  # times what is wanted, or short of it: two such rounds settle it

Run = Callable[[Column], object]


def _timed(run: Run, records: Column) -> float:
    started = time.thread_time()
    run(records)
    return max(time.thread_time() - started, 1e-9)


class Trial:
    def __init__(self, batch: Column, seconds: float) -> None:
        """`seconds` is what the whole batch is expected to take."""
        wanted = max(FEWEST_RECORDS, math.ceil(len(batch) * _SLICE_SECONDS / seconds))
        size = len(batch) if 2 * wanted > len(batch) else wanted
        spare = len(batch) - size
        starts = (spare * k // (_ROUNDS - 1) for k in range(_ROUNDS))
        self.slices = [batch[start : start + size] for start in starts]
        self.seconds, self.slice_seconds = seconds, seconds * size / len(batch)

    def speedup(self, usual: Run, other: Run, wanted: float) -> float:
        """Both get the same slices, and take turns to be the one that finds them in the cache."""
        first = _timed(other, self.slices[-1])  # in which it also finds its memory
        if self.slice_seconds > _LONG_SLICE:  # beside which that and noise are little
            self.slice_seconds, before = min(first, self.slice_seconds), self.slice_seconds
            return before / first
        ratios: list[float] = []
        for turn, records in enumerate(self.slices):
            if turn % 2:
                theirs, ours = _timed(other, records), _timed(usual, records)
            else:
                ours, theirs = _timed(usual, records), _timed(other, records)
            ratios.append(ours / theirs)
            margin = _PLAIN if turn < 2 else 1
            if turn and (min(ratios) > wanted * margin or max(ratios) < wanted / margin):
                break
        return statistics.median(ratios)
