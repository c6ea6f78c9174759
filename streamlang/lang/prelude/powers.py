"""Powers, logarithms to other bases, and the hyperbolic functions. None branches."""

import math

from streamlang import f32, f64, i64

from ..definitions.intrinsics import bitcast, polynomial
from ..definitions.kernel import define
from . import exponentials
from .exact import ROUND, exact_product, exact_sum
from .exponentials import LN2_HIGH, LN2_LOW, LOG2_E, E, L

# Each is a pair: the nearest float, and what that leaves.
TWO_THIRDS = 0.6666666666666666, 3.700743415417188e-17
LN_2 = 0.6931471805599453, 2.3190468138462996e-17
OVER_LN_2 = 1.4426950408889634, 2.0355273740931033e-17
OVER_LN_10 = 0.4342944819032518, 1.098319650216765e-17
ATANH = tuple(2 / (2 * n + 1) for n in range(2, 13))  # the series of 2 atanh, from its third term
SHORT_ATANH, SHORT_EXP = L[:7], E[:10]
HUGE_EXPONENT = 2.0**70  # beyond this, every power is 0, 1 or infinity


@define
def long_log(x: f64) -> tuple[f64, f64]:
    """The logarithm of a positive, finite x to about 64 bits, as a sum of two floats."""
    k, f = exponentials.about_one(x)
    divisor, divisor_low = exact_sum(2.0, f)
    reciprocal = 1.0 / divisor
    s = f * reciprocal
    back, back_low = exact_product(s, divisor)
    s_low = (((f - back) - back_low) - s * divisor_low) * reciprocal
    z, z_low = exact_product(s, s)
    cube, cube_low = exact_product(z, s)
    factor, factor_low = exact_sum(TWO_THIRDS[0], z * polynomial(z, ATANH))
    tail, low = exact_product(cube, factor)
    low += cube * (factor_low + TWO_THIRDS[1]) + (cube_low + z_low * s) * factor
    low += 2.0 * s_low * (1.0 + z + z * z)
    series, series_low = exact_sum(2.0 * s, tail)
    high, high_low = exact_sum(k * LN2_HIGH, series)
    return exact_sum(high, high_low + (series_low + low + k * LN2_LOW))


@define
def log_times(x: f64, factor: tuple[f64, f64]) -> f64:
    high, low = long_log(x)
    product, error = exact_product(high, factor[0])
    return exponentials.if_in_domain(x, product + (error + (high * factor[1] + low * factor[0])))


@define
def log2(x: f64) -> f64:
    return log_times(x, OVER_LN_2)


@define
def log10(x: f64) -> f64:
    return log_times(x, OVER_LN_10)


@define
def signed_power(x: f64, y: f64, size: f64) -> f64:
    """x ** y, given |x| ** y."""
    whole = math.floor(y) == y
    odd = whole and math.floor(0.5 * y) != 0.5 * y
    result = math.copysign(size, x) if odd else size
    invalid = x != x or (-math.inf < x < 0.0 and not whole)
    return 1.0 if y == 0.0 or x == 1.0 else math.nan if invalid else result


@define
def pow(x: f64, y: f64) -> f64:
    size = abs(x)
    high, low = long_log(size)
    held = min(max(y, -HUGE_EXPONENT), HUGE_EXPONENT)
    product, error = exact_product(high, held)
    product = (size - 1.0) * y * math.inf if size == 0.0 or size == math.inf else product
    return signed_power(x, y, exponentials.exp_of_sum(product, error + low * held))


@define
def short_log(x: f32) -> f64:
    """The logarithm to about 40 bits, which is enough for any power that an f32 can hold."""
    k, f = exponentials.about_one(x)
    s = f / (2.0 + f)
    return exponentials.if_in_domain(x, k * LN_2[0] + s * polynomial(s * s, SHORT_ATANH))


@define
def pow32(x: f32, y: f32) -> f32:
    held = min(max(y, -HUGE_EXPONENT), HUGE_EXPONENT)
    product = min(max(short_log(abs(x)) * held, -110.0), 90.0)
    rounded = product * LOG2_E + ROUND
    scale = bitcast(f64, (bitcast(i64, rounded) + 1023) << 52)
    size = polynomial(product - (rounded - ROUND) * LN_2[0], SHORT_EXP) * scale
    return signed_power(x, y, size)


@define
def exp2(x: f64) -> f64:
    held = min(max(x, -1100.0), 1100.0)
    product, error = exact_product(held, LN_2[0])
    return exponentials.exp_of_sum(product, error + held * LN_2[1])


@define
def expm1(x: f64) -> f64:
    held = min(max(x, -40.0), 710.0)
    rounded = held * LOG2_E + ROUND
    k = rounded - ROUND
    small = exponentials.near_zero(held - k * LN2_HIGH, k * LN2_LOW)
    half = bitcast(f64, (bitcast(i64, rounded) + 1022) << 52)  # 2**k itself may overflow
    return math.copysign(small if k == 0.0 else 2.0 * (half * small + (half - 0.5)), x)


@define
def log1p(x: f64) -> f64:
    total = 1.0 + x
    lost = (x - (total - 1.0)) / total
    return math.copysign(1.0, x) * abs(math.log(total) + (lost if abs(lost) < 1.0 else 0.0))


@define
def sinh(x: f64) -> f64:
    """Where exp(x) could overflow before it is halved, this squares exp(x / 2)."""
    large = abs(x) > 700.0
    e = math.expm1(0.5 * abs(x) if large else abs(x))
    return math.copysign(0.5 * e * e if large else 0.5 * (e + e / (e + 1.0)), x)


@define
def cosh(x: f64) -> f64:
    large = abs(x) > 700.0
    e = math.exp(0.5 * abs(x) if large else abs(x))
    return 0.5 * e * e if large else 0.5 * e + 0.5 / e


@define
def tanh(x: f64) -> f64:
    e = math.expm1(2.0 * min(abs(x), 20.0))
    return math.copysign(e / (e + 2.0), x)


@define
def hypot(x: f64, y: f64) -> f64:
    larger = max(abs(x), abs(y))
    scale = 2.0**-600 if larger > 2.0**500 else 2.0**600 if larger < 2.0**-400 else 1.0
    a, b = x * scale, y * scale
    return math.inf if math.isinf(x) or math.isinf(y) else math.sqrt(a * a + b * b) / scale
