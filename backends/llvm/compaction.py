"""Reclaims the scratch of a loop that hands arrays on from one iteration to the next.

Scratch is a stack, which such a loop cannot simply pop. So each block that it allocates starts
with its own size, and between iterations the blocks that a carried address points into slide down
over the rest. That waits until the garbage outweighs what was last found live, so each byte that
is moved is paid for by one that was allocated.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from streamlang.ir.statements import Alloc, Function, Loop, Statement
from streamlang.ir.walk import walk

from .text import Body, Reg

_LEAST_GARBAGE = 16 << 10  # bytes


def compacted_allocations(function: Function) -> set[Statement]:
    """Those whose blocks must start with their size."""
    loops = (x for x in walk(function.body.body) if isinstance(x, Loop) and x.keeps_scratch)
    return {x for loop in loops for x in walk(loop.body.body) if isinstance(x, Alloc)}


class ScratchOwner(Body, ABC):
    """What compacting needs of a machine. A place in scratch is an i64, as the top is."""

    scratch_top: Reg

    @abstractmethod
    def scratch_address(self, place: Reg) -> Reg: ...

    @abstractmethod
    def in_any_lane(self, flags: Reg) -> Reg: ...

    @abstractmethod
    def move_down(self, target: Reg, source: Reg, size: Reg) -> None:
        """Copies a block to a lower address, from which it may overlap itself."""

    def meet(self) -> None:
        """Waits for the others that share this scratch, if there are any."""


class Compactor:
    """For one loop. It is made where the loop starts, and leaves earlier scratch alone."""

    def __init__(self, b: ScratchOwner, base: Reg) -> None:
        self.b, self.base, self.limit = b, base, b.stack("i64")
        b.store(b.binary("add", base, _LEAST_GARBAGE), self.limit)

    def compact_if_due(self, roots: Sequence[tuple[Reg, int]]) -> None:
        """Each root is a variable that holds an address, and its number of lanes."""
        b = self.b
        top = b.load("i64", 0, b.scratch_top)
        is_due = b.compare("ugt", top, b.load("i64", 0, self.limit))
        b.branch(is_due, lambda: self._compact(top, roots))

    def _compact(self, top: Reg, roots: Sequence[tuple[Reg, int]]) -> None:
        b = self.b
        cursor, again, end = b.stack("i64"), b.label(), b.label()
        b.store(self.base, cursor)
        b.store(self.base, b.scratch_top)
        b.meet()
        b.jump(again)
        b.start(again)
        place = b.load("i64", 0, cursor)
        b.jump_if(b.compare("uge", place, top), end)
        size = b.load("i64", 0, b.scratch_address(place))
        self._keep_if_live(place, size, roots)
        b.store(b.binary("add", place, size), cursor)
        b.jump(again)
        b.start(end)
        kept = b.load("i64", 0, b.scratch_top)
        garbage = b.binary("add", b.binary("sub", kept, self.base), _LEAST_GARBAGE)
        b.store(b.binary("add", kept, garbage), self.limit)

    def _keep_if_live(self, place: Reg, size: Reg, roots: Sequence[tuple[Reg, int]]) -> None:
        """An empty slice or an idle lane may point anywhere, which at worst keeps a dead block."""
        b, block = self.b, self.b.scratch_address(place)
        start, kept = b.cast("ptrtoint", block, "i64"), b.load("i64", 0, b.scratch_top)
        distance, is_live = b.binary("sub", kept, place), Reg("i1", 0, "0")
        for variable, lanes in roots:
            first, length = (b.splat(x, lanes) if lanes else x for x in (start, size))
            address = b.load("ptr", lanes, variable)
            offset = b.binary("sub", b.cast("ptrtoint", address, "i64"), first)
            is_inside = b.compare("ult", offset, length)
            b.store(b.select(is_inside, b.offset("i8", address, distance), address), variable)
            is_live = b.binary("or", is_live, b.in_any_lane(is_inside))
        moves = b.binary("and", is_live, b.compare("ne", distance, 0))
        b.branch(moves, lambda: b.move_down(b.scratch_address(kept), block, size))
        b.store(b.select(is_live, b.binary("add", kept, size), kept), b.scratch_top)
