import math

import numpy as np
import pytest
from harness import everywhere, plain
from mapping import program_of

import streamlang as sl

CASES = [(function, name) for function in ("exp", "log") for name in ("f32", "f64")]


def routine(function, name):
    return program_of(f"def k(x: sl.{name}) -> sl.{name}:\n    return math.{function}(x)")


@pytest.mark.parametrize(("function", "name"), CASES)
def test_within_one_unit_in_the_last_place(function, name):
    dtype, rng = getattr(sl, name).dtype, np.random.default_rng(1)
    limits = np.finfo(dtype)
    if np.finfo(np.longdouble).nmant <= limits.nmant:
        pytest.skip("this machine has no wider float to compare with")
    reach = math.log(limits.smallest_subnormal), math.log(limits.max) - 1e-3
    xs = np.concatenate([rng.uniform(*span, 200_000) for span in (reach, (-1, 1), (-1e-5, 1e-5))])
    xs = (xs if function == "exp" else np.exp(xs)).astype(dtype)
    exact = getattr(np, function)(xs.astype(np.longdouble))
    program = routine(function, name)
    errors = abs(sl.compile(program)(xs) - exact) / np.spacing(abs(exact).astype(dtype))
    assert errors.max() < 1
    everywhere(program, xs[::3000])


@pytest.mark.parametrize(("function", "name"), CASES)
def test_special_values(function, name):
    inf, nan = math.inf, math.nan
    table = {
        "exp": [
            (0, 1.0),
            (-0.0, 1.0),
            (inf, inf),
            (-inf, 0.0),
            (nan, nan),
            (1e4, inf),
            (-1e4, 0.0),
        ],
        "log": [(1, 0.0), (0, -inf), (-0.0, -inf), (inf, inf), (-inf, nan), (nan, nan), (-1, nan)],
    }
    xs, expected = zip(*table[function], strict=True)
    assert plain(everywhere(routine(function, name), xs)) == plain(expected)
