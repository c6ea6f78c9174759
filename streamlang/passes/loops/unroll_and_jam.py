"""Unroll-and-jam: runs several iterations of an outer loop through one pass of its inner loop.

The copies are independent chains of work for the processor to overlap, and a row that each
would load and store is handed from copy to copy in registers (by `forward.py`, afterwards).
The outer body is seen as a prologue, its last inner loop, and an epilogue. All the prologues run
first and all the epilogues last; `_Nest` checks that this changes nothing.
"""

from collections import Counter
from collections.abc import Iterable

from ...analysis.alias import Origins, allocated_in, origins_of
from ...analysis.ranges import Facts, RewriterWithFacts
from ...analysis.uniformity import Kind, Uniformity
from ...ir.builder import Operands
from ...ir.ops import REGROUPABLE, Op
from ...ir.statements import (
    Call,
    Check,
    Compute,
    Copy,
    CopyOut,
    Exit,
    For,
    Function,
    Load,
    Loop,
    Operand,
    Parallel,
    Reserve,
    Statement,
    Store,
    TreeReduce,
    Value,
    Yield,
    constant_of,
)
from ...ir.types import SAFE_OFFSET, Buffer, scalar_of
from ...ir.walk import contains, operands_of, use_counts, values_defined_in, walk
from ..target import Target

_LARGEST_BODY = 200  # statements of the inner loop, all copies together


def unroll_and_jam(function: Function, kinds: Uniformity, target: Target) -> Function:
    return _Jammer(function, kinds, target).rewrite(function)


class _Nest:
    def __init__(self, outer: For, inner: For, facts: Facts, uses: Counter[Operand]) -> None:
        self.outer, self.inner, self.facts, self.uses = outer, inner, facts, uses
        self.changing = values_defined_in(outer.body)
        # Inner slots that only add to a total of the outer loop. The copies share them.
        self.totals = [k for k in range(len(inner.results)) if self._is_total(k)]
        at = outer.body.body.index(inner)
        self.late = self._late_values(outer.body.body[at + 1 :])
        self.prologue = list(outer.body.body[:at])
        self.epilogue: list[Statement] = []
        for statement in outer.body.body[at + 1 :]:
            early = isinstance(statement, Compute) and statement.result not in self.late
            (self.prologue if early else self.epilogue).append(statement)

    def _is_total(self, slot: int) -> bool:
        outer, inner = self.outer, self.inner
        init, result, value = inner.inits[slot], inner.results[slot], inner.body.results[slot]
        round_trip = (init, result) in list(zip(outer.carried, outer.body.results, strict=True))
        if not round_trip or self.uses[init] != 1 or self.uses[result] != 1:
            return False
        step = self.facts.definition.get(value)
        return (
            isinstance(step, Compute)
            and step.op in REGROUPABLE
            and not scalar_of(value.type).is_float
            and inner.carried[slot] in step.args
            and self.uses[value] == self.uses[inner.carried[slot]] == 1
        )

    def _late_values(self, after: Iterable[Statement]) -> set[Operand]:
        """What is not known until the inner loop of an earlier or the same iteration has run."""
        late: set[Operand] = set(self.inner.results)
        size = -1
        while size != len(late):
            size = len(late)
            for statement in after:
                if not isinstance(statement, Compute) or not late.isdisjoint(statement.args):
                    late.update(statement.results)
            pairs = zip(self.outer.carried, self.outer.body.results, strict=True)
            late.update(param for param, value in pairs if value in late)
        return late

    def is_legal(self, origins: Origins) -> bool:
        inner = self.inner
        inits = [init for k, init in enumerate(inner.inits) if k not in self.totals]
        early = [*operands_of([*self.prologue, *inner.body.body]), *inits, *inner.body.results]
        written = origins.spaces_written(self.outer.body.body)
        return (
            self.changing.isdisjoint(inner.args[:2])
            and self.late.isdisjoint(early)
            and all(
                isinstance(statement, Compute | Check)
                or (isinstance(statement, Load) and origins.space(statement.args[0]) not in written)
                for statement in self.epilogue
            )
            and all(self._keeps_order(origins, space) for space in written)
        )

    def _keeps_order(self, origins: Origins, space: int) -> bool:
        """Whether the accesses to one space of memory that can meet stay in their order."""

        def accesses(statements: Iterable[Statement]) -> list[Statement]:
            found = (x for x in walk(statements) if isinstance(x, Load | Store))
            return [access for access in found if origins.space(access.args[0]) == space]

        inside, before = accesses(self.inner.body.body), accesses(self.prologue)
        private = allocated_in(self.outer.body)
        if all(origins.of(access.args[0]) <= private for access in inside):
            return True
        buffer, index = inside[0].args[:2]
        offset = self.facts.modular(index)
        if buffer in self.changing or offset.terms != {self.inner.counter: 1}:
            return False
        if any(access.args[:2] != (buffer, index) for access in inside):
            return False
        if before and abs(offset.constant) >= SAFE_OFFSET:  # the index may wrap into their place
            return False
        start, stop, step = self.facts.bounds(self.inner)
        low, high = (start, stop.minus(1)) if step > 0 else (stop.plus(1), start)
        for access in before:
            place = self.facts.exact(access.args[1]).minus(offset.constant)
            apart = any(
                self.facts.proves(gap.minus(1)) for gap in (low.minus(place), place.minus(high))
            )
            if access.args[0] != buffer or not apart:
                return False
        return index.type == self.inner.counter.type


class _Jammer(RewriterWithFacts):
    def __init__(self, function: Function, kinds: Uniformity, target: Target) -> None:
        super().__init__(function)
        self.kinds, self.target = kinds, target
        self.origins = origins_of(function)
        self.uses = use_counts(function.body)

    def visit(self, statement: Statement) -> None:
        nest = self._nest(statement) if isinstance(statement, For) else None
        if nest and (copies := self._copies(nest)) > 1:
            self._jam(nest, copies)
        else:
            self.copy(statement)

    def _nest(self, outer: For) -> _Nest | None:
        loops = [statement for statement in outer.body.body if isinstance(statement, Loop)]
        if not loops or not isinstance(inner := loops[-1], For) or contains(inner.body, Loop):
            return None
        if contains(outer.body, Exit, Call, Reserve, Yield, Copy, CopyOut, TreeReduce, Parallel):
            return None
        if abs(outer.step) != 1 or any(isinstance(x.type, Buffer) for x in outer.carried):
            return None
        nest = _Nest(outer, inner, self.facts, self.uses)
        with self.facts.inside(outer, outer.body):
            return nest if nest.is_legal(self.origins) else None

    def _copies(self, nest: _Nest) -> int:
        """As many as the registers hold, with half of them kept for temporaries."""
        if nest.outer.unroll:
            return nest.outer.unroll
        body = nest.inner.body
        held: set[Operand] = {x for k, x in enumerate(nest.inner.carried) if k not in nest.totals}
        held.update(nest.changing.intersection(operands_of(body.body)) - values_defined_in(body))
        registers = sum(self.kinds[x] is Kind.VARYING for x in held)
        if not registers:
            return 1
        start, stop = map(constant_of, nest.outer.args[:2])
        size = sum(1 for _ in walk(body.body))
        limit = min(self.target.vector_registers * 3 // 4 // registers, _LARGEST_BODY // (size + 1))
        if start is not None and stop is not None:
            limit = min(limit, abs(stop - start))
        return 4 if limit >= 4 else 2 if limit >= 2 else 1

    def _jam(self, nest: _Nest, copies: int) -> None:
        outer = nest.outer
        start, stop, *inits = self.all_new(outer.args)
        stride = copies * outer.step

        def body(counter: Operand, _: Operand, *carried: Operand) -> Operands:
            return [self.op(Op.ADD, counter, stride), *self._body(nest, copies, counter, carried)]

        whole = self.op(Op.SUB_SAT, stop, stride - outer.step)
        rest, *carried = self.count(start, whole, [start, *inits], body, step=stride, unroll=copies)
        self.copy(outer, args=[rest, stop, *carried], unroll=1)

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
        start, stop = self.all_new(inner.args[:2])
        results = self.count(start, stop, list(inits.values()), body, **inner.attributes)
        final = dict(zip(inits, results, strict=True))
        return [[final[key(copy, slot)] for slot in slots] for copy in range(len(names))]
