"""Members as they run: what each is given for a strip, and how what it yields reaches its FIFOs."""

from collections.abc import Callable, Iterator, Sized
from dataclasses import dataclass, field
from itertools import islice

from ..ir import graph
from ..ir import statements as ir
from ..ir.builder import i32
from ..ir.compose import call
from ..ir.graph import Operator
from ..ir.layout import ColumnWriter, cursors_of, load_value, parts_of
from ..ir.ops import Op
from ..ir.statements import Const, Function, Operand, Operands, Statement, constant_of
from ..ir.types import I32, I64, Array, Buffer, Scalar, Struct, Type, holds_arrays
from . import fifos
from .control import Fifo, Header, Visit
from .instances import Instances
from .known import with_known_shapes
from .layout import Edge, MemberWiring
from .polyphase import PolyphaseRewriter
from .steps import (
    exact_yields,
    function_of,
    holds_yields,
    keeps_pace,
    most_yields,
    yielded_phases,
    yields,
)
from .terms import Term, Words


@dataclass
class Sink:
    edge: Edge
    fifo: Words
    buffers: list[Operand]
    room: Term


@dataclass
class Running:
    """A member, with what it has been given for the strip."""

    op: Operator
    own: MemberWiring
    visit: Words
    sinks: list[Sink]
    fixed: Operands = ()
    state: Operands = ()
    carried: list[int] = field(default_factory=list)  # the parts of its state that may change
    cell: tuple[Operands, Operand] | None = None  # the columns that hold a scan's state, and where
    instances: Instances | None = None
    counter: Operand | None = None  # of what it has yielded
    phases: list[Operands] = field(default_factory=list)  # or else the columns of each yield

    @property
    def yielded(self) -> Term:
        assert self.counter
        return Term(self.visit.b, self.visit.b.load(self.counter, i32(0))).wide

    def is_alive_at(self, number: Term) -> Term:
        """In a precise build, for a record that is counted from the strip's start."""
        return self.visit[Visit.PASSED] + number < self.visit[self.own.fails_at]

    def is_at(self, number: Term) -> None:
        header = self.visit.header
        header[Header.MEMBER] = self.visit[self.own.fails_at + 1]
        header[Header.RECORD] = self.visit[Visit.PASSED] + number


def outside_arrays(type: Type, pieces: Callable[[Type], Sized]) -> list[int]:
    """The places, among a value's parts or among its columns, of those that are in no array."""

    def flags(type: Type) -> list[bool]:
        if isinstance(type, Struct):
            return [x for field in type.fields for x in flags(field)]
        return [isinstance(type, Scalar)] * len(pieces(type))

    return [k for k, is_number in enumerate(flags(type)) if is_number]


class MemberWriter(PolyphaseRewriter, ColumnWriter):
    def __init__(self, precise: bool, on_lanes: bool) -> None:
        super().__init__()
        self.precise, self.on_lanes = precise, on_lanes
        self.heaps: dict[Operand, Words] = {}
        self.yielding: Running | None = None
        self.number: Operand = i32(0)  # of the record that it is given
        self.given: Operands = ()  # by a process that keeps pace
        self.phases: Iterator[Operands] = iter(())  # that it has yet to yield

    def member(
        self, own: MemberWiring, visit: Words, buffers: Iterator[Operand], is_generic: bool
    ) -> Running:
        op, sinks = own.member.op, []
        for offset, edge in own.sinks:
            fifo, columns = visit.follow(offset), list(islice(buffers, len(edge.columns)))
            sinks.append(Sink(edge, fifo, columns, fifos.free_places(fifo)))
            for column, cursor in zip(columns, cursors_of(op.type), strict=False):
                self.heaps[column] = fifo.after(cursor * Fifo.SIZE)
        cells = [(list(islice(buffers, len(x.columns))), visit[k].operand) for k, x in own.banks]
        pairs = zip(own.banks, cells, strict=True)
        values: list[Operands] = [load_value(self, bank.type, *cell) for (_, bank), cell in pairs]
        if function_of(op) and not is_generic:
            values = [with_known_shapes(*pair) for pair in zip(op.fixed, values, strict=True)]
        member = Running(op, own, visit, sinks)
        if isinstance(op, graph.Scan | graph.Top | graph.Scatter):
            member.state = values.pop(0)
        if isinstance(op, graph.Scan):
            member.cell, member.carried = cells[0], outside_arrays(op.type, parts_of)
        if isinstance(op, graph.Stepping):
            member.instances = Instances.of(op, visit.after(own.instance), buffers)
        if yields(op) and exact_yields(op) != 1 and not (self.on_lanes and yielded_phases(op)):
            member.counter = self.value(ir.Alloc, [Const(I64, 1)], Buffer(I32))
        member.fixed = [part for value in values for part in value]
        return member

    def start(self, member: Running, first: Term) -> None:
        """A process's new instances. A fault there counts as one at the `first` record."""
        assert member.instances
        if self.precise:
            member.is_at(first)
        member.instances.start(member.fixed)

    def invoke(self, function: Function, args: Operands) -> Operands:
        if function.yields or self.has_phases(args):
            return self.splice(function.body, *args)
        return call(self, function, args)

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, ir.Call):
            self.bind(
                statement.results, self.invoke(statement.callee, self.all_new(statement.args))
            )
        elif isinstance(statement, ir.Yield):
            self.give(self.all_new(statement.args))
        elif isinstance(statement, ir.For) and self._is_phased() and holds_yields(statement):
            self._unroll(statement)
        elif isinstance(statement, ir.If) and (kept := self._only_yields(statement)):
            self.give(self.all_new(kept.args), when=self.new(statement.condition))
        else:
            super().visit(statement)

    def _is_phased(self) -> bool:
        return bool(self.yielding and self.yielding.phases)

    def _unroll(self, loop: ir.For) -> None:
        carried, (start, stop) = self.all_new(loop.inits), map(constant_of, loop.bounds)
        for counter in range(start, stop, loop.step):
            carried = self.splice(loop.body, i32(counter), *carried)
        self.bind(loop.results, carried)

    def has_room_ahead(self, member: Running) -> bool:
        """Whether the firing has made sure of room for all that it may yield."""
        return bool(most_yields(member.op))

    def _only_yields(self, branch: ir.If) -> Statement | None:
        """A filter that runs in order needs no branch, which its data would mispredict."""
        then, otherwise = (arm.body for arm in branch.regions)
        if self.on_lanes or otherwise or branch.results or len(then) != 1 or not self.yielding:
            return None
        is_plain = self.has_room_ahead(self.yielding) and not holds_arrays(self.yielding.op.type)
        return then[0] if isinstance(then[0], ir.Yield) and is_plain else None

    def give(self, parts: Operands, when: Operand | None = None) -> None:
        member = self.yielding
        assert member
        if keeps_pace(member.op):
            self.given = parts
            return
        if member.phases:
            self.store_value(member.op.type, next(self.phases), self.number, parts)
            return
        if not member.counter:  # nothing is packed, so nothing past its end is spoiled
            place = self.number
        elif when:
            place = self.load(member.counter, i32(0))
            self.store(member.counter, i32(0), self.op(Op.ADD, place, self.convert(when, I32)))
        else:
            place = self.value(ir.Claim, [member.counter], I32)
        for sink in member.sinks:
            self.put(member, sink, place, parts)

    def put(self, member: Running, sink: Sink, place: Operand, parts: Operands) -> None:
        if not self.has_room_ahead(member):
            fifos.require_room(sink.fifo, Term(self, place).wide < sink.room)
        self.store_value(member.op.type, sink.buffers, place, parts)

    def reserve(self, type: Array, heap: Operands, size: Operand) -> Operand:
        fifo = self.heaps[heap[0]]
        first = fifo[Fifo.END] - fifo[Fifo.BASE]
        fifo[Fifo.END] = fifo[Fifo.END] + Term(self, size)
        fifos.require_room(fifo, fifos.free_places(fifo) >= 0)
        return first.operand
