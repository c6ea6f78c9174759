"""Python's `//` and `%` in LLVM. Vector units divide only floats, so integers go through those."""

from streamlang.ir.ops import Op
from streamlang.ir.types import Scalar

from .text import Body, Reg, constant

_MAGIC = (1023 + 52) << 52  # the bits of 2.0**52, whose low bits hold any smaller integer


def divide_integers(b: Body, op: Op, x: Reg, y: Reg, type: Scalar, known: int | None) -> Reg:
    """Python's quotient or remainder."""
    is_remainder = op is Op.MOD
    if known and known > 0:
        return _divide_by_constant(b, x, y, type, known)[is_remainder]
    if x.lanes or not type.is_signed:
        return _divide_any(b, x, y, type)[is_remainder]
    # Signs are nearly always plain, and a branch is cheaper than mending them.
    return b.either(
        b.binary("and", b.compare("sge", x, 0), b.compare("sgt", y, 0)),
        x,
        lambda: b.binary("urem" if is_remainder else "udiv", x, y),
        lambda: _divide_any(b, x, y, type)[is_remainder],
    )


def _divide_by_constant(b: Body, x: Reg, y: Reg, type: Scalar, known: int) -> tuple[Reg, Reg]:
    if known.bit_count() == 1:
        shift = "ashr" if type.is_signed else "lshr"
        return b.binary(shift, x, known.bit_length() - 1), b.binary("and", x, known - 1)
    sign = b.binary("ashr", x, type.bits - 1) if type.is_signed else x.like(0)
    size = b.binary("xor", x, sign)
    whole = _by_reciprocal(b, size, y) if _has_wide_conversions(b, x) else b.binary("udiv", size, y)
    quotient = b.binary("xor", whole, sign)
    return quotient, b.binary("sub", x, b.binary("mul", quotient, y))


def _divide_any(b: Body, x: Reg, y: Reg, type: Scalar) -> tuple[Reg, Reg]:
    # Zero traps, and so does -1 under the least integer. For those the quotient is x * y.
    odd = b.compare("ule", b.binary("add", y, 1), 1) if type.is_signed else b.compare("eq", y, 0)
    divisor = b.select(odd, y.like(1), y)
    quotient = _floor_quotient(b, x, divisor, type)
    remainder = b.binary("sub", x, b.binary("mul", quotient, divisor))
    return b.select(odd, b.binary("and", b.binary("sub", x.like(0), x), y), quotient), remainder


def _floor_quotient(b: Body, x: Reg, y: Reg, type: Scalar) -> Reg:
    if x.lanes and type.bits <= 32:
        # A float with enough digits gives the exact floor.
        real, sign = "double" if type.bits == 32 else "float", "s" if type.is_signed else "u"
        ratio = b.binary("fdiv", b.cast(f"{sign}itofp", x, real), b.cast(f"{sign}itofp", y, real))
        return b.cast(f"fpto{sign}i", b.intrinsic("floor", ratio), x.element)
    if not type.is_signed:
        return _unsigned_quotient(b, x, y)
    if x.lanes:
        size = _unsigned_quotient(b, *(b.intrinsic("abs", z, constant("i1", 0, 0)) for z in (x, y)))
        is_negative = b.compare("slt", b.binary("xor", x, y), 0)
        quotient = b.select(is_negative, b.binary("sub", x.like(0), size), size)
    else:
        quotient = b.binary("sdiv", x, y)
    inexact = b.compare("ne", b.binary("mul", quotient, y), x)
    rounded_up = b.binary("and", inexact, b.compare("slt", b.binary("xor", x, y), 0))
    return b.binary("sub", quotient, b.resize(rounded_up, type.bits, False))


def _has_wide_conversions(b: Body, x: Reg) -> bool:
    return bool(x.lanes) and x.bits == 64 and b.cpu.has("avx512dq")


def _unsigned_quotient(b: Body, x: Reg, y: Reg) -> Reg:
    if _has_wide_conversions(b, x):
        return _by_reciprocal(b, x, y)
    if not x.lanes:
        return b.binary("udiv", x, y)

    def by_doubles() -> Reg:
        doubles = (b.cast("bitcast", b.binary("or", z, _MAGIC), "double") for z in (x, y))
        ratio = b.binary("fdiv", *(b.binary("fsub", z, 2.0**52) for z in doubles))
        held = b.binary("fadd", b.intrinsic("floor", ratio), 2.0**52)
        return b.binary("xor", b.cast("bitcast", held, "i64"), _MAGIC)

    bits = b.call(f"llvm.vector.reduce.or.{x.suffix}", "i64", 0, b.binary("or", x, y))
    return b.either(b.compare("ult", bits, 1 << 52), x, by_doubles, lambda: b.binary("udiv", x, y))


def _by_reciprocal(b: Body, x: Reg, y: Reg) -> Reg:
    """Of unsigned 64-bit lanes. The reciprocal is low by more than four roundings can add, so no
    estimate is too high. The first leaves a quotient under 2**15, and the second one under 2.
    """
    divisor = b.cast("uitofp", y, "double")
    reciprocal, quotient = b.binary("fdiv", divisor.like(1 - 2.0**-50), divisor), x.like(0)
    for _ in range(2):
        part = b.cast("fptoui", b.binary("fmul", b.cast("uitofp", x, "double"), reciprocal), "i64")
        quotient, x = b.binary("add", quotient, part), b.binary("sub", x, b.binary("mul", part, y))
    return b.binary("add", quotient, b.resize(b.compare("uge", x, y), 64, False))


def divide_floats(b: Body, x: Reg, y: Reg) -> tuple[Reg, Reg]:
    """Python's quotient and remainder: the remainder is exact and has the divisor's sign."""
    zero, ratio, rest = x.like(0), b.binary("fdiv", x, y), b.binary("frem", x, y)
    exact = b.compare("oeq", rest, 0)
    opposed = b.binary("xor", b.compare("olt", y, 0), b.compare("olt", rest, 0))
    opposed = b.select(exact, exact.like(0), opposed)
    whole = b.binary("fdiv", b.binary("fsub", x, rest), y)
    whole = b.select(opposed, b.binary("fsub", whole, 1), whole)
    floor = b.intrinsic("floor", whole)
    short = b.compare("ogt", b.binary("fsub", whole, floor), 0.5)
    quotient = b.select(short, b.binary("fadd", floor, 1), floor)
    quotient = b.select(b.compare("oeq", whole, 0), b.intrinsic("copysign", zero, ratio), quotient)
    remainder = b.select(opposed, b.binary("fadd", rest, y), rest)
    remainder = b.select(exact, b.intrinsic("copysign", zero, y), remainder)
    return b.select(b.compare("oeq", y, 0), ratio, quotient), remainder
