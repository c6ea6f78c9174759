"""Affine forms: an integer plus integer multiples of values, in unbounded arithmetic."""

from collections.abc import Mapping
from typing import NamedTuple

from ..ir.statements import Operand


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
