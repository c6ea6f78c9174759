"""The schedules of a table, written as kernels round the small ones of `tables.py`.

Each counts what it does. A *step* is one round of cells that do not depend on one another, and
*work* is evaluations of a cell, one for its constant part and one for each unknown. A *coefficient
cell* holds one unknown's coefficients in one cell.
"""

# The types in these kernels are known only when a table is compiled.
# mypy: disable-error-code="valid-type, call-overload, no-any-return"

import math
from typing import TYPE_CHECKING, Any

from ..ir import types
from ..lang.intrinsics import parallel, scratch
from ..runtime.counts import METHODS
from .generated import multiply_add, template

if TYPE_CHECKING:
    from streamlang import f64, i32, i64

    from .tables import TableForm
else:
    i32, i64, f64 = types.I32, types.I64, types.F64

Cost = tuple[i64, i64, i64]  # steps, work, and the most coefficient cells held at once
Bounds = tuple[i64, i64]  # the paper's steps and coefficient cells


def solver(form: "TableForm", method: str) -> Any:
    """(height, width, first state, given) -> the table's result, and its `Counts`."""
    State, Given, every_row = form.State, form.Given, form.table.every_row
    Result: Any = types.Array(State, 1) if every_row else State
    plainly, number = _sequential(form), METHODS.index(method)
    schedule = _SCHEDULES[method](form)

    @template
    def solve(
        height: i32, width: i32, state: State, given: Given
    ) -> tuple[Result, i64, i64, Cost, Bounds]:
        states = scratch(State, height + 1 if every_row else 0)
        if method == "sequential" or height == 0 or width == 0:
            last, cost, bounds = plainly(height, width, state, states, given)
        else:
            last, cost, bounds = schedule(height, width, state, states, given)
        return states[1:] if every_row else last, number, i64(height) * width, cost, bounds

    return solve


def _boundary(form: "TableForm") -> Any:
    Vector, number, zero = form.Vector, form.algebra.type, form.algebra.zero_number
    state_size, down = form.state_size, form.down

    @template
    def blank_boundary(width: i32) -> Vector:
        boundary = scratch(number, state_size + down * width)
        for k in range(len(boundary)):
            boundary[k] = zero
        return boundary

    return blank_boundary


def _row_by_row(form: "TableForm") -> Any:
    """Rows `top` to `top + height`, from the cells of `boundary` and into them.

    `states` gets the state after each row, from its second place on, unless it is empty.
    """
    State, Vector, Given = form.State, form.Vector, form.Given
    States: Any = types.Array(State, 1)
    step, finish, no_front = form.step(), form.finish(), form.no_front()
    get_front, put_front = form.get_front(), form.put_front()

    @template
    def row_by_row(
        boundary: Vector,
        state: State,
        states: States,
        rows: tuple[i32, i32],
        width: i32,
        given: Given,
        affine: bool,
    ) -> tuple[State, Cost]:
        (top, height), work = rows, i64(0)
        for i in range(height):
            left = no_front()
            for j in range(width):
                left = step(get_front(boundary, j), left, state, top + i, j, given, affine)
                put_front(boundary, j, left)
            state = finish(state, left, top + i, given, affine)
            work += width
            if len(states):
                states[i + 1] = state
        return state, (work, work, 0)

    return row_by_row


def _wavefront(form: "TableForm", unknowns: int) -> Any:
    """As `_row_by_row`, an anti-diagonal at a time, which lies along the table's shorter side.

    A row starts before the state that it needs is known, and so opens `unknowns` unknowns. They are
    absorbed when the row before it ends. Slot 0 of a cell is its constant part, and the other slots
    are the coefficients of its open unknowns, oldest first.

    Only without unknowns does `boundary` get the last row. Cells then read any state that they need
    from `states`, which must hold it already.
    """
    State, Front, Vector, Given = form.State, form.Front, form.Vector, form.Given
    States: Any = types.Array(State, 1)
    step, finish, no_front = form.step(), form.finish(), form.no_front()
    get_front, put_front, require_room = form.get_front(), form.put_front(), form.require_room()
    unknown, absorb, front_bytes = form.unknown(), form.absorb(), form.front_bytes
    is_replay = bool(form.fed) and not unknowns

    @template
    def wavefront(
        boundary: Vector,
        state: State,
        states: States,
        rows: tuple[i32, i32],
        width: i32,
        given: Given,
        affine: bool,
    ) -> tuple[State, Cost]:
        top, height = rows
        span = min(height, width)
        if unknowns:
            require_room(2 * f64(span) * (span + 2) * unknowns * front_bytes)
        fronts = scratch(Front, 2, 1 + unknowns * span, span + 2)
        steps = work = most = i64(0)
        absorbed = 0
        for t in range(height + width - 1):
            old, new = fronts[t & 1], fronts[~t & 1]
            # Column `low + p` is at place `p + 1`, and was at place `p + 1 + moved`.
            low, known = max(t - height + 1, 0), max(t - width + 1, 0)
            count, moved, held = min(t, width - 1) - low + 1, min(low, 1), i64(0)
            if t < width:
                old[0, count + moved] = get_front(boundary, t)
            for p in parallel(count):
                i, j = t - low - p, low + p
                own = states[i] if is_replay else state if i == known else unknown(-1)
                above, left = old[0, p + moved + 1], old[0, p + moved]
                new[0, p + 1] = step(
                    above, left if j else no_front(), own, top + i, j, given, affine
                )
                slots = (i - known) * unknowns
                for slot in range(1, slots + 1 if unknowns else 0):
                    before, k = old[slot + absorbed], slot - 1 - (slots - unknowns)
                    above, left = before[p + moved + 1], before[p + moved]
                    above, left = above if k < 0 else no_front(), left if j else no_front()
                    new[slot, p + 1] = step(above, left, unknown(k), top + i, j, given, False)
                held += slots
            steps, work = steps + 1, work + count + held
            if t >= height - 1 and not unknowns:
                put_front(boundary, low, new[0, 1])
            if t >= width - 1:
                state = finish(state, new[0, count], top + known, given, affine)
                if len(states):
                    states[known + 1] = state
                for k in range(unknowns):
                    for p in parallel(count - 1):
                        new[0, p + 1] = absorb(new[0, p + 1], new[k + 1, p + 1], state, k)
                absorbed, held = unknowns, held - unknowns * (count - 1)
            most = max(most, held)
        return state, (steps, work, most)

    return wavefront


def _sequential(form: "TableForm") -> Any:
    State, Given = form.State, form.Given
    States: Any = types.Array(State, 1)
    blank_boundary, fill = _boundary(form), _row_by_row(form)

    @template
    def sequential(
        height: i32, width: i32, state: State, states: States, given: Given
    ) -> tuple[State, Cost, Bounds]:
        last, cost = fill(blank_boundary(width), state, states, (0, height), width, given, True)
        return last, cost, (i64(height) * width, 0)

    return sequential


def _rolling(form: "TableForm") -> Any:
    State, Given = form.State, form.Given
    States: Any = types.Array(State, 1)
    blank_boundary, sweep, fed = _boundary(form), _wavefront(form, form.fed), form.fed

    @template
    def rolling(
        height: i32, width: i32, state: State, states: States, given: Given
    ) -> tuple[State, Cost, Bounds]:
        last, cost = sweep(blank_boundary(width), state, states, (0, height), width, given, True)
        return last, cost, (i64(width) + height, fed * i64(width - 1) * (width - 2) // 2)

    return rolling


def _tiled(form: "TableForm") -> Any:
    """The first pass over a tile finds its rows' states, and the second its last row of cells."""
    State, Given, fed, most_rows = form.State, form.Given, form.fed, form.table.tile
    States: Any = types.Array(State, 1)
    blank_boundary, sweep, replay = _boundary(form), _wavefront(form, fed), _wavefront(form, 0)

    @template
    def tiled(
        height: i32, width: i32, state: State, states: States, given: Given
    ) -> tuple[State, Cost, Bounds]:
        boundary, tile = blank_boundary(width), min(most_rows, height)
        own = scratch(State, tile + 1)
        steps = work = most = i64(0)
        tiles = (height - 1) // tile + 1
        for number in range(tiles):
            own[0], top = state, number * tile
            rows = top, min(tile, height - top)
            state, cost = sweep(boundary, state, own, rows, width, given, True)
            steps, work, most = steps + cost[0], work + cost[1], max(most, cost[2])
            if fed and number < tiles - 1:
                cost = replay(boundary, own[0], own, rows, width, given, True)[1]
                steps, work = steps + cost[0], work + cost[1]
            for i in range(1, rows[1] + 1 if len(states) else 0):
                states[top + i] = own[i]
        bounds = 2 * (i64(width) + tile) * tiles, fed * i64(tile - 1) * (tile - 2) // 2
        return state, (steps, work, most), bounds

    return tiled


def _partitioned(form: "TableForm") -> Any:
    """The first part has a known boundary. It takes the odd rows, so that the others are alike."""
    State, Given, number = form.State, form.Given, form.algebra.type
    States: Any = types.Array(State, 1)
    blank_boundary, require_room = _boundary(form), form.require_room()
    fill = _row_by_row(form) if form.fed else _wavefront(form, 0)
    get_state, put_state, one = form.get_state(), form.put_state(), form.algebra.one_number
    accumulate, asked, memory = multiply_add(form.algebra), form.table.parts or 0, form.table.memory

    @template
    def partitioned(
        height: i32, width: i32, state: State, states: States, given: Given
    ) -> tuple[State, Cost, Bounds]:
        boundary = blank_boundary(width)
        size = len(boundary)
        part_bytes = f64(size + 1) * size * number.size
        fitting = min(math.ceil(math.sqrt(height)), 1 + memory // part_bytes)
        parts = min(asked, height) if asked else i32(fitting)
        each = (height - 1) // parts + 1
        later = (height - 1) // each
        first = height - later * each
        require_room(later * part_bytes)
        state, (steps, work, _) = fill(boundary, state, states, (0, first), width, given, True)
        put_state(boundary, state)

        # Slot `size` of a part is its constant part.
        coefficients, held = scratch(number, later, size + 1, size), i64(0)
        for part in parallel(later):
            for slot in parallel(size + 1):
                own, rows = blank_boundary(width), (first + part * each, each)
                if slot < size:
                    own[slot] = one
                last, cost = fill(own, get_state(own), states[:0], rows, width, given, slot == size)
                put_state(own, last)
                for k in range(size):
                    coefficients[part, slot, k] = own[k]
                steps = max(steps, cost[0])
                work += cost[1]
                held += width if slot < size else 0

        known = scratch(number, later + 1, size)
        for k in range(size):
            known[0, k] = boundary[k]
        for part in range(later):
            for k in parallel(size):
                total = coefficients[part, size, k]
                for slot in range(size):
                    total = accumulate(total, coefficients[part, slot, k], known[part, slot])
                known[part + 1, k] = total
            steps, work = steps + 1, work + i64(size) * width
        state, again = get_state(known[later]), i64(0)

        for part in parallel(later if len(states) else 0):
            top, own = first + part * each, known[part]
            cost = fill(own, get_state(own), states[top:], (top, each), width, given, True)[1]
            again = max(again, cost[0])
            work += cost[1]
        bounds = i64(each) + parts + width, i64(parts) * width * width
        return state, (steps + again, work, held), bounds

    return partitioned


_SCHEDULES = {
    "sequential": _sequential,
    "partitioned": _partitioned,
    "rolling": _rolling,
    "tiled": _tiled,
}
