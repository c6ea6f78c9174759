"""Finds the memory that has a vector's worth of spare room on both sides.

A parallel loop's last group of lanes is partly idle. Few processors can mask an access to narrow
elements, and going lane by lane is dozens of times slower. But some lane's element is in bounds,
so within a margin the whole vector may be read, and idle lanes' elements put back as they were.
"""

from streamlang.analysis.alias import origins_of
from streamlang.ir.statements import Call, Function, Operand, Value
from streamlang.ir.types import Scalar
from streamlang.ir.walk import functions_of, walk
from streamlang.passes.pipeline import Lowered
from streamlang.passes.target import Spread

from .abi import ALIGNMENT


class Margins:
    """Scratch gets them where loops go over the lanes. Interleaved scratch has no need."""

    def __init__(self, lowered: Lowered) -> None:
        self._lanes = lowered.lanes if lowered.variant.spread is Spread.LOOPS else 1
        # What one thread puts back might undo what another has just written.
        self.allow_stores = not lowered.variant.shared
        self._without: set[Value] = set(lowered.function.body.params)
        for function in reversed(functions_of(lowered.function)):
            self._without |= origins_of(function).tables
            for call in walk(function.body.body):
                if isinstance(call, Call):
                    passed = zip(call.callee.body.params, call.args, strict=True)
                    self._without |= {x for x, arg in passed if not self.surround(function, arg)}

    def bytes_for(self, element: Scalar) -> int:
        return -(-(self._lanes - 1) * element.size // ALIGNMENT) * ALIGNMENT

    def surround(self, function: Function, address: Operand) -> bool:
        roots = origins_of(function).of(address)
        return self._lanes > 1 and bool(roots) and self._without.isdisjoint(roots)
