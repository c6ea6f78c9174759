"""Cache tiling: an inner loop is strip-mined, and the loop over its strips goes outermost.

All the outer iterations then visit one strip before any visits the next. That pays where a strip
touches a few rows that each outer iteration touches again, as in a transposition or a product.
It assumes that checks have been hoisted, and that no loop is on the lanes yet.
"""

from collections.abc import Iterator

from ...analysis.dependence import Dependences
from ...analysis.inequalities import Facts
from ...analysis.invariance import LoopScope
from ...ir import statements as ir
from ...ir.builder import i32
from ...ir.operands import Effect
from ...ir.ops import Op
from ...ir.statements import Const, Function, Operand, Statement
from ...ir.types import I32, I64, scalar_of
from ...ir.walk import Rewriter, accesses_in, contains, walk

_CONFLICTING = 1024  # bytes. Rows that are a multiple of this apart fall in few sets of a cache


def tile_for_cache(
    function: Function, strip: int, most_lines: int, most_pages: int, shortest_row: int
) -> Function:
    """A short loop stays one strip. The nearest cache holds a column of `most_lines` rows.

    Beyond that, loads down a column are still quick up to `most_pages`, unless they share few sets.
    A deeper nest is tiled only if it rereads rows of at least `shortest_row`.
    """
    return _Tiler(function, strip, most_lines, most_pages, shortest_row).rewrite(function)


class _Tiler(Rewriter):
    def __init__(
        self, function: Function, strip: int, most_lines: int, most_pages: int, shortest_row: int
    ) -> None:
        super().__init__()
        self.strip, self.most_lines, self.most_pages = strip, most_lines, most_pages
        self.shortest_row = shortest_row
        self.facts = Facts(function)
        self.dependences = Dependences(function, self.facts)

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, ir.Parallel):
            self.copy_unchanged([statement])
        elif isinstance(statement, ir.For) and (inner := self._inner_loop(statement)):
            self._tile(statement, inner)
        else:
            self.copy(statement)

    def _inner_loop(self, outer: ir.For) -> ir.For | None:
        *prologue, inner = outer.body.body or [outer]
        if inner is outer or not isinstance(inner, ir.For) or inner.step != 1:
            return None
        scope = LoopScope(outer)
        if outer.in_order or any(isinstance(x, ir.Loop) for x in walk(prologue)):
            return None  # the prologue runs again for each strip
        bounds = (x for loop in (inner, *_deeper_loops(inner)) for x in loop.bounds)
        if outer.carried or inner.carried or not scope.is_invariant(*bounds):
            return None
        if inner.trips is not None and inner.trips <= self.most_lines:
            return None
        if not all(map(_is_reorderable, walk(outer.body.body))):
            return None
        written = self.dependences.aliases.spaces_written(outer.body.body)
        early = (self.dependences.aliases.space(x.buffer) for x in accesses_in(prologue))
        is_wanted = written.isdisjoint(early) and any(self._revisited(outer, inner))
        return inner if is_wanted and self._keeps_order(outer, inner, written) else None

    def _revisited(self, outer: ir.For, inner: ir.For) -> Iterator[ir.Load | ir.Store]:
        """Where the inner loop picks a row, or a column, that each outer iteration uses too."""
        by_outer, by_inner = (LoopScope(x).counter_dependents() for x in (outer, inner))
        is_deep, changing = contains(inner.body, ir.Loop), LoopScope(inner).changing
        for access in accesses_in([inner]):
            row, column = access.buffer, access.index
            is_down_a_column = row in by_inner and outer.counter in self.facts.modular(column).terms
            is_reused = is_deep and column not in by_outer and by_inner & {row, column}
            if row in changing and row not in by_outer and (is_down_a_column or is_reused):
                yield access

    def _keeps_order(self, outer: ir.For, inner: ir.For, written: set[int]) -> bool:
        """Iterations that share a value of either counter keep their order. No others may meet."""
        tests, scope, counters = self.dependences, LoopScope(outer), (outer.counter, inner.counter)
        spaces = (tests.accesses([inner], space) for space in written)
        is_owned = all(tests.are_owned(accesses, scope, counters) for accesses in spaces)
        return is_owned and not tests.may_show_order(outer)

    def _misses_cache(self, outer: ir.For, inner: ir.For, trips: Operand) -> Operand:
        """Emits the test for whether the nest is large enough to gain from strips."""
        is_long = self.op(Op.LT, Const(I64, self.most_lines), trips)
        if deeper := _deeper_loops(inner):
            are_long = (
                self.op(Op.LE, Const(I64, self.shortest_row), self._trips(x)) for x in deeper
            )
            return self.op(Op.AND, is_long, self.any_of(are_long))
        revisited = list(self._revisited(outer, inner))
        if any(isinstance(x, ir.Store) for x in revisited):
            return is_long
        misses = [self.op(Op.LT, Const(I64, self.most_pages), trips)]
        for row in (self.facts.definition.get(x.buffer) for x in revisited):
            if isinstance(row, ir.View) and LoopScope(outer).is_invariant(row.stride):
                step = self.convert(self.new(row.stride), I64)
                step = self.op(Op.MUL, step, scalar_of(row.result.type).size)
                misses.append(self.op(Op.EQ, self.op(Op.AND, step, _CONFLICTING - 1), 0))
        return self.op(Op.AND, is_long, self.any_of(misses))

    def _trips(self, loop: ir.For) -> Operand:
        start, stop = (self.convert(x, I64) for x in self.all_new(loop.bounds))
        return self.op(Op.MUL, self.op(Op.SUB, stop, start), 1 if loop.step > 0 else -1)

    def _tile(self, outer: ir.For, inner: ir.For) -> None:
        """Each strip counts from 0, which spares `auto_parallelise` a test and a scalar copy."""
        narrowest = min(scalar_of(x.buffer.type).size for x in accesses_in([inner]))
        length = self.strip * max(4 // narrowest, 1)  # so that a strip still fills the lanes
        trips = self._trips(inner)
        is_huge = self.op(Op.LT, Const(I64, I32.high), trips)
        in_strips = self.op(Op.OR, is_huge, self._misses_cache(outer, inner, trips))
        size = self.op(Op.SELECT, in_strips, Const(I64, length), Const(I64, I32.high))
        many = self.op(Op.FLOORDIV, self.op(Op.ADD, trips, length - 1), length)

        def strip(number: Operand) -> None:
            done = self.op(Op.MUL, self.convert(number, I64), size)
            count = self.op(Op.MAX, self.op(Op.MIN, self.op(Op.SUB, trips, done), size), 0)
            first = self.op(Op.ADD, self.new(inner.start), self.convert(done, I32))
            stop = self.convert(count, I32)

            def cell(k: Operand) -> None:
                self.splice(inner.body, self.op(Op.ADD, k, first))

            def row(counter: Operand) -> None:
                self.bind([outer.counter], [counter])
                self.copy_unchanged(outer.body.body[:-1])
                self.count(i32(0), stop, (), cell, **inner.attributes)

            self.count(self.new(outer.start), self.new(outer.stop), (), row, **outer.attributes)

        strips = self.op(Op.SELECT, in_strips, self.convert(many, I32), i32(1))
        self.count(i32(0), strips, (), strip)


def _deeper_loops(inner: ir.For) -> list[ir.For]:
    return [x for x in walk(inner.body.body) if isinstance(x, ir.For)]


def _is_reorderable(statement: Statement) -> bool:
    if isinstance(statement, ir.While | ir.Parallel):
        return False
    is_access = isinstance(statement, ir.Load | ir.Store)
    return is_access or statement.has_only(Effect.STOP | Effect.ASSUME | Effect.CONVERGE)
