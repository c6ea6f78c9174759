"""Polyphase decomposition: lets the lanes read windows that are several records apart.

A strip is dealt into `period` rows, so that element k of neighbouring windows lies side by side in
row `k % period`. Each record is moved once, however many windows it is in.
"""

from functools import cache
from typing import NamedTuple

from ..ir import statements as ir
from ..ir.builder import UNIT_STRIDE, Builder, i32
from ..ir.statements import Const, Function, Hints, Operand, Operands, Statement, Value
from ..ir.types import I32, I64, ValueType
from ..ir.walk import Rewriter
from .steps import MOST_SHUFFLED
from .terms import Term, count, rearrange, word


class _Rows(NamedTuple):
    buffer: Operand
    pitch: Term
    period: int


class _Window(NamedTuple):
    rows: _Rows
    number: Operand
    skipped: Term  # by a slice


@cache
def _dealing(period: int, phases: int, type: ValueType, shuffles: bool) -> Function:
    """Deals whole periods in one pass. It is a call so that its rows do not overlap."""

    def body(rounds: Operand, source: Operand, *rows: Operand) -> None:
        def move(turn: Term) -> None:
            for k, row in enumerate(rows):
                b.store(row, turn.operand, b.load(b.view(source, i32(k)), (turn * period).operand))

        rearrange(Term(b, rounds).wide, move, shuffles)

    b = Builder()
    block = b.block(list(map(Value, (I32, *[type] * (1 + phases)))), body)
    return Function("deal", block, hints=Hints(inline=False), params_overlap=False)


class PolyphaseRewriter(Rewriter):
    """A window keeps its true address too, for whatever is done with it other than a load."""

    def __init__(self) -> None:
        super().__init__()
        self._rows: dict[Operand, _Rows] = {}
        self._windows: dict[Operand, _Window] = {}

    def split_phases(
        self, columns: Operands, windows: Operand, size: int, period: int, shuffles: bool
    ) -> None:
        wanted, phases = Term(self, windows), min(size, period)
        pitch = (wanted + size // period) | 15  # odd, so that rows do not share cache sets
        for column in columns:
            room = (pitch.wide * phases).operand
            rows = self.value(ir.Alloc, [room], column.type, zeroed=False, holds_streams=True)
            self._rows[column] = _Rows(rows, pitch, period)

        def move(row: Term, phase: Term) -> None:
            for column in columns:
                value = self.load(column, (row * period + phase).operand)
                self.store(self._rows[column].buffer, (pitch.wide * phase + row).operand, value)

        def move_row(row: Term, stop: int) -> None:
            count(word(self, 0), word(self, stop), lambda phase: move(row, phase))

        whole, rest = divmod(size - 1, period)
        last, zero = wanted.wide + (whole - 1), word(self, 0)
        if period <= MOST_SHUFFLED:
            for column in columns:
                own = self._rows[column].buffer
                starts = [self.view(own, (pitch.wide * k).operand) for k in range(phases)]
                callee = _dealing(period, phases, column.type, shuffles)
                self.add(ir.Call, [last.narrow, column, *starts], callee=callee)
        elif shuffles:
            count(zero, last, lambda row: move_row(row, phases))
        else:
            rearrange(last, lambda row: move_row(row, phases), shuffles)
        move_row(last, rest + 1)

    def window(self, column: Operand, start: Operand, number: Operand, stride: int = 1) -> Operand:
        address = self.view(column, start, Const(I64, stride))
        if column in self._rows:
            self._windows[address] = _Window(self._rows[column], number, Term(self, i32(0)))
        return address

    def has_phases(self, args: Operands) -> bool:
        return any(arg in self._windows for arg in args)

    def visit(self, statement: Statement) -> None:
        is_read = isinstance(statement, ir.Load | ir.View)
        window = self._windows.get(self.new(statement.args[0])) if is_read else None
        if window and isinstance(statement, ir.Load):
            (buffer, pitch, period), number, skipped = window
            k = skipped + Term(self, Term(self, self.new(statement.index)).narrow)
            row = self.view(buffer, (pitch * (k % period) + k // period).operand)
            self.bind(statement.results, [self.load(row, number)])
            return
        self.copy(statement)
        if window and isinstance(statement, ir.View) and statement.stride == UNIT_STRIDE:
            skipped = window.skipped + Term(self, Term(self, self.new(statement.index)).narrow)
            self._windows[self.new(statement.result)] = window._replace(skipped=skipped)
