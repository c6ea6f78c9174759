"""If-conversion: flattens short branches that lanes may disagree on.

Both arms run, and selects pick. An arm is flattened only if it is cheap and its accesses are in
bounds whatever the condition. The vectoriser branches round any other arm when no lane wants it.
"""

from typing import NamedTuple

from ...analysis.cost import lane_cost
from ...analysis.inequalities import RewriterWithFacts
from ...analysis.uniformity import ParamKinds, Uniformity
from ...ir import statements as ir
from ...ir.faults import Fault
from ...ir.ops import Op
from ...ir.statements import Block, Function, Operand, Operands, Statement
from ...ir.types import I64
from ...ir.walk import on_lanes, walk


def if_convert(
    function: Function, params: ParamKinds, budget: int, slowness: int = 1, scalars: bool = False
) -> Function:
    """`budget` is what a mispredicted branch costs, in simple operations. `slowness` is as for
    `lane_cost`. With `scalars`, it also flattens branches in code that is not on the lanes.
    """
    kinds = Uniformity(function, params)
    scalar = set(walk(function.body.body)) - on_lanes(function) if scalars and not params else set()
    return _Converter(function, kinds, budget, slowness, scalar).rewrite(function)


class _Write(NamedTuple):
    """A store that is put off until both arms have run, so that twin stores can become one."""

    store: ir.Store
    value: Operand
    when: Operand


class _Converter(RewriterWithFacts):
    def __init__(
        self,
        function: Function,
        kinds: Uniformity,
        budget: int,
        slowness: int,
        scalar: set[Statement],
    ) -> None:
        super().__init__(function)
        self.kinds, self.budget, self.slowness, self.scalar = kinds, budget, slowness, scalar
        # Scalar code may write a record that it does not yield: the next one takes its place.
        reserves = (x for x in scalar if isinstance(x, ir.Reserve))
        self.spare = {x.result for x in reserves if not x.cursor and ir.constant_of(x.count) == 1}

    def visit(self, statement: Statement) -> None:
        if (
            isinstance(statement, ir.If)
            and (self.kinds.diverges(statement) or statement in self.scalar)
            and self._suits(statement)
        ):
            for store, value, when in self._flatten(statement, []):
                self.copy(store, value=value, when=when)
        else:
            self.copy(statement)

    def _suits(self, branch: ir.If) -> bool:
        inner = list(walk([branch]))
        return (
            sum(lane_cost(x, self.kinds, self.slowness) for x in inner) <= self.budget
            and all(map(self._is_harmless, inner))
            and all(_loads_come_first(arm) for arm in branch.regions)
        )

    def _is_harmless(self, statement: Statement) -> bool:
        if isinstance(statement, ir.Reserve):
            return statement.result in self.spare
        if isinstance(statement, ir.Store) and statement in self.scalar:
            return statement.index in self.spare
        if isinstance(statement, ir.Load | ir.Store):
            return self.facts.is_speculatable(statement)
        if isinstance(statement, ir.Check):
            return statement.fault is not Fault.SIZE
        return isinstance(statement, ir.If | ir.AssumeLength) or statement.is_pure

    def _flatten(self, branch: ir.If, skipped: Operands) -> list[_Write]:
        """`skipped` are the conditions under which `branch` is not reached at all."""
        condition = self.new(branch.condition)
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
            if isinstance(statement, ir.If):
                writes += self._flatten(statement, skipped)
            elif isinstance(statement, ir.Reserve):
                is_reached = self.op(Op.NOT, self.any_of(skipped))
                self.copy(statement, count=self.convert(is_reached, I64))
            elif isinstance(statement, ir.Store) and statement.index not in self.spare:
                writes.append(
                    _Write(statement, self.new(statement.value), self.new(statement.when))
                )
            elif isinstance(statement, ir.Check):
                self.copy(statement, args=[self.any_of([*skipped, self.new(statement.ok)])])
            elif not isinstance(statement, ir.AssumeLength):
                self.copy(statement)
        return writes

    def _place(self, write: _Write) -> object:
        return write.store.buffer, self.facts.exact(write.store.index)


def _loads_come_first(arm: Block) -> bool:
    """Whether no path through `arm` loads after it stores."""
    stored = False
    for statement in arm.body:
        inner = list(walk([statement]))
        if stored and any(isinstance(x, ir.Load) for x in inner):
            return False
        if not all(map(_loads_come_first, statement.regions)):
            return False
        stored |= any(isinstance(x, ir.Store) for x in inner)
    return True
