"""Symbolic values of one iteration of a parallel loop, for `races.py` to compare with another's."""

from collections.abc import Hashable, Sequence
from enum import IntEnum
from typing import NamedTuple

from ..ir import statements as ir
from ..ir.builder import folded
from ..ir.ops import Op
from ..ir.statements import Compute, Const, Operand, Statement, Value
from ..ir.types import BOOL, I32, scalar_of
from .affine import ZERO, Affine, expand

_DEPTH = 32  # of an expression
ON_DEMAND = (Compute, ir.View, ir.Agree, ir.Table, ir.Load)


class Varies(IntEnum):
    """How a value depends on the iteration."""

    NOT = 0
    LINEARLY = 1
    OTHERWISE = 2
    WITH_DATA = 3


class Term(NamedTuple):
    """A number or an address."""

    form: Affine
    varies: Varies = Varies.NOT

    @property
    def key(self) -> Hashable:
        return frozenset(self.form.terms.items()), self.form.constant


class Terms:
    def __init__(self, definition: dict[Operand, Statement]) -> None:
        self.definition = definition
        self.inside: set[Operand] = set()
        self.terms: dict[Operand, Term] = {}
        self.symbols: dict[Hashable, Value] = {}
        self.sizes: set[Operand] = set()  # symbols that nothing here bounds

    def term(self, operand: Operand, depth: int = _DEPTH) -> Term:
        if isinstance(operand, Const):
            is_known = operand.value is not None and not scalar_of(operand.type).is_float
            return Term(Affine.of(int(operand.value))) if is_known else self._symbol(operand)
        if operand not in self.terms:
            source = self.definition.get(operand)
            was_loaded = isinstance(source, ir.Load) and operand not in self.inside
            if was_loaded or not isinstance(source, ON_DEMAND):  # from before the loop
                self.terms[operand] = Term(Affine.of(operand))
                self.sizes.add(operand)
            elif depth:
                args = [self.term(arg, depth - 1) for arg in source.args]
                self.terms[operand] = self._value(source, args)
            else:
                return unknown()
        return self.terms[operand]

    def _symbol(self, name: Hashable, *args: Term) -> Term:
        """The same function of the same terms is always the same symbol."""
        symbol = self.symbols.setdefault((name, *(arg.key for arg in args)), Value(I32))
        return _function_of(args, Affine.of(symbol))

    def _is_large(self, form: Affine) -> bool:
        terms = form.terms.items()
        return bool(terms) and all(x in self.sizes and factor > 0 for x, factor in terms)

    def _value(self, statement: Statement, args: list[Term]) -> Term:
        if isinstance(statement, ir.Table):
            return self._symbol(statement)
        if isinstance(statement, ir.Load):
            address = added(args[0], args[1])
            return unknown() if address.varies else self._symbol(ir.Load, address)
        if isinstance(statement, ir.View):
            return added(args[0], self._product(args[1], args[2]))
        if not isinstance(statement, Compute):
            return args[0]
        op, type = statement.op, scalar_of(statement.result.type)
        source = scalar_of(statement.left.type) if op is not Op.SELECT else BOOL
        pairs = zip(statement.args, args, strict=True)
        known = [x if arg.form.terms else Const(x.type, arg.form.constant) for x, arg in pairs]
        result = None if type.is_float else folded(op, known, type)
        if source.is_integer and (linear := self._linear(statement, args)):
            return linear._replace(form=self.term(result).form) if result else linear
        if result:
            return _function_of(args, self.term(result).form)
        if source.is_integer and (chosen := self._by_order(op, args[0], args[-1])):
            return _function_of(args, chosen)
        symbol = self._symbol((op, type), *args)
        if op is Op.FLOORDIV and self._is_large(args[0].form) and not args[1].form.terms:
            self.sizes.update(symbol.form.terms if args[1].form.constant > 0 else ())
        return symbol

    def _linear(self, statement: Compute, args: list[Term]) -> Term | None:
        source, type = scalar_of(statement.left.type), scalar_of(statement.result.type)
        if statement.op is Op.MUL:
            return self._product(args[0], args[1])
        if statement.op is Op.CONVERT:
            return args[0] if type.is_integer and type.holds(source) else None
        form = expand(statement, lambda x: args[statement.args.index(x)].form)
        return form and Term(form, max(arg.varies for arg in args))

    def _by_order(self, op: Op, a: Term, b: Term) -> Affine | None:
        """A comparison or division of integers, where sizes are large and the iteration is not."""
        if op in (Op.FLOORDIV, Op.MOD) and not a.form.terms and a.form.constant >= 0:
            return (a.form if op is Op.MOD else ZERO) if self._is_large(b.form) else None
        gap, varies = added(b, a, sign=-1)
        is_compared = op in (Op.EQ, Op.NE, Op.LT, Op.LE)
        if gap.terms and is_compared and varies is not Varies.LINEARLY:
            return None
        if op in (Op.EQ, Op.NE):  # at most one iteration finds them equal
            return Affine.of(int((gap == ZERO) == (op is Op.EQ)))
        rises = self._is_large(gap) if gap.terms else gap.constant > 0
        if gap.terms and not rises and not self._is_large(gap.times(-1)):
            return None
        if op in (Op.MIN, Op.MAX):
            return b.form if rises == (op is Op.MAX) else a.form
        return Affine.of(int(rises or (op is Op.LE and gap == ZERO))) if is_compared else None

    def _product(self, a: Term, b: Term) -> Term:
        varies = max(a.varies, b.varies, Varies.OTHERWISE if a.varies and b.varies else Varies.NOT)
        if a.form.terms and b.form.terms:
            symbol = self._symbol(Op.MUL, a, b)
            if self._is_large(a.form) and self._is_large(b.form):
                self.sizes.update(symbol.form.terms)
            return symbol._replace(varies=varies)
        factor, other = (b, a) if a.form.terms else (a, b)
        return Term(other.form.times(factor.form.constant), varies)


def added(a: Term, b: Term, sign: int = 1) -> Term:
    return Term(a.form.plus(b.form, sign), max(a.varies, b.varies))


def _function_of(args: Sequence[Term], form: Affine) -> Term:
    varies = max((arg.varies for arg in args), default=Varies.NOT)
    return Term(form, varies and max(varies, Varies.OTHERWISE))


def unknown(varies: Varies = Varies.WITH_DATA) -> Term:
    return Term(Affine.of(Value(I32)), varies)
