"""Which values of a counted loop depend on nothing that changes but its counter."""

from collections.abc import Mapping

from ..ir.statements import Compute, For, Operand, Parallel, Statement
from ..ir.walk import Rewriter, values_defined_in


class LoopView:
    def __init__(self, loop: For | Parallel, definition: Mapping[Operand, Statement]) -> None:
        self.body = loop.regions[0]
        self.counter = self.body.params[0]
        self.definition = definition
        self.changing = values_defined_in(self.body)
        self._follows: dict[Operand, bool] = {self.counter: True}

    def is_invariant(self, *operands: Operand) -> bool:
        return self.changing.isdisjoint(operands)

    def follows_counter(self, operand: Operand) -> bool:
        """Whether `operand` is a pure function of the counter and of invariants."""
        if operand not in self._follows:
            source = self.definition.get(operand)
            self._follows[operand] = self.is_invariant(operand) or (
                isinstance(source, Compute) and all(map(self.follows_counter, source.args))
            )
        return self._follows[operand]

    def evaluate(self, b: Rewriter, operand: Operand, counter: Operand) -> Operand:
        """Emits an operand that `follows_counter`, as it is for the new value `counter`."""
        done: dict[Operand, Operand] = {self.counter: counter}

        def visit(x: Operand) -> Operand:
            if self.is_invariant(x):
                return b.new(x)
            if x not in done:
                source = self.definition[x]
                assert isinstance(source, Compute)
                done[x] = b.compute(source.op, [visit(arg) for arg in source.args], x.type)
            return done[x]

        return visit(operand)
