"""Linear forms: an integer plus integer multiples of values, in unbounded arithmetic."""

from collections.abc import Mapping
from typing import NamedTuple

from ..ir.statements import Operand


class Linear(NamedTuple):
    terms: Mapping[Operand, int]
    constant: int = 0

    @classmethod
    def of(cls, value: Operand | int) -> "Linear":
        return cls({}, value) if isinstance(value, int) else cls({value: 1})

    def plus(self, other: "Linear | int", factor: int = 1) -> "Linear":
        if isinstance(other, int):
            return Linear(self.terms, self.constant + factor * other)
        terms = dict(self.terms)
        for value, coefficient in other.terms.items():
            terms[value] = terms.get(value, 0) + factor * coefficient
            if not terms[value]:
                del terms[value]
        return Linear(terms, self.constant + factor * other.constant)

    def minus(self, other: "Linear | int") -> "Linear":
        return self.plus(other, -1)

    def times(self, factor: int) -> "Linear":
        return ZERO.plus(self, factor) if factor else ZERO

    def substitute(self, value: Operand, form: "Linear") -> "Linear":
        return self.plus(form.minus(Linear.of(value)), self.terms.get(value, 0))


ZERO = Linear({})
