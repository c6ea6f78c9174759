"""Removes the checks on indices that a loop carries, such as a ring's head or the best so far.

It guesses that each carried integer stays within each array that one of them indexes, and keeps the
guesses that hold on entry and prove one another by induction, as Houdini does.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...analysis.affine import Affine
from ...analysis.inequalities import Facts, RewriterWithFacts
from ...analysis.invariance import LoopScope
from ...ir import statements as ir
from ...ir.ops import Op
from ...ir.statements import Block, Function, Operand, Statement
from ...ir.types import I32
from ...ir.walk import reachable, walk

_MOST_GUESSES, _DEEPEST = 24, 6


class _Bound(NamedTuple):
    """At least 0 or, if it has an `extent`, at most that plus `slack`."""

    extent: Operand | None = None
    slack: int = 0

    def of(self, x: Operand, facts: Facts) -> Affine:
        if self.extent is None:
            return facts.exact(x)
        return facts.exact(self.extent).plus(self.slack).minus(facts.exact(x))


Guess = tuple[int, _Bound]  # of the carried value with that number


def bound_carried_indices(function: Function) -> Function:
    prover = _Prover(function)
    return prover.rewrite(function) if prover.extents else function


class _Prover(RewriterWithFacts):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.extents: dict[Statement, dict[Operand, None]] = defaultdict(dict)
        self.proved: dict[Statement, list[Guess]] = {}
        statements, definition = list(walk(function.body.body)), self.facts.definition
        loops = (x for x in statements if isinstance(x, ir.Loop))
        owners = dict[Operand, ir.Loop]((x, y) for y in loops for x in (*y.carried, *y.results))

        def sources(x: Operand) -> tuple[Operand, ...]:
            return source.args if isinstance(source := definition.get(x), ir.Compute) else ()

        for test in (definition.get(x.args[0]) for x in statements if isinstance(x, ir.Check)):
            if isinstance(test, ir.Compute) and test.op is Op.WITHIN:
                for x in filter(owners.__contains__, reachable([test.left], sources)):
                    self.extents[owners[x]][test.right] = None

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, ir.Check) and self.facts.holds(statement.ok):
            return
        if not (isinstance(statement, ir.Loop) and statement in self.extents):
            self.copy(statement)
            return
        self.proved[statement] = self._invariants(statement, [*self._guesses(statement)])
        with self.facts.tentatively():
            self._suppose(self.proved[statement], statement.carried)
            self.copy(statement)

    def learn(self, statement: Statement) -> None:
        super().learn(statement)
        self._suppose(self.proved.get(statement, []), statement.results)

    def _suppose(self, guesses: list[Guess], values: tuple[ir.Value, ...]) -> None:
        for k, bound in guesses:
            self.facts.add(bound.of(values[k], self.facts))

    def _guesses(self, loop: ir.Loop) -> Iterator[Guess]:
        extents = filter(LoopScope(loop).is_invariant, self.extents[loop])
        bounds = [_Bound(), *(_Bound(extent, slack) for extent in extents for slack in (-1, 0))]
        for k, carried in enumerate(loop.carried):
            yield from ((k, bound) for bound in bounds if carried.type is I32)

    def _invariants(
        self, loop: ir.Loop, guesses: list[Guess], depth: int = _DEEPEST
    ) -> list[Guess]:
        guesses = [
            (k, x) for k, x in guesses[:_MOST_GUESSES] if self._keeps(loop.inits[k], x, depth)
        ]
        while guesses and (kept := self._survivors(loop, guesses, depth)) != guesses:
            guesses = kept
        return guesses

    def _survivors(self, loop: ir.Loop, guesses: list[Guess], depth: int) -> list[Guess]:
        """Of one iteration, whichever way it ends."""
        with self.facts.inside(loop, loop.body):
            self._suppose(guesses, loop.carried)
            for statement in loop.body.body:
                if isinstance(statement, ir.Exit):
                    with self.facts.tentatively():
                        self.facts.assume(statement.condition, True)
                        given = statement.values
                        guesses = [(k, x) for k, x in guesses if self._keeps(given[k], x, depth)]
                self.facts.learn(statement)
            return [(k, x) for k, x in guesses if self._keeps(loop.body.results[k], x, depth)]

    def _keeps(self, x: Operand, bound: _Bound, depth: int) -> bool:
        """Whether a value keeps a bound, on each path to it."""
        if ir.is_undefined(x):
            return False
        if self.facts.proves(bound.of(x, self.facts)):
            return True
        source = self.facts.definition.get(x) if depth else None
        if isinstance(source, ir.If):
            k = source.results.index(x)
            return all(self._arm_keeps(source, arm, k, bound, depth - 1) for arm in source.regions)
        if isinstance(source, ir.Compute) and source.op is Op.SELECT:
            return all(
                self._choice_keeps(source, truth, bound, depth - 1) for truth in (True, False)
            )
        if isinstance(source, ir.Loop) and x in source.results:
            return bool(self._invariants(source, [(source.results.index(x), bound)], depth // 2))
        return False

    def _arm_keeps(self, branch: ir.If, arm: Block, k: int, bound: _Bound, depth: int) -> bool:
        with self.facts.inside(branch, arm):
            for statement in arm.body:
                self.facts.learn(statement)
            return self._keeps(arm.results[k], bound, depth)

    def _choice_keeps(self, select: ir.Compute, truth: bool, bound: _Bound, depth: int) -> bool:
        with self.facts.tentatively():
            self.facts.assume(select.args[0], truth)
            return self._keeps(select.args[2 - truth], bound, depth)
