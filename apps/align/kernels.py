"""The score of one pair, by Gotoh's recurrence, in cells of a chosen width.

The table is filled a target letter at a time. For each query letter, `scores` holds the best
alignment that ends there, and `gaps` the best that goes on with a gap in the query.
The `profile` holds the score of each of the matrix's `letters` against that target letter.
"""

from collections.abc import Callable

import numpy as np

import streamlang as sl

Letters = sl.Array[sl.u8]
# What a kernel returns when its cells are too narrow for the pair.
TOO_NARROW = -(2**63)


@sl.record
class Scoring:
    matrix: sl.Matrix[sl.i8]
    best_match: sl.i32
    gap_open: sl.i32
    gap_extend: sl.i32


Scorer = Callable[[Letters, Letters, Scoring], int]


@sl.kernel
def gap_cost(length: sl.i32, scoring: Scoring) -> sl.i64:
    return scoring.gap_open + sl.i64(length - 1) * scoring.gap_extend if length else 0


def local_scorer(cell: type[int], letters: int) -> Scorer:
    """Narrow cells hold a score plus their least value, so saturating is the floor at zero.

    In plain `i32` this is about as quick, but only once `native` has tuned it, and only for scores
    under 120. Short jobs and other backends are not tuned, and would take four times as long.
    """
    limits = np.iinfo(cell)
    saturates, full = limits.bits <= 16, limits.max
    zero = limits.min if saturates else 0

    @sl.kernel
    def local_score(query: Letters, target: Letters, scoring: Scoring) -> sl.i64:
        largest_step = max(scoring.gap_open, scoring.gap_extend)
        if largest_step > sl.i64(full):
            return TOO_NARROW
        gap_open, gap_extend = cell(scoring.gap_open), cell(scoring.gap_extend)
        scores, gaps = sl.scratch(cell, len(query)), sl.scratch(cell, len(query))
        for i in range(len(query)):
            scores[i] = gaps[i] = zero
        best = cell(zero)
        for letter in target:
            profile = sl.scratch(cell, letters)
            for row in range(letters):
                profile[row] = scoring.matrix[row, letter]
            diagonal = gap_above = cell(zero)
            for i in range(len(query)):
                if saturates:
                    score = max(sl.add_sat(diagonal, profile[query[i]]), gaps[i], gap_above)
                    opened = sl.sub_sat(score, gap_open)
                    gaps[i] = max(sl.sub_sat(gaps[i], gap_extend), opened)
                    gap_above = max(sl.sub_sat(gap_above, gap_extend), opened)
                else:
                    score = max(diagonal + profile[query[i]], 0, gaps[i], gap_above)
                    gaps[i] = max(gaps[i] - gap_extend, score - gap_open)
                    gap_above = max(gap_above - gap_extend, score - gap_open)
                diagonal, scores[i] = scores[i], score
                best = max(best, score)
        return TOO_NARROW if best > (full - 1 if saturates else full - 128) else sl.i64(best) - zero

    return local_score


def global_scorer(cell: type[int], letters: int, whole_query: bool, whole_target: bool) -> Scorer:
    """The ends of a sequence are free, unless it is to be aligned whole.

    These scores have no floor, so whether they fit is settled beforehand, from the lengths.
    """
    full = np.iinfo(cell).max

    @sl.kernel
    def global_score(query: Letters, target: Letters, scoring: Scoring) -> sl.i64:
        shorter = min(len(query), len(target))
        all_gaps = gap_cost(len(query) if whole_query else 0, scoring)
        all_gaps += gap_cost(len(target) if whole_target else 0, scoring)
        if shorter == 0:
            return -all_gaps
        lowest = max(all_gaps, gap_cost(shorter, scoring))
        margin = scoring.gap_open + scoring.gap_extend + 128
        if max(lowest + margin, sl.i64(shorter) * scoring.best_match) > full:
            return TOO_NARROW
        gap_open, gap_extend = cell(scoring.gap_open), cell(scoring.gap_extend)
        scores, gaps = sl.scratch(cell, len(query)), sl.scratch(cell, len(query))
        for i in range(len(query)):
            scores[i] = cell(-gap_cost(i + 1, scoring)) if whole_query else 0
            gaps[i] = scores[i] - gap_open
        best = cell(-full)
        for j in range(len(target)):
            profile = sl.scratch(cell, letters)
            for row in range(letters):
                profile[row] = scoring.matrix[row, target[j]]
            diagonal = cell(-gap_cost(j, scoring) if whole_target else 0)
            score = cell(-gap_cost(j + 1, scoring) if whole_target else 0)
            gap_above = score - gap_open
            for i in range(len(query)):
                score = max(diagonal + profile[query[i]], gaps[i], gap_above)
                gaps[i] = max(gaps[i] - gap_extend, score - gap_open)
                gap_above = max(gap_above - gap_extend, score - gap_open)
                diagonal, scores[i] = scores[i], score
            best = score if whole_target else max(best, score)
        if not whole_query:
            for score in scores:
                best = max(best, score)
        return cell(best)

    return global_score
