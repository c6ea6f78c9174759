"""Which tables are narrowed, and that each kind of overflow is caught."""

import pytest
from harness import by_recipe, interpreted, task_of
from mapping import program_of
from streamlang.backends.native.recipe import Recipe
from streamlang.backends.native.speculation import with_void_flag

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
    for x in (0, 1, 7, 15, 16, 17, 32, 127, 256, 4095, 4096, 8192, 65536, 2**31 - 1)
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
        "t[j] = x; total = max(total, t[j])",
        "t[j] = t[j - 1] + x; total += t[j]",
        "t[j] = x; total += 1 if t[j] + t[j - 1] > 100 else 0",
        "t[j] = x; total += 1 if t[j] < 100000 else 0",
        "t[j] = max(x, 1); total += 1000 // t[j]",
        "t[j] = x >> 12\n            while t[j] > 0: t[j] -= 50",
    ],
)
def test_an_overflow_changes_no_answer(body, bits):
    program, arguments = program_of(KERNEL.format(body)), [XS, [1]]
    assert is_narrowed(program, bits)
    found = by_recipe(program, arguments, Recipe(Spread.RECORDS, bits=bits))
    assert found == interpreted(program, arguments)


@pytest.mark.parametrize(
    ("body", "options"),
    [
        ("t[j] = t[j - 1] + 40000", {}),
        ("t[j] = 2**31 - 1", {}),
        ("t[j] = (t if x else given)[0] + 1", {}),
        ("t[j] = given[t[j - 1]]", {"checked": False}),
    ],
)
def test_a_table_that_is_sure_to_overflow_or_is_unsafe_stays_wide(body, options):
    assert not is_narrowed(program_of(KERNEL.format(body), **options), 16)
