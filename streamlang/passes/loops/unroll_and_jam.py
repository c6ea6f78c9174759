"""Unroll-and-jam: runs several iterations of an outer loop through one pass of its inner loop.

The copies are independent chains of work for the processor to overlap, and a row that each
would load and store is handed from copy to copy in registers (by store forwarding, afterwards).
"""

from collections.abc import Callable
from functools import partial

from ...analysis.dependence import Dependences
from ...analysis.inequalities import RewriterWithFacts
from ...analysis.invariance import LoopScope
from ...analysis.uniformity import Kind, ParamKinds, Uniformity
from ...ir import statements as ir
from ...ir.ops import Op
from ...ir.statements import Function, Operand, Operands, Statement, Value
from ...ir.types import scalar_of
from ...ir.walk import (
    contains,
    definitions,
    on_lanes,
    operands_of,
    statement_count,
    use_counts,
    walk,
)
from ..manager import run_passes, use
from ..scalar.simplify import simplify
from ..scalar.store_forwarding import forward_stores
from .jam_legality import Nest, inner_loop


def unroll_and_jam(
    function: Function,
    params: ParamKinds,
    registers: int,
    largest_body: int,
    most: int = 4,
    tiles: bool = False,
    largest_chain: int = 0,
) -> Function:
    """The copies together may carry `registers` vectors, and have `largest_body` statements.

    With `tiles` or a hint, an epilogue may store, as a product's stores the inner loop's total.
    So may that of a scalar loop of up to `largest_chain` statements that adds up floats in order.
    """
    kinds = Uniformity(function, params)

    def copies(nest: Nest) -> int:
        if nest.outer.unroll:
            return nest.outer.unroll if nest.is_legal(may_store=True) else 1
        body = nest.inner.body
        held: set[Operand] = {x for k, x in enumerate(nest.inner.carried) if k not in nest.totals}
        outside = set(operands_of(body.body)) - LoopScope(nest.inner).changing
        vectors = sum(kinds[x] is Kind.VARYING for x in held | (outside & nest.scope.changing))
        size = statement_count(body)
        is_chain = not vectors and size <= largest_chain and _adds_floats_in_order(nest.inner)
        is_chain = is_chain and not nest.dependences.may_show_order(nest.outer)
        if not (each := len(held) if is_chain else vectors):
            return 1
        limit = min(registers // each, largest_body // (size + 1), most, nest.outer.trips or most)
        return 1 << limit.bit_length() - 1 if limit and nest.is_legal(tiles or is_chain) else 1

    return _Jammer(function, copies).rewrite(function)


def _adds_floats_in_order(loop: ir.For) -> bool:
    """Each iteration then waits out the latency of the one before."""
    steps = map(definitions(loop.body).get, loop.body.results)
    return not contains(loop.body, ir.If) and any(
        isinstance(x, ir.Compute)
        and x.op in (Op.ADD, Op.SUB, Op.MUL)
        and scalar_of(x.result.type).is_float
        and not x.fast
        for x in steps
    )


def jam_sweeps(function: Function, copies: int, largest_body: int) -> Function:
    """For a nest that adds into one row again and again, before its sweep goes over the lanes."""
    vectorised = on_lanes(function)

    def if_it_sweeps(nest: Nest) -> int:
        outer, inner, body = nest.outer, nest.inner, nest.inner.body.body
        places = {y for x in body if isinstance(x, ir.Store) for y in (x.buffer, x.index)}
        is_one_row = places and places.isdisjoint(nest.scope.counter_dependents())
        is_plain = all(x.is_pure or isinstance(x, ir.Load | ir.Store) for x in body)
        is_sweep = is_plain and is_one_row and not inner.carried
        is_free = not (outer.unroll or outer.in_order or inner.in_order or outer in vectorised)
        pays = len(body) <= largest_body and (outer.trips or copies) >= copies
        is_wanted = is_sweep and is_free and pays and not nest.dependences.may_show_order(outer)
        return copies if is_wanted and nest.is_legal(may_store=False) else 1

    if not any(isinstance(x, ir.For) and inner_loop(x) for x in walk(function.body.body)):
        return function
    jammed = (jammer := _Jammer(function, if_it_sweeps)).rewrite(function)
    tidying = [use(simplify), use(forward_stores), use(simplify)]
    return run_passes(jammed, tidying) if jammer.has_jammed else function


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


class _Jammer(RewriterWithFacts):
    def __init__(self, function: Function, copies: Callable[[Nest], int]) -> None:
        """`copies` is to give 1 for a nest that is not legal."""
        super().__init__(function)
        self.copies, self.uses = copies, use_counts(function.body)
        self.dependences, self.has_jammed = Dependences(function, self.facts), False

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, ir.For) and (inner := inner_loop(statement)):
            nest = Nest(statement, inner, self.dependences, self.uses)
            with self.facts.inside(statement, statement.body):
                copies = self.copies(nest)
            if copies > 1:
                self._jam(nest, copies)
                self.has_jammed = True
                return
        self.copy(statement)

    def _jam(self, nest: Nest, copies: int) -> None:
        body = partial(self._body, nest, copies)
        self.copy(nest.outer, args=self.unrolled(nest.outer, copies, body, unroll=copies), unroll=1)

    def _body(self, nest: Nest, copies: int, counter: Operand, carried: Operands) -> Operands:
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

    def _inner_loop(self, nest: Nest, names: list[dict[Operand, Operand]]) -> list[Operands]:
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
