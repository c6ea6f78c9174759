"""Where the language's numbers differ from Python's: fixed widths, casts and strict floats."""

import itertools
import math

import numpy as np
import pytest
from harness import everywhere, plain
from mapping import kernel_of, program_of

import streamlang as sl

INTEGERS = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
NAN, INF = math.nan, math.inf


@pytest.mark.parametrize("name", INTEGERS)
@pytest.mark.slow
def test_integer_operations_at_the_edges_of_each_type(name):
    limits = np.iinfo(getattr(sl, name).dtype)
    low, high, bits = int(limits.min), int(limits.max), limits.bits

    def wrap(x):
        return (x - low) % 2**bits + low

    def shift(b):
        return b if 0 <= b < bits else bits

    meanings = {
        "a + b": lambda a, b: wrap(a + b),
        "a - b": lambda a, b: wrap(a - b),
        "a * b": lambda a, b: wrap(a * b),
        "a // b if b else 0": lambda a, b: wrap(a // b) if b else 0,
        "a % b if b else 0": lambda a, b: a % b if b else 0,
        "a // 7": lambda a, b: a // 7,
        "a % 8": lambda a, b: a % 8,
        "a << b": lambda a, b: wrap(a << shift(b)),
        "a >> b": lambda a, b: a >> shift(b),
        "abs(a)": lambda a, b: wrap(abs(a)),
        "-a ^ ~b": lambda a, b: wrap(-a ^ ~b),
        "a**3": lambda a, b: wrap(a**3),
        "min(a, b)": min,
        "sl.add_sat(a, b)": lambda a, b: min(max(a + b, low), high),
        "sl.sub_sat(a, b)": lambda a, b: min(max(a - b, low), high),
        "sl.popcount(a)": lambda a, b: (a % 2**bits).bit_count(),
        "sl.clz(a)": lambda a, b: bits - (a % 2**bits).bit_length(),
    }
    values = {low, low + 1, -7, -1, 0, 1, 3, bits - 1, bits, high // 2 + 1, high}
    pairs = list(itertools.product(sorted(x for x in values if x >= low), repeat=2))
    program = program_of(f"""
        T = sl.{name}
        def k(pair: tuple[T, T]) -> tuple[{", ".join("T" * len(meanings))}]:
            a, b = pair
            return {", ".join(meanings)}
    """)
    assert plain(everywhere(program, pairs)) == [[f(*x) for f in meanings.values()] for x in pairs]


@pytest.mark.parametrize("name", ["f32", "f64"])
def test_a_float_cast_to_an_integer_truncates_and_saturates(name):
    program = program_of(f"""
        def k(x: sl.{name}) -> tuple[{", ".join(f"sl.{t}" for t in INTEGERS)}]:
            return {", ".join(f"sl.{t}(x)" for t in INTEGERS)}
    """)
    values = [NAN, INF, -INF, 0.75, -0.75, -1.5, 255.5, 2.0**31, -(2.0**31), 2.0**63, 2.0**64]
    limits = [np.iinfo(getattr(sl, t).dtype) for t in INTEGERS]
    expected = [[0 if x != x else int(min(max(x, t.min), t.max)) for t in limits] for x in values]
    assert plain(everywhere(program, values)) == expected


@pytest.mark.parametrize(
    ("given", "value", "expressions", "types", "expected"),
    [
        ("i32", -1, "sl.u8(x), sl.i8(x), sl.u64(x)", "u8 i8 u64", [255, -1, 2**64 - 1]),
        ("u8", 100, "x + 200, x + sl.i32(200)", "i32 i32", [44, 300]),
        ("u64", 2**64 - 1, "x - 1, sl.f64(x)", "u64 f64", [2**64 - 2, 2.0**64]),
        ("i32", 2**24 + 1, "x + sl.f32(0), x + 0.0", "f64 f64", [2.0**24, 2.0**24 + 1]),
        ("f32", 1, "x * 0.1, x / 0", "f64 f64", [float(np.float32(0.1)), INF]),
        ("f64", NAN, "min(x, 1), min(1, x), max(x, 1)", "f64 f64 f64", [NAN, 1.0, NAN]),
        ("f64", -0.0, "min(x, 0.0), max(x, 0.0), x + 0", "f64 f64 f64", [-0.0, -0.0, 0.0]),
        ("f64", 1 + 2**-30, "x * x - 1, sl.fma(x, x, -1)", "f64 f64", [2**-29, 2**-29 + 2**-60]),
        ("f64", 1, "x + 1e16 - 1e16, math.sqrt(-x)", "f64 f64", [0.0, NAN]),
        ("i32", 256, "sl.i8(bool(x)), sl.i8((x > 0) ^ True)", "i8 i8", [1, 0]),
    ],
)
def test_mixed_types_and_strict_floats(given, value, expressions, types, expected):
    gives = ", ".join(f"sl.{name}" for name in types.split())
    program = program_of(f"def k(x: sl.{given}) -> tuple[{gives}]:\n    return {expressions}")
    assert plain(everywhere(program, [value])) == plain([expected])


def test_a_variable_has_the_type_of_its_annotation_or_first_value():
    k = kernel_of("""
        def k(x: sl.u8) -> tuple[sl.i64, sl.i64, sl.i64]:
            bare, same = 2147483647, x
            wide: sl.i64 = 2147483647
            bare += x
            same += x
            wide += x
            return bare, same, wide
    """)
    assert k(200) == (199 - 2**31, 144, 2**31 + 199)


def test_constants_fold_with_pythons_signs():
    k = kernel_of("""
        def k() -> tuple[sl.i32, sl.i32, sl.i32, sl.i32]:
            return -7 // 2, 7 % -2, sl.i32(-7) // 2, sl.i32(7) % -2
    """)
    assert k() == (-4, -1, -4, -1)


def test_fastmath_stays_close():
    source = """
        def k(a: sl.Array[sl.f32]) -> sl.f32:
            total: sl.f32 = 0
            for x in a:
                total += x * x / 3
            return total
    """
    rows = np.random.default_rng(0).random((20, 50), np.float32)
    found = sl.compile(program_of(source, fastmath=True))(rows)
    np.testing.assert_allclose(found, (rows**2 / 3).sum(axis=1), rtol=1e-5)
