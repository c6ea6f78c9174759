"""`take`, `skip`, `enumerate` and `flatten` as stream kernels, which is how regions run them."""

from collections.abc import Callable
from functools import lru_cache

from ...ir import statements as ir
from ...ir.builder import Builder, i32
from ...ir.compose import call, entry
from ...ir.layout import ArrayParts, parts_of
from ...ir.ops import Op
from ...ir.process import Process, next_record
from ...ir.statements import Const, Function, Operand, Operands, Value
from ...ir.types import I64, Array, Scalar, Type, tuple_of
from ...passes.processes.splitting import split

# Is given the builder, a record's parts and the count so far, and gives the next count.
Step = Callable[[Builder, Operands, Operand], Operand]


def _process(name: str, record: Type, output: Type, first: Scalar | Const, step: Step) -> Process:
    """Its one variable starts as a constant, or as a fixed value of the type `first`."""
    b, stream = Builder(), Array(record, 1)
    types = (stream,) if isinstance(first, Const) else (stream, first)
    count = len(parts_of(stream))

    def body(*params: Operand) -> None:
        def visit(i: Operand, now: Operand) -> Operands:
            return [step(b, call(b, next_record(stream), params[:count], [i]), now)]

        start = first if isinstance(first, Const) else params[count]
        b.count(i32(0), params[count - 1], [start], visit)

    block = b.block([*map(Value, parts_of(tuple_of(*types)))], body)
    return split(Function(name, block, types, yields=output))


@lru_cache(maxsize=64)
def taking(record: Type, count: Scalar) -> Process:
    def step(b: Builder, parts: Operands, left: Operand) -> Operand:
        b.add(ir.Exit, [b.op(Op.EQ, left, 0), left])
        b.add(ir.Yield, parts)
        left = b.op(Op.SUB, left, 1)
        b.add(ir.Exit, [b.op(Op.EQ, left, 0), left])
        return left

    return _process("take", record, record, count, step)


@lru_cache(maxsize=64)
def skipping(record: Type, count: Scalar) -> Process:
    def step(b: Builder, parts: Operands, left: Operand) -> Operand:
        b.branch(b.op(Op.EQ, left, 0), lambda: b.add(ir.Yield, parts))
        return b.op(Op.SUB, left, b.convert(b.op(Op.NE, left, 0), count))

    return _process("skip", record, record, count, step)


@lru_cache(maxsize=64)
def enumerating(record: Type) -> Process:
    def step(b: Builder, parts: Operands, position: Operand) -> Operand:
        b.add(ir.Yield, [position, *parts])
        return b.op(Op.ADD, position, 1)

    return _process("enumerate", record, tuple_of(I64, record), Const(I64, 0), step)


@lru_cache(maxsize=64)
def flattening(record: Array) -> Process:
    def give(b: Builder, array: ArrayParts) -> None:
        def each(i: Operand) -> None:
            if len(array.shape) > 1:
                give(b, array.row(b, i))
            else:
                b.add(ir.Yield, entry(b, array, i))

        b.count(i32(0), array.shape[0], (), each)

    def step(b: Builder, parts: Operands, unused: Operand) -> Operand:
        give(b, ArrayParts.of(record, parts))
        return unused

    return _process("flatten", record, record.element, Const(I64, 0), step)
