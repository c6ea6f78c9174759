"""Loop interchange, for a nest that sweeps one row again and again, as `out[j] += a[k] * b[k, j]`.

With the sweep outside, each element of the row gets its terms in the same order, and
`promote_elements` can keep it in a register.
It assumes that checks have been hoisted, and leaves a nest that still has one.
"""

from typing import NamedTuple

from ...analysis.dependence import Dependences
from ...analysis.inequalities import Facts
from ...analysis.invariance import LoopScope
from ...ir import statements as ir
from ...ir.statements import Function, Operand, Statement
from ...ir.walk import Rewriter


def interchange_sweeps(function: Function) -> Function:
    return _Interchanger(function).rewrite(function)


class _Sweep(NamedTuple):
    inner: ir.For
    once: list[Statement]  # what is the same in every sweep
    each_time: list[Statement]


class _Interchanger(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.dependences = Dependences(function, Facts(function))
        self.space = self.dependences.aliases.space

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, ir.For) and (sweep := self._sweep_of(statement)):
            self._interchange(statement, sweep)
        else:
            self.copy(statement)

    def _sweep_of(self, outer: ir.For) -> _Sweep | None:
        *prologue, inner = outer.body.body or [outer]
        if inner is outer or not isinstance(inner, ir.For) or outer.in_order:
            return None
        body = [*prologue, *inner.body.body]
        changing = LoopScope(outer).changing - {inner.counter}
        if outer.carried or inner.carried or not changing.isdisjoint(inner.bounds):
            return None
        if not all(x.is_pure or isinstance(x, ir.Load | ir.Store) for x in body):
            return None
        cells = {self.space(x.buffer): x for x in body if isinstance(x, ir.Store)}
        once, each_time = [], list(prologue)
        for statement in inner.body.body:
            if changing.isdisjoint(statement.args) and not self._touches(statement, cells):
                once.append(statement)
                changing.difference_update(statement.results)
            else:
                each_time.append(statement)
        accesses = (x for x in body if isinstance(x, ir.Load | ir.Store))
        is_legal = all(
            x not in prologue and self._is_cell(x, cells[self.space(x.buffer)], inner, changing)
            for x in accesses
            if self._touches(x, cells)
        )
        return _Sweep(inner, once, each_time) if cells and is_legal else None

    def _touches(self, statement: Statement, cells: dict[int, ir.Store]) -> bool:
        return isinstance(statement, ir.Access) and self.space(statement.buffer) in cells

    def _is_cell(
        self, access: ir.Load | ir.Store, cell: ir.Store, inner: ir.For, changing: set[Operand]
    ) -> bool:
        """Whether it is at one place in every sweep, which no other iteration of a sweep uses."""
        place = self.dependences.subscript(access, LoopScope(inner))
        return (
            (access.buffer, access.index) == (cell.buffer, cell.index)
            and changing.isdisjoint([access.buffer, access.index, access.extent])
            and getattr(access, "when", ir.TRUE) == ir.TRUE
            and place is not None
            and place.stride in (1, -1)
        )

    def _interchange(self, outer: ir.For, sweep: _Sweep) -> None:
        inner, (start, stop) = sweep.inner, self.all_new(outer.bounds)

        def term(counter: Operand) -> None:
            self.bind([outer.counter], [counter])
            self.copy_unchanged(sweep.each_time)

        def element(counter: Operand) -> None:
            self.bind([inner.counter], [counter])
            self.copy_unchanged(sweep.once)
            self.count(start, stop, (), term, step=outer.step, unroll=inner.unroll)

        # With no sweep at all, nothing says that the row's elements exist.
        runs = self.has_trips(start, stop, outer.step)
        first, last = self.all_new(inner.bounds)
        self.branch(
            runs, lambda: self.count(first, last, (), element, step=inner.step, unroll=outer.unroll)
        )
