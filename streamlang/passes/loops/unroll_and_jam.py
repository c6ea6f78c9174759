"""Unroll-and-jam: runs several iterations of an outer loop through one pass of its inner loop.

The copies are independent chains of work for the processor to overlap, and a row that each
would load and store is handed from copy to copy in registers (by store forwarding, afterwards).
The outer body is seen as a prologue, its last inner loop, and an epilogue. All the prologues run
first and all the epilogues last; `_Nest` checks that this changes nothing.
"""

from collections import Counter
from collections.abc import Iterable
from functools import partial

from ...analysis.alias import allocated_in
from ...analysis.dependence import Dependences
from ...analysis.inequalities import RewriterWithFacts
from ...analysis.invariance import LoopScope
from ...analysis.uniformity import Kind, ParamKinds, Uniformity
from ...ir import statements as ir
from ...ir.operands import Effect
from ...ir.ops import REGROUPABLE, Op
from ...ir.statements import Function, Operand, Operands, Statement, Value
from ...ir.types import Buffer, scalar_of
from ...ir.walk import contains, operands_of, reachable, statement_count, use_counts, walk

# What the statements of a nest may do, besides plain loads and stores.
_REORDERABLE = Effect.ALLOCATE | Effect.STOP | Effect.ASSUME | Effect.CONVERGE


def unroll_and_jam(
    function: Function,
    params: ParamKinds,
    registers: int,
    largest_body: int,
    most: int = 4,
    tiles: bool = False,
) -> Function:
    """The copies together may carry `registers` vectors, and have `largest_body` statements.

    With `tiles` or a hint, an epilogue may store, as a product's stores the inner loop's total.
    """
    kinds = Uniformity(function, params)
    return _Jammer(function, kinds, registers, largest_body, most, tiles).rewrite(function)


def has_tile_to_gain(function: Function) -> bool:
    """Whether some nest stores a total of its inner loop, which reloads the same data each time."""
    for outer in (x for x in walk(function.body.body) if isinstance(x, ir.For)):
        loops = [x for x in outer.body.body if x.regions]
        if loops and isinstance(inner := loops[-1], ir.For):
            moving = LoopScope(outer).counter_dependents()
            loads = (x for x in inner.body.body if isinstance(x, ir.Load))
            if (
                inner.carried
                and not contains(inner.body, ir.Loop, ir.Store)
                and contains(outer.body, ir.Store)
                and any(moving.isdisjoint(x.args) for x in loads)
            ):
                return True
    return False


class _Nest:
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

    def is_legal(self, tiles: bool) -> bool:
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
                    tiles
                    and isinstance(statement, ir.Load | ir.Store)
                    and (self._is_only_late(statement) or self._owns(statement))
                )
                for statement in self.epilogue
            )
            and all(map(self._keeps_order, written))
        )

    def _is_only_late(self, access: ir.Load | ir.Store) -> bool:
        """Whether only epilogues use that space. They keep their order, so it may be anywhere."""
        space = self.dependences.aliases.space
        early = walk([*self.prologue, self.inner])
        found = (x for x in early if isinstance(x, ir.Load | ir.Store))
        return all(space(x.buffer) != space(access.buffer) for x in found)

    def _owns(self, access: ir.Load | ir.Store) -> bool:
        """Whether an iteration uses only its own element of that space, and the inner loop none."""
        space, place = (
            self.dependences.aliases.space,
            self.dependences.subscript(access, self.scope),
        )
        found = (x for x in walk(self.outer.body.body) if isinstance(x, ir.Load | ir.Store))
        same = [x for x in found if space(x.buffer) == space(access.buffer)]
        return (
            place is not None
            and place.stride in (1, -1)
            and all((x.buffer, x.index) == (access.buffer, access.index) for x in same)
            and set(same).isdisjoint(walk(self.inner.body.body))
        )

    def _keeps_order(self, space: int) -> bool:
        """Whether the accesses to one space of memory that can meet stay in their order."""
        inner, dependences = self.inner, self.dependences

        def accesses(statements: Iterable[Statement]) -> list[ir.Load | ir.Store]:
            found = (x for x in walk(statements) if isinstance(x, ir.Load | ir.Store))
            return [x for x in found if dependences.aliases.space(x.buffer) == space]

        inside, before = accesses(inner.body.body), accesses(self.prologue)
        private = allocated_in(self.outer.body)
        if all(dependences.aliases.of(access.buffer) <= private for access in inside):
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


class _Jammer(RewriterWithFacts):
    def __init__(
        self,
        function: Function,
        kinds: Uniformity,
        registers: int,
        largest_body: int,
        most: int,
        tiles: bool,
    ) -> None:
        super().__init__(function)
        self.kinds, self.registers, self.largest_body = kinds, registers, largest_body
        self.most, self.tiles = most, tiles
        self.dependences, self.uses = Dependences(function, self.facts), use_counts(function.body)

    def visit(self, statement: Statement) -> None:
        nest = self._nest(statement) if isinstance(statement, ir.For) else None
        if nest and (copies := self._copies(nest)) > 1:
            self._jam(nest, copies)
        else:
            self.copy(statement)

    def _nest(self, outer: ir.For) -> _Nest | None:
        loops = [statement for statement in outer.body.body if isinstance(statement, ir.Loop)]
        if not loops or not isinstance(inner := loops[-1], ir.For) or contains(inner.body, ir.Loop):
            return None
        others = (x for x in walk(outer.body.body) if not isinstance(x, ir.Load | ir.Store))
        if not all(x.has_only(_REORDERABLE) and not isinstance(x, ir.Parallel) for x in others):
            return None
        if abs(outer.step) != 1 or any(isinstance(x.type, Buffer) for x in outer.carried):
            return None
        nest = _Nest(outer, inner, self.dependences, self.uses)
        with self.facts.inside(outer, outer.body):
            return nest if nest.is_legal(self.tiles or bool(outer.unroll)) else None

    def _copies(self, nest: _Nest) -> int:
        if nest.outer.unroll:
            return nest.outer.unroll
        body = nest.inner.body
        held: set[Operand] = {x for k, x in enumerate(nest.inner.carried) if k not in nest.totals}
        outside = set(operands_of(body.body)) - LoopScope(nest.inner).changing
        registers = sum(
            self.kinds[x] is Kind.VARYING for x in held | (outside & nest.scope.changing)
        )
        if not registers:
            return 1
        size = statement_count(body)
        limit = min(self.registers // registers, self.largest_body // (size + 1))
        limit = limit if nest.outer.trips is None else min(limit, nest.outer.trips)
        return 1 << max(min(limit, self.most), 1).bit_length() - 1

    def _jam(self, nest: _Nest, copies: int) -> None:
        body = partial(self._body, nest, copies)
        self.copy(nest.outer, args=self.unrolled(nest.outer, copies, body, unroll=copies), unroll=1)

    def _body(self, nest: _Nest, copies: int, counter: Operand, carried: Operands) -> Operands:
        outer, inner = nest.outer, nest.inner
        names: list[dict[Operand, Operand]] = []
        state = dict(zip(outer.carried, carried, strict=True))
        nexts = dict(zip(outer.carried, outer.body.results, strict=True))
        outside = self.renamed
        for copy in range(copies):
            self.renamed = outside | state
            self.renamed[outer.counter] = self.op(Op.ADD, counter, copy * outer.step)
            self.copy_unchanged(nest.prologue)
            state |= {p: self.new(value) for p, value in nexts.items() if p not in nest.late}
            names.append(self.renamed)
        results = self._inner_loop(nest, names)
        for self.renamed, own in zip(names, results, strict=True):
            self.renamed |= {p: value for p, value in state.items() if p in nest.late}
            self.bind(inner.results, own)
            self.copy_unchanged(nest.epilogue)
            state |= {p: self.new(value) for p, value in nexts.items() if p in nest.late}
        self.renamed = outside
        return list(state.values())

    def _inner_loop(self, nest: _Nest, names: list[dict[Operand, Operand]]) -> list[Operands]:
        """Emits the jammed loop, and gives its results as each copy sees them."""
        inner = nest.inner
        slots = range(len(inner.results))
        inits: dict[tuple[int, int], Operand] = {}

        def key(copy: int, slot: int) -> tuple[int, int]:
            return (0 if slot in nest.totals else copy), slot

        for copy, self.renamed in enumerate(names):
            for slot in slots:
                inits.setdefault(key(copy, slot), self.new(inner.inits[slot]))

        def body(counter: Value, *params: Operand) -> Operands:
            state = dict(zip(inits, params, strict=True))
            for copy, self.renamed in enumerate(names):
                self.bind(inner.body.params, [counter, *(state[key(copy, k)] for k in slots)])
                self.copy_unchanged(inner.body.body)
                state |= {key(copy, k): self.new(inner.body.results[k]) for k in slots}
            return list(state.values())

        self.position = inner.position
        start, stop = self.all_new(inner.bounds)
        results = self.count(start, stop, list(inits.values()), body, **inner.attributes)
        final = dict(zip(inits, results, strict=True))
        return [[final[key(copy, slot)] for slot in slots] for copy in range(len(names))]
