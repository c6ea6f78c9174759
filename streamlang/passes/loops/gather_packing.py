"""Replaces a gather that an inner loop keeps repeating by a row of scratch, filled beforehand.

In `scores[letter, query[i]]` each lane has its own `letter` throughout the loop, and all lanes
share `query[i]`. Gathering every entry of each lane's row once makes the loop's loads contiguous.
That pays only if the loop is longer than the row, so both versions of the outer loop are kept.
"""

from typing import NamedTuple

from ...analysis.alias import origins_of
from ...analysis.uniformity import Kind, Uniformity
from ...ir.builder import i32
from ...ir.layout import allocate
from ...ir.ops import Op
from ...ir.statements import (
    Check,
    For,
    Function,
    Load,
    Loop,
    Operand,
    Statement,
    View,
    is_undefined,
)
from ...ir.types import scalar_of
from ...ir.walk import Rewriter, contains, definitions, values_defined_in

# Each lane's row is to stay in the nearest cache.
_LONGEST_ROW = 256


def tabulate(function: Function, kinds: Uniformity) -> Function:
    return _Tabulator(function, kinds).rewrite(function)


class _Lookup(NamedTuple):
    """`row` is given where the shared index picks the row, and each lane's index the column."""

    load: Load
    shared_index: Operand
    extent: Operand
    row: View | None


class _Tabulator(Rewriter):
    def __init__(self, function: Function, kinds: Uniformity) -> None:
        super().__init__()
        self.kinds, self.origins = kinds, origins_of(function)
        self.definition = definitions(function.body)
        self.chosen: dict[Statement, list[_Lookup]] = {}
        self.tables: dict[Statement, tuple[Operand, _Lookup]] = {}

    def visit(self, statement: Statement) -> None:
        if statement in self.tables:
            table, (_, index, extent, _) = self.tables[statement]
            self.bind(statement.results, [self.load(table, self.new(index), self.new(extent))])
        elif statement in self.chosen:
            self.tables = {x.load: (self._fill(x), x) for x in self.chosen[statement]}
            self.copy(statement)
            self.tables = {}
        elif isinstance(statement, For) and (found := self._lookups(statement)):
            self._both_versions(statement, *found)
        else:
            self.copy(statement)

    def _lookups(self, outer: For) -> tuple[For, list[_Lookup]] | None:
        inner = next((x for x in reversed(outer.body.body) if isinstance(x, Loop)), None)
        if (
            not isinstance(inner, For)
            or inner.exits
            or inner.step != 1
            or contains(inner.body, Loop)
        ):
            return None
        changing, in_inner = values_defined_in(outer.body), values_defined_in(inner.body)
        if self.kinds.varies(*inner.args[:2]) or not changing.isdisjoint(inner.args[:2]):
            return None
        written = self.origins.spaces_written(outer.body.body)
        loads = (x for x in inner.body.body if isinstance(x, Load))
        steady = (x for x in loads if self.origins.space(x.args[0]) not in written)
        # A check left in the loop on a lane's own index would come after the table is filled.
        checked = {arg for x in inner.body.body if isinstance(x, Check) for arg in x.args[:1]}
        if self.kinds.varies(*checked):
            return None
        candidates = filter(None, (self._lookup(load, in_inner) for load in steady))
        lookups = [
            x
            for x in candidates
            if x.extent not in changing
            and not self.kinds.varies(x.extent)
            and x.shared_index != inner.counter  # then no entry is wanted twice
        ]
        return (inner, lookups) if lookups else None

    def _lookup(self, load: Load, in_inner: set[Operand]) -> _Lookup | None:
        buffer, index, extent = load.args
        view = self.definition.get(buffer)
        if not isinstance(view, View) or self.kinds[view.args[0]] is not Kind.UNIFORM:
            return None
        table, row, stride, rows = view.args
        if (
            is_undefined(rows)
            or is_undefined(extent)
            or not in_inner.isdisjoint((table, stride, extent))
        ):
            return None
        if (
            self.kinds[row] is Kind.VARYING
            and buffer not in in_inner
            and not self.kinds.varies(index)
        ):
            return _Lookup(load, index, extent, None)
        if (
            self.kinds[index] is Kind.VARYING
            and index not in in_inner
            and not self.kinds.varies(row)
        ):
            return _Lookup(load, row, rows, view)
        return None

    def _both_versions(self, outer: For, inner: For, lookups: list[_Lookup]) -> None:
        start, stop = self.all_new(inner.args[:2])
        most = self.op(Op.MIN, self.op(Op.SUB_SAT, stop, start), 2 * _LONGEST_ROW)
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
        buffer, index, extent = lookup.load.args
        entries, self.position = self.new(lookup.extent), lookup.load.position
        (table,) = allocate(self, scalar_of(buffer.type), [entries]).buffers

        def fill(k: Operand) -> None:
            if lookup.row:
                whole, _, stride, _ = self.all_new(lookup.row.args)
                value = self.load(
                    self.view(whole, k, stride, entries), *self.all_new([index, extent])
                )
            else:
                value = self.load(self.new(buffer), k, entries)
            self.store(table, k, value, entries)

        self.count(i32(0), entries, (), fill)
        return table
