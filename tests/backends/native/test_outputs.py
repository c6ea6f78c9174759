"""Arrays and yields are written by whole blocks, which must not spoil their neighbours."""

import numpy as np
import pytest
from harness import can_run, native, plain, run_task, task_of
from mapping import program_of
from streamlang.backends.llvm import jit
from streamlang.backends.llvm.cpu import FAMILIES
from streamlang.backends.native import reordering, tuner
from streamlang.backends.native.backend import NativeTask

import streamlang as sl
from streamlang.passes.target import Spread
from streamlang.runtime.backend import Options

TYPES_AND_LANES = [("u8", None), ("u8", 4), ("i16", 32), ("f32", None), ("i64", 2), ("f64", 16)]
BOTH_SHAPES = """
    def k(a: sl.Array[sl.{0}]) -> tuple[sl.Array[sl.{0}], sl.Array[sl.{0}], sl.Matrix[sl.{0}]]:
        row, grid = sl.scratch(sl.{0}, len(a)), sl.scratch(sl.{0}, len(a) % 3, len(a))
        for i in range(len(a)):
            row[i] = a[i]
            for r in range(len(grid)):
                grid[r, i] = a[i]
        return row, row[len(a) // 2 :], grid
"""
ABOVE = """
    def k(a: sl.Array[sl.{0}]) -> Iterator[sl.{0}]:
        for x in a:
            if x > 40:
                yield x
"""


def random_rows(type, count, longest=50):
    rng, dtype = np.random.default_rng(count), f"{type[0]}{int(type[1:]) // 8}"
    lengths = rng.choice([0, 1, 2, 15, 16, 17, *range(longest)], count)
    return sl.Ragged(rng.integers(1, 100, lengths.sum()).astype(dtype), lengths)


@pytest.mark.parametrize(("type", "lanes"), TYPES_AND_LANES)
def test_ragged_arrays_are_copied_out_whole(type, lanes):
    rows = random_rows(type, 150)
    expected = [[a, a[len(a) // 2 :], [a] * (len(a) % 3)] for a in plain(rows)]
    assert native(program_of(BOTH_SHAPES.format(type)), [rows], Spread.RECORDS, lanes) == expected


def test_an_empty_slice_may_start_far_beyond_its_scratch():
    program = program_of("""
        def k(x: sl.i32, n: sl.i32) -> tuple[sl.Array[sl.i32], sl.Matrix[sl.i32]]:
            grid = sl.scratch(sl.i32, 2, x)
            return grid[0, n:], grid[:, n:]
    """)
    assert native(program, [range(20), 10**9], Spread.RECORDS) == [[[], [[], []]]] * 20


def test_no_gap_is_left_among_the_starts_of_inner_arrays():
    type = "sl.Matrix[sl.Array[sl.u8]]"
    program = program_of(f"def k(m: {type}) -> {type}: return m")
    runner = NativeTask(task_of(program), Options(), Spread.RECORDS)
    found = run_task(runner, program, [[[[b"ab", b""], [b"c", b"d"]]] * 20])
    assert sorted(found._values.lengths) == sorted([2, 0, 1, 1] * 20)


@pytest.mark.parametrize("family", [None, "sse2", "sse4"])
@pytest.mark.parametrize(("type", "lanes"), TYPES_AND_LANES)
def test_yields_are_packed_and_put_back_in_order(type, lanes, family, monkeypatch):
    if family:
        if not can_run(cpu := FAMILIES[family]):
            pytest.skip(f"this machine cannot run {family}")
        monkeypatch.setattr(jit, "host", lambda: cpu)
    rows = random_rows(type, 70 if family else 1500)
    values = np.concatenate(rows)
    found = native(program_of(ABOVE.format(type)), [rows], Spread.RECORDS, lanes)
    assert found == plain(values[values > 40])


def test_the_few_yields_of_a_large_cross_are_sorted_without_counters(monkeypatch):
    monkeypatch.delattr(reordering, "_compiled")
    sources = np.arange(10_000, dtype=np.int32)[::-1] * 100_000
    assert reordering.counted_order(sources, 10**9).tolist() == list(range(10_000))[::-1]


def test_a_fault_during_a_trial_is_named(monkeypatch):
    monkeypatch.delenv("STREAMLANG_TUNING")
    monkeypatch.setattr(tuner, "_LONG_SECONDS", -1e9)
    program = program_of("""
        def k(a: sl.Array[sl.u8]) -> Iterator[sl.u8]:
            for x in a:
                yield 100 // x
    """)
    rows = np.ones((10_000, 40), np.uint8)
    rows[[17, 700], 3] = 0
    with pytest.raises(sl.KernelError, match="record 17"):
        sl.compile(program, nodes=1)(rows)


@pytest.mark.parametrize("type", ["i64", "u64"])
def test_wide_integers_round_to_floats_once(type):
    dtype, rng = np.dtype(f"{type[0]}8"), np.random.default_rng(1)
    info, ties = np.iinfo(dtype), (1 << 62) + np.arange(511, 1538, dtype=dtype)
    wild = rng.integers(info.min, info.max, 999, dtype) >> rng.integers(0, 64, 999).astype(dtype)
    xs = np.concatenate([np.array([info.min, info.max, 0], dtype), ties, wild])
    program = program_of(f"def k(x: sl.{type}) -> sl.f64: return sl.f64(x)")
    assert native(program, [xs], Spread.RECORDS) == plain(xs.astype(np.float64))
