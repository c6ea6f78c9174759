"""Proves that two buffers never overlap, where their memory spaces alone do not show it."""

from ..ir.statements import Alloc, Function, Loop, Operand, View, is_undefined
from ..ir.types import Buffer
from ..ir.walk import walk
from .alias import origins_of
from .ranges import Facts


class Overlaps:
    def __init__(self, function: Function, facts: Facts) -> None:
        self.facts, self.origins = facts, origins_of(function)
        loops = (x for x in walk(function.body.body) if isinstance(x, Loop))
        self.rotations = list(map(self._rotation, loops))

    def _rotation(self, loop: Loop) -> set[Operand]:
        """The carried buffers, if they are distinct arrays that only swap places."""
        slots = [k for k, x in enumerate(loop.carried) if isinstance(x.type, Buffer)]
        held: set[Operand] = {loop.carried[k] for k in slots}
        firsts = {self.facts.definition.get(loop.inits[k]) for k in slots}
        distinct = len(firsts) == len(slots) and all(isinstance(x, Alloc) for x in firsts)
        return held if distinct and {loop.body.results[k] for k in slots} == held else set()

    def _views(self, buffer: Operand) -> tuple[Operand, list[View]]:
        """The buffer that this one is a part of, and the views that lead here from it."""
        views: list[View] = []
        while isinstance(source := self.facts.definition.get(buffer), View):
            views.insert(0, source)
            buffer = source.args[0]
        return buffer, views

    def are_apart(self, a: Operand, b: Operand) -> bool:
        if self.origins.space(a) != self.origins.space(b):
            return True
        (base, views), (other_base, other_views) = self._views(a), self._views(b)
        if base != other_base:
            return any({base, other_base} <= rotation for rotation in self.rotations)
        parting = [(x, y) for x, y in zip(views, other_views, strict=False) if x is not y]
        return bool(parting) and self._are_other_rows(*parting[0])

    def _are_other_rows(self, a: View, b: View) -> bool:
        are_rows = a.args[2:] == b.args[2:] and not is_undefined(a.args[3])
        if not are_rows or a.args[1].type != b.args[1].type:
            return False
        gap = self.facts.modular(a.args[1]).minus(self.facts.modular(b.args[1]))
        return not gap.terms and 0 < abs(gap.constant) < 256  # less than any index type wraps by
