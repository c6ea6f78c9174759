"""One run of a region: a series of calls, each of which goes on from where the last ended.

A call changes no array that it reads but for shelves, which a `Journal` can put back. So one that
stops can be made again: with more room, or with a budget that ends it just short of a fault. The
precise build then names the fault, and passes over the member that has it while the others go on.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...ir.graph import Operator
from ...ir.lane_statements import COMPRESS_SLACK
from ...ir.layout import columns_of
from ...plan.rates import edge_name, overgrown_queue
from ...regions.control import NEVER, Fifo, Header, Pool
from ...regions.layout import Control, Edge
from ..backend import Cancellation, Stopped
from ..columns import Column, NDArray, bytes_of, concatenate, from_leaves, leaves, shortened
from ..limits import require_memory
from .backlog import Backlog
from .code import NOTHING_YET, Launch, Outlet, RegionCode
from .journal import Journal
from .progress import Failure, Progress

# Plain integers index several times as quickly.
_BASE, _END, _IS_CLOSED, _CAPACITY, _BURST = map(
    int, (Fifo.BASE, Fifo.END, Fifo.IS_CLOSED, Fifo.CAPACITY, Fifo.BURST)
)
_BUDGET, _SWEEPS, _UNFINISHED = map(int, (Header.BUDGET, Header.SWEEPS, Header.UNFINISHED))
_IS_BLOCKED, _IS_UNEQUAL = int(Header.IS_BLOCKED), int(Header.IS_UNEQUAL)
_ELEMENTS, _HELD = int(Pool.ELEMENTS), int(Pool.HELD)

_SPARE = 64  # places in an output, for what was held
_HEADROOM = 1.125
_LARGEST_REMEMBERED = 1 << 20  # of a FIFO's capacities, for later runs to start with


class Outcome(NamedTuple):
    """What some calls have given."""

    outputs: Sequence[Column | None]
    control: Control
    faults: Sequence[Failure] = ()
    dead: frozenset[Operator] = frozenset()
    periods: int | None = None  # those that a piece has covered, unless it had only part of one


class RegionRun:
    def __init__(self, code: RegionCode, arrays: list[NDArray], queue_limit: int) -> None:
        self.code, self.arrays, self._queue_limit = code, arrays, queue_limit
        self.waiting = [Backlog(op.type) for op in code.region.inputs]
        self.closed = [False] * len(code.inputs)
        self.has_more = self.is_finished = False  # whether it can go on with what it has
        self.faults: list[Failure] = []
        self.dead: set[Operator] = set()  # the members that faults have stopped
        self._spare = [_SPARE] * len(code.outlets)
        self._budget, self._is_precise = NEVER, False
        self._bases: list[int] = []
        self._results: dict[Edge, Column] = {}
        self._journal = code.shelving and Journal(code.layout, code.shelving)
        self._reach = code.peek  # how far beyond a call's share of an input it may look

    @property
    def progress(self) -> Progress:
        return Progress(self.code.layout, self.arrays[0])

    def feed(self, number: int, records: Column, is_borrowed: bool = False) -> None:
        backlog, region = self.waiting[number], self.code.region
        held = backlog.records
        if held is not None and bytes_of(held) > self._queue_limit:
            source = region.inputs[number]
            raise overgrown_queue(edge_name(source, region.readers[source]), self._queue_limit)
        backlog.add(records, is_borrowed)

    def to_the_end(self, launch: Launch, ranks: Mapping[Operator, int]) -> list[Column | None]:
        """All that comes of the records that it has. Of several faults, it raises the first."""
        outputs = self.advance(launch)
        if self.has_more or self.faults:
            parts = [outputs]
            while self.has_more and not self._knows_first_fault(ranks):
                parts.append(self.advance(launch))
            if self.faults:
                first = min(self.faults, key=lambda x: (x.record, ranks[x.op]))
                raise first.error(first.record)
            outputs = self.joined(parts)
        if not self.is_finished and all(self.closed):
            raise self.progress.starved()
        return outputs

    def _knows_first_fault(self, ranks: Mapping[Operator, int]) -> bool:
        first = min(((x.record, ranks[x.op]) for x in self.faults), default=None)
        return first is not None and not self.progress.could_precede(first, ranks)

    def advance(self, launch: Launch, most: int = NEVER) -> list[Column | None]:
        """One call, which takes and gives about `most` records at most for each stream.

        It gives each output's new records. A fixed result is None until it is final.
        """
        while True:
            is_cut = self._prepare(most)
            try:
                self.arrays = launch(self._on_host, self.arrays, self._is_precise)
                break
            except Stopped as stop:
                self._recover(stop)
        code, arrays = self.code, self.arrays
        if code.shelving:
            code.shelving.require_within(arrays[0], self._queue_limit)
            code.learn_shelves(arrays[0])
        words = arrays[0][: code.first_inner].tolist()
        for backlog, (at, _), base in zip(self.waiting, code.inputs, self._bases, strict=True):
            backlog.drop(words[at + _BASE] - base)
        for number, _, at in code.pools:
            arrays[number] = arrays[number + 1][: words[at + _HELD]]
        for outlet in code.outlets:
            count = words[outlet.at + _END] - words[outlet.at + _BASE]
            if outlet.is_open:
                self._learn(outlet, words)
            for number, _ in outlet.columns:
                arrays[number] = shortened(arrays[number], count)
        self.is_finished = not words[_UNFINISHED]
        self.has_more = not self.is_finished and (is_cut or words[_SWEEPS] >= self._budget)
        if is_cut and not words[_SWEEPS]:
            self._reach = 2 * self._reach + most
        if words[_IS_BLOCKED] and not self.is_finished:
            self.has_more |= self._make_room(most, bool(words[_SWEEPS]))
        if words[_IS_UNEQUAL] or self._budget != NEVER:
            self._after_trouble()
        return [self._take(edge, words) for edge in code.layout.outputs]

    def _on_host(
        self, arrays: list[NDArray], precise: bool, cancellation: Cancellation
    ) -> list[NDArray]:
        code = self.code
        if code.shelving and code.remote:  # whose calls the journal does not see
            arrays = [x.copy() if k in code.shelving.columns else x for k, x in enumerate(arrays)]
        elif self._journal:
            return self._journal.call(code.host, arrays, precise, cancellation)
        return code.host(arrays, precise, cancellation)

    def _prepare(self, most: int) -> bool:
        """Says whether any records are kept back."""
        code, arrays, longest, is_cut = self.code, self.arrays, 0, False
        words = arrays[0].data
        words[_BUDGET] = self._budget
        for k, (at, first) in enumerate(code.inputs):
            column, is_whole = self.waiting[k].records, True
            if column is None:
                column = code.no_records[k]
            elif most != NEVER and len(column) > most + self._reach:
                column, is_whole, is_cut = column[: most + self._reach], False, True
            words[at + _CAPACITY], words[at + _IS_CLOSED] = len(column), self.closed[k] and is_whole
            longest = max(longest, len(column))
            if isinstance(column, np.ndarray):
                arrays[first] = np.ascontiguousarray(column)
            else:
                for number, leaf in enumerate(leaves(column), first):
                    arrays[number] = np.ascontiguousarray(leaf)
        for outlet, spare in zip(code.outlets, self._spare, strict=True):
            expected = min(outlet.guess(longest), most)
            room = words[outlet.at + _CAPACITY] = expected + spare + words[outlet.at + _BURST]
            for number, dtype in outlet.columns:
                arrays[number] = np.empty(room + COMPRESS_SLACK, dtype)
        for number, dtype, at in code.pools:
            arrays[number + 1] = np.empty(words[at + _ELEMENTS], dtype)
        self._bases = [words[at + _BASE] for at, _ in code.inputs]
        return is_cut

    def _learn(self, outlet: Outlet, words: list[int]) -> None:
        """From the whole run so far, so that a burst at its start is not taken for the rule."""
        taken = max(words[at + _BASE] for at, _ in self.code.inputs)
        gain = max(outlet.least_gain, _HEADROOM * words[outlet.at + _END] / max(taken, _SPARE))
        if not outlet.gain / 2 < gain <= outlet.gain:
            outlet.gain, self.code.lessons = gain, self.code.lessons + 1

    def _take(self, edge: Edge, words: list[int]) -> Column | None:
        op, arrays = edge.op, self.arrays
        if not edge.columns:
            return self.code.state_of(op, arrays) if words[edge.at + _IS_CLOSED] else None
        first, stop = self.code.spans[edge]
        column = from_leaves(op.type, iter(arrays[first:stop]))
        arrays[first:stop] = [NOTHING_YET] * (stop - first)
        if op.is_stream:
            return column
        return self._results.setdefault(edge, column) if words[edge.at + _IS_CLOSED] else None

    def is_closed(self, edge: Edge) -> bool:
        return bool(self.arrays[0][edge.at + _IS_CLOSED])

    def _recover(self, stop: Stopped) -> None:
        control, layout, shelving = stop.control, self.code.layout, self.code.shelving
        if (short := int(control[Header.SHORT])) and shelving and short in shelving.places:
            shelving.enlarge(self.arrays, control, self._queue_limit)
        elif short:
            wanted = int(control[short + _END] - control[short + _BASE])
            self._enlarge(short, wanted, int(control[Header.BURST]))
        elif stop.error:
            op, record = layout.members[control[Header.MEMBER]].op, int(control[Header.RECORD])
            self.faults.append(Failure(op, op, record, stop.error._moved))
            self.progress.fail(op, record)
        elif sweeps := int(control[Header.SWEEPS]):
            self._budget = sweeps
        else:
            self._budget, self._is_precise = 1, True

    def _after_trouble(self) -> None:
        """With no fault after all, the lanes lacked scratch or have not got to it yet."""
        progress, was_dead = self.progress, len(self.dead)
        self.faults += progress.unequal()
        if self.faults:
            self.dead = progress.give_up_the_starved()
            self.has_more |= len(self.dead) > was_dead
            self._budget, self._is_precise = min(2 * self._budget, 64), True
        else:
            self._budget, self._is_precise = NEVER, False

    def _enlarge(self, at: int, wanted: int, yielded: int) -> None:
        """One record has yielded more than there was room for, or has an array too long for it."""
        control = self.arrays[0]
        burst = int(control[at + _BURST])
        require_memory(8 * max(burst, wanted, yielded))
        if not burst:
            (number,) = (k for k, outlet in enumerate(self.code.outlets) if outlet.at == at)
            self._spare[number] = 4 * wanted
        else:
            burst = max(4 * burst, yielded)
            self._resize(at, max(int(control[at + _CAPACITY]), 4 * burst), burst)

    def _resize(self, at: int, capacity: int, burst: int) -> None:
        def resized(control: Control) -> Control:
            control[at + _CAPACITY], control[at + _BURST] = capacity, burst
            code.layout.place_columns(control)
            return control

        code = self.code
        resized(self.arrays[0])
        if capacity <= _LARGEST_REMEMBERED:
            code.arrays[0], code.lessons = resized(code.arrays[0].copy()), code.lessons + 1

    def _make_room(self, most: int, has_moved: bool) -> bool:
        """Whether more room would let it go on. A FIFO grows only to break a deadlock."""
        control, outlets = self.arrays[0], self.code.outlets
        progress = Progress(self.code.layout, control, has_moved)
        if full := [k for k, x in enumerate(outlets) if progress.lacks_room(x.at)]:
            for k in full:
                self._spare[k] = max(
                    self._spare[k], min(2 * int(control[outlets[k].at + _CAPACITY]), most)
                )
            return True
        cycles = list(progress.deadlocks())
        for cycle in cycles:
            edges = (wait.edge for wait in cycle if wait.is_for_room)
            edge = min(edges, key=lambda x: control[x.at + _CAPACITY])
            capacity, reader = int(control[edge.at + _CAPACITY]), progress.slowest_reader(edge)
            size = capacity * sum(column.scalar.size for column in columns_of(edge.op.type))
            if reader and size > self._queue_limit and not all(self.closed):
                name = edge_name(edge.op, reader.step.members[0].op)
                raise overgrown_queue(name, self._queue_limit)
            require_memory(2 * size)
            self._resize(edge.at, 2 * capacity, int(control[edge.at + _BURST]))
        return has_moved or bool(cycles)  # to pack the FIFOs between calls may be room enough

    def joined(self, parts: list[list[Column | None]]) -> list[Column | None]:
        """Several calls' outputs as one's."""
        return [
            concatenate([x for x in own if x is not None]) if op.is_stream else own[-1]
            for op, own in zip(self.code.region.outputs, zip(*parts, strict=True), strict=True)
        ]
