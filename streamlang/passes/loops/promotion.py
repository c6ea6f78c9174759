"""Register promotion, for the inner loop of a nest that adds into one element, as `out[j] += x`.

The element is loaded before the loop, carried through it and stored after it, which lets
unroll-and-jam make a register tile of several, or overlap their sums.
It assumes that checks have been hoisted.
"""

from ...analysis.alias import aliases_of
from ...analysis.invariance import LoopScope
from ...ir import statements as ir
from ...ir.statements import Function, Operand, Operands, Statement
from ...ir.walk import Rewriter


def promote_elements(function: Function) -> Function:
    return _Promoter(function).rewrite(function)


class _Promoter(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.space = aliases_of(function).space
        self.runs: dict[Statement, bool] = {}  # of an inner loop, in the version being written

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, ir.For) and statement in self.runs:
            if self.runs[statement]:
                self._promote(statement)
        elif isinstance(statement, ir.For) and (inner := self._inner_loop(statement)):
            self._version(statement, inner)
        else:
            self.copy(statement)

    def _inner_loop(self, outer: ir.For) -> ir.For | None:
        inner = next((x for x in reversed(outer.body.body) if x.regions), None)
        if not isinstance(inner, ir.For) or outer.carried or inner.carried:
            return None
        is_plain = all(x.is_pure or isinstance(x, ir.Load | ir.Store) for x in inner.body.body)
        if not is_plain or not LoopScope(outer).is_invariant(*inner.bounds):
            return None
        scope, cells = LoopScope(inner), self._cells(inner)
        is_legal = all(
            (x.buffer, x.index) == (cell.buffer, cell.index)
            and scope.is_invariant(x.buffer, x.index, x.extent)
            and getattr(x, "when", ir.TRUE) == ir.TRUE
            for x in inner.body.body
            if isinstance(x, ir.Load | ir.Store) and (cell := cells.get(self.space(x.buffer)))
        )
        return inner if cells and is_legal else None

    def _cells(self, loop: ir.For) -> dict[int, ir.Store]:
        return {self.space(x.buffer): x for x in loop.body.body if isinstance(x, ir.Store)}

    def _version(self, outer: ir.For, inner: ir.For) -> None:
        """If the inner loop never runs, nothing says that its elements exist."""

        def nest(runs: bool) -> None:
            self.runs[inner] = runs
            self.copy(outer)

        start, stop = self.all_new(inner.bounds)
        runs = self.has_trips(start, stop, inner.step)
        self.branch(runs, lambda: nest(True), lambda: nest(False))

    def _promote(self, loop: ir.For) -> None:
        cells = self._cells(loop)

        def term(counter: Operand, *values: Operand) -> Operands:
            held = dict(zip(cells, values, strict=True))
            self.bind([loop.counter], [counter])
            for x in loop.body.body:
                if isinstance(x, ir.Store):
                    held[self.space(x.buffer)] = self.new(x.value)
                elif isinstance(x, ir.Load) and self.space(x.buffer) in held:
                    self.bind(x.results, [held[self.space(x.buffer)]])
                else:
                    self.copy_unchanged([x])
            return list(held.values())

        firsts = [self.load(*self.all_new([x.buffer, x.index, x.extent])) for x in cells.values()]
        start, stop = self.all_new(loop.bounds)
        totals = self.count(start, stop, firsts, term, step=loop.step, unroll=loop.unroll)
        for cell, total in zip(cells.values(), totals, strict=True):
            self.copy(cell, value=total)
