"""The pure operations in LLVM. None traps or gives poison, whatever an idle lane holds."""

from collections.abc import Sequence

from streamlang.ir.ops import Op
from streamlang.ir.statements import Compute, constant_of
from streamlang.ir.types import BOOL, Scalar, scalar_of

from .division import divide_floats, divide_integers
from .text import Body, Reg, constant, shape_of

_FAST = "reassoc contract nsz arcp "
_FALSE = constant("i1", 0, 0)
_PLAIN = {Op.ADD: "add", Op.SUB: "sub", Op.MUL: "mul", Op.AND: "and", Op.OR: "or", Op.XOR: "xor"}
_FLOAT_PREDICATES = {Op.EQ: "oeq", Op.NE: "une", Op.LT: "olt", Op.LE: "ole"}
_FLOAT_INTRINSICS = {Op.ABS: "fabs", Op.SQRT: "sqrt", Op.FLOOR: "floor", Op.FMA: "fma"}


def compute(b: Body, statement: Compute, args: Sequence[Reg]) -> Reg:
    op, source = statement.op, scalar_of(statement.left.type)
    if op is Op.SELECT:
        return b.select(*args)
    if op is Op.BITCAST:
        return b.cast("bitcast", args[0], shape_of(statement.result.type)[0])
    if op is Op.CONVERT:
        return _convert(b, args[0], source, scalar_of(statement.result.type))
    if op in (Op.FLOORDIV, Op.MOD) and source.is_integer:
        known = constant_of(statement.right)
        return divide_integers(b, op, args[0], args[1], source, known)
    return combine(b, op, args, source, _FAST if statement.fast else "")


def combine(b: Body, op: Op, args: Sequence[Reg], type: Scalar, flags: str = "") -> Reg:
    return _on_floats(b, op, args, flags) if type.is_float else _on_integers(b, op, args, type)


def select_extreme(b: Body, extreme: Compute, x: Reg, y: Reg) -> Reg:
    """A minimum or maximum of integers, in a form that LLVM will not fold back into one."""
    sign = "s" if scalar_of(extreme.result.type).is_signed else "u"
    wins = b.compare(sign + ("lt" if extreme.op is Op.MIN else "gt"), x, y)
    return b.select(wins, b.opaque(x) if x.lanes else b.opaque_integer(x), y)


def _on_floats(b: Body, op: Op, args: Sequence[Reg], flags: str) -> Reg:
    x, y = args[0], args[-1]
    if op in _FLOAT_PREDICATES:
        return b.compare(_FLOAT_PREDICATES[op], x, y)
    if op in _FLOAT_INTRINSICS:
        return b.intrinsic(_FLOAT_INTRINSICS[op], *args, flags=flags)
    if op in (Op.MIN, Op.MAX):
        return b.select(b.compare("olt" if op is Op.MIN else "ogt", y, x), y, x)
    if op in (Op.FLOORDIV, Op.MOD):
        return divide_floats(b, x, y)[op is Op.MOD]
    if op is Op.NEG:
        return b.new(x.element, x.lanes, f"fneg {x}")
    return b.binary(f"f{op} {flags}".strip(), x, y)


def _on_integers(b: Body, op: Op, args: Sequence[Reg], type: Scalar) -> Reg:
    x, y, sign = args[0], args[-1], "s" if type.is_signed else "u"
    match op:
        case Op.EQ | Op.NE:
            return b.compare(op, x, y)
        case Op.LT | Op.LE:
            return b.compare(sign + op, x, y)
        case Op.WITHIN:
            return _within(b, x, y, type)
        case Op.MIN | Op.MAX:
            return b.intrinsic(sign + op, x, y)
        case Op.ADD_SAT | Op.SUB_SAT:
            return b.intrinsic(sign + op.replace("_", "."), x, y)
        case Op.NEG:
            return b.binary("sub", x.like(0), x)
        case Op.NOT:
            return b.binary("xor", x, -1)
        case Op.ABS:
            return b.intrinsic("abs", x, _FALSE) if type.is_signed else x
        case Op.POPCOUNT:
            return b.intrinsic("ctpop", x)
        case Op.CLZ:
            return b.intrinsic("ctlz", x, _FALSE)
        case Op.SHR if type.is_signed:
            return b.binary("ashr", x, b.intrinsic("umin", y, y.like(type.bits - 1)))
        case Op.SHL | Op.SHR:
            shifted = b.binary("shl" if op is Op.SHL else "lshr", x, y)
            return b.select(b.compare("ult", y, type.bits), shifted, x.like(0))
    return b.binary(_PLAIN[op], x, y)


def _within(b: Body, index: Reg, extent: Reg, type: Scalar) -> Reg:
    if type.bits >= 32 or not index.lanes:
        bits = max(type.bits, 32)
        return b.compare("ult", b.resize(index, bits, type.is_signed), b.resize(extent, bits, True))
    # Narrowing the extent, which seldom changes, keeps the comparison in the index's own width.
    last = b.intrinsic("smin", b.binary("sub", extent, 1), extent.like(type.high))
    below = b.compare("ule", index, b.resize(last, type.bits, True))
    return b.binary("and", below, b.compare("sgt", extent, 0))


def _convert(b: Body, x: Reg, source: Scalar, to: Scalar) -> Reg:
    element = shape_of(to)[0]
    if to is BOOL:
        return b.compare("une" if source.is_float else "ne", x, 0)
    if to.is_float and source.is_float:
        return b.cast("fpext" if to.bits > source.bits else "fptrunc", x, element)
    if to.is_float:
        if x.lanes and to.bits == source.bits == 64 and not (b.cpu.is_arm or b.cpu.has("avx512dq")):
            return _wide_to_double(b, x, source.is_signed)
        return b.cast("sitofp" if source.is_signed else "uitofp", x, element)
    if not source.is_float:
        return b.resize(x, to.bits, source.is_signed)
    # LLVM's own saturating conversion goes lane by lane. Both limits here are exact as floats.
    result = b.cast("fptosi" if to.is_signed else "fptoui", x, element)
    result = b.select(b.compare("ogt", x, float(to.low)), result, result.like(to.low))
    result = b.select(b.compare("oge", x, float(to.high + 1)), result.like(to.high), result)
    return b.select(b.compare("ord", x, x), result, result.like(0)) if to.is_signed else result


def _wide_to_double(b: Body, x: Reg, signed: bool) -> Reg:
    """LLVM would go lane by lane. Each half fills a double's low bits; only their sum rounds."""
    bias = 1 << 31 if signed else 0
    high = b.binary("xor", b.binary("lshr", x, 32), (1023 + 84) << 52 | bias)
    low = b.binary("or", b.binary("and", x, (1 << 32) - 1), (1023 + 52) << 52)
    offset = float((1 << 84) + (bias << 32) + (1 << 52))
    upper = b.binary("fsub", b.cast("bitcast", high, "double"), offset)
    return b.binary("fadd", upper, b.cast("bitcast", low, "double"))


def reduce_lanes(b: Body, op: Op, vector: Reg, type: Scalar) -> Reg:
    if not type.is_float:
        name = ("s" if type.is_signed else "u") + op if op in (Op.MIN, Op.MAX) else str(op)
        return b.call(f"llvm.vector.reduce.{name}.{vector.suffix}", vector.element, 0, vector)
    while (half := vector.lanes // 2) >= 1:
        halves = [b.shuffle(vector, vector, range(start, start + half)) for start in (0, half)]
        vector = combine(b, op, halves, type)
    return b.extract(vector, 0)


def prefix_sum(b: Body, vector: Reg) -> Reg:
    lanes, total, distance = vector.lanes, vector, 1
    while distance < lanes:
        shifted = b.shuffle(total.like(0), total, range(lanes - distance, 2 * lanes - distance))
        total, distance = b.binary("add", total, shifted), 2 * distance
    return b.binary("sub", total, vector)
