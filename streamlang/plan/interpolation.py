"""Polyphase interpolation: a filter of a zero-stuffed stream, without the products of its zeros.

The filter is unrolled once for each phase, with the padding as constants. A product of zero and a
finite tap is a zero, which changes no sum that cannot be -0.0. So the bits stay as they were.
"""

import math
from dataclasses import replace

import numpy as np

from ..errors import Position
from ..ir import compose, graph
from ..ir import statements as ir
from ..ir.builder import Builder, i32
from ..ir.graph import Operator
from ..ir.ops import Op
from ..ir.printer import digest
from ..ir.statements import Const, Operand, Operands, Statement, Value, constant_of
from ..ir.task import Task
from ..ir.types import Array, Buffer, Scalar, ValueType, scalar_of
from ..ir.walk import operands_of
from ..passes.loops.unrolling import Unroller
from ..passes.scalar.dead_code import remove_dead_code
from ..regions.known import shapes_of, with_known_shapes

_MOST_TAPS, _LARGEST_PHASE = 256, 2048  # the latter in statements
_MOST_TAPS_OF_A_PHASE = 64  # a longer one is slower unrolled than it was with its zeros
_LEAST_SAVED = 1 / 4  # of the products


def polyphase_task(
    stuffing: graph.Map, factor: int, size: int, fir: graph.Map, made: dict[object, Task | None]
) -> Task | None:
    """For a window of the input to `stuffing`, it yields the results that end in its last turn.

    Filters that differ only in their taps share one, which is kept among those `made`.
    """
    tables = ((shapes_of(x), _is_finite_table(x)) for x in fir.fixed)
    key = digest(stuffing.task.function), digest(fir.task.function), size, *tables
    if key not in made:
        made[key] = _phases(stuffing, factor, size, fir)
    return made[key]


def _phases(stuffing: graph.Map, factor: int, size: int, fir: graph.Map) -> Task | None:
    record, writer = stuffing.inputs[0].type, _Writer(fir.position)
    is_short = size <= min(_MOST_TAPS, factor * _MOST_TAPS_OF_A_PHASE)
    if not (isinstance(record, Scalar) and isinstance(stuffing.type, Scalar) and is_short):
        return None
    count, padded = -(-size // factor), Value(Buffer(stuffing.type))

    def fill(b: Builder, parts: Operands, *fixed: Operands) -> None:
        stream, tables = writer.yielded, list[Operand]()
        for k in range(count):
            writer.splice(stuffing.task.function.body, writer.load(parts[0], i32(k), i32(count)))
        padding = stream[1:factor]
        if len(stream) != count * factor or not all(isinstance(x, Const) for x in padding):
            return
        for source, own in zip(fir.fixed, fixed, strict=True):
            tables += with_known_shapes(source, own)
            writer.finite.update(own if _is_finite_table(source) else ())
        stream = [*padding, *stream]
        for end in range(len(stream) - factor + 1, len(stream) + 1):
            writer.known = {(padded, i32(k)): x for k, x in enumerate(stream[end - size : end])}
            writer.add(ir.Yield, writer.splice(fir.task.function.body, padded, i32(size), *tables))
            if not writer.saved:
                return
        b.statements += writer.statements

    function = fir.task.function
    task = compose.make_task(
        function.name,
        function.position,
        [Array(record, 1)],
        fir.task.fixed,
        fir.type,
        fill,
        yields=True,
        lanes=function.hints.lanes,
    )
    body = task.function.body.body
    kinds = ir.Compute | ir.Load | ir.Table | ir.Yield | ir.AssumeLength
    is_straight = all(isinstance(x, kinds) for x in body) and padded not in operands_of(body)
    is_worthwhile = writer.saved >= _LEAST_SAVED * factor * size
    if not (is_straight and is_worthwhile):
        return None
    return replace(task, function=remove_dead_code(task.function))


def _is_finite_table(op: Operator) -> bool:
    if not (isinstance(op, graph.Constant) and isinstance(op.type, Array)):
        return False
    if not (isinstance(op.value, np.ndarray) and isinstance(op.type.element, Scalar)):
        return False
    with np.errstate(over="ignore"):
        return bool(np.isfinite(op.value.astype(op.type.element.dtype)).all())


class _Writer(Unroller):
    def __init__(self, position: Position) -> None:
        super().__init__(_MOST_TAPS, _LARGEST_PHASE)
        self.position, self.saved = position, 0
        self.yielded: list[Operand] = []
        self.known: dict[tuple[Operand, ...], Operand] = {}  # by buffer and index
        self.finite: set[Operand] = set()  # tables, and their entries
        self._zeros: set[Operand] = set()  # of either sign
        self._sums: set[Operand] = set()  # that are never -0.0

    def visit(self, statement: Statement) -> None:
        args = self.all_new(statement.args)
        if isinstance(statement, ir.Call):
            self.bind(statement.results, self.splice(statement.callee.body, *args))
        elif isinstance(statement, ir.Yield):
            self.yielded += args
        elif isinstance(statement, ir.Load) and args[:2] in self.known:
            self.bind(statement.results, [self.known[args[:2]]])
        elif not isinstance(statement, ir.AssumeLength):
            super().visit(statement)
            is_finite = isinstance(statement, ir.Load) and args[0] in self.finite
            if isinstance(statement, ir.Table):
                entries = np.frombuffer(statement.data, scalar_of(statement.result.type).dtype)
                is_finite = bool(np.isfinite(entries).all())
            if is_finite:
                self.finite.add(self.new(statement.result))

    def compute(self, op: Op, args: Operands, type: ValueType, fast: bool = False) -> Operand:
        orders = (args, args[::-1]) if op in (Op.ADD, Op.MUL) else ()
        for x, y in orders if op is Op.ADD else ():
            if y in self._zeros and self._keeps_its_sign(x):
                self.saved += 1
                return x
        found = super().compute(op, args, type, fast)
        if op is Op.ADD and any(map(self._keeps_its_sign, args)):
            self._sums.add(found)
        elif op is Op.MUL and any(constant_of(x) == 0 and y in self.finite for x, y in orders):
            self._zeros.add(found)
        return found

    def _keeps_its_sign(self, x: Operand) -> bool:
        """Whether adding a zero of either sign leaves it as it is."""
        if not scalar_of(x.type).is_float or x in self._sums:
            return True
        return (value := constant_of(x)) == 0 and math.copysign(1, value) > 0
