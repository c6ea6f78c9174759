"""Skips the zeroing of scratch whose first use is a loop that writes all of it."""

from collections.abc import Iterable

from ...ir import statements as ir
from ...ir.builder import i32
from ...ir.ops import Op
from ...ir.statements import TRUE, Function, Operand, Statement, constant_of
from ...ir.types import scalar_of
from ...ir.walk import Rewriter, definitions, operands_of


def eliminate_zeroing(function: Function) -> Function:
    return _Skipper(function).rewrite(function)


class _Skipper(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.definition = definitions(function.body)

    def visit_all(self, statements: Iterable[Statement]) -> None:
        listed = list(statements)
        for k, statement in enumerate(listed):
            if isinstance(statement, ir.Alloc):
                users = (x for x in listed[k + 1 :] if statement.result in operands_of([x]))
                if isinstance(first := next(users, None), ir.For) and self._fills(first, statement):
                    self.copy(statement, zeroed=False)
                    continue
            self.copy(statement)

    def _fills(self, loop: ir.For, alloc: ir.Alloc) -> bool:
        length, stop = alloc.count, loop.stop
        while length != stop and (same := _same_length(self.definition.get(length))):
            length = same
        is_whole = length == stop or constant_of(length) == constant_of(stop) is not None
        writes_each = any(
            isinstance(x, ir.Store)
            and (x.buffer, x.index, x.when) == (alloc.result, loop.counter, TRUE)
            for x in loop.body.body
        )
        is_only_use = list(operands_of([loop])).count(alloc.result) == 1
        is_plain = (loop.start, loop.step, loop.exits) == (i32(0), 1, [])
        return is_whole and writes_each and is_only_use and is_plain


def _same_length(statement: Statement | None) -> Operand | None:
    """Its operand, if a lane's own array is as long by that as by its result."""
    if isinstance(statement, ir.Agree) and statement.op is Op.MAX:
        return statement.value
    if not isinstance(statement, ir.Compute) or statement.op is not Op.CONVERT:
        return None
    source, result = scalar_of(statement.left.type), scalar_of(statement.result.type)
    return (
        statement.left if source.is_integer and result.is_integer and result.holds(source) else None
    )
