"""Interval analysis: the least and greatest value of each integer, and which operations may wrap.

It follows products, masks and constant tables, which `inequalities.py` does not, and asks that for
what conditions and checks imply. Of two rounds, the first gives carried values their bounds.
"""

from collections import defaultdict
from functools import cache
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np

from ..errors import NOWHERE
from ..ir import statements as ir
from ..ir.ops import Op
from ..ir.statements import Block, Compute, Function, Operand, Statement, Value, constant_of
from ..ir.types import Scalar, scalar_of
from ..ir.walk import flows, reachable, walk
from .alias import aliases_of
from .inequalities import Facts

_DEPTH = 24  # of a condition


class Interval(NamedTuple):
    low: int
    high: int

    @classmethod
    def round(cls, *values: int) -> "Interval":
        return cls(min(values), max(values))

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)

    def fits(self, type: Scalar) -> bool:
        return type.low <= self.low and self.high <= type.high

    def plus(self, other: "Interval") -> "Interval":
        return Interval(self.low + other.low, self.high + other.high)

    def meet(self, low: int, high: int) -> "Interval":
        return Interval(max(self.low, low), min(self.high, high))


_Bounds: TypeAlias = dict[Operand, Interval]


def _both(a: _Bounds, b: _Bounds) -> _Bounds:
    return a | b | {x: a[x].meet(*b[x]) for x in a.keys() & b.keys()}


def _one_of(a: _Bounds, b: _Bounds) -> _Bounds:
    pairs = ((x, a[x], b[x]) for x in a.keys() & b.keys())
    return {x: Interval(min(p.low, q.low), max(p.high, q.high)) for x, p, q in pairs}


class Intervals:
    def __init__(self, function: Function) -> None:
        self._aliases = aliases_of(function)
        self.numbers = _value_numbers(function)
        self._known: _Bounds = {}
        self._either: _Bounds = {}  # by the conditions of the enclosing branches
        self.at: dict[tuple[Statement, Operand], Interval] = {}  # by the conditions there too
        # For each operation that may wrap, the bounds that its result would have otherwise.
        self.wrapping: dict[Statement, Interval] = {}
        for _ in range(2):
            self._facts, self.wrapping = Facts(function), {}
            for value, first in self.numbers.items():  # so that what is known of one holds of both
                if value is not first and isinstance(self._facts.definition[value], ir.Load):
                    self._facts.definition[value] = _copy(value, first)
            self._block(function.body)

    def __getitem__(self, operand: Operand) -> Interval:
        type, value = scalar_of(operand.type), constant_of(operand)
        if value is not None:
            return Interval(int(value), int(value))
        return self._known.get(operand) or Interval(type.low, type.high)

    def _here(self, operand: Operand) -> Interval:
        first = self.numbers.get(operand, operand)
        found = (
            self[operand].meet(*self._facts.interval(operand)).meet(*self._facts.interval(first))
        )
        return found.meet(*self._either[first]) if first in self._either else found

    def _bounded_by(self, condition: Operand, truth: bool) -> _Bounds:
        """What follows from a condition. Unlike `Facts`, it joins the two sides of an `or`."""

        @cache
        def given(test: Operand, truth: bool, depth: int) -> _Bounds:
            source = self._facts.definition.get(test) if depth else None
            if isinstance(source, ir.If):
                ends = [arm.results[source.results.index(test)] for arm in source.regions]
                ways = [
                    _both(
                        given(source.condition, arm == 0, depth - 1), given(end, truth, depth - 1)
                    )
                    for arm, end in enumerate(ends)
                    if constant_of(end) != (not truth)
                ]
                return _one_of(ways[0], ways[-1]) if ways else {}
            if isinstance(source, Compute) and source.op is Op.NOT:
                return given(source.left, not truth, depth)
            if not (isinstance(source, Compute) and _is_integer(source.left)):
                return {}
            with self._facts.tentatively():
                self._facts.assume(test, truth)
                bounds = self._facts.interval
                return {self.numbers.get(x, x): Interval(*bounds(x)) for x in source.args}

        return given(condition, truth, _DEPTH)

    def _block(self, block: Block) -> None:
        for statement in block.body:
            if statement.regions:
                self._structured(statement)
            elif _is_integer(*statement.results[:1]) and (found := self._bounds(statement)):
                type = scalar_of(statement.result.type)
                exact = self._facts.exact
                if not found.fits(type) and statement.result in exact(statement.result).terms:
                    self.wrapping[statement], found = found, Interval(type.low, type.high)
                self._known[statement.result] = found.meet(type.low, type.high)
            self._facts.learn(statement)

    def _structured(self, statement: Statement) -> None:
        if isinstance(statement, ir.For | ir.Parallel):
            ends = *self._here(statement.start), *self._here(statement.stop)
            self._known[statement.counter] = Interval.round(*ends)
        for region in statement.regions:
            outer = self._either
            if isinstance(statement, ir.If):
                truth = region is statement.regions[0]
                self._either = _both(outer, self._bounded_by(statement.condition, truth))
            with self._facts.inside(statement, region):
                self._block(region)
            self._either = outer
        sources: dict[Operand, list[Operand]] = defaultdict(list)
        for target, source in flows(statement):
            if _is_integer(target) and not ir.is_undefined(source):
                sources[target].append(source)
        for carried in sources:  # one carried value may be handed to another
            origins = reachable([carried], lambda x: sources.get(x, ()))
            if found := [end for x in origins if x not in sources for end in self[x]]:
                self._known[carried] = Interval.round(*found)

    def _bounds(self, statement: Statement) -> Interval | None:
        if isinstance(statement, ir.Load):
            return self._of_tables(statement.buffer)
        if not isinstance(statement, Compute):
            return None
        op, operands = statement.op, (statement.left, statement.right)
        if scalar_of(operands[0].type).is_float:
            return None
        a, b = self._here(operands[0]), self._here(operands[-1])
        self.at[statement, operands[0]], self.at[statement, operands[-1]] = a, b
        return interval_of(op, a, b, statement)

    def _of_tables(self, buffer: Operand) -> Interval | None:
        ends: list[int] = []
        for root in self._aliases.of(buffer):
            if not isinstance(table := self._facts.definition.get(root), ir.Table):
                return None
            ends += entries_of(table) or ()
        return Interval.round(*ends) if ends else None


def entries_of(table: ir.Table) -> Interval | None:
    entries = np.frombuffer(table.data, scalar_of(table.result.type).dtype)
    return Interval(int(entries.min()), int(entries.max())) if len(entries) else None


def _value_numbers(function: Function) -> dict[Operand, Value]:
    """For each result of an operation or a load, the first that is the same."""
    numbers: dict[Operand, Value] = {}
    firsts: dict[object, Value] = {}
    aliases, writes = aliases_of(function), 0
    for statement in walk(function.body.body):
        inner = walk([statement]) if isinstance(statement, ir.Loop) else [statement]
        writes += any(map(aliases.writes, inner))  # a loop's come round to its top
        if isinstance(statement, Compute | ir.View | ir.Load):
            is_load = isinstance(statement, ir.Load)
            may_change = is_load and not aliases.reads(statement).isdisjoint(aliases.written)
            kind = getattr(statement, "op", is_load), statement.result.type, may_change * writes
            key = kind, *(numbers.get(arg, arg) for arg in statement.args)
            numbers[statement.result] = firsts.setdefault(key, statement.result)
    return numbers


def _copy(result: Operand, source: Value) -> Compute:
    assert isinstance(result, Value)
    return Compute((source,), (result,), (), NOWHERE, {"op": Op.CONVERT})


def _is_integer(operand: Operand | None = None) -> bool:
    return operand is not None and isinstance(operand.type, Scalar) and operand.type.is_integer


def interval_of(op: Op, a: Interval, b: Interval, statement: Compute) -> Interval | None:
    """Of an operation's result, but for wrapping."""
    type = scalar_of(statement.result.type)
    counts = [min(max(count, 0), type.bits) for count in b] if b.low >= 0 else [0, type.bits]
    match op:
        case Op.ADD:
            return a.plus(b)
        case Op.SUB:
            return Interval(a.low - b.high, a.high - b.low)
        case Op.MUL:
            return Interval.round(*(x * y for x, y in product(a, b)))
        case Op.NEG:
            return Interval(-a.high, -a.low)
        case Op.ABS:
            return Interval(max(a.low, -a.high, 0), a.magnitude)
        case Op.SHL | Op.SHR:
            pairs = product(a, counts)
            return Interval.round(*(x << n if op is Op.SHL else x >> n for x, n in pairs))
        case Op.MIN | Op.MAX:
            return Interval(*map(min if op is Op.MIN else max, a, b))
        case Op.SELECT | Op.CONVERT:
            return Interval.round(*a, *b)
        case Op.FLOORDIV if b.low >= 0:
            return Interval.round(*(x // max(y, 1) for x, y in product(a, b)))
        case Op.MOD if b.low >= 0:
            return Interval(0, max(b.high - 1, 0))
        case Op.AND if max(a.low, b.low) >= 0:
            return Interval(0, min(x.high for x in (a, b) if x.low >= 0))
        case Op.OR | Op.XOR if min(a.low, b.low) >= 0:
            return Interval(0, (1 << max(a.high, b.high).bit_length()) - 1)
        case Op.POPCOUNT | Op.CLZ:
            return Interval(0, type.bits)
    return None
