"""Loops that are not independent go over the lanes where a run-time test finds that they may."""

import numpy as np
import pytest
from harness import interpreted, native, task_of
from mapping import program_of

import streamlang as sl
from streamlang.ir.statements import Parallel
from streamlang.ir.walk import contains
from streamlang.passes.loops.auto_parallelise import auto_parallelise
from streamlang.passes.scalar.simplify import simplify
from streamlang.passes.target import Spread

KERNEL = """
    def k(x: sl.i32, a: sl.Array[sl.i32]) -> sl.Matrix[sl.i32]:
        m = sl.scratch(sl.i32, 2, 300)
        for j in range(300):
            if j != x: m[0, j], m[1, j] = m[0, j // 2] + a[j], a[j] - m[1, j // 2]
        row = m[0]
        for j in range({}):
            {}
        return m
"""
DISTANCES = [-70, -64, -63, -9, -1, 0, 1, 2, 9, 63, 64, 70]


def is_on_lanes(program):
    return contains(auto_parallelise(simplify(task_of(program).function), 16, 8).body, Parallel)


@pytest.mark.parametrize(
    ("bounds", "body"),
    [
        ("80, 220", "row[j] = row[j + x] * 3 + j"),
        ("219, 79, -1", "row[j] = max(row[j], row[j - x] + 7)"),
        ("80, 220", "row[j] = j; m[1, j] += row[j + x]"),
        ("80, 220", "row[j] += 1; row[j + x] = j"),
        ("80, 220", "m[x & 1, j] = m[0, j - 1] + j"),
        ("80, 220", "m[x & 1, j] = min(m[x & 1, j], m[x & 1, 150 + x] - m[0, j])"),
        ("80, 220", "row[j] = row[j] + row[80 + x]"),
        ("x, 200", "row[j + 70] = j"),
    ],
)
def test_each_distance_gives_the_interpreters_answer(bounds, body):
    program = program_of(KERNEL.format(bounds, body))
    arguments = DISTANCES, np.random.default_rng(0).integers(-99, 99, 300)
    assert is_on_lanes(program)
    assert native(program, arguments, Spread.LOOPS, 64) == interpreted(program, arguments)


@pytest.mark.parametrize(
    "body",
    ["top = max(top, x)", "top = min(x, top)", "if x > top: top = x", "if x <= top: top = x"],
)
def test_the_extreme_of_floats_keeps_its_zeros_and_nans(body):
    program = program_of(f"""
        def k(a: sl.Array[sl.f64]) -> tuple[sl.f64, bool]:
            top = a[0]
            for x in a:
                {body}
            return top, math.copysign(1.0, top) < 0
    """)
    rng = np.random.default_rng(0)
    pools = [-1, 0.0, -0.0], [1, 0.0, -0.0], [np.nan, 1, 2, -3], [-np.inf, np.inf, 4], [0.0, -0.0]
    rows = [rng.choice(pool, 70) for pool in pools for _ in range(8)]
    assert native(program, [rows], Spread.LOOPS) == interpreted(program, [rows])
    assert is_on_lanes(program) or body != "top = max(top, x)"


@pytest.mark.parametrize("type", ["u8", "i16", "f32", "f64"])
@pytest.mark.parametrize("channels", [2, 3, 4])
def test_interleaved_channels_are_loaded_by_shuffles(type, channels):
    program = program_of(f"""
        def k(a: sl.Array[sl.{type}]) -> sl.Array[sl.{type}]:
            out = sl.scratch(sl.{type}, len(a) // {channels})
            for j in range(len(out)):
                out[j] = a[{channels} * j] + a[j * {channels} + {channels - 1}]
            return out
    """)
    rows = [np.arange(channels * n) % 101 for n in (0, 5, 64, 200)]
    assert native(program, [rows], Spread.LOOPS) == interpreted(program, [rows])
    assert f"picked from {channels} whole vectors" in sl.compile(program).emit("notes")
