"""Wraps a task's function in the loop over a batch, with the reading and writing of columns.

A record per lane is then nothing but a parallel loop over the lanes, so one lane pass serves both
mappings. `Signature` lists the driver's parameters.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from streamlang.analysis.alias import aliases_of
from streamlang.errors import CompileError
from streamlang.ir import statements as ir
from streamlang.ir.builder import constant, i32
from streamlang.ir.faults import Fault
from streamlang.ir.lane_statements import COMPRESS_SLACK
from streamlang.ir.layout import (
    ArrayParts,
    ColumnWriter,
    advance,
    allocate,
    columns_of,
    load_value,
    parts_of,
    split_columns,
    split_parts,
)
from streamlang.ir.ops import Op
from streamlang.ir.statements import (
    Const,
    Function,
    Operand,
    Operands,
    Statement,
    Value,
    constant_of,
)
from streamlang.ir.task import Task
from streamlang.ir.types import (
    I32,
    I64,
    MAX_LENGTH,
    Array,
    Scalar,
    Struct,
    Type,
    holds_arrays,
    scalar_of,
)
from streamlang.ir.walk import Rewriter, walk_with_depth
from streamlang.passes.narrowing.speculation import narrow_tables
from streamlang.passes.pipeline import Pipeline, with_results_marked
from streamlang.passes.target import Lowered, Spread, Target

from .convention import Role, Signature, Variant


def lower(task: Task, target: Target, variant: Variant) -> Lowered:
    """From a task to lane IR."""
    if task.of_streams:
        variant = variant._replace(tuning=variant.tuning._replace(is_region=True))
    with _refusing_deep_nests(task.function):
        if bits := variant.tuning.bits:
            task = replace(task, function=narrow_tables(task.function, bits))
        if variant.tuning.places_results and variant.mapping.spread is Spread.LOOPS:
            task = replace(task, function=with_results_marked(task.function))
        function = _Driver(task, target, variant).build()
    return lower_function(function, target, variant)


def lower_function(function: Function, target: Target, variant: Variant) -> Lowered:
    with _refusing_deep_nests(function):
        return Pipeline(target, variant.mapping, variant.tuning, variant.checked).lower(function)


@contextmanager
def _refusing_deep_nests(function: Function) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        name = function.name.removesuffix(".batch")
        problem = f"the blocks of '{name}' and of its callees nest too deeply in all"
        raise CompileError(problem, "flatten some of them", function.position) from None


def _read_in_loops(function: Function, depth: int) -> set[Value]:
    """The parameters that are read within so many loops."""
    aliases = aliases_of(function)
    found: set[Value] = set()
    for statement, nesting in walk_with_depth(function.body.body):
        if isinstance(statement, ir.Call) and nesting < depth:
            inner = _read_in_loops(statement.callee, depth - nesting)
            pairs = statement.passed.items()
            found.update(*(aliases.of(arg) for param, arg in pairs if param in inner))
        elif nesting >= depth and not isinstance(statement, ir.Yield):
            found |= aliases.reads(statement)
    return found


def _are_shapes(type: Type) -> list[bool]:
    """For each part of a value, whether it is a length or a stride."""
    if isinstance(type, Struct):
        return [found for field in type.fields for found in _are_shapes(field)]
    return [isinstance(type, Array) and isinstance(part, Scalar) for part in parts_of(type)]


class _Driver(Rewriter, ColumnWriter):
    def __init__(self, task: Task, target: Target, variant: Variant) -> None:
        super().__init__()
        self.task, self.target, self.convention = task, target, variant.convention
        self.on_lanes = variant.mapping.spread is Spread.RECORDS
        self.position, self.signature = task.function.position, Signature(task, variant)
        self.side = self.signature.side
        self.params = [Value(x.type, x.role.name.lower()) for x in self.signature.parameters]
        self.output = self._given(Role.OUT)
        pairs = zip(self.params, self.signature.parameters, strict=True)
        inputs = (param for param, x in pairs if x.role in (Role.IN, Role.FIXED))
        self.known = dict[Operand, int | None](zip(inputs, self.convention.known, strict=False))
        outputs = zip(self.output, self.signature.outputs, strict=False)
        self.cursors: dict[Operand, int] = {column: x.cursor for column, x in outputs}
        self.number: Operand = i32(0)
        self.placed: dict[Operand, Operand] = {}  # arrays made in the output, and their starts

    def _given(self, role: Role, number: int = 0) -> list[Value]:
        pairs = zip(self.params, self.signature.parameters, strict=True)
        return [param for param, x in pairs if (x.role, x.number) == (role, number)]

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
        fixed = [
            part
            for number, type in enumerate(self.task.fixed)
            for part in load_value(self, type, self._given(Role.FIXED, number), i32(0))
        ]
        self._each(self.side, lambda position: self._record(position, fixed), self.on_lanes)

    def _each(self, side: int, take: Callable[[Operand], None], on_lanes: bool = False) -> None:
        """The loop over the positions in one batch."""
        first = self._given(Role.FIRST, side)
        (count,) = self._given(Role.SIZE if first else Role.COUNT, side)

        def body(i: Operand) -> None:
            take(self.op(Op.ADD, *first, i) if first else i)

        if on_lanes:
            self.parallel(count, body)
        else:
            self.count(i32(0), count, (), body, in_order=True)

    def _load(self, side: int, number: Operand) -> list[Operand]:
        type, columns = self.task.records[side], self._given(Role.IN, side)
        if self.convention.packed:
            return self._rows(type, columns, number, iter(self.convention.packed))
        parts = load_value(self, type, columns, number)
        if not self.convention.regular:
            return parts
        # Lengths that all lanes share make their loops uniform.
        firsts = zip(load_value(self, type, columns, i32(0)), _are_shapes(type), strict=True)
        return [x if is_shape else own for own, (x, is_shape) in zip(parts, firsts, strict=True)]

    def _rows(
        self, type: Type, columns: Operands, number: Operand, lengths: Iterator[int]
    ) -> list[Operand]:
        """A packed record. Its arrays are at a constant stride, which lanes load by permuting."""
        if isinstance(type, Struct):
            fields = split_columns(type.fields, columns)
            return [part for field in fields for part in self._rows(*field, number, lengths)]
        if isinstance(type, Scalar):
            return load_value(self, type, columns, number)
        length = next(lengths)
        row = self._moved(type, load_value(self, type, columns, i32(0)), number, length)
        return list(row._replace(shape=[i32(length)]).parts)

    def _moved(self, type: Array, first: Operands, number: Operand, step: int) -> ArrayParts:
        """Of arrays that each start `step` elements after the last."""
        parts = ArrayParts.of(type, first)
        moved = advance(self, type.element, parts.buffers, number, Const(I64, step))
        return parts._replace(buffers=moved)

    def load(self, buffer: Operand, index: Operand, extent: Operand = ir.NO_EXTENT) -> Operand:
        known = self.known.get(buffer)
        return super().load(buffer, index, extent) if known is None else i32(known)

    def _window(self, number: Operand) -> list[Operand]:
        """The first window, moved along. Lanes then read their neighbours' elements in place."""
        type = self.task.records[0]
        assert isinstance(type, Array)
        return list(self._moved(type, self._load(0, i32(0)), number, 1).parts)

    def _record(self, position: Operand, fixed: Operands) -> None:
        order = self._given(Role.ORDER)
        number = self.load(order[0], position) if order else position
        own = self._window(number) if self.convention.sliding else self._load(self.side, number)
        if self.signature.interleaves or (self.on_lanes and self.convention.packed):
            start = sum(len(parts_of(type)) for type in self.task.records[: self.side])
            params = self.task.function.body.params[start : start + len(own)]
            own = self._interleave(self.task.records[self.side], own, params)
        if len(self.task.records) == 1:
            self._run(number, [*own, *fixed])
            return

        # The other stream is the inner loop, so that a group is interleaved once for all of it.
        def pair(other: Operand) -> None:
            theirs = self._load(1 - self.side, other)
            x, y = (other, number) if self.side else (number, other)
            pair_number = self.op(Op.ADD, self.op(Op.MUL, x, *self._given(Role.COUNT, 1)), y)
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
        depth = 2 if self.convention.packed else 1  # one pass over short rows is done in place
        if _read_in_loops(self.task.function, depth).isdisjoint(params):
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
            if self.convention.packed:  # by elements, as a block may reach past the last row
                for k in map(i32, range(constant_of(source.shape[0]))):
                    self.store(pair[0], k, self.load(pair[1], k))
            else:
                self.add(ir.Copy, [*pair, source.shape[0]])

    def _run(self, number: Operand, args: Operands) -> None:
        self.number = number
        results = self.splice(self.task.function.body, *args)
        if not self.task.function.yields:
            self.store_value(self.task.output, self.output, number, results)

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, ir.Call) and statement.callee.yields:
            self.splice(statement.callee.body, *self.all_new(statement.args))
        elif isinstance(statement, ir.Yield):
            place = self.value(ir.Reserve, [Const(I64, 1)], I64, cursor=0, is_sure=self.task.serial)
            is_omitted = self.signature.yields_in_turn and self.target.omits_tags
            if self.signature.is_tagged and not is_omitted:
                self.store(self._given(Role.SOURCES)[0], place, self.number)
            self.store_value(self.task.output, self.output, place, self.all_new(statement.args))
        elif isinstance(statement, ir.Alloc) and statement.returned:
            self._place_result(statement)
        else:
            self.copy(statement)

    def reserve(self, type: Array, heap: Operands, size: Operand) -> Operand:
        if gap := self._gap_after(type):
            size = self.op(Op.ADD, size, gap)
        return self.value(ir.Reserve, [size], I64, cursor=self.cursors[heap[0]])

    def _gap_after(self, type: Array) -> int:
        """Room for a last row's block to run into, as the next lane's first row comes earlier."""
        by_blocks = self.target.copies_blocks and not holds_arrays(type.element)
        if not by_blocks or not self.on_lanes or type.axes == 1:
            return 0
        return ir.COPY_SLACK // min(column.scalar.size for column in columns_of(type.element))

    def store_elements(self, target: ArrayParts, source: ArrayParts) -> None:
        if len(source.shape) > 1 or holds_arrays(source.element) or not self.target.copies_blocks:
            super().store_elements(target, source)
            return
        for pair in zip(target.buffers, source.buffers, strict=True):
            self.add(ir.CopyOut, [*pair, source.shape[0]])

    def _place_result(self, alloc: ir.Alloc) -> None:
        """Makes an array of the result in the output, of which `store_value` then has no need."""
        count, is_stretch = self.new(alloc.count), self.task.of_streams
        if not is_stretch:  # the precise build knows what to say of one that is too large
            self.add(
                ir.Check,
                [self.op(Op.LE, count, MAX_LENGTH), count],
                fault=Fault.SIZE,
                is_vital=True,
            )
        heap = self.output[
            _heap_of(self.task.output, self.task.function.body.results, alloc.result)
        ]
        size = self.op(Op.ADD, count, COMPRESS_SLACK * is_stretch)
        start = self.reserve(Array(I64, 1), [heap], size)
        self.bind(alloc.results, [placed := self.view(heap, start)])
        self.placed[placed] = start
        if alloc.zeroed:
            zero = constant(scalar_of(heap.type), 0)
            self.parallel(self.convert(count, I32), lambda i: self.store(placed, i, zero))

    def store_value(self, type: Type, buffers: Operands, index: Operand, parts: Operands) -> None:
        if isinstance(type, Array) and parts[0] in self.placed:
            place = self.placed[parts[0]], *ArrayParts.of(type, parts).shape
            for buffer, value in zip(buffers, place, strict=False):
                self.store(buffer, index, value)
        else:
            super().store_value(type, buffers, index, parts)


def _heap_of(type: Type, parts: Operands, buffer: Operand) -> int:
    """Which column of a result has the elements of that one of its arrays of numbers."""
    if not isinstance(type, Struct):
        return len(columns_of(type)) - 1
    before = 0
    for field, own in split_parts(type.fields, parts):
        if buffer in own:
            return before + _heap_of(field, own, buffer)
        before += len(columns_of(field))
    raise AssertionError("it is not returned")
