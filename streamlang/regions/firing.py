"""The function that fires a step: finds how many records it can take, and keeps the counts.

It is `fire(control, visit, *buffers)`, and says whether anything has changed. A step on the lanes
leaves a last, partial group until more has come, or an input has run dry.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice

from ..ir import graph
from ..ir import statements as ir
from ..ir.builder import i32
from ..ir.layout import advance, load_value
from ..ir.statements import Function, Operand, Operands
from ..ir.types import I32, I64, ValueType, holds_arrays
from . import fifos, top
from .control import NEVER, Fifo, Header, Instance, Reader, State, Visit
from .flush import flushing
from .join import Join
from .layout import Edge, Wiring
from .step_loop import step_loop
from .steps import most_yields, only_flushes, stop_flag
from .terms import Term, Words, every, flag, some, word


def firing(steps: Sequence[Wiring], types: Sequence[ValueType], precise: bool) -> Function:
    def body(header: Words, at: Operand, *buffers: Operand) -> Term:
        b, given = header.b, iter(buffers)
        visit = header.after(Term(b, at))
        if len(steps) == 1:
            own = _Firing(steps[0], visit, given, precise)
            return _fire([own], own.possible()) | own.try_to_finish()
        if precise:  # a member that has failed is passed over only in its own step
            return flag(b, False)
        visits = [visit.follow(Visit.SIZE + k) for k in range(len(steps))]
        pairs = (pair for pair in zip(steps, visits, strict=True) if not pair[0].step.join)
        jammed = [_Firing(*pair, given, precise) for pair in pairs]
        count = reduce(Term.at_most, (own.possible() for own in jammed))
        if len(jammed) == len(steps):
            return _fire(jammed, count)
        join = Join(steps[-1], visits[-1], [*given])
        return _fire(jammed, count.at_most(join.open_rounds()), join)

    return fifos.bookkeeping("fire", (I64, *types), body)


def _fire(firings: Sequence["_Firing"], count: Term, join: Join | None = None) -> Term:
    b, first = count.b, firings[0]

    def run() -> None:
        for k, own in enumerate(firings if join else ()):
            assert join
            own.diverted = [b.view(column, i32(k)) for column in join.next_places()]
        buffers = [x for own in firings for x in own.strips()]
        steps, types = [own.wiring for own in firings], [x.type for x in buffers]
        args = [first.visit.control, count.narrow, *(x.visit.at.operand for x in firings), *buffers]

        def call(is_last_block: bool = False) -> Term:
            loop = step_loop(steps, types, first.precise, bool(join), is_last_block)
            return Term(b, b.value(ir.Call, args, I32, callee=loop)).wide

        def take() -> Term:
            if not first.wiring.step.has_last_block:
                return call()
            return (first.whole_blocks() > 0).either(call, lambda: call(is_last_block=True))

        if first.stops:  # once it has ended, its records are dropped unread
            fired = first.instance.holds(Instance.HAS_ENDED).either(lambda: count, take)
        else:
            fired = take()
        for own in firings:
            own.advance(fired)
        if join:
            join.skip_rounds(fired)

    (count > 0).then(run)
    return count > 0


class _Firing:
    def __init__(
        self, wiring: Wiring, visit: Words, buffers: Iterator[Operand], precise: bool
    ) -> None:
        self.b, self.wiring, self.visit, self.precise = visit.b, wiring, visit, precise
        self.readers = [visit.after(offset) for offset, _, _ in wiring.ports]
        self.port_buffers = [list(islice(buffers, len(x.columns))) for _, _, x in wiring.ports]
        self.sink_buffers: dict[Edge, list[Operand]] = {}
        self.diverted: list[Operand] = []  # where its last member writes, if that is to a join
        self.kept_buffers: list[list[Operand]] = []
        for own in wiring.members:
            self.sink_buffers |= {x: list(islice(buffers, len(x.columns))) for _, x in own.sinks}
            self.kept_buffers.append(list(islice(buffers, len(own.kept))))
        self.instance = visit.after(wiring.members[-1].instance)
        self.stops = stop_flag(wiring.step.members[-1].op) is not None

    def _waiting(self) -> list[tuple[Term, Term, bool]]:
        """For each port: its items that are waiting, whether that is all, and if it is looped."""
        found = []
        for reader, (_, port, _) in zip(self.readers, self.wiring.ports, strict=True):
            if not self.wiring.step.is_fed_back(port):
                fifo = reader.follow(Reader.FIFO)
                if self.wiring.is_sized_later(port):
                    come = (fifo[Fifo.END] - reader[Reader.OFFSET] + 1).at_least(0)
                else:
                    come = fifos.items(fifo, port.pattern, reader[Reader.OFFSET])
                if port.pattern.keeps_rest:
                    has_rest = fifo[Fifo.END] > come * port.window
                    come += (has_rest & fifo.holds(Fifo.IS_CLOSED)).wide
                waiting = come - self.visit[Visit.PASSED]
                found.append((waiting, fifo.holds(Fifo.IS_CLOSED), port.is_looped))
        return found

    def whole_blocks(self) -> Term:
        """How many are waiting, at every port that reads blocks."""
        pairs = zip(self.readers, (port for _, port, _ in self.wiring.ports), strict=True)
        ends = (
            reader.follow(Reader.FIFO)[Fifo.END] // port.window
            for reader, port in pairs
            if port.pattern.keeps_rest
        )
        return reduce(Term.at_most, ends) - self.visit[Visit.PASSED]

    def possible(self) -> Term:
        """A process that has stopped reading drops its records, once it has been flushed."""
        visit, ports = self.visit, self._waiting()
        count = visit[Visit.STRIP].at_most(visit[Visit.LIMIT] - visit[Visit.PASSED])
        for waiting, _, _ in ports:
            count = count.at_most(waiting)
        for width in {x.pattern.width for _, x, _ in self.wiring.ports if x.pattern.is_by_turns}:
            count = count.at_most(-(visit[Visit.PASSED] % width) + width)
        if self.wiring.step.has_last_block:
            count = count.at_most(self.whole_blocks().at_least(1))

        def within_room() -> Term:
            fitting = count
            for offset, edge in self.wiring.sinks:
                if edge.op.is_stream and not (
                    isinstance(edge.op, graph.Top) or only_flushes(edge.op)
                ):
                    fifo = visit.follow(offset)
                    room = fifos.room(fifo, self.sink_buffers[edge], edge.is_inside)
                    if most := most_yields(edge.op):
                        room //= most
                    else:
                        room = (room >= fifo[Fifo.BURST]).choose(count, 0)
                    fitting = fitting.at_most(room)
            fifos.note_blocked(visit, fitting <= 0)
            header = visit.header
            step, edges = self.wiring.step, (edge for _, _, edge in self.wiring.ports)
            if not (step.loop or step.is_by_turns or any(edge.is_inside for edge in edges)):
                is_dry = (count < visit[Visit.STRIP]) & fitting.equals(count)
                header[Header.IS_EAGER] = header[Header.IS_EAGER] | is_dry.wide
            takes_all = header.holds(Header.IS_EAGER)
            return takes_all.choose(fitting, fitting & -visit[Visit.LEAST])

        def reading() -> Term:
            return (count > 0).either(within_room, lambda: word(self.b, 0))

        if not self.stops:
            return reading()
        dropped = self.instance.holds(Instance.IS_FLUSHED).choose(count, 0)
        return self.instance.holds(Instance.HAS_ENDED).either(lambda: dropped, reading)

    def strips(self) -> list[Operand]:
        """The step's buffers, with each stream's from where this firing starts."""
        visit, passed, found = self.visit, self.visit[Visit.PASSED], []
        for reader, buffers, (_, port, edge) in zip(
            self.readers, self.port_buffers, self.wiring.ports, strict=True
        ):
            first = fifos.start_of(passed, port.pattern, reader[Reader.OFFSET])
            found += self._columns(reader.follow(Reader.FIFO), edge, buffers, first)
        for own, kept in zip(self.wiring.members, self.kept_buffers, strict=True):
            for offset, edge in own.sinks:
                fifo = visit.follow(offset)
                if self.diverted and own is self.wiring.members[-1]:
                    found += self.diverted
                else:
                    found += self._columns(fifo, edge, self.sink_buffers[edge], fifo[Fifo.END])
            found += kept
        return found

    def _columns(self, fifo: Words, edge: Edge, buffers: Operands, record: Term) -> list[Operand]:
        if buffers and holds_arrays(edge.op.type):
            return advance(self.b, edge.op.type, buffers, (record - fifo[Fifo.BASE]).operand)
        return fifos.columns_at(fifo, buffers, edge.is_inside, record)

    def advance(self, fired: Term) -> None:
        passed = self.visit[Visit.PASSED] + fired
        self.visit[Visit.PASSED] = passed
        for reader, (_, port, _) in zip(self.readers, self.wiring.ports, strict=True):
            first = fifos.start_of(passed, port.pattern, reader[Reader.OFFSET])
            reader.follow(Reader.POSITION)[0] = first

    def try_to_finish(self) -> Term:
        """What is still on its way round a feedback loop is not counted."""
        b, ports = self.b, self._waiting()
        ends = [(waiting <= 0) & is_closed for waiting, is_closed, _ in ports]
        counted = [k for k, (_, _, is_looped) in enumerate(ports) if not is_looped]
        has_ended = some(b, (ends[k] for k in counted or range(len(ports))))
        is_unequal = has_ended & some(b, (ports[k][0] > 0 for k in counted))
        is_over = is_unequal | (has_ended & every(b, (ends[k] for k in counted)))

        def give_up() -> Term:
            self.visit[Visit.STATE], self.visit.header[Header.IS_UNEQUAL] = State.UNEQUAL, 1
            return flag(b, True)

        def let_go() -> None:
            for reader in self.readers:
                fifos.let_go(reader)

        def end() -> Term:
            done = is_unequal.either(give_up, self._close) if len(counted) > 1 else self._close()
            done.then(let_go)
            return done

        if not self.wiring.step.flusher:
            return is_over.either(end, lambda: flag(b, False))
        is_due = (is_over & ~is_unequal) | self.instance.holds(Instance.HAS_ENDED)
        is_due &= ~self.instance.holds(Instance.IS_FLUSHED)
        has_moved = is_due.either(self._flush, lambda: flag(b, False))
        is_over &= is_unequal | self.instance.holds(Instance.IS_FLUSHED)
        return has_moved | is_over.either(end, lambda: flag(b, False))

    def _flush(self) -> Term:
        """Says whether it has flushed any of its process's instances, or found that it need not."""
        visit, before = self.visit, self.instance[Instance.FLUSHED]
        for offset, edge in self.wiring.members[-1].sinks:
            fifos.room(visit.follow(offset), self.sink_buffers[edge], edge.is_inside)
        buffers = self.strips()
        flush = flushing(self.wiring, [x.type for x in buffers], self.precise)
        self.b.add(ir.Call, [visit.control, visit.at.operand, *buffers], callee=flush)
        is_flushed = self.instance.holds(Instance.IS_FLUSHED)
        fifos.note_blocked(visit, ~is_flushed)
        return is_flushed | (self.instance[Instance.FLUSHED] > before)

    def _close(self) -> Term:
        visit, members = self.visit, list(zip(self.wiring.members, self.kept_buffers, strict=True))
        tops = [pair for pair in members if isinstance(pair[0].member.op, graph.Top)]
        sinks = (visit.follow(offset) for own, _ in tops for offset, _ in own.sinks)
        has_room = every(self.b, (fifos.free_places(x) >= x[Fifo.BURST] for x in sinks))

        def close(number: int) -> None:
            own, kept = members[number]
            if isinstance(op := own.member.op, graph.Top):
                offset, bank = own.banks[0]
                heap = load_value(self.b, bank.type, kept, visit[offset].operand)
                filled, targets = visit[Visit.PASSED].at_most(op.count), []
                for offset, edge in own.sinks:
                    fifo = visit.follow(offset)
                    targets.append(
                        self._columns(fifo, edge, self.sink_buffers[edge], fifo[Fifo.END])
                    )
                    fifo[Fifo.END] = filled
                top.drain(op, heap, filled, targets)
            for offset, _ in own.sinks:
                visit.follow(offset)[Fifo.IS_CLOSED] = 1

        def close_all() -> None:
            for number, (own, _) in enumerate(members):
                is_alive = visit[own.fails_at].equals(NEVER) if self.precise else flag(self.b, True)
                is_alive.then(lambda k=number: close(k))  # type: ignore[misc]
            fifos.finish(visit)

        has_room.then(close_all)
        return has_room
