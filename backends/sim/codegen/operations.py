"""A kernel as a machine runs it: a tree of control flow, with operations at its leaves."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

from streamlang.ir import statements as ir
from streamlang.ir.operands import ANYTHING, Effect, operand
from streamlang.ir.statements import Function, Operand, Statement, Value

from ..profile.addresses import Address
from .reservations import Usage
from .schedule import Schedule

# A longer routine is taken to be a loop of about this many bundles.
_LOOPED_ROUTINE = 100


class Move(Statement, effects=Effect.NONE):
    """Names what one iteration hands to the next."""

    source: Operand = operand(ANYTHING)


@dataclass(eq=False)
class Operation:
    """A statement takes several in a software routine. The last has its `meaning`."""

    usage: Usage
    reads: tuple[Operand, ...]
    result: Value
    registers: int = 1  # that the result takes
    meaning: Statement | None = None
    guard: Operand | None = None  # when false, the meaning has no effect


class Touch(NamedTuple):
    """One access to memory, made by the operations numbered `first` to `last`."""

    first: int
    last: int
    space: object
    writes: bool
    address: Address | None
    memory: str | None
    bytes: int
    is_ordered: bool


@dataclass(eq=False)
class Straight:
    """Runs as often as `site`: the region that it starts, or the exit that it follows."""

    site: object
    line: int
    operations: list[Operation] = field(default_factory=list)
    touches: list[Touch] = field(default_factory=list)
    routines: list[str] = field(default_factory=list)
    schedule: Schedule = field(init=False)

    @cached_property
    def bundles(self) -> int:
        """Its share of the code store: a prologue, the steady state and an epilogue."""
        plan, stalled = self.schedule, sum(x.usage.stall for x in self.operations)
        issued = sum(not operation.usage.is_free for operation in self.operations)
        return max(0, 2 * plan.stages - 1) * min(plan.interval - stalled, issued)


@dataclass(eq=False)
class PipelinedLoop(Straight):
    """An inner loop. Its `site` is a `For`, or a statement that fills an array."""

    handed_on: dict[Operand, Value] = field(default_factory=dict)  # by the value that it becomes

    @property
    def is_independent(self) -> bool:
        """Whether no iteration touches memory that another writes."""
        return not isinstance(self.site, ir.For) or self.site.was_parallel


@dataclass(eq=False)
class Fork:
    statement: ir.If
    arms: tuple["Body", "Body"]


@dataclass(eq=False)
class Repeat:
    statement: ir.Loop
    body: "Body"


@dataclass(eq=False)
class Leave:
    statement: ir.Exit


@dataclass(eq=False)
class Invoke:
    """A call of the machine's own library is costed as one operation, just before this."""

    statement: ir.Call
    is_library: bool


Item: TypeAlias = Straight | Fork | Repeat | Leave | Invoke
Body: TypeAlias = list[Item]
# The code of each function, callees first.
Program: TypeAlias = dict[Function, Body]


def bodies_of(item: Item) -> tuple[Body, ...]:
    return item.arms if isinstance(item, Fork) else (item.body,) if isinstance(item, Repeat) else ()


def items_of(body: Body) -> list[Item]:
    return [x for item in body for x in (item, *(y for b in bodies_of(item) for y in items_of(b)))]


def code_size(program: Program, body: Body) -> int:
    """The bundles of `body` and of all that it calls."""
    size, pending, seen, routines = 0, [body], set(), set[Usage]()
    while pending:
        for item in items_of(pending.pop()):
            if isinstance(item, Straight):
                size += item.bundles
                routines.update(x.usage for x in item.operations if x.usage.is_routine)
            elif isinstance(item, Invoke) and not (
                item.is_library or item.statement.callee in seen
            ):
                seen.add(item.statement.callee)
                pending.append(program[item.statement.callee])
    return size + sum(min(routine.latency, _LOOPED_ROUTINE) for routine in routines)
