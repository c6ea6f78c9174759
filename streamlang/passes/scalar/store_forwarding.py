"""Store-to-load forwarding, with the removal of redundant loads and of dead stores."""

from typing import TypeVar

from ...analysis.alias import aliases_of
from ...ir import statements as ir
from ...ir.statements import TRUE, Block, Function, Operand, Statement
from ...ir.walk import Rewriter

T = TypeVar("T")
_Place = tuple[Operand, Operand]  # a buffer and an index, of the old function


def forward_stores(function: Function) -> Function:
    return _Forwarder(function).rewrite(function)


class _Forwarder(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.aliases = aliases_of(function)
        self.held: dict[_Place, Operand] = {}
        self.unread: dict[_Place, Statement] = {}

    def copy_block(self, block: Block) -> Block:
        held, self.held, self.unread = self.held, dict(self.held), {}
        copied = super().copy_block(block)
        self.held, self.unread = held, {}
        return copied

    def _outside(self, places: dict[_Place, T], spaces: set[int]) -> dict[_Place, T]:
        return {at: x for at, x in places.items() if self.aliases.space(at[0]) not in spaces}

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, ir.Load):
            self._load(statement, (statement.buffer, statement.index))
        elif isinstance(statement, ir.Store):
            self._store(statement, (statement.buffer, statement.index))
        elif statement.is_pure or isinstance(statement, ir.Check):
            self.copy(statement)
        else:
            after = self._outside(self.held, self.aliases.spaces_written([statement]))
            if not isinstance(statement, ir.If):
                self.held = after
            self.copy(statement)
            self.held, self.unread = after, {}

    def _load(self, load: ir.Load, place: _Place) -> None:
        if place in self.held:
            self.bind(load.results, [self.held[place]])
            return
        self.copy(load)
        self.held[place] = self.new(load.result)
        self.unread = self._outside(self.unread, {self.aliases.space(place[0])})

    def _store(self, store: ir.Store, place: _Place) -> None:
        self.held = self._outside(self.held, {self.aliases.space(place[0])})
        self.copy(store)
        if store.when == TRUE:
            if place in self.unread:
                self.statements.remove(self.unread[place])
            self.held[place] = self.new(store.value)
            self.unread[place] = self.statements[-1]
