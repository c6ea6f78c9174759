"""Speculative narrowing: a kernel in 16 or 8 bits, which also says whether that was too few.

A guard only notes the greatest, or the least, of the values that it sees. Each loop keeps its own
pair of those and hands them outwards, so that its iterations stay as independent as they were.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial, reduce

from ...analysis.intervals import Interval, Intervals
from ...ir import statements as ir
from ...ir.builder import i32, types_of
from ...ir.faults import Fault
from ...ir.layout import ArrayParts, allocate, parts_of, split_parts
from ...ir.ops import Op
from ...ir.statements import Block, Const, Function, Operand, Operands, Statement, Value
from ...ir.types import I8, I16, I64, Array, Buffer, Scalar, Struct, Type, scalar_of
from ...ir.walk import Rewriter, definitions, functions_of, reaches, walk
from ..manager import run_passes, use
from ..parallel.lowering import lower_parallel_loops
from ..scalar.inline import inline
from ..scalar.simplify import simplify
from .ranges import Ranges, find_ranges
from .sentinel import NO_DRIFT, Sentinel
from .sources import sure_range, unswayed
from .web import SATURATING, Web, data_of


@lru_cache(maxsize=8)
def narrow_tables(function: Function, bits: int) -> Function:
    """Its result is a pair, whose second it sets if the first is void. If it cannot, it is kept.

    A void run may fault where the true one would not, but it stays within its arrays. It leaves a
    `while`, and faults before any work or slice whose size an overflow may have changed.
    """
    checks = (x for own in functions_of(function) for x in walk(own.body.body))
    if any(isinstance(x, ir.Check) and x.waived for x in checks):
        return function
    passes = [use(_inline_users_of_arrays), use(lower_parallel_loops, lanes_are_free=False)]
    flat, narrow = run_passes(function, [*passes, use(simplify)]), {8: I8, 16: I16}[bits]
    web = Web(flat, narrow)
    if not web.addresses or not (ranges := find_ranges(flat, web, narrow, Intervals(flat))):
        return function
    return run_passes(_Narrower(flat, web, ranges, narrow).rewrite(flat), [use(simplify)])


def _inline_users_of_arrays(function: Function) -> Function:
    return inline(function, lambda x, *_: any(isinstance(y.type, Buffer) for y in x.args))


@dataclass
class _Seen:
    """What the guards of one block have seen so far."""

    highs: list[Operand] = field(default_factory=list)
    lows: list[Operand] = field(default_factory=list)
    in_maxima: Collection[Operand] = ()  # those whose greatest the kernel's own loop finds


class _Narrower(Rewriter):
    """`new` gives a value of the web in its own width, and `small` in the narrow one."""

    def __init__(self, function: Function, web: Web, ranges: Ranges, narrow: Scalar) -> None:
        super().__init__()
        self.web, self.ranges, self.type = web, ranges, narrow
        self.definition, self.unswayed = definitions(function.body), unswayed(function)
        self.zero, self.smalls = Const(narrow, 0), dict[Operand, Operand]()
        self.seen: list[_Seen] = []

    def rewrite(self, function: Function) -> Function:
        def body(*params: Operand) -> Operands:
            self.seen = [_Seen()]
            self._define(function.body.params, params)
            self.visit_all(function.body.body)
            results = self._widened(function.returns, self.all_new(function.body.results))
            return [*results[:-1], self._is_void()]

        block = self.block([Value(x.type, x.name) for x in function.body.params], body)
        return replace(function, body=block)

    def small(self, x: Operand) -> Operand:
        if not isinstance(x, Const):
            return self.smalls[x]
        sentinel = self.web.sentinel
        return Const(self.type, sentinel.small if sentinel and self.web.is_sentinel(x) else x.value)

    def _wide(self, small: Operand, type: Scalar, may_be_sentinel: bool) -> Operand:
        sentinel = self.web.sentinel
        if sentinel and may_be_sentinel and type.low <= sentinel.wide <= type.high:
            return sentinel.widened(self, small, type)
        return self.convert(small, type)

    def _like(self, model: Operand, x: Operand) -> Operand:
        """`x` as it is to be held where `model` was."""
        if model in self.web.addresses and isinstance(x, Const):
            return ir.undefined(Buffer(self.type))
        return self.small(x) if model in self.web.values else self.new(x)

    def _define(self, olds: Sequence[Value], news: Operands) -> None:
        for old, new in zip(olds, news, strict=True):
            if old in self.web.values:
                self.smalls[old] = new
                new = self._wide(new, scalar_of(old.type), old in self.ranges.drifts)
            self.bind([old], [new])
            if old in self.ranges.early:
                self._kept(old)
            if choice := self.web.chosen_sources.get(old):
                arms = map(self.small, data_of(choice))
                self.smalls[old] = self.op(Op.SELECT, self.new(choice.args[0]), *arms)
            elif old in self.web.sources:
                known = sure_range(old, self.definition)
                self.smalls[old] = self._guarded_source(new, known, self.ranges.of(old))

    def _guarded_source(self, value: Operand, known: Interval, assumed: Interval) -> Operand:
        """One that strays becomes too high, so that a packed row of them needs no flags.

        No other trips the guard, since what is `assumed` is never above the kept range.
        """
        tests, small = [], self.convert(value, self.type)
        if known.high > assumed.high:
            tests.append(self.op(Op.LT, Const(value.type, assumed.high), value))
        if known.low < assumed.low:
            tests.append(self.op(Op.LT, value, assumed.low))
        if tests:
            small = self.op(Op.SELECT, self.any_of(tests), Const(self.type, self.type.high), small)
            self.seen[-1].highs.append(small)
        return small

    def _kept(self, x: Operand, admits_sentinel: bool = False) -> Operand:
        """A place that admits the sentinel still admits no drift from it."""
        found, kept, seen = self.ranges.of(x), self.ranges.kept, self.seen[-1]
        small, sentinel = self.small(x), self.web.sentinel
        high = small if found.high > kept.high else None
        low = small if found.low < kept.low else None
        if sentinel and (drift := self.ranges.drifts.get(x)):
            is_admitted = admits_sentinel and drift == NO_DRIFT
            if sentinel.is_high:
                high = self._but_for_sentinel(high, sentinel) if is_admitted else small
            else:
                low = self._but_for_sentinel(low, sentinel) if is_admitted else small
        if high is not None and x not in seen.in_maxima and high not in seen.highs:
            seen.highs.append(high)
        if low is not None and low not in seen.lows:
            seen.lows.append(low)
        return small

    def _but_for_sentinel(self, guarded: Operand | None, sentinel: Sentinel) -> Operand | None:
        if guarded is None:
            return None
        return self.op(Op.SELECT, self.op(Op.EQ, guarded, sentinel.small), self.zero, guarded)

    def _extremes(self, seens: Sequence[_Seen]) -> list[Operand]:
        """The first of each list comes in last, so that a loop's own is a plain total."""
        highs, lows = [x for y in seens for x in y.highs], [x for y in seens for x in y.lows]
        return [
            reduce(partial(self.op, op), reversed(values or [self.zero]))
            for op, values in ((Op.MAX, highs), (Op.MIN, lows))
        ]

    def _noted(self, results: Operands) -> Operands:
        """All but the last two, which are the extremes that a region's guards have seen."""
        self.seen[-1].highs.append(results[-2])
        self.seen[-1].lows.append(results[-1])
        return results[:-2]

    def _is_void(self) -> Operand:
        (high, low), kept = self._extremes(self.seen), self.ranges.kept
        is_high = self.op(Op.LT, Const(self.type, kept.high), high)
        return self.op(Op.OR, is_high, self.op(Op.LT, low, kept.low))

    def _may_run_away(self, statement: Statement) -> bool:
        if isinstance(statement, ir.Call):
            return reaches(statement.callee, ir.Loop, ir.Parallel, ir.Alloc)
        sizes = statement.bounds if isinstance(statement, ir.For) else ()
        sizes = statement.args if isinstance(statement, ir.Alloc | ir.AssumeLength) else sizes
        return not all(isinstance(x, Const) or x in self.unswayed for x in sizes)

    def visit(self, statement: Statement) -> None:
        web = self.web
        if self._may_run_away(statement):
            is_sound, size = self.op(Op.NOT, self._is_void()), Const(I64, 0)
            self.add(ir.Check, [is_sound, size], fault=Fault.SIZE, is_vital=True)
        for operand in statement.args if statement in self.ranges.finite_sums else ():
            if operand in self.ranges.drifts:
                self._kept(operand)
        if isinstance(statement, ir.If):
            arms = [partial(self._arm, statement, region) for region in statement.regions]
            results = self._noted(self.branch(self.new(statement.condition), *arms))
        elif isinstance(statement, ir.Loop):
            results = self._noted(self._loop(statement))
        else:
            args, attributes = list(self.all_new(statement.args)), statement.attributes
            if isinstance(statement, ir.Store) and web.is_in_table(statement):
                args[3] = self._kept(statement.value, statement.buffer in web.sentinel_tables)
            elif statement in web.tests:
                args = list(map(self.small, statement.args))
            elif isinstance(statement, ir.Compute):
                first = int(statement.op is Op.SELECT)
                args[first:] = [self._like(statement.result, x) for x in statement.args[first:]]
                if statement in self.ranges.saturating:
                    attributes = {**attributes, "op": SATURATING[statement.op]}
            types = map(self._type_of, statement.results)
            results = self.add(type(statement), args, types, **attributes)
        self._define(statement.results, results)

    def _type_of(self, value: Operand) -> Scalar | Buffer:
        assert isinstance(value.type, Scalar | Buffer)
        if value in self.web.addresses:
            return Buffer(self.type)
        return self.type if value in self.web.values else value.type

    def _arm(self, branch: ir.If, arm: Block) -> Operands:
        self.seen.append(_Seen())
        self.visit_all(arm.body)
        results = [self._like(*pair) for pair in zip(branch.results, arm.results, strict=True)]
        return [*results, *self._extremes([self.seen.pop()])]

    def _loop(self, loop: ir.Loop) -> Operands:
        def handed_on(values: Operands) -> list[Operand]:
            return [
                self._kept(x, y in self.ranges.drifts) if y in self.web.values else self._like(y, x)
                for y, x in zip(loop.carried, values, strict=True)
            ]

        def leave(condition: Operand, values: Operands) -> None:
            self.add(ir.Exit, [condition, *handed_on(values), *self._extremes(self.seen[-1:])])

        def body(*params: Operand) -> Operands:
            *own, high, low = params
            self.seen.append(_Seen([high], [low], maxima.values()))
            self._define(loop.body.params, own)
            if isinstance(loop, ir.While):
                leave(self._is_void(), loop.carried)
            for statement in loop.body.body:
                if isinstance(statement, ir.Exit):
                    leave(self.new(statement.condition), statement.values)
                else:
                    self.visit_all([statement])
            return [*handed_on(loop.body.results), *self._extremes([self.seen.pop()])]

        maxima = self._running_maxima(loop)
        inits = [*handed_on(loop.inits), self.zero, self.zero]
        types = [*map(self._type_of, loop.body.params), self.type, self.type]
        block, self.position = self.block(list(map(Value, types)), body), loop.position
        args = [*self.all_new(loop.bounds), *inits]
        results = self.add(type(loop), args, types_of(inits), [block], **loop.attributes)
        seen = self.seen[-1]
        seen.highs += [results[k] for k in maxima if loop.results[k] not in seen.in_maxima]
        return results

    def _running_maxima(self, loop: ir.Loop) -> dict[int, Operand]:
        """By its place, what each is the greatest of. A guard on it need only look at the end."""
        inside = walk(loop.body.body)
        is_watched = any(isinstance(x, ir.While) or self._may_run_away(x) for x in inside)
        if not isinstance(loop, ir.For) or loop.exits or is_watched:
            return {}
        found = {}
        for k, (total, after) in enumerate(zip(loop.carried, loop.body.results, strict=True)):
            step = self.definition.get(after) if total in self.web.values else None
            if isinstance(step, ir.Compute) and step.op is Op.MAX and total in step.args:
                found[k] = step.right if step.left == total else step.left
            elif isinstance(step, ir.For) and step in loop.body.body:
                own = step.results.index(after)
                if step.inits[own] == total and own in self._running_maxima(step):
                    found[k] = after
        return found

    def _widened(self, type: Type, parts: Operands) -> list[Operand]:
        """A result, whose arrays may be tables."""
        if isinstance(type, Struct):
            return [x for pair in split_parts(type.fields, parts) for x in self._widened(*pair)]
        if not isinstance(type, Array) or types_of(parts) == parts_of(type):
            return [*parts]
        table = ArrayParts.of(type, parts)
        self._widen(made := allocate(self, type.element, table.shape, zeroed=False), table)
        return [*made.parts]

    def _widen(self, target: ArrayParts, table: ArrayParts) -> None:
        def each(i: Operand) -> None:
            if len(table.shape) > 1:
                self._widen(target.row(self, i), table.row(self, i))
                return
            for wide, small in zip(target.buffers, table.buffers, strict=True):
                value = self.load(small, i, table.shape[0])
                is_narrowed = small.type != wide.type
                value = self._wide(value, scalar_of(wide.type), is_narrowed)
                self.store(wide, i, value, table.shape[0])

        self.count(i32(0), table.shape[0], (), each)
