"""The statements that only lane IR has.

In lane IR, all control flow is uniform and a value may be a `Vector`. `Compute` and `View` work
lane by lane. A mask is a vector of bools with at least one lane set, or the constant true; a
lane outside the mask touches no memory and gets an arbitrary value.
"""

from . import operands as sorts
from .operands import Effect, operand
from .ops import Op
from .statements import Access, Operand, Statement


class Splat(Statement, effects=Effect.NONE):
    """Gives the same in every lane."""

    scalar: Operand = operand(sorts.UNIFORM)


class LaneNumbers(Statement, effects=Effect.NONE):
    """Gives 0, 1, 2, ..."""


class ReduceLanes(Statement, effects=Effect.NONE):
    """Gives its lanes, combined by `op`. Floats are combined by halving."""

    vector: Operand = operand(sorts.NUMBERS)
    op: Op


class PrefixSum(Statement, effects=Effect.NONE):
    """Gives each lane the sum of the lanes before it."""

    vector: Operand = operand(sorts.INDICES)


class LaneAccess(Access):
    mask: Operand


class VectorLoad(LaneAccess, effects=Effect.NONE):
    """Gives consecutive elements."""

    buffer: Operand = operand(sorts.ADDRESS, Effect.READ)
    mask: Operand = operand(sorts.MASK)


class VectorStore(LaneAccess, effects=Effect.NONE):
    """If `private`, idle lanes' elements may be read and put back."""

    buffer: Operand = operand(sorts.ADDRESS, Effect.WRITE)
    value: Operand = operand(sorts.NUMBERS)
    mask: Operand = operand(sorts.MASK)
    private: bool = False


class CompressStore(LaneAccess, effects=Effect.NONE):
    """Stores the active lanes side by side. It may spoil `COMPRESS_SLACK` bytes."""

    buffer: Operand = operand(sorts.ADDRESS, Effect.WRITE)
    value: Operand = operand(sorts.NUMBERS)
    mask: Operand = operand(sorts.MASK)


COMPRESS_SLACK = 32


class Gather(LaneAccess, effects=Effect.NONE):
    buffer: Operand = operand(sorts.ANY_ADDRESS, Effect.READ)
    offsets: Operand = operand(sorts.INDICES)
    mask: Operand = operand(sorts.MASK)


class Scatter(LaneAccess, effects=Effect.NONE):
    buffer: Operand = operand(sorts.ANY_ADDRESS, Effect.WRITE)
    offsets: Operand = operand(sorts.INDICES)
    value: Operand = operand(sorts.NUMBERS)
    mask: Operand = operand(sorts.MASK)


class Lookup(LaneAccess, effects=Effect.NONE):
    """As `Gather`, but in registers if `extent <= entries`."""

    buffer: Operand = operand(sorts.ADDRESS, Effect.READ)
    offsets: Operand = operand(sorts.INDICES)
    mask: Operand = operand(sorts.MASK)
    extent: Operand = operand(sorts.COUNT)
    entries: int


class Transpose(Statement, effects=Effect.NONE):
    """Interleaves the lanes' arrays."""

    target: Operand = operand(sorts.ADDRESS, Effect.WRITE)
    sources: Operand = operand(sorts.ADDRESSES, Effect.READ)
    counts: Operand = operand(sorts.COUNTS)
    longest: Operand = operand(sorts.COUNT)


class TransposeOut(Statement, effects=Effect.NONE):
    """The reverse. The targets rise from lane to lane."""

    source: Operand = operand(sorts.ADDRESS, Effect.READ)
    targets: Operand = operand(sorts.ADDRESSES, Effect.WRITE)
    counts: Operand = operand(sorts.COUNTS)
    longest: Operand = operand(sorts.COUNT)


class CopyEach(Statement, effects=Effect.NONE):
    """Copies the lanes' arrays, one after another."""

    targets: Operand = operand(sorts.ADDRESSES, Effect.WRITE)
    sources: Operand = operand(sorts.ADDRESSES, Effect.READ)
    spacings: Operand = operand(sorts.SIZES)
    counts: Operand = operand(sorts.COUNTS)
