"""Groups a region's members into steps. A step is one loop, over the lanes or in order.

Members of a step pass values in registers, and steps pass strips through FIFOs. A light map joins
either kind of neighbour, so that it hides in the latency of a scan.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from ..analysis.cost import count_work
from ..ir import graph
from ..ir.graph import Operator
from ..ir.layout import columns_of
from ..ir.statements import Call, For, Function, Loop, Parallel, Statement, Yield
from ..ir.task import yield_counts, yields_once
from ..ir.types import holds_arrays
from ..ir.walk import functions_of, reaches, walk
from .region import Member, Members, Port

_LIGHT = 24  # operations
_MOST_MEMBERS = 16
_MOST_JAMMED = 4
_LONG_DELAY = 32  # from here on, a round of a feedback loop fills the lanes
MOST_SHUFFLED = 8  # records in a period that is dealt, or joined, by permuting registers
# Windows that are further apart than this are taken one after another. So are those that are less
# far, if their own loops can fill the lanes.
_MOST_PHASES, _MOST_PHASES_OF_PARALLEL = 512, 16
_MOST_YIELDS = 64
FEW_YIELDS = 4  # for a record: room for so many may be set aside, though it may not be used


def function_of(op: Operator) -> Function | None:
    if isinstance(op, graph.Map):
        return op.task.function
    if isinstance(op, graph.Stepping):
        return op.process.step
    return op.step if isinstance(op, graph.Scan) else None


def yields(op: Operator) -> bool:
    """Whether it counts what it gives. A process's result is the one record of its flush."""
    if isinstance(op, graph.Stepping):
        return not op.process.keeps_pace
    return isinstance(op, graph.Map) and op.task.function.yields is not None


def most_yields(op: Operator) -> int | None:
    """The most records that it gives for one, unless there is no small bound."""
    function = function_of(op)
    most = yield_counts(function)[1] if function and yields(op) else 1
    return max(int(most), 1) if most <= _MOST_YIELDS else None


def only_flushes(op: Operator) -> bool:
    """Whether it is a process that gives nothing until its stream has ended."""
    return isinstance(op, graph.Stepping) and not op.process.step_yields[1]


def stop_flag(op: Operator) -> int | None:
    """If it may stop reading before its stream ends: the register that says that it has."""
    return op.process.has_ended if isinstance(op, graph.Stepping) and not op.is_keyed else None


def reads_ahead(op: Operator) -> bool:
    """Whether a strip must be in memory before its loop: for its keys, or to be dropped."""
    return isinstance(op, graph.Stepping) and (op.is_keyed or stop_flag(op) is not None)


def exact_yields(op: Operator) -> int | None:
    """The records that it gives for each one, if it yields and that does not depend on data."""
    least, most = yield_counts(op.task.function) if isinstance(op, graph.Map) else (0, 0)
    return int(most) if 0 < least == most <= _MOST_YIELDS else None


def follows_data(op: Operator) -> bool:
    return yields(op) and not exact_yields(op)


def yielded_phases(op: Operator) -> int | None:
    """How many it yields, if they are few and in no branch, so that the lanes give each in step."""
    count = exact_yields(op) or 0
    if not isinstance(op, graph.Map) or not 1 < count <= MOST_SHUFFLED or holds_arrays(op.type):
        return None
    statements = (x for own in functions_of(op.task.function) for x in walk(own.body.body))
    around = filter(holds_yields, statements)
    is_plain = all(
        isinstance(x, For) and not x.exits and 0 < (x.trips or 0) <= count for x in around
    )
    return count if is_plain else None


def holds_yields(statement: Statement) -> bool:
    """Whether there are any in its regions."""
    inner = (x for region in statement.regions for x in walk(region.body))
    return any(isinstance(x, Yield) or (isinstance(x, Call) and x.callee.yields) for x in inner)


def yields_in_order(op: Operator) -> bool:
    """Whether it has several places that yield, or one in a loop, which the lanes cannot take."""
    is_several = isinstance(op, graph.Map) and yields(op) and not yields_once(op.task.function)
    return is_several and not yielded_phases(op)


def keeps_pace(op: Operator) -> bool:
    """Whether it gives one record for each, at once."""
    has_own_pace = isinstance(op, graph.Join | graph.Top | graph.Feedback) or yields(op)
    return op.is_stream and not has_own_pace


@lru_cache(maxsize=64)
def is_heavy(function: Function) -> bool:
    return reaches(function, Loop, Parallel) or count_work(function).operations > _LIGHT


def _needs_order(member: Member) -> bool:
    op = member.op
    if isinstance(op, graph.Map):
        floats = all(x.scalar.is_float for x in columns_of(op.type))
        is_serial = floats and not reaches(op.task.function, Parallel)
        most = _MOST_PHASES if is_serial else _MOST_PHASES_OF_PARALLEL
        far_apart = any(x.window and x.pattern.period > most for x in member.ports)
        is_scalar = op.task.function.hints.lanes == 1
        return far_apart or is_scalar or yields_in_order(op) or holds_arrays(op.type)
    has_state = isinstance(op, graph.Scan | graph.Stepping | graph.Top | graph.Scatter)
    return has_state or holds_arrays(op.type)


def _needs_lanes(member: Member) -> bool:
    op = member.op
    return isinstance(op, graph.Map) and not _needs_order(member) and is_heavy(op.task.function)


@dataclass(eq=False)
class Step:
    members: list[Member]
    needs_order: bool
    needs_lanes: bool
    # A whole feedback loop, whose records are sure to have come round when they are wanted.
    is_recurrence: bool = False
    # Whether strided moves are best left as scalar loops, for the backend to make permutes of.
    shuffles: bool = False
    ports: list[Port] = field(default_factory=list)

    @classmethod
    def of(cls, members: list[Member]) -> "Step":
        return cls(members, any(map(_needs_order, members)), any(map(_needs_lanes, members)))

    @property
    def join(self) -> graph.Join | None:
        op = self.members[0].op
        return op if isinstance(op, graph.Join) else None

    @property
    def loop(self) -> frozenset[Operator] | None:
        return next((member.loop for member in self.members if member.loop), None)

    @property
    def on_lanes(self) -> bool:
        is_strided = self.shuffles and any(port.pattern.is_strided for port in self.ports)
        return not self.needs_order and (self.needs_lanes or not is_strided)

    @property
    def only_shuffles(self) -> bool:
        is_plain = not any(
            function_of(member.op) or _needs_order(member) for member in self.members
        )
        patterns = (port.pattern for port in self.ports)
        return (
            self.shuffles
            and is_plain
            and all(x.width == 1 and x.period <= MOST_SHUFFLED for x in patterns)
        )

    @property
    def is_by_turns(self) -> bool:
        return any(port.pattern.is_by_turns for port in self.ports)

    @property
    def has_last_block(self) -> bool:
        return any(port.pattern.keeps_rest for port in self.ports)

    @property
    def flusher(self) -> graph.Stepping | None:
        """Its last member, if that is a process with a flush to run."""
        op = self.members[-1].op
        return op if isinstance(op, graph.Stepping) and yields(op) else None

    def suits(self, other: "Step") -> bool:
        clash = (self.needs_order and other.needs_lanes) or (self.needs_lanes and other.needs_order)
        fits = len(self.members) + len(other.members) <= _MOST_MEMBERS
        return fits and not (clash or self.join or other.join)

    def extend(self, other: "Step", first: bool = False) -> None:
        self.members = [*other.members, *self.members] if first else self.members + other.members
        self.needs_order |= other.needs_order
        self.needs_lanes |= other.needs_lanes

    def is_own(self, port: Port) -> bool:
        """Whether `port` reads a value of this same iteration."""
        is_member = any(member.op is port.source for member in self.members)
        return is_member and port.is_plain and keeps_pace(port.source)

    def is_fed_back(self, port: Port) -> bool:
        is_member = any(member.op is port.source for member in self.members)
        return self.is_recurrence and self.needs_order and is_member


class Jam(NamedTuple):
    """Independent steps in one loop, so that their latencies overlap.

    It runs for as long as all of them can. They follow it in the schedule, and take the rest.
    If they are the inputs of a `join`, it stores their records straight into that one's output.
    """

    steps: tuple[Step, ...]
    join: Step | None = None


def schedule(members: Members, shuffles: bool) -> list[Step | Jam]:
    """In the order in which they are visited."""
    readers: dict[Operator, list[tuple[Member, Port]]] = defaultdict(list)
    for member in members.all:
        for port in member.ports:
            readers[port.source].append((member, port))
    outputs = set(members.outputs)
    steps: dict[Step, None] = {}
    step_of: dict[Operator, Step] = {}

    def only_feeds(producer: Step, consumer: Step) -> bool:
        return all(
            member.op not in outputs
            and all(
                step_of.get(reader.op) in (producer, consumer) and producer.is_own(port)
                for reader, port in readers[member.op]
            )
            for member in producer.members
        )

    def add(step: Step, onto: Step | None = None) -> None:
        if onto:
            onto.extend(step)
        else:
            steps[step] = None
        step_of.update(dict.fromkeys((member.op for member in step.members), onto or step))

    for loop, group in groupby(members.all, lambda member: member.loop):
        own = list(group)
        if loop and (whole := _as_recurrence(own, readers, outputs)):
            add(whole)
            continue
        for member in own:
            step, sources = Step.of([member]), {step_of.get(x.source) for x in member.ports}
            host = sources.pop() if len(sources) == 1 else None
            if host and not all(map(host.is_own, member.ports)):
                host = None
            has_arrays = any(holds_arrays(port.source.type) for port in member.ports)
            # What yields starts a step, so that nothing else there depends on how far it is run.
            starts = yields(member.op) or reads_ahead(member.op)
            joins = host and (has_arrays or (host.suits(step) and not starts))
            add(step, host if joins else None)
    for step in list(steps):
        is_open = (step.is_recurrence or not step.loop) and not reads_ahead(step.members[0].op)
        before = [step_of.get(x.source) for member in step.members for x in member.ports]
        for producer in dict.fromkeys(before if is_open else ()):
            if producer and producer is not step and not producer.loop and producer.suits(step):
                if only_feeds(producer, step):
                    del steps[producer]
                    step.extend(producer, first=True)
                    step_of.update(dict.fromkeys((x.op for x in producer.members), step))
    for step in steps:
        ports = [port for member in step.members for port in member.ports if not step.is_own(port)]
        step.shuffles = shuffles
        step.ports = ports if step.join else list(dict.fromkeys(ports))
    alone = {op for op, own in readers.items() if len(own) == 1 and op not in outputs}
    return _jammed(list(steps), step_of, alone)


def _as_recurrence(
    loop: list[Member], readers: dict[Operator, list[tuple[Member, Port]]], outputs: set[Operator]
) -> Step | None:
    """One step for a whole feedback loop, if all its members keep one pace."""
    step, slack = Step.of(loop), []
    backs = {x.op: x.op.delay for x in loop if isinstance(x.op, graph.Feedback)}
    inside, ahead = {member.op for member in loop}, set[Operator](backs)
    for member in loop:
        if (member.op not in backs and not keeps_pace(member.op)) or reads_ahead(member.op):
            return None
        for port in (x for x in member.ports if x.source in inside):
            if port.source in backs and port.pattern.period == 1:
                slack.append(backs[port.source] + 1 - port.pattern.peek)
            elif not port.is_plain:
                return None
        # Until it meets a stream from outside, a member runs ahead by the delay.
        if all(port.source in ahead for port in member.ports):
            ahead.add(member.op)
    seen = (op in outputs or any(x.op not in inside for x, _ in readers[op]) for op in ahead)
    if min(slack) < 1 or any(seen):
        return None
    step.is_recurrence = True
    step.needs_order |= min(slack) < _LONG_DELAY
    step.needs_lanes &= not step.needs_order
    return step


def _may_be_jammed(step: Step) -> bool:
    ops = [member.op for member in step.members]
    is_simple = not any(
        yields(op) or isinstance(op, graph.Top | graph.Scatter | graph.Join) or (f and is_heavy(f))
        for op, f in zip(ops, map(function_of, ops), strict=True)
    )
    is_apart = step.is_by_turns or step.has_last_block or reads_ahead(ops[0])
    return is_simple and not (step.on_lanes or step.only_shuffles or is_apart)


def _jammed(
    steps: list[Step], step_of: dict[Operator, Step], read_once: set[Operator]
) -> list[Step | Jam]:
    if any(step.loop and not step.is_recurrence for step in steps):
        return list(steps)
    depth: dict[Step, int] = {}
    for step in steps:
        before = (depth.get(step_of.get(port.source, step), -1) for port in step.ports)
        depth[step] = 1 + max(before)
    jams: dict[Step, Jam] = {}
    for step in steps:
        if step.join and set(step.join.weights) == {1} and 1 < len(step.ports) <= MOST_SHUFFLED:
            own = tuple(step_of[port.source] for port in step.ports)
            lasts = [x.members[-1].op for x in own]
            are_its = lasts == [port.source for port in step.ports] and read_once.issuperset(lasts)
            are_alike = len({depth[x] for x in own}) == 1 and all(map(_may_be_jammed, own))
            if are_its and are_alike and all(map(keeps_pace, lasts)):
                jams |= dict.fromkeys(own, Jam(own, step))
    ordered = sorted(steps, key=depth.__getitem__)
    for _, level in groupby(ordered, depth.__getitem__):
        free = [x for x in level if x.needs_order and _may_be_jammed(x) and x not in jams]
        for k in range(0, len(free) - 1, _MOST_JAMMED):
            jams |= dict.fromkeys(own := tuple(free[k : k + _MOST_JAMMED]), Jam(own))
    visits: dict[Step | Jam, None] = {}
    for step in ordered if jams else steps:
        visits |= dict.fromkeys((jams[step], *jams[step].steps) if step in jams else [step])
    return list(visits)
