"""The shapes of fixed arrays, which give a kernel's loops their counts at compile time."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from ..ir import graph
from ..ir.builder import i32
from ..ir.graph import Operator
from ..ir.layout import ArrayParts, split_parts
from ..ir.statements import Operand, Operands
from ..ir.types import Array, Struct, Type

# For each array in a value, outermost ones only: its shape, if that is known.
Shapes: TypeAlias = tuple[tuple[int, ...] | None, ...]


def shapes_of(op: Operator) -> Shapes:
    """Those of a fixed value."""

    def visit(type: Type, value: Any) -> Iterator[tuple[int, ...] | None]:
        if isinstance(type, Array):
            is_plain = isinstance(value, np.ndarray) and value.ndim >= type.axes
            yield value.shape[: type.axes] if is_plain else None
        elif isinstance(type, Struct):
            is_tuple = value.__class__ is tuple and len(value) == len(type.fields)
            for k, (name, field) in enumerate(zip(type.names, type.fields, strict=True)):
                yield from visit(field, value[k] if is_tuple else getattr(value, name, None))

    if isinstance(op, graph.Parameter) and op.size and getattr(op.type, "rank", 0) == 1:
        return (None if op.varies else (op.size,),)
    return tuple(visit(op.type, op.value if isinstance(op, graph.Constant) else None))


def with_known_shapes(op: Operator, parts: Operands) -> list[Operand]:
    """The parts of a fixed value, with constants for the lengths that are known."""

    def visit(type: Type, own: Operands) -> Operands:
        if isinstance(type, Struct):
            return [x for pair in split_parts(type.fields, own) for x in visit(*pair)]
        if isinstance(type, Array) and (shape := next(shapes)):
            return ArrayParts.of(type, own)._replace(shape=[*map(i32, shape)]).parts
        return own

    shapes = iter(shapes_of(op))
    return [*visit(op.type, parts)]
