"""The tasks of a stream kernel outside a region. They take and give states as values."""

from functools import lru_cache
from typing import NamedTuple

from ..ir import statements as ir
from ..ir.builder import Builder, i32
from ..ir.compose import entry, make_task
from ..ir.faults import Fault
from ..ir.layout import ArrayParts, ColumnWriter, allocate, cursors_of, parts_of
from ..ir.ops import Op
from ..ir.process import Process
from ..ir.statements import Const, Operand, Operands, Statement
from ..ir.task import Task
from ..ir.types import I32, I64, MAX_LENGTH, Array, Buffer, holds_arrays, tuple_of
from ..ir.walk import Rewriter
from ..regions.terms import Term, copy

_MOST_FORESEEN = 8  # yields for a record


class ProcessTasks(NamedTuple):
    """`groups` takes a state and an array of records, then the fixed values and a *room*.

    It gives the new state, how many records it has read, all that it has yielded and, where keys
    are to be merged by that, the number of each one's record. With too little room, it faults.
    """

    groups: Task
    start: Task  # whose record means nothing
    flush: Task  # whose record is a state


@lru_cache(maxsize=64)
def process_tasks(process: Process, is_keyed: bool) -> ProcessTasks:
    whole, state = process.whole, process.state
    (stream, *fixed), names, lanes = whole.params, (whole.name, whole.position), whole.hints.lanes
    assert isinstance(stream, Array)

    def start(b: Builder, _: Operands, *given: Operands) -> Operands:
        return _Writer(b, process).splice(process.start.body, *_flat(given))

    def groups(b: Builder, record: Operands, *given: Operands) -> Operands:
        return _Group(b, process, is_keyed).run(record, _flat(given[:-1]), given[-1][0])

    def flush(b: Builder, record: Operands, *given: Operands) -> Operands:
        writer = _Writer(b, process)
        return writer.splice(process.flush.body, *writer.private(record), *_flat(given))

    outcome = tuple_of(state, I32, Array(whole.yields or I32, 1), Array(I32, 1))
    each = make_task(*names, [tuple_of(state, stream)], [*fixed, I32], outcome, groups, lanes=lanes)
    last = make_task(*names, [state], fixed, process.output, flush, yields=bool(whole.yields))
    first = make_task(*names, [I32], fixed, state, start, lanes=1)
    if not is_keyed:
        each = Task(each.function, each.records, each.fixed, serial=True)
        last = make_task(
            *names, [state], fixed, process.output, flush, yields=bool(whole.yields), lanes=1
        )
    return ProcessTasks(each, first, last)


def _flat(values: tuple[Operands, ...]) -> list[Operand]:
    return [part for value in values for part in value]


class _Writer(Rewriter):
    def __init__(self, b: Builder, process: Process) -> None:
        super().__init__()
        self.statements, self.position, self.process = b.statements, b.position, process

    def private(self, state: Operands) -> list[Operand]:
        """With its blocks in scratch, where they may be written."""
        registers, blocks = self.process.apart(state)
        found = [*registers]
        for block, (buffer, length) in zip(self.process.blocks, blocks, strict=True):
            length = i32(block.length) if block.length else length
            made = allocate(self, block.scalar, [length], zeroed=False)
            copy(made.buffers[0], buffer, Term(self, length))
            found += made.parts
        return found


class _Group(_Writer, ColumnWriter):
    def __init__(self, b: Builder, process: Process, is_keyed: bool) -> None:
        super().__init__(b, process)
        self.is_keyed, self.type = is_keyed, process.whole.yields or I32
        self.most = process.step_yields[1]
        self.may_overflow = self.most > _MOST_FORESEEN or holds_arrays(self.type)
        self.number: Operand = i32(0)

    def run(self, record: Operands, fixed: Operands, room: Operand) -> Operands:
        process, stream = self.process, self.process.whole.params[0]
        assert isinstance(stream, Array)
        size = len(parts_of(process.state))
        state, records = self.private(record[:size]), ArrayParts.of(stream, record[size:])
        (count,), changing = records.shape, process.changing
        self._make_room(Term(self, count), Term(self, room))

        def with_carried(carried: Operands) -> list[Operand]:
            now = dict(zip(changing, carried, strict=True))
            return [now.get(k, part) for k, part in enumerate(state)]

        def visit(i: Operand, read: Operand, *carried: Operand) -> Operands:
            now, self.number = with_carried(carried), i
            if process.has_ended is not None and not self.is_keyed:
                self.add(ir.Exit, [now[process.has_ended], i, *carried])
            after = self.splice(process.step.body, *now, *entry(self, records, i), *fixed)
            return [read, *(after[k] for k in changing)]

        read, *last = self.count(i32(0), count, [count, *(state[k] for k in changing)], visit)
        given = count if process.keeps_pace else self.load(self.cursors[0], i32(0))
        sources = self.sources.buffers[0], given if self.has_sources else i32(0)
        return [*with_carried(last), read, *self.outputs.buffers, given, *sources]

    def _make_room(self, count: Term, room: Term) -> None:
        sure = (count.wide * int(min(self.most, _MOST_FORESEEN))).at_most(MAX_LENGTH)
        self.room = sure.at_least(room.wide) if self.may_overflow else sure
        self.outputs = allocate(self, self.type, [self.room.narrow], zeroed=False)
        self.has_sources = self.is_keyed and not self.process.keeps_pace
        self.sources = allocate(
            self, I32, [self.room.narrow if self.has_sources else i32(0)], False
        )
        numbers = cursors_of(self.type)
        self.cursors = [
            self.value(ir.Alloc, [Const(I64, 1)], Buffer(I32)) for _ in range(max(numbers) + 1)
        ]
        self.cursor_of = dict(zip(self.outputs.buffers, numbers, strict=True))

    def visit(self, statement: Statement) -> None:
        if not isinstance(statement, ir.Yield):
            self.copy(statement)
            return
        place = self.number if self.process.keeps_pace else self._take(0, Const(I64, 1))
        self.store_value(self.type, self.outputs.buffers, place, self.all_new(statement.args))
        if self.has_sources:
            self.store(self.sources.buffers[0], place, self.number)

    def _take(self, cursor: int, count: Operand) -> Operand:
        first = self.load(self.cursors[cursor], i32(0))
        end = Term(self, first).wide + Term(self, count)
        if self.may_overflow:
            self.add(
                ir.Check,
                [self.op(Op.LE, end.operand, self.room.operand)],
                fault=Fault.ROOM,
                is_vital=True,
            )
        self.store(self.cursors[cursor], i32(0), end.narrow)
        return first

    def reserve(self, type: Array, heap: Operands, size: Operand) -> Operand:
        return self.convert(self._take(self.cursor_of[heap[0]], size), I64)
