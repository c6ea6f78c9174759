"""Appends statements to the region being built."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..errors import NOWHERE, Position
from . import statements as ir
from .arithmetic import meaning
from .ops import COMPARISONS, Op
from .statements import NO_EXTENT, Block, Const, Operand, Operands, Statement, Value, constant_of
from .types import BOOL, I32, I64, Scalar, ValueType, scalar_of, shaped_like

UNIT_STRIDE = Const(I64, 1)


def i32(value: int) -> Const:
    return Const(I32, value)


def constant(type: ValueType, value: float) -> Const:
    return Const(type, scalar_of(type).convert(value))


def types_of(operands: Iterable[Operand]) -> list[ValueType]:
    return [operand.type for operand in operands]


def fresh(operands: Iterable[Operand]) -> tuple[Value, ...]:
    """New values with the types and names of `operands`."""
    return tuple(Value(old.type, getattr(old, "name", "")) for old in operands)


def folded(op: Op, args: Operands, type: ValueType) -> Operand | None:
    """The result of `op` where constant operands settle it."""
    values = [constant_of(arg) for arg in args]
    if op is Op.SELECT and values[0] is not None:
        return args[1 if values[0] else 2]
    if None not in values:
        return Const(type, meaning(op, scalar_of(args[-1].type), scalar_of(type))(*values))
    if op in (Op.AND, Op.OR) and scalar_of(type) is BOOL:
        for value, known, other in zip(values, args, reversed(args), strict=True):
            if value is not None:
                return other if value == (op is Op.AND) else known
    return None


class Builder:
    def __init__(self, position: Position = NOWHERE) -> None:
        self.statements: list[Statement] = []
        self.position = position

    @contextmanager
    def region(self, statements: list[Statement] | None = None) -> Iterator[list[Statement]]:
        """Sends new statements to `statements`, or to a new list, for the time being."""
        outer, position = self.statements, self.position
        self.statements = [] if statements is None else statements
        try:
            yield self.statements
        finally:
            self.statements, self.position = outer, position

    def block(self, params: Sequence[Value], fill: Callable[..., Operands | None]) -> Block:
        """The region that `fill(*params)` builds; what that returns are its results."""
        with self.region() as body:
            results = fill(*params) or ()
        return Block(tuple(params), tuple(body), tuple(results))

    def append(self, statement: Statement) -> None:
        self.statements.append(statement)

    def add(
        self,
        kind: type[Statement],
        args: Operands = (),
        types: Iterable[ValueType] = (),
        regions: Sequence[Block] = (),
        **attributes: Any,
    ) -> tuple[Value, ...]:
        results = tuple(Value(type) for type in types)
        self.append(kind(args, results, tuple(regions), self.position, attributes))
        return results

    def value(
        self, kind: type[Statement], args: Operands, type: ValueType, **attributes: Any
    ) -> Value:
        return self.add(kind, args, [type], **attributes)[0]

    def compute(self, op: Op, args: Operands, type: ValueType, fast: bool = False) -> Operand:
        attributes = {"fast": True} if fast else {}
        return folded(op, args, type) or self.value(ir.Compute, args, type, op=op, **attributes)

    def op(self, op: Op, first: Operand, *others: Operand | float, fast: bool = False) -> Operand:
        """`op`, with its result type worked out. Numbers take the type of the first operand."""
        args = [first]
        args += [x if isinstance(x, Value | Const) else constant(first.type, x) for x in others]
        type = shaped_like(first.type, BOOL) if op in COMPARISONS else args[-1].type
        return self.compute(op, args, type, fast)

    def convert(self, operand: Operand, to: Scalar) -> Operand:
        type = shaped_like(operand.type, to)
        return operand if operand.type == type else self.compute(Op.CONVERT, [operand], type)

    def any_of(self, conditions: Iterable[Operand]) -> Operand:
        result: Operand = ir.FALSE
        for condition in conditions:
            result = self.op(Op.OR, result, condition)
        return result

    def view(
        self,
        buffer: Operand,
        index: Operand,
        stride: Operand = UNIT_STRIDE,
        extent: Operand = NO_EXTENT,
    ) -> Operand:
        return self.value(ir.View, [buffer, index, stride, extent], buffer.type)

    def load(self, buffer: Operand, index: Operand, extent: Operand = NO_EXTENT) -> Operand:
        return self.value(ir.Load, [buffer, index, extent], scalar_of(buffer.type))

    def store(
        self, buffer: Operand, index: Operand, value: Operand, extent: Operand = NO_EXTENT
    ) -> None:
        self.add(ir.Store, [buffer, index, extent, value, ir.TRUE])

    def branch(
        self,
        condition: Operand,
        then: Callable[[], Operands | None],
        otherwise: Callable[[], Operands | None] = tuple,
    ) -> tuple[Value, ...]:
        arms = [self.block((), then), self.block((), otherwise)]
        return self.add(ir.If, [condition], types_of(arms[0].results), arms)

    def count(
        self,
        start: Operand,
        stop: Operand,
        inits: Operands,
        body: Callable[..., Operands | None],
        **attributes: Any,
    ) -> tuple[Value, ...]:
        """A `For` loop whose region is `body(counter, *carried)`."""
        block = self.block([Value(I32, "i"), *fresh(inits)], body)
        return self.add(ir.For, [start, stop, *inits], types_of(inits), [block], **attributes)

    def has_trips(self, start: Operand, stop: Operand, step: int) -> Operand:
        """Whether a `For` loop with these bounds runs at all."""
        return self.op(Op.LT, *((start, stop) if step > 0 else (stop, start)))

    def parallel(self, count: Operand, body: Callable[[Value], None]) -> None:
        self.add(ir.Parallel, [count], regions=[self.block([Value(I32, "i")], body)])
