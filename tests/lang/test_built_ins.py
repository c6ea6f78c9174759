"""Built-in functions, reductions and the statements that are rewritten, against Python itself."""

import math
import textwrap

import numpy as np
import pytest
from harness import everywhere, plain
from mapping import kernel_of, program_of

import streamlang as sl

rng = np.random.default_rng(0)
ROWS = [rng.integers(-9, 10, n).tolist() for n in [0, 1, 2, *rng.integers(0, 12, 30)]]
TEXTS = [b"", b"GE", b"GET", b"GET /a b", b"PUT /", b"12 GET"]
HALVES = [k / 4 for k in range(-11, 12)] + [2.0**31 - 0.75, -(2.0**31) - 0.5, 0.49999999999999994]
WIDE = [0, 1, 2, 3, 4, 99, 2**26, 2**52 - 1, (2**31 + 5) ** 2 - 1, (2**31 + 5) ** 2, 2**63 - 1]

CASES = {
    "sums": (
        """
def k(a: sl.Array[sl.i32]) -> tuple[sl.i32, sl.i32, sl.i32, sl.f64, sl.i32, sl.i32]:
    x = 7
    pairs = sum(x * y for i, x in enumerate(a) if x > 0 if i != 3 for y in a[:i] if y < 5)
    nested = sum([sum(range(y)) for y in a], start=x)
    return sum(a), pairs, nested, sum((y / 4 for y in a), 0.5), sum(y > 0 for y in a), x
""",
        ROWS,
    ),
    "extremes": (
        """
def k(a: sl.Array[sl.i32]) -> tuple[sl.i32, sl.i32, sl.i32, sl.i32, sl.i32, sl.i32]:
    if not len(a):
        return min(a, default=-1), 0, 0, 0, 0, max([1, 5, 2])
    at, low = min(enumerate(a), key=lambda pair: pair[1])
    odd = max((x for x in a if x % 2), default=-99)
    return max(a), at, low, odd, max(a, key=abs), min(range(len(a)), key=lambda i: abs(a[i] - 3))
""",
        ROWS,
    ),
    "searches stop at the first": (
        """
def k(a: sl.Array[sl.i32]) -> tuple[bool, bool, bool, bool, bool, bool]:
    guarded = any(x == 0 or 9 // a[i] > 3 for i, x in enumerate(a))
    twins = any(a[i] == y for i in range(len(a)) for y in a[:i] if y > 0)
    n = len(a)
    return guarded, twins, all(a), 3 not in a, n in range(2, 5), n in range(1, 9, 3)
""",
        ROWS,
    ),
    "text": (
        """
def k(t: sl.Array[sl.u8]) -> tuple[bool, bool, sl.i32, sl.i32]:
    return t[:3] == b"GET", b"" != t, sum(t), sum(int(c) << 8 for c in t if c in b" /")
""",
        TEXTS,
    ),
    "match": (
        """
def k(a: sl.Array[sl.i32]) -> sl.i32:
    total = 0
    for x in a:
        match x % 7:
            case 0 | 1:
                continue
            case 2 if total > 5:
                break
            case rest if rest > 4:
                total += rest
            case _:
                total -= 1
    match a:
        case []:
            return -100
        case [_, 0 | 1 | -1] | [_]:
            return -200
    match total > 0, len(a) % 2:
        case True, 1:
            return total
        case _:
            return -total
""",
        ROWS,
    ),
    "else on loops": (
        """
def k(a: sl.Array[sl.i32]) -> sl.i32:
    total = 0
    for x in a:
        for y in [2, 3]:
            if x % y == 0:
                break
        else:
            total += x
            if total > 9:
                break
            continue
        total += 100
    else:
        while total > 300:
            total -= 7
        else:
            return -total
    return total
""",
        ROWS,
    ),
    "assignment expressions": (
        """
def k(a: sl.Array[sl.i32]) -> sl.i32:
    i, total = 0, 0
    while i < len(a) and (x := a[i]) != 0:
        if x > 0 and (half := x // 2) > 1:
            total += half
        i += 1
    else:
        total += 1000
    while (i := i - 2) > 0:
        total += i
    return (n := total + i) * n
""",
        ROWS,
    ),
    "tuples, copies and fills": (
        """
def k(a: sl.Array[sl.i32]) -> tuple[sl.Array[sl.i32], sl.i32, sl.i32]:
    n = len(a)
    b = a.copy()
    for i in sl.parallel(2, n - 1):
        b[i] = a[i - 1] + a[i + 1]
    return b, [5, 6, 7][n % 3] + ((n, 1), (2, -n))[n % 2][n // 2 % 2], max(*divmod(n, 3))
""",
        ROWS,
    ),
    "rounding": (
        """
def k(x: sl.f64) -> tuple[sl.i32, sl.i32, sl.f64, sl.f64, sl.f64, bool]:
    whole = float(math.trunc(x)) + 0.0
    return int(x), round(x), whole, math.fmod(x, -0.75), math.radians(x), math.isfinite(x)
""",
        HALVES,
    ),
    "integers": (
        """
def k(x: sl.i64) -> tuple[sl.i32, sl.i32, sl.i64, sl.i64, sl.i64, sl.i64]:
    power = (x % 7 - 3) ** (x % 23)
    return x.bit_count(), (-x).bit_length(), math.isqrt(x), math.gcd(-x, 36), power, 10 ** (x % 19)
""",
        WIDE,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_kernel_gives_what_python_gives(name):
    source, records = CASES[name]
    names = {"sl": sl, "math": math}
    exec(textwrap.dedent(source).replace("sl.parallel", "range"), names)
    expected = list(map(names["k"], records))
    assert plain(everywhere(program_of(source), records)) == plain(expected)


def test_a_view_is_filled_and_a_copy_is_private():
    source = """
    def k(m: sl.Matrix[sl.u8]) -> tuple[sl.Matrix[sl.u8], sl.u8]:
        out = m[1:].copy()
        out[0] = 7
        out[1:, 1:] = 9
        return out, m[1, 0]
    """
    (result,) = everywhere(program_of(source), [np.arange(9).reshape(3, 3)])
    assert plain(result) == [[[7, 7, 7], [6, 9, 9]], 3]


def test_extremes_treat_nan_as_python_does():
    rows = [[math.nan, 1.0], [1.0, math.nan, 0.0], [0.0, -0.0]]
    program = program_of("def k(a: sl.Array[sl.f64]) -> sl.f64: return min(a)")
    assert plain(everywhere(program, rows)) == plain(list(map(min, rows)))


def test_sums_of_narrow_integers_are_wide():
    source = "def k(a: sl.Array[sl.u32]) -> tuple[sl.i64, sl.u32]: return sum(a), sum(a, sl.u32(0))"
    assert kernel_of(source)([2**32 - 1, 3]) == (2**32 + 2, 2)


def test_faults_name_their_cause():
    source = """
    def k(case: tuple[sl.i32, sl.f32], a: sl.Array[sl.i32]) -> sl.i32:
        n, x = case
        assert n != 1, "n is\\n {one}"
        if n == 2:
            return max(a[:0])
        if n == 3:
            return sum(p * q for p, q in zip(a, a[1:], strict=True))
        return int(x) + (math.isqrt(n) if n == -1 else 3**n) + (n, n)[n // 2]
    """
    faults = {
        (1, 0): "assertion failed: n is {one}",
        (2, 0): "max() has no items",
        (3, 0): "the lengths are 2 and 1",
        (0, 2.0**31): "NaN or does not fit in i32",
        (0, math.nan): "NaN or does not fit in i32",
        (-1, 0): "isqrt() cannot take -1",
        (-2, 0): "an integer's exponent cannot take -2",
        (4, 0): "index 2 is out of bounds for length 2",
    }
    for backend in ("interp", "native"):
        exe = sl.compile(program_of(source), backend)
        assert exe([(0, -(2.0**31))], [1, 2]).tolist() == [1 - 2**31]
        for case, problem in faults.items():
            with pytest.raises(sl.KernelError) as caught:
                exe([(0, 0), case], [1, 2])
            assert problem in str(caught.value) and caught.value.record == 1
