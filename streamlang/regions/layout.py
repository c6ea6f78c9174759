"""Lays a region out in memory: its function's parameters, its FIFOs and its control block.

The schedule is data. So like steps share their code however many there are, a call's cost in
Python does not depend on their number, and a FIFO can grow without compiling anything.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..ir import graph
from ..ir.graph import Operator
from ..ir.layout import columns_of, cursors_of
from ..ir.printer import digest
from ..ir.types import I64, MAX_LANES, U64, Array, Scalar, Type, holds_arrays, tuple_of
from .control import NEVER, Fifo, Header, Instance, Pool, Reader, Shelf, Turn, Visit
from .instances import instance_words
from .key_table import hash_seed
from .known import shapes_of
from .region import Line, Member, Port, Region
from .shelves import key_type, shelves_of
from .steps import MOST_SHUFFLED, Jam, Step, function_of, most_yields, only_flushes, schedule

Control: TypeAlias = np.ndarray[Any, np.dtype[np.int64]]
# A buffer: the function's parameter of that number, or the pool of that type.
Place: TypeAlias = int | Scalar

_FIRST_BURST = 64
_LONGEST_FLUSH = 1 << 16  # for which room is made before it is seen to be needed
_WIDEST_RATIO = 1e12  # of rates
_MOST_SIZES = 4  # of the windows and constants for which one kernel is compiled apart
_FIRST_PEEK = 1 << 16  # room for a longer window is made when there are records to fill it
_MOST_STRETCH = 16  # of the strips, so that a region's slowest steps still fill the lanes


class Role(Enum):
    """What a region's function does with one of its parameters, which are all arrays."""

    READ = auto()
    UPDATE = auto()
    OVERWRITE = auto()  # as UPDATE, but unread, so a call that is made again needs no fresh copy
    WRITE = auto()
    KEEP = auto()  # a shelf's column, which is updated where it is


@dataclass(eq=False)
class Edge:
    """A FIFO. An input or an output lies in parameters, and any other in the pools.

    Its `op` is a member's, which may be a copy that the graph does not have.
    """

    op: Operator
    columns: list[Place]
    at: int
    is_inside: bool
    writer: "Wiring | None" = None
    readers: list[tuple["Wiring", int]] = field(default_factory=list)  # and each one's `Reader`
    ports: list[Port] = field(default_factory=list)
    rate: float = 1  # records for each one of the longest input, taking the most yields
    is_open: bool = False  # whether there may be more than that


@dataclass(eq=False)
class Bank:
    """Values of one type, stacked so that steps can pick theirs by number.

    They are fixed values or, where the bank is not only read, the states of these operators.
    """

    type: Type
    role: Role
    columns: list[int]
    operators: list[Operator] = field(default_factory=list)


class Shelved(NamedTuple):
    """A shelf of a process: its record in the control block, and its columns' parameters."""

    op: graph.Stepping
    at: int
    columns: list[int]


class MemberWiring(NamedTuple):
    """A member's words, by their offsets in its step's visit. A state is the first of `banks`."""

    member: Member
    fails_at: int  # the first record that it is not to be given. Its number is the next word
    sinks: list[tuple[int, Edge]]
    banks: list[tuple[int, Bank]]
    instance: int = 0  # of a process
    shelves: Sequence[Shelved] = ()

    @property
    def kept(self) -> list[int]:
        """The parameters of its banks and its shelves."""
        banked = [column for _, bank in self.banks for column in bank.columns]
        return banked + [column for shelf in self.shelves for column in shelf.columns]


@dataclass(eq=False)
class Wiring:
    """A step's visit."""

    step: Step
    at: int
    is_generic: bool  # whether its code takes the sizes of windows and constants as it runs
    ports: list[tuple[int, Port, Edge]] = field(default_factory=list)
    members: list[MemberWiring] = field(default_factory=list)

    @property
    def sinks(self) -> list[tuple[int, Edge]]:
        return [sink for member in self.members for sink in member.sinks]

    @property
    def buffers(self) -> list[Place]:
        """The arguments of the function that fires it."""
        found = [x for _, _, edge in (() if self.step.join else self.ports) for x in edge.columns]
        for member in self.members:
            found += [x for _, edge in member.sinks for x in edge.columns]
            found += member.kept
        if self.step.join:
            found += self.ports[0][2].columns
        return found

    def is_sized_later(self, port: Port) -> bool:
        """Whether the size of a port's window is its reader's `OFFSET`."""
        return self.is_generic and bool(port.window) and port.pattern.period == 1

    @property
    def short_round(self) -> tuple[int, ...]:
        """A join's weights, if they are few enough to have code of their own."""
        join = self.step.join
        return join.weights if join and sum(join.weights) <= MOST_SHUFFLED else ()

    @cached_property
    def shape(self) -> tuple[object, ...]:
        """Equal for steps that one function can fire."""
        step = self.step
        if step.join:
            return (
                step.join.type,
                self.sinks[0][1].is_inside,
                bool(step.loop),
                self.short_round,
                step.shuffles,
            )
        numbers = {member.op: k for k, member in enumerate(step.members)}

        def port_shape(port: Port, edge: Edge) -> object:
            sizes = self.is_sized_later(port) or (port.pattern._replace(offset=0), port.window)
            form = sizes, port.is_looped, edge.is_inside
            return form, edge.op.type, step.is_fed_back(port) and numbers[port.source]

        def member_shape(own: MemberWiring) -> object:
            op, function = own.member.op, function_of(own.member.op)
            does: object = function and digest(function)
            if isinstance(op, graph.Stepping):
                does = digest(op.process.whole), op.is_keyed and key_type(op)
            does = op.position if isinstance(op, graph.Scatter) else does
            reads = [
                numbers[x.source] if step.is_own(x) else ~step.ports.index(x)
                for x in own.member.ports
            ]
            sizes = (
                state_type(op),
                getattr(op, "count", 0),
                op.delay if step.is_recurrence and isinstance(op, graph.Feedback) else 0,
            )
            sinks = [edge.is_inside for _, edge in own.sinks]
            shapes = map(shapes_of, op.fixed if function and not self.is_generic else ())
            return (*shapes,), type(op).__name__, op.is_stream, does, sizes, (*reads,), (*sinks,)

        ports = (port_shape(port, edge) for _, port, edge in self.ports)
        how = self.is_generic, step.on_lanes, step.shuffles, step.is_recurrence and step.needs_order
        return *how, (*ports,), (*map(member_shape, self.members),)


class Site(NamedTuple):
    """A call that fires one step, or those of a jam and then any join that it has."""

    steps: tuple[Wiring, ...]
    buffers: tuple[Place, ...]

    @property
    def shape(self) -> tuple[object, ...]:
        return tuple(wiring.shape for wiring in self.steps)


def state_type(op: Operator) -> Type:
    """A top's is a heap of ranks, inverted numbers, keys and records. Zeros rank lowest."""
    if isinstance(op, graph.Top):
        return Array(tuple_of(U64, U64, op.inputs[1].type, op.type), 1)
    return op.type


class Layout:
    def __init__(self, region: Region, strip: int, shuffles: bool) -> None:
        """A step takes about `strip` records at a time. `shuffles` is as for a `Step`."""
        self.region, members = region, region.members
        self.members, visits = members.all, schedule(members, shuffles)
        steps = [x for x in visits if isinstance(x, Step)]
        self.parameters: list[tuple[Scalar, Role]] = [(I64, Role.UPDATE)]
        read = dict.fromkeys(port.source for step in steps for port in step.ports)
        inner = [x.op for x in self.members if x.op in read]
        scalars = dict.fromkeys(column.scalar for op in inner for column in columns_of(op.type))
        self._words = [0] * Header.SIZE
        self.pools = {scalar: self._take(Pool.SIZE) for scalar in scalars}

        self.outputs = [self._output(op) for op in members.outputs]
        self.inputs = [self._edge(op, self._declare(op.type, Role.READ)) for op in region.inputs]
        self.inner = [self._edge(op, None) for op in inner]
        self._words[Header.FIFOS_END] = len(self._words)
        self._banks: dict[object, Bank] = {}
        self._numbers: dict[tuple[Bank, Operator], int] = {}
        self._member_numbers = {member: k for k, member in enumerate(self.members)}
        self._edges = {edge.op: edge for edge in (*self.inputs, *self.inner)}
        self._sinks: dict[Operator, list[Edge]] = defaultdict(list)
        for edge in (*self.inner, *self.outputs):
            self._sinks[edge.op].append(edge)
        generic = _of_many_sizes(steps)
        self.steps = [self._wire(step, step in generic) for step in steps]
        self.sites = self._link(visits)
        self.banks = list(self._banks.values())
        self.shelves = [x for wiring in self.steps for own in wiring.members for x in own.shelves]
        self.held = len(self.parameters)  # then for each pool, what is held before and after
        self.parameters += [(x, role) for x in self.pools for role in (Role.READ, Role.WRITE)]
        self._add_tables()
        self._size(strip)
        self.control: Control = np.array(self._words, np.int64)
        self.place_columns(self.control)

    @property
    def identity(self) -> tuple[object, ...]:
        """All that its function depends on."""
        externals = [(edge.at, edge.op.type) for edge in (*self.outputs, *self.inputs)]
        sites = [(site.shape, site.buffers) for site in self.sites]
        return (*self.parameters,), (*externals,), (*sites,), self.first_inner

    @property
    def first_inner(self) -> int:
        """Python reads the control block only up to here, unless something is amiss."""
        return self.inputs[-1].at + Fifo.SIZE

    def _take(self, words: int) -> int:
        self._words += [0] * words
        return len(self._words) - words

    def _declare(self, type: Type, role: Role) -> list[int]:
        first = len(self.parameters)
        self.parameters += [(column.scalar, role) for column in columns_of(type)]
        return list(range(first, len(self.parameters)))

    def _edge(self, op: Operator, parameters: list[int] | None) -> Edge:
        pools = [column.scalar for column in columns_of(op.type)]
        columns: list[Place] = [*(pools if parameters is None else parameters)]
        return Edge(op, columns, self._take(Fifo.SIZE), parameters is None)

    def _output(self, op: Operator) -> Edge:
        """That of a last state has no columns: it is only closed, once the state is final."""
        if not (op.is_stream or isinstance(op, graph.Apply)):
            return self._edge(op, [])
        edge = self._edge(op, self._declare(op.type, Role.WRITE))
        self._take(Fifo.SIZE * max(cursors_of(op.type), default=0))
        return edge

    def _bank(self, op: Operator, role: Role) -> tuple[Bank, int]:
        """Only what is known at compile time is stacked, so that no call pays for that."""
        type = op.type if role is Role.READ else state_type(op)
        first = op if role is Role.READ else next(iter(op.fixed), None)
        is_stacked = isinstance(first, graph.Constant)
        is_stacked &= role is Role.READ or not holds_arrays(type)
        if (key := (type if is_stacked else op, role)) not in self._banks:
            self._banks[key] = Bank(type, role, self._declare(type, role))
        bank = self._banks[key]
        if (bank, op) not in self._numbers:
            self._numbers[bank, op] = len(bank.operators)
            bank.operators.append(op)
        return bank, self._numbers[bank, op]

    def _wire(self, step: Step, is_generic: bool) -> Wiring:
        wiring, words = Wiring(step, self._take(Visit.SIZE), is_generic), self._words

        def put(*values: int) -> int:
            words.extend(values)
            return len(words) - len(values) - wiring.at

        def sinks(member: Member) -> list[tuple[int, Edge]]:
            for edge in self._sinks[member.op]:
                edge.writer = wiring
            return [(put(edge.at), edge) for edge in self._sinks[member.op]]

        words[wiring.at + Visit.LIMIT] = NEVER
        if step.join:
            wiring.members.append(MemberWiring(step.members[0], 0, sinks(step.members[0]), []))
            put(len(step.ports), *[0] * (Turn.SIZE - 2))
        for k, port in enumerate(step.ports):
            edge = self._edges[port.source]
            number = port.window if wiring.is_sized_later(port) else port.pattern.offset
            offset = put(edge.at, 0, step.join.weights[k] if step.join else number)
            wiring.ports.append((offset, port, edge))
            edge.readers.append((wiring, wiring.at + offset))
            edge.ports.append(port)
        for member in () if step.join else step.members:
            op, uses = member.op, []
            if isinstance(op, graph.Scan | graph.Top | graph.Scatter):
                role = Role.OVERWRITE if isinstance(op, graph.Scatter) else Role.UPDATE
                uses.append(self._bank(op, role))
            if function_of(op):
                uses += [self._bank(x, Role.READ) for x in op.fixed[len(uses) :]]
            fails_at = put(NEVER, self._member_numbers[member])
            own = sinks(member), [(put(number), bank) for bank, number in uses]
            wiring.members.append(MemberWiring(member, fails_at, *own))
            if isinstance(op, graph.Stepping):
                at, shelves = self._instance(op)
                wiring.members[-1] = MemberWiring(member, fails_at, *own, at - wiring.at, shelves)
        return wiring

    def _instance(self, op: graph.Stepping) -> tuple[int, list[Shelved]]:
        at, shelves = self._take(instance_words(op)), []
        self._words[at + Instance.SEED] = hash_seed() if op.is_keyed else 0
        for plan in shelves_of(op):
            columns = self._declare(tuple_of(*plan.columns), Role.KEEP)
            shelves.append(Shelved(op, self._take(Shelf.SIZE), columns))
            self._words[shelves[-1].at + Shelf.CAPACITY] = plan.capacity
        return at, shelves

    def _link(self, visits: list[Step | Jam]) -> list[Site]:
        """A jam that moves is not followed by its steps, and a loop that moves goes round again."""
        words, wiring_of = self._words, {wiring.step: wiring for wiring in self.steps}
        sites: dict[object, tuple[int, Site]] = {}
        places = []
        for visit in visits:
            own = [
                wiring_of[step]
                for step in filter(
                    None, (*visit.steps, visit.join) if isinstance(visit, Jam) else [visit]
                )
            ]
            places.append(at := self._take(Visit.SIZE) if isinstance(visit, Jam) else own[0].at)
            words += [wiring.at for wiring in own if isinstance(visit, Jam)]
            site = Site(tuple(own), tuple(x for wiring in own for x in wiring.buffers))
            key = site.shape, site.buffers
            words[at + Visit.SITE] = sites.setdefault(key, (len(sites), site))[0]
        places.append(0)
        firsts: dict[object, int] = {}
        for k, (visit, following) in enumerate(zip(visits, [*visits[1:], None], strict=True)):
            at, after_move = places[k], places[k + 1]
            if isinstance(visit, Jam):
                after_move = places[k + 1 + len(visit.steps)]
            elif visit.loop and not (visit.is_recurrence and visit.needs_order):
                firsts.setdefault(visit.loop, at)
                if not isinstance(following, Step) or following.loop is not visit.loop:
                    after_move = firsts[visit.loop]
            elif visit.is_by_turns:
                after_move = at
            words[at + Visit.NEXT], words[at + Visit.AFTER_MOVE] = places[k + 1], after_move
        words[Header.FIRST_VISIT], words[Header.UNFINISHED] = places[0], len(self.steps)
        words[Header.BUDGET] = NEVER
        return [site for _, site in sites.values()]

    def _add_tables(self) -> None:
        words = self._words
        for edge in (*self.inputs, *self.inner):
            words[edge.at + Fifo.READERS] = len(words)
            for _, reader in edge.readers:
                words[reader + Reader.POSITION] = self._take(1)
            words[edge.at + Fifo.READERS_END] = len(words)
            if edge.is_inside and isinstance(edge.op, graph.Feedback):
                words[edge.at + Fifo.END] = edge.op.delay
        tables: dict[Place, list[tuple[int, int]]] = defaultdict(list)
        for edge in self.inner:
            words[edge.at + Fifo.STARTS] = first = self._take(len(edge.columns))
            for pointer, pool in enumerate(edge.columns, first):
                tables[pool].append((edge.at, pointer))
        for scalar, at in self.pools.items():
            words[at + Pool.COLUMNS] = len(words)
            for fifo, pointer in tables[scalar]:
                words[pointer] = len(words) + 1
                words += [fifo, 0]
            words[at + Pool.COLUMNS_END] = len(words)

    def _size(self, strip: int) -> None:
        """The steady-state schedule: each step's strip is in proportion to its rate."""
        words, rates, base = self._words, {}, strip
        for wiring in self.steps:
            known = [x for x in wiring.ports if not x[1].is_looped] or wiring.ports
            items = [e.rate * port.pattern.width / port.pattern.period for _, port, e in known]
            rate = sum(items) if wiring.step.join else min(items)
            rates[wiring] = rate and min(max(rate, 1 / _WIDEST_RATIO), _WIDEST_RATIO)
            is_open = any(edge.is_open for _, _, edge in known)
            is_open |= bool(wiring.step.loop) and not wiring.step.is_recurrence
            for _, edge in wiring.sinks:
                waits = isinstance(edge.op, graph.Top) or only_flushes(edge.op)
                edge.rate = 0 if waits else rates[wiring] * (most_yields(edge.op) or 1)
                edge.is_open = is_open or not most_yields(edge.op) or _gives_extra(edge.op)
        fastest = max(*rates.values(), *(edge.rate for edge in self.inner), 1 / _WIDEST_RATIO)
        slowest = min((rate for rate in rates.values() if rate), default=1)
        strip *= min(max(int(fastest / slowest) // _MOST_STRETCH, 1), _MOST_STRETCH)
        if len(self.steps) == 1 and not self.inner:  # nothing has to stay in the cache
            strip *= _MOST_STRETCH
        for wiring, rate in rates.items():
            natural = max(1, math.ceil(strip * (rate / fastest or 1)))
            if not any(edge.is_inside for _, _, edge in wiring.ports):
                # What it skips over must stay in the cache too, for the steps that share it.
                apart = max(
                    port.pattern.period // port.pattern.width for _, port, _ in wiring.ports
                )
                natural = max(min(natural, _MOST_STRETCH * base // apart), MAX_LANES)
            own = words[wiring.at + Visit.STRIP] = natural + -natural % MAX_LANES
            fills_lanes = wiring.step.on_lanes and not (wiring.step.loop or wiring.step.is_by_turns)
            least = min(MAX_LANES, 1 << natural.bit_length() - 1) if fills_lanes else 1
            words[wiring.at + Visit.LEAST] = least
            for _, edge in wiring.sinks:
                most = most_yields(edge.op)
                burst = getattr(edge.op, "count", most or _FIRST_BURST)
                if isinstance(edge.op, graph.Stepping):
                    last = edge.op.process.flush_gives
                    burst = max(burst, int(last) if last <= _LONGEST_FLUSH else _FIRST_BURST)
                peek = max((port.pattern.peek for port in edge.ports), default=0)
                held = min(peek, _FIRST_PEEK) + words[edge.at + Fifo.END]
                words[edge.at + Fifo.CAPACITY] = 2 * (own * (most or 1) + held + burst)
                words[edge.at + Fifo.BURST] = burst

    def place_columns(self, control: Control) -> None:
        """Deals out the pools by capacity. Columns are a vector apart, which stores may spoil."""
        for at in self.pools.values():
            table = control[control[at + Pool.COLUMNS] : control[at + Pool.COLUMNS_END]]
            sizes = control[table[::2] + Fifo.CAPACITY]
            sizes += -sizes % MAX_LANES + MAX_LANES
            table[1::2] = np.cumsum(sizes) - sizes
            control[at + Pool.ELEMENTS] = sizes.sum()

    @property
    def preloaded(self) -> list[Edge]:
        """The FIFOs that start with the records of their operators' `fixed[0]`."""
        return [edge for edge in self.inner if isinstance(edge.op, graph.Feedback)]


def _gives_extra(op: Operator) -> bool:
    """Whether it gives records besides those for its input's."""
    if isinstance(op, graph.Stepping):
        return bool(op.process.flush_gives)
    return isinstance(op, Line) and op.lengthens


def _of_many_sizes(steps: list[Step]) -> set[Step]:
    """Those whose kernels the region runs on too many sizes to compile each."""
    sizes: dict[object, dict[object, list[Step]]] = defaultdict(lambda: defaultdict(list))
    for step in steps:
        kernels = [(x.op, function) for x in step.members if (function := function_of(x.op))]
        shapes = (shapes_of(source) for op, _ in kernels for source in op.fixed)
        own = *(port.window for port in step.ports), *shapes
        sizes[(*(digest(function) for _, function in kernels),)][own].append(step)
    many = (kinds for kinds in sizes.values() if len(kinds) > _MOST_SIZES)
    varying = {step for step in steps if any(port.varies for port in step.ports)}
    return varying | {step for kinds in many for alike in kinds.values() for step in alike}
