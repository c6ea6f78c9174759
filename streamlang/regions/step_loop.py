"""The loop of a step over one strip, with the users' kernels in it.

It is `loop(control, count, *visits, *buffers)`, and gives the number of records that it has taken.
It stays a call, so that its buffers are known not to overlap, though they lie in one pool.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from ..analysis.lane_strides import WIDEST_STRIDE
from ..ir import graph
from ..ir import statements as ir
from ..ir.builder import i32, types_of
from ..ir.faults import Fault
from ..ir.graph import Operator
from ..ir.layout import ArrayParts, columns_of, load_value, parts_of
from ..ir.ops import Op
from ..ir.statements import Function, Hints, Operand, Operands, Value, undefined
from ..ir.types import I32, I64, Array, Buffer, ValueType
from . import fifos, top
from .control import Fifo, Instance, Reader, Visit
from .in_place import in_place
from .instances import KeyedInstances
from .join import shuffling
from .layout import Wiring
from .region import Port
from .running import MemberWriter, Running, outside_arrays
from .shelves import key_type
from .steps import function_of, most_yields, stop_flag, yielded_phases, yields
from .terms import Term, Words, some, word


def step_loop(
    steps: Sequence[Wiring],
    types: Sequence[ValueType],
    precise: bool,
    is_joined: bool = False,
    is_last_block: bool = False,
) -> Function:
    """A `precise` one runs in order, says where it is, and passes over members that have failed.

    If it `is_joined`, the steps' last members write their records in turn.
    """
    ops = [member.op for wiring in steps for member in wiring.step.members]
    functions = list(filter(None, map(function_of, ops)))
    lanes = next(filter(None, (function.hints.lanes for function in functions)), None)
    b = _Loop(steps, precise, is_last_block, is_scalar=lanes == 1)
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


class _Loop(MemberWriter):
    def __init__(
        self, steps: Sequence[Wiring], precise: bool, is_last_block: bool, is_scalar: bool
    ) -> None:
        super().__init__(precise, steps[0].step.on_lanes and not (precise or is_last_block))
        self.steps, self.is_last_block, self.is_scalar = steps, is_last_block, is_scalar
        self.ports: list[dict[Port, _Strip]] = []
        self.members: list[list[Running]] = []
        self.joined: set[Operator] = set()
        self.slots: dict[Operator, Operand] = {}  # of the strip's keys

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
            for member in (x for x in running if x.phases):
                self._interleave(member, count)
        elif any(not most_yields(x.op) or stop_flag(x.op) is not None for x in running):
            fired, *lasts = self.count(i32(0), count, [count, *states], self._while_it_can)
            states = [*lasts]
        else:
            shuffles = self.steps[0].step.only_shuffles and not self.precise
            how = {"in_order": self.is_scalar or shuffles, "shuffles": shuffles}
            states = [*self.count(i32(0), count, states, self._record, **how)]
        kept = iter(states)
        for member in running:
            self._keep(member, _with(member, kept), Term(self, fired).wide)
        return [fired]

    def _set_up(
        self, wiring: Wiring, visit: Words, buffers: Iterator[Operand], count: Operand
    ) -> None:
        ports = {}
        for offset, port, edge in wiring.ports:
            columns, size = list(islice(buffers, len(edge.columns))), word(self, port.window)
            if wiring.is_sized_later(port):
                size = visit.after(offset)[Reader.OFFSET]
            elif self.is_last_block and port.pattern.keeps_rest:
                come = visit.after(offset).follow(Reader.FIFO)[Fifo.END]
                size = size.at_most(come - visit[Visit.PASSED] * port.window)
            phase = visit[Visit.PASSED] % port.pattern.width
            ports[port] = _Strip(columns, phase.narrow, length := size.narrow)
            self.add(ir.AssumeLength, [length])
            is_dealt = self.on_lanes and port.window and port.pattern.period > 1
            is_read_once = port.window <= port.pattern.period and not wiring.is_generic
            if is_dealt and not (is_read_once and self._has_short_stride(port)):
                self.split_phases(
                    columns, count, port.window, port.pattern.period, wiring.step.shuffles
                )
        members = [self.member(own, visit, buffers, wiring.is_generic) for own in wiring.members]
        for member in (x for x in members if isinstance(x.op, graph.Feedback)):
            assert isinstance(member.op, graph.Feedback)
            # What comes round is read through the addresses that it is written through.
            for port in (x for x in ports if x.source is member.op and wiring.step.is_fed_back(x)):
                columns = [self.view(x, i32(-member.op.delay)) for x in member.sinks[0].buffers]
                ports[port] = ports[port]._replace(columns=columns)
        for member in members if self.on_lanes else ():
            phases = range(yielded_phases(member.op) or 0)
            member.phases = [self._strips(member.op, count) for _ in phases]
        for member in (x for x in members if x.instances):
            self._open(member, ports, count)
        self.ports.append(ports)
        self.members.append(members)

    def _has_short_stride(self, port: Port) -> bool:
        """Whether the lanes can load its items by permuting.

        The vectoriser sees that in an index of 32 bits, or in a view that has the stride.
        """
        step, (period, width, *_) = self.steps[0].step, port.pattern
        return step.shuffles and not step.only_shuffles and width == 1 < period <= WIDEST_STRIDE

    def _strips(self, op: Operator, count: Operand) -> Operands:
        room, types = (
            Term(self, count).wide.operand,
            (Buffer(x.scalar) for x in columns_of(op.type)),
        )
        return [self.value(ir.Alloc, [room], x, zeroed=False, holds_streams=True) for x in types]

    def _interleave(self, member: Running, count: Operand) -> None:
        weights, shuffles = (1,) * len(member.phases), self.steps[0].step.shuffles
        for sink in member.sinks:
            for columns in zip(sink.buffers, *member.phases, strict=True):
                callee = shuffling(weights, columns[0].type, shuffles)
                self.add(ir.Call, [count, *columns], callee=callee)

    def _open(self, member: Running, ports: dict[Port, _Strip], count: Operand) -> None:
        """Finds the instances of a process that the strip is for, and starts those that are new."""
        instances, zero = member.instances, word(self, 0)
        assert instances
        if isinstance(instances, KeyedInstances):
            total, port = Term(self, count).wide, member.own.member.ports[-1]
            slots = self.value(ir.Alloc, [total.operand], Buffer(I32), zeroed=False)
            instances.table.find_slots(partial(self._item, port, ports[port]), total, slots)
            self.slots[member.op] = slots
        if self.precise:
            member.is_alive_at(zero).then(lambda: self.start(member, zero))
        else:
            self.start(member, zero)
        if not isinstance(instances, KeyedInstances):
            member.state, member.carried = instances.load(zero), instances.process.changing

    def _keep(self, member: Running, state: Operands, fired: Term) -> None:
        """Stores a member's state, and counts what it has written."""
        if member.cell:
            buffers, index = member.cell
            columns = outside_arrays(member.op.type, columns_of)
            for k, part in zip(columns, member.carried, strict=True):
                self.store(buffers[k], index, state[part])
        elif member.instances and member.carried:
            member.instances.save(word(self, 0), state, member.state)
            if (stop := stop_flag(member.op)) is not None:
                member.instances.words[Instance.HAS_ENDED] = Term(self, state[stop])
        if member.counter:
            fired = member.yielded
        elif member.phases:
            fired = fired * len(member.phases)
        elif self.precise:
            alive = member.visit[member.own.fails_at] - member.visit[Visit.PASSED]
            fired = fired.at_most(alive.at_least(0))
        for sink in member.sinks if not isinstance(member.op, graph.Top) else ():
            sink.fifo[Fifo.END] = sink.fifo[Fifo.END] + fired

    def _while_it_can(self, i: Operand, count: Operand, *states: Operand) -> Operands:
        given, ends = iter(states), []
        for member in (x for members in self.members for x in members):
            state = _with(member, given)
            if not most_yields(member.op):
                ends += [member.yielded + x.fifo[Fifo.BURST] > x.room for x in member.sinks]
            if (stop := stop_flag(member.op)) is not None:
                ends.append(Term(self, state[stop]))
        self.add(ir.Exit, [some(self, ends).operand, i, *states])
        return [count, *self._record(i, *states)]

    def _record(self, i: Operand, *states: Operand) -> Operands:
        given, nexts = iter(states), list[Operand]()
        for wiring, ports, members in zip(self.steps, self.ports, self.members, strict=True):
            items = {port: self._item(port, strip, i) for port, strip in ports.items()}
            for member in members:
                args = [part for port in member.own.member.ports for part in items[port]]
                state = _with(member, given)
                run = partial(self._run, member, i, args, state)
                found = self._unless_failed(member, i, run, state) if self.precise else run()
                nexts += found[: len(member.carried)]
                value = found[len(member.carried) :]
                if member.cell:  # its arrays are the same ones, which only its text could have told
                    value = _with(member, iter(found))
                for is_looped in (False, True):
                    if wiring.step.is_own(port := Port(member.op, is_looped=is_looped)):
                        items[port] = list(value)
        return nexts

    def _item(self, port: Port, strip: _Strip, i: Operand) -> list[Operand]:
        (period, width, *_), (columns, phase, size) = port.pattern, strip
        place = Term(self, i)
        if port.window and self._has_short_stride(port):
            return [*(self.window(x, i, i, period) for x in columns), size]
        if width == 1 and period > 1:
            place = (place if self._has_short_stride(port) else place.wide) * period
        elif port.pattern.is_strided:
            place = place + Term(self, phase)
            place = (place // width).wide * period + (place % width - Term(self, phase)).wide
        if port.window:
            return [*(self.window(x, place.operand, i) for x in columns), size]
        return load_value(self, port.source.type, columns, place.operand)

    def _unless_failed(
        self, member: Running, i: Operand, run: Callable[[], Operands], state: Operands
    ) -> Operands:
        def note_and_run() -> Operands:
            member.is_at(Term(self, i).wide)
            return run()

        is_alive, ran = member.is_alive_at(Term(self, i).wide), self.block((), note_and_run)
        unchanged = [state[k] for k in member.carried]
        blanks = *unchanged, *map(undefined, types_of(ran.results[len(unchanged) :]))
        arms = [ran, ir.Block((), (), blanks)]
        return self.add(ir.If, [is_alive.operand], types_of(blanks), arms)

    def _run(self, member: Running, i: Operand, args: Operands, state: Operands) -> Operands:
        """Gives the carried parts of its state, and then its record if that is no state."""
        op, value, after = member.op, args, state
        self.yielding, self.number, self.phases = member, i, iter(member.phases)
        if isinstance(op, graph.Top):
            top.offer(op, state, args, member.visit[Visit.PASSED] + Term(self, i).wide)
            return ()
        if isinstance(op, graph.Scatter):
            self._scatter(op, state, args)
            return ()
        if isinstance(op, graph.Scan):
            step = in_place(op)
            assert step
            after = self.splice(step.body, *state, *args, *member.fixed)
            value = _with(member, (after[k] for k in member.carried))
        elif isinstance(op, graph.Stepping):
            self.given = ()
            after, value = self._step(member, op, i, args, state), self.given
        elif isinstance(op, graph.Map):
            value = self.invoke(op.task.function, [*args, *member.fixed])
        if op.is_stream and not yields(op):
            place = (Term(self, i).wide * len(self.joined)).operand if op in self.joined else i
            for sink in member.sinks:
                self.store_value(op.type, sink.buffers, place, value)
        return [*(after[k] for k in member.carried), *(() if member.cell else value)]

    def _step(
        self, member: Running, op: graph.Stepping, i: Operand, args: Operands, state: Operands
    ) -> Operands:
        if not op.is_keyed:
            return self.splice(op.process.step.body, *state, *args, *member.fixed)
        assert member.instances
        slot, record = (
            Term(self, self.load(self.slots[op], i)),
            args[: -len(parts_of(key_type(op)))],
        )
        before = member.instances.load(slot)
        after = self.splice(op.process.step.body, *before, *record, *member.fixed)
        member.instances.save(slot, after, before)
        return ()

    def _scatter(self, op: Operator, state: Operands, args: Operands) -> None:
        assert isinstance(op.type, Array)
        table, (*value, index) = ArrayParts.of(op.type, state), args
        outer, self.position = self.position, op.position._replace(kernel="scatter")
        within = self.op(Op.WITHIN, index, table.shape[0])
        self.add(ir.Check, [within, index, table.shape[0]], fault=Fault.INDEX, is_vital=True)
        self.position = outer
        self.store_value(op.type.element, table.buffers, index, value)


def _with(member: Running, carried: Iterator[Operand]) -> list[Operand]:
    """Its state, with the next of these for each part that is carried."""
    state = list(member.state)
    for k in member.carried:
        state[k] = next(carried)
    return state
