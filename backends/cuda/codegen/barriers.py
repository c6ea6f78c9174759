"""Puts barriers into lane IR, so that threads see memory as lanes in lock step would.

There is one between any two accesses to a space of which either is a write, unless all scratch is
interleaved, and so each element belongs to one thread. There is none in a loop that
`is_independent`.
"""

from collections.abc import Iterable
from typing import NamedTuple

from streamlang.ir.lane_statements import PrefixSum, Transpose
from streamlang.ir.statements import (
    Access,
    Alloc,
    Call,
    For,
    Function,
    If,
    Loop,
    Reserve,
    Statement,
    Store,
)
from streamlang.ir.walk import Relinker, callees_first, contains, functions_of, walk
from streamlang.passes.target import Lowered, Spread


class Barrier(Statement):
    """Waits for the block's other threads, and makes their writes visible."""


def is_independent(loop: Statement, lanes: int) -> bool:
    """Whether it is a parallel loop over the lanes in which they do nothing together but vote."""
    if not (isinstance(loop, For) and loop.was_parallel and loop.step == lanes):
        return False
    return not contains(loop.body, Alloc, Call, Store, Reserve, PrefixSum, Transpose)


def with_barriers(lowered: Lowered) -> Function:
    functions = functions_of(lowered.function)
    statements = walk(statement for function in functions for statement in function.body.body)
    exchanges = any(isinstance(x, Alloc) and x.exchanged for x in statements)
    if lowered.mapping.spread is Spread.RECORDS and not exchanges:
        return lowered.function
    lanes = None if exchanges else lowered.lanes
    return callees_first(lowered.function, lambda _, done: _Placer(done, lanes))


class _Uses(NamedTuple):
    """The spaces that are read, and those that are written."""

    reads: frozenset[int | None] = frozenset()
    writes: frozenset[int | None] = frozenset()

    @classmethod
    def of(cls, statements: Iterable[Statement]) -> "_Uses":
        accesses = [x for x in walk(statements) if isinstance(x, Access)]
        return cls(
            frozenset(x.space for x in accesses if x.results),
            frozenset(x.space for x in accesses if not x.results),
        )

    def plus(self, other: "_Uses") -> "_Uses":
        return _Uses(self.reads | other.reads, self.writes | other.writes)

    def clashes(self, other: "_Uses") -> bool:
        return bool(self.writes & (other.reads | other.writes) or self.reads & other.writes)


class _Placer(Relinker):
    def __init__(self, done: dict[Function, Function], lanes: int | None) -> None:
        """With no `lanes` no loop is independent, as the records' own is not in an exchange."""
        super().__init__(done)
        self.lanes, self.is_apart = lanes, False
        self.pending = _Uses()  # since the last barrier, by any path

    def visit(self, statement: Statement) -> None:
        if self.is_apart:
            self.copy(statement)
        elif isinstance(statement, Call):  # a callee numbers its spaces afresh
            self._barrier()
            super().visit(statement)
            self._barrier()
        elif isinstance(statement, If):
            before, after, arms = self.pending, _Uses(), []
            for arm in statement.regions:
                self.pending = before
                arms.append(self.copy_block(arm))
                after = after.plus(self.pending)
            self.copy(statement, regions=arms)
            self.pending = after
        elif isinstance(statement, Loop | Access):
            uses = _Uses.of([statement])
            if self.pending.clashes(uses):
                self._barrier()
            # Any of a loop's accesses may come just before its next iteration, or its end.
            after = self.pending = self.pending.plus(uses)
            self.is_apart = self.lanes is not None and is_independent(statement, self.lanes)
            self.copy(statement)
            self.pending, self.is_apart = after, False
        else:
            self.copy(statement)

    def _barrier(self) -> None:
        self.add(Barrier)
        self.pending = _Uses()
