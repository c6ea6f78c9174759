"""A constant that stands for infinity, as in `best = 10**9`, and what stands for it in few bits.

A value near the sentinel keeps its distance from it, which is its *drift*. Such values lie beyond
an edge that no other reaches, so choices, comparisons and sums with the others come out alike.
"""

from collections.abc import Iterable
from typing import NamedTuple

from ...analysis.intervals import Interval
from ...ir.builder import Builder
from ...ir.ops import Op
from ...ir.statements import Const, Operand, constant_of
from ...ir.types import Scalar

NO_DRIFT = Interval(0, 0)


class Sentinel(NamedTuple):
    wide: int
    narrow: Scalar

    @classmethod
    def among(cls, operands: Iterable[Operand], narrow: Scalar) -> "Sentinel | None":
        """The one constant that is too large, if there is just one."""
        found = {int(x) for x in map(constant_of, operands) if x and abs(x) > narrow.high}
        return cls(found.pop(), narrow) if len(found) == 1 else None

    @property
    def is_high(self) -> bool:
        return self.wide > 0

    @property
    def small(self) -> int:
        return self.narrow.high * 3 // 4 * (1 if self.is_high else -1)

    @property
    def end(self) -> int:
        """Of the narrow type, on its side."""
        return self.narrow.high if self.is_high else self.narrow.low

    @property
    def _edge(self) -> int:
        return self.narrow.high // 2 * (1 if self.is_high else -1)

    def is_beyond_edge(self, value: int) -> bool:
        return value > self._edge if self.is_high else value < self._edge

    def fits(self, drift: Interval, type: Scalar) -> bool:
        """Whether it may drift so far in a wide value, without wrapping."""
        return Interval(self.wide + drift.low, self.wide + drift.high).fits(type)

    def stays_apart(self, drift: Interval) -> bool:
        small = Interval(self.small + drift.low, self.small + drift.high)
        return small.fits(self.narrow) and all(map(self.is_beyond_edge, small))

    def widened(self, b: Builder, small: Operand, type: Scalar) -> Operand:
        edge, plain = Const(self.narrow, self._edge), b.convert(small, type)
        is_near = b.op(Op.LT, edge, small) if self.is_high else b.op(Op.LT, small, edge)
        return b.op(Op.SELECT, is_near, b.op(Op.ADD, plain, self.wide - self.small), plain)
