"""Which of a kernel's scratch arrays, and which values, are worth holding in fewer bits."""

from collections import defaultdict
from collections.abc import Sequence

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
TESTS = frozenset({Op.EQ, Op.NE, Op.LT, Op.LE})


def data_of(statement: ir.Compute) -> tuple[Operand, ...]:
    return statement.args[statement.op is Op.SELECT :]


class Web:
    """The `addresses` of tables of integers, and the `values` that go from their loads to their
    stores, or to be compared. `sources` are what else those are made of, and `costs` are the
    sources that are subtracted. Only `sentinel_tables` are given the `sentinel` by name.
    """

    def __init__(self, function: Function, narrow: Scalar) -> None:
        self._statements, self._narrow = list(walk(function.body.body)), narrow
        self.addresses = self._tables(function)
        stores = [x for x in self._statements if self.is_in_table(x) and isinstance(x, ir.Store)]
        stored = [x.value for x in stores]
        loads = [x.result for x in self._statements if self.is_in_table(x) and x.results]
        makers: dict[Operand, list[Operand]] = defaultdict(list)
        users: dict[Operand, list[Operand]] = defaultdict(list)
        sums, clamps, compared = set[Operand](), set[Operand](), list[Operand]()
        for statement in self._statements:
            edges: list[tuple[Value, Operand]] = list(flows(statement))
            if isinstance(statement, ir.Compute):
                if statement.op in CHOICES | SUMS:
                    edges = [(statement.result, x) for x in data_of(statement)]
                sums |= {statement.result} if statement.op in SUMS else set()
                clamps |= {statement.result} if statement.op in (Op.MIN, Op.MAX) else set()
                compared += statement.args if statement.op in TESTS | {Op.MIN, Op.MAX} else ()
            if isinstance(statement, ir.Loop):  # a slot has one width, whichever way it is read
                pairs = list(zip(statement.carried, statement.results, strict=True))
                edges += [*pairs, *((y, x) for x, y in pairs)]
            for target, source in edges:
                makers[target].append(source)
                users[source].append(target)
        wanted = reachable([*stored, *compared], makers.__getitem__)

        def made_from(seeds: Sequence[Operand]) -> set[Operand]:
            return set(
                reachable(seeds, lambda x: (y for y in users[x] if y in wanted or y not in sums))
            )

        self.values = made_from(loads)
        choices = [x for x in stored if x not in sums and x not in clamps]
        parts = (x for y in (*self.values, *choices) if y not in sums for x in makers[y])
        self.sentinel = Sentinel.among([*stored, *parts], narrow)
        plain = (x for x in stores if x.value not in sums and x.value not in clamps)
        named = [x for x in plain if any(map(self.is_sentinel, (x.value, *makers[x.value])))]
        self.values |= made_from([x.value for x in named if isinstance(x.value, Value)])
        aliases = aliases_of(function)
        spaces = {aliases.space(x.buffer) for x in named}
        self.sentinel_tables = {x for x in self.addresses if aliases.space(x) in spaces}
        self.tests = {
            x
            for x in self._statements
            if isinstance(x, ir.Compute) and x.op in TESTS and self._is_narrow_test(x)
        }
        given = (
            *stored,
            *(x for y in self.values for x in makers[y]),
            *(x for y in self.tests for x in y.args),
        )
        self.named_sentinels = set(filter(self.is_sentinel, given))
        self.sources = {x for x in given if isinstance(x, Value) and x not in self.values}
        found = (x for x in self._statements if isinstance(x, ir.Compute) and x.op is Op.SUB)
        self.costs = self.sources & {x.right for x in found if x.result in self.values}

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
