"""Predictive commoning: keeps in a register what one iteration stores and the next loads.

`row[j - 1]` often is that. It takes memory off the critical path of a dynamic program, and often
leaves all of a loop's accesses to a row at one place, which is what unroll-and-jam needs.
"""

from ...analysis.alias import aliases_of
from ...analysis.dependence import Dependences
from ...analysis.inequalities import RewriterWithFacts
from ...analysis.invariance import LoopScope
from ...ir.statements import TRUE, For, Function, Load, Operand, Operands, Statement, Store
from ...ir.walk import walk


def predictive_commoning(function: Function) -> Function:
    return _Commoner(function).rewrite(function)


class _Commoner(RewriterWithFacts):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.aliases, self.dependences = aliases_of(function), Dependences(function, self.facts)
        self.replaced: set[Statement] = set()

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, For) and not statement.exits:
            scope = LoopScope(statement)
            stores = [
                x for x in scope.body.body if isinstance(x, Store) and self._is_sole(scope, x)
            ]
            found = {store: self._readers(statement, scope, store) for store in stores}
            if found := {store: loads for store, loads in found.items() if loads}:
                self._carry(statement, scope, found)
                return
        if statement not in self.replaced:
            self.copy(statement)

    def _is_sole(self, scope: LoopScope, store: Store) -> bool:
        """Whether `store` is made in every iteration, and is the only write to its memory."""
        others = self.aliases.spaces_written(x for x in scope.body.body if x is not store)
        return store.when == TRUE and self.aliases.space(store.buffer) not in others

    def _readers(self, loop: For, scope: LoopScope, store: Store) -> list[Load]:
        """The loads of what `store` wrote one iteration before."""
        written = self.dependences.subscript(store, scope)
        if not written or not scope.is_invariant(store.extent):
            return []
        before = self.facts.exact(loop.start).minus(loop.step)
        first = written.start.substitute(loop.counter, before)
        if not (self.facts.is_valid(store.buffer) and self.facts.form_within(first, store.extent)):
            return []
        loads = (x for x in walk(loop.body.body) if isinstance(x, Load) and x not in self.replaced)
        return [
            load
            for load in loads
            if load.buffer == store.buffer
            and scope.follows_counter(load.index)
            and (read := self.dependences.subscript(load, scope))
            and written.lag(read) == 1
        ]

    def _carry(self, loop: For, scope: LoopScope, found: dict[Store, list[Load]]) -> None:
        start, stop, *inits = self.all_new(loop.args)
        for store, (load, *_) in found.items():
            first = scope.evaluate(self, load.index, start)
            # The load's own extent may be that of a slice that grows.
            inits.append(self.load(self.new(store.buffer), first, self.new(store.extent)))

        def body(*params: Operand) -> Operands:
            own = len(loop.body.params)
            for loads, stored in zip(found.values(), params[own:], strict=True):
                self.bind([load.result for load in loads], [stored] * len(loads))
                self.replaced.update(loads)
            with self.facts.inside(loop, loop.body):
                nexts = self.splice(loop.body, *params[:own])
            return [*nexts, *(self.new(store.value) for store in found)]

        results = self.count(start, stop, inits, body, **loop.attributes)
        self.bind(loop.results, results[: len(loop.results)])
