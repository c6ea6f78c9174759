"""Moves checks and loads out of counted loops.

A check that every iteration makes, on a value that moves steadily, becomes one test of the first
and last iterations. That test never names a fault: when it fails, the runtime runs the records
again with the scalar build, whose checks are all in place and in order.
"""

from ...analysis.alias import origins_of
from ...analysis.invariance import LoopView
from ...analysis.ranges import RewriterWithFacts
from ...ir.builder import i32
from ...ir.ops import Op
from ...ir.statements import Check, Compute, Exit, For, Function, Load, Operand, Parallel, Statement
from ...ir.types import scalar_of


def hoist(function: Function) -> Function:
    """Lifts what it can by one loop."""
    return _Hoister(function).rewrite(function)


class _Hoister(RewriterWithFacts):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.origins = origins_of(function)
        self.moved: set[Statement] = set()

    def visit(self, statement: Statement) -> None:
        if statement in self.moved:
            return
        if isinstance(statement, For | Parallel):
            view = LoopView(statement, self.facts.definition)
            self._hoist_loads(view)
            self._hoist_checks(statement, view)
        self.copy(statement)

    def _hoist_loads(self, view: LoopView) -> None:
        written = self.origins.spaces_written(view.body.body)
        for load in view.body.body:
            if (
                isinstance(load, Load)
                and view.is_invariant(*load.args)
                and self.origins.space(load.args[0]) not in written
                and self.facts.can_access(*load.args)
            ):
                self.copy(load)
                self.moved.add(load)

    def _hoist_checks(self, loop: For | Parallel, view: LoopView) -> None:
        step = loop.step if isinstance(loop, For) else 1
        if abs(step) != 1 or any(isinstance(inner, Exit) for inner in view.body.body):
            return
        with self.facts.inside(loop, view.body):
            checks = [
                inner
                for inner in view.body.body
                if isinstance(inner, Check) and self._ends_suffice(loop, view, inner.args[0])
            ]
        start, stop = self.all_new(
            loop.args[:2] if isinstance(loop, For) else [i32(0), loop.args[0]]
        )
        for check in checks:
            self.position = check.position
            empty = self.op(Op.LE, *((stop, start) if step > 0 else (start, stop)))
            ends = start, self.op(Op.SUB, stop, step)
            ok = self.op(Op.AND, *(view.evaluate(self, check.args[0], end) for end in ends))
            self.copy(check, args=[self.op(Op.OR, empty, ok)])
            self.moved.add(check)

    def _ends_suffice(self, loop: For | Parallel, view: LoopView, ok: Operand) -> bool:
        """Whether `ok` holds throughout the loop if it holds at both ends."""
        source = self.facts.definition.get(ok)
        if view.is_invariant(ok):
            return True
        if not (view.follows_counter(ok) and isinstance(source, Compute)):
            return False
        if source.op is Op.AND or (source.op is Op.OR and view.is_invariant(source.args[0])):
            return all(self._ends_suffice(loop, view, arg) for arg in source.args)
        if source.op not in (Op.LT, Op.LE, Op.WITHIN) or scalar_of(source.args[0].type).is_float:
            return False
        forms = [self.facts.exact(arg) for arg in source.args]
        if all(view.is_invariant(*(form.terms.keys() - {view.counter})) for form in forms):
            return True
        if source.op is not Op.WITHIN or not view.is_invariant(source.args[1]):
            return False
        # An index that moves by one cannot wrap from within bounds back into them in 2**31 steps.
        index, (start, stop, step) = self.facts.modular(source.args[0]), self.facts.bounds(loop)
        return (
            scalar_of(source.args[0].type).bits >= 32
            and abs(index.terms.get(view.counter, 0)) == 1
            and view.is_invariant(*(index.terms.keys() - {view.counter}))
            and self.facts.proves(start.minus(stop).times(step).plus(1 << 31))
        )
