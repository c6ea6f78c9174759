"""Keeps in a register what one iteration stores and the next loads, as `row[j - 1]` often is.

That takes memory off the critical path of a dynamic program, and often leaves all of a loop's
accesses to a row at one place, which is what unroll-and-jam needs.
"""

from ...analysis.alias import origins_of
from ...analysis.invariance import LoopView
from ...analysis.ranges import RewriterWithFacts
from ...ir.builder import Operands
from ...ir.statements import TRUE, For, Function, Load, Operand, Statement, Store
from ...ir.types import I32
from ...ir.walk import walk


def carry_stores(function: Function) -> Function:
    return _Carrier(function).rewrite(function)


class _Carrier(RewriterWithFacts):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.origins = origins_of(function)
        self.replaced: set[Statement] = set()

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, For) and not statement.exits:
            view = LoopView(statement, self.facts.definition)
            stores = [inner for inner in view.body.body if self._is_steady(view, inner)]
            found = {store: self._readers(statement, view, store) for store in stores}
            if found := {store: loads for store, loads in found.items() if loads}:
                self._carry(statement, view, found)
                return
        if statement not in self.replaced:
            self.copy(statement)

    def _is_steady(self, view: LoopView, store: Statement) -> bool:
        """Whether `store` is made in every iteration, and is the only write to its memory."""
        if not isinstance(store, Store) or store.args[4] != TRUE:
            return False
        others = [inner for inner in view.body.body if inner is not store]
        alone = self.origins.space(store.args[0]) not in self.origins.spaces_written(others)
        return alone and view.is_invariant(store.args[0], store.args[2])

    def _readers(self, loop: For, view: LoopView, store: Statement) -> list[Statement]:
        """The loads of what `store` wrote one iteration before."""
        buffer, index, extent = store.args[:3]
        written = self.facts.modular(index)
        stride = written.terms.get(view.counter, 0) * loop.step
        moves = stride % (1 << I32.bits) != 0  # a multiple of that wraps round to the same place
        if not moves or not view.is_invariant(*(written.terms.keys() - {view.counter})):
            return []
        earlier = written.minus(stride)
        first = earlier.substitute(view.counter, self.facts.exact(loop.args[0]))
        if not (self.facts.is_valid(buffer) and self.facts.form_within(first, extent)):
            return []
        return [
            load
            for load in walk(view.body.body)
            if isinstance(load, Load)
            and load not in self.replaced
            and load.args[0] == buffer
            and load.args[1].type == index.type == I32
            and view.follows_counter(load.args[1])
            and self.facts.modular(load.args[1]) == earlier
        ]

    def _carry(self, loop: For, view: LoopView, found: dict[Statement, list[Statement]]) -> None:
        start, stop, *inits = self.all_new(loop.args)
        for store, (load, *_) in found.items():
            buffer, _, extent = store.args[:3]  # the load's extent may be that of a growing slice
            first = view.evaluate(self, load.args[1], start)
            inits.append(self.load(self.new(buffer), first, self.new(extent)))

        def body(*params: Operand) -> Operands:
            own = len(loop.body.params)
            for loads, stored in zip(found.values(), params[own:], strict=True):
                self.bind([load.result for load in loads], [stored] * len(loads))
                self.replaced.update(loads)
            with self.facts.inside(loop, loop.body):
                nexts = self.splice(loop.body, *params[:own])
            return [*nexts, *(self.new(store.args[3]) for store in found)]

        results = self.count(start, stop, inits, body, **loop.attributes)
        self.bind(loop.results, results[: len(loop.results)])
