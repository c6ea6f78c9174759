"""What each pure operation means on Python numbers, for the interpreter and constant folding."""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from .ops import Op
from .rounding import round_ratio, to_single
from .types import BOOL, F32, Scalar

Meaning = Callable[..., Any]

# An `sl.parallel` loop reduces floats in aligned blocks of this many iterations, each by halving.
TREE_BLOCK = 32


def identity(op: Op, type: Scalar) -> int | float:
    """The value from which a reduction starts."""
    if type.is_float:
        return {Op.ADD: 0.0, Op.MIN: math.inf, Op.MAX: -math.inf}[op]
    ones = -1 if type.is_signed else type.high
    return {Op.MIN: type.high, Op.MAX: type.low, Op.MUL: 1, Op.AND: ones}.get(op, 0)


def halve(combine: Meaning, terms: list[Any]) -> Any:
    """The fixed reduction tree: the upper half meets the lower half until one term is left."""
    while len(terms) > 1:
        half = len(terms) // 2
        terms = [combine(low, high) for low, high in zip(terms[:half], terms[half:], strict=True)]
    return terms[0]


@cache
def meaning(op: Op, operand: Scalar, result: Scalar) -> Meaning:
    """The function that computes `op` when its last operand has type `operand`."""
    if op in _ON_ANY_TYPE:
        return _ON_ANY_TYPE[op]
    if op is Op.CONVERT:
        return result.convert
    if op is Op.BITCAST:
        return lambda a: np.array(a, operand.dtype).view(result.dtype).item()
    if result is BOOL:
        return _ON_BOOLS[op]
    if op is Op.FMA:
        return lambda a, b, c: _fused(a, b, c, result)
    if result.is_float:
        if op in (Op.FLOORDIV, Op.MOD):
            return _numpy_division(op, result)
        exact = _ON_FLOATS[op]
        # A double has over twice a single's digits, so rounding twice is harmless for these.
        return (lambda *args: to_single(exact(*args))) if result is F32 else exact
    unbounded = _on_integers(result)[op]
    low, mask = result.low, (1 << result.bits) - 1
    return lambda *args: ((unbounded(*args) - low) & mask) + low


def _fused(a: float, b: float, c: float, type: Scalar) -> float:
    if not (math.isfinite(a) and math.isfinite(b)) or a == 0 or b == 0:
        return a * b + c
    if not math.isfinite(c):
        return c
    (an, ad), (bn, bd), (cn, cd) = (x.as_integer_ratio() for x in (a, b, c))
    return round_ratio(an * bn * cd + cn * ad * bd, ad * bd * cd, type.bits)


def _divide(a: float, b: float) -> float:
    if b != 0:
        return a / b
    return math.nan if a == 0 or math.isnan(a) else math.copysign(math.inf, a) * math.copysign(1, b)


def _numpy_division(op: Op, type: Scalar) -> Meaning:
    """NumPy follows Python here, in either precision, and gives IEEE values for a zero divisor."""
    function = np.floor_divide if op is Op.FLOORDIV else np.remainder

    def divide(a: float, b: float) -> float:
        with np.errstate(all="ignore"):
            return float(function(type.dtype.type(a), type.dtype.type(b)))

    return divide


def _on_integers(type: Scalar) -> dict[Op, Meaning]:
    bits, mask = type.bits, (1 << type.bits) - 1
    return {
        Op.ADD: operator.add,
        Op.SUB: operator.sub,
        Op.MUL: operator.mul,
        Op.FLOORDIV: lambda a, b: a // b if b else 0,
        Op.MOD: lambda a, b: a % b if b else 0,
        Op.NEG: operator.neg,
        Op.ABS: abs,
        Op.AND: operator.and_,
        Op.OR: operator.or_,
        Op.XOR: operator.xor,
        Op.NOT: operator.invert,
        Op.SHL: lambda a, b: a << min(b & mask, bits),
        Op.SHR: lambda a, b: a >> min(b & mask, bits),
        Op.ADD_SAT: lambda a, b: min(max(a + b, type.low), type.high),
        Op.SUB_SAT: lambda a, b: min(max(a - b, type.low), type.high),
        Op.POPCOUNT: lambda a: (a & mask).bit_count(),
        Op.CLZ: lambda a: bits - (a & mask).bit_length(),
    }


_ON_ANY_TYPE: dict[Op, Meaning] = {
    Op.MIN: min,
    Op.MAX: max,
    Op.EQ: operator.eq,
    Op.NE: operator.ne,
    Op.LT: operator.lt,
    Op.LE: operator.le,
    Op.WITHIN: lambda index, extent: 0 <= index < extent,
    Op.SELECT: lambda condition, a, b: a if condition else b,
}
_ON_BOOLS: dict[Op, Meaning] = {
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.NOT: operator.not_,
}
_ON_FLOATS: dict[Op, Meaning] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.DIV: _divide,
    Op.NEG: operator.neg,
    Op.ABS: abs,
    Op.SQRT: lambda a: math.sqrt(a) if a >= 0 else math.nan,
    Op.FLOOR: lambda a: math.copysign(math.floor(a), a) if math.isfinite(a) else a,
}
