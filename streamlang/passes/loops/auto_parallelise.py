"""Finds the counted loops whose iterations are independent, and makes them `Parallel`.

It is for a record that runs alone, in a kernel whose author has declared no `sl.parallel` loop.
A loop qualifies if it carries only totals that may be regrouped, and if each iteration writes only
its own element. Of a nest, the innermost loop that qualifies is taken. It assumes simplified IR.
"""

from collections.abc import Iterator

from ...analysis.alias import flows
from ...analysis.overlap import Overlaps
from ...analysis.ranges import Facts
from ...ir.arithmetic import identity
from ...ir.builder import Operands, constant, types_of
from ...ir.ops import REGROUPABLE, Op
from ...ir.statements import (
    Alloc,
    Block,
    Call,
    Compute,
    CopyOut,
    For,
    Function,
    If,
    Load,
    Loop,
    Operand,
    Parallel,
    Reserve,
    Statement,
    Store,
    Value,
    Yield,
    constant_of,
)
from ...ir.types import BOOL, I32, Scalar, scalar_of
from ...ir.walk import Rewriter, contains, use_counts, values_defined_in, walk, walk_with_depth

_FEWEST_TRIPS = 16
_STATEMENTS_PER_GATHER = 8


def find_parallel_loops(function: Function) -> Function:
    return _Finder(function).rewrite(function)


def parallel_depth(function: Function) -> int:
    """How deep its loops nest, if each is or holds or lies in a `Parallel`. Otherwise 0."""

    def is_covered(statement: Statement) -> bool:
        if isinstance(statement, Parallel):
            return True
        if isinstance(statement, Call):
            return not contains(statement.callee.body, Loop, Call)
        if isinstance(statement, Loop) and not contains(statement.body, Parallel):
            return False
        return all(is_covered(inner) for region in statement.regions for inner in region.body)

    body = function.body.body
    deepest = max((depth for _, depth in walk_with_depth(body)), default=0)
    return deepest if all(map(is_covered, body)) else 0


class _Finder(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.facts = Facts(function)
        self.overlaps = Overlaps(function, self.facts)
        self.chosen: dict[Statement, list[Op]] = {}
        for loop in reversed(list(walk(function.body.body))):
            if isinstance(loop, For) and self._may_suit(loop):
                reducers = [_reducer(loop.body, k) for k in range(len(loop.carried))]
                if all(reducers) and self._is_independent(loop) and self._pays(loop):
                    self.chosen[loop] = [op for op in reducers if op]

    def _may_suit(self, loop: For) -> bool:
        start, stop = map(constant_of, loop.args[:2])
        is_short = None not in (start, stop) and stop - start < _FEWEST_TRIPS
        return (
            loop.step == 1
            and not (loop.in_order or loop.exits or is_short)
            and self.facts.proves(self.facts.exact(loop.args[0]))  # so that the count cannot wrap
            and not contains(loop.body, Alloc, Call, CopyOut, Parallel)
            and _yields_in_order(loop)
            and self.chosen.keys().isdisjoint(walk(loop.body.body))
        )

    def _is_independent(self, loop: For) -> bool:
        changing, accesses = values_defined_in(loop.body), list(_accesses(loop))
        for store in (x for x in accesses if isinstance(x, Store)):
            buffer, place = store.args[0], self.facts.modular(store.args[1])
            moving = {x: factor for x, factor in place.terms.items() if x in changing}
            if buffer in changing or moving != {loop.counter: 1} or store.args[1].type is not I32:
                return False
            for other, index, *_ in (access.args for access in accesses):
                is_own = (other, index.type) == (buffer, I32) and self.facts.modular(index) == place
                if not is_own and not self.overlaps.are_apart(buffer, other):
                    return False
        return True

    def _pays(self, loop: For) -> bool:
        varying, gathers = _following(loop), 0
        for buffer, index, *_ in (access.args for access in _accesses(loop)):
            terms = self.facts.modular(index).terms
            moving = {x: factor for x, factor in terms.items() if x in varying}
            gathers += buffer in varying or moving not in ({}, {loop.counter: 1})
        return gathers * _STATEMENTS_PER_GATHER <= sum(1 for _ in walk(loop.body.body))

    def visit(self, statement: Statement) -> None:
        if not isinstance(statement, For) or statement not in self.chosen:
            self.copy(statement)
            return
        loop, reducers = statement, self.chosen[statement]
        start, stop, *inits = self.all_new(loop.args)
        pairs = zip(reducers, inits, strict=True)
        blanks = [constant(x.type, identity(op, scalar_of(x.type))) for op, x in pairs]

        def iteration(i: Operand) -> Operands:
            return self.splice(loop.body, self.op(Op.ADD, i, start), *blanks)

        count = self.op(Op.SUB, self.op(Op.MAX, stop, start), start)
        body = self.block([Value(I32, "i")], iteration)
        args = [count, *inits]
        self.bind(
            loop.results,
            self.add(Parallel, args, types_of(inits), [body], reducers=tuple(reducers)),
        )


def _yields_in_order(loop: For) -> bool:
    """Lanes keep the order of what they yield only if each yields at most once, in one place."""
    places = [
        pair for pair in walk_with_depth(loop.body.body) if isinstance(pair[0], Reserve | Yield)
    ]
    return len(places) <= 1 and all(
        not depth and all(isinstance(arg.type, Scalar) for arg in place.args)
        for place, depth in places
    )


def _accesses(loop: For) -> Iterator[Statement]:
    """All but the stores to a place in the output, which is the iteration's own."""
    reserved = {x.result for x in walk(loop.body.body) if isinstance(x, Reserve)}
    found = (x for x in walk(loop.body.body) if isinstance(x, Load | Store))
    return (access for access in found if access.args[1] not in reserved)


def _following(loop: For) -> set[Operand]:
    """The values that are computed from the counter."""
    found: set[Operand] = {loop.counter}
    size = 0
    while size != len(found):
        size = len(found)
        for statement in walk(loop.body.body):
            found.update(target for target, source in flows(statement) if source in found)
            if not found.isdisjoint(statement.args):
                found.update(statement.results)
            if isinstance(statement, For) and statement.args[0] in found:
                found.add(statement.counter)
    return found


def _reducer(body: Block, slot: int) -> Op | None:
    """The one operation by which a loop only adds to a carried value, on any path, if there is."""
    totals: set[Operand] = {body.params[1 + slot]}
    ops, links = set(), 1  # the loop's own result is a use too
    for statement in _in_order_of_completion(body):
        if isinstance(statement, If):
            arms = (region.results for region in statement.regions)
            for result, *choices in zip(statement.results, *arms, strict=True):
                if totals.issuperset(choices):
                    totals.add(result)
                    links += 2
        elif isinstance(statement, Compute):
            which = [arg in totals for arg in statement.args]
            op = Op.ADD if (statement.op, which) == (Op.SUB, [True, False]) else statement.op
            if op is Op.SELECT and which == [False, True, True]:
                totals.add(statement.result)
                links += 2
            elif sum(which) == 1 and _may_regroup(op, statement):
                totals.add(statement.result)
                ops.add(op)
                links += 1
    uses = use_counts(body)
    is_closed = body.results[slot] in totals and sum(uses[x] for x in totals) == links
    return ops.pop() if is_closed and len(ops) == 1 else None


def _may_regroup(op: Op, statement: Compute) -> bool:
    type = scalar_of(statement.result.type)
    if type.is_float:
        return op is Op.ADD and statement.fast
    return op in REGROUPABLE and type is not BOOL


def _in_order_of_completion(block: Block) -> Iterator[Statement]:
    """Inner loops are passed over, so a total that enters one does not count as such."""
    for statement in block.body:
        if isinstance(statement, If):
            for region in statement.regions:
                yield from _in_order_of_completion(region)
        yield statement
