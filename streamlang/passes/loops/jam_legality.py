"""Whether several iterations of an outer loop may share one pass of its inner loop.

The outer body is seen as a prologue, its last inner loop, and an epilogue. All the prologues would
run first, and all the epilogues last.
"""

from collections import Counter
from collections.abc import Iterable

from ...analysis.alias import allocated_in
from ...analysis.dependence import Dependences
from ...analysis.invariance import LoopScope
from ...ir import statements as ir
from ...ir.operands import Effect
from ...ir.ops import REGROUPABLE, Op
from ...ir.statements import Operand, Operands, Statement
from ...ir.types import Buffer, scalar_of
from ...ir.walk import contains, operands_of, reachable, walk

# What the statements of a nest may do, besides plain loads and stores.
_REORDERABLE = Effect.ALLOCATE | Effect.STOP | Effect.ASSUME | Effect.CONVERGE


def inner_loop(outer: ir.For) -> ir.For | None:
    """If the nest has a form that can be jammed."""
    loops = [statement for statement in outer.body.body if isinstance(statement, ir.Loop)]
    if not loops or not isinstance(inner := loops[-1], ir.For) or contains(inner.body, ir.Loop):
        return None
    others = (x for x in walk(outer.body.body) if not isinstance(x, ir.Load | ir.Store))
    if not all(x.has_only(_REORDERABLE) and not isinstance(x, ir.Parallel) for x in others):
        return None
    carries_arrays = any(isinstance(x.type, Buffer) for x in outer.carried)
    return inner if abs(outer.step) == 1 and not carries_arrays else None


class Nest:
    def __init__(
        self, outer: ir.For, inner: ir.For, dependences: Dependences, uses: Counter[Operand]
    ) -> None:
        self.outer, self.inner, self.dependences, self.uses = outer, inner, dependences, uses
        self.scope = LoopScope(outer)
        # Inner slots that only add to a total of the outer loop. The copies share them.
        self.totals = [k for k in range(len(inner.results)) if self._is_total(k)]
        at = outer.body.body.index(inner)
        self.late = self._late_values(outer.body.body[at + 1 :])
        self.prologue = list(outer.body.body[:at])
        self.epilogue: list[Statement] = []
        for statement in outer.body.body[at + 1 :]:
            early = isinstance(statement, ir.Compute) and statement.result not in self.late
            (self.prologue if early else self.epilogue).append(statement)

    def _is_total(self, slot: int) -> bool:
        outer, inner = self.outer, self.inner
        init, result, value = inner.inits[slot], inner.results[slot], inner.body.results[slot]
        step = self.dependences.facts.definition.get(value)
        if not (
            isinstance(step, ir.Compute)
            and step.op in REGROUPABLE
            and not scalar_of(value.type).is_float
            and inner.carried[slot] in step.args
            and self.uses[value] == self.uses[inner.carried[slot]] == self.uses[result] == 1
        ):
            return False
        totals = list(zip(outer.carried, outer.body.results, strict=True))
        if (init, result) in totals:
            return self.uses[init] == 1
        # An extreme may be found afresh in each row, as it can be taken in twice without harm.
        is_afresh = step.op in (Op.MIN, Op.MAX) and isinstance(init, ir.Const)
        return is_afresh and any({old, result} <= self._terms(new, step.op) for old, new in totals)

    def _terms(self, total: Operand, op: Op) -> set[Operand]:
        """What is combined by `op` into `total`, and used for nothing else."""

        def parts(x: Operand) -> Operands:
            source = self.dependences.facts.definition.get(x)
            args = source.args if isinstance(source, ir.Compute) and source.op is op else ()
            return [arg for arg in args if self.uses[arg] == 1]

        return set(reachable([total] * (self.uses[total] == 1), parts))

    def _late_values(self, after: Iterable[Statement]) -> set[Operand]:
        """What is not known until the inner loop of an earlier or the same iteration has run."""
        late: set[Operand] = set(self.inner.results)
        size = -1
        while size != len(late):
            size = len(late)
            for statement in after:
                if not isinstance(statement, ir.Compute) or not late.isdisjoint(statement.args):
                    late.update(statement.results)
            pairs = zip(self.outer.carried, self.outer.body.results, strict=True)
            late.update(param for param, value in pairs if value in late)
        return late

    def is_legal(self, may_store: bool) -> bool:
        inner, aliases = self.inner, self.dependences.aliases
        inits = [init for k, init in enumerate(inner.inits) if k not in self.totals]
        early = [*operands_of([*self.prologue, *inner.body.body]), *inits, *inner.body.results]
        written = aliases.spaces_written(self.outer.body.body)
        return (
            self.scope.is_invariant(*inner.bounds)
            and self.late.isdisjoint(early)
            and all(
                isinstance(statement, ir.Compute | ir.View | ir.Check)
                or (
                    isinstance(statement, ir.Load)
                    and aliases.space(statement.buffer) not in written
                )
                or (
                    may_store
                    and isinstance(statement, ir.Load | ir.Store)
                    and (self._is_only_late(statement) or self._owns(statement))
                )
                for statement in self.epilogue
            )
            and all(map(self._keeps_order, written))
        )

    def _is_only_late(self, access: ir.Load | ir.Store) -> bool:
        """Whether only epilogues use that space. They keep their order, so it may be anywhere."""
        space = self.dependences.aliases.space(access.buffer)
        return not self.dependences.accesses([*self.prologue, self.inner], space)

    def _owns(self, access: ir.Load | ir.Store) -> bool:
        """Whether an iteration uses only its own part of that space, and the inner loop none."""
        space = self.dependences.aliases.space(access.buffer)
        return not self.dependences.accesses([self.inner], space) and self._is_owned(space)

    def _is_owned(self, space: int) -> bool:
        accesses = self.dependences.accesses(self.outer.body.body, space)
        return self.dependences.are_owned(accesses, self.scope, [self.outer.counter])

    def _keeps_order(self, space: int) -> bool:
        """Whether the accesses to one space of memory that can meet stay in their order."""
        inner, dependences = self.inner, self.dependences
        inside, before = (dependences.accesses(x, space) for x in ([inner], self.prologue))
        private = allocated_in(self.outer.body)
        if all(dependences.aliases.of(access.buffer) <= private for access in inside):
            return True
        if self._is_owned(space):
            return True
        first = inside[0]
        place = dependences.subscript(first, LoopScope(inner))
        if not place or place.start.terms != {inner.counter: 1}:
            return False
        return (
            self.scope.is_invariant(first.buffer)
            and all(x.buffer == first.buffer for x in (*inside, *before))
            and all(x.index == first.index for x in inside)
            and all(dependences.sweeps_past(inner, place.start.constant, x.index) for x in before)
        )
