"""Makes once the checks that an inner loop would repeat on the same data for each outer iteration.

`table[query[i]]` cannot be proved in bounds, but one pass over `query` before the outer loop
settles it. As with `hoist.py`, a failure there only sends the records to the scalar build.
"""

from ...analysis.alias import origins_of
from ...analysis.ranges import RewriterWithFacts
from ...ir.ops import Op
from ...ir.statements import Check, Compute, For, Function, Load, Operand, Statement, View
from ...ir.walk import values_defined_in


def precheck(function: Function) -> Function:
    return _Prechecker(function).rewrite(function)


class _Prechecker(RewriterWithFacts):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.origins = origins_of(function)
        self.moved: set[Statement] = set()

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, For) and not statement.exits:
            for inner in statement.body.body:
                if isinstance(inner, For) and not inner.exits:
                    self._split(statement, inner)
        if statement not in self.moved:
            self.copy(statement)

    def _split(self, outer: For, inner: For) -> None:
        changing = values_defined_in(outer.body) - {inner.counter}
        if not changing.isdisjoint(inner.args[:2]):
            return
        written = self.origins.spaces_written(outer.body.body)
        steady: list[Statement] = []
        with self.facts.inside(inner, inner.body):
            for statement in inner.body.body:
                if changing.isdisjoint(statement.args) and self._can_repeat(statement, written):
                    steady.append(statement)
                    changing.difference_update(statement.results)
        checks = {statement for statement in steady if isinstance(statement, Check)}
        if not checks:
            return
        self.moved |= checks

        def check_all(counter: Operand) -> None:
            self.bind([inner.counter], [counter])
            self.copy_unchanged(steady)

        start, stop = self.all_new(outer.args[:2])
        runs = self.op(Op.LT, *((start, stop) if outer.step > 0 else (stop, start)))
        first, last = self.all_new(inner.args[:2])
        self.branch(runs, lambda: self.count(first, last, (), check_all, step=inner.step))

    def _can_repeat(self, statement: Statement, written: set[int]) -> bool:
        if isinstance(statement, Load):
            unchanged = self.origins.space(statement.args[0]) not in written
            return unchanged and self.facts.can_access(*statement.args)
        return isinstance(statement, Compute | View | Check) and statement not in self.moved
