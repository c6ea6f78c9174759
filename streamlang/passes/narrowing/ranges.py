"""Finds a range for what a narrowed kernel keeps, such that no step between keeps can overflow.

It is an induction. If all that is stored, carried round a loop or taken in lies in the range, every
other value is within the narrow type. Whatever that does not prove to lie in it again gets a guard.
"""

from collections.abc import Iterable
from typing import NamedTuple

from ...analysis.intervals import Interval, Intervals, interval_of
from ...ir import statements as ir
from ...ir.ops import Op
from ...ir.statements import Block, Const, Function, Operand, Statement, constant_of
from ...ir.types import I64, Scalar, scalar_of
from .sentinel import NO_DRIFT
from .web import CHOICES, Web


class Ranges(NamedTuple):
    kept: Interval
    of_values: dict[Operand, Interval]  # given that no earlier guard fails
    early: set[Operand]  # guarded as soon as they are made, so that their users need no guards
    # For those that may be near the sentinel. `of_values` is for when they are not.
    drifts: dict[Operand, Interval]
    finite_sums: set[Statement]  # whose operands are guarded against being near it

    def of(self, x: Operand) -> Interval:
        if not isinstance(x, Const):
            return self.of_values[x]
        return Interval.round(0 if x in self.drifts else constant_of(x) or 0)


_ANYTHING = Interval(I64.low, I64.high)


class _Overflow(Exception):
    pass


def _hull(intervals: Iterable[Interval]) -> Interval:
    return Interval.round(*(end for x in intervals for end in x))


def find_ranges(function: Function, web: Web, narrow: Scalar, wide: Intervals) -> Ranges | None:
    """The widest that will do. One with no negative numbers is better, as it needs fewer guards.

    The `wide` intervals only suggest a range for each source, which a guard then holds it to.
    """
    for high in narrow.high - 8, narrow.high // 2, narrow.high // 4, narrow.high // 8:
        for low in 0, -high:
            try:
                return _Prover(web, narrow, wide, Interval(low, high)).prove(function)
            except _Overflow:
                continue
    return None


class _Prover:
    def __init__(self, web: Web, narrow: Scalar, wide: Intervals, kept: Interval) -> None:
        self.web, self.narrow = web, narrow
        self.ranges = Ranges(kept, {}, set(), dict.fromkeys(web.named_sentinels, NO_DRIFT), set())
        if web.sentinel and any(map(web.sentinel.is_beyond_edge, kept)):
            raise _Overflow
        for source in web.sources:
            own = wide[source]
            is_small = max(-own.low, own.high) <= kept.high
            if own.high <= 0 and not (is_small or kept.low):
                raise _Overflow
            # A cost is seldom negative, and what it is taken from then needs no guard from above.
            low = 0 if source in web.costs and own.high > kept.high else kept.low
            self.ranges.of_values[source] = own if is_small else own.meet(low, kept.high)

    def prove(self, function: Function) -> Ranges:
        self._block(function.body)
        return self.ranges

    def _kept_of(self, x: Operand) -> Interval:
        """Only what fits its own type is ever kept in `x`, as `_of` sees to."""
        type = scalar_of(x.type)
        return self.ranges.kept.meet(type.low, type.high)

    def _keep(self, x: Operand) -> None:
        """A guard is for what may stray, and not for what is sure to or is likely to."""
        found, kept = self._of(x), self.ranges.kept
        if found.low > kept.high or found.high < kept.low or (found.low < 0 and not kept.low):
            raise _Overflow

    def _of(self, x: Operand) -> Interval:
        found = self.ranges.of(x)
        if found.low > found.high or not (
            found.fits(self.narrow) and found.fits(scalar_of(x.type))
        ):
            raise _Overflow
        if sentinel := self.web.sentinel:
            drift = self.ranges.drifts.get(x)
            if any(map(sentinel.is_beyond_edge, found)):
                raise _Overflow
            if drift and not sentinel.stays_apart(drift):
                raise _Overflow
        return found

    def _once_guarded(self, x: Operand) -> Interval:
        return self._of(x).meet(*self.ranges.kept) if x in self.ranges.early else self._of(x)

    def _block(self, block: Block) -> None:
        values, known = self.web.values, self.ranges.of_values
        stores = (x for x in block.body if isinstance(x, ir.Store) and self.web.is_in_table(x))
        made = {x.result for x in block.body if isinstance(x, ir.Compute)}
        self.ranges.early.update(made & values & {x.value for x in stores})
        for statement in block.body:
            if isinstance(statement, ir.Loop):
                self._loop(statement)
                continue
            for region in statement.regions:
                self._block(region)
            if isinstance(statement, ir.Store) and self.web.is_in_table(statement):
                self._keep(statement.value)
            for k, result in enumerate(statement.results):
                if result not in values:
                    continue
                if isinstance(statement, ir.Compute):
                    pair = self._once_guarded(statement.left), self._once_guarded(statement.right)
                    known[result] = interval_of(statement.op, *pair, statement) or _ANYTHING
                    self._follow_sentinel(statement, pair)
                    self._of(result)
                elif isinstance(statement, ir.Load):
                    known[result] = self._kept_of(result)
                    if statement.buffer in self.web.sentinel_tables:
                        self.ranges.drifts[result] = NO_DRIFT
                else:
                    arms = [x.results[k] for x in statement.regions]
                    known[result] = _hull(map(self._of, arms))
                    if drifts := [self.ranges.drifts[x] for x in arms if x in self.ranges.drifts]:
                        self.ranges.drifts[result] = _hull(drifts)

    def _follow_sentinel(self, step: ir.Compute, pair: tuple[Interval, Interval]) -> None:
        """`pair` is what its operands are when they are not near the sentinel."""
        ranges, result, sentinel = self.ranges, step.result, self.web.sentinel
        left, right = ranges.drifts.get(step.left), ranges.drifts.get(step.right)
        if not (sentinel and (left or right)):
            return
        if step.op not in CHOICES:
            if any(map(self.web.is_sentinel, step.args)):
                raise _Overflow
            is_shift = step.op in (Op.ADD, Op.SUB) and not (right and (left or step.op is Op.SUB))
            drift = interval_of(step.op, left or pair[0], right or pair[1], step)
            if not (is_shift and drift and sentinel.fits(drift, scalar_of(result.type))):
                ranges.finite_sums.add(step)
                return
        elif step.op is (Op.MIN if sentinel.is_high else Op.MAX):  # in which it loses to the rest
            winners = [other for own, other in ((left, pair[1]), (right, pair[0])) if own]
            ranges.of_values[result] = _hull([ranges.of_values[result], *winners])
            drift = interval_of(step.op, left, right, step) if left and right else None
        else:
            drift = _hull(filter(None, (left, right)))
        if drift:
            ranges.drifts[result] = drift
            ranges.early.discard(result)

    def _loop(self, loop: ir.Loop) -> None:
        values, known = self.web.values, self.ranges.of_values
        known |= {x: self._kept_of(x) for x in (*loop.carried, *loop.results) if x in values}
        for init, *slot in zip(loop.inits, loop.carried, loop.results, strict=True):
            if self.ranges.drifts.get(init) == NO_DRIFT:
                self.ranges.drifts.update(dict.fromkeys(slot, NO_DRIFT))
        self._block(loop.body)
        for k, pair in enumerate(zip(loop.carried, loop.results, strict=True)):
            if not values.isdisjoint(pair):
                for given in (
                    loop.inits[k],
                    loop.body.results[k],
                    *(x.values[k] for x in loop.exits),
                ):
                    self._keep(given)
