"""Loop fission: the heavy part of a loop goes over the lanes, and its recurrence stays in order.

In `total += exp(x[i])` only the additions wait on each other. A strip at a time, a parallel loop
works out the *early* values into rows of scratch, and a plain loop then does the *late* rest.
It is for the innermost loops that `auto_parallelise` has left, in a record that runs alone.
"""

from collections.abc import Iterable
from functools import partial

from ...analysis.dependence import Dependences
from ...analysis.inequalities import Facts
from ...analysis.invariance import LoopScope
from ...ir import statements as ir
from ...ir.builder import i32
from ...ir.layout import allocate
from ...ir.operands import Effect
from ...ir.ops import Op
from ...ir.statements import Block, Function, Operand, Operands, Statement
from ...ir.types import Scalar, scalar_of
from ...ir.walk import Rewriter, contains, operands_of, reachable, statement_count, walk
from .auto_parallelise import gathers_among, is_plain_call

_FEWEST_TRIPS = 16
_COST_OF_A_ROW = 4  # statements, to store a value and load it again

_Rows = dict[Operand, Operand]


def split_off_recurrences(
    function: Function, strip: int, least_work: int, statements_per_gather: int
) -> Function:
    dependences = Dependences(function, Facts(function))
    parallel = (x for x in walk(function.body.body) if isinstance(x, ir.Parallel))
    on_lanes, chosen = set(walk(parallel)), dict[Statement, _Parts]()
    for loop in walk(function.body.body):
        if isinstance(loop, ir.For) and loop not in on_lanes and _may_suit(loop):
            parts = _Parts(loop, dependences)
            gathers = gathers_among(parts.early, loop, dependences.facts)
            costs = _COST_OF_A_ROW * len(parts.crossing) + statements_per_gather * gathers
            work = sum(_work_of(x) for x in parts.early if x not in parts.repeated)
            if work - costs >= least_work and parts.is_legal():
                chosen[loop] = parts
    return _Splitter(chosen, strip).rewrite(function) if chosen else function


def _may_suit(loop: ir.For) -> bool:
    is_long = loop.step == 1 and (loop.trips is None or loop.trips >= _FEWEST_TRIPS)
    inner = (x for x in walk(loop.body.body) if isinstance(x, ir.For))  # as the library has
    is_flat = all(x.trips is not None and x.trips < _FEWEST_TRIPS for x in inner)
    is_flat &= not contains(loop.body, ir.While, ir.Parallel, ir.Exit, ir.Alloc)
    return is_long and is_flat and not loop.in_order


def _work_of(statement: Statement) -> int:
    return statement_count(statement.callee.body) if isinstance(statement, ir.Call) else 1


class _Parts:
    """A branch that is in both parts is `shared`. `crossing` values go from one to the other."""

    def __init__(self, loop: ir.For, dependences: Dependences) -> None:
        self.loop, self.dependences, self.scope = loop, dependences, LoopScope(loop)
        self.late_values: set[Operand] = set(loop.carried)
        self.late, self.shared = set[Statement](), set[Statement]()
        self.stored: set[int] = set()  # the spaces that the iteration has written so far
        self._sort(loop.body)
        statements = list(walk(loop.body.body))
        self.early = [x for x in statements if x not in self.late and x not in self.shared]
        makers: dict[Operand, Statement] = {y: x for x in self.early for y in x.results}
        in_both = [x for x in statements if x in self.late or x in self.shared]
        blocks = [loop.body, *(y for x in in_both for y in x.regions)]
        wanted = [*(y for x in in_both for y in x.args), *(y for x in blocks for y in x.results)]

        def sources(x: Operand) -> Operands:
            return makers[x].args if x in makers and self._is_cheap(makers[x]) else ()

        needed = [x for x in reachable(wanted, sources) if x in makers]
        self.repeated = {makers[x] for x in needed if self._is_cheap(makers[x])}
        self.crossing = [x for x in needed if makers[x] not in self.repeated]

    def _sort(self, block: Block) -> None:
        for statement in block.body:
            inner = list(walk([statement]))
            if not self.late_values.isdisjoint(statement.args) or not self._may_be_early(statement):
                self.late.update(inner)
                self.late_values.update(y for x in inner for y in x.results)
                self.stored |= self.dependences.aliases.spaces_written([statement])
            elif isinstance(statement, ir.If):
                for arm in statement.regions:
                    self._sort(arm)
                given = (x for arm in statement.regions for x in arm.results)
                has_late = any(x in self.late or x in self.shared for x in inner)
                if has_late or not self.late_values.isdisjoint(given):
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
        found = (x for x in walk(body) if isinstance(x, ir.Load | ir.Store))
        same = [x for x in found if aliases.space(x.buffer) == space]
        is_owned = self.dependences.are_owned(same, self.scope, [self.loop.counter])
        return is_owned and space not in self.stored

    def _is_cheap(self, statement: Statement) -> bool:
        """An address or an index, which is better worked out twice."""
        if not isinstance(statement, ir.Compute):
            return isinstance(statement, ir.View | ir.Table)
        is_index = statement.op in (Op.ADD, Op.SUB) and scalar_of(statement.result.type).is_integer
        return is_index and self.scope.follows_counter(statement.result)

    def is_legal(self) -> bool:
        """An early load might rest on a late check, or overtake a copy or a callee's store."""
        others = (x for x in self.late if not isinstance(x, ir.Load | ir.Store))
        is_plain = all(
            is_plain_call(x) or x.has_only(Effect.OUTPUT | Effect.ASSUME) for x in others
        )
        return is_plain and all(isinstance(x.type, Scalar) for x in self.crossing)


class _Splitter(Rewriter):
    def __init__(self, chosen: dict[Statement, _Parts], strip: int) -> None:
        super().__init__()
        self.chosen, self.strip = chosen, strip

    def visit(self, statement: Statement) -> None:
        if not (parts := self.chosen.get(statement)):
            self.copy(statement)
            return
        loop, length = parts.loop, i32(self.strip)
        start, stop, *inits = self.all_new(loop.args)
        rows = {
            x: allocate(self, scalar_of(x.type), [length], zeroed=False).buffers[0]
            for x in parts.crossing
        }

        def strip(first: Operand, *carried: Operand) -> Operands:
            count = self.op(Op.MIN, self.op(Op.SUB_SAT, stop, first), length)

            def early(k: Operand) -> None:
                self.bind([loop.counter], [self.op(Op.ADD, k, first)])
                self._early(loop.body.body, parts, rows, k)

            def late(k: Operand, *values: Operand) -> Operands:
                self.bind(loop.body.params, [self.op(Op.ADD, k, first), *values])
                return self._late(loop.body, parts, rows, k)

            self.parallel(count, early)
            return self.count(i32(0), count, carried, late)

        self.bind(loop.results, self.count(start, stop, inits, strip, step=self.strip))

    def _early(
        self, statements: Iterable[Statement], parts: _Parts, rows: _Rows, k: Operand
    ) -> None:
        for statement in statements:
            self.position = statement.position
            if statement in parts.shared:
                arms = (partial(self._early, x.body, parts, rows, k) for x in statement.regions)
                self.branch(self.new(statement.args[0]), *arms)
            elif statement not in parts.late:
                self.copy(statement)
                for x in filter(rows.__contains__, statement.results):
                    self.store(rows[x], k, self.new(x), i32(self.strip))

    def _late(self, block: Block, parts: _Parts, rows: _Rows, k: Operand) -> Operands:
        for statement in block.body:
            self.position = statement.position
            if statement in parts.shared:
                arms = (partial(self._late, x, parts, rows, k) for x in statement.regions)
                self.bind(statement.results, self.branch(self.new(statement.args[0]), *arms))
            elif statement in parts.late or statement in parts.repeated:
                self.copy(statement)
            else:
                for x in filter(rows.__contains__, statement.results):
                    self.bind([x], [self.load(rows[x], k, i32(self.strip))])
        return self.all_new(block.results)
