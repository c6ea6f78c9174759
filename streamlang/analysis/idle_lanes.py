"""Finds the stores to interleaved scratch that must leave idle lanes' elements as they were.

A lane that waits at a branch, or has left a loop, does not mind what is written to scratch that
it will never read again. Such stores need no mask.
"""

from collections.abc import Iterable

from ..ir.statements import Block, Function, If, Loop, Parallel, Statement, Store, Value
from ..ir.walk import walk
from .alias import aliases_of, allocated_in
from .uniformity import Uniformity


def stores_needing_masks(function: Function, kinds: Uniformity) -> set[Statement]:
    aliases = aliases_of(function)
    found: set[Statement] = set()

    def reads(statements: Iterable[Statement]) -> set[Value]:
        return set().union(*map(aliases.reads, walk(statements)))

    def visit(block: Block, live: set[Value], protected: set[Value]) -> None:
        """`live` may be read after the block, and `protected` by lanes that are idle in it."""
        for statement in reversed(block.body):
            waiting = protected | live if kinds.diverges(statement) else protected
            if isinstance(statement, Store) and protected & aliases.of(statement.buffer):
                found.add(statement)
            elif isinstance(statement, If):
                then, otherwise = statement.regions
                yet_to_run = reads(otherwise.body) if kinds.diverges(statement) else set()
                visit(then, live, waiting | yet_to_run)
                visit(otherwise, live, waiting)
            elif isinstance(statement, Loop):
                temporary = allocated_in(statement.body) - aliases.escaping(statement)
                visit(statement.body, (live | reads([statement])) - temporary, waiting - temporary)
            elif isinstance(statement, Parallel):
                visit(statement.body, set(), set())
            live = live | reads([statement])

    passed_in = set(function.body.params)
    visit(function.body, passed_in, passed_in)
    return found
