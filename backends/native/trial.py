"""Times two mappings on a few pieces of a batch, where the compiler cannot tell which is better.

Gathers, scatters and yields go lane by lane. Whether the lanes still pay then depends on the
caches and on how well the data's branches are predicted.
"""

import math
import time
from collections.abc import Callable

from streamlang.runtime.columns import Column, weight_of

_SMALLEST_WEIGHT = 1 << 18  # in records and elements: less does not repay a second compile
_PIECES, _LARGEST_PIECE, _ROUNDS = 16, 1 << 16, 2
_CLEARLY = 0.95
_MOST_WEIGHED = 1 << 12


def size_class(batch: Column, lanes: int) -> int | None:
    """A number shared by batches of like records, or None if this one is too small to try."""
    stride = len(batch) // _MOST_WEIGHED + 1
    weight = stride * weight_of(batch[::stride])
    if weight < _SMALLEST_WEIGHT or len(batch) < 2 * lanes:
        return None
    return (weight // len(batch)).bit_length()


def second_is_quicker(batch: Column, lanes: int, *runs: Callable[[Column], object]) -> bool:
    """Each run gets pieces of its own, so that neither finds the other's data in the cache."""
    size = lanes * math.ceil(min(len(batch) / _PIECES, _LARGEST_PIECE) / lanes)
    best = [math.inf, math.inf]
    for turn, start in enumerate(range(0, len(batch) - size + 1, size)[: 2 * _ROUNDS]):
        piece, started = batch[start : start + size], time.thread_time()
        runs[turn % 2](piece)
        best[turn % 2] = min(best[turn % 2], (time.thread_time() - started) / weight_of(piece))
    return best[1] < _CLEARLY * best[0]
