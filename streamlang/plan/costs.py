"""How many records will reach each operator, and how long each kernel takes on one.

The backend estimates a kernel from its IR and the sizes of the arguments. What a run has measured
replaces that, and gives the rates that depend on data.
"""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol, runtime_checkable

from ..analysis.cost import Work, count_work
from ..ir import graph
from ..ir.graph import Graph, Operator
from ..ir.layout import columns_of, parts_of, split_parts
from ..ir.task import Task
from ..ir.types import MAX_LENGTH, Array, Struct, Type
from ..regions.steps import exact_yields
from .rates import static_ratio
from .tasks import task_of

NOMINAL_RECORDS = 1 << 20
_NOMINAL_LENGTH = 100
_FEW_RECORDS = 8


class Fusing(Enum):
    """Which parts of a graph a backend takes as regions."""

    NOTHING = auto()
    LOOPS = auto()  # of feedback
    NEIGHBOURS = auto()  # and wherever an edge then stays off the host
    EVERYTHING = auto()  # a lone operator too, as a region is the cheapest thing to call


class Grain(NamedTuple):
    """How finely a stream is worth cutting, and a graph."""

    seconds: float = 0.003  # a batch should take this long, to hide the cost of starting it
    least_seconds: float = 0  # no batch is cut shorter than this for the sake of an idle node
    growth: int = 1  # how many times the usual a batch may be, while its stream's end is far off
    lanes: int = 32  # a multiple of this many records leaves no lane idle
    is_exact: bool = False  # whether every kernel has just that many lanes
    shared_loop: float = 0  # the seconds that it takes to share out one `sl.parallel` loop
    # A kernel whose loops depend on data is taken to be worth sharing out until it has been timed.
    guessed_seconds: float = 0.005
    most_records: int = MAX_LENGTH  # in any batch
    fusing: Fusing = Fusing.NOTHING
    strip: int = 1024  # the records that a step of a region takes at a time
    shuffles: bool = False  # whether its code generator makes permutes of strided scalar loops
    heaviest_member: float = math.inf  # the operations for a record, of a kernel in a region
    call_bytes: float = math.inf  # of the streams that one call of a region reads and writes
    # Whether a node is full only with many records, so that each is given a piece of a region.
    in_pieces: bool = False
    records_at_once: int = 0  # that such a node needs


class CostModel(Protocol):
    """What a planner asks of a backend."""

    cores: int  # how many nodes can really work at once
    hosts: int  # further nodes, unlike the others, that join in under `balanced`
    grain: Grain
    seconds_per_batch: float
    seconds_per_thread: float
    seconds_per_byte: float

    def seconds(self, task: Task, work: Work) -> float:
        """The time for one record that takes `work`."""


class Demand(NamedTuple):
    """What a batch asks of its node, or a transfer of the links, in seconds."""

    seconds: float
    fixed: float = 0  # the part of those that a shorter batch takes too
    cold: float = 0  # the more for a node's first, as it loads code and tables
    evicted: float = 0  # and for one that follows another stage's
    latency: float = 0  # from then until its output can be read
    shared: Mapping[Hashable, float] = {}  # for which it holds each part that others need too

    def scaled(self, factor: float) -> "Demand":
        """For so many times the work."""
        seconds = self.fixed + (self.seconds - self.fixed) * factor
        return self._replace(
            seconds=seconds, shared={k: x * factor for k, x in self.shared.items()}
        )


class Wiring(Protocol):
    def move(self, source: int, target: int, size: float) -> Demand: ...

    def merge(self, size: float) -> float:
        """The seconds that a node takes to join so many bytes to a program's output."""


@runtime_checkable
class Wired(Protocol):
    """A machine that says what each transfer costs. Any other pays by the byte for every edge."""

    def wiring(self, nodes: int) -> Wiring: ...


class Sample(NamedTuple):
    """What is known of one argument: its record count, and a typical value of each of its parts."""

    records: int
    parts: Sequence[Any]


@dataclass
class Measured:
    seconds: dict[Operator, float] = field(default_factory=dict)  # for a record
    records: dict[Operator, float] = field(default_factory=dict)  # out, for a record in
    kept: dict[Operator, float] = field(default_factory=dict)  # by a filter, under its predicate
    sizes: dict[Operator, float] = field(default_factory=dict)  # bytes of a record that it gives
    lanes: dict[Operator, int] = field(default_factory=dict)


class Cost(NamedTuple):
    records: float  # that it consumes; pairs, for a cross
    seconds: float  # for all of them
    parallel_share: float
    shareable: float  # the seconds that helpers can take over, less what it costs to ask them
    operations: float  # for a record
    is_bounded: bool  # whether no loop's count depends on data
    estimate: float  # the seconds by its IR alone


class Costs:
    def __init__(
        self,
        program: Graph,
        machine: CostModel,
        samples: Mapping[Operator, Sample],
        measured: Measured,
    ) -> None:
        self.program, self.machine, self.measured = program, machine, measured
        self._wired = machine if isinstance(machine, Wired) else None
        self.is_nominal = not any(param in samples for param in program.params)
        self.produced: dict[Operator, float] = {}
        self.kernels: dict[Operator, Cost] = {}
        self._parts: dict[Operator, Sequence[Any]] = {}
        for op in program.operators:
            sample = samples.get(op)
            self._parts[op] = sample.parts if sample else self._typical_parts(op)
            self.produced[op] = sample.records if sample else self._produced(op, program)
            if isinstance(op, graph.KernelOperator):
                self.kernels[op] = self._cost(op)

    def wiring(self, nodes: int) -> Wiring | None:
        return self._wired.wiring(nodes) if self._wired else None

    def record_bytes(self, op: Operator) -> float:
        return self.measured.sizes.get(op) or record_bytes(op.type, self._parts[op])

    def bytes_given(self, op: Operator) -> float:
        return self.produced[op] * self.record_bytes(op)

    def consumed(self, op: Operator) -> float:
        counts = [self.produced[source] for source in op.inputs]
        if isinstance(op, graph.Map | graph.Cross) and len(counts) == 2:
            return counts[0] * counts[1]
        return sum(counts) if isinstance(op, graph.Join) else min(counts, default=0)

    def _produced(self, op: Operator, program: Graph) -> float:
        if not op.is_stream:
            return 1
        if isinstance(op, graph.Parameter):
            return NOMINAL_RECORDS
        if isinstance(op, graph.Feedback):
            return max(self.produced[param] for param in program.params)
        if isinstance(op, graph.Top):
            return min(op.count, self.consumed(op))
        if isinstance(op, graph.Take) and (count := self._parts[op.fixed[0]][0]) is not None:
            return min(float(count), self.consumed(op))
        if isinstance(op, graph.Flatten):
            shape = filter(None, self._parts[op.inputs[0]])  # all else of an array is unknown
            return self.consumed(op) * float(math.prod(shape))
        if isinstance(op, graph.Filter):
            return self.consumed(op) * self.measured.kept.get(op.inputs[1], 1)
        ratio = 1 if isinstance(op, graph.Join) else exact_yields(op) or static_ratio(op)
        return self.consumed(op) * float(ratio or self.measured.records.get(op, 1))

    def _typical_parts(self, op: Operator) -> Sequence[Any]:
        inherited = [part for source in op.inputs for part in self._parts[source]]
        if isinstance(op, graph.Zip | graph.Cross):
            return inherited
        if isinstance(op, graph.Enumerate):
            return [None, *inherited]
        if op.inputs and op.type == op.inputs[0].type:
            return self._parts[op.inputs[0]]
        length = op.size if isinstance(op, graph.Framing) else _NOMINAL_LENGTH
        return list(_with_length(op.type, length))

    def partitioning(self, scan: graph.Scan) -> tuple[float, float]:
        """The work that nodes can share, and the rest, as multiples of the plain scan's."""
        assert scan.partition
        size = scan.partition.part_size(self.consumed(scan))
        fixed = [part for source in scan.fixed for part in self._parts[source]]
        state = self._parts[scan.fixed[0]]
        block = [*_with_length(Array(scan.inputs[0].type, 1), size)]

        def seconds(task: Task, *parts: Any) -> float:
            return self.machine.seconds(task, count_work(task.function, parts))

        transfer, resolve, *rerun = scan.partition.tasks()
        plain = size * seconds(task_of(scan), *block[:-1], 1, *fixed)
        shared = seconds(transfer, *block, *fixed)
        if rerun:  # which puts each state in its lane's scratch, and then by blocks in its place
            moved = size * sum(column.scalar.size for column in columns_of(scan.type)) / 4
            shared += (
                seconds(*rerun, *block, *state, *fixed) + moved * self.machine.seconds_per_byte
            )
        elif scan.is_stream:
            shared += plain
        return shared / plain, seconds(
            resolve, *_with_length(resolve.records[0], 1), *state
        ) / plain

    def _cost(self, op: Operator) -> Cost:
        records, task = self.consumed(op), task_of(op)
        parts = [part for source in op.sources for part in self._parts[source]]
        if task.serial:  # its one record is a batch, here of one
            fixed = [part for source in op.fixed for part in self._parts[source]]
            parts = [*_with_length(task.records[0], 1), *fixed]
        work = count_work(task.function, parts)
        if isinstance(op, graph.Apply):
            work = self._work_of_step(op, fixed)._replace(is_guess=work.is_guess)
        each = self.machine.seconds(task, work)
        seconds = records * self.measured.seconds.get(op, each)
        if work.is_guess and op not in self.measured.seconds and records >= _FEW_RECORDS:
            seconds = max(seconds, self.machine.grain.guessed_seconds)
        # A loop of unknown length is taken to be too short to share, until it has been timed.
        sure = work.parallel - (0 if op in self.measured.seconds else work.unsure)
        asking = records * work.loops * self.machine.grain.shared_loop
        shareable = max(seconds * sure / max(work.operations, 1) - asking, 0)
        facts = work.parallel_share, shareable, work.operations, not work.is_guess
        return Cost(records, seconds, *facts, records * each)

    def _work_of_step(self, op: graph.Apply, fixed: Sequence[Any]) -> Work:
        step, state = op.process.step, [None] * len(parts_of(op.process.state))
        record = self._parts[op.inputs[0]][: len(parts_of(step.params[1]))]
        return count_work(step, [*state, *record, *fixed])


def record_bytes(type: Type, parts: Sequence[Any] | None = None) -> float:
    """Of a value with these typical `parts`."""
    parts = list(_with_length(type, _NOMINAL_LENGTH)) if parts is None else parts
    if isinstance(type, Struct):
        return sum(record_bytes(*pair) for pair in split_parts(type.fields, parts))
    if not isinstance(type, Array):
        return type.size
    shape = parts[len(columns_of(type.element)) :][: type.axes]
    return 4 * (1 + type.axes) + math.prod(x or 0 for x in shape) * record_bytes(type.element)


def _with_length(type: Type, length: int) -> Iterator[int | None]:
    if isinstance(type, Struct):
        for inner in type.fields:
            yield from _with_length(inner, length)
    elif isinstance(type, Array):
        yield from [None] * len(columns_of(type.element))
        yield from [length] * type.axes + [None] * (type.axes - 1)
    else:
        yield None
