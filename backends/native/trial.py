"""Times two ways to run a task against each other, on slices of a real batch."""

import math
import statistics
import time
from collections.abc import Callable, Sequence

from streamlang.runtime.columns import Column, records_in

_SLICE_SECONDS = 5e-3
_FEWEST_RECORDS = 512  # which fill the widest lanes a few times over
_ROUNDS, _LONG_SLICE = 5, 0.06
_PLAIN = 1.15  # times what is wanted, or short of it: two such rounds settle it
_GLIMPSED, _HOPELESS = 128, 1 / 4  # one record in so many; a speedup

Run = Callable[[Sequence[Column]], object]


def slice_of(batches: Sequence[Column], share: float, place: float = 0) -> list[Column]:
    """About that share of the records, or pairs, from the start (0) to the end (1).

    The longer of two batches fills the lanes, so it keeps enough to do so.
    """
    sliced, fewest = list(batches), _FEWEST_RECORDS
    for side in sorted(range(len(batches)), key=lambda side: (-len(batches[side]), -side)):
        whole = len(batches[side])
        wanted = max(fewest, math.ceil(whole * share))
        size = whole if 2 * wanted > whole else wanted
        start = int((whole - size) * place)
        sliced[side], share, fewest = batches[side][start : start + size], share * whole / size, 1
    return sliced


def _timed(run: Run, records: Sequence[Column]) -> float:
    started = time.thread_time()
    run(records)
    return max(time.thread_time() - started, 1e-9)


class Trial:
    def __init__(self, batches: Sequence[Column], seconds: float) -> None:
        """`seconds` is what the whole is expected to take."""
        share = _SLICE_SECONDS / seconds
        self.slices = [slice_of(batches, share, k / (_ROUNDS - 1)) for k in range(_ROUNDS)]
        self.seconds = seconds
        self.slice_seconds = seconds * records_in(self.slices[0]) / records_in(batches)

    def hopeless_speedup(self, in_turn: Run) -> float | None:
        """Scalar code can be a hundred times slower, which a few records are enough to show."""
        whole, best = self.slices[0], 0.0
        side = max(range(len(whole)), key=lambda side: len(whole[side]))
        for first in 0, min(_GLIMPSED, len(whole[side])) // 2:  # one may meet a costly record
            few = [*whole[:side], whole[side][first::_GLIMPSED], *whole[side + 1 :]]
            seconds = _timed(in_turn, few)
            best = max(best, self.slice_seconds / seconds * records_in(few) / records_in(whole))
            if best >= _HOPELESS or seconds < _SLICE_SECONDS:
                return None
        return best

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
