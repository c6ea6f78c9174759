"""Flattens short branches that lanes may disagree on: both arms run, and selects pick.

An arm is flattened only if it is cheap and its accesses are in bounds whatever the condition.
The lane pass branches round every other arm when no lane wants it.
"""

from typing import NamedTuple

from ...analysis.ranges import RewriterWithFacts
from ...analysis.uniformity import Kind, Uniformity
from ...ir.builder import Operands
from ...ir.faults import Fault
from ...ir.ops import Op
from ...ir.statements import (
    AssumeLength,
    Block,
    Check,
    Compute,
    Function,
    If,
    Load,
    Operand,
    Statement,
    Store,
    View,
)
from ...ir.walk import walk

# In simple operations. A mispredicted branch costs about as much as this.
_BUDGET = 40
_SLOW = {Op.DIV: 8, Op.SQRT: 12, Op.FLOORDIV: 12, Op.MOD: 12}
_GATHER = 16


def predicate(function: Function, kinds: Uniformity) -> Function:
    return _Predicator(function, kinds).rewrite(function)


class _Write(NamedTuple):
    """A store that is put off until both arms have run, so that twin stores can become one."""

    store: Statement
    value: Operand
    when: Operand


class _Predicator(RewriterWithFacts):
    def __init__(self, function: Function, kinds: Uniformity) -> None:
        super().__init__(function)
        self.kinds = kinds

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, If) and self.kinds.diverges(statement) and self._suits(statement):
            for store, value, when in self._flatten(statement, []):
                self.copy(store, args=[*self.all_new(store.args[:3]), value, when])
        else:
            self.copy(statement)

    def _suits(self, branch: If) -> bool:
        inner = list(walk([branch]))
        return (
            sum(map(self._cost, inner)) <= _BUDGET
            and all(map(self._is_harmless, inner))
            and all(_loads_come_first(arm) for arm in branch.regions)
        )

    def _cost(self, statement: Statement) -> int:
        if isinstance(statement, Compute):
            return _SLOW.get(statement.op, 1) if self.kinds.varies(statement.args[-1]) else 1
        if isinstance(statement, Load | Store):
            return _GATHER if Kind.VARYING in (self.kinds[x] for x in statement.args[:2]) else 1
        return len(statement.results)

    def _is_harmless(self, statement: Statement) -> bool:
        if isinstance(statement, Load | Store):
            return self.facts.can_access(*statement.args[:3])
        if isinstance(statement, Check):
            return statement.fault is not Fault.SIZE
        return isinstance(statement, Compute | View | If | AssumeLength)

    def _flatten(self, branch: If, skipped: Operands) -> list[_Write]:
        """`skipped` are the conditions under which `branch` is not reached at all."""
        condition = self.new(branch.args[0])
        opposite = self.op(Op.NOT, condition)
        then, otherwise = branch.regions
        firsts = self._arm(then, [*skipped, opposite])
        seconds = self._arm(otherwise, [*skipped, condition])
        pairs = zip(self.all_new(then.results), self.all_new(otherwise.results), strict=True)
        self.bind(branch.results, [self.op(Op.SELECT, condition, a, b) for a, b in pairs])
        if list(map(self._place, firsts)) == list(map(self._place, seconds)):
            return [
                _Write(
                    a.store,
                    self.op(Op.SELECT, condition, a.value, b.value),
                    self.op(Op.SELECT, condition, a.when, b.when),
                )
                for a, b in zip(firsts, seconds, strict=True)
            ]
        return [
            write._replace(when=self.op(Op.AND, taken, write.when))
            for taken, writes in ((condition, firsts), (opposite, seconds))
            for write in writes
        ]

    def _arm(self, arm: Block, skipped: Operands) -> list[_Write]:
        writes = []
        for statement in arm.body:
            self.position = statement.position
            args = self.all_new(statement.args)
            if isinstance(statement, If):
                writes += self._flatten(statement, skipped)
            elif isinstance(statement, Store):
                writes.append(_Write(statement, *args[3:]))
            elif isinstance(statement, Check):
                self.copy(statement, args=[self.any_of([*skipped, args[0]])])
            elif not isinstance(statement, AssumeLength):
                self.copy(statement)
        return writes

    def _place(self, write: _Write) -> object:
        return write.store.args[0], self.facts.exact(write.store.args[1])


def _loads_come_first(arm: Block) -> bool:
    """Whether no path through `arm` loads after it stores."""
    stored = False
    for statement in arm.body:
        inner = list(walk([statement]))
        if stored and any(isinstance(x, Load) for x in inner):
            return False
        if not all(map(_loads_come_first, statement.regions)):
            return False
        stored |= any(isinstance(x, Store) for x in inner)
    return True
