"""A stream kernel, taken apart into a set-up, a step and a flush over an explicit state."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, TypeVar

from .builder import Builder
from .layout import load_value, parts_of
from .statements import Function, Hints, Operand, Operands, Value, Yield
from .task import yield_counts, yields_once
from .types import I32, Array, Scalar, Struct, Type, holds_arrays, tuple_of

T = TypeVar("T")

_FETCH = "<next record>"


class StateBlock(NamedTuple):
    """One allocation that outlives an iteration. No two blocks of a state overlap."""

    scalar: Scalar
    length: int | None  # unless only the set-up can tell, or it changes
    # If a step may give another array for it: the register that the step then sets.
    is_replaced: int | None


@dataclass(frozen=True, eq=False, repr=False)
class Process:
    """Its state is its `registers`, then an array for each of its `blocks`.

    `start(*fixed)` gives the first state. `step(state, record, *fixed)` gives the next, and writes
    to the blocks in place. `flush(state, *fixed)` gives the result. The last two may yield.
    """

    whole: Function  # which takes its stream as an array
    registers: tuple[Scalar, ...]
    blocks: tuple[StateBlock, ...]
    start: Function
    step: Function
    flush: Function
    has_ended: int | None  # the register that says that it reads no more, if it can stop early

    @cached_property
    def state(self) -> Struct:
        return tuple_of(*self.registers, *(Array(block.scalar, 1) for block in self.blocks))

    def apart(self, state: Sequence[T]) -> tuple[Sequence[T], list[tuple[T, T]]]:
        """A state's parts, as its registers and each block's buffer and length."""
        count = len(self.registers)
        return state[:count], list(zip(state[count::2], state[count + 1 :: 2], strict=True))

    @cached_property
    def changing(self) -> list[int]:
        """The parts of the state that a step may change."""
        body = self.step.body
        return [k for k, x in enumerate(body.results) if x is not body.params[k]]

    @cached_property
    def output(self) -> Type:
        return self.whole.yields or self.whole.returns

    @cached_property
    def step_yields(self) -> tuple[float, float]:
        """The fewest and the most records that a step gives."""
        return yield_counts(self.step)

    @cached_property
    def flush_gives(self) -> float:
        """The most records, where a result counts as one."""
        return 1 if self.whole.yields is None else yield_counts(self.flush)[1]

    @cached_property
    def keeps_pace(self) -> bool:
        """Whether all it does is give one record of numbers for each, as a scan does."""
        is_plain = any(isinstance(x, Yield) for x in self.step.body.body) and yields_once(self.step)
        return is_plain and not (self.flush.body.body or holds_arrays(self.output))


@lru_cache(maxsize=64)
def next_record(stream: Array) -> Function:
    """What a stream kernel's loop calls for each record, and by which that loop is known."""
    b = Builder()

    def body(*parts: Operand) -> Operands:
        *buffers, length, number = parts
        return load_value(b, stream.element, buffers, number, length)

    block = b.block([*map(Value, parts_of(stream)), Value(I32)], body)
    return Function(_FETCH, block, (stream, I32), stream.element, hints=Hints(inline=True))


def is_fetch(function: Function) -> bool:
    return function.name == _FETCH
