"""What `sl.recurrence` and `sl.table` declare. Nothing is derived until a program uses it."""

from copy import copy
from numbers import Integral
from typing import Self

from ...ir.recurrence_counts import Counts
from ...ir.types import I64, MAX_LENGTH, tuple_of
from ..definitions.kernel import Kernel
from ..definitions.source import caller, refuse
from .semiring import Semiring


class Declared(Kernel):
    """It has the parameters of `kernel`."""

    def __init__(self, kernel: Kernel, semiring: Semiring, method: str, parts: int | None) -> None:
        if not isinstance(semiring, Semiring):
            refuse(f"{semiring!r} is not a semiring", 'write, say, sl.Semiring("max", "+")')
        super().__init__(kernel.source, kernel.hints, kernel.checked, kernel.fastmath)
        self.semiring, self.method, self.position = semiring, method, caller()
        self.parts = None if parts is None else whole(parts, "parts", MAX_LENGTH)


class StreamRecurrence(Declared):
    pass


class Table(Declared):
    """It has the parameters of `start`."""

    start: Kernel
    cell: Kernel
    finish: Kernel
    every_row: bool
    tile: int
    memory: int

    def definition(self) -> tuple[object, ...]:
        kernels, sizes = (self.start, self.cell, self.finish), (self.parts, self.tile, self.memory)
        choices = vars(self.semiring), self.method, self.every_row, self.signature, self.position
        return *super().definition(), *kernels, *sizes, *choices

    def counted(self, method: str) -> Self:
        """The same table by one method, giving a tuple of its result and its `Counts`."""
        made = copy(self)
        made.method = method
        returns = tuple_of(self.signature.returns, tuple_of(*[I64] * len(Counts._fields)))
        made.signature = self.signature._replace(returns=returns)
        return made


def whole(value: object, name: str, most: int) -> int:
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        refuse(f"{name} cannot be {value!r}", f"use a whole number from 1 to {most:,}")
    return int(value)
