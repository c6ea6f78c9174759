"""What is accepted as linear, and where the errors point."""

import math

import numpy as np
import pytest
from sources import define

import streamlang as sl


def reducing(body, semiring="'max', '+'", state="sl.i32", first=0, method="partitioned"):
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    return define(
        f"@sl.kernel\ndef step(s: {state}, x: sl.i32) -> {state}:\n{lines}"
        "@sl.kernel\ndef clip(a: sl.i32) -> sl.i32:\n    return min(a, 9)\n"
        "@sl.program\ndef last(xs: sl.Stream[sl.i32]):\n"
        f"    declared = sl.recurrence(step, sl.Semiring({semiring}), method='{method}')\n"
        f"    return xs.reduce(declared, {first})\n"
        f"@sl.program\ndef plain(xs: sl.Stream[sl.i32]):\n    return xs.reduce(step, {first})\n"
    )


def marked(error):
    """The text above the carets."""
    _, code, carets, _ = str(error.value).split("\n")
    return code[carets.index("^") : len(carets)]


@pytest.mark.parametrize(
    ("body", "term", "problem"),
    [
        ("return max(x, s + s)", "s + s", "not monadic"),
        ("return max(x, 2 * s)", "2 * s", "neither a join nor an extension"),
        ("return max(0, x - s)", "x - s", "neither a join nor an extension"),
        ("return s + x if s > 0 else x", "s > 0", "compares the state"),
        ("return clip(s + x)", "min(a, 9)", "neither a join nor an extension"),
        ("return sl.i32(s + sl.i64(x))", "s + sl.i64(x)", "from i32 to i64"),
        ("t = sl.scratch(sl.i32, 4)\nreturn t[s]", "t[s]", "index"),
        ("for _ in range(s):\n    x += 1\nreturn x", "for _ in range(s):", "depends on the state"),
        ("t = sl.scratch(sl.i32, 2)\nt[x & 1] = s\nreturn t[0] + t[1]", "t[0] + t[1]", "monadic"),
        ("for _ in range(3):\n    x = x + s\nreturn x", "x + s", "not monadic"),
        ("for k in sl.parallel(3):\n    x += s\nreturn x", "for k in sl.parallel(3):", "reduces"),
    ],
)
def test_an_error_points_at_the_offending_term(body, term, problem):
    with pytest.raises(sl.CompileError, match=rf"not linear over \(max, \+\).*{problem}") as error:
        sl.compile(reducing(body).last, "interp")
    assert marked(error) == term


@pytest.mark.parametrize(
    ("body", "semiring"),
    [
        ("if x % 7 == 0:\n    return 3\nreturn s - x", "'max', '+'"),
        ("return max(s + x * x % 5 - 2, abs(x))", "'max', '+'"),
        ("for k in range(x):\n if k == 2:\n  break\n s = max(s - 3, k)\nreturn s", "'max', '+'"),
        ("b = x\nfor k in sl.parallel(3):\n    b = max(b, s - k * x)\nreturn b", "'max', '+'"),
        ("t = sl.scratch(sl.i32, 2)\nt[x & 1] = s + x\nreturn max(t[0], t[1] - 1)", "'max', '+'"),
        ("while x > 0:\n    s, x = min(s + 1, 50 * x), x - 9\nreturn s", "'min', '+'"),
        ("return x - (s << 3) + s + -s * 31", "'+', '*'"),
        ("return x", "'+', '*'"),
        ("return s", "'max', 'min'"),
    ],
)  # fmt: skip
def test_kernels_as_people_write_them(body, semiring):
    made, xs = reducing(body, semiring, first=7), np.random.default_rng(1).integers(-20, 20, 300)
    last, plain = sl.compile(made.last, nodes=1), sl.compile(made.plain, "interp")
    assert [last(xs[:n]) for n in (0, 1, 5, 98, 300)] == [plain(xs[:n]) for n in (0, 1, 5, 98, 300)]


@pytest.mark.parametrize("method", ["sequential", "partitioned"])
def test_minus_infinity_stays_so(method):
    low = -(2**31)
    never = sl.compile(reducing("return s + x", first=low, method=method).last)
    assert never([10**9, -5] * 999) == low
    total = sl.compile(reducing("return s + x", first=5, method=method).last)
    assert (total([3] * 99), total([3] * 50 + [low] + [10**9] * 50)) == (302, low)
    # The coefficient of the first state falls far below the range, while the state does not.
    floored = sl.compile(reducing("return max(s + x, 0)", first=10**9, method=method).last)
    assert floored([-(10**9)] * 399 + [4]) == 4


def test_a_term_outside_the_semiring_is_a_fault_at_its_record():
    exe = sl.compile(reducing("return max(s * x, 1)", "'max', '*'").last, "native", 2, "parallel")
    with pytest.raises(sl.KernelError, match="record 777: this term is negative") as error:
        exe([1] * 777 + [-1] * 300)
    assert str(error.value).endswith("max(s * x, 1)\n" + " " * 15 + "^^^^^")


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"state": "sl.f64"}, "fastmath=True"),
        ({"state": "sl.u32"}, "needs numbers below zero"),
        ({"state": "tuple[sl.i32, sl.i64]", "first": (0, 0)}, "numbers of one type"),
        ({"state": f"tuple[{'sl.i8, ' * 17}]", "first": (0,) * 17}, "keep them in an sl.Array"),
        ({"semiring": "'+', 'max'"}, "give its zero and one"),
        ({"semiring": "'max', '+', zero=0"}, "has its own zero and one"),
        ({"semiring": "'max', 'plus'"}, "cannot be an operation"),
        ({"semiring": "'|', '&', zero=-1, one=0"}, "are not its zero and one"),
        ({"semiring": "clip, '+', zero=0, one=0"}, "must take two"),
        ({"method": "rolling"}, "a stream has no method 'rolling'"),
    ],
)
def test_unfit_declarations(options, problem):
    with pytest.raises(sl.CompileError, match=problem) as error:
        sl.compile(reducing("return s", **options).last, "interp")
    assert error.value.file.startswith("<cell")


def test_an_array_state_may_be_scanned_and_may_change_its_length():
    made = define("""
        @sl.kernel(fastmath=True)
        def step(s: sl.Array[sl.f64], x: sl.i32) -> sl.Array[sl.f64]:
            t = sl.scratch(sl.f64, len(s) + sl.i32(x == 99))
            for k in range(1, len(s)):
                t[k] = max(s[k - 1] + x, s[k] - 1)
            return t
        def scanning(kernel):
            @sl.program
            def states(xs: sl.Stream[sl.i32]):
                return xs.scan(kernel, [1.0, -math.inf, 2.0])
            return states
    """)
    step = sl.recurrence(made.step, sl.Semiring("max", "+"), method="partitioned")
    ours = sl.compile(made.scanning(step), "native", 2, "parallel")
    plain = sl.compile(made.scanning(made.step), "interp")
    for xs in ([3, -4, 1] * 30, [3, 99, -4] * 9):
        assert ours(xs).tolist() == plain(xs).tolist()
        assert math.isfinite(ours(xs)[-1][2])


def test_a_state_machine_over_bools():
    def matcher(last):
        body = f"return x == 1, s[0] & (x == 2), {last}"
        semiring = "'|', '&', zero=False, one=True"
        return reducing(body, semiring, "tuple[bool, bool, bool]", (False,) * 3).last

    exe = sl.compile(matcher("s[2] | s[1] & (x == 3)"))
    assert [exe([1, 2, 0] * 20 + [1, 2, k] + [0] * 50)[2] for k in (3, 4)] == [True, False]
    with pytest.raises(sl.CompileError, match="write & for `and`"):
        sl.compile(matcher("s[2] or s[1] and x == 3"))
