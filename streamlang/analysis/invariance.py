"""Which values a loop leaves alone, and which depend on its counter."""

from collections.abc import Mapping
from functools import cached_property

from ..ir.statements import Compute, For, Loop, Operand, Parallel, Statement
from ..ir.walk import Rewriter, definitions, flows, walk


class LoopScope:
    def __init__(self, loop: Loop | Parallel) -> None:
        self.loop, self.body = loop, loop.body
        self.changing: set[Operand] = set(loop.body.params)
        for statement in walk(loop.body.body):
            self.changing.update(statement.results, *(x.params for x in statement.regions))
        self._follows: dict[Operand, bool] = {}

    @property
    def counter(self) -> Operand:
        return self.body.params[0]

    @property
    def step(self) -> int:
        return self.loop.step if isinstance(self.loop, For) else 1

    @cached_property
    def _definition(self) -> Mapping[Operand, Statement]:
        return definitions(self.body)

    def is_invariant(self, *operands: Operand) -> bool:
        return self.changing.isdisjoint(operands)

    def follows_counter(self, operand: Operand) -> bool:
        """Whether `operand` is a pure function of the counter and of invariants."""
        if operand not in self._follows:
            source = self._definition.get(operand)
            self._follows[operand] = (operand is self.counter or self.is_invariant(operand)) or (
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
                source = self._definition[x]
                assert isinstance(source, Compute)
                done[x] = b.compute(source.op, [visit(arg) for arg in source.args], x.type)
            return done[x]

        return visit(operand)

    def counter_dependents(self) -> set[Operand]:
        """The values that are computed from the counter, by any route."""
        found: set[Operand] = {self.counter}
        size = 0
        while size != len(found):
            size = len(found)
            for statement in walk(self.body.body):
                found.update(target for target, source in flows(statement) if source in found)
                if not found.isdisjoint(statement.args):
                    found.update(statement.results)
                if isinstance(statement, For) and statement.start in found:
                    found.add(statement.counter)
        return found
