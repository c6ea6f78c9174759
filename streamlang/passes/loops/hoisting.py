"""Loop-invariant code motion for loads, and bounds-check hoisting.

A check that every iteration makes, on an affine value, becomes one test of the first
and last iterations. If that fails, the runtime deoptimises: it runs the records again in the
scalar build, whose checks are all in place and in order.
"""

from ...analysis.alias import aliases_of
from ...analysis.inequalities import RewriterWithFacts
from ...analysis.invariance import LoopScope
from ...ir.ops import Op
from ...ir.statements import Check, Compute, Exit, For, Function, Load, Operand, Parallel, Statement
from ...ir.types import I32, I64, scalar_of


def hoist_invariants(function: Function) -> Function:
    """Lifts what it can by one loop."""
    return _Hoister(function).rewrite(function)


class _Hoister(RewriterWithFacts):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.aliases = aliases_of(function)
        self.moved: set[Statement] = set()

    def visit(self, statement: Statement) -> None:
        if statement in self.moved:
            return
        if isinstance(statement, For | Parallel):
            scope = LoopScope(statement)
            self._hoist_loads(scope)
            self._hoist_checks(statement, scope)
        self.copy(statement)

    def _hoist_loads(self, scope: LoopScope) -> None:
        written = self.aliases.spaces_written(scope.body.body)
        for load in scope.body.body:
            if (
                isinstance(load, Load)
                and scope.is_invariant(*load.args)
                and self.aliases.space(load.buffer) not in written
                and self.facts.is_speculatable(load)
            ):
                self.copy(load)
                self.moved.add(load)

    def _hoist_checks(self, loop: For | Parallel, scope: LoopScope) -> None:
        step = loop.step
        if abs(step) != 1 or any(isinstance(inner, Exit) for inner in scope.body.body):
            return
        with self.facts.inside(loop, scope.body):
            checks = {
                inner: stride
                for inner in scope.body.body
                if isinstance(inner, Check)
                and (
                    stride := 1
                    if self._ends_suffice(loop, scope, inner.ok)
                    else self._stride(scope, inner.ok)
                )
            }
        start, stop = self.all_new([loop.start, loop.stop])
        for check, stride in checks.items():
            self.position = check.position
            empty = self.op(Op.LE, *((stop, start) if step > 0 else (start, stop)))
            ends = start, self.op(Op.SUB, stop, step)
            ok = self.op(Op.AND, *(scope.evaluate(self, check.ok, end) for end in ends))
            if stride > 1:  # so that it cannot wrap from within bounds back into them
                trips = self.op(Op.ABS, self.op(Op.SUB, *(self.convert(x, I64) for x in ends)))
                ok = self.op(Op.AND, ok, self.op(Op.LE, trips, (1 << 31) // stride))
            self.copy(check, args=[self.op(Op.OR, empty, ok)])
            self.moved.add(check)

    def _stride(self, scope: LoopScope, ok: Operand) -> int:
        """Of the index that `ok` tests, if it moves by two or more. Otherwise 0."""
        test = self.facts.definition.get(ok)
        if not (isinstance(test, Compute) and test.op is Op.WITHIN and test.left.type is I32):
            return 0
        terms = self.facts.modular(test.left).terms
        others, stride = terms.keys() - {scope.counter}, abs(terms.get(scope.counter, 0))
        is_affine = scope.follows_counter(ok) and scope.is_invariant(test.right, *others)
        return stride if is_affine and 1 < stride < 1 << 31 else 0

    def _ends_suffice(self, loop: For | Parallel, scope: LoopScope, ok: Operand) -> bool:
        """Whether `ok` holds throughout the loop if it holds at both ends."""
        source = self.facts.definition.get(ok)
        if scope.is_invariant(ok):
            return True
        if not (scope.follows_counter(ok) and isinstance(source, Compute)):
            return False
        if source.op is Op.AND or (source.op is Op.OR and scope.is_invariant(source.left)):
            return all(self._ends_suffice(loop, scope, arg) for arg in source.args)
        if source.op not in (Op.LT, Op.LE, Op.WITHIN) or scalar_of(source.left.type).is_float:
            return False
        forms = [self.facts.exact(arg) for arg in source.args]
        if all(scope.is_invariant(*(form.terms.keys() - {scope.counter})) for form in forms):
            return True
        if source.op is not Op.WITHIN or not scope.is_invariant(source.right):
            return False
        # An index that moves by one cannot wrap from within bounds back into them in 2**31 steps.
        index, (start, stop, step) = self.facts.modular(source.left), self.facts.bounds(loop)
        return (
            scalar_of(source.left.type).bits >= 32
            and abs(index.terms.get(scope.counter, 0)) == 1
            and scope.is_invariant(*(index.terms.keys() - {scope.counter}))
            and self.facts.proves(start.minus(stop).times(step).plus(1 << 31))
        )
