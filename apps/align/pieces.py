"""Cuts very long sequences into overlapping pieces, so that even one pair fills the lanes.

A local alignment that scores above zero has only so many gaps, as has a fitted one that beats
leaving the whole query out. So it lies wholly within one piece, if the pieces overlap by its
greatest possible span, and the best piece has the exact score.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import streamlang as sl

from ..formats.letters import Joined
from .kernels import Scoring

# Pieces come in multiples of this, which is the lanes of two nodes.
_GROUP, _MOST = 64, 1024
_STEPS_PER_OVERLAP = 16
# Below either of these, tracing a whole target takes less time than finding its best piece.
_LONG_TARGET, _MANY_CELLS = 1 << 12, 1 << 21
_QUERIES_AT_ONCE = 1 << 12


class Pieces(NamedTuple):
    """`cut` numbers the sequences that were cut, and `firsts` the first piece of each.

    Each piece starts `step` letters after the one before.
    """

    cut: NDArray[np.intp]
    firsts: NDArray[np.intp]
    letters: sl.Ragged
    step: int


def pieces_of(
    sequences: sl.Ragged, others: sl.Ragged, scoring: Scoring, mode: str
) -> Pieces | None:
    """Pieces of those `sequences` that would hold up the lanes, when aligned with `others`."""
    cheapest, other = min(scoring.gap_open, scoring.gap_extend), int(others.lengths.max(initial=0))
    if not cheapest or not other:
        return None
    lowest = 0 if mode == "local" else -scoring.gap_open - (other - 1) * scoring.gap_extend
    span = other + (other * max(scoring.best_match, 0) - lowest) // cheapest
    total = int(sequences.lengths.sum())
    count = min(max(total // (_STEPS_PER_OVERLAP * span) // _GROUP, 1) * _GROUP, _MOST)
    step = max(-(-total // count), span)
    cut = np.flatnonzero(sequences.lengths > 2 * (step + span))
    if not len(cut):
        return None
    starts = [range(0, length - span, step) for length in sequences.lengths[cut].tolist()]
    wholes = zip(sequences[cut], starts, strict=True)
    pieces = [whole[k : k + step + span] for whole, own in wholes for k in own]
    letters = sl.Ragged(np.concatenate(pieces), list(map(len, pieces)))
    return Pieces(cut, np.cumsum([0, *map(len, starts[:-1])]), letters, step)


def best_pieces(
    queries: sl.Ragged,
    targets: sl.Ragged,
    scoring: Scoring,
    mode: str,
    table: Callable[[sl.Ragged, sl.Ragged], NDArray[np.int64]],
) -> tuple[sl.Ragged, NDArray[np.int32]]:
    """Each pair's target, cut down to its first best piece if it is long, and the letters skipped.

    That piece holds all the best alignments that end first, so it is traced as the whole would be.
    """
    pairs_of = defaultdict(list)
    for pair in np.flatnonzero(targets.lengths > _LONG_TARGET).tolist():
        pairs_of[targets[pair].ctypes.data].append(pair)
    skipped, cut = np.zeros(len(targets), np.int32), dict[int, NDArray[np.uint8]]()
    for pairs in pairs_of.values():
        for start in range(0, len(pairs), _QUERIES_AT_ONCE):
            some = np.array(pairs[start : start + _QUERIES_AT_ONCE])
            own, target = queries[some], targets[some[:1]]
            is_large = int(own.lengths.sum()) * int(target.lengths[0]) > _MANY_CELLS
            if is_large and (pieces := pieces_of(target, own, scoring, mode)):
                best = table(own, pieces.letters).argmax(axis=1)
                skipped[some] = best * pieces.step
                cut.update(zip(some.tolist(), pieces.letters[best], strict=True))
    if not cut:
        return targets, skipped
    kept = (cut.get(pair, whole) for pair, whole in enumerate(targets))
    letters, which = distinct(kept)
    return letters[which], skipped


def distinct(sequences: Iterable[NDArray[np.uint8]]) -> tuple[Joined, NDArray[np.intp]]:
    """The different sequences, and which of them each is. A long one may be in many pairs."""
    numbers: dict[bytes, int] = {}
    which = [numbers.setdefault(x.tobytes(), len(numbers)) for x in sequences]
    return Joined.of_bytes(list(numbers)), np.array(which, np.intp)
