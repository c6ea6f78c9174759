"""Parallel loops in kernels that are called, and those whose counts fill the lanes exactly."""

import numpy as np
import pytest
from harness import everywhere, task_of
from mapping import program_of
from streamlang.backends.common.convention import Variant
from streamlang.backends.common.driver import lower
from streamlang.backends.llvm.cpu import FAMILIES

import streamlang as sl
from streamlang.ir.lane_statements import VectorLoad
from streamlang.ir.statements import constant_of
from streamlang.ir.walk import functions_of, walk
from streamlang.passes.target import LaneMapping, Spread

CALLED = """
    @sl.kernel(inline=False)
    def total(a: sl.Array[sl.f64], n: sl.i32) -> sl.f64:
        found = 0.0
        for i in sl.parallel({count}):
            found += a[i] * a[i]
        return found
    def k(a: sl.Array[sl.f64]) -> sl.f64:
        return total(a, len(a))
"""


@pytest.mark.parametrize(
    ("count", "is_whole"),
    [
        ("n // 8 * 8", True),
        ("n >> 4 << 4", True),
        ("min(n & -8, 48) - 8", True),
        ("n // 4 * 4", False),
        ("n >> 3 << 2", False),
        ("min(n & -8, 44)", False),
        ("(n & -8) - 1", False),
    ],
)
def test_a_count_that_fills_the_lanes_needs_no_mask(count, is_whole):
    program = program_of(CALLED.format(count=count), lanes=1)
    for shared in (False, True):
        variant = Variant(LaneMapping(Spread.LOOPS, shared=shared))
        lowered = lower(task_of(program), FAMILIES["avx2"].target, variant)
        assert lowered.lanes == 8  # chosen by the callee's loop
        inner = (x for f in functions_of(lowered.function) for x in walk(f.body.body))
        masks = [x.mask for x in inner if isinstance(x, VectorLoad)]
        assert all(map(constant_of, masks)) == is_whole
    everywhere(program, [np.arange(n) / 7 for n in (0, 5, 8, 47, 100)])


def test_shared_loops_of_whole_groups_give_the_same_sum():
    program, long = program_of(CALLED.format(count="n // 8 * 8"), lanes=1), np.arange(1003) / 7
    shared = sl.compile(program, nodes=2, strategy="multigrain")
    assert shared([long]) == everywhere(program, [long])
