"""Where a loop hands arrays on, scratch follows what is live, and no live array is harmed."""

import numpy as np
import pytest
from carried_arrays import random_carrying
from harness import interpreted, native, run_task, seeds, task_of
from mapping import program_of
from sources import define
from streamlang.backends.common import launch
from streamlang.backends.native.backend import NativeTask

import streamlang as sl
from streamlang.passes.target import Spread
from streamlang.runtime.backend import Options

KERNEL = """
    def following(old: sl.Array[sl.i32]) -> sl.Array[sl.i32]:
        new = sl.scratch(sl.i32, 1000)
        new[5] = old[5] + 1
        return new

    def k(n: sl.i32) -> sl.i32:
        prev, other = sl.scratch(sl.i32, 1000), sl.scratch(sl.i32, 1000)
        pair = sl.scratch(sl.i32, 9), 0
        for i in range(n):
            cur = sl.scratch(sl.i32, 1000 + i % 7)
            {body}
        return prev[5] + other[5] + pair[0][5]
"""


@pytest.fixture
def scratch_limit(monkeypatch):
    """Fails the test once a run asks for over 8 MB."""
    more = launch.Launcher._more_scratch

    def limited(self, build, context, had):
        assert had < 8 << 20
        return more(self, build, context, had)

    monkeypatch.setattr(launch.Launcher, "_more_scratch", limited)


@pytest.mark.parametrize("spread", list(Spread))
@pytest.mark.parametrize(
    "body",
    [
        "cur[5] = prev[5] + 1; prev = cur",
        "cur[5] = other[5] + 1; other, prev = prev, cur; other[5] = prev[5]; prev[5] = 0",
        "cur[7] = prev[5] + 1; prev = cur[2:]",
        "prev = following(prev)",
        "prev = prev.copy(); prev[5] += 1",
        "cur[5] = pair[0][5] + 1; pair = cur, i",
        "cur[5] = n\n            if i == n // 3: prev = cur",
        "cur[5] = n\n            if i == n - 1: prev = cur; break",
        "for _ in range(2): prev = following(prev)\n            prev[5] -= 1",
    ],
)
def test_scratch_does_not_grow_with_the_iterations(scratch_limit, body, spread):
    program, counts = program_of(KERNEL.format(body=body)), [30_000, 30_001, 7, 25_000]
    runner = NativeTask(task_of(program), Options(lanes=4), spread)
    assert run_task(runner, program, [counts]).tolist() == counts


def test_nor_does_it_for_the_state_of_a_reduce_or_a_fold(scratch_limit):
    made = define("""
        Counts = sl.Array[sl.i32]
        @sl.kernel
        def count(counts: Counts, x: sl.i32) -> Counts:
            new = counts.copy()
            new[x] += 1
            return new
        @sl.kernel
        def count_from(counts: Counts, offset: sl.i32, x: sl.i32) -> Counts:
            return count(counts, (x + offset) % 500)
        @sl.program
        def reduced(xs: sl.Stream[sl.i32]):
            return xs.reduce(count, np.zeros(500, np.int32))
        @sl.program
        def folded(offsets: sl.Stream[sl.i32], xs: Counts):
            return offsets.fold(count_from, xs, np.zeros(500, np.int32))
    """)
    xs = np.random.default_rng(0).integers(0, 500, 100_000)
    counts = np.bincount(xs)
    assert sl.compile(made.reduced, nodes=1)(xs).tolist() == counts.tolist()
    rolled = [np.roll(counts, offset).tolist() for offset in range(3)]
    assert sl.compile(made.folded, nodes=1)(range(3), xs).tolist() == rolled


@pytest.mark.parametrize("seed", seeds(16, first=16))
def test_random_loops_give_the_interpreters_answers(seed):
    source, arguments = random_carrying(seed), [range(11), 12]
    program = program_of(source)
    expected = interpreted(program, arguments)
    assert not isinstance(expected, str), source
    assert native(program, arguments, Spread.RECORDS, [None, 2, 8][seed % 3]) == expected, source
    assert native(program, arguments, Spread.LOOPS) == expected, source
