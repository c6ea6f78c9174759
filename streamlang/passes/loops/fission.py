"""Loop fission: the heavy part of a loop goes over the lanes, and its recurrences stay in order.

In `total += exp(x[i])` only the additions wait on each other. A strip at a time, a parallel loop
works out the *early* values into rows of scratch, and a plain loop then does the *late* rest. A
light recurrence that feeds the heavy part, such as a generator's state, *leads* in a third loop.
It is for the innermost loops that `auto_parallelise` has left, in a record that runs alone.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from ...analysis.dependence import Dependences
from ...analysis.inequalities import Facts
from ...ir import statements as ir
from ...ir.builder import i32
from ...ir.layout import allocate
from ...ir.ops import Op
from ...ir.statements import Block, Function, Operand, Operands, Statement
from ...ir.types import scalar_of
from ...ir.walk import Rewriter, contains, on_lanes, walk
from .auto_parallelise import gathers_among
from .fission_parts import Parts, slice_of, work_of

_FEWEST_TRIPS, _FEWEST_WHEN_RUN = 16, 5  # a count that is a constant, and one that is not
_COST_OF_A_ROW = 4  # statements, to store a value and load it again
_LARGEST_LEAD = 30  # statements

_Rows = dict[Operand, Operand]


def split_off_recurrences(
    function: Function, strip: int, least_work: int, statements_per_gather: int
) -> Function:
    dependences = Dependences(function, Facts(function))

    def gain(parts: Parts) -> int:
        moved = work_of(x for x in parts.early if x not in parts.repeated)
        gathers = gathers_among(parts.early, parts.loop, dependences.facts)
        costs = _COST_OF_A_ROW * len(parts.handed_on) + statements_per_gather * gathers
        return moved - costs - 2 * work_of(walk(parts.lead)) if parts.is_legal() else 0

    vectorised, chosen = on_lanes(function), dict[Statement, Parts]()
    for loop in walk(function.body.body):
        if isinstance(loop, ir.For) and loop not in vectorised and _may_suit(loop):
            leads = dict.fromkeys([frozenset[int](), frozenset(_light_slots(loop))])
            gains = {x: gain(x) for x in (Parts(loop, dependences, lead) for lead in leads)}
            if gains[best := max(gains, key=gains.__getitem__)] >= least_work:
                chosen[loop] = best
    return _Splitter(chosen, strip).rewrite(function) if chosen else function


def _may_suit(loop: ir.For) -> bool:
    is_long = loop.step == 1 and (loop.trips is None or loop.trips >= _FEWEST_TRIPS)
    inner = (x for x in walk(loop.body.body) if isinstance(x, ir.For))  # as the library has
    is_flat = all(x.trips is not None and x.trips < _FEWEST_TRIPS for x in inner)
    is_flat &= not contains(loop.body, ir.While, ir.Parallel, ir.Exit, ir.Alloc)
    return is_long and is_flat and not loop.in_order


def _light_slots(loop: ir.For) -> set[int]:
    found = set[int]()
    for carried in loop.carried:
        statements, slots = slice_of(loop, [carried])
        found |= slots if work_of(walk(statements)) <= _LARGEST_LEAD else set()
    return found


class _Splitter(Rewriter):
    def __init__(self, chosen: dict[Statement, Parts], strip: int) -> None:
        super().__init__()
        self.chosen, self.strip = chosen, strip

    def visit(self, statement: Statement) -> None:
        if not (parts := self.chosen.get(statement)):
            self.copy(statement)
            return
        start, stop, *inits = self.all_new(statement.args)

        def as_it_was() -> Operands:
            self.copy(statement, in_order=True)
            return self.all_new(statement.results)

        is_short = self.op(Op.LT, self.op(Op.SUB_SAT, stop, start), _FEWEST_WHEN_RUN)
        split = partial(self._split, parts, start, stop, inits)
        self.bind(statement.results, self.branch(is_short, as_it_was, split))

    def _split(self, parts: Parts, start: Operand, stop: Operand, inits: Operands) -> Operands:
        rows = {
            x: allocate(self, scalar_of(x.type), [i32(self.strip)], zeroed=False).buffers[0]
            for x in parts.handed_on
        }
        strip = partial(self._strip, parts, rows, stop)
        return self.count(start, stop, inits, strip, step=self.strip)

    def _strip(
        self, parts: Parts, rows: _Rows, stop: Operand, first: Operand, *carried: Operand
    ) -> Operands:
        loop, length = parts.loop, i32(self.strip)
        count = self.op(Op.MIN, self.op(Op.SUB_SAT, stop, first), length)
        leaders, totals = ([loop.carried[k] for k in x] for x in (parts.leading, parts.trailing))

        def enter(k: Operand, params: Sequence[ir.Value], values: Iterable[Operand]) -> None:
            self.bind([loop.counter, *params], [self.op(Op.ADD, k, first), *values])

        def lead(k: Operand, *values: Operand) -> Operands:
            enter(k, leaders, values)
            for leader, value in zip(leaders, values, strict=True):
                self.store(rows[leader], k, value, length)
            self.copy_unchanged(parts.lead)
            return self.all_new(loop.body.results[slot] for slot in parts.leading)

        def early(k: Operand) -> None:
            enter(k, leaders, (self.load(rows[x], k, length) for x in leaders))
            self._early(loop.body.body, parts, rows, k)

        def late(k: Operand, *values: Operand) -> Operands:
            enter(k, leaders + totals, [*(self.load(rows[x], k, length) for x in leaders), *values])
            results = self._late(loop.body, parts, rows, k)
            return [results[slot] for slot in parts.trailing]

        def in_order(slots: list[int], body: Callable[..., Operands]) -> dict[int, Operand]:
            results = self.count(i32(0), count, [carried[slot] for slot in slots], body)
            return dict(zip(slots, results, strict=True))

        led = in_order(parts.leading, lead) if leaders else {}
        self.parallel(count, early)
        return [x for _, x in sorted((led | in_order(parts.trailing, late)).items())]

    def _early(
        self, statements: Iterable[Statement], parts: Parts, rows: _Rows, k: Operand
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

    def _late(self, block: Block, parts: Parts, rows: _Rows, k: Operand) -> Operands:
        for statement in block.body:
            self.position = statement.position
            if statement in parts.shared:
                arms = (partial(self._late, x, parts, rows, k) for x in statement.regions)
                self.bind(statement.results, self.branch(self.new(statement.args[0]), *arms))
            elif statement in parts.late or statement in parts.repeated:
                self.copy(statement)
            else:
                for x in filter(rows.__contains__, statement.results):
                    # With no extent it is not speculated, so a rare branch stays a branch.
                    self.bind([x], [self.load(rows[x], k)])
        return self.all_new(block.results)
