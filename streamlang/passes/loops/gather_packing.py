"""Array packing: a gather that an inner loop keeps repeating becomes a row of scratch.

In `scores[letter, query[i]]` each lane has its own `letter` throughout the loop, and all lanes
share `query[i]`. Gathering every entry of each lane's row once makes the loop's loads contiguous.
That pays only if the loop is longer than the row, so both versions of the outer loop are kept.
What the loop works out from an entry alone, such as its conversion, is done as the row is filled.
"""

from typing import NamedTuple

from ...analysis.alias import aliases_of
from ...analysis.invariance import LoopScope
from ...analysis.uniformity import Kind, ParamKinds, Uniformity
from ...ir import statements as ir
from ...ir.builder import i32
from ...ir.layout import allocate
from ...ir.ops import Op
from ...ir.statements import Block, Const, Function, Operand, Statement, is_undefined
from ...ir.types import BOOL, scalar_of
from ...ir.walk import Rewriter, contains, definitions, operands_of


def pack_gathers(function: Function, params: ParamKinds, longest_row: int) -> Function:
    """Each lane's row is to stay in the nearest cache, so it may have `longest_row` entries."""
    return _Packer(function, Uniformity(function, params), longest_row).rewrite(function)


class _Lookup(NamedTuple):
    """`row` is given where the shared index picks the row, and each lane's index the column."""

    load: ir.Load
    shared_index: Operand
    extent: Operand
    row: ir.View | None
    steps: list[ir.Compute]  # from an entry to what is packed

    @property
    def last(self) -> Statement:
        return self.steps[-1] if self.steps else self.load


def _steps_from(load: ir.Load, body: Block) -> list[ir.Compute]:
    """Those on the entry and constants alone, if the rest of the loop wants just one number."""
    steps, made = list[ir.Compute](), set[Operand](load.results)
    for x in body.body:
        if isinstance(x, ir.Compute) and {y for y in x.args if not isinstance(y, Const)} <= made:
            steps.append(x)
            made.add(x.result)
    others = (x for x in body.body if x not in steps)
    if not steps or made & {*operands_of(others), *body.results} != {steps[-1].result}:
        return []
    type = scalar_of(steps[-1].result.type)
    return steps if type is not BOOL and type.size <= scalar_of(load.result.type).size else []


class _Packer(Rewriter):
    def __init__(self, function: Function, kinds: Uniformity, longest_row: int) -> None:
        super().__init__()
        self.kinds, self.aliases = kinds, aliases_of(function)
        self.definition, self.longest_row = definitions(function.body), longest_row
        self.chosen: dict[Statement, list[_Lookup]] = {}
        self.tables: dict[Statement, tuple[Operand, _Lookup]] = {}

    def visit(self, statement: Statement) -> None:
        if statement in self.tables:  # what it was made from is left dead
            table, (_, index, extent, *_) = self.tables[statement]
            self.bind(statement.results, [self.load(table, self.new(index), self.new(extent))])
        elif statement in self.chosen:
            self.tables = {x.last: (self._fill(x), x) for x in self.chosen[statement]}
            self.copy(statement)
            self.tables = {}
        elif isinstance(statement, ir.For) and (found := self._lookups(statement)):
            self._both_versions(statement, *found)
        else:
            self.copy(statement)

    def _lookups(self, outer: ir.For) -> tuple[ir.For, list[_Lookup]] | None:
        inner = next((x for x in reversed(outer.body.body) if isinstance(x, ir.Loop)), None)
        if (
            not isinstance(inner, ir.For)
            or inner.exits
            or inner.step != 1
            or contains(inner.body, ir.Loop)
        ):
            return None
        around, scope = LoopScope(outer), LoopScope(inner)
        if self.kinds.varies(*inner.bounds) or not around.is_invariant(*inner.bounds):
            return None
        # A check left in the loop on a lane's own index would come after the table is filled.
        if self.kinds.varies(*(x.ok for x in inner.body.body if isinstance(x, ir.Check))):
            return None
        written = self.aliases.spaces_written(outer.body.body)
        loads = (x for x in inner.body.body if isinstance(x, ir.Load))
        unwritten = (x for x in loads if self.aliases.space(x.buffer) not in written)
        lookups = [
            x
            for x in filter(None, (self._lookup(load, scope) for load in unwritten))
            if around.is_invariant(x.extent)
            and not self.kinds.varies(x.extent)
            and x.shared_index != inner.counter  # then no entry is wanted twice
        ]
        return (inner, lookups) if lookups else None

    def _lookup(self, load: ir.Load, scope: LoopScope) -> _Lookup | None:
        row = self.definition.get(load.buffer)
        if not isinstance(row, ir.View) or self.kinds[row.buffer] is not Kind.UNIFORM:
            return None
        is_matrix = not (is_undefined(row.extent) or is_undefined(load.extent))
        if not is_matrix or not scope.is_invariant(row.buffer, row.stride, load.extent):
            return None

        def is_own(index: Operand, other: Operand, place: Operand) -> bool:
            is_ragged = self.kinds[index] is Kind.VARYING and not self.kinds.varies(other)
            return is_ragged and scope.is_invariant(place)

        if is_own(row.index, load.index, load.buffer):
            return _Lookup(load, load.index, load.extent, None, _steps_from(load, scope.body))
        if is_own(load.index, row.index, load.index):
            return _Lookup(load, row.index, row.extent, row, _steps_from(load, scope.body))
        return None

    def _both_versions(self, outer: ir.For, inner: ir.For, lookups: list[_Lookup]) -> None:
        start, stop = self.all_new(inner.bounds)
        most = self.op(Op.MIN, self.op(Op.SUB_SAT, stop, start), 2 * self.longest_row)
        too_long = self.any_of(
            self.op(Op.LE, self.op(Op.SHR, most, 1), self.new(x.extent)) for x in lookups
        )

        def version(chosen: dict[Statement, list[_Lookup]]) -> tuple[Operand, ...]:
            self.chosen = chosen
            self.copy(outer)
            return self.all_new(outer.results)

        results = self.branch(too_long, lambda: version({}), lambda: version({inner: lookups}))
        self.chosen = {}
        self.bind(outer.results, results)

    def _fill(self, lookup: _Lookup) -> Operand:
        load, row = lookup.load, lookup.row
        entries, self.position = self.new(lookup.extent), load.position
        (table,) = allocate(self, scalar_of(lookup.last.result.type), [entries]).buffers

        def fill(k: Operand) -> None:
            if row:
                own = self.view(self.new(row.buffer), k, self.new(row.stride), entries)
                value = self.load(own, self.new(load.index), self.new(load.extent))
            else:
                value = self.load(self.new(load.buffer), k, entries)
            self.bind(load.results, [value])
            for step in lookup.steps:
                self.copy(step)
            self.store(table, k, self.new(lookup.last.result), entries)

        self.count(i32(0), entries, (), fill)
        return table
