"""The statements that only lane IR has.

In lane IR, all control flow is uniform and a value may be a `Vector`. `Compute` and `View` work
lane by lane. A mask is a vector of bools with at least one lane set, or the constant true; a
lane outside the mask touches no memory and gets an arbitrary value.
"""

from .ops import Op
from .statements import Access, Statement


class Splat(Statement):
    """(scalar) -> the same in every lane."""


class LaneNumbers(Statement):
    """() -> 0, 1, 2, ..."""


class ReduceLanes(Statement):
    """(vector) -> its lanes, combined by `op`. Floats are combined by halving."""

    op: Op


class PrefixSum(Statement):
    """(vector) -> for each lane, the sum of the lanes before it."""


class VectorLoad(Access):
    """(address, mask) -> consecutive elements."""


class VectorStore(Access):
    """(address, vector, mask). If `private`, idle lanes' elements may be read and put back."""

    private: bool = False


class PackedStore(Access):
    """(address, vector, mask). The active lanes, side by side. It may spoil `PACK_SLACK` bytes."""


PACK_SLACK = 32


class Gather(Access):
    """(address or addresses, offsets, mask) -> an element for each lane."""


class Scatter(Access):
    """(address or addresses, offsets, vector, mask)."""


class Lookup(Access):
    """(address, offsets, mask, extent) -> as `Gather`, but in registers if `extent <= entries`."""

    entries: int


class Transpose(Statement):
    """(address, addresses, counts, longest). Interleaves the lanes' arrays at `address`."""


class TransposeOut(Statement):
    """(address, addresses, counts, longest). The reverse. The addresses rise from lane to lane."""


class CopyEach(Statement):
    """(targets, sources, spacings, counts). Copies the lanes' arrays, one after another."""
