"""Wraps a task's function in the loop over a batch, with the reading and writing of columns.

A record per lane is then nothing but a parallel loop over the lanes, so one lane pass serves both
mappings. The driver's parameters are, in order:

1. for each input batch, its record count and its columns;
2. if `is_sorted`, the order in which to take the records that go over the lanes;
3. the columns of the fixed values, each holding one value;
4. the output's columns and, if `is_tagged`, a column for the number of the record (or pair) that
   each output came from;
5. if `variant.tiled`, for each input batch, the first position to take and how many.
"""

from collections.abc import Callable, Sequence
from itertools import count

from ..analysis.alias import origins_of
from ..ir.builder import Operands, i32
from ..ir.layout import (
    ArrayParts,
    advance,
    allocate,
    columns_of,
    dense_strides,
    load_value,
    parts_of,
    split_columns,
    split_parts,
)
from ..ir.ops import Op
from ..ir.statements import (
    COPY_SLACK,
    Call,
    Const,
    Copy,
    CopyOut,
    Function,
    Operand,
    Reserve,
    Statement,
    Value,
    Yield,
)
from ..ir.task import Task
from ..ir.types import I32, I64, Array, Buffer, Scalar, Struct, Type, holds_arrays
from ..ir.walk import Rewriter, walk_with_depth
from .target import Spread, Target, Variant


def is_sorted(task: Task, variant: Variant) -> bool:
    """Ragged records are sorted by size, so that the lanes of a group finish together."""
    return interleaves(task, variant) and not variant.regular


def interleaves(task: Task, variant: Variant) -> bool:
    """Whether records are copied to the lanes, which reads up to `COPY_SLACK` bytes past them."""
    has_arrays = holds_arrays(task.records[variant.side]) and not variant.sliding
    return variant.spread is Spread.RECORDS and has_arrays


def is_tagged(task: Task, variant: Variant) -> bool:
    """Tiles run in any order, so even a filter's outputs must then say whose they are."""
    return task.tags_outputs or (variant.tiled and task.function.yields is not None)


def yields_in_turn(task: Task, variant: Variant) -> bool:
    """Whether one stream's records run one after another, so that no tag needs to be read."""
    return variant.spread is not Spread.RECORDS and len(task.records) == 1 and not variant.tiled


def cursors_of(output: Type) -> list[int]:
    """For each output column, the cursor that says how full it is. Cursor 0 counts records."""
    numbers = count(1)

    def visit(type: Type, cursor: int) -> list[int]:
        if isinstance(type, Struct):
            return [found for field in type.fields for found in visit(field, cursor)]
        if isinstance(type, Array):
            return [cursor] * (1 + type.axes) + visit(type.element, next(numbers))
        return [cursor]

    return visit(output, 0)


def build_driver(task: Task, target: Target, variant: Variant) -> Function:
    return _Driver(task, target, variant).build()


def _read_in_loops(function: Function) -> set[Value]:
    """The parameters that may be read many times."""
    origins = origins_of(function)
    found: set[Value] = set()
    for statement, nesting in walk_with_depth(function.body.body):
        if isinstance(statement, Call) and not nesting:
            inner = _read_in_loops(statement.callee)
            pairs = zip(statement.callee.body.params, statement.args, strict=True)
            found.update(*(origins.of(arg) for param, arg in pairs if param in inner))
        elif nesting and not isinstance(statement, Yield):
            found |= origins.reads(statement)
    return found


def _are_shapes(type: Type) -> list[bool]:
    """For each part of a value, whether it is a length or a stride."""
    if isinstance(type, Struct):
        return [found for field in type.fields for found in _are_shapes(field)]
    return [isinstance(type, Array) and isinstance(part, Scalar) for part in parts_of(type)]


class _Driver(Rewriter):
    def __init__(self, task: Task, target: Target, variant: Variant) -> None:
        super().__init__()
        self.task, self.target, self.variant = task, target, variant
        self.position = task.function.position
        self.side = variant.side % len(task.records)
        self.params: list[Value] = []
        self.batches = [(self._param(I32, "count"), self._columns(t, "in")) for t in task.records]
        self.order = self._param(Buffer(I32), "order") if is_sorted(task, variant) else None
        self.fixed = [self._columns(type, "fixed") for type in task.fixed]
        self.output = self._columns(task.output, "out")
        self.cursors: dict[Operand, int] = dict(
            zip(self.output, cursors_of(task.output), strict=True)
        )
        self.sources = self._param(Buffer(I32), "sources") if is_tagged(task, variant) else None
        tiled = task.records if variant.tiled else ()
        self.tile = [(self._param(I32, "first"), self._param(I32, "size")) for _ in tiled]
        self.number: Operand = i32(0)

    def _param(self, type: Scalar | Buffer, name: str) -> Value:
        self.params.append(Value(type, name))
        return self.params[-1]

    def _columns(self, type: Type, name: str) -> list[Value]:
        return [self._param(Buffer(column.scalar), name) for column in columns_of(type)]

    def build(self) -> Function:
        function = self.task.function
        body = self.block(self.params, lambda *_: self._batch())
        return Function(
            f"{function.name}.batch",
            body,
            hints=function.hints,
            position=function.position,
            params_overlap=False,
        )

    def _batch(self) -> None:
        tables = zip(self.task.fixed, self.fixed, strict=True)
        fixed = [part for type, own in tables for part in load_value(self, type, own, i32(0))]
        on_lanes = self.variant.spread is Spread.RECORDS
        self._each(self.side, lambda position: self._record(position, fixed), on_lanes)

    def _each(self, side: int, take: Callable[[Operand], None], on_lanes: bool = False) -> None:
        """The loop over the positions in one batch."""
        first, count = self.tile[side] if self.tile else (None, self.batches[side][0])

        def body(i: Operand) -> None:
            take(self.op(Op.ADD, first, i) if first else i)

        if on_lanes:
            self.parallel(count, body)
        else:
            self.count(i32(0), count, (), body, in_order=True)

    def _load(self, side: int, number: Operand) -> list[Operand]:
        type, columns = self.task.records[side], self.batches[side][1]
        parts = load_value(self, type, columns, number)
        if not self.variant.regular:
            return parts
        # Lengths that all lanes share make their loops uniform.
        firsts = zip(load_value(self, type, columns, i32(0)), _are_shapes(type), strict=True)
        return [x if is_shape else own for own, (x, is_shape) in zip(parts, firsts, strict=True)]

    def _window(self, number: Operand) -> list[Operand]:
        """The first window, moved along. Lanes then read their neighbours' elements in place."""
        type = self.task.records[0]
        assert isinstance(type, Array)
        first = ArrayParts.of(type, self._load(0, i32(0)))
        moved = advance(self, type.element, first.buffers, number)
        return list(first._replace(buffers=moved).parts)

    def _record(self, position: Operand, fixed: Operands) -> None:
        number = self.load(self.order, position) if self.order else position
        own = self._window(number) if self.variant.sliding else self._load(self.side, number)
        if interleaves(self.task, self.variant):
            start = sum(len(parts_of(type)) for type in self.task.records[: self.side])
            params = self.task.function.body.params[start : start + len(own)]
            own = self._interleave(self.task.records[self.side], own, params)
        if len(self.batches) == 1:
            self._run(number, [*own, *fixed])
            return

        # The other stream is the inner loop, so that a group is interleaved once for all of it.
        def pair(other: Operand) -> None:
            theirs = self._load(1 - self.side, other)
            x, y = (other, number) if self.side else (number, other)
            pair_number = self.op(Op.ADD, self.op(Op.MUL, x, self.batches[1][0]), y)
            self._run(
                pair_number, [*theirs, *own, *fixed] if self.side else [*own, *theirs, *fixed]
            )

        self._each(1 - self.side, pair)

    def _interleave(self, type: Type, parts: Operands, params: Sequence[Value]) -> list[Operand]:
        """Copies to scratch the arrays that loops read, so that lanes load them side by side."""
        if isinstance(type, Struct):
            names = split_parts(type.fields, params)
            fields = split_parts(type.fields, parts)
            return [x for t, own in fields for x in self._interleave(t, own, next(names)[1])]
        if isinstance(type, Scalar) or holds_arrays(type.element):
            return list(parts)
        source = ArrayParts.of(type, parts)
        if _read_in_loops(self.task.function).isdisjoint(params):
            return list(parts)
        target = allocate(self, type.element, source.shape, zeroed=False)
        self._copy_rows(target, source)
        return list(target.parts)

    def _copy_rows(self, target: ArrayParts, source: ArrayParts) -> None:
        if len(source.shape) > 1:
            self.count(
                i32(0),
                source.shape[0],
                (),
                lambda i: self._copy_rows(target.row(self, i), source.row(self, i)),
            )
            return
        for pair in zip(target.buffers, source.buffers, strict=True):
            self.add(Copy, [*pair, source.shape[0]])

    def _run(self, number: Operand, args: Operands) -> None:
        self.number = number
        results = self.splice(self.task.function.body, *args)
        if not self.task.function.yields:
            self._write(self.task.output, self.output, number, results)

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, Call) and statement.callee.yields:
            self.splice(statement.callee.body, *self.all_new(statement.args))
        elif isinstance(statement, Yield):
            place = self.value(Reserve, [Const(I64, 1)], I64, cursor=0, is_sure=self.task.serial)
            in_turn = yields_in_turn(self.task, self.variant)
            if self.sources and not (in_turn and self.target.copies_blocks):
                self.store(self.sources, place, self.number)
            self._write(self.task.output, self.output, place, self.all_new(statement.args))
        else:
            self.copy(statement)

    def _write(self, type: Type, buffers: Operands, index: Operand, parts: Operands) -> None:
        if isinstance(type, Scalar):
            self.store(buffers[0], index, parts[0])
        elif isinstance(type, Struct):
            values = split_parts(type.fields, parts)
            for field, columns in split_columns(type.fields, buffers):
                self._write(field, columns, index, next(values)[1])
        else:
            source, heap = ArrayParts.of(type, parts), buffers[1 + type.axes :]
            size, *strides = dense_strides(self, source.shape)
            if gap := self._gap_after(type):
                size = self.op(Op.ADD, size, gap)
            start = self.value(Reserve, [size], I64, cursor=self.cursors[heap[0]])
            for buffer, value in zip(buffers, (start, *source.shape), strict=False):
                self.store(buffer, index, value)
            elements = advance(self, type.element, heap, start)
            self._write_elements(source._replace(buffers=elements, strides=strides), source)

    def _gap_after(self, type: Array) -> int:
        """Room for a last row's block to run into, as the next lane's first row comes earlier."""
        by_blocks = self.target.copies_blocks and not holds_arrays(type.element)
        if not by_blocks or self.variant.spread is not Spread.RECORDS or type.axes == 1:
            return 0
        return COPY_SLACK // min(column.scalar.size for column in columns_of(type.element))

    def _write_elements(self, target: ArrayParts, source: ArrayParts) -> None:
        def write_element(i: Operand) -> None:
            value = load_value(self, source.element, source.buffers, i)
            self._write(source.element, target.buffers, i, value)

        def write_row(i: Operand) -> None:
            self._write_elements(target.row(self, i), source.row(self, i))

        if len(source.shape) > 1:
            self.count(i32(0), source.shape[0], (), write_row)
        elif holds_arrays(source.element):
            self.count(i32(0), source.shape[0], (), write_element)
        elif self.target.copies_blocks:
            for pair in zip(target.buffers, source.buffers, strict=True):
                self.add(CopyOut, [*pair, source.shape[0]])
        else:
            self.parallel(source.shape[0], write_element)
