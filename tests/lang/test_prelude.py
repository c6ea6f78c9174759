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


# The bound for f64, in units in the last place. Each f32 is that result rounded.
BOUNDS = {
    **dict.fromkeys(["exp2", "log2", "log10", "sin", "cos", "pow"], 1),
    **dict.fromkeys(["expm1", "log1p", "hypot", "degrees", "radians"], 2),
    **dict.fromkeys(["tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh"], 4),
}
EDGES = [0.0, 1, 0.5, 2, 3, math.inf, 5e-324, 1.7e308, 710.3, 1e22, math.pi, 2.0**53 + 2]
EDGES += [6381956970095103 * 2.0**797]  # the f64 that is nearest to a multiple of pi / 2
EDGES += [math.nan, *(-x for x in EDGES)]


def samples(rng, n=2000):
    spans = [rng.uniform(-reach, reach, n) for reach in (1, 8, 750, 2e6)]
    any_bits = rng.integers(0, 2**64, n, np.uint64).view(np.float64)
    return np.concatenate([*spans, rng.normal(1, 0.01, n), any_bits, np.arange(n) * math.pi / 2])


def on_pairs(expression, name="f64"):
    head = f"def k(i: sl.i32, xs: sl.Array[sl.{name}], ys: sl.Array[sl.{name}]) -> sl.{name}:"
    return program_of(f"{head}\n    x, y = xs[i], ys[i]\n    return {expression}")


def assert_within(bound, found, exact):
    rounded = exact.astype(found.dtype)
    ordinary = np.isfinite(rounded) & (rounded != 0)
    assert plain(found[~ordinary]) == plain(rounded[~ordinary])
    units = np.spacing(np.minimum(abs(rounded), np.finfo(found.dtype).max / 1.5))
    assert (abs(found - exact) / units)[ordinary].max() < bound


@pytest.mark.skipif(np.finfo(np.longdouble).nmant <= 52, reason="no wider float to compare with")
@pytest.mark.parametrize(
    ("function", "name"), [*((function, "f64") for function in BOUNDS), ("pow", "f32")]
)
@np.errstate(all="ignore")
@pytest.mark.slow
def test_error_bounds_and_special_values(function, name):
    rng, dtype = np.random.default_rng(2), getattr(sl, name).dtype
    bases = rng.uniform(0.5, 2, 2000)
    xs = np.concatenate([np.repeat(EDGES, len(EDGES)), samples(rng), bases]).astype(dtype)
    extreme = rng.uniform(-700, 700, 2000) / np.log(bases)
    ys = np.concatenate([np.tile(EDGES, len(EDGES)), samples(rng), extreme]).astype(dtype)
    reference = getattr(np, function)
    program = on_pairs(f"math.{function}({', '.join('xy'[: reference.nin])})", name)
    exact = reference(*(each.astype(np.longdouble) for each in (xs, ys)[: reference.nin]))
    indices = np.arange(len(xs))
    found = sl.compile(program)(indices, xs, ys)
    assert_within(BOUNDS[function] if name == "f64" else 0.501, found, exact)
    some = np.r_[0 : len(EDGES) ** 2 : len(EDGES) + 1, 0 : len(xs) : 500]
    assert plain(sl.compile(program, "interp")(some, xs, ys)) == plain(found[some])


@pytest.mark.parametrize(("function", "bound"), [("erf", 2), ("erfc", 6)])
def test_the_error_function(function, bound):
    rng = np.random.default_rng(3)
    xs = np.concatenate([EDGES, rng.uniform(-3, 3, 3000), rng.uniform(0, 27, 3000)])
    exact = np.array(list(map(getattr(math, function), xs)))
    found = sl.compile(routine(function, "f64"))(xs)
    with np.errstate(all="ignore"):
        assert_within(bound + 2, found, exact)  # Python's own has an error too
    everywhere(routine(function, "f64"), xs[:40])


def test_exact_powers_and_logarithms_are_exact():
    source = """
    def k(n: sl.i32) -> tuple[sl.f64, sl.f64, sl.f64]:
        return 10.0**n, math.log10(10.0**n), math.log2(2.0**-n)
    """
    expected = [(float(10**n), float(n), float(-n)) for n in range(23)]
    assert everywhere(program_of(source), range(23)).tolist() == expected


def test_a_machine_with_a_library_still_knows_exp_and_log_by_name():
    program = program_of("def k(x: sl.f64) -> sl.f64: return math.log(math.exp(x), 2)")
    listing = sl.compile(program, "cell").emit("schedule")
    assert "kernel exp64" in listing and "kernel log64" in listing
