"""Sums and products with their rounding errors, which carry about twice an f64's digits."""

from streamlang import f64

from ..definitions.kernel import define

# Adding this rounds to an integer, and leaves that integer in the low bits of the sum.
ROUND = 1.5 * 2**52


@define
def exact_sum(large: f64, small: f64) -> tuple[f64, f64]:
    total = large + small
    return total, (large - total) + small


@define
def halves(x: f64) -> tuple[f64, f64]:
    """Two parts of 26 bits, whose products are exact (Veltkamp)."""
    stretched = x * (2.0**27 + 1)
    high = stretched - (stretched - x)
    return high, x - high


@define
def exact_product(a: f64, b: f64) -> tuple[f64, f64]:
    """Dekker's method. It holds while nothing overflows or underflows."""
    (a1, a2), (b1, b2), product = halves(a), halves(b), a * b
    return product, (((a1 * b1 - product) + a1 * b2) + a2 * b1) + a2 * b2
