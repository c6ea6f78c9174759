"""The fill as textbooks and ViennaRNA 1.8 have it, which is what Lei et al. put on a GPU.

Each pair tries all of its 496 interior loops, and each cell all of its splits. A matrix has a row
for each first base, so it is for the compiler to lay it out for the lanes.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import streamlang as sl

from ..energies.model import LARGEST_INTERIOR, SHORTEST_SPAN, Model
from . import loops
from .cells import Cells
from .loops import Bytes, end_of, wide

if TYPE_CHECKING:
    Cell = int

# Both parts of a split have a pair, so this many diagonals' splits can be found before any of them.
_TILE = 4


def plain_fill_kernel(cells: Cells, tiled: bool) -> Callable[..., Any]:
    """If `tiled`, a part that is read for one split serves those of several diagonals."""
    if not TYPE_CHECKING:
        Cell = cells.type
    infinite, ceiling, lowest = cells.infinite, cells.ceiling, -cells.infinite - 1
    tile = _TILE if tiled else 1

    @sl.kernel
    def settled(energy: sl.i32) -> Cell:
        return Cell(max(energy, lowest) if energy < ceiling else infinite)

    @sl.kernel(checked=False, inline=True)
    def find_splits(multi: sl.Matrix[Cell], splits: sl.Matrix[Cell], d: sl.i32) -> None:
        for i in sl.parallel(len(multi) - d):
            first = second = third = fourth = sl.i32(infinite)
            for k in range(SHORTEST_SPAN, d + tile - 1 - SHORTEST_SPAN):
                left, rest = sl.i32(multi[i, k]), i + k + 1
                first = min(first, left + multi[rest, d - k - 1])
                if tiled:
                    second = min(second, left + multi[rest, d - k])
                    third = min(third, left + multi[rest, d - k + 1])
                    fourth = min(fourth, left + multi[rest, d - k + 2])
            splits[i, d] = settled(first)
            if tiled:
                splits[i, d + 1], splits[i, d + 2] = settled(second), settled(third)
                splits[i, d + 3] = settled(fourth)

    @sl.kernel(checked=False)
    def fill(letters: Bytes, model: Model) -> tuple[Bytes, sl.Matrix[Cell], sl.Matrix[Cell]]:
        n, bases = len(letters), loops.bases_of(letters)
        paired, multi, stacked = (
            sl.scratch(Cell, n, n),
            sl.scratch(Cell, n, n),
            sl.scratch(Cell, n, n),
        )
        splits, ends = sl.scratch(Cell, n, n + _TILE), sl.scratch(sl.u8, n, n)
        for d in range(min(SHORTEST_SPAN, n)):
            for i in sl.parallel(n):
                paired[i, d] = multi[i, d] = splits[i, d] = stacked[i, d] = infinite

        for d in range(SHORTEST_SPAN, n):
            hairpin_cost, most = wide(loops.hairpin_size(model, d - 1)), d - 2 - SHORTEST_SPAN
            most = min(most, LARGEST_INTERIOR)
            if d % tile == 0:
                find_splits(multi, splits, d)
            for i in sl.parallel(n - d):
                end, best = end_of(bases, i, i + d), sl.i32(infinite)
                if end != 0:
                    best = hairpin_cost + wide(model.hairpin_end[sl.i32(d > SHORTEST_SPAN), end])
                    is_special, special = loops.special_hairpin(model, bases, i, d)
                    best = wide(special) if is_special else best
                    for left in range(most + 1):
                        for right in range(most - left + 1):
                            p, span = i + 1 + left, d - 2 - left - right
                            if ends[p, span] != 0:
                                loop = loops.loop_energy(model, bases, i, d, left, right)
                                best = min(best, paired[p, span] + loop)
                    closing = wide(model.multi_closing) + wide(model.branch_end[end])
                    best = min(best, splits[i + 1, d - 2] + closing)
                if not model.lonely_pairs:
                    stack = wide(loops.small_loop(model, 0, end, ends[i + 1, d - 2]))
                    unstacked, best = best, stacked[i + 1, d - 2] + stack
                    stacked[i, d] = settled(min(best, unstacked))
                paired[i, d], ends[i, d] = settled(best), end_of(bases, i + d, i)
            for i in sl.parallel(n - d):
                shorter = min(multi[i, d - 1], multi[i + 1, d - 1]) + wide(model.multi_unpaired)
                branch = paired[i, d] + wide(model.branch_end[ends[i, d]])
                multi[i, d] = settled(min(shorter, branch, splits[i, d]))

        paired_by_span, multi_by_span = sl.scratch(Cell, n, n), sl.scratch(Cell, n, n)
        for d in range(n):
            for i in sl.parallel(n):
                paired_by_span[d, i], multi_by_span[d, i] = paired[i, d], multi[i, d]
        return bases, paired_by_span, multi_by_span

    return fill
