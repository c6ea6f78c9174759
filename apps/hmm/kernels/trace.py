"""The second stage: the exact Viterbi score and its path, with HMMER2's choices among ties.

The table is filled in strips of rows, and only the last strip's moves are kept. The way back
fills each earlier strip again from the state saved at its top, so memory stays small.
"""

import math

import streamlang as sl

from . import records
from .records import DD, DM, ENTRY, EXIT, II, IM, MD, MI, MM, NEVER, Flanks, Model, Target, Traced

# A cell's moves: whether its match came from B, and which of its states its successors come from.
_BEGUN, _ON_BY_INSERT, _ON_BY_DELETE, _INSERT_GOES_ON, _DELETE_GOES_ON = 1, 2, 4, 8, 16
# A row's moves: the node that E came from, shifted past these.
_B_FROM_J, _J_FROM_E, _C_FROM_E, _ROW_FLAGS = 1, 2, 4, 3
_N, _J, _C, _B, _M, _I = range(6)
_HIGH = 1 << 28

Cells = sl.Array[sl.i32]


@sl.record
class Outer:
    """The states outside the nodes, after a row."""

    n: sl.i32
    j: sl.i32
    c: sl.i32
    taken_off: sl.f64


@sl.record
class Place:
    """Where the way back has come to, in the row that it has yet to leave."""

    state: sl.i32
    node: sl.i32


@sl.kernel
def flanks_for(model: Model, target: Target) -> Flanks:
    f = model.flanks
    move = sl.i32(target.move * model.per_bit - 0.5) if model.is_hmmer3 else 0
    return Flanks(f.nb + move, f.nn, f.ec, f.ej, f.ct + move, f.cc, f.jb + move, f.jj)


@sl.kernel
def loop_score(model: Model, target: Target, row: sl.i32) -> sl.i32:
    """Rounding the loops' sum, not each one, keeps long sequences accurate."""
    loop = target.loop * model.per_bit if model.is_hmmer3 else 0.0
    return sl.i32(math.floor(loop * (row + 1)) - math.floor(loop * row))


@sl.kernel
def fill_row(
    model: Model,
    letter: sl.u8,
    begin: sl.i32,
    onward: Cells,
    inserting: Cells,
    moves: sl.Array[sl.u8],
) -> tuple[sl.i32, sl.i32]:
    """Gives E and its node. `onward` and `inserting` are as in the screen."""
    diagonal = delete = end = NEVER
    end_node = 0
    for k in range(len(model.steps)):
        step = model.steps[k]
        begun = begin + step[ENTRY]
        match = max(begun, diagonal) + model.match[k, letter]
        insert = inserting[k] + model.insert[k, letter]
        by_match, by_insert, by_delete = match + step[MM], insert + step[IM], delete + step[DM]
        opens_insert, keeps_insert = match + step[MI], insert + step[II]
        opens_delete, keeps_delete = match + step[MD], delete + step[DD]
        moves[k] = sl.u8(
            (_BEGUN if begun >= diagonal else 0)
            | (_ON_BY_INSERT if by_insert > by_match else 0)
            | (_ON_BY_DELETE if by_delete > max(by_match, by_insert) else 0)
            | (_INSERT_GOES_ON if keeps_insert > opens_insert else 0)
            | (_DELETE_GOES_ON if keeps_delete > opens_delete else 0)
        )
        diagonal, onward[k] = onward[k], max(by_match, by_insert, by_delete, NEVER)
        inserting[k] = max(opens_insert, keeps_insert, NEVER)
        delete = max(opens_delete, keeps_delete, NEVER)
        end_node = k if match + step[EXIT] >= end else end_node
        end = max(end, match + step[EXIT])
    return end, end_node


@sl.kernel
def finish_row(outer: Outer, e: sl.i32, f: Flanks, looped: sl.i32) -> tuple[Outer, sl.i32]:
    """Gives the row's flags too. `looped` is what each loop scores beyond its transition."""
    n, j, c = max(outer.n + f.nn + looped, NEVER), outer.j + f.jj + looped, outer.c + f.cc + looped
    flags = (_J_FROM_E if e + f.ej > j else 0) | (_C_FROM_E if e + f.ec > c else 0)
    j, c = max(j, e + f.ej, NEVER), max(c, e + f.ec, NEVER)
    return Outer(n, j, c, outer.taken_off), flags | (_B_FROM_J if j + f.jb > n + f.nb else 0)


@sl.kernel
def lowered(outer: Outer, onward: Cells, inserting: Cells) -> Outer:
    """Takes `_HIGH` off every cell, so that no score is too large for 32 bits."""
    for k in range(len(onward)):
        onward[k] = max(onward[k] - _HIGH, NEVER)
        inserting[k] = max(inserting[k] - _HIGH, NEVER)
    n, c = max(outer.n - _HIGH, NEVER), max(outer.c - _HIGH, NEVER)
    return Outer(n, outer.j - _HIGH, c, outer.taken_off + _HIGH)


@sl.kernel
def step_back(place: Place, moves: sl.Array[sl.u8], row_moves: sl.i32) -> tuple[Place, sl.i32]:
    """Crosses one row. Gives the place in the row before, and what the path has for this residue.

    A place in the nodes is still to be resolved: `_M` is whichever state of that node led on to the
    next match, and `_I` whichever led to its insert.
    """
    state, node = place.state, place.node
    if state == _B:
        state = _J if row_moves & _B_FROM_J else _N
    if (state == _J and row_moves & _J_FROM_E) or (state == _C and row_moves & _C_FROM_E):
        state, node = _M, row_moves >> _ROW_FLAGS
    elif state == _I:
        state = _I if moves[node] & _INSERT_GOES_ON else _M
    elif state == _M and moves[node] & _ON_BY_DELETE:
        node -= 1
        while moves[node] & _DELETE_GOES_ON:
            node -= 1
    elif state == _M and moves[node] & _ON_BY_INSERT:
        state = _I
    if state == _I:
        return Place(_I, node), node << 2 | records.INSERT
    if state != _M:
        return Place(state, 0), records.OUTSIDE
    if moves[node] & _BEGUN:
        return Place(_B, 0), node << 2 | records.FIRST_MATCH
    return Place(_M, node - 1), node << 2 | records.MATCH


@sl.kernel
def follow(model: Model, target: Target, height: sl.i32, ends: sl.Array[sl.i64]) -> Traced:
    """`height` is the most rows in a strip. `ends` has each row's E, if those are known."""
    letters, nodes, f = target.letters, len(model.steps), flanks_for(model, target)
    null = target.null if model.is_hmmer3 else 0.0
    last = (len(letters) - 1) // height
    onward, inserting = sl.scratch(sl.i32, nodes), sl.scratch(sl.i32, nodes)
    saved_cells, saved = sl.scratch(sl.i32, last + 1, 2, nodes), sl.scratch(Outer, last + 1)
    for k in range(nodes):
        saved_cells[0, 0, k] = saved_cells[0, 1, k] = NEVER
    saved[0] = Outer(0, NEVER, NEVER, 0.0)
    moves = sl.scratch(sl.u8, min(height, len(letters)), nodes)
    row_moves, found = sl.scratch(sl.i32, len(moves)), sl.scratch(sl.i32, 2 * len(letters))
    bits, place, first = -math.inf, Place(_C, 0), len(found)

    for visit in range(2 * last + 1):  # down the strips, and up again
        strip = min(visit, 2 * last - visit)
        top, outer = strip * height, saved[strip]
        rows = min(height, len(letters) - top)
        for k in range(nodes):
            onward[k], inserting[k] = saved_cells[strip, 0, k], saved_cells[strip, 1, k]
        for row in range(rows):
            begin = max(outer.n + f.nb, outer.j + f.jb, NEVER)
            e, node = fill_row(model, letters[top + row], begin, onward, inserting, moves[row])
            if len(ends):
                e = sl.i32(max(ends[top + row] - sl.i64(outer.taken_off), NEVER))
            outer, flags = finish_row(outer, e, f, loop_score(model, target, top + row))
            row_moves[row] = node << _ROW_FLAGS | flags
            if outer.j > _HIGH:
                outer = lowered(outer, onward, inserting)
        if visit < last:
            for k in range(nodes):
                saved_cells[visit + 1, 0, k], saved_cells[visit + 1, 1, k] = onward[k], inserting[k]
            saved[visit + 1] = outer
            continue
        if visit == last and outer.c + f.ct > NEVER // 2:
            bits = (outer.taken_off + outer.c + f.ct) / model.per_bit - null
        if bits < model.least_bits or bits == -math.inf:
            break
        for row in reversed(range(rows)):
            place, step = step_back(place, moves[row], row_moves[row])
            if step != records.OUTSIDE:
                first -= 1
                found[first] = step
            if step & 3 == records.FIRST_MATCH:
                first -= 1
                found[first] = ~(top + row)
    return Traced(bits, found[first:])


@sl.kernel
def trace(model: Model, target: Target, height: sl.i32) -> Traced:
    return follow(model, target, height, sl.scratch(sl.i64, 0))
