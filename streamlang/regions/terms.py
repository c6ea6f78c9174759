"""Python's operators for building IR, so that a region's bookkeeping reads as what it computes."""

import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import TypeAlias

from ..ir import statements as ir
from ..ir.builder import Builder, constant, fresh, i32, types_of
from ..ir.ops import Op
from ..ir.statements import Const, Operand, Operands
from ..ir.types import BOOL, I32, I64

Number: TypeAlias = "Term | int"


def _binary(op: Op, flipped: bool = False) -> Callable[["Term", Number], "Term"]:
    def apply(self: "Term", other: Number) -> "Term":
        pair = self.operand, self.like(other)
        return Term(self.b, self.b.op(op, *(pair[::-1] if flipped else pair)))

    return apply


class Term:
    """A scalar operand, with the builder that operations on it go to."""

    def __init__(self, b: Builder, operand: Operand) -> None:
        self.b, self.operand = b, operand

    __add__, __sub__, __mul__ = _binary(Op.ADD), _binary(Op.SUB), _binary(Op.MUL)
    __floordiv__, __mod__ = _binary(Op.FLOORDIV), _binary(Op.MOD)
    __and__, __or__, __xor__ = _binary(Op.AND), _binary(Op.OR), _binary(Op.XOR)
    __lshift__, __rshift__ = _binary(Op.SHL), _binary(Op.SHR)
    __lt__, __le__ = _binary(Op.LT), _binary(Op.LE)
    __gt__, __ge__ = _binary(Op.LT, flipped=True), _binary(Op.LE, flipped=True)
    equals, differs = _binary(Op.EQ), _binary(Op.NE)
    at_most, at_least = _binary(Op.MIN), _binary(Op.MAX)

    def __invert__(self) -> "Term":
        return Term(self.b, self.b.op(Op.NOT, self.operand))

    def __neg__(self) -> "Term":
        return Term(self.b, self.b.op(Op.NEG, self.operand))

    def __bool__(self) -> bool:
        raise TypeError("its value is not known until the code runs")

    def like(self, other: Number) -> Operand:
        return other.operand if isinstance(other, Term) else constant(self.operand.type, other)

    @property
    def wide(self) -> "Term":
        return Term(self.b, self.b.convert(self.operand, I64))

    @property
    def narrow(self) -> Operand:
        return self.b.convert(self.operand, I32)

    def choose(self, then: "Term", otherwise: Number) -> "Term":
        args = self.operand, then.operand, then.like(otherwise)
        return Term(self.b, self.b.op(Op.SELECT, *args))

    def then(self, action: Callable[[], object], otherwise: Callable[[], object] = tuple) -> None:
        self.b.branch(self.operand, _without_result(action), _without_result(otherwise))

    def either(self, then: Callable[[], "Term"], otherwise: Callable[[], "Term"]) -> "Term":
        arms = (lambda: [then().operand]), (lambda: [otherwise().operand])
        return Term(self.b, self.b.branch(self.operand, *arms)[0])

    def leaves_with(self, *values: "Term") -> None:
        """Ends the loop directly in which this stands, if it holds."""
        self.b.add(ir.Exit, [self.operand, *_operands(values)])


def _without_result(action: Callable[[], object]) -> Callable[[], None]:
    def run() -> None:
        action()

    return run


def _operands(terms: Iterable[Term] | None) -> list[Operand]:
    return [term.operand for term in terms or ()]


def word(b: Builder, value: int) -> Term:
    return Term(b, Const(I64, int(value)))


def flag(b: Builder, value: bool) -> Term:
    return Term(b, Const(BOOL, value))


def every(b: Builder, flags: Iterable[Term]) -> Term:
    return reduce(operator.and_, flags, flag(b, True))


def some(b: Builder, flags: Iterable[Term]) -> Term:
    return reduce(operator.or_, flags, flag(b, False))


Body: TypeAlias = Callable[..., Iterable[Term] | None]


def count(start: Term, stop: Term, body: Body, *inits: Term, **attributes: int) -> list[Term]:
    """A scalar loop whose region is `body(counter, *carried)`, with an i64 for the counter."""
    b = start.b

    def fill(i: Operand, *carried: Operand) -> Operands:
        return _operands(body(Term(b, i).wide, *(Term(b, x) for x in carried)))

    found = b.count(start.narrow, stop.narrow, _operands(inits), fill, in_order=True, **attributes)
    return [Term(b, x) for x in found]


def repeat(b: Builder, body: Body, *inits: Term) -> list[Term]:
    """Runs `body(*carried)` until it leaves."""
    firsts = _operands(inits)
    block = b.block(fresh(firsts), lambda *now: _operands(body(*(Term(b, x) for x in now))))
    return [Term(b, x) for x in b.add(ir.While, firsts, types_of(firsts), [block])]


def rearrange(length: Term, move: Callable[[Term], None], shuffles: bool) -> None:
    """A loop of independent moves at constant strides: over the lanes, unless it `shuffles`."""
    b = length.b
    if shuffles:
        count(word(b, 0), length, move, shuffles=True)
    else:
        b.parallel(length.narrow, lambda i: move(Term(b, i).wide))


def copy(target: Operand, source: Operand, length: Term) -> None:
    """Between buffers that do not overlap."""
    b = length.b
    b.parallel(length.narrow, lambda i: b.store(target, i, b.load(source, i)))


class Words:
    """A record of the control block, which starts at word number `at`."""

    def __init__(self, control: Operand, at: Term) -> None:
        self.b, self.control, self.at = at.b, control, at
        self._start = self.b.view(control, at.operand)

    def __getitem__(self, field: int) -> Term:
        return Term(self.b, self.b.load(self._start, i32(int(field))))

    def __setitem__(self, field: int, value: Number) -> None:
        stored = value.wide if isinstance(value, Term) else word(self.b, value)
        self.b.store(self._start, i32(int(field)), stored.operand)

    def holds(self, field: int) -> Term:
        return self[field].differs(0)

    def follow(self, field: int) -> "Words":
        """The record that a field points to."""
        return Words(self.control, self[field])

    def after(self, words: Number) -> "Words":
        return Words(self.control, self.at + words)

    @property
    def header(self) -> "Words":
        return Words(self.control, word(self.b, 0))
