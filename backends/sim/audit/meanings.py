"""What each statement of lane IR does, for the audit stepper. A vector is a list."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from streamlang.ir import lane_statements as simd
from streamlang.ir import statements as ir
from streamlang.ir.arithmetic import halve, meaning
from streamlang.ir.ops import Op
from streamlang.ir.statements import Statement
from streamlang.ir.types import Buffer, ValueType, Vector, scalar_of
from streamlang.runtime.columns import NDArray

from ..codegen.operations import Move


class AuditError(Exception):
    """The scheduled code broke a rule of the machine."""


class Pointer(NamedTuple):
    array: NDArray
    offset: int = 0

    def moved(self, distance: int) -> "Pointer":
        return Pointer(self.array, self.offset + distance)

    def place(self) -> int:
        if not 0 <= self.offset < len(self.array):
            raise AuditError(f"element {self.offset} of an array of {len(self.array)} was used")
        return self.offset

    def read(self) -> Any:
        return self.array.item(self.place())


Write = tuple[Pointer, Any]


def blank(type: ValueType) -> Any:
    if isinstance(type, Vector):
        return [blank(type.element)] * type.lanes
    return Pointer(np.empty(0)) if isinstance(type, Buffer) else type.dtype.type(0).item()


def _each_lane(function: Callable[..., Any], args: Sequence[Any]) -> Any:
    lanes = max((len(arg) for arg in args if isinstance(arg, list)), default=0)
    if not lanes:
        return function(*args)
    return list(map(function, *(x if isinstance(x, list) else [x] * lanes for x in args)))


def _places(statement: Statement, args: Sequence[Any]) -> list[Pointer]:
    if isinstance(statement, simd.VectorLoad | simd.VectorStore):
        return [args[0].moved(lane) for lane in range(len(args[-1]))]
    found = _each_lane(Pointer.moved, args[:2])
    return found if isinstance(found, list) else [found]


def writes_of(statement: Statement, args: Sequence[Any]) -> list[Write]:
    if isinstance(statement, simd.Transpose):
        target, sources, counts, _ = args
        return [
            (target.moved(k * len(counts) + lane), source.moved(k).read())
            for lane, (source, count) in enumerate(zip(sources, counts, strict=True))
            for k in range(count)
        ]
    if isinstance(statement, ir.Check):
        if not args[0]:
            raise AuditError(f"the check on line {statement.position.line} failed")
        return []
    values, wanted = (x if isinstance(x, list) else [x] for x in args[-2:])
    triples = zip(_places(statement, args), values, wanted, strict=True)
    return [(place, value) for place, value, is_wanted in triples if is_wanted]


def value_of(statement: Statement, args: Sequence[Any], cursors: list[int]) -> Any:
    type, element = statement.result.type, scalar_of(statement.result.type)
    match statement:
        case Move():
            return args[0]
        case ir.Compute(op=op):
            return _each_lane(meaning(op, scalar_of(statement.right.type), element), args)
        case ir.View():
            return _each_lane(lambda base, index, stride: base.moved(index * stride), args[:3])
        case ir.Table(data=data):
            return Pointer(np.frombuffer(data, element.dtype))
        case ir.Alloc():
            return Pointer(np.zeros(args[0], element.dtype))
        case ir.Reserve(cursor=cursor):
            cursors[cursor] += args[0]
            return cursors[cursor] - args[0]
        case ir.Load():
            return args[0].moved(args[1]).read()
        case ir.Access():
            pairs = zip(_places(statement, args), args[-1], strict=True)
            return [place.read() if wanted else blank(element) for place, wanted in pairs]
        case simd.ReduceLanes(op=op):
            combine = meaning(op, element, element)
            return halve(combine, args[0]) if element.is_float else reduce(combine, args[0])
        case simd.PrefixSum():
            return [*accumulate(args[0][:-1], meaning(Op.ADD, element, element), initial=0)]
    assert isinstance(type, Vector)
    return [args[0]] * type.lanes if args else list(range(type.lanes))
