"""Which statements of a loop wait on its recurrences, and what the parts would hand each other."""

from collections.abc import Collection, Iterable

from ...analysis.dependence import Dependences
from ...analysis.invariance import LoopScope
from ...ir import statements as ir
from ...ir.operands import Effect
from ...ir.ops import Op
from ...ir.statements import Block, Operand, Operands, Statement
from ...ir.types import Scalar, scalar_of
from ...ir.walk import operands_of, reachable, statement_count, walk
from .auto_parallelise import is_plain_call


def work_of(statements: Iterable[Statement]) -> int:
    return sum(statement_count(x.callee.body) if isinstance(x, ir.Call) else 1 for x in statements)


def slice_of(loop: ir.For, wanted: Iterable[Operand]) -> tuple[list[Statement], set[int]]:
    """The body's own statements, and the carried slots, that some values are made from."""
    makers: dict[Operand, Statement] = {y: x for x in loop.body.body for y in x.results}
    nexts = dict[Operand, Operand](zip(loop.carried, loop.body.results, strict=True))

    def sources(x: Operand) -> Iterable[Operand]:
        return [nexts[x]] if x in nexts else operands_of([makers[x]] if x in makers else [])

    found = reachable(wanted, sources)
    statements = [x for x in loop.body.body if any(y in found for y in x.results)]
    return statements, {k for k, x in enumerate(loop.carried) if x in found}


class Parts:
    """The `early` statements are independent, given the values of the `leading` slots.

    The `lead` works those out beforehand. The `late` statements must keep their order, and a
    branch that has some of both is `shared`. `crossing` values go from early to late.
    """

    def __init__(self, loop: ir.For, dependences: Dependences, leading: Collection[int]) -> None:
        self.loop, self.dependences, self.scope = loop, dependences, LoopScope(loop)
        self.leading, self.lead = sorted(leading), self._lead(leading) if leading else []
        self.trailing = [k for k in range(len(loop.carried)) if k not in leading]
        self.late_values: set[Operand] = {loop.carried[k] for k in self.trailing}
        self.late, self.shared = set[Statement](), set[Statement]()
        self._stored: set[int] = set()  # the spaces that the iteration has written so far
        self._sort(loop.body)
        self.early = [x for x in walk(loop.body.body) if not self._is_in_late_part(x)]
        makers: dict[Operand, Statement] = {y: x for x in self.early for y in x.results}

        def sources(x: Operand) -> Operands:
            return makers[x].args if x in makers and self._is_cheap(makers[x]) else ()

        needed = [x for x in reachable(self._used_late(), sources) if x in makers]
        self.repeated = {makers[x] for x in needed if self._is_cheap(makers[x])}
        self.crossing = [x for x in needed if makers[x] not in self.repeated]

    def _lead(self, leading: Collection[int]) -> list[Statement]:
        """With every check, as its loads may rest on any."""
        body = self.loop.body
        checks = [x for x in body.body if any(isinstance(y, ir.Check) for y in walk([x]))]
        own, _ = slice_of(self.loop, [*(body.results[k] for k in leading), *operands_of(checks)])
        kept = {*own, *checks}
        return [x for x in body.body if x in kept]

    def _is_in_late_part(self, statement: Statement) -> bool:
        return statement in self.late or statement in self.shared

    def _used_late(self) -> list[Operand]:
        statements = list(filter(self._is_in_late_part, walk(self.loop.body.body)))
        given = [x for y in statements for region in y.regions for x in region.results]
        nexts = [self.loop.body.results[k] for k in self.trailing]
        return [*(x for y in statements for x in y.args), *given, *nexts]

    def _sort(self, block: Block) -> None:
        for statement in block.body:
            inner = list(walk([statement]))
            if not self.late_values.isdisjoint(statement.args) or not self._may_be_early(statement):
                self.late.update(inner)
                self.late_values.update(y for x in inner for y in x.results)
                self._stored |= self.dependences.aliases.spaces_written([statement])
            elif isinstance(statement, ir.If):
                for arm in statement.regions:
                    self._sort(arm)
                given = (x for arm in statement.regions for x in arm.results)
                if any(map(self._is_in_late_part, inner)) or not self.late_values.isdisjoint(given):
                    self.shared.add(statement)
                    self.late_values.update(statement.results)

    def _may_be_early(self, statement: Statement) -> bool:
        if isinstance(statement, ir.For):
            is_apart = self.late_values.isdisjoint(operands_of([statement]))
            return is_apart and all(map(self._may_be_early, walk(statement.body.body)))
        if isinstance(statement, ir.Load):
            return self._is_unchanged_by_earlier_iterations(statement)
        return is_plain_call(statement) or statement.has_only(Effect.STOP | Effect.ASSUME)

    def _is_unchanged_by_earlier_iterations(self, load: ir.Load) -> bool:
        aliases, body = self.dependences.aliases, self.loop.body.body
        if (space := aliases.space(load.buffer)) not in aliases.spaces_written(body):
            return True
        same = self.dependences.accesses(body, space)
        is_owned = self.dependences.are_owned(same, self.scope, [self.loop.counter])
        return is_owned and space not in self._stored

    def _is_cheap(self, statement: Statement) -> bool:
        """An address or an index, which is better worked out twice."""
        if not isinstance(statement, ir.Compute):
            return isinstance(statement, ir.View | ir.Table)
        is_index = statement.op in (Op.ADD, Op.SUB) and scalar_of(statement.result.type).is_integer
        return is_index and self.scope.follows_counter(statement.result)

    @property
    def handed_on(self) -> list[Operand]:
        """Each needs a row of scratch."""
        return [*(self.loop.carried[k] for k in self.leading), *self.crossing]

    def is_legal(self) -> bool:
        """An early load might rest on a late check, or overtake a copy or a callee's store."""
        others = (x for x in self.late if not isinstance(x, ir.Load | ir.Store))
        return (
            all(is_plain_call(x) or x.has_only(Effect.OUTPUT | Effect.ASSUME) for x in others)
            and not any(map(self._is_in_late_part, self.lead))
            and self.late_values.isdisjoint(self.loop.body.results[k] for k in self.leading)
            and all(isinstance(x.type, Scalar) for x in self.handed_on)
        )
