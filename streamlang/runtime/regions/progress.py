"""Reads a control block: what each step is waiting for, and so why a region has stopped."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from ...errors import Error
from ...ir import graph
from ...ir.graph import Operator
from ...plan.rates import edge_name, starved_loop, unequal_lengths
from ...regions.control import NEVER, Fifo, Instance, Reader, State, Turn, Visit
from ...regions.layout import Control, Edge, Layout, Wiring
from ...regions.region import Port
from ...regions.steps import function_of


class Wait(NamedTuple):
    edge: Edge
    is_for_room: bool = False


class Failure(NamedTuple):
    op: Operator  # to rank it by
    member: Operator  # whose records it is numbered in
    record: int
    error: Callable[[int], Error]  # given the record's number in the whole stream


class Progress:
    def __init__(self, layout: Layout, control: Control, has_moved: bool = False) -> None:
        """A call that `has_moved` may have been stopped by any FIFO that is over half full."""
        self.layout, self.words, self._has_moved = layout, control.data, has_moved

    def running(self) -> Iterator[Wiring]:
        return (x for x in self.layout.steps if self.words[x.at + Visit.STATE] == State.RUNNING)

    def passed(self) -> dict[Operator, int]:
        """The records that each member has taken."""
        return {
            own.member.op: self.words[wiring.at + Visit.PASSED]
            for wiring in self.layout.steps
            for own in wiring.members
        }

    def produced(self) -> dict[Operator, int]:
        sinks = (edge for wiring in self.layout.steps for _, edge in wiring.sinks)
        return {edge.op: self.words[edge.at + Fifo.END] for edge in sinks}

    def lacks_room(self, at: int) -> bool:
        words = self.words
        taken = words[at + Fifo.END] - words[at + Fifo.BASE]
        taken *= 2 if self._has_moved and at >= self.layout.first_inner else 1
        return bool(words[at + Fifo.CAPACITY] - taken < words[at + Fifo.BURST])

    def _waiting(self, wiring: Wiring) -> Iterator[tuple[Port, Edge, int]]:
        """The items at each port that the step needs for its next move."""
        words, at = self.words, wiring.at
        if wiring.step.join:
            offset, port, edge = wiring.ports[words[at + Visit.SIZE + Turn.CURRENT]]
            yield port, edge, words[edge.at + Fifo.END] - self._position(at + offset)
            return
        for _, port, edge in wiring.ports:
            if not wiring.step.is_fed_back(port):
                come = port.pattern.items(words[edge.at + Fifo.END], self._is_closed(edge))
                yield port, edge, come - words[at + Visit.PASSED]

    def _is_closed(self, edge: Edge) -> bool:
        return bool(self.words[edge.at + Fifo.IS_CLOSED])

    def _position(self, reader: int) -> int:
        position: int = self.words[self.words[reader + Reader.POSITION]]
        return position

    def _owes_flush(self, wiring: Wiring) -> bool:
        """Whether it has stopped reading, and has yet to give its last records."""
        at = wiring.at + wiring.members[-1].instance
        has_ended = wiring.step.flusher and self.words[at + Instance.HAS_ENDED]
        return bool(has_ended and not self.words[at + Instance.IS_FLUSHED])

    def wait_of(self, wiring: Wiring) -> Wait | None:
        empty = [edge for _, edge, items in self._waiting(wiring) if items <= 0]
        if not self._owes_flush(wiring) and (open := [x for x in empty if not self._is_closed(x)]):
            return Wait(max(open, key=lambda edge: edge.is_inside))
        full = (edge for _, edge in wiring.sinks if edge.columns and self.lacks_room(edge.at))
        is_idle = empty and not wiring.step.flusher
        return None if is_idle else next((Wait(edge, True) for edge in full), None)

    def _chain(self, start: Wiring, seen: set[Wiring]) -> tuple[dict[Wiring, Wait], Wiring | None]:
        """The waits from `start` on, and the step, one of those `seen`, that they lead to."""
        waits: dict[Wiring, Wait] = {}
        wiring: Wiring | None = start
        while wiring and wiring not in seen:
            seen.add(wiring)
            is_running = self.words[wiring.at + Visit.STATE] == State.RUNNING
            if not (is_running and (wait := self.wait_of(wiring))):
                return waits, None
            waits[wiring] = wait
            wiring = self.slowest_reader(wait.edge) if wait.is_for_room else wait.edge.writer
        return waits, wiring

    def slowest_reader(self, edge: Edge) -> Wiring | None:
        return min(edge.readers, key=lambda x: self._position(x[1]))[0] if edge.readers else None

    def deadlocks(self) -> Iterator[list[Wait]]:
        """The cycles of waits that more room in a FIFO would break."""
        seen: set[Wiring] = set()
        for start in self.running():
            waits, end = self._chain(start, seen)
            if end and end in waits:
                cycle = list(waits.values())[list(waits).index(end) :]
                if any(wait.is_for_room for wait in cycle):
                    yield cycle

    def awaited(self) -> set[int]:
        """The numbers of the inputs that the outputs are waiting for."""
        numbers, seen = {edge: k for k, edge in enumerate(self.layout.inputs)}, set[Wiring]()
        running = list(self.running())
        last = [x for x in running if any(not edge.is_inside for _, edge in x.sinks)]
        for starts in (last, running):
            steps = [step for start in starts for step in self._chain(start, seen)[0]]
            empty = (edge for step in steps for _, edge, items in self._waiting(step) if items <= 0)
            if found := {numbers[x] for x in empty if x in numbers and not self._is_closed(x)}:
                return found
        return set()

    def unequal(self) -> Iterator[Failure]:
        for wiring in self.layout.steps:
            if self.words[wiring.at + Visit.STATE] == State.UNEQUAL:
                self.words[wiring.at + Visit.STATE] = State.FAILED
                counted = [x for x in self._waiting(wiring) if not x[0].is_looped]
                closed = (x for x in counted if self._is_closed(x[1]))
                short = next(port for port, _, items in closed if items <= 0)
                longer = next(port for port, _, items in counted if items > 0)
                (first, zip), (second, _) = _paired(wiring, short), _paired(wiring, longer)
                passed = self.words[wiring.at + Visit.PASSED]
                names = edge_name(first, zip), edge_name(second, zip)
                yield Failure(
                    zip, wiring.members[0].member.op, passed, partial(unequal_lengths, zip, *names)
                )

    def starved(self) -> Error:
        """Only a feedback loop can wait for what no input and no room would give it."""
        meetings = [
            (len(wiring.ports) > 1, wiring.step.join, wiring, port)
            for wiring in self.running()
            for port, _, items in self._waiting(wiring)
            if port.is_looped and items <= 0
        ]
        _, join, wiring, port = max(meetings, key=lambda x: x[0])
        return starved_loop(edge_name(*((port.source, join) if join else _paired(wiring, port))))

    def fail(self, op: Operator, record: int) -> None:
        """From `record` on, neither `op` nor what follows it in its step is run."""
        wiring = next(x for x in self.layout.steps if any(y.op is op for y in x.step.members))
        dead = {op}
        for own in wiring.members:
            follows = any(port.source in dead for port in own.member.ports)
            if own.member.op is op or follows or wiring.step.is_recurrence:
                dead.add(own.member.op)
                at = wiring.at + own.fails_at
                self.words[at] = min(self.words[at], record)

    def give_up_the_starved(self) -> set[Operator]:
        """Stops the steps that a fault has cut off. Gives the members that will give no more."""
        words, dead = self.words, set[Operator]()
        for wiring in (*self.layout.steps, *self.layout.steps):  # a loop's end reaches its start
            at, ops = wiring.at, [own.member.op for own in wiring.members]
            if words[at + Visit.STATE] == State.RUNNING:
                passed, failing = (
                    words[at + Visit.PASSED],
                    () if wiring.step.join else wiring.members,
                )
                dead |= {x.member.op for x in failing if words[at + x.fails_at] <= passed}
                empty = (edge.op for _, edge, items in self._waiting(wiring) if items <= 0)
                is_cut_off = not (dead.isdisjoint(empty) or self._owes_flush(wiring))
                if dead.issuperset(ops) or is_cut_off:
                    words[at + Visit.STATE] = State.FAILED
                    for offset, _, _ in wiring.ports:
                        words[words[at + offset + Reader.POSITION]] = NEVER
            if words[at + Visit.STATE] == State.FAILED:
                dead.update(ops)
                dead -= {x.op for _, x in wiring.sinks if self._is_closed(x)}
            elif words[at + Visit.STATE] == State.FINISHED:
                dead |= {x.op for _, x in wiring.sinks if not self._is_closed(x)}
        return dead

    def could_precede(self, first: tuple[float, int], ranks: Mapping[Operator, int]) -> bool:
        """Whether a fault could still come ahead of the `first`: a record, and a rank."""
        for wiring in self.running():
            passed = self.words[wiring.at + Visit.PASSED]
            for own in () if wiring.step.join else wiring.members:
                zips = {zip for _, zip in own.member.paired.values()}
                ops = {own.member.op, *zips} if can_fault(own.member.op) else zips
                is_alive = passed < self.words[wiring.at + own.fails_at]
                if is_alive and any((passed, ranks[op]) < first for op in ops):
                    return True
        return False


def can_fault(op: Operator) -> bool:
    return function_of(op) is not None or isinstance(op, graph.Scatter)


def _paired(wiring: Wiring, port: Port) -> tuple[Operator, Operator]:
    """The edge into the zip that a port's records come to, perhaps by way of other members."""
    later: set[Operator] = set()
    for member in wiring.step.members:
        for own in member.ports:
            if own == port or own.source in later:
                if own in member.paired:
                    return member.paired[own]
                later.add(member.op)
    zips = (zip for member in wiring.step.members for _, zip in member.paired.values())
    return port.source, next(zips, wiring.step.members[0].op)
