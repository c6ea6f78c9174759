"""Affine forms: an integer plus integer multiples of values, in unbounded arithmetic."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from ..ir.ops import Op
from ..ir.statements import Compute, Operand, constant_of


class Affine(NamedTuple):
    terms: Mapping[Operand, int]
    constant: int = 0

    @classmethod
    def of(cls, value: Operand | int) -> "Affine":
        return cls({}, value) if isinstance(value, int) else cls({value: 1})

    def plus(self, other: "Affine | int", factor: int = 1) -> "Affine":
        if isinstance(other, int):
            return Affine(self.terms, self.constant + factor * other)
        terms = dict(self.terms)
        for value, coefficient in other.terms.items():
            terms[value] = terms.get(value, 0) + factor * coefficient
            if not terms[value]:
                del terms[value]
        return Affine(terms, self.constant + factor * other.constant)

    def minus(self, other: "Affine | int") -> "Affine":
        return self.plus(other, -1)

    def times(self, factor: int) -> "Affine":
        return ZERO.plus(self, factor) if factor else ZERO

    def substitute(self, value: Operand, form: "Affine") -> "Affine":
        return self.plus(form.minus(Affine.of(value)), self.terms.get(value, 0))


ZERO = Affine({})


def expand(source: Compute, form: Callable[[Operand], Affine]) -> Affine | None:
    """An integer result but for wrapping, given its operands' forms, if the operation is linear."""
    op, last = source.op, constant_of(source.right)
    if op in (Op.ADD, Op.SUB):
        return form(source.left).plus(form(source.right), 1 if op is Op.ADD else -1)
    if op is Op.NEG:
        return form(source.left).times(-1)
    if op is Op.MUL and last is not None:
        return form(source.left).times(last)
    if op is Op.SHL and last is not None and 0 <= last < 64:
        return form(source.left).times(1 << last)
    return None
