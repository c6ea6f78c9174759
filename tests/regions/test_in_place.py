"""An array state is changed in place only where no kernel could tell."""

import numpy as np
import pytest
from harness import plain
from sources import define

import streamlang as sl
from streamlang.ir.statements import Alloc
from streamlang.ir.walk import reaches
from streamlang.regions.in_place import in_place

FREE, COPIED, OUTSIDE = "free", "copied back", "outside a region"
CASES = {
    "one element": ("n = a.copy()\nn[x % 4] += x\nreturn n, b", FREE),
    "the old value first": ("n = a.copy()\nn[x % 4] = a[0] + 1\nreturn n, b", FREE),
    "in one arm": ("if x % 2: return a, b\nn = b.copy()\nn[0] += 1\nreturn a, n", FREE),
    "each its own": ("n = a.copy()\nfor k in range(4): n[k] = a[k] * 3 + x\nreturn n, b", FREE),
    "in a callee": ("return bumped(a, x), bumped(b, x + 1)", FREE),
    "read after a write": ("n = a.copy()\nn[0] = x\nn[1] = a[0]\nreturn n, b", COPIED),
    "read by a slice": ("s = a[1:]\nn = a.copy()\nn[1] = x\nn[2] = s[0]\nreturn n, b", COPIED),
    "shifted": ("n = a.copy()\nfor k in range(3): n[k + 1] = a[k] + x\nreturn n, b", COPIED),
    "read in a later round": (
        "n = a.copy()\nfor k in range(4): n[k] = a[x % 4] + k + 1\nreturn n, b",
        COPIED,
    ),
    "in two loops": (
        "n = a.copy()\nfor _ in range(2):\n    for k in range(4): n[k] = a[k] + x\nreturn n, b",
        COPIED,
    ),
    "a change that is dropped": (
        "n = a.copy()\nn[0] += x\nif x % 2: return n, b\nreturn a, b",
        COPIED,
    ),
    "two copies": ("n, m = a.copy(), a.copy()\nn[0] += 1\nm[1] = n[0] + m[0]\nreturn m, b", COPIED),
    "chosen in the loop": (
        "n = a.copy()\nfor k in range(3):\n    c = a\n    if x > 99: c = a\n    n[k + 1] = c[k]\n"
        "n[0] = x\nreturn n, b",
        COPIED,
    ),
    "a new array": ("n = sl.scratch(sl.i64, 4)\nn[x % 4] = a[0] + 1\nreturn n, b", COPIED),
    "swapped": ("return b, bumped(a, x)", OUTSIDE),
    "another length": ("n = sl.scratch(sl.i64, x % 3 + 1)\nn[0] = a[0] + 1\nreturn n, b", OUTSIDE),
}


@pytest.mark.parametrize("case", CASES)
def test_the_states_are_the_interpreters(case):
    body, expected = CASES[case]
    indented = body.replace("\n", "\n            ")
    program = define(f"""
        import numpy as np
        Row = sl.Array[sl.i64]
        @sl.kernel(inline=False)
        def bumped(row: Row, x: sl.i64) -> Row:
            new = row.copy()
            new[x % 4] += x
            return new
        @sl.kernel
        def step(state: tuple[Row, Row], x: sl.i64) -> tuple[Row, Row]:
            a, b = state
            {indented}
        @sl.program
        def program(xs: sl.Stream[sl.i64]):
            first = np.arange(4), np.arange(4, 8)
            return xs.scan(step, first), xs.reduce(step, first)
    """).program
    changed = in_place(program.trace({}).outputs[0])
    assert expected == ((changed and (COPIED if reaches(changed, Alloc) else FREE)) or OUTSIDE)
    exe, xs = sl.compile(program), np.random.default_rng(0).integers(0, 99, 40)
    assert plain(exe(xs)) == plain(exe(xs)) == plain(sl.compile(program, "interp")(xs))


def test_a_matrix_from_the_caller_is_counted_into_and_left_as_it_was():
    @sl.kernel
    def count(table: sl.Matrix[sl.i32], x: sl.i32) -> sl.Matrix[sl.i32]:
        updated = table.copy()
        updated[x % 2, x % 3] += 1
        return updated

    @sl.program
    def program(xs: sl.Stream[sl.i32], first: sl.Matrix[sl.i32]):
        return xs.reduce(count, first)

    first = np.ones((2, 3), np.int32)
    assert not reaches(in_place(program.trace({}).outputs[0]), Alloc)
    assert (sl.compile(program)(range(6000), first) == 1001).all() and (first == 1).all()
