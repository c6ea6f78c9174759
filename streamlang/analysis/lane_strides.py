"""Gathers whose lanes read at a small constant stride, as from interleaved channels."""

from collections.abc import Mapping

from ..ir import lane_statements as simd
from ..ir.ops import Op
from ..ir.statements import TRUE, Compute, Const, Operand, Statement, View, constant_of
from ..ir.types import I32, Buffer, scalar_of

WIDEST_STRIDE = 4  # elements: it takes as many loads to fill the lanes


def is_short_stride(view: View) -> bool:
    return 1 < (constant_of(view.stride) or 0) <= WIDEST_STRIDE


def gather_stride(gather: Statement, definition: Mapping[Operand, Statement]) -> int | None:
    """If all lanes are active, and so all that lies between their places is in the array."""
    if not isinstance(gather, simd.Gather | simd.Lookup) or constant_of(gather.mask) != TRUE.value:
        return None
    if not isinstance(gather.buffer.type, Buffer) or scalar_of(gather.offsets.type) is not I32:
        return None
    stride = lane_stride(gather.offsets, definition)
    return stride if stride and 1 < stride <= WIDEST_STRIDE else None


def lane_stride(x: Operand, definition: Mapping[Operand, Statement], depth: int = 8) -> int | None:
    """By how much each lane exceeds the one before."""
    source = definition.get(x)
    if isinstance(x, Const) or isinstance(source, simd.Splat):
        return 0
    if isinstance(source, simd.LaneNumbers):
        return 1
    if not isinstance(source, Compute) or not depth:
        return None
    left, right = (lane_stride(y, definition, depth - 1) for y in (source.left, source.right))
    if left is None or right is None:
        return None
    factor: int | None = constant_of(source.right)
    match source.op:
        case Op.ADD:
            return left + right
        case Op.SUB:
            return left - right
        case Op.MUL if factor is not None:
            return left * factor
        case Op.MUL if (factor := constant_of(source.left)) is not None:
            return right * int(factor)
        case Op.SHL if factor is not None and 0 <= factor < 8:
            return left << factor
    return None
