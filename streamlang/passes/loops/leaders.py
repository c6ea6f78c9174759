"""Makes a branch of `if a[i] < a[best]: best = i`, once the loop has run for a while.

As a select, each would wait for a load that waits for the select before. But the leader changes
about once in as many iterations as have run, so at first a branch would be mispredicted.
It is for lane IR, since `simplify` would make a select of it again.
"""

from collections.abc import Collection, Iterator

from ...ir import statements as ir
from ...ir.ops import Op
from ...ir.statements import Function, Operand, Statement
from ...ir.types import Vector
from ...ir.walk import Rewriter, contains, definitions, reachable, walk


def branch_on_leaders(function: Function, settled: int) -> Function:
    loops = (x for x in walk(function.body.body) if isinstance(x, ir.For) and _may_suit(x))
    changes = {loop: found for loop in loops if (found := set(_changes_of_leader(loop)))}

    class Brancher(Rewriter):
        rare: Collection[Statement] = ()

        def visit(self, statement: Statement) -> None:
            if statement in changes:
                start, stop, *inits = self.all_new(statement.args)
                middle = self.op(Op.MIN, self.op(Op.ADD_SAT, start, settled), stop)
                self.copy(statement, args=[start, middle, *inits])
                self.rare = changes[statement]
                self.copy(statement, args=[middle, stop, *self.all_new(statement.results)])
            elif statement in self.rare:
                wins, rival, leader = self.all_new(statement.args)
                self.bind(statement.results, self.branch(wins, lambda: [rival], lambda: [leader]))
            else:
                self.copy(statement)

    return Brancher().rewrite(function) if changes else function


def _may_suit(loop: ir.For) -> bool:
    is_scalar = not any(isinstance(x.type, Vector) for x in loop.carried)
    is_flat = not contains(loop.body, ir.Loop, ir.Exit)
    return bool(loop.carried) and is_scalar and is_flat and loop.step == 1 and loop.trips is None


def _changes_of_leader(loop: ir.For) -> Iterator[Statement]:
    steps = definitions(loop.body)

    def sources(*values: Operand) -> dict[Operand, None]:
        return reachable(values, lambda x: steps[x].args if x in steps else ())

    for leader, after in zip(loop.carried, loop.body.results, strict=True):
        choice = steps.get(after)
        if isinstance(choice, ir.Compute) and choice.op is Op.SELECT and choice.right is leader:
            tested = map(steps.get, sources(choice.args[0]))
            places = sources(*(y for x in tested if isinstance(x, ir.Load) for y in x.args))
            rival = sources(choice.left)
            if leader in places and loop.counter in rival and leader not in rival:
                yield choice
