"""Cache tiling: an inner loop is strip-mined, and the loop over its strips goes outermost.

All the outer iterations then visit one strip before any visits the next. That pays where a strip
touches a few rows that each outer iteration touches again, as in a transposition or a product.
It assumes that checks have been hoisted, and that no loop is on the lanes yet.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...analysis.dependence import Dependences
from ...analysis.inequalities import Facts
from ...analysis.invariance import LoopScope
from ...ir import statements as ir
from ...ir.builder import i32
from ...ir.operands import Effect
from ...ir.ops import Op
from ...ir.statements import Const, Function, Operand, Statement
from ...ir.types import I32, I64, scalar_of
from ...ir.walk import Rewriter, contains, walk

_REORDERABLE = Effect.STOP | Effect.ASSUME | Effect.CONVERGE
_CONFLICTING = 1024  # bytes. Rows that are a multiple of this apart fall in few sets of a cache


def tile_for_cache(function: Function, strip: int, most_lines: int, most_pages: int) -> Function:
    """A short loop stays one strip. The nearest cache holds a column of `most_lines` rows.

    Beyond that, loads down a column are still quick up to `most_pages`, unless they share few sets.
    """
    return _Tiler(function, strip, most_lines, most_pages).rewrite(function)


class _Tiler(Rewriter):
    def __init__(self, function: Function, strip: int, most_lines: int, most_pages: int) -> None:
        super().__init__()
        self.strip, self.most_lines, self.most_pages = strip, most_lines, most_pages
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
        if outer.carried or inner.carried or not scope.is_invariant(*inner.bounds):
            return None
        if inner.trips is not None and inner.trips <= self.most_lines:
            return None
        if not all(map(_is_reorderable, walk(outer.body.body))):
            return None
        written = self.dependences.aliases.spaces_written(outer.body.body)
        early = (self.dependences.aliases.space(x.buffer) for x in _accesses(prologue))
        is_wanted = written.isdisjoint(early) and any(self._revisited(outer, inner))
        return inner if is_wanted and self._keeps_order(outer, inner, written) else None

    def _revisited(self, outer: ir.For, inner: ir.For) -> Iterator[ir.Load | ir.Store]:
        """Where the inner loop picks a row, or a column, that each outer iteration uses too."""
        by_outer, by_inner = (LoopScope(x).counter_dependents() for x in (outer, inner))
        is_deep, changing = contains(inner.body, ir.Loop), LoopScope(inner).changing
        for access in _accesses(inner.body.body):
            row, column = access.buffer, access.index
            is_down_a_column = row in by_inner and outer.counter in self.facts.modular(column).terms
            is_reused = is_deep and column not in by_outer and by_inner & {row, column}
            if row in changing and row not in by_outer and (is_down_a_column or is_reused):
                yield access

    def _keeps_order(self, outer: ir.For, inner: ir.For, written: set[int]) -> bool:
        """Iterations that share a value of either counter keep their order. No others may meet."""
        by_space = defaultdict(list)
        for access in _accesses(inner.body.body):
            by_space[self.dependences.aliases.space(access.buffer)].append(access)
        scope = LoopScope(outer)
        return all(
            self.dependences.are_owned(by_space[space], scope, (outer.counter, inner.counter))
            for space in written
        )

    def _longest_whole(self, outer: ir.For, inner: ir.For) -> Operand:
        lines, conflicts = Const(I64, self.most_lines), []
        for access in self._revisited(outer, inner):
            row = self.facts.definition[access.buffer]
            is_plain = isinstance(access, ir.Load) and not contains(inner.body, ir.Loop)
            if not (is_plain and isinstance(row, ir.View)):
                return lines
            if LoopScope(outer).is_invariant(row.stride):
                step = self.convert(self.new(row.stride), I64)
                step = self.op(Op.MUL, step, scalar_of(access.buffer.type).size)
                conflicts.append(self.op(Op.EQ, self.op(Op.AND, step, _CONFLICTING - 1), 0))
        return self.op(Op.SELECT, self.any_of(conflicts), lines, Const(I64, self.most_pages))

    def _tile(self, outer: ir.For, inner: ir.For) -> None:
        start, stop = (self.convert(x, I64) for x in self.all_new(inner.bounds))
        trips, whole = self.op(Op.SUB, stop, start), self._longest_whole(outer, inner)
        narrowest = min(scalar_of(x.buffer.type).size for x in _accesses(inner.body.body))
        length = self.strip * max(4 // narrowest, 1)  # so that a strip still fills the lanes
        is_long = self.op(Op.LT, whole, trips)
        size = self.op(Op.SELECT, is_long, Const(I64, length), whole)
        many = self.op(Op.FLOORDIV, self.op(Op.ADD, trips, length - 1), length)
        strips = self.op(Op.SELECT, is_long, self.convert(many, I32), i32(1))

        def strip(number: Operand) -> None:
            low = self.op(Op.ADD, start, self.op(Op.MUL, self.convert(number, I64), size))
            ends = low, self.op(Op.MIN, self.op(Op.ADD, low, size), stop)
            bounds = [self.convert(x, I32) for x in ends]

            def row(counter: Operand) -> None:
                self.bind([outer.counter], [counter])
                self.copy_unchanged(outer.body.body[:-1])
                self.copy(inner, args=bounds)

            self.count(self.new(outer.start), self.new(outer.stop), (), row, **outer.attributes)

        self.count(i32(0), strips, (), strip)


def _is_reorderable(statement: Statement) -> bool:
    if isinstance(statement, ir.While | ir.Parallel):
        return False
    return isinstance(statement, ir.Load | ir.Store) or statement.has_only(_REORDERABLE)


def _accesses(statements: Sequence[Statement]) -> Iterator[ir.Load | ir.Store]:
    return (x for x in walk(statements) if isinstance(x, ir.Load | ir.Store))
