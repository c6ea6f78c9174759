"""Which tables are narrowed, and that each kind of overflow is caught."""

# ruff: noqa: E501 (a case reads best on one line)

import pytest
from harness import by_recipe, interpreted, task_of
from mapping import program_of
from streamlang.backends.native.recipe import Recipe
from streamlang.backends.native.speculation import Speculation, with_void_flag

from streamlang.passes.narrowing.speculation import narrow_tables
from streamlang.passes.target import Spread

KERNEL = """
    def k(x: sl.i32, given: sl.Array[sl.i32]) -> tuple[sl.i32, sl.Array[sl.i32]]:
        t, total = sl.scratch(sl.i32, 9), 0
        for j in range(1, 9):
            {}
        return total, t
"""
# Each record's table ends near a limit of 8 or 16 bits, or comes back into range by wrapping.
XS = [
    sign * x
    for x in (0, 1, 7, 15, 16, 17, 32, 63, 64, 119, 127, 256, 4095, 4096, 8192, 65536, 2**31 - 1)
    for sign in (1, -1)
]


def is_narrowed(program, bits):
    flagged = with_void_flag(task_of(program)).function
    return narrow_tables(flagged, bits) is not flagged


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize(
    "body",
    [
        "t[j] = t[j - 1] + x",
        "t[j] = min(t[j - 1] - x, 5)",
        "t[j] = max(t[j - 1] - x, 0)",
        "s = max(t[j - 1] + x, 0); t[j] = s; t[0] = max(t[0], s + s - given[0])",
        "t[j] = x; total = max(total, t[j])",
        "t[j] = s = t[j - 1] + x; total = max(total, s)",
        "for i in range(j): t[i] = s = t[i] + x; total = max(s, total)",
        "total = 0\n            for i in range(9 - j): t[i] = s = t[i] + x; total = max(s, total)",
        "t[j] = s = t[j - 1] + x; total = max(total, s) - 1",
        "t[j] = t[j - 1] + x; total += t[j]",
        "t[j] = x; total += 1 if t[j] + t[j - 1] > 100 else 0",
        "t[j] = x; total += 1 if t[j] < 100000 else 0",
        "t[j] = max(x, 1); total += 1000 // t[j]",
        "t[j] = max(t[j - 1] + (x if j & 1 else -3), 0)",
        "s = x if j > 7 else 2; t[j] = t[j - 1] - s; total += s",
        "t[j] = x; t[0] = min(t[j] + t[j - 1], 127); total += 1 if t[0] + x == 127 else 2",
        "t[j] = x; t[0] = max(t[j] + t[j - 1] + x, 3); total ^= t[j] + x",
        "t[j] = x; s = t[j] + x if j & 1 else t[j] - 1; total += sl.i32(s < t[j - 1] + x)",
        "r = given\n            if x > 0: r = given[given[0] - 1 :]\n            t[j] = t[j - 1] + r[0]",
        "t[j] = x >> 12\n            while t[j] > 0: t[j] -= 50",
    ],
)
def test_an_overflow_changes_no_answer(body, bits):
    program, arguments = program_of(KERNEL.format(body)), [XS, [1]]
    assert is_narrowed(program, bits)
    found = by_recipe(program, arguments, Recipe(Spread.RECORDS, bits=bits))
    assert found == interpreted(program, arguments)


@pytest.mark.parametrize(
    "lines",
    [
        ["a, b = 0, 1", "for j in range(30): t[j & 7], a, b = a, b, a + b"],
        ["c = sl.scratch(sl.u8, 1)", "if c[0] < 1:", "    for j in range(9): t[j] = sl.i32(c[0]) * 1000; c[0] = 200"],
        ["u = sl.scratch(sl.u32, 2)", "u[1] = min(u[0] - sl.u32(x & 3), 5)", "t[0] = sl.i32(u[1])"],
        ["best = 0", "for j in range(1, 9):", "    t[j] = s = t[j - 1] + (x & 8191)", "    best, n = max(best, s), sl.i64(s)", "    while n != 0: n >>= 1", "t[0] = best"],
        ["t[x & 7] = x", "t[0] = steps(t[x & 7])"],
        ["t[x & 7] = x", "n = 40010 - t[x & 7] if x > 99 else 1", "for a in range(n):", "    for b in range(n):", "        for c in range(n): t[8] = (a ^ b ^ c) & 7"],
    ],
)  # fmt: skip
def test_a_value_that_seems_small_or_a_void_run_that_would_not_end(lines):
    steps = """
@sl.kernel(inline=False)
def steps(n: sl.i32) -> sl.i32:
    count = 0
    while n != 1:
        n, count = n // 2 if n % 2 == 0 else 3 * n + 1, count + 1
    return count
"""
    head = ["def k(x: sl.i32) -> sl.Array[sl.i32]:", "t = sl.scratch(sl.i32, 9)"]
    program, xs = program_of(steps + "\n    ".join([*head, *lines, "return t"])), [[27, 40000, 1]]
    assert by_recipe(program, xs, Recipe(Spread.RECORDS, bits=16)) == interpreted(program, xs)


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize(
    "body",
    [
        "t[j] = 10**9; t[0] = min(t[0] + x, t[j] + 1)",
        "t[j] = -(10**9); t[j] = max(t[j] - x, t[j - 1] - 3)",
        "t[j] = 10**9 if j & 1 else x; total += sl.i32(t[j] < x)",
        "t[j] = 10**9 if j > 4 else x; t[j] = min(t[j], t[j - 1] + 2)",
        "t[j] = 10**9 if j & 1 else x; t[0] = t[j] - 1",
        "t[j] = 10**9 if x & 1 else x; t[0] = min(t[j] + t[j - 1], 5)",
        "t[j] = 10**9 if j & 3 else x; t[0] = min(t[j] + t[j - 1], t[j])",
        "t[j] = 10**9 if j & 3 else x; t[0] = t[j] + t[j - 1]",
        "t[j] = -(10**9) if j & 3 else x; total += sl.i32(t[j] + t[j - 1] < t[j] + t[0])",
        "t[j] = 10**9 if j & 3 else x; t[0] = min(t[j] + t[j - 1] + x, t[j])",
        "t[j] = 10**9 if j & 3 else x; t[0] = min(t[j] + t[j - 1], t[0] + t[1]) + 1",
        "t[j] = 2 * 10**9 if j & 3 else x; t[0] = min(t[j] + t[j - 1], t[j])",
        "t[j] = 2**31 - 1 if x & 1 else x; t[0] = min(t[j] + 1, 5)",
        "t[j] = 10**9 if j & 1 else x; total += 1 if t[j] - 1 == 10**9 else 2 if t[j] > 30000 else 7",
        "t[j] = 10**9 if j & 1 else x; total ^= t[j] - 3",
    ],
)
def test_a_sentinel_for_infinity_changes_no_answer(body, bits):
    program, arguments = program_of(KERNEL.format(body)), [[*XS, 24575, 30000], [1]]
    assert is_narrowed(program, bits)
    found = by_recipe(program, arguments, Recipe(Spread.RECORDS, bits=bits))
    assert found == interpreted(program, arguments)


@pytest.mark.parametrize(
    ("body", "xs", "bits"),
    [
        ("t[j] = max(t[j - 1] + x, t[j - 1] - given[0], 0)", [14, -60], 8),
        ("t[j] = max(t[j - 1] + (x if j & 1 else 2), 0)", [-3, 300], 16),
        ("t[j] = 10**9 if j > 2 else x; t[j] = min(t[j], t[j - 1] + t[j])", [0, 9], 16),
        ("t[j] = 10**9 if j > 5 else x; t[j] = t[j - 1] + t[0] if j < given[0] else t[j]", [1], 16),
        ("t[0] = x; t[j] = max(t[j - 1] + given[0] - 2, 0)", [16000], 16),
    ],
    ids=[
        "scores up to 119",
        "a negative parameter",
        "a sum of two infinities",
        "an infinity beside a sum",
        "a high start",
    ],
)
def test_what_fits_is_not_run_again(body, xs, bits, monkeypatch):
    monkeypatch.delattr(Speculation, "_again")
    program, arguments = program_of(KERNEL.format(body)), [xs, [1]]
    assert is_narrowed(program, bits)
    found = by_recipe(program, arguments, Recipe(Spread.RECORDS, bits=bits))
    assert found == interpreted(program, arguments)


@pytest.mark.parametrize(("bits", "length"), [(8, 100), (16, 30000)])
def test_a_void_run_reads_through_no_slice(bits, length):
    program = program_of("""
        def k(x: sl.i32, a: sl.Array[sl.i32]) -> sl.i32:
            first = sl.scratch(sl.i32, 4)
            for j in range(4): first[j] = 10**9 if j == x else j
            rest = a[first[a[0]]:]
            return rest[0] if len(rest) > 0 else -1
    """)
    arguments = [range(4), [0] * length]
    assert is_narrowed(program, bits)
    assert by_recipe(program, arguments, Recipe(Spread.RECORDS, bits=bits)) == [-1, 0, 0, 0]


@pytest.mark.parametrize(
    ("body", "options"),
    [
        ("t[j] = t[j - 1] + 40000", {}),
        ("t[j] = 2**31 - 1; t[0] = -(10**9)", {}),
        ("t[j] = (t if x else given)[0] + 1", {}),
        ("t[j] = given[t[j - 1]]", {"checked": False}),
    ],
)
def test_a_table_that_is_sure_to_overflow_or_is_unsafe_stays_wide(body, options):
    assert not is_narrowed(program_of(KERNEL.format(body), **options), 16)
