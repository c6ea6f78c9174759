"""Proves linear inequalities of integers from what is known at a point in a function.

Facts are affine forms known not to be negative. They come from loop bounds, conditions, passed
checks and the definitions of values. A proof eliminates one value at a time with one fact.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ..ir import statements as ir
from ..ir.ops import Op
from ..ir.statements import Block, Const, Function, Operand, Statement, constant_of, is_undefined
from ..ir.types import MAX_LENGTH, scalar_of
from ..ir.walk import Rewriter, definitions
from .affine import ZERO, Affine, expand

# Bounds on the search, which keep compile time linear in the size of a kernel.
_DEPTH = 5
_STEPS = 150
_STEPS_PER_FUNCTION = 40_000
_EXPANSION = 6
_MOST_GAPS = 16


class Facts:
    def __init__(self, function: Function) -> None:
        self.definition = definitions(function.body)
        self._about: dict[Operand, list[Affine]] = defaultdict(list)
        self._truths: list[tuple[object, bool]] = []
        self._log: list[Operand] = []
        self._steps_left = 0
        self._proving = 0
        self._budget = _STEPS_PER_FUNCTION

    @contextmanager
    def inside(self, statement: Statement, region: Block) -> Iterator[None]:
        """What holds within a region. All that is learnt there is forgotten on leaving it."""
        with self.tentatively():
            if isinstance(statement, ir.If):
                self.assume(statement.condition, region is statement.regions[0])
            elif isinstance(statement, ir.For | ir.Parallel):
                start, stop, step = self.bounds(statement)
                counter, sign = Affine.of(region.params[0]), 1 if step > 0 else -1
                self.add(counter.minus(start).times(sign))
                self.add(stop.minus(counter).times(sign).minus(1))
            yield

    @contextmanager
    def tentatively(self) -> Iterator[None]:
        facts, truths = len(self._log), len(self._truths)
        yield
        while len(self._log) > facts:
            self._about[self._log.pop()].pop()
        del self._truths[truths:]

    def bounds(self, loop: ir.For | ir.Parallel) -> tuple[Affine, Affine, int]:
        return self.exact(loop.start), self.exact(loop.stop), loop.step

    def learn(self, statement: Statement) -> None:
        """Takes in what holds once control has passed `statement`."""
        if isinstance(statement, ir.Check):
            self.assume(statement.ok, True)
        elif isinstance(statement, ir.Exit):
            self.assume(statement.condition, False)
        elif isinstance(statement, ir.AssumeLength) and not is_undefined(statement.length):
            length = self.exact(statement.length)
            self.add(length)
            self.add(Affine.of(MAX_LENGTH).minus(length))

    def assume(self, condition: Operand, truth: bool, depth: int = _EXPANSION) -> None:
        source = self.definition.get(condition) if depth else None
        self._truths.append((condition, truth))
        if isinstance(source, ir.If):  # a short-circuit `and` or `or`
            outcomes = [arm.results[source.results.index(condition)] for arm in source.regions]
            for arm in (0, 1):
                if constant_of(outcomes[1 - arm]) == (not truth):
                    self.assume(source.condition, arm == 0, depth - 1)
                    self.assume(outcomes[arm], truth, depth - 1)
        elif isinstance(source, ir.Compute):
            self._assume_computed(source, truth, depth)

    def _assume_computed(self, source: ir.Compute, truth: bool, depth: int) -> None:
        op, args = source.op, source.args
        if op is Op.NOT:
            self.assume(source.left, not truth, depth)
        elif op is (Op.AND if truth else Op.OR):
            for arg in args:
                self.assume(arg, truth, depth - 1)
        elif op is Op.OR and (tested := self._membership(source)):
            value, members = tested
            self.add(self.exact(value).minus(min(members)))
            self.add(Affine.of(max(members)).minus(self.exact(value)))
            gaps = set(range(min(members), max(members))[:_MOST_GAPS]).difference(members)
            self._truths += [((value, Const(value.type, gap)), False) for gap in sorted(gaps)]
        elif _compares_integers(source):
            a, b = map(self.exact, args)
            if op in (Op.EQ, Op.NE):
                self._truths.append((args, truth == (op is Op.EQ)))
                for gap in (a.minus(b), b.minus(a)):
                    if truth == (op is Op.EQ):
                        self.add(gap)
                    elif self.proves(gap):
                        self.add(gap.minus(1))
            elif op is Op.WITHIN and truth:
                self.add(a)
                self.add(b.minus(a).minus(1))
            elif op is not Op.WITHIN:
                gap = b.minus(a).minus(int(op is Op.LT))
                self.add(gap if truth else gap.times(-1).minus(1))

    def _membership(self, test: Statement | None) -> tuple[Operand, list[int]] | None:
        """The value and the constants of a test such as `c in b"0123"`."""
        equalities = []
        while isinstance(test, ir.Compute) and test.op is Op.OR:
            test, last = map(self.definition.get, test.args)
            equalities.append(last)
        values, members = set(), []
        for x in (*equalities, test):
            if not (isinstance(x, ir.Compute) and x.op is Op.EQ and _compares_integers(x)):
                return None
            values.add(x.left)
            members.append(constant_of(x.right))
        return None if len(values) > 1 or None in members else (values.pop(), members)

    def add(self, fact: Affine) -> None:
        for value in fact.terms:
            if fact not in self._about[value]:
                self._about[value].append(fact)
                self._log.append(value)

    def holds(self, condition: Operand, truth: bool = True, depth: int = _EXPANSION) -> bool:
        """Whether `condition` is sure to equal `truth`."""
        source = self.definition.get(condition)
        if constant_of(condition) == truth or (condition, truth) in self._truths:
            return True
        if not isinstance(source, ir.Compute) or not depth:
            return False
        op, args = source.op, source.args
        if op is Op.NOT:
            return self.holds(source.left, not truth, depth)
        if op in (Op.AND, Op.OR):
            each = (self.holds(arg, truth, depth - 1) for arg in args)
            return all(each) if (op is Op.AND) == truth else any(each)
        if not _compares_integers(source):
            return False
        if op is Op.WITHIN:
            return truth and self.within(*args)
        a, b = map(self.exact, args)
        if op in (Op.LT, Op.LE):
            gap = b.minus(a).minus(int(op is Op.LT))
            return self.proves(gap if truth else gap.times(-1).minus(1))
        equal = truth == (op is Op.EQ)
        if (args, equal) in self._truths:
            return True
        return not equal and any(self.proves(gap.minus(1)) for gap in (a.minus(b), b.minus(a)))

    def within(self, index: Operand, extent: Operand) -> bool:
        if is_undefined(extent):
            return False
        return self.form_within(self.exact(index), extent)

    def form_within(self, index: Affine, extent: Operand) -> bool:
        return self.proves(index) and self.proves(self.exact(extent).minus(index).minus(1))

    def is_valid(self, buffer: Operand) -> bool:
        """Whether `buffer` surely points at as many elements as its array claims."""
        source = self.definition.get(buffer)
        if isinstance(source, ir.View):
            is_within = is_undefined(source.extent) or self.within(source.index, source.extent)
            return is_within and self.is_valid(source.buffer)
        return isinstance(source, ir.Alloc | ir.Table | None) and not isinstance(buffer, Const)

    def is_speculatable(self, access: ir.Load | ir.Store) -> bool:
        return self.within(access.index, access.extent) and self.is_valid(access.buffer)

    def modular(self, operand: Operand, depth: int = _EXPANSION) -> Affine:
        """A form that equals `operand` but for wrapping."""
        if constant_of(operand) is not None:
            return Affine.of(int(constant_of(operand)))
        source = self.definition.get(operand)
        if not isinstance(source, ir.Compute) or not depth:
            return Affine.of(operand)
        if source.op is Op.CONVERT and scalar_of(source.left.type).is_integer:
            return self.exact(source.left, depth - 1)
        return expand(source, lambda x: self.modular(x, depth - 1)) or Affine.of(operand)

    def exact(self, operand: Operand, depth: int = _EXPANSION) -> Affine:
        """A form that equals `operand`: its modular one, where that is sure not to wrap."""
        form, type = self.modular(operand, depth), scalar_of(operand.type)
        if operand in form.terms:
            return form
        fits = self.proves(form.minus(type.low)) and self.proves(form.times(-1).plus(type.high))
        return form if fits else Affine.of(operand)

    def interval(self, operand: Operand) -> tuple[int, int]:
        """The bounds that its type and the facts about it alone give."""
        low = self._least(operand, 1)
        while ((operand, Const(operand.type, low)), False) in self._truths:
            low += 1
        return low, -self._least(operand, -1)

    def proves(self, form: Affine) -> bool:
        """Whether `form` is sure not to be negative."""
        if not self._proving:
            self._steps_left = min(_STEPS, self._budget)
        self._proving += 1
        depths = (0,) if self._proving > 3 else (1, 2, _DEPTH)
        proved = any(self._search(form, depth) for depth in depths)
        self._proving -= 1
        return proved

    def _search(self, form: Affine, depth: int) -> bool:
        if form.constant + sum(self._least(*term) for term in form.terms.items()) >= 0:
            return True
        for value, coefficient in form.terms.items() if depth else ():
            for cases in self._limits(value, 1 if coefficient > 0 else -1):
                self._steps_left, self._budget = self._steps_left - 1, self._budget - 1
                if self._steps_left < 0:
                    return False
                rests = (
                    form.times(abs(fact.terms[value])).plus(fact, -abs(coefficient))
                    for fact in cases
                )
                if all(self._search(rest, depth - 1) for rest in rests):
                    return True
        return False

    def _least(self, value: Operand, coefficient: int) -> int:
        """The least that one term can be, by its type and the facts about it alone."""
        type, sign = scalar_of(value.type), 1 if coefficient > 0 else -1
        least = type.low if sign > 0 else -type.high
        for fact in self._about[value]:
            if len(fact.terms) == 1 and fact.terms[value] == sign:
                least = max(least, -fact.constant)
        return least * abs(coefficient)

    def _limits(self, value: Operand, sign: int) -> Iterator[list[Affine]]:
        """Ways to bound `sign * value` from below. In each, one of the listed facts holds."""
        for fact in reversed(self._about[value]):
            if fact.terms[value] * sign > 0:
                yield [fact]
        source = self.definition.get(value)
        if isinstance(source, ir.Compute):
            for scale, limits in self._defined_limits(source, lower=sign > 0):
                facts = [Affine({value: scale}).minus(limit).times(sign) for limit in limits]
                if all(fact.terms.get(value, 0) * sign > 0 for fact in facts):
                    yield facts

    def _defined_limits(
        self, source: ir.Compute, lower: bool
    ) -> Iterator[tuple[int, list[Affine]]]:
        """(k, forms): k times the result is at least (or at most) one of the forms."""
        op, args, last = source.op, source.args, constant_of(source.right)
        if op is (Op.MAX if lower else Op.MIN):
            yield from ((1, [self.exact(arg)]) for arg in args)
        elif op in (Op.MIN, Op.MAX, Op.SELECT):
            yield 1, [self.exact(arg) for arg in (source.left, source.right)]
        elif op is Op.AND:
            for mask in map(self.exact, reversed(args)):
                if self.proves(mask):
                    yield 1, [ZERO if lower else mask]
        elif op is Op.MOD and self.proves((divisor := self.exact(source.right)).minus(1)):
            yield 1, [ZERO if lower else divisor.minus(1)]
            if not lower and self.proves(dividend := self.exact(source.left)):
                yield 1, [dividend]
        elif op in (Op.FLOORDIV, Op.SHR) and last is not None and 0 < last < (1 << 32):
            if op is Op.FLOORDIV or last < scalar_of(source.left.type).bits:
                scale = last if op is Op.FLOORDIV else 1 << last
                yield scale, [self.exact(source.left).minus(scale - 1 if lower else 0)]
        elif op in (Op.POPCOUNT, Op.CLZ):
            yield 1, [Affine.of(0 if lower else scalar_of(source.left.type).bits)]
        elif op is Op.CONVERT and not scalar_of(source.left.type).is_float:
            if not scalar_of(source.left.type).is_integer:  # from a bool
                yield 1, [Affine.of(0 if lower else 1)]


def _compares_integers(source: ir.Compute) -> bool:
    comparison = source.op in (Op.EQ, Op.NE, Op.LT, Op.LE, Op.WITHIN)
    usable = not any(map(is_undefined, source.args))
    return comparison and usable and scalar_of(source.left.type).is_integer


class RewriterWithFacts(Rewriter):
    """A rewriter whose `facts` are those of the old function, just before the visited statement."""

    def __init__(self, function: Function) -> None:
        super().__init__()
        self.facts = Facts(function)

    def visit_all(self, statements: Iterable[Statement]) -> None:
        for statement in statements:
            super().visit_all([statement])
            self.learn(statement)

    def learn(self, statement: Statement) -> None:
        self.facts.learn(statement)

    def copy_regions(self, statement: Statement) -> list[Block]:
        regions = []
        for region in statement.regions:
            with self.facts.inside(statement, region):
                regions.append(self.copy_block(region))
        return regions
