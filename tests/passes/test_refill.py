"""Lanes are refilled only where a record keeps nothing in memory and has one uneven loop."""

import pytest
from harness import by_recipe, interpreted, task_of
from mapping import program_of
from streamlang.backends.common.convention import Variant
from streamlang.backends.common.driver import lower
from streamlang.backends.common.mapping import RECORDS
from streamlang.backends.llvm.cpu import FAMILIES
from streamlang.backends.native.recipe import Recipe

from streamlang.ir.printer import format_function
from streamlang.passes.target import Spread, Tuning

HALVE = "while x > 1: x, n = x // 2, n + 1"


@pytest.mark.parametrize(
    ("lines", "is_refilled"),
    [
        ([HALVE], True),
        (["if x % 2 == 0: return -1", "m = x * 3", "if x == 9: return m", HALVE, "n += m"], True),
        (["for _ in range(x % 7): n += x"], True),
        (["for _ in range(7): n += x"], False),
        ([HALVE, "while n > 3: n -= 3"], False),
        (
            [
                "t = sl.scratch(sl.i32, 4)",
                "t[x & 3] = x",
                "while x > 1: x, n = x // 2, n + t[x & 3]",
            ],
            False,
        ),
    ],
)
def test_which_loops_are_refilled(lines, is_refilled):
    program = program_of(
        "\n    ".join(["def k(x: sl.i32) -> sl.i32:", "n = 0", *lines, "return n"])
    )
    forms = {
        format_function(lower(task_of(program), FAMILIES["avx2"].target, variant).function)
        for variant in (Variant(RECORDS, tuning=Tuning(refills=x)) for x in (False, True))
    }
    assert (len(forms) == 2) == is_refilled
    for count in 3, 200:
        arguments = [[x * x for x in range(count)]]
        found = by_recipe(program, arguments, Recipe(Spread.RECORDS, refills=True))
        assert found == interpreted(program, arguments)
