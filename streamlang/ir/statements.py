"""The kernel IR: immutable, typed, structured, and with each value assigned once.

Values are scalars or buffers. Every statement has the same four fields, so that passes can copy
and walk statements that they do not know; each class says what its `args` are.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

from ..errors import NOWHERE, Position
from .faults import Fault
from .ops import Op
from .types import BOOL, I32, NOTHING, Type, ValueType


class Value:
    """A parameter or the result of a statement. The name only helps readers."""

    __slots__ = ("name", "type")

    def __init__(self, type: ValueType, name: str = "") -> None:
        self.type = type
        self.name = name

    def __repr__(self) -> str:
        return f"%{self.name}: {self.type}"


class Const:
    """A constant, the same in each lane. The value None stands for one that is never looked at."""

    __slots__ = ("_key", "type", "value")

    def __init__(self, type: ValueType, value: Any) -> None:
        self.type = type
        self.value = value
        # By its text, -0.0 differs from 0.0 and NaN equals NaN.
        self._key = (type, repr(value) if isinstance(value, float) else value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Const) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return "undefined" if self.value is None else repr(self.value)


Operand: TypeAlias = Value | Const
TRUE, FALSE = Const(BOOL, True), Const(BOOL, False)
NO_EXTENT = Const(I32, None)


def undefined(type: ValueType) -> Const:
    return Const(type, None)


def is_undefined(operand: Operand) -> bool:
    return isinstance(operand, Const) and operand.value is None


def constant_of(operand: Operand) -> Any:
    """The operand's value if that is known now, else None."""
    return operand.value if isinstance(operand, Const) else None


@dataclass(frozen=True, eq=False, repr=False)
class Block:
    params: tuple[Value, ...]
    body: tuple["Statement", ...]
    results: tuple[Operand, ...]


class Statement:
    """Subclasses declare further attributes, with defaults, as annotated class variables."""

    def __init__(
        self,
        args: tuple[Operand, ...],
        results: tuple[Value, ...],
        regions: tuple[Block, ...],
        position: Position,
        attributes: dict[str, Any],
    ) -> None:
        self.args = args
        self.results = results
        self.regions = regions
        self.position = position
        self.attributes = attributes
        self.__dict__.update(attributes)

    @property
    def result(self) -> Value:
        (result,) = self.results
        return result


@dataclass(frozen=True)
class Hints:
    """What a kernel's author asked of the optimiser. None leaves the choice to it."""

    inline: bool | None = None
    lanes: int | None = None
    unroll: int | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Function:
    """A kernel. The body's parameters and results are the parts of `params` and `returns`."""

    name: str
    body: Block
    params: tuple[Type, ...] = ()
    returns: Type = NOTHING
    yields: Type | None = None
    hints: Hints = Hints()
    position: Position = NOWHERE
    params_overlap: bool = True  # whether a buffer parameter may be written through another


class Compute(Statement):
    """A pure operation. `fast` lets a backend contract and regroup floats."""

    op: Op
    fast: bool = False


class Table(Statement):
    """() -> a read-only buffer of captured constants."""

    data: bytes


class Alloc(Statement):
    """(count: i64) -> a private buffer. If `exchanged`, it only passes values between lanes."""

    zeroed: bool = True
    exchanged: bool = False
    on_stack: bool = False


class View(Statement):
    """(buffer, index, stride: i64, extent) -> the buffer from element `index * stride` on.

    It is pure. The result may be accessed only if `index` is within `extent`, where one is given.
    """


class Access(Statement):
    """A use of memory. Accesses in two different numbered spaces never overlap."""

    space: int | None = None


class Load(Access):
    """(buffer, index, extent) -> element. A `Check` or a proof keeps `index` within `extent`."""


class Store(Access):
    """(buffer, index, extent, value, when: bool). The index is valid even if `when` is false."""


class Check(Statement):
    """(ok: bool, *details). Stops the run unless `ok`. A kernel that is not checked waives it."""

    fault: Fault
    wording: str = ""
    waived: bool = False


class AssumeLength(Statement):
    """(n: i32). Tells range analysis that `n` is the length of an array."""


class Call(Statement):
    """(*parts) -> parts. What the callee yields, the caller yields.

    A `shared` call's first two arguments are 0 and a count. It may be made as several calls, at
    once and on any nodes, for ranges that together cover that count.
    """

    callee: Function
    shared: bool = False


class Yield(Statement):
    """(*parts). Adds a record to the kernel's output."""


class If(Statement):
    """(condition) -> the results of one of two regions."""


class Loop(Statement):
    """Its region takes the carried values and gives their next ones. The loop gives their last.

    Scratch from one iteration is freed before the next. If it `keeps_scratch`, some is carried on
    or given as a result, and only what no carried buffer points into may be freed.
    """

    keeps_scratch: bool = False
    leading_args = leading_params = 0

    @property
    def body(self) -> Block:
        return self.regions[0]

    @property
    def inits(self) -> tuple[Operand, ...]:
        return self.args[self.leading_args :]

    @property
    def carried(self) -> tuple[Value, ...]:
        return self.body.params[self.leading_params :]

    @property
    def exits(self) -> list["Exit"]:
        return [statement for statement in self.body.body if isinstance(statement, Exit)]


class While(Loop):
    """(*inits). Repeats until an `Exit` is taken."""


class For(Loop):
    """(start: i32, stop: i32, *inits). The region takes the counter first.

    `exchange` asks for the work that depends only on the counter to be dealt over the lanes.
    A loop that `was_parallel` has independent iterations. One `in_order` is to stay scalar.
    """

    step: int = 1
    was_parallel: bool = False
    in_order: bool = False
    exchange: bool = False
    unroll: int | None = None
    leading_args, leading_params = 2, 1

    @property
    def counter(self) -> Value:
        return self.body.params[0]


class Exit(Statement):
    """(condition, *results). Ends the loop, directly in whose region it must stand."""


class Parallel(Statement):
    """(count: i32, *inits) -> reductions, over independent iterations.

    The region takes the index and gives one term for each of `reducers`.
    """

    reducers: tuple[Op, ...] = ()


class Agree(Statement):
    """(x) -> the least (MIN) or greatest (MAX) `x` of the lanes that get here; alone, `x` itself.

    This is how lanes come to share a loop counter or a row pitch. No answer depends on it.
    """

    op: Op


class TreeReduce(Access):
    """(buffer) -> its first `TREE_BLOCK` floats, reduced by halving."""

    op: Op


class Copy(Statement):
    """(target, source, count: i32). May read and write `COPY_SLACK` bytes beyond the count."""


class CopyOut(Statement):
    """(target, source, count: i32). May spoil `COPY_SLACK` bytes of output not yet written."""


COPY_SLACK = 16


class Reserve(Statement):
    """(count: i64) -> the first of `count` new places in the growing output numbered `cursor`."""

    cursor: int
    is_sure: bool = False  # that there is room
