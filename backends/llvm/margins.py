"""Finds the memory that has a vector's worth of spare room on both sides.

A parallel loop's last group of lanes is partly idle. Few processors can mask an access to narrow
elements, and going lane by lane is dozens of times slower. But some lane's element is in bounds,
so within a margin the whole vector may be read, and idle lanes' elements put back as they were.
"""

from streamlang.analysis.alias import allocated_in, pointees
from streamlang.ir.statements import Operand
from streamlang.ir.types import Scalar
from streamlang.ir.walk import functions_of
from streamlang.passes.target import Lowered, Spread

from .abi import ALIGNMENT


class Margins:
    """Scratch gets them where loops go over the lanes. Interleaved scratch has no need."""

    def __init__(self, lowered: Lowered) -> None:
        self._lanes = lowered.lanes if lowered.mapping.spread is Spread.LOOPS else 1
        # What one thread puts back might undo what another has just written.
        self.allow_stores = not lowered.mapping.shared
        self._pointees = pointees(lowered.function)
        self._scratch = set().union(*(allocated_in(x.body) for x in functions_of(lowered.function)))

    def bytes_for(self, element: Scalar) -> int:
        return -(-(self._lanes - 1) * element.size // ALIGNMENT) * ALIGNMENT

    def surround(self, address: Operand) -> bool:
        roots = self._pointees[address]
        return self._lanes > 1 and bool(roots) and roots <= self._scratch
