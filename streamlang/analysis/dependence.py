"""Dependence tests: whether two accesses of a loop can meet, and how many iterations apart."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ..ir.statements import (
    Alloc,
    Check,
    For,
    Function,
    Load,
    Loop,
    Operand,
    Statement,
    Store,
    View,
    is_undefined,
)
from ..ir.types import I32, I64, SAFE_OFFSET, Buffer
from ..ir.walk import accesses_in, walk
from .affine import Affine
from .alias import aliases_of
from .inequalities import Facts
from .invariance import LoopScope


@dataclass(frozen=True)
class Subscript:
    """`width` elements from `start`, which moves by `stride` an iteration if that is known."""

    start: Affine
    stride: int | None
    width: int = 1

    def lag(self, later: "Subscript") -> int | None:
        """After how many iterations `later` is sure to be where this is now."""
        gap = self.start.minus(later.start)
        if gap.terms or not self.stride or gap.constant % self.stride:
            return None
        return gap.constant // self.stride

    def may_overlap(self, later: "Subscript") -> bool:
        """Whether the two can overlap within one iteration."""
        gap = later.start.minus(self.start)
        return bool(gap.terms) or -later.width < gap.constant < self.width

    def distance_to(self, later: "Subscript") -> int | None:
        """The fewest iterations after which `later` can overlap this, if it ever can."""
        gap = later.start.minus(self.start)
        if gap.terms or self.stride is None:
            return 1
        low, high = -later.width - gap.constant, self.width - gap.constant
        low, high = (-high, -low) if self.stride < 0 else (low, high)
        distance = max(1, low // abs(self.stride) + 1) if self.stride else 1
        return distance if low < distance * abs(self.stride) < high else None


class Dependences:
    def __init__(self, function: Function, facts: Facts) -> None:
        self.facts, self.aliases = facts, aliases_of(function)
        self._params = set(function.body.params)
        loops = (x for x in walk(function.body.body) if isinstance(x, Loop))
        self._rotations = list(map(self._rotation, loops))

    def subscript(self, access: Load | Store, scope: LoopScope) -> Subscript | None:
        """For an access to one buffer at an affine index. It is right modulo 2**32."""
        start = self.facts.modular(access.index)
        stride = start.terms.get(scope.counter, 0) * scope.step
        is_affine = scope.is_invariant(access.buffer, *(start.terms.keys() - {scope.counter}))
        # A narrower index, or a stride of a multiple of 2**32, wraps round to where it has been.
        moves_on = access.index.type is I32 and stride % (1 << I32.bits) != 0
        return Subscript(start, stride) if is_affine and moves_on else None

    def sweeps_past(self, loop: For, offset: int, index: Operand) -> bool:
        """Whether the loop's counter plus `offset` is never `index`."""
        start, stop, step = self.facts.bounds(loop)
        low, high = (start, stop.minus(1)) if step > 0 else (stop.plus(1), start)
        place = self.facts.exact(index).minus(offset)
        gaps = low.minus(place), place.minus(high)
        return abs(offset) < SAFE_OFFSET and any(self.facts.proves(x.minus(1)) for x in gaps)

    def no_alias(self, a: Operand, b: Operand) -> bool:
        """Whether two buffers never overlap, even where they are in one space."""
        if self.aliases.space(a) != self.aliases.space(b):
            return True
        (base, views), (other_base, other_views) = self._views(a), self._views(b)
        if base != other_base:
            return any({base, other_base} <= rotation for rotation in self._rotations)
        parting = [(x, y) for x, y in zip(views, other_views, strict=False) if x is not y]
        return bool(parting) and self._are_other_rows(*parting[0])

    def rows(self, a: Operand, b: Operand) -> tuple[Operand, Operand] | None:
        """Their numbers, if two buffers are rows of one matrix: the same, or else apart."""
        x, y = self.facts.definition.get(a), self.facts.definition.get(b)
        if not (isinstance(x, View) and isinstance(y, View)) or is_undefined(x.extent):
            return None
        are_alike = (x.buffer, x.stride, x.extent) == (y.buffer, y.stride, y.extent)
        return (x.index, y.index) if are_alike and x.index.type == y.index.type else None

    def accesses(self, statements: Iterable[Statement], space: int) -> list[Load | Store]:
        return [x for x in accesses_in(statements) if self.aliases.space(x.buffer) == space]

    def may_show_order(self, loop: For) -> bool:
        """Whether a fault could stop it part of the way through an argument that it writes.

        Anywhere else, a fault discards the work, so checks may be made in any order.
        """
        statements, scope = list(walk(loop.body.body)), LoopScope(loop)
        written = (root for x in statements for root in self.aliases.writes(x))
        checks = (x.ok for x in statements if isinstance(x, Check))
        return not (self._params.isdisjoint(written) or scope.is_invariant(*checks))

    def are_owned(
        self, accesses: Sequence[Load | Store], scope: LoopScope, counters: Collection[Operand]
    ) -> bool:
        """Whether they are in one array, along an axis of which all follow one of the `counters`.

        Two of them can then meet only where that counter is the same, as no array overlaps itself.
        """
        paths = [self._views(x.buffer)[1] for x in accesses]
        shared = set.intersection(*map(set, paths))
        layouts, places = set(), []
        for access, views in zip(accesses, paths, strict=True):
            rows = [x for x in views if not (x in shared and scope.is_invariant(x.result))]
            sizes = [y for x in rows for y in (x.stride, x.extent)]
            if rows:  # which are apart only if a row is no longer than it should be
                sizes.append(access.extent)
            layouts.add((rows[0].buffer if rows else access.buffer, *sizes))
            places.append([*(x.index for x in rows), access.index])
        layout, *others = layouts
        if others or not scope.is_invariant(*layout) or any(map(is_undefined, layout)):
            return False
        for index, *rest in zip(*places, strict=True):
            form = self.facts.modular(index)
            moving = {x: factor for x, factor in form.terms.items() if not scope.is_invariant(x)}
            follows = any(moving in ({x: 1}, {x: -1}) for x in counters)
            if follows and index.type in (I32, I64) and all(x is index for x in rest):
                return True
        return False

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
            buffer = source.buffer
        return buffer, views

    def _are_other_rows(self, a: View, b: View) -> bool:
        are_rows = (a.stride, a.extent) == (b.stride, b.extent) and not is_undefined(a.extent)
        if not are_rows or a.index.type != b.index.type:
            return False
        gap = self.facts.modular(a.index).minus(self.facts.modular(b.index))
        return not gap.terms and 0 < abs(gap.constant) < 256  # less than any index type wraps by
