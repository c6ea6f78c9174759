"""Finds a range for what a narrowed kernel keeps, such that no step between keeps can overflow.

It is an induction. If all that is stored, carried round a loop or taken in lies in the range, every
other value is within the narrow type. Whatever that does not prove to lie in it again gets a guard.

A sum that could leave the type may saturate instead. It is then *clipped*: an end of the type
stands for all that lies beyond. Choices keep that true and guards see it, but no sum may use it.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import product
from typing import NamedTuple

from ...analysis.intervals import Interval, Intervals, interval_of
from ...ir import statements as ir
from ...ir.ops import Op
from ...ir.statements import Block, Const, Function, Operand, Statement, constant_of
from ...ir.types import I64, Scalar, scalar_of
from .sentinel import NO_DRIFT, Sentinel
from .web import CHOICES, SATURATING, Web, data_of


class Ranges(NamedTuple):
    kept: Interval
    of_values: dict[Operand, Interval]  # given that no earlier guard fails
    early: set[Operand]  # guarded as soon as they are made, so that their users need no guards
    # For those that may be near the sentinel. `of_values` is for when they are not.
    drifts: dict[Operand, Interval]
    finite_sums: set[Statement]  # whose operands are guarded against being near it
    saturating: set[Statement]

    def of(self, x: Operand) -> Interval:
        if not isinstance(x, Const):
            return self.of_values[x]
        return Interval.round(0 if x in self.drifts else constant_of(x) or 0)


_Pair = tuple[Interval, Interval]
_ANYTHING = Interval(I64.low, I64.high)


class _Overflow(Exception):
    pass


def _hull(intervals: Iterable[Interval]) -> Interval:
    return Interval.round(*(end for x in intervals for end in x))


def find_ranges(function: Function, web: Web, narrow: Scalar, wide: Intervals) -> Ranges | None:
    """The `wide` intervals only suggest a range for each source, which a guard then holds it to."""
    for attempt in _attempts(narrow, has_sentinel=web.sentinel is not None):
        with suppress(_Overflow):
            return _Prover(web, narrow, wide, attempt).prove(function)
    return None


class _Attempt(NamedTuple):
    kept: Interval
    saturates: bool  # any sum that could leave the type
    adds_sentinels: bool  # by saturating, rather than guarding against two of them


def _attempts(narrow: Scalar, has_sentinel: bool) -> Iterator[_Attempt]:
    """The widest first. One with no negative numbers is better, as it needs fewer guards.

    Saturating sums run on fewer ports, so they extend only 8 bits, where range is scarce. They
    extend it only upwards, which spares the differences that take a cost from a score.
    """
    for high in narrow.high - 8, narrow.high // 2, narrow.high // 4, narrow.high // 8:
        lows = [(0, False), (-high, False)]
        if narrow.bits == 8:
            lows += [(0, True), (-min(high, narrow.high // 2), True)]
        for (low, saturates), adds in product(lows, [True] * has_sentinel + [False]):
            yield _Attempt(Interval(low, high), saturates, adds)


class _Prover:
    def __init__(self, web: Web, narrow: Scalar, wide: Intervals, attempt: _Attempt) -> None:
        self.web, self.narrow, self.attempt, kept = web, narrow, attempt, attempt.kept
        self.clipped: dict[Operand, set[int]] = {}  # the ends at which each may be
        drifts = dict.fromkeys(web.named_sentinels, NO_DRIFT)
        self.ranges = Ranges(kept, {}, set(), drifts, set(), set())
        if web.sentinel and any(map(web.sentinel.is_beyond_edge, kept)):
            raise _Overflow
        known = self.ranges.of_values
        known |= {x: self._assumed_of(x, wide[x]) for x in web.sources}
        known |= {x: _hull(map(self._of, data_of(y))) for x, y in web.chosen_sources.items()}

    def _assumed_of(self, source: Operand, own: Interval) -> Interval:
        """Costs are seldom negative, and nor is what a recurrence minimises. Scores often are."""
        low, high = self.ranges.kept
        if own.magnitude <= high:
            return own
        if own.high <= 0 and not low:
            raise _Overflow
        if source in self.web.costs and own.high > high:
            return own.meet(0, -low if low else high)
        return own.meet(-high if source in self.web.scores and not low else low, high)

    def prove(self, function: Function) -> Ranges:
        self._block(function.body)
        self._need_exact(function.body.results)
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
            self._need_exact(self._wanted_exact(statement))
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
                    self._follow_clipping(statement)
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
                    self.clipped[result] = {end for x in arms for end in self._clipped_at(x)}

    def _clipped_at(self, x: Operand) -> set[int]:
        return set() if x in self.ranges.early else self.clipped.get(x, set())

    def _need_exact(self, operands: Iterable[Operand]) -> None:
        if any(map(self._clipped_at, operands)):
            raise _Overflow

    def _wanted_exact(self, statement: Statement) -> Iterable[Operand]:
        """Those operands that may not be clipped. What is kept may be, as it gets a guard."""
        if isinstance(statement, ir.Loop):
            return statement.bounds
        if isinstance(statement, ir.Store) and self.web.is_in_table(statement):
            return statement.args[:3]
        if isinstance(statement, ir.Compute) and statement in self.web.tests:
            pairs = [x for x in (statement.args, statement.args[::-1]) if self._clipped_at(x[0])]
            return [x for x, other in pairs if self._may_reach(other, self._clipped_at(x))]
        is_choice = isinstance(statement, ir.Compute) and statement.op in CHOICES
        return () if is_choice or isinstance(statement, ir.Exit) else statement.args

    def _may_reach(self, x: Operand, ends: set[int]) -> bool:
        sentinel, drift = self.web.sentinel, self.ranges.drifts.get(x)
        near = (sentinel.small + end for end in drift) if sentinel and drift else ()
        return not ends.isdisjoint([*self._once_guarded(x), *near])

    def _follow_clipping(self, step: ir.Compute) -> None:
        result, ends = step.result, (self.narrow.low, self.narrow.high)
        found, clipped = self.ranges.of_values[result], self.clipped.setdefault(result, set())
        if step.op in CHOICES:
            left, right = self._clipped_at(step.left), self._clipped_at(step.right)
            # A minimum is clipped at the top only if both operands are, and so for a maximum.
            lost = {Op.MIN: {self.narrow.high}, Op.MAX: {self.narrow.low}}.get(step.op, set())
            clipped |= ((left | right) - lost) | (left & right)
        elif self.attempt.saturates and step.op in SATURATING and not found.fits(self.narrow):
            if not found.fits(scalar_of(result.type)):
                raise _Overflow
            self.ranges.of_values[result] = found.meet(*ends)
            clipped |= set(found.meet(*ends)) & set(ends)
            self.ranges.saturating.add(step)

    def _follow_sentinel(self, step: ir.Compute, pair: _Pair) -> None:
        """`pair` is what its operands are when they are not near the sentinel."""
        ranges, result, sentinel = self.ranges, step.result, self.web.sentinel
        left, right = ranges.drifts.get(step.left), ranges.drifts.get(step.right)
        if not (sentinel and (left or right)):
            return
        if step.op not in CHOICES:
            if any(map(self.web.is_sentinel, step.args)):
                raise _Overflow
            if left and right and self._adds_sentinels(step, sentinel, (left, right), pair):
                return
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

    def _adds_sentinels(
        self, step: ir.Compute, sentinel: Sentinel, drifts: _Pair, pair: _Pair
    ) -> bool:
        """Clips the sum where both operands are near the sentinel, if it may. Gives whether."""
        (left, right), result = drifts, step.result
        one = _hull([left.plus(pair[1]), pair[0].plus(right)])
        both = _hull([one, left.plus(right).plus(Interval.round(sentinel.wide))])
        is_wanted = self.attempt.adds_sentinels and result in self.web.only_compared
        fits = sentinel.fits(both, scalar_of(result.type)) and sentinel.stays_apart(one)
        if not (step.op is Op.ADD and is_wanted and fits):
            return False
        self.ranges.saturating.add(step)
        self.ranges.early.discard(result)
        self.ranges.drifts[result] = Interval.round(*one, sentinel.end - sentinel.small)
        self.clipped[result] = {sentinel.end}
        return True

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
