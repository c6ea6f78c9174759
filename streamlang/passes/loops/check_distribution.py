"""Makes once the checks that an inner loop would repeat on the same data for each outer iteration.

`table[query[i]]` cannot be proved in bounds, but one pass over `query` before the outer loop
settles it. This is loop distribution, for checks. A failure only deoptimises, as in `hoisting.py`.
"""

from ...analysis.alias import aliases_of
from ...analysis.inequalities import RewriterWithFacts
from ...analysis.invariance import LoopScope
from ...ir.statements import Check, For, Function, Load, Operand, Statement


def distribute_checks(function: Function) -> Function:
    return _Distributor(function).rewrite(function)


class _Distributor(RewriterWithFacts):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.aliases = aliases_of(function)
        self.moved: set[Statement] = set()

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, For) and not statement.exits:
            for inner in statement.body.body:
                if isinstance(inner, For) and not inner.exits:
                    self._split(statement, inner)
        if statement not in self.moved:
            self.copy(statement)

    def _split(self, outer: For, inner: For) -> None:
        changing = LoopScope(outer).changing - {inner.counter}
        if not changing.isdisjoint(inner.bounds):
            return
        written = self.aliases.spaces_written(outer.body.body)
        invariant: list[Statement] = []
        with self.facts.inside(inner, inner.body):
            for statement in inner.body.body:
                if changing.isdisjoint(statement.args) and self._can_repeat(statement, written):
                    invariant.append(statement)
                    changing.difference_update(statement.results)
        checks = {statement for statement in invariant if isinstance(statement, Check)}
        if not checks:
            return
        self.moved |= checks

        def check_all(counter: Operand) -> None:
            self.bind([inner.counter], [counter])
            self.copy_unchanged(invariant)

        start, stop = self.all_new(outer.bounds)
        runs = self.has_trips(start, stop, outer.step)
        first, last = self.all_new(inner.bounds)
        self.branch(runs, lambda: self.count(first, last, (), check_all, step=inner.step))

    def _can_repeat(self, statement: Statement, written: set[int]) -> bool:
        if isinstance(statement, Load):
            unchanged = self.aliases.space(statement.buffer) not in written
            return unchanged and self.facts.is_speculatable(statement)
        return statement.is_pure or (isinstance(statement, Check) and statement not in self.moved)
