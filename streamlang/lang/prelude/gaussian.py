"""The error function and its complement."""

import math

from streamlang import f64

from ..definitions.intrinsics import polynomial
from ..definitions.kernel import define
from .exact import exact_product
from .exponentials import exp_of_sum

# The series of erf(x) / x - 1, in x * x.
SERIES = (
    0.1283791670955126,
    *((-1) ** n * 1.1283791670955126 / (math.factorial(n) * (2 * n + 1)) for n in range(1, 14)),
)
# (1 + 2 x) exp(x * x) erfc(x) is nearly flat (Shepherd and Laframboise). This interpolates it at
# 23 Chebyshev points in t = (x - 4) / (x + 4), for x from 0 to 28.
FLAT = (
    1.2329951186255526, -0.1396211168405629, 0.01537965210262074, 0.06809705425473732,
    -0.10103906603635213, 0.09373283499679412, -0.06633036581152939, 0.03716751556249286,
    -0.016197734059115006, 0.005031969755895426, -0.00075777334141333, -0.00019925550755614952,
    0.000150622243948303, -2.4403169244974074e-05, -1.1224789135154701e-05, 5.7178872846321855e-06,
    3.0135049944875397e-07, -8.351619688696847e-07, 6.270727157198311e-08, 1.1534943745754157e-07,
    -7.71541861441783e-09, -1.3670989863347383e-08, -1.8206098680308682e-09,
)  # fmt: skip


@define
def upper_tail(x: f64) -> f64:
    """erfc(|x|)."""
    x = min(abs(x), 28.0)
    square, error = exact_product(x, x)
    flat = polynomial((x - 4.0) / (x + 4.0), FLAT)
    return flat / (1.0 + 2.0 * x) * exp_of_sum(-square, -error)


@define
def near_middle(x: f64) -> f64:
    return x + x * polynomial(x * x, SERIES)


@define
def erf(x: f64) -> f64:
    middle, outer = near_middle(x), math.copysign(1.0 - upper_tail(x), x)
    return middle if abs(x) < 0.6 else outer


@define
def erfc(x: f64) -> f64:
    middle, tail = 1.0 - near_middle(x), upper_tail(x)
    return middle if abs(x) < 0.6 else 2.0 - tail if x < 0.0 else tail
