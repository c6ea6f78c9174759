"""Vectors of bools, kept as the processor keeps them.

Before AVX-512, a comparison gives all ones or all zeros in lanes as wide as its operands. LLVM
packs such a mask into bits wherever it crosses a branch or meets another, and unpacks it for each
use, which can double the length of a loop. So each mask also has a *wide* form that LLVM cannot
see through, and logic is done on that.
"""

from streamlang.ir.ops import Op

from .text import Body, Reg, sequence

LOGIC = {Op.AND: "and", Op.OR: "or", Op.XOR: "xor", Op.NOT: "xor"}


def widen(b: Body, mask: Reg, bits: int) -> Reg:
    return b.opaque(b.resize(mask, bits, True)) if bits > 1 else mask


def narrow(b: Body, wide: Reg) -> Reg:
    return wide if wide.element == "i1" else b.compare("slt", wide, 0)


def first_lanes(b: Body, count: Reg, lanes: int, bits: int) -> Reg:
    """The wide mask of so many lanes. It is made in its own width, so that none has to pack it."""
    clamped = b.intrinsic("smax", b.intrinsic("smin", count, count.like(lanes)), count.like(0))
    limit = b.splat(b.resize(clamped, max(bits, 8), False), lanes)
    return widen(b, b.compare("slt", sequence(limit.element, range(lanes)), limit), bits)


def any_set(b: Body, wide: Reg) -> Reg:
    words = wide.lanes * wide.bits // 64
    packed = b.cast("bitcast", wide, "i64", words) if words and wide.bits > 1 else wide
    return b.compare(
        "ne", b.call(f"llvm.vector.reduce.or.{packed.suffix}", packed.element, 0, packed), 0
    )
