"""Skips the zeroing of scratch whose first use is a loop that writes all of it."""

from collections.abc import Iterable

from ...ir.builder import i32
from ...ir.ops import Op
from ...ir.statements import (
    TRUE,
    Agree,
    Alloc,
    Compute,
    For,
    Function,
    Statement,
    Store,
    constant_of,
)
from ...ir.types import scalar_of
from ...ir.walk import Rewriter, definitions, operands_of


def skip_zeroing(function: Function) -> Function:
    return _Skipper(function).rewrite(function)


class _Skipper(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.definition = definitions(function.body)

    def visit_all(self, statements: Iterable[Statement]) -> None:
        listed = list(statements)
        for k, statement in enumerate(listed):
            if isinstance(statement, Alloc):
                users = (x for x in listed[k + 1 :] if statement.result in operands_of([x]))
                if isinstance(first := next(users, None), For) and self._fills(first, statement):
                    self.copy(statement, zeroed=False)
                    continue
            self.copy(statement)

    def _fills(self, loop: For, alloc: Alloc) -> bool:
        start, stop = loop.args[:2]
        length = alloc.args[0]
        while length != stop and (source := self.definition.get(length)) and _keeps_length(source):
            length = source.args[0]
        whole = length == stop or constant_of(length) == constant_of(stop) is not None
        writes_each = any(
            isinstance(x, Store)
            and x.args[:2] == (alloc.result, loop.counter)
            and x.args[4] == TRUE
            for x in loop.body.body
        )
        uses = list(operands_of([loop])).count(alloc.result)
        return (
            whole
            and writes_each
            and uses == 1
            and (start, loop.step, loop.exits) == (i32(0), 1, [])
        )


def _keeps_length(statement: Statement) -> bool:
    """Whether a lane's own array is as long by this result as by its operand."""
    if isinstance(statement, Agree):
        return statement.op is Op.MAX
    if not isinstance(statement, Compute) or statement.op is not Op.CONVERT:
        return False
    source, result = scalar_of(statement.args[0].type), scalar_of(statement.result.type)
    return source.is_integer and result.is_integer and result.holds(source)
