"""Fills Zuker's two matrices, a diagonal at a time. The cells of a diagonal are independent.

Row d of a matrix is a diagonal, and its column i stands for the bases from i to i + d:

- `paired` is their least energy when the first and the last pair with each other;
- `multi` is their least energy as a part of a multiloop, with at least one branch.

Every read is at a fixed distance from i. So it is contiguous both when the lanes hold
neighbouring cells and when they hold different sequences.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import streamlang as sl

from ..energies.model import LARGEST_INTERIOR, SHORTEST_SPAN, SMALL_LOOPS, Model
from .cells import Cells
from .constraints import Rules, may_pair, no_rules, reward
from .loops import (
    Bytes,
    bases_of,
    canonical_end,
    end_of,
    hairpin_size,
    small_loop,
    special_hairpin,
    wide,
)

if TYPE_CHECKING:
    Cell = int  # a type checker cannot follow the choice of width below

# So that the rows in use at one time stay in the cache. It saves a fifth at 6,000 bases.
CUTS_AT_ONCE = 256
# What only nearby diagonals need is kept in rings, whose rows are used again and again.
RING = LARGEST_INTERIOR + 3
BULGE, ONE_SIDED, INTERIOR = range(3)  # the kinds of large loop

_LEFT, _RIGHT = zip(*SMALL_LOOPS, strict=True)


def fill_kernel(cells: Cells, constrained: bool = False) -> Callable[..., Any]:
    """If `constrained`, the kernel takes a length, bases and their rules in place of letters."""
    if not TYPE_CHECKING:
        Cell = cells.type
    infinite, ceiling, saturates = cells.infinite, cells.ceiling, cells.bits == 16
    # Cutting a cell in two reads much of `multi`, so one pass does it for this many diagonals.
    # Wide cells are for long sequences, whose matrices are far from the processor.
    tile = 8 if saturates else 16
    short_ring = 2 * tile

    @sl.kernel
    def add(a: Cell, b: Cell) -> Cell:
        return sl.add_sat(a, b) if saturates else a + b

    @sl.kernel
    def term(energy: sl.i16) -> Cell:
        return energy if saturates else wide(energy)

    @sl.kernel
    def plus(cell: Cell, energy: sl.i16) -> Cell:
        return add(cell, term(energy))

    @sl.kernel
    def settled(cell: Cell) -> Cell:
        """Makes a worn-down infinity whole again: see `cells.py`."""
        return cell if cell < ceiling else infinite

    @sl.kernel(unroll=4)
    def split_ahead(multi: sl.Matrix[Cell], splits: sl.Matrix[Cell], known: sl.i32) -> None:
        """The best ways to cut the cells of the next `tile` diagonals into two known parts."""
        for start in range(tile - 1, known, CUTS_AT_ONCE):
            for i in sl.parallel(len(multi) - known):
                for d in range(known, known + tile):
                    best = Cell(infinite)
                    for k in range(start, min(start + CUTS_AT_ONCE, known)):
                        best = min(best, add(multi[k, i], multi[d - k - 1, i + k + 1]))
                    earlier = splits[d % short_ring, i]
                    splits[d % short_ring, i] = min(best, earlier if start >= tile else infinite)

    @sl.kernel
    def split_near_an_end(multi: sl.Matrix[Cell], d: sl.i32, i: sl.i32) -> Cell:
        """The cuts that `split_ahead` leaves out, as their longer part may not be known in time."""
        best = Cell(infinite)
        for k in range(SHORTEST_SPAN, min(tile - 1, d - SHORTEST_SPAN)):
            best = min(best, add(multi[k, i], multi[d - k - 1, i + k + 1]))
            best = min(best, add(multi[d - k - 1, i], multi[k, i + d - k]))
        return best

    # The model's tables have lengths that the compiler cannot know: checks cost 4% at 120 bases.
    @sl.kernel(checked=False)
    def large_loops(
        model: Model,
        inside: sl.Tensor[Cell],
        cores: sl.Matrix[Cell],
        d: sl.i32,
        i: sl.i32,
        end: sl.u8,
    ) -> Cell:
        """The best bulge or interior loop that is not one of the small ones.

        `inside` has the energy of each pair with its own end of each kind of loop. For each size,
        `cores` keeps the best such pair, with its asymmetry, of those that leave two bases or more
        on both sides. One more base on each side changes no asymmetry, so only two pairs are new
        since the cell with the same middle two diagonals ago (Lyngso, Zuker and Pedersen, 1999).
        """
        bulge = one_sided = interior = Cell(infinite)
        largest, middle = min(LARGEST_INTERIOR, d - 2 - SHORTEST_SPAN), i + d // 2
        row = (d - 2 - largest) % RING
        for size in range(largest, 1, -1):
            near, far = i + 1, i + 1 + size
            pair = min(inside[row, BULGE, near], inside[row, BULGE, far])
            bulge = min(bulge, plus(pair, model.bulge[size]))
            pair = min(inside[row, ONE_SIDED, near + 1], inside[row, ONE_SIDED, far - 1])
            one_sided = min(one_sided, plus(pair, model.one_sided[size]))
            pair = min(inside[row, INTERIOR, near + 2], inside[row, INTERIOR, far - 2])
            core = min(cores[size - 2, middle], plus(pair, model.asymmetry[size]))
            cores[size, middle] = core
            interior = min(interior, plus(core, model.interior[size]))
            row = row + 1 if row + 1 < RING else 0
        return min(
            plus(bulge, model.bulge_end[end]),
            plus(one_sided, model.one_sided_end[end]),
            plus(interior, model.interior_end[end]),
        )

    @sl.kernel
    def ends_of(
        model: Model, bases: Bytes, rules: Rules, i: sl.i32, j: sl.i32
    ) -> tuple[sl.u8, sl.u8]:
        """Those of the loops inside and outside a pair."""
        if not constrained:
            return canonical_end(bases, i, j), canonical_end(bases, j, i)
        allowed = may_pair(bases, rules, i, j, model.lonely_pairs)
        return end_of(bases, i, j) if allowed else 0, end_of(bases, j, i) if allowed else 0

    # Checks on the ends that index the model's tables cost another 2.5%.
    @sl.kernel(checked=False, inline=True)
    def matrices(
        n: sl.i32, bases: Bytes, rules: Rules, model: Model
    ) -> tuple[sl.Matrix[Cell], sl.Matrix[Cell]]:
        """A planner can follow `n` from the input, but not the length of what a call gives."""
        paired, multi = sl.scratch(Cell, n, n), sl.scratch(Cell, n, n)
        inside, cores = sl.scratch(Cell, RING, 3, n), sl.scratch(Cell, 2, LARGEST_INTERIOR + 1, n)
        splits, ends = sl.scratch(Cell, short_ring, n), sl.scratch(sl.u8, short_ring, n)
        stacked = sl.scratch(Cell, short_ring, n)  # as `paired`, given that a pair stacks outside
        for d in range(min(SHORTEST_SPAN, n)):
            for i in sl.parallel(n):
                paired[d, i] = multi[d, i] = splits[d, i] = stacked[d, i] = infinite
                cores[d % 2, d // 2, i] = infinite

        for known in range(0, n, tile):
            split_ahead(multi, splits, known)
            for d in range(max(known, SHORTEST_SPAN), min(known + tile, n)):
                hairpin_cost = term(hairpin_size(model, d - 1))
                now, before = d % short_ring, (d - 2) % short_ring
                for i in sl.parallel(n - d):
                    # The pair closes a hairpin, a loop round one other pair, or a multiloop.
                    end, outer_end = ends_of(model, bases, rules, i, i + d)
                    best = plus(hairpin_cost, model.hairpin_end[sl.i32(d > SHORTEST_SPAN), end])
                    is_special, special = special_hairpin(model, bases, i, d)
                    best = term(special) if is_special and (end != 0 or not constrained) else best
                    for shape in range(len(SMALL_LOOPS)):
                        span, p = d - 2 - _LEFT[shape] - _RIGHT[shape], i + 1 + _LEFT[shape]
                        if span >= SHORTEST_SPAN:
                            loop = small_loop(model, shape, end, ends[span % short_ring, p])
                            best = min(best, plus(paired[span, p], loop))
                    best = min(best, large_loops(model, inside, cores[d % 2], d, i, end))
                    closed = plus(splits[before, i + 1], model.multi_closing)
                    gain = Cell(reward(rules, i, i + d) if constrained else 0)
                    best = settled(min(best, plus(closed, model.branch_end[end])) - gain)

                    if not model.lonely_pairs:  # then a stem's first pair must stack on a second
                        stack = small_loop(model, 0, end, ends[before, i + 1])
                        unstacked, best = best, settled(plus(stacked[before, i + 1], stack) - gain)
                        stacked[now, i] = min(best, unstacked)

                    # The pair as the loops outside it will see it.
                    paired[d, i], ends[now, i] = best, outer_end
                    inside[d % RING, BULGE, i] = plus(best, model.bulge_end[outer_end])
                    inside[d % RING, ONE_SIDED, i] = plus(best, model.one_sided_end[outer_end])
                    inside[d % RING, INTERIOR, i] = plus(best, model.interior_end[outer_end])

                    shorter = plus(min(multi[d - 1, i], multi[d - 1, i + 1]), model.multi_unpaired)
                    branch = plus(best, model.branch_end[outer_end])
                    ahead = splits[now, i] if d >= tile else infinite
                    split = min(ahead, split_near_an_end(multi, d, i))
                    multi[d, i], splits[now, i] = settled(min(shorter, branch, split)), split
        return paired, multi

    @sl.kernel
    def fill(letters: Bytes, model: Model) -> tuple[Bytes, sl.Matrix[Cell], sl.Matrix[Cell]]:
        bases = bases_of(letters)
        paired, multi = matrices(len(letters), bases, no_rules(), model)
        return bases, paired, multi

    return matrices if constrained else fill
