"""The choices on a scalar recurrence for which LLVM would pick wrongly, branch or select."""

from collections.abc import Iterator

from streamlang.ir import statements as ir
from streamlang.ir.ops import Op
from streamlang.ir.statements import Function, Operand, Statement
from streamlang.ir.types import scalar_of
from streamlang.ir.walk import contains, definitions, reachable, walk

from .half_width import is_scalar


def changes_of_leader(function: Function) -> set[Statement]:
    """As in `if a[i] < a[best]: best = i`, which is seldom true, and so is to be a branch.

    As a select, each would wait for a load that waits for the select before.
    """
    return {x for loop in _scalar_recurrences(function) for x in _changes_of_leader(loop)}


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


def carried_extremes(function: Function) -> set[Statement]:
    """Of integers. They are to stay selects, as the branches would be hard to predict."""
    found = set[Statement]()
    for loop in _scalar_recurrences(function):
        late = set[Operand](loop.carried)
        for step in (x for x in loop.body.body if not late.isdisjoint(x.args)):
            late.update(step.results)
            if isinstance(step, ir.Compute) and step.op in (Op.MIN, Op.MAX):
                found.update([step] * scalar_of(step.result.type).is_integer)
    return found


def _scalar_recurrences(function: Function) -> Iterator[ir.For]:
    loops = (x for x in walk(function.body.body) if isinstance(x, ir.For) and x.carried)
    innermost = (x for x in loops if not contains(x.body, ir.Loop))
    return (x for x in innermost if all(map(is_scalar, walk([x]))))
