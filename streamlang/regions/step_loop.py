"""The loop of a step over one strip, with the users' kernels in it.

It is `loop(control, count, *visits, *buffers)`, and gives the number of records that it has taken.
It stays a call, so that its buffers are known not to overlap, though they lie in one pool.
"""

from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

from ..ir import graph
from ..ir import statements as ir
from ..ir.builder import i32, types_of
from ..ir.compose import call
from ..ir.faults import Fault
from ..ir.graph import Operator
from ..ir.layout import ArrayParts, ColumnWriter, columns_of, cursors_of, load_value, parts_of
from ..ir.ops import Op
from ..ir.statements import Const, Function, Hints, Operand, Operands, Statement, Value, undefined
from ..ir.types import I32, I64, Array, Buffer, Scalar, Struct, Type, ValueType, holds_arrays
from . import fifos, top
from .control import Fifo, Header, Reader, Visit
from .in_place import in_place
from .known import with_known_shapes
from .layout import Edge, MemberWiring, Wiring
from .polyphase import PolyphaseRewriter
from .region import Port
from .steps import exact_yields, function_of, most_yields, yields
from .terms import Term, Words, some, word


def step_loop(
    steps: Sequence[Wiring], types: Sequence[ValueType], precise: bool, is_joined: bool
) -> Function:
    """A `precise` one runs in order, says where it is, and passes over members that have failed.

    If it `is_joined`, the steps' last members write their records in turn.
    """
    ops = [member.op for wiring in steps for member in wiring.step.members]
    functions = list(filter(None, map(function_of, ops)))
    lanes = next(filter(None, (function.hints.lanes for function in functions)), None)
    b = _Loop(steps, precise, is_scalar=lanes == 1)
    b.joined = {wiring.step.members[-1].op for wiring in steps if is_joined}
    b.position = functions[0].position if functions else ops[0].position
    params = list(map(Value, (fifos.CONTROL, I32, *[I64] * len(steps), *types)))
    return Function(
        "+".join(function.name for function in functions) or "copy",
        b.block(params, b.build),
        returns=I32,
        hints=Hints(inline=False, lanes=lanes),
        position=b.position,
        params_overlap=False,
    )


class _Strip(NamedTuple):
    """What a port has been given."""

    columns: list[Operand]
    phase: Operand  # of its first item, within a turn
    window: Operand


@dataclass
class _Sink:
    edge: Edge
    fifo: Words
    buffers: list[Operand]
    room: Term


@dataclass
class _Running:
    """A member, with what it has been given for the strip."""

    op: Operator
    own: MemberWiring
    visit: Words
    sinks: list[_Sink]
    fixed: list[Operands]
    state: Operands = ()
    cell: tuple[Operands, Operand] | None = None  # the columns that hold its state, and where
    counter: Operand | None = None  # of what it has yielded

    @property
    def carried(self) -> list[int]:
        """The parts of its state that may change."""
        return _outside_arrays(self.op.type, parts_of) if self.cell else []


def _outside_arrays(type: Type, pieces: Callable[[Type], Sized]) -> list[int]:
    """The places, among a value's parts or among its columns, of those that are in no array."""

    def flags(type: Type) -> list[bool]:
        if isinstance(type, Struct):
            return [x for field in type.fields for x in flags(field)]
        return [isinstance(type, Scalar)] * len(pieces(type))

    return [k for k, is_number in enumerate(flags(type)) if is_number]


class _Loop(PolyphaseRewriter, ColumnWriter):
    def __init__(self, steps: Sequence[Wiring], precise: bool, is_scalar: bool) -> None:
        super().__init__()
        self.steps, self.precise, self.is_scalar = steps, precise, is_scalar
        self.on_lanes = steps[0].step.on_lanes and not precise
        self.ports: list[dict[Port, _Strip]] = []
        self.members: list[list[_Running]] = []
        self.heaps: dict[Operand, Words] = {}
        self.yielding: _Running | None = None
        self.number: Operand = i32(0)  # of the record that it is given
        self.joined: set[Operator] = set()

    def build(self, control: Operand, count: Operand, *others: Operand) -> Operands:
        self.add(ir.AssumeLength, [count])
        buffers = iter(others[len(self.steps) :])
        for wiring, at in zip(self.steps, others, strict=False):
            self._set_up(wiring, Words(control, Term(self, at)), buffers, count)
        running = [member for members in self.members for member in members]
        states = [member.state[k] for member in running for k in member.carried]
        fired = count
        if self.on_lanes:
            self.add(ir.Parallel, [count], regions=[self.block([Value(I32, "i")], self._record)])
        elif not all(most_yields(member.op) for member in running):
            fired, *lasts = self.count(i32(0), count, [count, *states], self._while_room)
            states = [*lasts]
        else:
            shuffles = self.steps[0].step.only_shuffles and not self.precise
            how = {"in_order": self.is_scalar or shuffles, "shuffles": shuffles}
            states = [*self.count(i32(0), count, states, self._record, **how)]
        kept = iter(states)
        for member in running:
            self._keep(member, list(islice(kept, len(member.carried))), Term(self, fired).wide)
        return [fired]

    def _set_up(
        self, wiring: Wiring, visit: Words, buffers: Iterator[Operand], count: Operand
    ) -> None:
        ports = {}
        for offset, port, edge in wiring.ports:
            columns, size = list(islice(buffers, len(edge.columns))), word(self, port.window)
            if wiring.is_sized_later(port):
                size = visit.after(offset)[Reader.OFFSET]
            phase = visit[Visit.PASSED] % port.pattern.width
            ports[port] = _Strip(columns, phase.narrow, length := size.narrow)
            self.add(ir.AssumeLength, [length])
            if self.on_lanes and port.window and port.pattern.period > 1:
                self.split_phases(
                    columns, count, port.window, port.pattern.period, wiring.step.shuffles
                )
        members = [self._member(own, visit, buffers, wiring.is_generic) for own in wiring.members]
        for member in (x for x in members if isinstance(x.op, graph.Feedback)):
            assert isinstance(member.op, graph.Feedback)
            # What comes round is read through the addresses that it is written through.
            for port in (x for x in ports if x.source is member.op and wiring.step.is_fed_back(x)):
                columns = [self.view(x, i32(-member.op.delay)) for x in member.sinks[0].buffers]
                ports[port] = ports[port]._replace(columns=columns)
        self.ports.append(ports)
        self.members.append(members)

    def _member(
        self, own: MemberWiring, visit: Words, buffers: Iterator[Operand], is_generic: bool
    ) -> _Running:
        op, sinks = own.member.op, []
        for offset, edge in own.sinks:
            fifo, columns = visit.follow(offset), list(islice(buffers, len(edge.columns)))
            sinks.append(_Sink(edge, fifo, columns, fifos.free_places(fifo)))
            for column, cursor in zip(columns, cursors_of(op.type), strict=False):
                self.heaps[column] = fifo.after(cursor * Fifo.SIZE)
        cells = [(list(islice(buffers, len(x.columns))), visit[k].operand) for k, x in own.banks]
        pairs = zip(own.banks, cells, strict=True)
        values: list[Operands] = [load_value(self, bank.type, *cell) for (_, bank), cell in pairs]
        if function_of(op) and not is_generic:
            values = [with_known_shapes(*pair) for pair in zip(op.fixed, values, strict=True)]
        member = _Running(op, own, visit, sinks, values)
        if isinstance(op, graph.Scan | graph.Top | graph.Scatter):
            member.state, member.cell = values.pop(0), cells[0] if function_of(op) else None
        if yields(op) and exact_yields(op) != 1:
            member.counter = self.value(ir.Alloc, [Const(I64, 1)], Buffer(I32))
        return member

    def _keep(self, member: _Running, numbers: Operands, fired: Term) -> None:
        """Stores a member's state, and counts what it has written."""
        if member.cell:
            buffers, index = member.cell
            for k, number in zip(_outside_arrays(member.op.type, columns_of), numbers, strict=True):
                self.store(buffers[k], index, number)
        if member.counter:
            fired = Term(self, self.load(member.counter, i32(0))).wide
        elif self.precise:
            alive = member.visit[member.own.fails_at] - member.visit[Visit.PASSED]
            fired = fired.at_most(alive.at_least(0))
        for sink in member.sinks if not isinstance(member.op, graph.Top) else ():
            sink.fifo[Fifo.END] = sink.fifo[Fifo.END] + fired

    def _while_room(self, i: Operand, count: Operand, *states: Operand) -> Operands:
        def is_short(member: _Running, sink: _Sink) -> Term:
            assert member.counter
            taken = Term(self, self.load(member.counter, i32(0))).wide
            return taken + sink.fifo[Fifo.BURST] > sink.room

        free = (x for members in self.members for x in members if not most_yields(x.op))
        is_full = some(self, (is_short(member, sink) for member in free for sink in member.sinks))
        self.add(ir.Exit, [is_full.operand, i, *states])
        return [count, *self._record(i, *states)]

    def _record(self, i: Operand, *states: Operand) -> Operands:
        given, nexts = iter(states), []
        for wiring, ports, members in zip(self.steps, self.ports, self.members, strict=True):
            items = {port: self._item(port, strip, i) for port, strip in ports.items()}
            for member in members:
                args = [part for port in member.own.member.ports for part in items[port]]
                state = list(member.state)
                for k in member.carried:
                    state[k] = next(given)
                run = partial(self._run, member, i, args, state)
                value = self._unless_failed(member, i, run, state) if self.precise else run()
                nexts += [value[k] for k in member.carried]
                for is_looped in (False, True):
                    if wiring.step.is_own(port := Port(member.op, is_looped=is_looped)):
                        items[port] = list(value)
        return nexts

    def _item(self, port: Port, strip: _Strip, i: Operand) -> list[Operand]:
        (period, width, *_), (columns, phase, size) = port.pattern, strip
        place = Term(self, i)
        if width == 1 and period > 1:
            place = place.wide * period
        elif port.pattern.is_strided:
            place = place + Term(self, phase)
            place = (place // width).wide * period + (place % width - Term(self, phase)).wide
        if port.window:
            return [*(self.window(x, place.operand, i) for x in columns), size]
        return load_value(self, port.source.type, columns, place.operand)

    def _unless_failed(
        self, member: _Running, i: Operand, run: Callable[[], Operands], state: Operands
    ) -> Operands:
        visit, own = member.visit, member.own
        record = visit[Visit.PASSED] + Term(self, i).wide

        def note_and_run() -> Operands:
            header = visit.header
            header[Header.MEMBER], header[Header.RECORD] = visit[own.fails_at + 1], record
            return run()

        is_alive, ran = record < visit[own.fails_at], self.block((), note_and_run)
        blanks = state if member.cell else list(map(undefined, types_of(ran.results)))
        arms = [ran, ir.Block((), (), tuple(blanks))]
        return self.add(ir.If, [is_alive.operand], types_of(blanks), arms)

    def _run(self, member: _Running, i: Operand, args: Operands, state: Operands) -> Operands:
        """Gives its record or its state."""
        op, value = member.op, args
        if isinstance(op, graph.Top):
            top.offer(op, state, args, member.visit[Visit.PASSED] + Term(self, i).wide)
            return ()
        if isinstance(op, graph.Scatter):
            self._scatter(op, state, args)
            return ()
        if isinstance(op, graph.Scan):
            step = in_place(op)
            assert step
            value = self.splice(step.body, *state, *args, *(x for own in member.fixed for x in own))
            # Its arrays are the same ones, which only the kernel's own text could have told.
            value = [value[k] if k in member.carried else x for k, x in enumerate(state)]
        elif isinstance(op, graph.Map):
            self.yielding, self.number = member, i
            value = self.invoke(
                op.task.function, [*args, *(x for own in member.fixed for x in own)]
            )
        if op.is_stream and not yields(op):
            place = (Term(self, i).wide * len(self.joined)).operand if op in self.joined else i
            for sink in member.sinks:
                self.store_value(op.type, sink.buffers, place, value)
        return value

    def invoke(self, function: Function, args: Operands) -> Operands:
        if function.yields or self.has_phases(args):
            return self.splice(function.body, *args)
        return call(self, function, args)

    def _scatter(self, op: Operator, state: Operands, args: Operands) -> None:
        assert isinstance(op.type, Array)
        table, (*value, index) = ArrayParts.of(op.type, state), args
        outer, self.position = self.position, op.position._replace(kernel="scatter")
        within = self.op(Op.WITHIN, index, table.shape[0])
        self.add(ir.Check, [within, index, table.shape[0]], fault=Fault.INDEX, is_vital=True)
        self.position = outer
        self.store_value(op.type.element, table.buffers, index, value)

    def visit(self, statement: Statement) -> None:
        if isinstance(statement, ir.Call):
            self.bind(
                statement.results, self.invoke(statement.callee, self.all_new(statement.args))
            )
        elif isinstance(statement, ir.Yield):
            self._yield(self.all_new(statement.args))
        elif isinstance(statement, ir.If) and (kept := self._only_yields(statement)):
            self._yield(self.all_new(kept.args), when=self.new(statement.condition))
        else:
            super().visit(statement)

    def _only_yields(self, branch: ir.If) -> Statement | None:
        """A filter that runs in order needs no branch, which its data would mispredict."""
        then, otherwise = (arm.body for arm in branch.regions)
        if self.on_lanes or otherwise or branch.results or len(then) != 1 or not self.yielding:
            return None
        op = self.yielding.op
        is_plain = most_yields(op) and not holds_arrays(op.type)
        return then[0] if isinstance(then[0], ir.Yield) and is_plain else None

    def _yield(self, parts: Operands, when: Operand | None = None) -> None:
        member = self.yielding
        assert member
        if not member.counter:  # nothing is packed, so nothing past its end is spoiled
            place = self.number
        elif when:
            place = self.load(member.counter, i32(0))
            self.store(member.counter, i32(0), self.op(Op.ADD, place, self.convert(when, I32)))
        else:
            place = self.value(ir.Claim, [member.counter], I32)
        for sink in member.sinks:
            if not most_yields(member.op):
                fifos.require_room(sink.fifo, Term(self, place).wide < sink.room)
            self.store_value(member.op.type, sink.buffers, place, parts)

    def reserve(self, type: Array, heap: Operands, size: Operand) -> Operand:
        fifo = self.heaps[heap[0]]
        first = fifo[Fifo.END] - fifo[Fifo.BASE]
        fifo[Fifo.END] = fifo[Fifo.END] + Term(self, size)
        fifos.require_room(fifo, fifos.free_places(fifo) >= 0)
        return first.operand
