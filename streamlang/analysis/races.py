"""Finds the parallel loops whose iterations clash whatever the data.

A few iterations are executed symbolically: the first ones and the last, and the same of each inner
loop. An address is a linear form over symbols, so two that are equal are equal for every input.
The one assumption is that a length which is not known is long enough for those iterations.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from ..ir import statements
from ..ir.builder import folded
from ..ir.ops import Op
from ..ir.statements import Block, Compute, Const, Function, Operand, Parallel, Statement, Value
from ..ir.types import I32, Scalar, scalar_of
from ..ir.walk import definitions, walk
from .affine import ZERO, Linear
from .alias import allocated_in, flows, origins_of
from .ranges import Facts

_ITERATIONS = 8
_STEPS_PER_ITERATION = 300  # branches, loops and calls
_DEPTH = 32  # of an expression
_ON_DEMAND = (Compute, statements.View, statements.Agree, statements.Table, statements.Load)


class Race(NamedTuple):
    """One that is not `certain` updates an element in as many iterations as the data decide."""

    loop: Parallel
    store: Statement
    other: Statement
    certain: bool


def find_races(function: Function) -> Iterator[Race]:
    origins = origins_of(function)
    for loop in walk(function.body.body):
        if isinstance(loop, Parallel):
            (body,) = loop.regions
            shared = {y for x in walk(body.body) for y in origins.writes(x)} - allocated_in(body)
            if shared and (race := _Execution(function, shared).race(loop)):
                facts = Facts(function)
                if not facts.proves(Linear.of(1).minus(facts.exact(loop.args[0]))):
                    yield race


class _Varies(IntEnum):
    """How a value depends on the iteration."""

    NOT = 0
    LINEARLY = 1
    OTHERWISE = 2


class _Term(NamedTuple):
    """A number or an address."""

    form: Linear
    varies: _Varies = _Varies.NOT

    @property
    def key(self) -> Hashable:
        return frozenset(self.form.terms.items()), self.form.constant


class _Path(NamedTuple):
    """The conditions for getting somewhere that all iterations share, and if there are others."""

    shared: frozenset[tuple[Hashable, bool]] = frozenset()
    is_sure: bool = True

    def given(self, condition: _Term, truth: bool) -> "_Path | None":
        if not condition.form.terms:
            return self if bool(condition.form.constant) == truth else None
        if condition.varies:
            return self._replace(is_sure=False)
        if (condition.key, not truth) in self.shared:
            return None
        return self._replace(shared=self.shared | {(condition.key, truth)})


class _Touch(NamedTuple):
    iteration: int
    access: Statement
    path: _Path


class _Execution:
    """A value is worked out only once an address of `shared` memory or a condition needs it."""

    def __init__(self, function: Function, shared: set[Value]) -> None:
        self.definition = definitions(function.body)
        self.origins, self.shared = origins_of(function), shared
        self.inside: set[Operand] = set()
        self.entered: set[Function] = set()
        self.terms: dict[Operand, _Term] = {}
        self.symbols: dict[Hashable, Value] = {}
        self.sizes: set[Operand] = set()  # symbols that nothing here bounds
        self.touches: dict[Hashable, dict[_Touch, None]] = defaultdict(dict)
        self.iteration = self.steps_left = 0

    def race(self, loop: Parallel) -> Race | None:
        count = self.term(loop.args[0]).form
        leading = _ITERATIONS if not count.terms or self._is_large(count) else 2
        for self.iteration, index in enumerate(_sample(count, 1, leading)):
            self.steps_left = _STEPS_PER_ITERATION
            self._block(loop.regions[0], [_Term(index, _Varies.LINEARLY)], _Path())
        found = (race for touches in self.touches.values() for race in _races(loop, [*touches]))
        return max(found, key=lambda race: race.certain, default=None)

    def term(self, operand: Operand, depth: int = _DEPTH) -> _Term:
        if isinstance(operand, Const):
            is_known = operand.value is not None and not scalar_of(operand.type).is_float
            return _Term(Linear.of(int(operand.value))) if is_known else self._symbol(operand)
        if operand not in self.terms:
            source = self.definition.get(operand)
            was_loaded = isinstance(source, statements.Load) and operand not in self.inside
            if was_loaded or not isinstance(source, _ON_DEMAND):  # from before the loop
                self.terms[operand] = _Term(Linear.of(operand))
                self.sizes.add(operand)
            elif depth:
                args = [self.term(arg, depth - 1) for arg in source.args]
                self.terms[operand] = self._value(source, args)
            else:
                return _unknown()
        return self.terms[operand]

    def _symbol(self, name: Hashable, *args: _Term) -> _Term:
        """The same function of the same terms is always the same symbol."""
        symbol = self.symbols.setdefault((name, *(arg.key for arg in args)), Value(I32))
        return _function_of(args, Linear.of(symbol))

    def _is_large(self, form: Linear) -> bool:
        terms = form.terms.items()
        return bool(terms) and all(x in self.sizes and factor > 0 for x, factor in terms)

    def _block(self, block: Block, args: Sequence[_Term], path: _Path) -> list[_Term]:
        self.terms.update(zip(block.params, args, strict=True))
        for statement in block.body:
            if isinstance(statement, statements.Load | statements.Store):
                self._touch(statement, path)
            if isinstance(statement, _ON_DEMAND):
                self.terms.pop(statement.result, None)
                self.inside.add(statement.result)
            if not (
                statement.regions
                or isinstance(statement, statements.Call | statements.Exit | statements.Alloc)
            ):
                continue
            self.steps_left -= 1
            given = [self.term(arg) for arg in statement.args]
            onward = path.given(given[0], False) if isinstance(statement, statements.Exit) else path
            if onward is None or self.steps_left < 0:
                return [_unknown() for _ in block.results]
            path = onward
            results = self._statement(statement, given, path)
            results = results or [_unknown() for _ in statement.results]
            self.terms.update(zip(statement.results, results, strict=True))
        return [self.term(result) for result in block.results]

    def _statement(self, statement: Statement, args: list[_Term], path: _Path) -> list[_Term]:
        """Its results, if anything is known of them."""
        match statement:
            case statements.If():
                arms = zip(statement.regions, (True, False), strict=True)
                ways = ((arm, path.given(args[0], truth)) for arm, truth in arms)
                outcomes = [self._block(arm, (), way) for arm, way in ways if way]
                return [
                    each[0] if each[0] == each[-1] else self._symbol(Op.SELECT, args[0], *each)
                    for each in zip(*outcomes, strict=True)
                ]
            case statements.Call():
                return self._call(statement, args, path)
            case statements.While():
                self._block(statement.body, args, path)
            case statements.For():
                self._counted(statement, args[0], args[1], statement.step, args[2:], path)
            case Parallel():
                self._counted(statement, _Term(ZERO), args[0], 1, [], path)
        return []

    def _touch(self, access: Statement, path: _Path) -> None:
        if self.shared.isdisjoint(self.origins.of(access.args[0])):
            return
        if isinstance(access, statements.Store) or access.result in _used(self.origins.function):
            address = _sum(self.term(access.args[0]), self.term(access.args[1]))
            self.touches[address.key][_Touch(self.iteration, access, path)] = None

    def _call(self, call: statements.Call, args: list[_Term], path: _Path) -> list[_Term]:
        callee, outer = call.callee, (self.origins, self.shared)
        pairs = zip(callee.body.params, call.args, strict=True)
        shared = {x for x, arg in pairs if not self.shared.isdisjoint(self.origins.of(arg))}
        if not shared and all(isinstance(x.type, Scalar) and x.type.is_float for x in call.results):
            return []
        if callee not in self.entered:
            self.entered.add(callee)
            self.definition |= definitions(callee.body)
        self.origins, self.shared = origins_of(callee), shared
        results = self._block(callee.body, args, path)
        self.origins, self.shared = outer
        return results

    def _counted(
        self, loop: Statement, start: _Term, stop: _Term, step: int, inits: list[_Term], path: _Path
    ) -> None:
        sign = 1 if step > 0 else -1
        span = stop.form.minus(start.form).times(sign)
        offsets = _sample(span, abs(step), 2)
        if span.terms and (start.varies or stop.varies) and not self._is_large(span):
            offsets, path = offsets[:1], path._replace(is_sure=False)
        for offset in offsets[:1] if isinstance(loop, statements.For) and loop.exits else offsets:
            varies = start.varies if offset in offsets[:2] else max(start.varies, stop.varies)
            counter = _Term(start.form.plus(offset, sign), varies)
            self._block(loop.regions[0], [counter, *inits], path)
            inits = [_unknown() for _ in inits]

    def _value(self, statement: Statement, args: list[_Term]) -> _Term:
        if isinstance(statement, statements.Table):
            return self._symbol(statement)
        if isinstance(statement, statements.Load):
            address = _sum(args[0], args[1])
            return _unknown() if address.varies else self._symbol(statements.Load, address)
        if isinstance(statement, statements.View):
            return _sum(args[0], self._product(args[1], args[2]))
        if not isinstance(statement, Compute):
            return args[0]
        op, type = statement.op, scalar_of(statement.result.type)
        source = scalar_of(statement.args[0].type)
        pairs = zip(statement.args, args, strict=True)
        known = [x if arg.form.terms else Const(x.type, arg.form.constant) for x, arg in pairs]
        result = None if type.is_float else folded(op, known, type)
        if source.is_integer and (linear := self._linear(op, args, source, type)):
            return linear._replace(form=self.term(result).form) if result else linear
        if result:
            return _function_of(args, self.term(result).form)
        if source.is_integer and (chosen := self._by_order(op, args[0], args[-1])):
            return _function_of(args, chosen)
        return self._symbol((op, type), *args)

    def _linear(self, op: Op, args: list[_Term], source: Scalar, type: Scalar) -> _Term | None:
        if op in (Op.ADD, Op.SUB):
            return _sum(args[0], args[1], sign=1 if op is Op.ADD else -1)
        if op is Op.MUL:
            return self._product(args[0], args[1])
        return args[0] if op is Op.CONVERT and type.is_integer and type.holds(source) else None

    def _by_order(self, op: Op, a: _Term, b: _Term) -> Linear | None:
        """The result of comparing two integers, where sizes are large and the iteration is not."""
        gap, varies = _sum(b, a, sign=-1)
        is_compared = op in (Op.EQ, Op.NE, Op.LT, Op.LE)
        if gap.terms and is_compared and varies is not _Varies.LINEARLY:
            return None
        if op in (Op.EQ, Op.NE):  # at most one iteration finds them equal
            return Linear.of(int((gap == ZERO) == (op is Op.EQ)))
        rises = self._is_large(gap) if gap.terms else gap.constant > 0
        if gap.terms and not rises and not self._is_large(gap.times(-1)):
            return None
        if op in (Op.MIN, Op.MAX):
            return b.form if rises == (op is Op.MAX) else a.form
        return Linear.of(int(rises or (op is Op.LE and gap == ZERO))) if is_compared else None

    def _product(self, a: _Term, b: _Term) -> _Term:
        varies = _Varies(min(a.varies + b.varies, _Varies.OTHERWISE))
        if a.form.terms and b.form.terms:
            return self._symbol(Op.MUL, a, b)._replace(varies=varies)
        factor, other = (b, a) if a.form.terms else (a, b)
        return _Term(other.form.times(factor.form.constant), varies)


@lru_cache(maxsize=16)
def _used(function: Function) -> set[Operand]:
    """A record is loaded whole, but the fields that nothing then looks at do not count as read."""
    found = set(function.body.results)
    passed: list[tuple[Value, Operand]] = []
    for statement in walk(function.body.body):
        args: Iterable[Operand] = statement.args
        if isinstance(statement, statements.Call):
            pairs = zip(statement.callee.body.params, args, strict=True)
            args = [arg for param, arg in pairs if param in _used(statement.callee)]
        elif isinstance(statement, statements.If | statements.Loop | statements.Exit):
            args = statement.args[: getattr(statement, "leading_args", 1)]
        elif isinstance(statement, Parallel):
            found.update(statement.regions[0].results)
        found.update(args)
        passed += flows(statement)
    while more := {source for target, source in passed if target in found} - found:
        found |= more
    return found


def _sum(a: _Term, b: _Term, sign: int = 1) -> _Term:
    return _Term(a.form.plus(b.form, sign), max(a.varies, b.varies))


def _function_of(args: Sequence[_Term], form: Linear) -> _Term:
    return _Term(form, _Varies.OTHERWISE if any(arg.varies for arg in args) else _Varies.NOT)


def _unknown() -> _Term:
    return _Term(Linear.of(Value(I32)), _Varies.OTHERWISE)


def _sample(span: Linear, step: int, leading: int) -> list[Linear]:
    """The first few of `range(0, span, step)`, and the last."""
    if span.terms:
        return [*map(Linear.of, range(leading)), span.minus(1)] if step == 1 else [ZERO]
    every = range(0, span.constant, step)
    return [*map(Linear.of, [*every[:leading], *every[leading:][-1:]])]


def _races(loop: Parallel, touches: list[_Touch]) -> Iterator[Race]:
    """Those at one address."""
    stores = [x for x in touches if isinstance(x.access, statements.Store)]
    writers = {x.iteration for x in stores}
    updaters = writers & {x.iteration for x in touches if isinstance(x.access, statements.Load)}
    for store, other in product(stores, [*stores, *touches]):
        ours, theirs = store.path, other.path
        if store.iteration != other.iteration:
            together = ours.shared <= theirs.shared or theirs.shared <= ours.shared
            if together and theirs.is_sure and (ours.is_sure or len(writers) > 1):
                yield Race(loop, store.access, other.access, certain=True)
                return
    if len(updaters) > 1:
        yield Race(loop, stores[0].access, stores[0].access, certain=False)
