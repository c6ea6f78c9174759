"""Rounds Python's numbers to single and double precision."""

import ctypes
import math


def to_single(value: float) -> float:
    return ctypes.c_float(value).value


def round_ratio(numerator: int, denominator: int, bits: int) -> float:
    """The float nearest to an exact ratio, rounded once."""
    try:
        double = numerator / denominator
    except OverflowError:
        return math.inf if numerator > 0 else -math.inf
    if bits == 64:
        return double
    # Rounding to an odd double first keeps the information that a second rounding needs.
    top, bottom = double.as_integer_ratio()
    error = numerator * bottom - top * denominator
    if error and double / math.ulp(double) % 2 == 0:
        double = math.nextafter(double, math.inf if error > 0 else -math.inf)
    return to_single(double)
