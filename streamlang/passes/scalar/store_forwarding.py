"""Removes loads of values that are already at hand, and stores that are overwritten unread."""

from typing import TypeVar

from ...analysis.alias import origins_of
from ...ir.statements import (
    TRUE,
    Block,
    Check,
    Compute,
    Function,
    If,
    Load,
    Operand,
    Statement,
    Store,
    View,
)
from ...ir.walk import Rewriter

T = TypeVar("T")
_Place = tuple[Operand, Operand]  # a buffer and an index, of the old function


def forward_memory(function: Function) -> Function:
    return _Forwarder(function).rewrite(function)


class _Forwarder(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.origins = origins_of(function)
        self.held: dict[_Place, Operand] = {}
        self.unread: dict[_Place, Statement] = {}

    def copy_block(self, block: Block) -> Block:
        held, self.held, self.unread = self.held, dict(self.held), {}
        copied = super().copy_block(block)
        self.held, self.unread = held, {}
        return copied

    def _outside(self, places: dict[_Place, T], spaces: set[int]) -> dict[_Place, T]:
        return {at: x for at, x in places.items() if self.origins.space(at[0]) not in spaces}

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, Load):
            self._load(statement, (statement.args[0], statement.args[1]))
        elif isinstance(statement, Store):
            self._store(statement, (statement.args[0], statement.args[1]))
        elif isinstance(statement, Compute | View | Check):
            self.copy(statement)
        else:
            after = self._outside(self.held, self.origins.spaces_written([statement]))
            if not isinstance(statement, If):
                self.held = after
            self.copy(statement)
            self.held, self.unread = after, {}

    def _load(self, load: Load, place: _Place) -> None:
        if place in self.held:
            self.bind(load.results, [self.held[place]])
            return
        self.copy(load)
        self.held[place] = self.new(load.result)
        self.unread = self._outside(self.unread, {self.origins.space(place[0])})

    def _store(self, store: Store, place: _Place) -> None:
        self.held = self._outside(self.held, {self.origins.space(place[0])})
        self.copy(store)
        if store.args[4] == TRUE:
            if place in self.unread:
                self.statements.remove(self.unread[place])
            self.held[place] = self.new(store.args[3])
            self.unread[place] = self.statements[-1]
