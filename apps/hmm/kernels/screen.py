"""The first stage: an upper bound on the Viterbi score, in saturating 16-bit cells.

Saturating at the bottom only raises a cell, and a pair that comes near the top passes. So no pair
whose exact score reaches the threshold is lost.
"""

import math

import streamlang as sl

from .records import (
    BOUND_DD,
    BOUND_ENTRY,
    BOUND_EXIT,
    BOUND_II,
    BOUND_LETTERS,
    BOUND_MD,
    BOUND_MI,
    BOUND_TOP,
    Model,
    Target,
)

_FLOOR = -(1 << 15)
_FRACTION = 16  # the bits after the point with which a loop's score is kept


@sl.kernel
def rounded_up(bits: sl.f64, per_bit: sl.f64) -> sl.i16:
    """One unit is added for the run of loops before this move, which may have lost almost that."""
    return sl.i16(math.ceil(bits * per_bit) + 1)


@sl.kernel
def upper_bound(model: Model, target: Target) -> sl.f64:
    bound, nodes = model.bound, len(model.bound.steps)
    move, loop, null = 0.0, bound.loop, 0.0
    if model.is_hmmer3:
        move, loop, null = target.move, target.loop, target.null
    again = rounded_up(bound.again + move, bound.per_bit)
    fine_loop = sl.i32(math.ceil(loop * bound.per_bit * (1 << _FRACTION)))

    # From each node of the row before: the best way on to the next match, and to its own insert.
    onward, inserting = sl.scratch(sl.i16, nodes), sl.scratch(sl.i16, nodes)
    for k in range(nodes):
        onward[k] = inserting[k] = _FLOOR
    begin = peak = rounded_up(bound.start + move, bound.per_bit)
    done, owed = sl.i16(_FLOOR), 0
    for code in target.letters:
        letter = min(code, BOUND_LETTERS - 1)
        inserted = bound.insert[letter]
        diagonal = delete = end = sl.i16(_FLOOR)
        for k in range(nodes):
            step = bound.steps[k]
            entered = max(diagonal, sl.add_sat(begin, step[BOUND_ENTRY]))
            match = sl.add_sat(entered, bound.match[k, letter])
            insert = sl.add_sat(inserting[k], inserted)
            best = max(match, insert, delete)
            diagonal, onward[k] = onward[k], best
            inserting[k] = max(
                sl.add_sat(match, step[BOUND_MI]), sl.add_sat(insert, step[BOUND_II])
            )
            delete = max(sl.add_sat(match, step[BOUND_MD]), sl.add_sat(delete, step[BOUND_DD]))
            end = max(end, sl.add_sat(match, step[BOUND_EXIT]))
            peak = max(peak, best)
        owed = (owed & ((1 << _FRACTION) - 1)) + fine_loop
        looped = sl.i16(owed >> _FRACTION)
        begin = max(sl.add_sat(begin, looped), sl.add_sat(end, again))
        done = max(sl.add_sat(done, looped), end)
        peak = max(peak, begin, done)
    bits = (sl.f64(done) + 1) / bound.per_bit + bound.end + move - null
    return bits if peak < BOUND_TOP else math.inf


# The exact stage rounds HMMER3's flanks to a fraction of this, for each domain.
_SLACK = 0.01


@sl.kernel
def screen(model: Model, target: Target) -> bool:
    return upper_bound(model, target) + _SLACK >= model.least_bits
