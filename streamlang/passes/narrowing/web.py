"""Which of a kernel's scratch arrays, and which values, are worth holding in fewer bits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...analysis.alias import aliases_of
from ...ir import statements as ir
from ...ir.ops import Op
from ...ir.statements import Function, Operand, Statement, Value
from ...ir.types import Buffer, Scalar, scalar_of
from ...ir.walk import flows, reachable, walk
from .sentinel import Sentinel

# These give one of their operands, and so cannot take a total out of range.
CHOICES = frozenset({Op.MIN, Op.MAX, Op.SELECT})
SUMS = frozenset({Op.ADD, Op.SUB, Op.NEG, Op.ABS})
SATURATING = {Op.ADD: Op.ADD_SAT, Op.SUB: Op.SUB_SAT}
_CLAMPS = frozenset({Op.MIN, Op.MAX})
TESTS = frozenset({Op.EQ, Op.NE, Op.LT, Op.LE})


def data_of(statement: ir.Compute) -> tuple[Operand, ...]:
    return statement.args[statement.op is Op.SELECT :]


class _Paths:
    """How values are made of one another, by sums, by choices and by being handed on."""

    def __init__(self, statements: Sequence[Statement], stored: Sequence[Operand]) -> None:
        self.makers: dict[Operand, list[Operand]] = defaultdict(list)
        self._users: dict[Operand, list[Operand]] = defaultdict(list)
        for statement in statements:
            for target, source in _edges(statement):
                self.makers[target].append(source)
                self._users[source].append(target)
        steps = [x for x in statements if isinstance(x, ir.Compute)]
        self.sums = {x.result for x in steps if x.op in SUMS}
        self.clamps = {x.result for x in steps if x.op in _CLAMPS}
        compared = (y for x in steps if x.op in TESTS | _CLAMPS for y in x.args)
        self._wanted = reachable([*stored, *compared], self.makers.__getitem__)

    def made_from(self, seeds: Sequence[Operand]) -> set[Operand]:
        """But for the sums that are neither stored nor compared."""

        def users(x: Operand) -> Iterator[Operand]:
            return (y for y in self._users[x] if y in self._wanted or y not in self.sums)

        return set(reachable(seeds, users))


def _edges(statement: Statement) -> list[tuple[Value, Operand]]:
    if isinstance(statement, ir.Compute) and statement.op in CHOICES | SUMS:
        return [(statement.result, x) for x in data_of(statement)]
    edges = list(flows(statement))
    if isinstance(statement, ir.Loop):  # a slot has one width, whichever way it is read
        pairs = list(zip(statement.carried, statement.results, strict=True))
        edges += [*pairs, *((y, x) for x, y in pairs)]
    return edges


class Web:
    """The `addresses` of tables of integers, and the `values` that go from their loads to their
    stores, or to be compared. `sources` are what else those are made of. Of those, `costs` are
    subtracted, and `scores` are added where sums are maximised. Only `sentinel_tables` are given
    the `sentinel` by name.
    """

    def __init__(self, function: Function, narrow: Scalar) -> None:
        self._statements, self._narrow = list(walk(function.body.body)), narrow
        self.addresses = self._tables(function)
        stores = [x for x in self._statements if self.is_in_table(x) and isinstance(x, ir.Store)]
        stored = [x.value for x in stores]
        loads = [x.result for x in self._statements if self.is_in_table(x) and x.results]
        paths = _Paths(self._statements, stored)
        self.values = paths.made_from(loads)
        self._find_sentinel(function, stores, paths)
        self.tests = {
            x
            for x in self._statements
            if isinstance(x, ir.Compute) and x.op in TESTS and self._is_narrow_test(x)
        }
        given = (
            *stored,
            *(x for y in self.values for x in paths.makers[y]),
            *(x for y in self.tests for x in y.args),
        )
        self.named_sentinels = set(filter(self.is_sentinel, given))
        self.sources = {x for x in given if isinstance(x, Value) and x not in self.values}
        steps = [x for x in self._statements if isinstance(x, ir.Compute)]
        own = [x for x in steps if x.result in self.values]
        self.costs = self.sources & {x.right for x in own if x.op is Op.SUB}
        maximises = any(x.op is Op.MAX and not paths.sums.isdisjoint(x.args) for x in own)
        self.scores = self.sources & {
            y for x in own if x.op is Op.ADD and maximises for y in x.args
        }
        self.only_compared = self._only_compared(self.values & paths.sums)
        self._take_apart_choices(steps, function.body.params)

    def _only_compared(self, sums: set[Operand]) -> set[Operand]:
        """Those that go only to tests, to tables, and to choices that the sentinel would lose."""
        losing = Op.MIN if self.sentinel and self.sentinel.is_high else Op.MAX
        for x in self._statements:
            if not (x in self.tests or self.is_in_table(x) or getattr(x, "op", None) is losing):
                sums.difference_update(x.args, *(region.results for region in x.regions))
        return sums

    def _take_apart_choices(self, steps: Sequence[ir.Compute], params: Sequence[Value]) -> None:
        """In `match if a == b else mismatch`, it is the two parameters that get guards.

        One that is too large then voids every record, even if it is never chosen.
        """

        def is_settled(x: Operand) -> bool:
            value = ir.constant_of(x)
            return x in params if value is None else abs(value) <= self._narrow.high // 2

        choices = (x for x in steps if x.op is Op.SELECT and x.result in self.sources)
        self.chosen_sources: dict[Operand, ir.Compute] = {
            x.result: x for x in choices if all(map(is_settled, data_of(x)))
        }
        for source, choice in self.chosen_sources.items():
            arms = {x for x in data_of(choice) if isinstance(x, Value)}
            self.sources = self.sources - {source} | arms
            for kind in self.costs, self.scores:
                kind.update(arms if source in kind else ())

    def _find_sentinel(self, function: Function, stores: list[ir.Store], paths: _Paths) -> None:
        """A large constant that only clamps what is stored is none."""
        plain = [x for x in stores if x.value not in paths.sums and x.value not in paths.clamps]
        chosen = (*(self.values - paths.sums), *(x.value for x in plain))
        parts = (x for y in chosen for x in paths.makers[y])
        self.sentinel = Sentinel.among([*(x.value for x in stores), *parts], self._narrow)
        named = [x for x in plain if any(map(self.is_sentinel, (x.value, *paths.makers[x.value])))]
        self.values |= paths.made_from([x.value for x in named if isinstance(x.value, Value)])
        aliases = aliases_of(function)
        spaces = {aliases.space(x.buffer) for x in named}
        self.sentinel_tables = {x for x in self.addresses if aliases.space(x) in spaces}

    def is_in_table(self, statement: Statement) -> bool:
        return isinstance(statement, ir.Load | ir.Store) and statement.buffer in self.addresses

    def is_sentinel(self, x: Operand) -> bool:
        return self.sentinel is not None and ir.constant_of(x) == self.sentinel.wide

    def _is_narrow_test(self, test: ir.Compute) -> bool:
        if self.values.isdisjoint(test.args):
            return False
        known = [int(ir.constant_of(x) or 0) for x in test.args if not self.is_sentinel(x)]
        is_clear = not (self.sentinel and any(map(self.sentinel.is_beyond_edge, known)))
        return is_clear and all(self._narrow.low <= x <= self._narrow.high for x in known)

    def _tables(self, function: Function) -> set[Operand]:
        aliases = aliases_of(function)
        scratch = {x.result for x in self._statements if isinstance(x, ir.Alloc)}
        unfit = {aliases.space(x) for x, roots in aliases.roots.items() if not roots <= scratch}
        for statement in self._statements:
            if not isinstance(
                statement, ir.Load | ir.Store | ir.View | ir.Compute | ir.Loop | ir.Exit
            ):
                unfit |= {aliases.space(x) for x in statement.args if isinstance(x.type, Buffer)}
        return {
            x
            for x in aliases.roots
            if isinstance(x.type, Buffer)
            and aliases.space(x) not in unfit
            and scalar_of(x.type).is_integer
            and scalar_of(x.type).bits > self._narrow.bits
        }
