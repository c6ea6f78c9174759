"""Records are read by blocks, which must neither leave their memory nor cost a copy of it all."""

import ctypes
import mmap
import tracemalloc

import numpy as np
import pytest
from harness import native, run_task, task_of
from mapping import program_of
from streamlang.backends.interp.backend import InterpretedTask
from streamlang.backends.native.backend import NativeTask

import streamlang as sl
from streamlang.passes.target import Spread
from streamlang.runtime.backend import Options

TOTAL = """
    def k(a: sl.Array[sl.u8]) -> sl.i32:
        total = 0
        for x in a:
            total = total * 3 + x
        return total
"""
SIZE = 4 << 20


@pytest.fixture
def values():
    """Read-only bytes, with a page after them that cannot be read."""
    block = np.frombuffer(mmap.mmap(-1, SIZE + mmap.PAGESIZE), np.uint8)
    block[:] = np.arange(len(block)) % 251
    guard = ctypes.c_void_p(block.ctypes.data + SIZE)
    assert ctypes.CDLL(None).mprotect(guard, mmap.PAGESIZE, 0) == 0
    block.flags.writeable = False
    return block[:SIZE]


def totals(records):
    return [int(a @ 3 ** np.arange(len(a))[::-1]) for a in records]


@pytest.mark.parametrize("spread", [Spread.RECORDS, Spread.LOOPS, None])
@pytest.mark.parametrize(
    "selection", [slice(0, 100), slice(-100, None), slice(None, None, -9999), np.array([-1, 0] * 9)]
)
def test_a_batch_costs_no_copy_of_the_other_records(values, spread, selection):
    program, batch = program_of(TOTAL), sl.Ragged(values, np.full(SIZE // 4, 4))[selection]
    task = task_of(program)
    runner = NativeTask(task, Options(), spread) if spread else InterpretedTask(task, Options())
    run_task(runner, program, [batch])
    tracemalloc.start()
    try:
        assert run_task(runner, program, [batch]).tolist() == totals(batch)
        assert tracemalloc.get_traced_memory()[1] < SIZE // 2
    finally:
        tracemalloc.stop()


def test_each_array_of_a_record_is_kept_from_the_end(values):
    program = program_of(f"""{TOTAL.replace("def k", "def total")}
    @sl.record
    class Pair:
        left: sl.Array[sl.u8]
        bonus: sl.i32
        right: sl.Array[sl.u8]

    def k(pair: Pair) -> sl.i32:
        return total(pair.left) - total(pair.right) + pair.bonus
    """)
    rows = sl.Ragged(values[-45:], range(10))
    fields = {"left": rows, "bonus": np.ones(10, np.int32), "right": rows[::-1]}
    expected = [a - b + 1 for a, b in zip(totals(rows), totals(rows[::-1]), strict=True)]
    assert native(program, [fields], Spread.RECORDS) == expected


NESTED = """
    def k(a: sl.Array[sl.u8]) -> sl.u8:
        total = sl.u8(0)
        for x in a:
            for y in a:
                total += x * y
        return total
"""


@pytest.mark.parametrize("length", [2, 3, 4])
@pytest.mark.parametrize("is_nested", [False, True])
def test_short_rows_take_no_memory_but_their_results(values, is_nested, length):
    source = NESTED if is_nested else "def k(a: sl.Array[sl.u8]) -> sl.u8: return a[len(a) - 1]"
    exe, rows = sl.compile(program_of(source), nodes=1), values[SIZE % length :].reshape(-1, length)
    for _ in range(3):
        exe(rows)
    tracemalloc.start()
    try:
        found = exe(rows)
        assert tracemalloc.get_traced_memory()[1] < 2 * len(rows)
    finally:
        tracemalloc.stop()
    assert np.array_equal(found, rows.sum(1, np.uint8) ** 2 if is_nested else rows[:, -1])
