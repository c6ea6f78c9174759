"""Automatic parallelisation: counted loops become `Parallel`.

It is for a record that runs alone, and leaves what is on the lanes already.
A loop qualifies if it carries only totals that may be regrouped, and may run in lock step. Where
that takes a run-time test, the loop is also kept as it was. Of a nest, the innermost loop that
qualifies is taken. It assumes simplified IR.
"""

from collections.abc import Callable, Iterable, Iterator

from ...analysis.dependence import Dependences
from ...analysis.inequalities import Facts
from ...analysis.invariance import LoopScope
from ...analysis.lane_strides import WIDEST_STRIDE, is_short_stride
from ...analysis.lock_step import Distance, LockStep, lock_step
from ...ir import statements as ir
from ...ir.arithmetic import identity
from ...ir.builder import constant, i32, types_of
from ...ir.operands import Effect
from ...ir.ops import REGROUPABLE, Op
from ...ir.statements import Block, Function, Operand, Operands, Statement, Value
from ...ir.types import BOOL, I32, MAX_LANES, Scalar, scalar_of
from ...ir.walk import (
    Rewriter,
    contains,
    on_lanes,
    statement_count,
    use_counts,
    walk,
    walk_with_depth,
)
from ..scalar.inline import is_routine

# What the statements of such a loop may do, besides plain loads and stores.
_ORDERLESS = Effect.STOP | Effect.ASSUME | Effect.CONVERGE | Effect.JUMP | Effect.OUTPUT
_FEWEST_COLUMNS = 4  # that are worth a group of lanes
_LIGHT = 60  # statements, of a loop that does little but shuffle


def auto_parallelise(function: Function, fewest_trips: int, statements_per_gather: int) -> Function:
    return _Finder(function, fewest_trips, statements_per_gather).rewrite(function)


def parallel_depth(function: Function) -> int:
    """How deep its loops nest, if each is or holds or lies in a `Parallel`. Otherwise 0."""

    def is_covered(statement: Statement) -> bool:
        if isinstance(statement, ir.Parallel) or getattr(statement, "in_order", False):
            return True
        if isinstance(statement, ir.Call):
            return not contains(statement.callee.body, ir.Loop, ir.Call)
        if isinstance(statement, ir.Loop) and not contains(statement.body, ir.Parallel):
            return False
        return all(is_covered(inner) for region in statement.regions for inner in region.body)

    body = function.body.body
    deepest = max((depth for _, depth in walk_with_depth(body)), default=0)
    return deepest if all(map(is_covered, body)) else 0


def gathers_among(statements: Iterable[Statement], loop: ir.For, facts: Facts) -> int:
    """How many would be gathers or scatters, if the loop that holds them went over the lanes."""
    gathers, varying = 0, LoopScope(loop).counter_dependents()
    views = (x for x in walk(loop.body.body) if isinstance(x, ir.View))
    rows = {
        x.result
        for x in views
        if x.index is loop.counter and x.buffer not in varying and is_short_stride(x)
    }
    for access in (x for x in statements if isinstance(x, ir.Load | ir.Store)):
        terms = facts.modular(access.index).terms
        moving = {x: factor for x, factor in terms.items() if x in varying}
        widest = WIDEST_STRIDE if isinstance(access, ir.Load) else 1
        is_close = moving.keys() <= {loop.counter} and 0 <= sum(moving.values()) <= widest
        is_of_a_row = access.buffer in rows and isinstance(access, ir.Load) and not moving
        gathers += not is_of_a_row and (access.buffer in varying or not is_close)
    return gathers


class _Finder(Rewriter):
    def __init__(self, function: Function, fewest_trips: int, statements_per_gather: int) -> None:
        super().__init__()
        self.fewest_trips, self.statements_per_gather = fewest_trips, statements_per_gather
        self.facts = Facts(function)
        self.dependences = Dependences(function, self.facts)
        self.chosen: dict[Statement, tuple[list[Op], LockStep]] = {}
        vectorised = on_lanes(function)
        for loop in reversed(list(walk(function.body.body))):
            if isinstance(loop, ir.For) and loop not in vectorised and self._may_suit(loop):
                self._consider(loop)

    def _consider(self, loop: ir.For) -> None:
        reducers = [_reducer(loop.body, k) for k in range(len(loop.carried))]
        may_repeat = any(map(_picks_a_float, reducers, loop.carried))
        has_effects = contains(loop.body, ir.Store, ir.Reserve, ir.Yield, ir.Call)
        if all(reducers) and not (may_repeat and has_effects) and self._pays(loop):
            accesses = [] if loop.elementwise else list(_accesses(loop))
            if how := lock_step(loop, accesses, self.dependences):
                self.chosen[loop] = [op for op in reducers if op], how

    def _may_suit(self, loop: ir.For) -> bool:
        is_short = loop.trips is not None and loop.trips < self.fewest_trips
        body = [x for x in walk(loop.body.body) if not is_plain_call(x)]
        others = (x for x in body if not isinstance(x, ir.Load | ir.Store | ir.Yield))
        return (
            abs(loop.step) == 1
            and not (loop.in_order or loop.exits or is_short)
            and not (loop.shuffles and len(body) < _LIGHT)
            and not (loop.step < 0 and contains(loop.body, ir.Reserve, ir.Yield))
            and all(x.has_only(_ORDERLESS) and not isinstance(x, ir.Parallel) for x in others)
            and _yields_in_order(loop)
            and self.chosen.keys().isdisjoint(walk(loop.body.body))
        )

    def _pays(self, loop: ir.For) -> bool:
        """An inner loop is where the time goes, so it too must have work enough for its gathers."""
        inner = (x for x in walk(loop.body.body) if isinstance(x, ir.For) and x.trips is None)
        return all(self._has_work(loop, x) for x in (loop, *inner) if not x.in_order)

    def _has_work(self, loop: ir.For, part: ir.For) -> bool:
        gathers = gathers_among(_accesses(part), loop, self.facts)
        return gathers * self.statements_per_gather <= statement_count(part.body)

    def visit(self, statement: Statement) -> None:
        if not isinstance(statement, ir.For) or statement not in self.chosen:
            self.copy(statement)
            return
        loop, (reducers, how) = statement, self.chosen[statement]
        start, stop, *inits = self.all_new(loop.args)
        low, high = (
            (start, stop) if loop.step > 0 else (self.op(Op.ADD, x, 1) for x in (stop, start))
        )
        scope = LoopScope(loop)
        doubts = [self.op(Op.NOT, self._keeps_distance(x, scope, start)) for x in how.tests]
        if loop.step < 0:
            doubts += [self.op(Op.EQ, x, I32.high) for x in (start, stop)]
        if loop.step < 0 or not self.facts.proves(self.facts.exact(loop.start)):
            doubts.append(self.op(Op.LT, low, 0))  # so that the count cannot wrap
        if how.has_columns:
            doubts.append(self.op(Op.LT, self.op(Op.SUB_SAT, high, low), _FEWEST_COLUMNS))

        def as_it_was() -> Operands:
            return self._in_order(loop, start, stop, inits)

        def in_lanes() -> Operands:
            if not how.crossing:
                return self._checked(
                    self._lanes(loop, low, high, inits), inits, reducers, as_it_was
                )
            load, store = how.crossing
            gap = self.op(Op.SUB, self.new(load.index), scope.evaluate(self, store.index, start))
            end = self.op(Op.MAX, high, low)
            alone = self.op(Op.MIN, self.op(Op.MAX, self.op(Op.ADD, start, gap), low), end)
            after = self.op(Op.MIN, self.op(Op.ADD_SAT, alone, 1), end)
            totals = self._in_order(loop, alone, after, self._lanes(loop, low, alone, inits))
            return self._lanes(loop, after, high, totals)

        self.bind(
            loop.results,
            self.branch(self.any_of(doubts), as_it_was, in_lanes) if doubts else in_lanes(),
        )

    def _keeps_distance(self, test: Distance, scope: LoopScope, start: Operand) -> Operand:
        own, other = (scope.evaluate(self, x.index, start) for x in (test.store, test.other))
        ahead = self.op(Op.MUL, self.op(Op.SUB, other, own), scope.step)
        ways = [
            self.op(Op.LE, ahead, -MAX_LANES),
            self.op(Op.LE, i32(0 if test.is_first else MAX_LANES), ahead),
            self.op(Op.EQ, ahead, 0),
        ]
        if test.rows:
            ways.append(self.op(Op.NE, *self.all_new(test.rows)))
        return self.any_of(ways)

    def _in_order(self, loop: ir.For, start: Operand, stop: Operand, inits: Operands) -> Operands:
        self.copy(loop, args=[start, stop, *inits], in_order=True)
        return self.all_new(loop.results)

    def _lanes(self, loop: ir.For, low: Operand, high: Operand, inits: Operands) -> Operands:
        reducers, how = self.chosen[loop]
        pairs = zip(reducers, inits, strict=True)
        blanks = [constant(x.type, identity(op, scalar_of(x.type))) for op, x in pairs]

        def iteration(i: Operand) -> Operands:
            return self.splice(loop.body, self.op(Op.ADD, i, low), *blanks)

        args = [self.op(Op.SUB, self.op(Op.MAX, high, low), low), *inits]
        body, order = self.block([Value(I32, "i")], iteration), loop.step * how.is_ordered
        attributes = {"reducers": tuple(reducers)} | ({"order": order} if order else {})
        return self.add(ir.Parallel, args, types_of(inits), [body], **attributes)

    def _checked(
        self, totals: Operands, inits: Operands, reducers: list[Op], again: Callable[[], Operands]
    ) -> Operands:
        """The greatest float is the first of its equals, which shows only in a zero's sign."""
        doubts = [
            self.op(Op.AND, self.op(Op.EQ, total, 0), self.op(Op.NE, init, 0))
            for total, init, op in zip(totals, inits, reducers, strict=True)
            if _picks_a_float(op, total)
        ]
        return self.branch(self.any_of(doubts), again, lambda: totals) if doubts else totals


def is_plain_call(statement: Statement) -> bool:
    return isinstance(statement, ir.Call) and is_routine(statement.callee)


def _picks_a_float(op: Op | None, total: Operand) -> bool:
    return op in (Op.MIN, Op.MAX) and scalar_of(total.type).is_float


def _yields_in_order(loop: ir.For) -> bool:
    """Lanes keep the order of what they yield only if each yields at most once, in one place."""
    places = [
        pair
        for pair in walk_with_depth(loop.body.body)
        if isinstance(pair[0], ir.Reserve | ir.Yield)
    ]
    return len(places) <= 1 and all(
        not depth and all(isinstance(arg.type, Scalar) for arg in place.args)
        for place, depth in places
    )


def _accesses(loop: ir.For) -> Iterator[ir.Load | ir.Store]:
    """All but the stores to a place in the output, which is the iteration's own."""
    reserved = {x.result for x in walk(loop.body.body) if isinstance(x, ir.Reserve)}
    found = (x for x in walk(loop.body.body) if isinstance(x, ir.Load | ir.Store))
    return (access for access in found if access.index not in reserved)


def _reducer(body: Block, slot: int) -> Op | None:
    """The one operation by which a loop only adds to a carried value, on any path, if there is."""
    totals: set[Operand] = {body.params[1 + slot]}
    ops, links = set(), 1  # the loop's own result is a use too
    for statement in _in_order_of_completion(body):
        if isinstance(statement, ir.If):
            arms = (region.results for region in statement.regions)
            for result, *choices in zip(statement.results, *arms, strict=True):
                if totals.issuperset(choices):
                    totals.add(result)
                    links += 2
        elif isinstance(statement, ir.Compute):
            which = [arg in totals for arg in statement.args]
            op = Op.ADD if (statement.op, which) == (Op.SUB, [True, False]) else statement.op
            if op is Op.SELECT and which == [False, True, True]:
                totals.add(statement.result)
                links += 2
            elif sum(which) == 1 and _may_regroup(op, statement, which[0]):
                totals.add(statement.result)
                ops.add(op)
                links += 1
    uses = use_counts(body)
    is_closed = body.results[slot] in totals and sum(uses[x] for x in totals) == links
    return ops.pop() if is_closed and len(ops) == 1 else None


def _may_regroup(op: Op, statement: ir.Compute, is_first: bool) -> bool:
    type = scalar_of(statement.result.type)
    if type.is_float:
        # A NaN is passed over only where it comes second.
        return (op is Op.ADD and statement.fast) or (op in (Op.MIN, Op.MAX) and is_first)
    return op in REGROUPABLE and type is not BOOL


def _in_order_of_completion(block: Block) -> Iterator[Statement]:
    """Inner loops are passed over, so a total that enters one does not count as such."""
    for statement in block.body:
        if isinstance(statement, ir.If):
            for region in statement.regions:
                yield from _in_order_of_completion(region)
        yield statement
