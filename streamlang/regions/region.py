"""A region of the graph, and the members that it comes down to.

Windows, blocks, branches, delays and zips do no work: they are *views*, which only say how a member
reads its streams. A view's records are stored only where something else needs them side by side.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..ir import graph
from ..ir.graph import Operator

# These read a FIFO of their own, which starts with some records in it.
LINES = graph.Delay | graph.Prepend
VIEWS = graph.Framing | graph.Branch | graph.Zip | LINES
_LONG_TURN = 32


@dataclass(frozen=True, eq=False, repr=False)
class Region:
    """Its `operators` come after those that they read. A loop's come together, feedback last."""

    operators: tuple[Operator, ...]
    outputs: tuple[Operator, ...]
    loops: Mapping[Operator, frozenset[Operator]]

    def __repr__(self) -> str:
        names = [repr(op) for op in self.kernels or self.operators]
        return ", ".join(names) if len(names) <= 4 else f"{names[0]}, ..., {names[-1]}"

    @cached_property
    def kernels(self) -> list[Operator]:
        return [op for op in self.operators if isinstance(op, graph.KernelOperator)]

    @cached_property
    def members(self) -> "Members":
        return Members(self)

    @cached_property
    def inputs(self) -> list[Operator]:
        return [op for op in self.readers if op.is_stream]

    @cached_property
    def sources(self) -> list[Operator]:
        """What it hears from as it runs. Its constants are part of it."""
        return [op for op in self.readers if not isinstance(op, graph.Constant)]

    @cached_property
    def readers(self) -> dict[Operator, Operator]:
        """For all that it reads from outside, the first of its operators that does."""
        own, found = set(self.operators), dict[Operator, Operator]()
        for op in self.operators:
            found |= {x: op for x in op.sources if x not in own and x not in found}
        return found


class Line(graph.Feedback):
    """The member that fills the FIFO of one of the `LINES`."""

    lengthens: bool  # or are its last records never read


class Pattern(NamedTuple):
    """Where a reader's items start in a stream: `width` of each `period` records, from `offset`.

    An item can be had once `peek` records from its start on have come. If it `keeps_rest`, what is
    left when the stream ends is one more.
    """

    period: int = 1
    width: int = 1
    offset: int = 0
    peek: int = 1
    keeps_rest: bool = False

    @property
    def is_by_turns(self) -> bool:
        """Whether its turns are long enough to be taken one at a time, as plain strips."""
        return _LONG_TURN <= self.width < self.period

    @property
    def is_strided(self) -> bool:
        return self.width < self.period and not self.is_by_turns

    def items(self, records: int, is_closed: bool) -> int:
        if self.keeps_rest and is_closed:
            return -(-records // self.period)
        periods, rest = divmod(max(records - self.peek + 1, 0), self.period)
        return periods * self.width + min(max(rest - self.offset, 0), self.width)


PLAIN = Pattern()


class Port(NamedTuple):
    source: Operator  # a member's operator, or an input of the region
    pattern: Pattern = PLAIN
    window: int = 0  # the length of the array that an item is, if it is one
    is_looped: bool = False  # whether it comes round the reader's own feedback loop
    varies: bool = False  # as a `Framing` does

    @property
    def is_plain(self) -> bool:
        return self.pattern == PLAIN and not self.window


@dataclass(eq=False)
class Member:
    """An operator that stores what it gives. Its `ports` give the parts of its arguments in turn.

    The member of a view only copies. That of a feedback stream copies behind the initial records.
    """

    op: Operator
    ports: list[Port]
    loop: frozenset[Operator] | None
    # For the ports that are read in step with others: the stream, and the operator that pairs it.
    paired: dict[Port, tuple[Operator, Operator]]


class Members:
    """`all` are in the region's order. `outputs` says whose records each of the region's is."""

    def __init__(self, region: Region) -> None:
        self._region, self._inside = region, set(region.operators)
        self._stored: dict[Operator, Operator] = {}
        self._lines: dict[Operator, Operator] = {}
        self._outside = set(region.inputs)
        self.all: list[Member] = []
        for op in region.operators:
            if isinstance(op, LINES):
                line = Line(op.type, op.position, (), op.fixed, delay=op.delay, name=repr(op))
                lengthens = isinstance(op, graph.Prepend)
                self._lines[op] = self._add(line.but(source=op.inputs[0], lengthens=lengthens))
            elif not isinstance(op, VIEWS):
                self._add(op)
        read = {port.source for member in self.all for port in member.ports}
        self.outputs = [self._output(op, op in read) for op in region.outputs]
        # What a loop needs from outside goes ahead of all its members.
        self.all = _loops_together(self.all)

    def _output(self, op: Operator, is_read: bool) -> Operator:
        """A join writes to one place only, and a line lies inside."""
        is_copied = isinstance(op, graph.Prepend) or (isinstance(op, graph.Join) and is_read)
        return self._copy(op) if is_copied else self._store(op)

    def _add(self, op: Operator, reads: Operator | None = None) -> Operator:
        member = Member(op, [], self._region.loops.get(op), {})
        if isinstance(op, graph.Join):
            member.ports = [self._port(self._store(x, inside=True), op, x) for x in op.inputs]
        elif reads:
            self._read(member, reads, reads)
        else:
            for source in (x for x in op.sources if x.is_stream):
                pair = (source, op) if isinstance(op, graph.Scatter) else None
                self._read(member, source, op, pair)
        self.all.append(member)
        return op

    def _copy(self, op: Operator) -> Operator:
        return self._add(Operator(op.type, op.position, name=repr(op)), reads=op)

    def _store(self, op: Operator, inside: bool = False) -> Operator:
        """An operator with the records of `op` side by side, perhaps `inside` the region."""
        is_view = op in self._inside and isinstance(op, VIEWS)
        if is_view and isinstance(op, graph.Prepend):
            return self._lines[op]
        if not is_view and not (inside and op in self._outside):
            return op
        if op not in self._stored:
            self._stored[op] = self._add(op, reads=op) if is_view else self._copy(op)
        return self._stored[op]

    def _port(self, stored: Operator, reader: Operator, source: Operator) -> Port:
        return Port(stored, is_looped=source in self._region.loops.get(reader, ()))

    def _read(
        self,
        member: Member,
        op: Operator,
        reader: Operator,
        pair: tuple[Operator, Operator] | None = None,
    ) -> None:
        if op not in self._inside or not isinstance(op, VIEWS):
            port = self._port(op, reader, op)
        elif isinstance(op, graph.Zip):
            for source in op.inputs:
                self._read(member, source, op, (source, op))
            return
        elif isinstance(op, graph.Delay):
            port = Port(self._lines[op], Pattern(peek=op.delay + 1))
        elif isinstance(op, graph.Prepend):
            port = Port(self._lines[op])
        else:
            port = self._port(self._store(op.inputs[0]), op, op.inputs[0])
            port = port._replace(pattern=pattern_of(op))
            if isinstance(op, graph.Framing):
                port = port._replace(window=op.size, varies=op.varies)
        member.ports.append(port)
        if pair:
            member.paired.setdefault(port, pair)


def pattern_of(op: Operator) -> Pattern:
    if isinstance(op, graph.Framing):
        return Pattern(
            op.step, peek=op.size, keeps_rest=isinstance(op, graph.Blocks) and op.size > 1
        )
    if isinstance(op, graph.Branch):
        return Pattern(sum(op.weights), op.weights[op.number], sum(op.weights[: op.number]))
    return PLAIN


def _loops_together(members: list[Member]) -> list[Member]:
    last = {member.loop: k for k, member in enumerate(members) if member.loop}
    place = {member: last[member.loop] if member.loop else k for k, member in enumerate(members)}
    return sorted(members, key=place.__getitem__)
