"""Index-set splitting at a loop's edges, so that a stencil is contiguous inside.

An index that is clamped or wrapped, or a test for the border, does nothing but in a few iterations
at either end. Those stay as they were, and the rest get a loop without it.
"""

from typing import NamedTuple

from ...analysis.affine import Affine, expand
from ...analysis.inequalities import RewriterWithFacts
from ...analysis.invariance import LoopScope
from ...ir import statements as ir
from ...ir.builder import i32
from ...ir.ops import Op
from ...ir.statements import Const, Function, Operand, Operands, Statement
from ...ir.types import BOOL, I32, I64
from ...ir.walk import contains, walk


def split_edges(function: Function, widest_edge: int) -> Function:
    """A test is taken to be for the border if it turns within `widest_edge` of an end."""
    return _Splitter(function, widest_edge).rewrite(function)


class _Limit(NamedTuple):
    """Inside, `moving` is at least `fixed` plus `gap` or, if it `is_upper`, at most that."""

    moving: Affine
    fixed: Operand
    gap: int
    is_upper: bool


class _Interior:
    """What some of a loop's operations come to, where all the `limits` hold."""

    def __init__(self, loop: ir.For, ends: tuple[Affine, Affine], b: "_Splitter") -> None:
        self.scope, self.ends, self.b = LoopScope(loop), ends, b
        self.forms: dict[Operand, Affine] = {loop.counter: Affine.of(loop.counter)}
        self.limits: list[_Limit] = []
        self.settled: dict[Statement, Operand] = {}
        for statement in walk(loop.body.body):
            if isinstance(statement, ir.Compute) and statement.left.type is I32:
                self._note(statement)

    def _form(self, x: Operand) -> Affine:
        return self.forms.get(x) or (
            self.b.facts.modular(x) if self.scope.is_invariant(x) else Affine.of(x)
        )

    def _moves(self, x: Operand) -> bool:
        return x in self.forms and self.forms[x].terms.get(self.scope.counter) == 1

    def _note(self, statement: ir.Compute) -> None:
        op, (left, right) = statement.op, (statement.left, statement.right)
        if form := expand(statement, self._form):
            if self.scope.is_invariant(*(form.terms.keys() - {self.scope.counter})):
                self.forms[statement.result] = form
            return
        moving, fixed = (left, right) if self._moves(left) else (right, left)
        if not (self._moves(moving) and self.scope.is_invariant(fixed)):
            return
        form = self.forms[moving]
        if op in (Op.MIN, Op.MAX):
            self.limits.append(_Limit(form, fixed, 0, is_upper=op is Op.MIN))
        elif op is Op.MOD and moving is left and self._end_near(form, fixed) is True:
            self.limits += [_Limit(form, i32(0), 0, False), _Limit(form, fixed, -1, True)]
        elif op in (Op.LT, Op.LE, Op.EQ, Op.NE):
            if (is_upper := self._end_near(form, fixed)) is not None:
                self.limits.append(_Limit(form, fixed, -1 if is_upper else 1, is_upper))
                holds = op is Op.NE or (op is not Op.EQ and is_upper == (moving is left))
                self.settled[statement] = Const(BOOL, holds)
            return
        else:
            return
        self.settled[statement], self.forms[statement.result] = moving, form

    def _end_near(self, moving: Affine, fixed: Operand) -> bool | None:
        """Whether it is at the loop's last iteration or its first that the two about meet."""
        for is_upper, end in enumerate(self.ends):
            gap = moving.substitute(self.scope.counter, end).minus(self.b.facts.modular(fixed))
            if not gap.terms and abs(gap.constant) <= self.b.widest_edge:
                return bool(is_upper)
        return None


class _Splitter(RewriterWithFacts):
    def __init__(self, function: Function, widest_edge: int) -> None:
        super().__init__(function)
        self.widest_edge = widest_edge
        self.settled: dict[Statement, Operand] = {}

    def visit(self, statement: Statement) -> None:
        if statement in self.settled:
            self.bind(statement.results, [self.new(self.settled[statement])])
        elif isinstance(statement, ir.For) and (interior := self._interior(statement)):
            self._split(statement, interior)
        else:
            self.copy(statement)

    def _interior(self, loop: ir.For) -> _Interior | None:
        is_short = loop.trips is not None and loop.trips < 4 * self.widest_edge
        if loop.step != 1 or loop.exits or loop.in_order or is_short:
            return None
        if contains(loop.body, ir.Loop, ir.Parallel, ir.Alloc):
            return None
        interior = _Interior(
            loop, (self.facts.modular(loop.start), self.facts.modular(loop.stop)), self
        )
        return interior if interior.limits else None

    def _split(self, loop: ir.For, interior: _Interior) -> None:
        start, stop, *carried = self.all_new(loop.args)
        first, last = (self.convert(x, I64) for x in (start, stop))
        low, high = first, last
        for moving, fixed, gap, is_upper in interior.limits:
            # Counted on from its value at the start, in 64 bits: it is exact until it would wrap.
            origin = self.op(Op.SUB, first, self.convert(self._at(moving, loop, start), I64))
            meets = self.op(
                Op.ADD, origin, self.op(Op.ADD, self.convert(self.new(fixed), I64), gap)
            )
            if is_upper:
                high = self.op(Op.MIN, high, self.op(Op.ADD, meets, 1))
            else:
                low = self.op(Op.MAX, low, meets)
                high = self.op(Op.MIN, high, self.op(Op.ADD, origin, I32.high))
        low = self.op(Op.MIN, low, self.op(Op.MAX, first, last))
        inner, outer = self.convert(low, I32), self.convert(self.op(Op.MAX, high, low), I32)
        for bounds, settled in (
            ((start, inner), {}),
            ((inner, outer), interior.settled),
            ((outer, stop), {}),
        ):
            carried = [*self._piece(loop, bounds, carried, settled)]

    def _piece(
        self, loop: ir.For, bounds: Operands, carried: Operands, settled: dict[Statement, Operand]
    ) -> Operands:
        self.settled = settled
        self.copy(loop, args=[*bounds, *carried], in_order=not settled)
        self.settled = {}
        return self.all_new(loop.results)

    def _at(self, form: Affine, loop: ir.For, counter: Operand) -> Operand:
        total: Operand = i32(I32.convert(form.constant))
        for value, factor in form.terms.items():
            term = counter if value is loop.counter else self.convert(self.new(value), I32)
            total = self.op(Op.ADD, total, self.op(Op.MUL, term, factor))
        return total
